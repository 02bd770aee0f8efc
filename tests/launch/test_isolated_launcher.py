import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from systems import IS_WINDOWS

from upcanary.launch import copy_plan, isolation
from upcanary.launch.isolation import isolated, unprotected_data, views_work
from upcanary.launch.launcher import PlainLauncher
from upcanary.launch.views import NoView
from upcanary.model.servers import Target
from upcanary.wire.process import CannotStart

needs_views = pytest.mark.skipif(bool(reason := views_work()), reason=reason)
ROTATE = """echo "{\\"token\\": \\"t$$\\"}" > "$1.new"; mv "$1.new" "$1" """


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    for name in ("project", "data", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.fixture(params=[pytest.param("view", marks=needs_views), "copies"])
def kind(request, monkeypatch):
    def refuse():
        raise NoView("There are none here.")

    if request.param == "copies":
        monkeypatch.setattr(isolation, "require_linux", refuse)
    return request.param


def side(script, *arguments, **env):
    if IS_WINDOWS:
        pytest.skip("Windows has no POSIX shell")
    return isolated(Target(("sh", "-c", script, "sh", *map(str, arguments)), env=env), Path.cwd())


def run(launcher):
    peer = launcher.start()
    output = b"".join(iter(peer.read, b""))
    assert peer.wait(30) == 0, peer.last_words()
    peer.stop()
    return output.decode()


def write(path, text="real\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(
    ("spelling", "path_in_shell"),
    [
        ("{}", "$1"),
        ("--db={}", "${1#--db=}"),
        ("sqlite:///{}", "${1#sqlite:///}"),
        ("file://{}?mode=rwc", "$(echo ${1#file://} | cut -d? -f1)"),
        ("other.db,{}", "${1#*,}"),
        ("other.db:{}", "${1#*:}"),
        ("../data/shop.db", "$1"),
    ],
)
def test_a_named_file_is_untouched(kind, tmp_path, spelling, path_in_shell, exists):
    data = tmp_path / "data/shop.db"
    before = write(data).read_text() if exists else ""
    with side(f'f="{path_in_shell}"; echo new >> "$f"; cat "$f"', spelling.format(data)) as launcher:
        assert (run(launcher), run(launcher)) == (before + "new\n", before + "new\nnew\n")
    assert (bool(launcher.why_no_view), launcher.rewritten) == (kind == "copies", {data} if exists else set())
    assert [file.read_text() for file in data.parent.iterdir()] == [before] * exists


def test_sides_at_once_each_start_from_the_real_state(kind, tmp_path):
    data = write(tmp_path / "data/a b,c:d/shop.db")

    def one_side(number):
        with side(f'echo {number} >> "$DB"; cat "$DB"', DB=str(data)) as launcher:
            return run(launcher)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(one_side, range(8))) == [f"real\n{number}\n" for number in range(8)]


def test_changes_that_are_only_in_a_journal_count(kind, tmp_path):
    data = tmp_path / "data/shop.db"
    code = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript(sys.argv[2]); os._exit(0)"
    with closing(sqlite3.connect(data)) as database:
        database.executescript("pragma journal_mode=wal; create table orders(id)")
        for statement, rewritten in (("select * from orders", set()), ("drop table orders", {data})):
            with isolated(Target((sys.executable, "-c", code, str(data), statement)), Path.cwd()) as launcher:
                run(launcher)
            assert launcher.rewritten == rewritten
        assert database.execute("select * from orders").fetchall() == []


def test_a_rotated_token_is_written_back_when_the_server_ends(kind):
    token = write(Path.home() / "login.json", first := '{"token": "t"}\n')
    token.chmod(0o640)
    with side(ROTATE + '; cat "$1"', token) as launcher:
        for _ in range(2):
            assert run(launcher) == token.read_text() != first
    ((file, backup),) = launcher.rotated
    assert (file, backup.read_text(), token.stat().st_mode & 0o777, launcher.rewritten) == (token, first, 0o640, set())


def test_an_interrupt_does_not_lose_the_token(kind):
    token = write(Path.home() / "login.json", '{"token": "t"}')
    with pytest.raises(KeyboardInterrupt), side(ROTATE + "; echo $$; cat", token) as launcher:
        pid = int(launcher.start().read())
        raise KeyboardInterrupt
    assert json.loads(token.read_text()) == {"token": f"t{pid}"}


def test_a_token_that_changed_meanwhile_is_kept(kind):
    token = write(Path.home() / "login.json", '{"token": "t"}')
    with side(ROTATE + "; echo; cat", token) as launcher:
        launcher.start().read()
        rotated_at = token.stat().st_ctime_ns
        while token.stat().st_ctime_ns <= max(rotated_at, launcher._since):  # the clock of files is coarse
            token.write_text('{"token": "theirs"}')
    assert (token.read_text(), launcher.rotated) == ('{"token": "theirs"}', ())


@pytest.mark.parametrize("target", [Target(("no-such-command",)), Target((sys.executable,), cwd="/tmp/no/such/folder")])
def test_a_failed_start_reads_as_without_isolation(kind, target):
    with pytest.raises(CannotStart) as plain:
        PlainLauncher(target).start()
    with pytest.raises(CannotStart) as caught, isolated(target, Path.cwd()) as launcher:
        launcher.start()
    assert str(caught.value) == str(plain.value)


def test_statuses_and_signals_pass(kind):
    with side("exit 7") as failing, side("exec cat") as waiting:
        peer = waiting.start()
        peer.interrupt(signal.SIGTERM)
        assert (failing.start().wait(30), peer.wait(30)) == (7, 128 + signal.SIGTERM)


@pytest.mark.parametrize("kind", ["copies"], indirect=True)
def test_a_file_too_large_to_copy_is_named(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(copy_plan, "LARGEST_COPY", 2)
    with side("true", data := write(tmp_path / "data/shop.db")) as launcher:
        assert f"no copy was made of {data}" in launcher.why_no_view


def test_what_lies_outside_any_view_is_said():
    with isolated(Target(url="http://127.0.0.1/mcp"), Path.cwd()) as remote:
        assert remote.why_no_view == ""
    with isolated(Target(("docker", "run", "-v", "shop:/data", "shop")), Path.cwd()) as container:
        assert "real volumes" in container.why_no_view
    assert unprotected_data(remote.target, Path.cwd()) == ""
    assert unprotected_data(container.target, Path.cwd()) == "a container's writable volumes"


@needs_views
def test_only_real_changes_are_named(tmp_path):
    names = ["edited", "deleted", "remade/inner", "gone/deep/inner", "opened", "run.log", ".git/index"]
    files = [write(Path.home() / name) for name in names] + [write(Path.cwd() / "own"), write(tmp_path / "data/far")]
    (Path.home() / "link").symlink_to(tmp_path / "data")
    script = """set -e; echo x > own; cd; rm -r deleted remade gone; mkdir remade; : >> opened
        for f in edited run.log .git/index link/far new; do echo fake > $f; done; id -u"""
    with side(script) as launcher:
        assert int(run(launcher)) == os.getuid()
    assert launcher.rewritten == {*files[:4], *files[-2:]}
    assert {file.read_text() for file in files} == {"real\n"}


@needs_views
@pytest.mark.parametrize("named", ["/", "/tmp"])
def test_a_whole_system_folder_can_be_named(named):
    with (
        tempfile.NamedTemporaryFile(dir="/tmp") as file,
        side("cd /; cd tmp; echo x > $2", named, Path(file.name).name) as launcher,
    ):
        run(launcher)
        assert file.read() == b""


@needs_views
def test_a_path_in_the_commands_own_env_file_is_covered(tmp_path):
    write(Path("dev.env"), f"DB={(data := write(tmp_path / 'data/shop.db'))}\n")
    with side('. ./dev.env; echo x > "$DB"', "--env-file=dev.env") as launcher:
        run(launcher)
    assert (launcher.rewritten, data.read_text()) == ({data}, "real\n")


@needs_views
def test_caches_persist_and_sockets_connect():
    (Path.home() / ".npm").mkdir()
    (Path.home() / "run").mkdir()
    connect = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"run/s\")'"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(Path.home() / "run/s"))
        listener.listen()
        with side(f"cd; echo kept > .npm/package; {connect}") as launcher:
            run(launcher)
    assert (Path.home() / ".npm/package").read_text() == "kept\n"


@needs_views
def test_a_home_with_mounts_below_it_is_covered():
    files = [write(Path.home() / name) for name in ("top", "gone", "folder/inner")]
    (Path.home() / "a disk").mkdir()
    code = """if True:
        import sys; from pathlib import Path
        from upcanary.launch.isolation import Target, isolated
        script = 'cd; rm gone; for f in top new folder/inner; do echo x > "$f"; done; echo x > "a disk/on"'
        with isolated(Target(("sh", "-c", script)), Path.cwd()) as side:
            side.start().wait(30)
        names = sorted(path.name for path in side.rewritten)
        print(side.why_no_view or "view", *names, (Path.home() / "a disk/on").read_text())"""
    setup = 'mount -t tmpfs none ~/"a disk" && echo real > ~/"a disk/on" && exec "$@"'
    command = ["unshare", "-Urm", "sh", "-c", setup, "sh", sys.executable, "-c", code]
    assert subprocess.check_output(command, text=True).split() == ["view", "gone", "inner", "on", "top", "real"]
    assert {file.read_text() for file in files} == {"real\n"}
    assert not (Path.home() / "new").exists()


@needs_views
def test_the_root_of_the_machine_can_rename_a_folder(tmp_path):
    try:
        os.setxattr(tmp_path, "trusted.test", b"")
    except OSError:
        pytest.skip("only the root of the machine can")
    moved, replaced = (write(Path.home() / name) for name in ("old/moved", "new/replaced"))
    rename = f"""{sys.executable} -Sc 'import os; os.rename("old", "new")'"""
    with side(f"cd; rm -r new; {rename}; ls new") as launcher:
        assert run(launcher) == "moved\n"
    assert (launcher.rewritten, moved.read_text()) == ({moved, replaced}, "real\n")
