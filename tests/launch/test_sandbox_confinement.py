"""Runs `sandbox_cases.py` as root and as an ordinary user, in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from systems import skip_without

from upcanary.launch.sandbox.launcher import NoSandbox, sandboxed, why_no_sandbox
from upcanary.model.servers import Target

needs_sandbox = pytest.mark.skipif(bool(reason := why_no_sandbox(Target(("true",)))), reason=reason)
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execvp(sys.argv[1], sys.argv[1:])
"""

# Holds a seccomp listener, as WSL's init does, while its arguments run.
WITH_A_LISTENER = """
import subprocess, sys
from upcanary.launch.sandbox.confinement import Kernel, _set_filter, struct
(kernel := Kernel()).call("prctl", 38, 1, 0, 0, 0)
listener = _set_filter(kernel, struct.pack("HBBI", 6, 0, 0, 0x7FFF0000), 8)
sys.exit(subprocess.call(sys.argv[1:]))
"""
RUNS_PROGRAMS = """
import json, pathlib
from upcanary.launch.sandbox.bait import baited
from upcanary.launch.sandbox.launcher import Target, sandboxed
target = Target(("sh", "-c", "touch made; grep Seccomp: /proc/self/status; unshare -U true"))
project = pathlib.Path.cwd()
with sandboxed(target, project, baited([target], (), project), ()) as launcher:
    _, output = launcher.run(target.command, {}, None, 60)
    effects = launcher.take_effects()
print(json.dumps([output, bool(effects.programs), [each.path for each in effects.files], launcher.blind_spots]))
"""


def offline(*command):
    skip_without("unshare")
    outer = ["unshare", "-n" if os.geteuid() == 0 else "-Urn", sys.executable, "-c", WITH_LOOPBACK]
    if subprocess.run([*outer, "true"], capture_output=True).returncode:
        pytest.skip("there is no network namespace to test in")
    return subprocess.run([*outer, *command], capture_output=True, text=True)


@needs_sandbox
@pytest.mark.parametrize("who", [[], ["unshare", "--map-user=1000", "--map-group=1000"]], ids=["root", "user"])
def test_the_cases(who, tmp_path):
    cases = str(Path(__file__).with_name("sandbox_cases.py"))
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/cases"]
    done = offline(*who, sys.executable, "-m", "pytest", *options, cases)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_sandbox
@pytest.mark.parametrize("who", [[], ["unshare", "--map-user=1000", "--map-group=1000"]], ids=["root", "user"])
@pytest.mark.parametrize("is_taken", [False, True])
def test_without_the_seccomp_listener_only_programs_go_unseen(who, is_taken):
    holder = [sys.executable, "-c", WITH_A_LISTENER] if is_taken else []
    done = offline(*who, *holder, sys.executable, "-c", RUNS_PROGRAMS)
    assert done.returncode == 0, done.stderr
    output, saw_programs, files, blind_spots = json.loads(done.stdout)
    assert "Seccomp:\t2" in output and "Function not implemented" in output
    assert (saw_programs, files) == (not is_taken, [os.path.abspath("made")])
    assert ["which programs" in sentence for sentence in blind_spots] == ([True] if is_taken else [])


@needs_sandbox
def test_a_system_without_namespaces_is_explained():
    skip_without("setpriv")
    forbid = ["unshare", "-Ur", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"]
    code = "from upcanary.launch.sandbox.launcher import *; print(why_no_sandbox(Target(('true',))))"
    done = offline(*forbid, "setpriv", "--bounding-set=-all", "--inh-caps=-all", sys.executable, "-c", code)
    assert done.stdout.startswith("This system refuses sandboxes (unshare: "), done.stderr


@pytest.mark.parametrize(
    ("system", "target", "words"),
    [
        ("linux", Target(url="https://shop.test/mcp"), "at a URL"),
        ("linux", Target(("sh", "-c", "docker run -i shop")), "A container"),
        ("darwin", Target(("node",)), "Linux virtual machine"),
        ("win32", Target(("node",)), "WSL 2"),
    ],
)
def test_what_cannot_be_sandboxed_is_refused(system, target, words, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr("platform.machine", lambda: "x86_64")
        reason = why_no_sandbox(target)
        with pytest.raises(NoSandbox) as refusal, sandboxed(target, tmp_path, None, ()):
            pass
    assert words in reason
    assert str(refusal.value) == reason


@needs_sandbox
def test_a_decoy_that_a_fork_of_ours_closes_late_was_not_read(tmp_path):
    from upcanary.launch.sandbox.decoy_reads import DecoyWatch

    (decoy := tmp_path / "id_rsa").write_text("key")
    inherited, root = os.open(decoy, os.O_RDONLY), os.open("/", os.O_PATH)
    watch = DecoyWatch(root, [decoy])
    os.close(inherited)
    assert watch.take() == set()
    decoy.read_text()
    assert watch.take() == {decoy}
    watch.close()
    os.close(root)
