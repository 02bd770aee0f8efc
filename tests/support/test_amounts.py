import pytest

from upcanary.support.amounts import bytes_in, seconds_in
from upcanary.support.errors import UsageError


@pytest.mark.parametrize(
    ("read", "text", "amount"),
    [
        (bytes_in, "500MB", 500_000_000),
        (bytes_in, " 1.5 GB ", 1_500_000_000),
        (bytes_in, "2g", 2_000_000_000),
        (bytes_in, ".5KiB", 512),
        (seconds_in, "30d", 30 * 86400),
        (seconds_in, "12H", 12 * 3600),
        (seconds_in, "2 weeks", 14 * 86400),
        (seconds_in, "1.5min", 90),
    ],
)
def test_an_amount_as_people_type_it(read, text, amount):
    assert read(text, "--option") == amount


@pytest.mark.parametrize("read", [bytes_in, seconds_in])
@pytest.mark.parametrize(
    "text", ["", "500", "-1d", "-1MB", "1,5GB", "1e9b", "0d", "0MB", "MB", "1d12h", "9" * 400 + "d"]
)
def test_anything_else_is_refused_by_the_options_name(read, text):
    with pytest.raises(UsageError, match=r"^--option "):
        read(text, "--option")


def test_m_is_not_guessed_to_be_minutes_or_months():
    with pytest.raises(UsageError, match=r"90min.*6mo"):
        seconds_in("6m", "--older-than")
