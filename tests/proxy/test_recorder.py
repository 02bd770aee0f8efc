"""What reaches the store, and what happens when it cannot."""

import json
import os
import shutil
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import CALLS, ORDER, SHOP, text, tool, wait_for
from systems import IS_WINDOWS, needs_signals, posix_only

ECHO = """
import json, sys
for line in sys.stdin.buffer:
    request = json.loads(line)
    if not request["params"].get("ignore"):
        result = {"content": [{"type": "text", "text": "x" * request["params"].get("size", 9)}]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
ECHO_SERVER = [sys.executable, "-S", "-c", ECHO]


def test_a_trace_is_private_and_out_of_git(project):
    project.record()
    [trace] = project.traces.glob("*.jsonl")
    assert IS_WINDOWS or stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert [(call["name"], call["params"]["arguments"]) for call in project.recorded_calls()] == CALLS
    project.git("init")
    assert ".upcanary" not in project.git("status", "--porcelain")


def test_a_contract_is_stored_once(project):
    for order in ([1, 2], [2, 1], [1, 2]):
        project.record(
            SHOP | {"tools": [tool("get_order", {"ids": {"default": order}}, description="Unmistakable")]}, []
        )
    assert project.stored().count("Unmistakable") == 1


def test_odd_json_records_and_replays_exactly(project):
    arguments = [{"id": 2**80 + 1}, {"id": "\ud83d"}, {"id": float("inf")}, {"id": -(2**63) - 1}]
    project.record(calls=[("get_order", each) for each in arguments])
    assert project.replay().exit_code == 0
    assert [each for _, each in project.received()[:4]] == arguments


def test_a_large_answer_is_pruned_and_still_shows_a_late_change(project):
    def orders(last):
        return SHOP | {"answers": {"get_order": text({"items": [*[ORDER] * 5000, last]})}}

    project.record(orders({"type": "gift", "note": "x" * 100_000}), CALLS[:1])
    [call] = project.recorded_calls()
    assert call["pruned"] and len(json.dumps(call)) < 2000
    assert project.replay(orders({"type": "gift"})).only("response-field-lost")["path"].endswith("].note")


def test_arguments_too_large_to_keep_are_never_sent_clipped(project):
    project.record(calls=[("get_order", {"id": 1, "blob": "x" * 2_000_000})])
    assert len(project.stored()) < 3000
    assert project.replay().report["coverage"]["skipped"] == 1
    assert project.received() == []


def test_a_64_mib_message_is_recorded_and_a_larger_one_only_forwarded(project):
    with project.proxy(ECHO_SERVER) as client:
        for size in (64 << 20, 129 << 20, 5):
            answer = client.request("tools/call", {"name": "get_blob", "size": size})
            assert len(answer["result"]["content"][0]["text"]) == size
            client.received = b""
    assert ["pruned" in call for call in project.recorded_calls()] == [True, False]
    assert client.stderr == "upcanary: forwarded without recording: a message is larger than 128 MiB\n"


@pytest.mark.parametrize("ending", [pytest.param("terminate", marks=needs_signals), "kill"])
def test_answered_calls_survive_the_end_of_the_proxy(project, ending):
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open()
        for number in range(50):
            client.call("get_order", {"id": number})
        if ending == "kill":  # they are written while it runs, not at its end
            wait_for(lambda: len(project.recorded_calls()) == 50)
        getattr(client.process, ending)()
    assert len(project.recorded_calls()) == 50


def fill_disk():
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))


@posix_only("limit on the size of files")
def test_a_full_disk_is_said_once_and_leaves_a_usable_trace(project):
    with project.proxy(ECHO_SERVER, preexec_fn=fill_disk, env={"PYTHONDONTWRITEBYTECODE": "1"}) as client:
        for number in range(500):
            assert "result" in client.request("tools/call", {"name": "get_order", "arguments": {"id": number}})
    assert client.stderr.count("recording has stopped") == 1
    verdict = project.replay(SHOP | {"answers": {"get_order": text("x")}})
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"] > 5) == (0, True)


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [("traces", "a file where a folder belongs", "traces"), ("config.toml", "[redact]\npattern = []", "'patterns'?")],
)
def test_traffic_flows_when_the_store_is_unusable(project, path, content, cause):
    (project.store / path).write_text(content)
    client = project.record()
    assert client.stderr.count("\n") == 1
    assert "traffic still flows" in client.stderr and cause in client.stderr


@posix_only("named pipes among its files")
def test_traffic_flows_past_a_recorder_that_is_stuck(project):
    os.mkfifo(project.store / "config.toml")  # opening it blocks, as a stalled disk would
    with project.proxy(ECHO_SERVER) as client:
        for number in range(1500):
            assert "result" in client.call("get_order", {"id": number})
        (project.store / "config.toml").write_text("")
    assert (len(project.recorded_calls()), client.stderr) == (1500, "")


@posix_only("way to delete an open file")
def test_a_store_without_settings_deleted_in_mid_run_is_started_again(project):
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open().call(*CALLS[0])
        wait_for(project.recorded_calls)
        shutil.rmtree(project.store)
        client.call(*CALLS[1])
    assert project.replay(SHOP | {"tools": []}).only("tool-removed")["calls"] == 1


def test_eight_proxies_record_while_prune_and_replay_run(project):
    project.record()
    command = project.server(SHOP, "old")

    def work(worker):
        for start in range(3):
            with project.proxy(command) as client:
                client.open()
                for number in range(20):
                    client.call("get_order", {"id": 1})
                    client.call("get_order", {"id": 100 + worker * 60 + start * 20 + number})
            assert client.stderr == ""

    def again_and_again(job):
        while not all(worker.done() for worker in workers):
            job()

    def replay():
        assert project.replay().exit_code == 0

    with ThreadPoolExecutor(10) as pool:
        workers = [pool.submit(work, worker) for worker in range(8)]
        others = [pool.submit(again_and_again, job) for job in (lambda: project.succeed("prune", "--yes"), replay)]
        for job in (*workers, *others):
            job.result()
    assert project.replay().report["coverage"]["distinct"] == 2 + 8 * 60


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_bounded_over_200_000_calls_of_which_half_are_never_answered(project):
    with project.proxy(ECHO_SERVER) as client:
        for batch in range(200):
            requests = [client.message("tools/call", {"name": "get_order", "ignore": n % 2}) for n in range(1000)]
            client.process.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
            client.process.stdin.flush()
            answers = [client.process.stdout.readline() for _ in range(500)]
            assert json.loads(answers[-1])["id"] == batch * 1000 + 999
        status = Path(f"/proc/{client.process.pid}/status").read_text()
        client.process.terminate()
    assert int(status.split("VmHWM:")[1].split()[0]) < 100_000
    assert len(project.recorded_calls()) == 100_000
