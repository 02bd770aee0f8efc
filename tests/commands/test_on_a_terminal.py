"""Progress and questions, as a person sees them."""

import pytest
from harness import SHOP, failure
from terminals import needs_terminal, on_terminal, plain

from upcanary.store.settings import read_settings

pytestmark = needs_terminal
WORDS = [f"considerable{number}" for number in range(12)]


@pytest.mark.parametrize("arguments", [["--name", "shop"], []])
def test_progress_names_the_server_and_counts_only_what_is_known(project, arguments):
    project.record()
    project.configure(shop=project.server(SHOP, "new"))
    status, printed = on_terminal(project, "replay", "--yes", *arguments)
    assert (status, "shop: call 1 of 2" in plain(printed), "/?" in plain(printed)) == (0, True, False)


@pytest.mark.parametrize(("typed", "reasons"), [("y\n\n  \nIt is fine.\n", ["It is fine."]), ("y\n", [])])
def test_accept_wraps_between_words_and_asks_again_for_a_reason(bench, typed, reasons):
    bench.record()
    bench.replay(SHOP | {"answers": {"get_order": failure(" ".join(WORDS))}})
    status, printed = on_terminal(bench.project, "accept", "--name", "shop", typed=typed)
    lines = plain(printed).partition("Accept this")[0].splitlines()
    assert max(map(len, lines)) <= 60
    assert set(WORDS) <= set(plain(printed).split())
    assert [each.reason for each in read_settings(bench.store, "shop").accepted] == reasons
    assert status == (0 if reasons else 2)
