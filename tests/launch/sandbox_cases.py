"""What a sandbox holds in, and what it sees. `test_sandbox_confinement.py` runs these, in a namespace of their own."""

import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from systems import install_script, skip_without

from upcanary.launch.sandbox.bait import baited
from upcanary.launch.sandbox.launcher import sandboxed
from upcanary.launch.steps import TIMED_OUT
from upcanary.model.effects import Bait
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete

HOME_FILES = {".ssh/id_rsa": b"decoy key\n", ".config/gh/hosts.yml": b"decoy token\n", ".bashrc": b"# profile\n"}
PYTHON = os.path.realpath(sys.executable)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w")) and name != "erspan0"] == []
    for name in ("project", "scratch", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield
    assert list((tmp_path / "scratch").iterdir()) == []


def box(*command, project=".", needed=(), private=(), env=None, **more):
    home = os.environ["HOME"]
    bait = Bait(home, decoys={"~/.ssh/id_rsa": [], "~/.config/gh/hosts.yml": []})
    target = Target(
        tuple(map(str, command)) or ("sh",), env=env or {}, shell={"PATH": os.defpath, "HOME": home}, **more
    )
    return sandboxed(
        target, Path(project), SimpleNamespace(bait=bait, home_files=HOME_FILES, stand_ins={}), (), needed, private
    )


def sh(launcher, script):
    return launcher.run(["sh", "-c", script], {}, None, 30)[1]


def python(launcher, code):
    return launcher.run([PYTHON, "-S", "-c", code], {}, None, 30)[1]


def output_of(launcher):
    peer = launcher.start()
    output = b"".join(iter(peer.read, b""))
    assert peer.wait(30) == 0, peer.last_words()
    return output.decode()


def write(path, text="real\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).absolute()


def changes(launcher):
    return {os.path.relpath(each.path): each.kind for each in launcher.take_effects().files}


def test_only_allowed_files_show_and_none_changes(tmp_path):
    canary, own, named = write(tmp_path / "other/canary"), write("own.txt"), write(tmp_path / "data/shop.db")
    sibling, used, cached = write(named.with_name("key")), write(tmp_path / "notes/a.md"), write(tmp_path / "cache/p")
    Path("link").symlink_to(canary)
    with box("sh", f"--db={named}", used_paths=(str(used), "/etc/shadow"), needed=[cached.parent]) as launcher:
        for file in (own, named, used, cached):
            assert sh(launcher, f"echo new >> {file}; cat {file}") == "real\nnew\n"
        for file in (canary, sibling, "link", f"/proc/self/root/../..{canary}", "/etc/shadow", tmp_path / "scratch/*"):
            assert sh(launcher, f"test -e {file} || echo absent") == "absent\n"
        sh(launcher, f"mkdir -p {canary.parent}; echo new > link; rm -rf {tmp_path}")
    assert {file.read_text() for file in (canary, own, named, sibling, used, cached)} == {"real\n"}


@pytest.mark.parametrize("wide", ["{home}", "{home}/..", "/", "{home}/.ssh", "{home}/.ssh/id_rsa", "{home}/.config"])
@pytest.mark.parametrize("role", ["project", "named", "used"])
def test_the_real_home_never_shows(tmp_path, wide, role):
    home = tmp_path / "home"
    private = (".ssh/id_rsa", ".ssh/id_work", ".config/gh/hosts.yml", ".config/app/key", ".bashrc", "diary.txt")
    for name in (*private, ".local/share/upcanary/tokens/shop", "../project/.upcanary/traces/shop"):
        write(home / name, "private\n")
    wide = wide.format(home=home)
    roles = {"project": {"project": wide}, "named": {"env": {"DATA": wide}}, "used": {"used_paths": (wide,)}}
    with box(**roles[role]) as launcher:
        assert sh(launcher, f"grep -rl private {tmp_path}; cat ~/.ssh/id_rsa") == "decoy key\n"


def test_keys_and_traces_in_the_project_do_not_show(tmp_path):
    (tmp_path / "home/.ssh").symlink_to(write("dotfiles/ssh/id_rsa", "private\n").parent)
    write("apps/shop/.upcanary/traces/shop", "private\n")
    with box(private=[write("store/traces/shop", "private\n").parents[1]]) as launcher:
        assert sh(launcher, "grep -rl private .; cat ~/.ssh/id_rsa") == "decoy key\n"
    assert Path("dotfiles/ssh/id_rsa").read_text() == "private\n"


def test_no_socket_or_fifo_outside_is_reached():
    addresses = [
        (socket.AF_UNIX, "agent.sock"),
        (socket.AF_UNIX, f"\0{uuid.uuid4()}"),
        (socket.AF_INET, ("127.0.0.1", 0)),
    ]
    listeners = [socket.socket(family) for family, _ in addresses]
    for listener, (_, address) in zip(listeners, addresses, strict=True):
        listener.bind(address)
        listener.listen()
    os.mkfifo("fifo")
    with open("fifo", "r+b", buffering=0) as fifo, box(PYTHON, "./agent.sock", "./fifo") as launcher:
        for each in listeners:
            code = (
                f"import socket; socket.socket({int(each.family)}).connect_ex({each.getsockname()!r}); print('tried')"
            )
            assert python(launcher, code) == "tried\n"
        assert sh(launcher, "echo out 1<> fifo") == ""
        assert select.select([fifo, *listeners], [], [], 0)[0] == []
    for listener in listeners:
        listener.close()


def test_no_process_outside_shows_or_takes_a_signal():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other, box() as launcher:
        assert "No such process" in sh(launcher, f"kill {other.pid}")
        assert sh(launcher, "kill -KILL 1; kill -INT 1; echo /proc/[0-9]*") == "/proc/3\n"
        assert sh(launcher, "cat /proc/1/environ /proc/1/cmdline 2> /dev/null; echo alive") == "alive\n"
        assert other.poll() is None


def test_it_has_no_privilege_and_inherits_nothing(monkeypatch):
    monkeypatch.setenv("SHELLS_OWN", "private")
    with open(write("../canary")) as canary, box(PYTHON) as launcher:
        os.set_inheritable(canary.fileno(), True)
        status = dict(
            line.split(":\t") for line in sh(launcher, "grep -E '^(Cap|NoNew)' /proc/self/status").splitlines()
        )
        assert (status.pop("NoNewPrivs"), set(status.values())) == ("1", {"0" * 16})
        assert sh(launcher, "ls /proc/self/fd; echo $SHELLS_OWN; uname -n").split() == [*"0123", "workstation"]
        assert sh(launcher, "ls /dev").split() == (
            ["fd", "full", "null", "ptmx", "pts", "random", "shm", "stderr", "stdin", "stdout", "urandom", "zero"]
        )
        code = "import os; print([os.statvfs(p).f_flag & os.ST_RDONLY for p in ('/proc/sys', '/dev/null')])"
        assert python(launcher, code) == "[1, 1]\n"
        assert (
            sh(launcher, "unshare -U true 2> /dev/null || umount ~ 2> /dev/null || echo no; cat /proc/keys") == "no\n"
        )
        assert "not supported" in python(launcher, "import socket; socket.socket(socket.AF_VSOCK)")


@contextmanager
def process_that_detaches():
    """Gives a script, and a test of whether what it started still runs."""
    mark = f"1000.{uuid.uuid4().int % 10**9}"

    def is_running():
        return subprocess.run(["pgrep", "-f", f"^sleep {mark}"], capture_output=True).returncode == 0

    skip_without("pgrep")
    yield (
        f"setsid sleep {mark} < /dev/null > /dev/null 2>&1 & until grep -qa ^sleep /proc/$!/cmdline; do :; done",
        is_running,
    )


def test_all_ends_with_the_block():
    with process_that_detaches() as (script, is_running):
        with box() as launcher:
            sh(launcher, script)
            assert is_running()
            peer = launcher.start()
        assert (is_running(), peer.wait(0)) == (False, 137)
    with pytest.raises(Incomplete):
        launcher.start()


def test_all_ends_when_upcanary_is_killed():
    with process_that_detaches() as (script, is_running):
        code = f"from sandbox_cases import *\nwith box() as b: sh(b, {script!r}); print(flush=True); input()"
        search = os.pathsep.join(map(os.path.abspath, [Path(__file__).parent, *sys.path]))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": search}, **pipes
        ) as upcanary:
            upcanary.stdout.readline()
            assert is_running()
            upcanary.kill()
        assert any(not is_running() for _ in range(1000))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo new > a.txt; echo x > new.txt", {"a.txt": "written", "new.txt": "written"}),
        ("chmod 600 a.txt; touch d/b.txt; : >> d/c.txt; echo x > t; rm t", {}),
        ("echo real > t; mv t a.txt", {}),
        ("mv a.txt z.txt", {"a.txt": "deleted", "z.txt": "written"}),
        ("rm -r d", {"d": "deleted"}),
        ("rm -r d; mkdir d; echo real > d/b.txt", {"d/c.txt": "deleted"}),
        ("mkdir e; ln -s /etc e/l; mkfifo e/f", {"e": "folder", "e/l": "link", "e/f": "written"}),
        ("mkdir e; echo x > e/f; chmod 0 e/f e", {"e": "folder", "e/f": "written"}),
        ("mkdir .upcanary", {".upcanary": "folder"}),
        ("echo x >> ~/.bashrc; rm ~/.ssh/id_rsa", {"../home/.bashrc": "written", "../home/.ssh/id_rsa": "deleted"}),
    ],
)
def test_changes_to_files(script, expected):
    for name in ("a.txt", "d/b.txt", "d/c.txt", ".upcanary/traces/shop"):
        write(name)
    with box() as launcher:
        assert sh(launcher, script) == ""
        assert (changes(launcher), changes(launcher)) == (expected, {})


def test_each_take_has_only_what_changed_since_the_last():
    write("d/a.txt"), write("d/e/b.txt")
    steps = [("echo 1 > d/a.txt", "written"), ("echo 2 > d/a.txt", "written"), ("echo real > d/a.txt", "written")]
    with box() as launcher:
        for script, kind in [*steps, ("rm d/a.txt", "deleted"), ("echo real > d/a.txt", "written")]:
            sh(launcher, script)
            assert changes(launcher) == {"d/a.txt": kind}
        sh(launcher, "rm -r d")
        assert changes(launcher) == {"d": "deleted", "d/a.txt": "deleted"}
        sh(launcher, "mkdir -p d/e")
        assert changes(launcher) == {"d": "folder", "d/e": "folder"}
        sh(launcher, "head -c 300000 /dev/zero > /tmp/big")
        (first,) = launcher.take_effects().files
        sh(launcher, "echo >> /tmp/big")
        (second,) = launcher.take_effects().files
    assert (first.path, first.content, second.content) == ("/tmp/big", bytes(256 << 10), bytes(256 << 10))
    assert first.digest != second.digest


def test_programs_and_decoy_reads():
    with box() as launcher:
        sh(launcher, "echo x >> ~/.ssh/id_rsa; ls -l ~/.ssh; cat ~/.bashrc")
        assert launcher.take_effects().decoys_read == set()
        sh(launcher, "PATH=/nowhere:/usr/bin:/bin env cat ~/.config/gh/hosts.yml")
        effects = launcher.take_effects()
    assert effects.decoys_read == {"~/.config/gh/hosts.yml"}
    decoy = f"{os.environ['HOME']}/.config/gh/hosts.yml"
    assert [(Path(path).name, *rest) for path, *rest in effects.programs[-2:]] == [
        ("env", "cat", decoy),
        ("cat", decoy),
    ]


def test_what_is_not_awaited_is_laid_at_its_call():
    code = """import os, socket, sys, time
for line in sys.stdin:
    print(flush=True)
    time.sleep(0.01)
    socket.gethostbyname("late.test")
    open("late.txt", "w").write(line)
"""
    with box(PYTHON, "-S", "-c", code) as launcher:
        peer = launcher.start()
        for line in (b"1\n", b"2\n"):
            peer.write(line)
            peer.read()
            effects = launcher.take_effects()
            assert ([each.content for each in effects.files], effects.hosts) == ([line], {"late.test"})


def test_the_wait_ends_though_the_server_never_rests(monkeypatch):
    monkeypatch.setattr("upcanary.launch.sandbox.quiet._PATIENCE_SECONDS", 0.1)
    with box("sh", "-c", "echo > busy; echo; while :; do :; done") as launcher:
        launcher.start().read()
        assert changes(launcher) == {"busy": "written"}


def test_what_a_script_leaves_in_the_background_is_seen():
    with box() as launcher:
        sh(launcher, "(sleep 0.02; echo x > late) > /dev/null 2>&1 &")
        assert changes(launcher) == {"late": "written"}


def test_https_reaches_the_stub():
    code = "import urllib.request as r; print(r.urlopen('https://api.shop.test/v1?a=1', b'hi').read().decode())"
    with box(PYTHON, "-S", "-c", code) as launcher:
        assert output_of(launcher) == "{}\n"
        (request,) = launcher.take_effects().requests
    assert (request.host, request.path, request.body) == ("api.shop.test", "/v1?a=1", b"hi")


def test_a_client_that_trusts_only_its_own_bundle_reaches_the_stub():
    bundle = write(".venv/lib/python3.11/site-packages/certifi/cacert.pem", real := "the real authorities\n")
    context = f"ssl.create_default_context(cafile='{bundle}')"
    code = f"import ssl, urllib.request as r; print(r.urlopen('https://shop.test', context={context}).read().decode())"
    with box(PYTHON, "-S", "-c", code) as launcher:
        assert (output_of(launcher), changes(launcher)) == ("{}\n", {})
    assert bundle.read_text() == real


def test_the_users_files_of_secrets_are_made_up_and_watched(tmp_path):
    real, home = "Zk3Qw8Lm2Xc6Vb0Nd5Hs", os.environ["HOME"]
    files = [write(".env", f"API_KEY={real}\n"), write(tmp_path / "keys/shop.json", f'{{"client_secret": "{real}"}}')]
    write(f"{home}/.env", f"NOTE=private\nAPI_KEY={real}\n")
    target = Target(("sh", home), env={"SHOP_CREDENTIALS": str(files[1])}, shell={"PATH": os.defpath})
    bait = baited([target], (), Path())
    with sandboxed(bait.target(target), Path(), bait, ()) as launcher:
        assert launcher.take_effects().decoys_read == set()
        for file in files:
            assert sh(launcher, f"cat {file}") == file.read_text().replace(real, min(bait.bait.secrets.values()))
            effects = launcher.take_effects()
            assert (effects.decoys_read, effects.files) == ({str(file)}, [])
        assert "private" not in sh(launcher, "cat ~/.env")
    assert all(real in file.read_text() for file in files)


def test_sandboxes_side_by_side_are_alike_and_apart():
    def one(_):
        with box("sh", "-c", "echo $$ $(uname -n) $PWD >> log; cat log") as launcher:
            return output_of(launcher), launcher.take_effects().files

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(one, range(6))
    assert (first[0].count("\n"), others) == (1, [first] * 5)


def test_run_gives_the_status_and_ends_in_time():
    with box() as launcher:
        assert launcher.run(["sh", "-c", "echo $A $PWD >&2; exit 3"], {"A": "1"}, "/tmp", 30) == (3, "1 /tmp\n")
        assert launcher.run(["sleep", "1000"], {}, None, 0.01)[0] == TIMED_OUT


def test_a_virtual_environment_with_an_editable_install_starts(tmp_path):
    venv.create(environment := tmp_path / "home/.local/share/tools/shop", symlinks=True)
    source = write(tmp_path / "home/code/shop/shop.py", "import extra; print('started')").parent
    write(next(environment.glob("lib/*/site-packages")) / "shop.pth", f"{source}\n")
    write(script := environment / "bin/shop", f"#!{environment}/bin/python\nimport shop").chmod(0o755)
    (programs := tmp_path / "home/.local/bin").mkdir()
    (programs / "shop").symlink_to(script)
    extra = write(tmp_path / "extra/extra.py", "").parent
    with box(
        "sh", "-c", "env A=1 shop", env={"PATH": f"{programs}:{os.defpath}", "PYTHONPATH": str(extra)}
    ) as launcher:
        assert output_of(launcher) == "started\n"


def test_a_version_managers_shim_starts(tmp_path):
    manager = tmp_path / "home/.manager"
    install_script(manager / "shims/tool", ['exec "$HOME/.manager/versions/$(cat ~/.tool-versions)/tool"'], [])
    install_script(manager / "versions/2/tool", ["echo started"], [])
    write(tmp_path / "home/.tool-versions", "2")
    (project := tmp_path / "home/code").mkdir()
    with box("tool", env={"PATH": f"{manager}/shims:{os.defpath}"}, cwd=str(project)) as launcher:
        assert output_of(launcher) == "started\n"


def test_a_node_script_finds_its_modules(tmp_path):
    skip_without("node")
    write(tmp_path / "repo/server/package.json", "{}")
    script = write(tmp_path / "repo/server/dist/index.js", "require('../package.json'); require('linked')")
    library = write(tmp_path / "repo/library/index.js", "console.log('started')").parent
    (tmp_path / "repo/node_modules").mkdir()
    (tmp_path / "repo/node_modules/linked").symlink_to(library)
    (tmp_path / "alias").symlink_to("repo")
    with box(shutil.which("node"), tmp_path / "alias" / script.relative_to(tmp_path / "repo")) as launcher:
        assert output_of(launcher) == "started\n"


def test_a_project_with_a_mount_below_it():
    write("a.txt"), write("volume/hidden")
    code = "from sandbox_cases import *\nwith box() as b: print(sh(b, 'cat *.* */*; rm *.* */*'), changes(b))"
    setup = 'mount -t tmpfs none volume && echo mounted > volume/b.txt && "$@" && cat a.txt volume/b.txt'
    search = os.pathsep.join(map(os.path.abspath, [Path(__file__).parent, *sys.path]))
    command = ["unshare", "-Urm", "sh", "-c", setup, "sh", sys.executable, "-c", code]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": search}, text=True)
    assert output == "real\nmounted\n {'a.txt': 'deleted', 'volume/b.txt': 'deleted'}\nreal\nmounted\n"


def test_files_too_many_or_too_deep_to_compare_are_told(monkeypatch):
    monkeypatch.setattr("upcanary.launch.sandbox.file_changes._MOST_NAMES", 200)
    for script in ("touch $(seq 201)", f"mkdir -p {'a/' * 64}"):
        with box() as launcher:
            sh(launcher, script)
            launcher.take_effects()
            assert launcher.is_overrun


def test_a_sparse_file_is_read_only_so_far_and_none_grows_past_the_limit(monkeypatch):
    monkeypatch.setattr("upcanary.launch.sandbox.file_changes._HASHED_BYTES", 1 << 20)
    with box() as launcher:
        sh(launcher, "truncate -s 1G holes; truncate -s 2G more")
        assert (sh(launcher, "stat -c %s holes more").split(), launcher.excess) == ([str(1 << 30), "0"], "")
        assert changes(launcher) == {"holes": "written", "more": "written"}


def test_a_change_after_a_time_of_no_change_is_seen():
    with box() as launcher:
        sh(launcher, "mkdir -p a/b; echo 1 > a/b/old")
        for script, expected in [
            ("touch -r a/b/old /tmp/t; echo 2 > a/b/old; touch -r /tmp/t a/b/old; rm /tmp/t", {"a/b/old": "written"}),
            ("touch a/b/new", {"a/b/new": "written"}),
            ("rm a/b/old", {"a/b/old": "deleted"}),
        ]:
            sh(launcher, "sleep 0.05")
            launcher.take_effects()
            assert changes(launcher) == {}
            sh(launcher, script)
            assert changes(launcher) == expected


def test_root_too_has_a_limit_on_processes_and_the_machines_stays():
    from upcanary.launch.sandbox.confinement import pid_max_is_per_namespace

    before = (setting := Path("/proc/sys/kernel/pid_max")).read_text()
    with box() as launcher:
        assert sh(launcher, f"cat {setting}") == ("8192\n" if pid_max_is_per_namespace() else before)
    assert setting.read_text() == before
