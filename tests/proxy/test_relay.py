"""The proxy as a pipe: bytes, signals, exit statuses, and what it leaves behind."""

import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import mkdtemp

import pytest
from harness import SHOP, UPCANARY, Project, is_alive, wait_for
from systems import CAT, IS_WINDOWS, needs_sh, needs_signals
from wire.shortcuts import side_by_side


def python(code):
    return [sys.executable, "-S", "-c", code]


def noise(rng):
    pieces = [
        b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}\n',
        b'{"jsonrpc":"2.0","id":1,"result":{}}\r\n',
        b'{"jsonrpc":"2.0","id":[],"method":{},"params":7,"result":null}\n',
        b"a banner\n",
        b"\xff\xfe\x00\xc3",
        "é😀".encode(),
        b"\n\n",
        b"[" * 3000 + b"\n",
        rng.randbytes(rng.randrange(200_000)),
    ]
    return b"".join(rng.choices(pieces, k=60))


@pytest.mark.parametrize("seed", range(5))
def test_the_bytes_out_equal_the_bytes_in(project, seed):
    rng = random.Random(seed)
    data = noise(rng)
    client = project.proxy(CAT)

    def write_in_pieces():
        position = 0
        while position < len(data):
            size = rng.choice([1, 7, 100, 70_000])
            position += os.write(client.process.stdin.fileno(), data[position : position + size])

    writer = threading.Thread(target=write_in_pieces)
    with client:
        writer.start()
        assert client.process.stdout.read(len(data)) == data
        writer.join()
    assert (client.process.returncode, client.received) == (0, b"")
    assert "stopped" not in client.stderr


def test_environment_stderr_and_status_pass_through(project):
    (project.root / "dev.env").write_bytes(b"\xef\xbb\xbf# dev\r\nexport FROM_FILE='b c'\r\n")
    code = "import os, sys; print(os.environ['FROM_SHELL'], os.environ['FROM_FILE'], file=sys.stderr); sys.exit(7)"
    done = project.run("record", "--name=shop", "--env-file", "dev.env", "--", *python(code), env={"FROM_SHELL": "a"})
    assert (done.returncode, done.stderr, done.stdout) == (7, "a b c\n", "")


def test_a_command_that_does_not_exist(project):
    done = project.run("record", "--name", "shop", "--", "no-such-server")
    assert done.returncode == 3
    assert done.stderr == "upcanary: Cannot start 'no-such-server': no such command. Check its spelling and PATH.\n"


@needs_signals
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_signals_reach_the_server(project, name):
    handler = f"signal.signal(signal.{name}, lambda *_: sys.exit(42))"
    code = f"import signal, sys, time; {handler}; print(flush=True); time.sleep(60)"
    with project.proxy(python(code)) as client:
        client.process.stdout.readline()
        client.process.send_signal(getattr(signal, name))
        assert client.process.wait(30) == 42


STUBBORN = """
import os, signal, subprocess, sys, time
for name in (signal.SIGTERM, signal.SIGINT):
    signal.signal(name, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"], start_new_session={detached})
print(os.getpid(), child.pid, flush=True)
{then}
"""


def no_process_is_left_behind(project, ending, then, detached, status):
    with project.proxy(python(STUBBORN.format(then=then, detached=detached and sys.platform == "linux"))) as client:
        pids = client.process.stdout.readline().split()
        if ending != "eof":
            client.process.send_signal(ending)
            client.process.wait(30)
    assert client.process.returncode == status
    wait_for(lambda: not any(is_alive(int(pid)) for pid in pids))


def test_a_detached_program_outlives_a_clean_exit(project):
    server = STUBBORN.format(
        then="sys.stdin.read()", detached="True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL"
    )
    with project.proxy(python(server)) as client:
        _, detached = map(int, client.process.stdout.readline().split())
    try:
        assert (client.process.returncode, is_alive(detached)) == (0, True)
    finally:
        os.kill(detached, signal.SIGTERM)


def a_client_that_reads_late_loses_nothing(project):
    flag = project.root / "written"
    code = f"import sys; sys.stdout.write('x' * 1_500_000); sys.stdout.flush(); open({str(flag)!r}, 'w')"
    with project.proxy(python(code)) as client, pytest.raises(subprocess.TimeoutExpired):
        client.process.wait(4)
    assert (client.process.returncode, len(client.received)) == (0, 1_500_000)


def answers_that_are_due_at_eof_still_arrive(project):
    slow = SHOP | {"answers": {"get_order": SHOP["answers"]["get_order"] | {"sleep": 3}}}
    with project.proxy(project.server(slow, "old")) as client:
        client.open().send(client.message("tools/call", {"name": "get_order"}))
    assert b"total" in client.received
    assert len(project.recorded_calls()) == 1


def test_the_endings_that_outlast_a_grace_period(tmp_path):
    """Each of these waits for seconds, so they wait together."""
    checks = [
        (no_process_is_left_behind, "eof", "time.sleep(600)", True, 0),
        (a_client_that_reads_late_loses_nothing,),
        (answers_that_are_due_at_eof_still_arrive,),
    ]
    if IS_WINDOWS:  # where SIGTERM kills, and every child is spared at a clean exit
        checks.append((no_process_is_left_behind, signal.SIGTERM, "time.sleep(600)", False, 1))
    else:
        checks += [
            (no_process_is_left_behind, "eof", "sys.stdin.read()", False, 0),
            (no_process_is_left_behind, signal.SIGTERM, "time.sleep(600)", True, 143),
            (no_process_is_left_behind, signal.SIGINT, "time.sleep(600)", False, 130),
            (no_process_is_left_behind, signal.SIGKILL, "time.sleep(600)", False, -9),
        ]
    side_by_side(lambda check, *arguments: check(Project(Path(mkdtemp(dir=tmp_path))), *arguments), checks)


@needs_signals
def test_a_server_that_stops_reading_can_still_be_ended(project):
    with project.proxy(python("import time; print(flush=True); time.sleep(600)")) as client:
        client.process.stdout.readline()
        os.set_blocking(client.process.stdin.fileno(), False)
        with pytest.raises(BlockingIOError):  # the proxy pushes back, and buffers no more than its pipes hold
            for _ in range(1000):
                os.write(client.process.stdin.fileno(), b"x" * 65536)
        client.process.terminate()
        assert client.process.wait(30) == 143


@needs_sh
def test_a_stderr_flood_blocks_neither_record_nor_replay(project):
    command = project.server(SHOP, "old")
    flooding = ["sh", "-c", 'head -c 20000000 /dev/zero >&2; exec "$@"', "sh", *command]
    with project.proxy(flooding, stderr=subprocess.DEVNULL) as client:
        assert "result" in client.open().call("get_order")
    assert project.verdict("replay", "--name", "shop", "--", *flooding).exit_code == 0


def imports_of(project, arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *UPCANARY[1:], *arguments],
        cwd=project.root,
        input=b"",
        capture_output=True,
    )
    return {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}


def test_the_recorder_imports_nothing_heavy(project):
    imported = imports_of(project, ["record", "--name", "shop", "--", *CAT])
    assert "upcanary.proxy.record.recorder" in imported
    heavy = {"typer", "rich", "mcp", "anyio", "asyncio", "httpx2", "deepdiff", "jsonschema_rs", "jinja2", "tomlkit"}
    assert not imported & heavy
    assert [name for name in imported if any(word in name for word in ("guard", "policy", "loops", "shell_"))] == []


def test_the_server_starts_before_recording_is_imported():
    code = "import sys, upcanary.cli, upcanary.commands.record; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "upcanary.proxy.relay" in imported
    assert not {"orjson", "dataclasses", "upcanary.model", "hashlib"} & set(imported)
