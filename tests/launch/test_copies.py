"""The copies that stand in for a view, on every system."""

import stat
import sys
import tempfile
from pathlib import Path

import pytest

from upcanary.launch import isolation
from upcanary.launch.views import NoView
from upcanary.model.servers import Target


@pytest.fixture
def data(tmp_path, monkeypatch):
    def refuse():
        raise NoView("There are none here.")

    monkeypatch.setattr(isolation, "require_linux", refuse)
    for name in ("my data", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield tmp_path / "my data"
    assert list((tmp_path / "scratch").iterdir()) == []


def run(code, word):
    """What the code printed, given the word in a variable, and the files that it rewrote."""
    command = (sys.executable, "-S", "-c", "import os; word = os.environ['WORD']; " + code)
    with isolation.isolated(Target(command, env={"WORD": word}), Path.cwd()) as launcher:
        peer = launcher.start()
        output = b"".join(iter(peer.read, b""))
        assert peer.wait(30) == 0, peer.last_words()
    return output.decode(), launcher.rewritten


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        *[("", ""), ("--db=", ""), ("-d", ""), ("sqlite:///", ""), ("jdbc:sqlite:", "?mode=rwc"), ("cache;", "")],
        pytest.param("Data Source=", ";Mode=ReadWrite", marks=pytest.mark.skipif("sys.platform != 'win32'")),
    ],
)
def test_a_server_writes_to_a_copy(data, before, after, exists):
    file, content = data / "Shop.DB", "real" * exists
    if exists:
        file.write_text(content)
    code = (
        f"f = open(word[{len(before)}:len(word) - {len(after)}], 'a+'); f.write('new'); f.seek(0); print(end=f.read())"
    )
    assert run(code, f"{before}{file}{after}") == (content + "new", {file} if exists else set())
    assert [each.read_text() for each in data.iterdir()] == [content] * exists


def test_settings_find_their_neighbours_and_a_read_only_copy_is_removed(data):
    (data / "rows").mkdir()
    (data / "rows/2026.csv").write_text("tea")
    (data / "menu.json").write_text("sencha")
    (settings := data / "shop.json").write_text("{}")
    settings.chmod(stat.S_IREAD)
    code = "print(end=open(word.replace('shop.', 'menu.')).read())"
    assert run(code, str(settings)) == ("sencha", set())
    assert (data / "rows/2026.csv").read_text() == "tea"


def test_a_rotated_token_is_written_back(data):
    (token := data / "login.json").write_text('{"token": "old"}')
    assert run("""open(word, 'w').write('{"token": "new"}')""", str(token)) == ("", set())
    assert token.read_text() == '{"token": "new"}'
