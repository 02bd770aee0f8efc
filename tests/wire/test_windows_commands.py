"""How a command is found and spelled on Windows. All but the last tests run on every system."""

import json
import os
import random
import re
import sys

import pytest
from systems import IS_WINDOWS, IS_WINE, install_alias

from upcanary.wire.process import Process
from upcanary.wire.windows_commands import batch_line, runnable

SPELLINGS = {
    "a@^1.2": '"a@^1.2"',
    "https://shop.test/?a=1&echo": '"https://shop.test/?a=1&echo"',
    "a>=1,<2|b": '"a>=1,<2|b"',
    "": '""',
    "two words (é)": '"two words (é)"',
    "!PATH!": '"!PATH!"',
    "C:\\my data\\": '"C:\\my data\\\\"',
    "\\\\host\\share": '"\\\\host\\share"',
    '{"a": "b&echo"}': '"{""a"": ""b&echo""}"',
    'a\\"&echo': '"a\\\\""&echo"',
    "%PATH%": '"%%cd:~,%PATH%%cd:~,%"',
    "a%20b": '"a%%cd:~,%20b"',
}


@pytest.mark.parametrize(("word", "spelled"), SPELLINGS.items())
def test_a_word_for_a_batch_file(word, spelled):
    assert batch_line(["npx.cmd", word]) == f'"npx.cmd" {spelled}'


def words_that_a_program_gets(line):
    """By Microsoft's "Parsing C command-line arguments", for a line whose words are all quoted."""
    words, is_quoted, position = [""], False, 0
    while position < len(line):
        piece = re.compile(r'\\*"|.').match(line, position)[0]
        position += len(piece)
        if piece == " " and not is_quoted:
            words.append("")
        elif not piece.endswith('"'):
            words[-1] += piece
        else:
            slashes, is_escaped = divmod(len(piece) - 1, 2)
            is_doubled = not is_escaped and is_quoted and line.startswith('"', position)
            words[-1] += "\\" * slashes + '"' * (is_escaped or is_doubled)
            position += is_doubled
            is_quoted ^= not (is_escaped or is_doubled)
    return words


def test_cmd_sees_nothing_outside_quotes_and_the_program_gets_each_word():
    rng = random.Random(1)
    for _ in range(2000):
        words = ["".join(rng.choices('a \\\\""&|<>^()!%\t,;=', k=rng.randrange(8))) for _ in range(3)]
        line = batch_line(words).replace("%%cd:~,%", "%")
        assert "".join(line.split('"')[::2]) == "  "
        assert words_that_a_program_gets(line) == words


@pytest.mark.parametrize("word", ["a\necho", "a\r"])
def test_a_line_break_is_refused(word):
    with pytest.raises(ValueError, match="line break"):
        batch_line(["npx.cmd", word])


@pytest.mark.parametrize(
    ("name", "variables", "found"),
    [
        ("npx", {}, "first/npx.cmd"),
        ("npx.exe", {}, "my tools/npx.exe"),
        ("npx", {"PathExt": ".EXE"}, "my tools/npx.exe"),
        ("shop.v2", {}, "my tools/shop.v2.bat"),
        ("own", {}, "work/own.exe"),
        ("own", {"NoDefaultCurrentDirectoryInExePath": "1"}, "first/own.exe"),
        ("bin/npx", {}, "work/bin/npx.exe"),
    ],
)
def test_a_command_is_looked_for_where_its_entry_says(tmp_path, monkeypatch, name, variables, found):
    monkeypatch.delenv("NoDefaultCurrentDirectoryInExePath", raising=False)
    files = "first/npx,first/npx.cmd,first/own.exe,my tools/npx.exe,my tools/shop.v2.bat,work/own.exe,work/bin/npx.exe"
    for file in (tmp_path / each for each in files.split(",")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    env = {"Path": f'{tmp_path / "first"};;"{tmp_path / "my tools"}"'} | variables
    spelled = runnable([name, "a&b"], env, str(tmp_path / "work"))
    if found.endswith(".exe"):
        assert spelled == [str(tmp_path / found), "a&b"]
    else:
        assert spelled.endswith(f' /d /e:on /v:off /s /c ""{tmp_path / found}" "a&b""')


def printed(command, env):
    process = Process(command, env, keep_stderr=True)
    output = b"".join(iter(process.read, b""))
    assert process.wait(30) == 0, process.last_words()
    return json.loads(output)


@pytest.mark.parametrize("word", SPELLINGS)
def test_a_launcher_on_the_entrys_path_gets_its_arguments_whole(tmp_path, word):
    if IS_WINE and "%" in word:
        pytest.skip("Wine's cmd.exe expands what %* gives once more")
    code = "import json, sys; print(json.dumps(sys.argv[1:]))"
    install_alias(tmp_path / "my tools/launcher", [sys.executable, "-S", "-c", code])
    path = f"{tmp_path / 'my tools'}{os.pathsep}{os.environ['PATH']}"
    assert printed(["launcher", word, "last"], {"PATH": path}) == [word, "last"]


@pytest.mark.skipif(not IS_WINDOWS, reason="only there do the names of variables ignore case")
def test_an_entrys_variable_replaces_an_inherited_one_in_another_case(monkeypatch):
    monkeypatch.setenv("SHOP_MODE", "1")
    code = "import os; print(os.environ['SHOP_MODE'])"
    assert printed([sys.executable, "-S", "-c", code], {"Shop_Mode": "2"}) == 2
