"""`wrap`, `unwrap` and `status` as a project and its machine change."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import CALLS, SHOP, UPCANARY, Client, Project, wait_for

from upcanary.clients.entries import discover
from upcanary.clients.stores import store_for
from upcanary.support.places import user_store

NPX = {"command": "npx", "args": ["shop@1.0.0"]}


def write(path, **servers):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": servers}, indent=2))
    return path


def entry_of(command, **more):
    return {"command": command[0], "args": command[1:], **more}


def command_in(path):
    entry = json.loads(path.read_text())["mcpServers"]["shop"]
    return [entry["command"], *entry["args"]]


def use(command, call=CALLS[0], **options):
    with Client(command, **options) as client:
        assert "result" in client.open().call(*call)
    return client


def commit(project):
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "Change", "--allow-empty")


def private_copies():
    projects = json.loads((Path.home() / ".claude.json").read_text()).get("projects", {})
    return [entry for each in projects.values() for entry in each.get("mcpServers", {}).values()]


def mend(project, flaw, *options):
    assert flaw in project.succeed("status")
    project.run("wrap", "--yes", *options)
    assert "OUTDATED" not in project.succeed("status")


def runs_in(store):
    return len(list(store.glob("traces/shop/*.jsonl")))


@pytest.fixture
def personal():
    return Path.home() / ".cursor/mcp.json"


@pytest.fixture
def copied(project):
    config = write(project.root / ".mcp.json", shop=NPX)
    commit(project)
    project.succeed("wrap", "--yes")
    assert len(private_copies()) == 1
    return config


def test_only_user_level_entries_belong_to_the_users_store(project, personal, monkeypatch):
    monkeypatch.chdir(project.root)
    for file, expected in (
        (personal, user_store()),
        (Path.home() / "claude_desktop_config.json", user_store()),
        (project.root / "claude_desktop_config.json", project.store),
        (project.root / ".mcp.json", project.store),
        (Path.home() / "team.json", project.store),
    ):
        entry = discover(write(file, shop=NPX)).find("shop")
        assert store_for(entry, project.store) == expected
        assert store_for(entry, project.store, is_chosen=True) == project.store


def test_a_personal_server_records_into_the_users_store(project, personal):
    write(personal, shop=entry_of(project.server(SHOP, "own")))
    project.succeed("wrap", "--yes")
    use(command_in(personal))
    assert (runs_in(user_store()), project.stored()) == (1, "")
    assert "1 call" in project.succeed("status")


@pytest.mark.parametrize("renamed", [False, True])
def test_a_personal_guard_leaves_a_projects_store_with_its_runs_and_approval(project, personal, renamed):
    server = Project(Path.home() / "servers").server(SHOP, "own")
    write(personal, shop=entry_of(server))
    project.succeed("pin", "--name", "shop", "--yes", "--", *server)
    assert "Run upcanary pin first" in project.run("wrap", "--guard", "--yes").stderr
    project.succeed("wrap", "--guard", "--yes", "--store", project.store)
    use(command_in(personal))
    project = Project(project.root.rename(project.root.with_name("new"))) if renamed else project
    mend(project, "is gone" if renamed else "personal server")
    use(command_in(personal), CALLS[1])
    assert (runs_in(project.store), runs_in(user_store()), "guard" in command_in(personal)) == (0, 2, True)
    assert "2 replayable" in project.succeed("status")


def test_the_runs_of_a_projects_namesake_stay(project, personal):
    write(personal, shop=entry_of(project.server(SHOP, "own")))
    config = write(project.root / ".mcp.json", shop=entry_of(project.server(SHOP, "team")))
    project.succeed("wrap", "--yes", "--store", project.store)
    use(command_in(personal), CALLS[0])
    use(command_in(config), CALLS[1])
    mend(project, "personal server")
    assert [call["params"]["arguments"] for call in project.recorded_calls()] == [CALLS[1][1]]
    assert runs_in(user_store()) == 1


@pytest.mark.parametrize("script", [None, "#!/gone/python\n"])
def test_a_dead_launcher_is_mended_and_other_options_stay(project, tmp_path, script):
    dead, options = tmp_path / "upcanary", ["--name", "shop", f"--store={project.store}", "--env-file", "x", "--", "a"]
    if script:
        dead.write_text(script)
        dead.chmod(0o755)
    config = write(project.root / ".mcp.json", shop=entry_of([str(dead), "record", *options]))
    mend(project, "has moved")
    assert command_in(config)[-6:] == ["--store", str(project.store), *options[-4:]]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_project_records_into_its_own_store_again(project, move):
    write(project.root / ".mcp.json", shop=NPX)
    project.succeed("wrap", "--yes")
    moved = Project(Path(move(project.root, project.root.with_name("new"))))
    mend(moved, str(project.store))
    assert str(moved.store) in command_in(moved.root / ".mcp.json")


@pytest.mark.parametrize("command", ["wrap", "unwrap"])
def test_the_private_copy_of_a_renamed_project_goes(project, copied, command):
    moved = Project(project.root.rename(project.root.with_name("new")))
    assert "no longer at" in moved.succeed("status")
    moved.succeed(command, "--yes")
    assert [str(moved.store) in copy["args"] for copy in private_copies()] == [True] * (command == "wrap")


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("servers", "flaw", "copies"),
    [
        ({}, "no longer has", 0),
        ({"shop": NPX | {"disabled": True}}, "disabled", 0),
        ({"shop": NPX | {"args": ["shop@2.0.0"]}}, "has changed", 1),
        ({"shop": NPX | {"timeout": 5}}, "has changed", 1),
        ({"shop": {"url": "http://127.0.0.1/", "headersHelper": "a"}}, "has changed", 0),
        ({"shop": entry_of(["upcanary", "record", "--name", "shop", "--", "other"])}, "has changed", 0),
    ],
)
def test_a_private_copy_follows_the_team(project, copied, servers, flaw, copies, named):
    write(copied, **servers)
    mend(project, flaw, *["--config", copied] * named)
    assert len(private_copies()) == copies


def test_a_copy_stays_while_its_file_is_broken_or_in_a_folder_below(project, copied):
    copied.write_text("<<<<<<< HEAD")
    project.run("wrap", "--yes")
    assert private_copies()
    copied.unlink()
    write(project.root / "app/.mcp.json", shop=NPX)
    commit(project)
    project.succeed("wrap", "--yes")
    assert private_copies()


@pytest.mark.parametrize(
    ("file", "command", "result"),
    [
        (".mcp.json", ["unwrap"], "restored"),
        (".mcp.json", ["wrap"], "copied"),
        (".mcp.json", ["wrap", "--shared"], "portable"),
        (".cursor/mcp.json", ["wrap"], "portable"),
    ],
)
def test_machine_paths_that_got_committed(project, file, command, result):
    server = project.server(SHOP, "live")
    config = write(project.root / file, shop=entry_of(server))
    original = config.read_bytes()
    project.succeed("wrap", "--yes")
    project.succeed("pin", "--yes")
    commit(project)
    project.succeed("diff")
    assert "only one machine" in project.succeed("status")
    project.succeed(*command, "--yes")
    if result == "portable":
        assert command_in(config) == ["upcanary", "record", "--name", "shop", "--", *server]
    else:
        assert config.read_bytes() == original
    assert ("wrapped (record)" in project.succeed("status")) == (result != "restored")


def test_wrap_fails_if_it_leaves_nothing_wrapped(project):
    assert project.run("wrap", "--yes").returncode == 2
    write(project.root / ".cursor/mcp.json", shop=NPX)
    commit(project)
    assert project.run("wrap", "--yes").returncode == 2
    write(project.root / ".mcp.json", other=NPX)
    assert [project.run("wrap", "--yes", *more).returncode for more in ([], [], ["--name", "shop"])] == [0, 0, 2]


@pytest.mark.parametrize(("status", "advice"), [(401, "upcanary login --name shop"), (503, "down or overloaded")])
def test_a_remote_server_is_asked_only_after_the_user(project, status, advice):
    requests = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        config = write(project.root / ".mcp.json", shop={"url": f"http://127.0.0.1:{server.server_port}"}, local=NPX)
        assert (project.run("wrap").returncode, requests) == (2, [])
        shown = project.succeed("wrap", "--yes")
        server.shutdown()
    assert advice in shown and ("login" in shown) == (status == 401)
    assert ["command" in entry for entry in json.loads(config.read_text())["mcpServers"].values()] == [False, True]


@pytest.mark.parametrize("known_from", ["init", "wrap", "record", "its path"])
def test_a_vanished_store_is_not_made_again(project, known_from):
    server = Project(Path.home() / "servers").server(SHOP, "own")
    command = [*UPCANARY, "record", "--name", "shop", "--store", str(project.store), "--", *server]
    project.configure(shop=server)
    if known_from == "record":
        project.settings("")
        use(command)
    elif known_from != "its path":
        project.succeed(known_from, "--yes")
    shutil.rmtree(project.root if known_from == "its path" else project.store)
    assert "is gone" in use(command).stderr and not project.store.exists()
    project.store.mkdir(parents=True)
    assert (use(command).stderr, runs_in(project.store)) == ("", 1)


@pytest.mark.parametrize("name", ["new/store", ".upcanary"])
def test_a_store_that_never_existed_is_made(project, tmp_path, name):
    project.record(env={"UPCANARY_STORE": str(tmp_path / name)})
    assert runs_in(tmp_path / name) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps an open file in place")
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda store: store.rename(store.with_name("moved"))])
def test_a_store_that_vanishes_in_mid_run_is_not_made_again(project, remove):
    project.settings("")
    with project.proxy(project.server(SHOP, "old")) as client:
        client.greet()
        client.call(*CALLS[0])
        wait_for(project.recorded_calls)
        remove(project.store)
        assert client.listing()
    assert "is gone" in client.stderr and not project.store.exists()


def test_the_servers_pythonpath_is_for_the_server_alone(project, tmp_path):
    for module in ("orjson", "subprocess"):
        (tmp_path / f"{module}.py").write_text("raise ImportError")
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}
    server = [sys.executable, "-E", "-c", "import os; print(os.environ['PYTHONPATH'])"]
    done = project.run("record", "--name", "shop", "--", *server, env=env, timeout=60)
    assert (done.stdout.strip(), done.stderr) == (env["PYTHONPATH"], "")


@pytest.mark.skipif(sys.platform == "win32" or sys.prefix == sys.base_prefix, reason="needs a POSIX environment")
def test_a_pythonhome_that_python_survives_is_for_the_server_alone(project, tmp_path):
    library = Path(sysconfig.get_path("stdlib"))
    (copy := tmp_path / "home" / library.relative_to(sys.base_prefix)).mkdir(parents=True)
    for path in library.iterdir():
        if path.name != "subprocess.py":
            (copy / path.name).symlink_to(path)
    env = {"PYTHONHOME": str(tmp_path / "home")}
    done = project.run("record", "--name", "shop", "--", "printenv", "PYTHONHOME", env=env, timeout=60)
    assert (done.stdout.strip(), done.stderr) == (env["PYTHONHOME"], "")


def test_a_wrapper_starts_under_any_pythonhome(project):
    env = {"PYTHONHOME": str(project.root)}
    server = [sys.executable, "-E", "-c", "import os; print(os.environ['PYTHONHOME'])"]
    config = write(project.root / ".mcp.json", shop=entry_of(server, env=env))
    project.succeed("wrap", "--yes")
    done = subprocess.run(command_in(config), env=os.environ | env, input="", capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (env["PYTHONHOME"], "")


def test_a_project_that_gets_its_store_later_records_into_it(project):
    project.store.rmdir()
    config = write(project.root / ".mcp.json", shop=entry_of(project.server(SHOP, "team")))
    project.succeed("wrap", "--yes")
    use(command_in(config))
    project.succeed("init")
    mend(project, "the project has one now")
    use(command_in(config), CALLS[1])
    assert (len(project.recorded_calls()), runs_in(user_store())) == (2, 1)


def test_a_private_copy_of_a_disabled_entry_is_not_started(project):
    entry = entry_of(project.server(SHOP, "team"))
    write(project.root / ".mcp.json", shop=entry)
    commit(project)
    project.succeed("wrap", "--yes")
    write(project.root / ".mcp.json", shop=entry | {"disabled": True})
    refused = project.run("pin", "--name", "shop", "--yes")
    assert (refused.returncode, "disabled" in refused.stdout + refused.stderr) == (2, True)
