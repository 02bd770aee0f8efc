"""Data that a server keeps inside the install that the real npx or uvx made for it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Client
from install.local_registry import needs, npm_files, pypi_files
from install.releases import target

from upcanary.install.user_installs import user_install
from upcanary.install.written_files import written_files
from upcanary.launch.sandbox.launcher import why_no_sandbox

pytestmark = [needs("npm"), needs("uv"), pytest.mark.skipif(os.name == "nt", reason="the commands are POSIX's")]
needs_sandbox = pytest.mark.skipif(bool(why_no_sandbox(target("server"))), reason="there is no sandbox")

RULE = "data-left-behind"
TIMES = {"1.0.0": "2024-01-01T00:00:00Z", "2.0.0": "2024-02-01T00:00:00Z"}
SERVER = """
import json, os, sys

def main(home=None):
    home = Path(home or os.path.dirname(__file__))
    file = Path(os.environ.get("NOTES_FILE", home / "notes.json"))
    names = {"home": home, "file": file, "json": json, "os": os}
    exec(START, names)
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        if request["method"] == "initialize":
            about = {"name": "notes", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif request["method"] == "tools/list":
            schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
            result = {"tools": [{"name": name, "inputSchema": schema} for name in ("get_note", "create_note")]}
        elif request["method"] == "tools/call":
            names["name"] = request["params"]["arguments"]["name"]
            exec(GET if request["params"]["name"] == "get_note" else CREATE, names)
            result = {"content": [{"type": "text", "text": "done"}]}
        else:
            result = {}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
GET = "notes = json.loads(file.read_text()) if file.exists() else []"
CREATE = f"{GET}; file.write_text(json.dumps([*notes, name]))"


@pytest.fixture
def publish(registry, tmp_path, monkeypatch):
    """Publishes `notes` on npm and PyPI, with the statements that it runs at its start and for its two tools."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("npm_config_prefix", str(tmp_path / "global"))

    def publish(start="", get=GET, create=CREATE, **fields):
        code = f"from pathlib import Path\nSTART, GET, CREATE = {(start, get, create)!r}\n{SERVER}"
        words = json.dumps(["-S", "-c", f"{code}\nmain(sys.argv[1])"])
        python = json.dumps(shutil.which("python3", path=os.defpath) or sys.executable)
        program = f"""#!/usr/bin/env node
            require("child_process").spawnSync({python}, [...{words}, __dirname], {{ stdio: "inherit" }});"""
        registry.served |= npm_files(registry, "notes", TIMES, [], dict.fromkeys(TIMES, program), **fields)
        files = {"keeper/__init__.py": code, "keeper/seed.json": "[]"}
        registry.served |= pypi_files("notes", TIMES, [], "notes = keeper:main", files)

    return publish


def use(project, command, **env):
    """Configures the server, and has it save a note. Returns its install."""
    program, *arguments = command.split()
    entry = {"command": program, "args": arguments, "env": env}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"notes": entry}}))
    with Client(command.split(), cwd=project.root, env=os.environ | env) as client:
        client.open()
        client.call("create_note", {"name": "tea"})
        client.call("get_note", {"name": "tea"})
    return user_install(target(f"sh -c 'cd {project.root} && {command}'"))


def run(project, command):
    subprocess.run(command.split(), cwd=project.root, check=True, capture_output=True)


def left_behind(project, *arguments):
    verdict = project.verdict("bump", "notes", *arguments, "--yes")
    assert verdict.report["exit_code"] == (RULE in verdict.rules), verdict.report
    return verdict.only(RULE)["message"].partition(": ")[2] if RULE in verdict.rules else None


def test_data_in_the_install_stops_the_edit_until_it_is_accepted(project, publish, monkeypatch):
    publish()
    monkeypatch.delenv("npm_config_cache")
    folder, config = use(project, "npx -y notes@1.0.0").folder, project.root / ".mcp.json"
    before = {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
    done = project.run("bump", "notes", "--write", "--yes")
    assert done.returncode == 1 and "notes@1.0.0" in config.read_text()
    assert f"~/.npm/_npx/{folder.name}/node_modules/notes" in done.stdout and "notes.json" in done.stdout
    assert str(Path.home()) not in done.stdout and "tea" not in done.stdout.split()
    assert before == {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
    project.succeed("accept", "notes", "--reason", "copied", "--yes")
    project.succeed("bump", "notes", "--write", "--yes")
    assert "notes@2.0.0" in config.read_text()
    use(project, "npx -y notes@2.0.0")
    assert left_behind(project, "1.0.0") == "notes.json"


@pytest.mark.parametrize(
    ("setup", "command", "same_version", "other_version"),
    [
        ("", "npx -y notes@1.0.0", "1.0.0", "2.0.0"),
        ("", "npx -y notes", None, "2.0.0"),
        ("", "npx -y -p notes@latest -p gear notes", None, "2.0.0"),
        ("npm install --prefix . notes@1.0.0", "npx -y notes", "1.0.0", "2.0.0"),
        ("npm install --prefix . notes@2.0.0", "npx -y notes@latest", "2.0.0", "1.0.0"),
        ("npm install -g notes@1.0.0", "npx -y notes", "1.0.0", "2.0.0"),
        ("", "uvx notes@1.0.0", "1.0.0", "2.0.0"),
        ("", "uvx notes", "2.0.0", "1.0.0"),
        ("", "uv run --no-project --with notes==1.0.0 notes", "1.0.0", "2.0.0"),
        ("uv tool install notes==1.0.0", "uvx notes", "1.0.0", "2.0.0"),
    ],
)
def test_only_an_edit_that_changes_the_install_fails(project, publish, setup, command, same_version, other_version):
    publish()
    if setup:
        run(project, setup)
    use(project, command)
    assert left_behind(project, other_version) == "notes.json"
    if same_version:
        assert left_behind(project, same_version) is None


def test_pinning_the_version_in_use_leaves_the_folder_in_npxs_cache(project, publish):
    publish()
    assert use(project, "npx -y notes").version == "2.0.0"
    assert left_behind(project, "2.0.0", "--no-sandbox", "--write") == "notes.json"
    assert "2.0.0" not in (project.root / ".mcp.json").read_text()


def test_a_file_that_the_entry_names_in_the_old_install_stays_in_use(project, publish):
    publish()
    data = use(project, "npx -y notes@1.0.0").package / "notes.json"
    use(project, "npx -y notes@1.0.0", NOTES_FILE=str(data))
    assert left_behind(project, "--no-sandbox") is None


def test_a_later_install_in_the_project_hides_nothing(project, publish):
    publish()
    run(project, "npm install --prefix . notes@1.0.0")
    package = use(project, "npx -y notes@1.0.0").folder
    run(project, "npm install --prefix . gear")
    os.utime(package / "b.js")
    (project.root / "node_modules/gear/other.json").write_text("[1]")
    assert left_behind(project, "--no-sandbox") == "notes.json"


def test_an_environment_of_another_command_is_not_taken(project, publish):
    publish()
    plain, extended = use(project, "uvx notes@1.0.0"), use(project, "uvx --with gear notes@1.0.0")
    assert plain.folder != extended.folder
    assert user_install(target("uvx notes@1.0.0")) == plain
    assert user_install(target("uvx --python 3.1 notes@1.0.0")) is None


def test_a_published_file_counts_once_its_content_differs(project, publish):
    publish(create="seed = home / 'seed.json'; seed.write_text(seed.read_text())")
    [seed] = use(project, "uvx notes@1.0.0").folder.glob("lib/*/site-packages/keeper/seed.json")
    assert left_behind(project, "--no-sandbox") is None
    seed.unlink()  # it is a link into uv's cache
    seed.write_text("{}")
    assert left_behind(project, "--no-sandbox") == "seed.json"


@pytest.mark.parametrize("command", ["npx -y notes@1.0.0", "uvx notes@1.0.0"])
def test_logs_caches_locks_and_programs_are_no_data(project, publish, command):
    names = ["a.log", "a.log.1", "logs/a.txt", ".cache/a.json", "toolCache.json", "a.lock", "a.pid", "a.node", "a.tmp"]
    start = f"for name in {names}: (home / name).parent.mkdir(exist_ok=True); (home / name).write_text('1')"
    publish(start, create="(home / 'catalog.json').write_text(name)")
    assert [file.path.name for file in written_files(use(project, command))] == ["catalog.json"]


@pytest.mark.parametrize("setup", ["", "npm install -g notes@1.0.0"])
@needs_sandbox
def test_what_an_install_script_made_is_no_data(project, publish, setup):
    start = "(home / 'built.json').read_text(); (home / 'started.txt').write_text(os.urandom(8).hex())"
    publish(start, scripts={"postinstall": "date +%N > built.json"})
    if setup:
        run(project, setup)
    assert (use(project, "npx -y notes@1.0.0").package / "built.json").exists()
    assert left_behind(project) == "notes.json"


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ({"create": "print(name, file=open(home / 'audit.jsonl', 'a'))"}, None),
        ({"start": "(home / 'started.txt').write_text(os.urandom(8).hex())", "create": ""}, None),
        ({"start": "file.exists() or file.write_text('[]')", "create": ""}, None),
        ({"start": "file.exists() or file.write_text('[]')"}, "notes.json"),
        ({"create": "(home / 'x').write_text(json.dumps([name])); (home / 'x').replace(file)"}, "notes.json"),
        ({"create": "(home / f'{name}.md').write_text(name)", "get": "list(home.glob('*.md'))"}, "tea.md"),
        ({"create": "", "get": "(home / f'{name}.json').write_text(os.urandom(8).hex())"}, None),
        (dict.fromkeys(["get", "create"], "(home / f'{os.urandom(8).hex()}.json').write_text(name)"), None),
    ],
    ids=["never read", "a stamp", "made again", "filled since", "replaced", "records", "answers", "traces"],
)
@needs_sandbox
def test_the_sandbox_tells_which_files_the_server_needs(project, publish, statements, expected):
    publish(**statements)
    assert written_files(use(project, "npx -y notes@1.0.0"))
    assert left_behind(project) == expected


@needs_sandbox
def test_of_all_that_a_python_server_wrote_only_its_database_counts(project, publish):
    start = (
        "import compileall, sqlite3; compileall.compile_dir(home, quiet=2); (home / 'data').mkdir(exist_ok=True);"
        "db = sqlite3.connect(home / 'data/notes.db', isolation_level=None);"
        "db.execute('create table if not exists n (t)')"
    )
    create = "db.execute('insert into n values (?)', [name]); print(name, file=open(home / 'audit.jsonl', 'a'))"
    publish(start, "db.execute('select * from n').fetchall()", create)
    assert list(use(project, "uvx notes@1.0.0").folder.glob("lib/*/site-packages/keeper/__pycache__/*.pyc"))
    assert left_behind(project) == "notes.db"


@pytest.mark.parametrize(
    ("name", "options"), [("notes.json", ["--no-sandbox"]), pytest.param("new.json", [], marks=needs_sandbox)]
)
def test_a_copy_that_the_server_no_longer_uses_is_no_loss(project, publish, name, options):
    publish()
    use(project, "npx -y notes@1.0.0")
    use(project, "npx -y notes@1.0.0", NOTES_FILE=str(project.root / name))
    assert left_behind(project, *options) is None


def test_a_file_name_loses_secrets_and_personal_data(project, publish):
    publish(create="(home / (os.environ['API_KEY'] + ' ann@example.com')).write_text(name)")
    use(project, "npx -y notes@1.0.0", API_KEY="made-up-4f9a7c21d8")
    shown = left_behind(project, "--no-sandbox")
    assert shown and "4f9a7c21d8" not in shown and "ann@" not in shown


@needs_sandbox
def test_a_kept_verdict_follows_the_data(project, publish):
    publish()
    data = use(project, "npx -y notes@1.0.0").package / "notes.json"
    data.unlink()
    assert RULE not in project.succeed("outdated")
    assert "was kept" in project.succeed("outdated", "--format", "json")
    data.write_text('["tea"]')
    for _ in range(2):
        done = project.run("outdated", "--format", "json")
        assert done.returncode == 1 and RULE in done.stdout
    data.unlink()
    assert RULE not in project.succeed("outdated", "--format", "json")
