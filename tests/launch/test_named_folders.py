"""A named folder is safe and looks real, in a view and as a copy."""

import json
import sys
from pathlib import Path

import pytest
from systems import needs_links

from upcanary.launch import copy_plan, isolation
from upcanary.launch.isolation import isolated, unprotected_data, views_work
from upcanary.launch.views import NoView
from upcanary.model.servers import Target

needs_views = pytest.mark.skipif(bool(reason := views_work()), reason=reason)
only_copies = pytest.mark.parametrize("kind", ["copies"], indirect=True)
# Runs the code of each request, and answers with its value.
SERVER = """
import json, os, sys
from pathlib import Path
def spoil(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+") as file:
        file.write("+")
        file.seek(0)
        return file.read()
for line in sys.stdin:
    params = json.loads(line)["params"]
    print(json.dumps(eval(params["code"], globals() | params)), flush=True)
"""


@pytest.fixture(params=[pytest.param("view", marks=needs_views), "copies"], autouse=True)
def kind(request, monkeypatch, tmp_path):
    def refuse():
        raise NoView("There are none here.")

    if request.param == "copies":
        monkeypatch.setattr(isolation, "require_linux", refuse)
    write(tmp_path / "server.py", SERVER)
    write(tmp_path / "project/data/notes")
    write(tmp_path / "far away/notes")
    monkeypatch.chdir(tmp_path / "project")


def write(path, text="real"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def entry(*arguments, **env):
    return Target((sys.executable, "-S", str(Path.cwd().parent / "server.py"), *map(str, arguments)), env=env)


def ask(target, code, path=""):
    """The server's answer. No real file may have changed."""

    def files():
        return {each: each.is_file() and each.read_bytes() for each in Path.cwd().parent.rglob("*")}

    before = files()
    with isolated(target, Path.cwd()) as launcher:
        peer = launcher.start()
        request = json.dumps({"params": {"code": code, "path": str(path)}}).encode() + b"\n"
        peer.write(request[:30])
        peer.write(request[30:])
        peer.close_input()
        answer = b"".join(iter(peer.read, b""))
        assert answer, peer.last_words()
    assert files() == before
    return json.loads(answer)


@pytest.mark.parametrize("named", ["./data", "data", "data/", ".", "..", "{}/data", "--root={}", "../project/data"])
@pytest.mark.parametrize("path", ["data/notes", "./data/notes", "{}/data/notes", "{}/../project/data/notes"])
def test_any_spelling_leads_to_the_same_stand_in(named, path):
    target = entry(named.format(Path.cwd()))
    code = "[spoil(path), spoil('data/notes'), os.path.realpath(path), Path(path).resolve().as_uri()]"
    notes = Path("data/notes").resolve()
    assert ask(target, code, path.format(Path.cwd())) == ["real+", "real++", str(notes), notes.as_uri()]
    assert unprotected_data(target, Path.cwd()) == ""


def test_a_uri_is_mapped(tmp_path):
    code = "spoil(__import__('urllib.request').request.url2pathname(path[7:]))"
    assert ask(entry(tmp_path / "far away"), code, (tmp_path / "far away/notes").as_uri()) == "real+"


def test_nested_names_share_their_files():
    target = entry(Path("data/notes").resolve(), ROOT=str(Path("data").resolve()))
    assert ask(target, "[spoil(sys.argv[1]), spoil(os.environ['ROOT'] + '/notes')]") == ["real+", "real++"]


@pytest.mark.parametrize("arguments", [["./new/deep"], ["{}/new/deep"], ["data/new"], ["--data-dir", "new"]])
def test_a_folder_that_is_yet_to_be_made(arguments):
    target = entry(*(each.format(Path.cwd().parent) for each in arguments))
    assert ask(target, "[os.path.exists(sys.argv[-1]), spoil(sys.argv[-1] + '/notes')]") == [False, "+"]


@needs_links
def test_links_lead_to_no_real_data(tmp_path):
    Path("data/out").symlink_to(tmp_path / "far away")
    Path("data/in").symlink_to(Path("data/notes").resolve())
    Path("data/loop").symlink_to("loop")
    Path("alias").symlink_to("data")
    code = "[spoil(path + '/out/notes'), spoil(path + '/in'), spoil(sys.argv[1] + '/notes'), sys.argv[1]]"
    alias = str(Path.cwd() / "alias")
    assert ask(entry(alias), code, alias) == ["real+", "real+", "real++", alias]


def test_a_deleted_file_is_named_as_rewritten():
    with isolated(entry("./data"), Path.cwd()) as launcher:
        peer = launcher.start()
        peer.write(b'{"params": {"code": "os.remove(\'data/notes\')"}}\n')
        assert peer.read().strip() == b"null"
    assert launcher.rewritten == {Path("data/notes").resolve()}


@pytest.mark.parametrize("place", ["{}/far away", "../../far away", "./data", "data"])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("settings.json", '{"url": "/api/v1", "store": {"data": ["', '"]}}'),
        ("settings.yaml", "# It's mine\nstore:\n  data:\n  - ", " # here\n"),
        ("settings.toml", "[store]\ndata = '", "'\n"),
        ("settings.ini", "[store]\ndata = ", "\n"),
        (".env", "A=1\nexport DATA=", "\n"),
    ],
)
def test_a_folder_that_settings_give(tmp_path, name, before, after, place):
    write(file := Path("conf", name), before + place.format(tmp_path.as_posix()) + after)
    base = "Path(sys.argv[2]).parent" if place.startswith("..") else "Path()"
    code = f"spoil({base} / open(sys.argv[2]).read()[{len(before)}:-{len(after)}] / 'notes')"
    assert ask(entry("--config", file), code) == "real+"


@only_copies
def test_code_and_caches_are_neither_copied_nor_counted(monkeypatch):
    monkeypatch.setattr(copy_plan, "LARGEST_COPY", 100)
    for name in ("data/node_modules/large", "data/env/pyvenv.cfg", "data/built/CACHEDIR.TAG", "lib/large"):
        write(name, "x" * 200)
    target = entry("./data", PYTHONPATH=str(Path("lib").resolve()))
    assert ask(target, "[spoil('data/notes'), len(open('data/node_modules/large').read())]") == ["real+", 200]
    assert unprotected_data(target, Path.cwd()) == ""
    for command in ("node ./lib", "uv run --with rich --directory ./lib shop", "npx -y ./lib"):
        assert unprotected_data(Target(tuple(command.split())), Path.cwd()) == ""
    for command in ("npx -y shop ./lib", "uvx shop --directory ./lib", "node shop.js --for node ./lib"):
        assert "lib (it is larger" in unprotected_data(Target(tuple(command.split())), Path.cwd())


@only_copies
def test_the_working_directory_keeps_all_but_its_repository():
    for name in ("README", ".git/index", "data.bak"):
        write(name)
    code = "[open('README').read(), os.path.exists('.git'), spoil('data.bak')]"
    assert ask(entry("./data"), code) == ["real", False, "real+"]


@only_copies
def test_a_project_tool_keeps_its_working_directory(monkeypatch):
    monkeypatch.setattr(copy_plan, "_PROJECT_TOOLS", "python.*")
    code = "[spoil(path), spoil(sys.argv[1] + '/notes'), 'upcanary-' in os.getcwd()]"
    assert ask(entry("data"), code, "data/notes") == ["real+", "real++", False]
    assert ask(entry(MODE="data"), "os.environ['MODE']") == "data"
    assert "write ./data" in unprotected_data(entry(MODE="data"), Path.cwd())
    write("settings.json", '{"data": "data"}')
    assert "settings.json names it" in unprotected_data(entry("settings.json"), Path.cwd())


@pytest.mark.parametrize(("bound", "reason"), [("LARGEST_COPY", "is larger than"), ("MOST_COPIED_FILES", "has more")])
def test_a_folder_past_a_bound_is_unprotected_only_without_a_view(request, monkeypatch, bound, reason):
    monkeypatch.setattr(copy_plan, bound, 0)
    has_view, expected = request.node.callspec.params["kind"] == "view", f"{Path('data').resolve()} (it {reason}"
    phrase = unprotected_data(entry("./data"), Path.cwd())
    with isolated(entry("./data"), Path.cwd()) as launcher:
        assert (expected in phrase, expected in launcher.why_no_view, phrase == "") == (
            not has_view,
            not has_view,
            has_view,
        )
