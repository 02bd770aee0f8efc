"""A check changes no data, seen from the command line."""

import json
import os
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from harness import CALLS, SHOP, UPCANARY, wait_for
from install.local_registry import needs
from systems import is_alive

from upcanary.launch.isolation import views_work

pytestmark = pytest.mark.skipif(bool(reason := views_work()), reason=reason)
AS_A_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
WITHOUT_NAMESPACES = [
    *("unshare", "-Ur", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
    *("setpriv", "--bounding-set=-all", "--inh-caps=-all"),
]


@pytest.fixture
def data():
    (path := Path.home() / "shop/orders.db").parent.mkdir()
    path.write_text("v1\n")
    return path


def after(step, project, label="new", *arguments):
    """A server that first runs a shell command, in which `note` keeps a text outside any view."""
    note = 'note() { echo "$@" >> "$SCRIPTED_LOGS/notes"; }'
    return ["sh", "-ec", f"{note}; {step}; exec {shlex.join(project.server(SHOP, label))}", "sh", *map(str, arguments)]


def notes():
    return Path(os.environ["SCRIPTED_LOGS"], "notes").read_text().split()


def upgrade(project, old_step, new_step, *options):
    project.record()
    baseline = shlex.join(after(old_step, project, "old"))
    return ["replay", "--name", "shop", "--baseline", baseline, *map(str, options), "--", *after(new_step, project)]


def run_under(prefix, project, *arguments, terminal=None):
    streams = {"stdin": terminal or subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": terminal}
    return subprocess.run([*prefix, *UPCANARY, *arguments], cwd=project.root, text=True, timeout=120, **streams)


def all_shown(terminal):
    shown = b""
    with suppress(OSError):  # this is how a terminal ends
        while chunk := terminal.read(4096):
            shown += chunk
    return shown


def test_a_migration_neither_lasts_nor_hides(project, data):
    old = "note old:$(cat ~/shop/orders.db); grep -q v1 ~/shop/orders.db"
    new = "note new:$(cat ~/shop/orders.db); echo v2 > ~/shop/orders.db"
    command = upgrade(project, old, new, "--no-sandbox", "--no-probe")
    project.server(SHOP | {"answers": {"get_order": {"result": {"content": []}}}}, "new")
    verdict = project.verdict(*command)
    assert (data.read_text(), verdict.exit_code) == ("v1\n", 1)
    assert "orders.db" in verdict.only("files-rewritten")["message"]
    assert notes()[:3] == ["old:v1", "new:v1", "old:v1"]


def test_each_side_starts_from_the_same_state_also_in_a_file_that_an_env_file_names(project, tmp_path_factory):
    (far := tmp_path_factory.mktemp("far") / "orders.db").write_text("v1\n")
    (project.root / "dev.env").write_text(f"DB={far}\n")
    step = 'note $(cat "$DB"); echo more >> "$DB"'
    verdict = project.verdict(*upgrade(project, step, step, "--env-file", "dev.env"))
    assert (set(notes()), far.read_text(), verdict.findings) == ({"v1"}, "v1\n", [])


def test_no_isolation_lets_a_write_through(project, data):
    project.succeed(*upgrade(project, "true", "echo v2 > ~/shop/orders.db", "--no-isolation"))
    assert data.read_text() == "v2\n"


def test_a_rotated_token_reaches_the_next_side_and_the_real_file(project):
    (login := Path.home() / "login").write_text("TOKEN=a\n")
    step = ". ~/login; note $TOKEN; echo TOKEN=${TOKEN}a > ~/login"
    verdict = project.verdict(*upgrade(project, step, step))
    assert notes()[:2] == ["a", "aa"] and login.read_text() == f"TOKEN={notes()[-1]}a\n"
    backups = [Path(remark.partition("Backup: ")[2]) for remark in verdict.report["remarks"] if "Backup: " in remark]
    assert (backups[0].read_text(), verdict.findings) == ("TOKEN=a\n", [])


@pytest.mark.parametrize("prefix", [[], WITHOUT_NAMESPACES], ids=["view", "copies"])
def test_a_renewal_that_adds_keys_reaches_the_next_side_in_a_named_folder(project, data, prefix):
    (login := data.with_name("login")).write_text("TOKEN=a\n")
    step = r'. "$1/login"; note $TOKEN; printf "SCOPE=all\nTOKEN=${TOKEN}a\nEXPIRY=5\n" > "$1/login"'
    project.record()
    old, new = (after(f'{step}; echo v2 > "$1/orders.db"', project, label, data.parent) for label in ("old", "new"))
    done = run_under(
        prefix, project, "replay", "--name", "shop", "--no-sandbox", "--baseline", shlex.join(old), "--", *new
    )
    assert (done.returncode, notes()[:3], data.read_text()) == (0, ["a", "aa", "aaa"], "v1\n")
    assert login.read_text() == f"TOKEN={notes()[-1]}a\nEXPIRY=5\n"


@pytest.mark.parametrize(
    ("prefix", "sent", "status"),
    [
        ([], ["SIGTERM"], 143),
        ([], ["SIGHUP", "SIGHUP"], 129),
        (WITHOUT_NAMESPACES, ["SIGTERM"], 143),
        (["nohup"], ["SIGHUP", "SIGTERM"], 143),
    ],
)
def test_a_signal_stops_the_server_and_keeps_its_token(project, prefix, sent, status):
    (login := Path.home() / "login.env").write_text("TOKEN=a\n")
    server = after('read request; echo TOKEN=b > "$1"; note $$; exec sleep 600', project, "new", login)
    command = [*prefix, *UPCANARY, "pin", "--yes", "--name", "shop", "--", *server]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as check:
        wait_for(lambda: Path(os.environ["SCRIPTED_LOGS"], "notes").exists() and notes())
        for name in sent:
            check.send_signal(getattr(signal, name))
    assert (check.returncode, login.read_text(), is_alive(notes()[0])) == (status, "TOKEN=b\n", False)


def test_a_start_that_only_the_view_spoils_gives_no_verdict(project, data):
    rename = f"{UPCANARY[0]} -Sc 'import os, sys; os.rename(*sys.argv[1:])' ~/shop ~/shop2"
    command = upgrade(project, "true", rename, "--format", "json", "--no-sandbox")
    report = json.loads(run_under(AS_A_USER, project, *command).stdout)
    assert (report["exit_code"], report["findings"], data.read_text()) == (3, [], "v1\n")
    assert "--no-isolation" in report["problem"] and "cross-device" in report["problem"]


def test_pin_and_diff_are_isolated(project, data):
    server = after("note ran; echo v2 > ~/shop/orders.db", project)
    for command in (["pin", "--yes"], ["diff"]):
        project.succeed(*command, "--name", "shop", "--", *server)
    assert (notes(), data.read_text()) == (["ran"] * 4, "v1\n")  # each opens it with extensions and without


@needs("npm")
def test_history_is_isolated(project, registry, data):
    server = after("note ran; echo v2 > ~/shop/orders.db", project)
    project.succeed("history", "npm:shop", "--last", "1", "--pass-env", "SCRIPTED_LOGS", "--", *server)
    assert (set(notes()), data.read_text()) == ({"ran"}, "v1\n")


def test_without_namespaces_named_files_are_copies_and_a_new_release_needs_a_yes(project, data):
    def replay(answer):
        ours, theirs = os.openpty()
        with open(ours, "r+b", 0) as person, ThreadPoolExecutor() as pool:
            person.write(answer)
            shown = pool.submit(all_shown, person)
            with open(theirs, "r+b", 0) as terminal:
                done = run_under(WITHOUT_NAMESPACES, project, "replay", "--name", "shop", terminal=terminal)
            return done.returncode, b"Go on?" in shown.result(), "Not all of your data was protected" in done.stdout

    project.record(calls=CALLS[:1])
    project.configure(shop=after('note "$1"; echo v2 > "$1"', project, "new", data))
    assert (replay(b"n\n"), project.received()) == ((3, True, False), [])
    assert (replay(b"y\n"), replay(b"n\n")) == ((0, True, True), (0, False, True))
    assert data.read_text() == "v1\n" and str(data) not in notes()
