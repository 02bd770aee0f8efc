import random
import shlex

import pytest

from upcanary.support.command_words import split_command


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\Python\python.exe .\old\shop.py", [r"C:\Python\python.exe", r".\old\shop.py"]),
        (
            r'"C:\my tools\node.exe" --db="D:\my data\a.db"',
            [r"C:\my tools\node.exe", r"--db=D:\my data\a.db"],
        ),
        (r'shop "\\host\share" \\host\share', ["shop", r"\\host\share", r"\\host\share"]),
        (r'shop "C:\my data\" C:\data\ ""', ["shop", "C:\\my data\\", "C:\\data\\", ""]),
        (r"C:\Users\O'Brien\shop C:\Users\O'Brien", [r"C:\Users\O'Brien\shop", r"C:\Users\O'Brien"]),
        (r'shop "{\"a\": \"b c\"}" {\"a\":1}', ["shop", '{"a": "b c"}', '{"a":1}']),
        (r"""shop 'C:\my data' --set='{"a": 1}'""", ["shop", r"C:\my data", '--set={"a": 1}']),
    ],
)
def test_a_command_as_it_is_typed_on_windows(text, words):
    assert split_command(text, "win32") == words


def test_elsewhere_a_backslash_escapes():
    assert split_command(r"shop my\ data", "darwin") == ["shop", "my data"]


@pytest.mark.parametrize("platform", ["win32", "linux"])
def test_a_command_that_a_report_shows_can_be_pasted(platform):
    rng = random.Random(1)
    for _ in range(1000):
        words = ["".join(rng.choices("a \\\"'=", k=rng.randrange(6))) for _ in range(3)]
        assert split_command(shlex.join(words), platform) == words
    with pytest.raises(ValueError, match="quotation"):
        split_command('shop "my data', platform)
