"""Times the recorder and replay beside the fastest rivals. Linux only, since it reads /proc.

Everything runs through installed, byte-compiled commands, taking turns within one run. Figures are medians.
"""

import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from common import ROOT, BareClient, line, pip_install

SERVER = [sys.executable, "-S", str(ROOT / "repro/bench_server.py")]
TOOL = "get_rows_0"


def installed_upcanary():
    return pip_install("upcanary", "-c", ROOT / "constraints.txt", ROOT) / "upcanary"


def row(measure, ours, theirs, unit, most):
    verdict = "" if most is None else f"at most {most:g}: {'met' if ours <= most * theirs else 'MISSED'}"
    print(f"| {measure} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {ours / theirs:.2f} | {verdict} |", flush=True)


def added(samples):
    direct, theirs, ours = (median(times) * 1000 for times in samples)
    return ours - direct, theirs - direct


def latency(commands, arguments, pause, rounds, calls_a_turn):
    samples = [[] for _ in commands]
    with ExitStack() as stack:
        clients = [stack.enter_context(BareClient(command)) for command in commands]
        for client in clients:
            client.open()
            client.call(TOOL, arguments)
        for turn in range(rounds):
            for client, times in zip(clients, samples, strict=True):
                time.sleep(0.2)  # whatever the last one still has to write is its own cost
                for number in range(turn * calls_a_turn, (turn + 1) * calls_a_turn):
                    request = line(100 + number, "tools/call", {"name": TOOL, "arguments": arguments | {"id": number}})
                    time.sleep(pause * random.uniform(0.5, 1.5))  # a fixed pace could fall in step with a timer
                    started = time.perf_counter()
                    client.exchange(request)
                    times.append(time.perf_counter() - started)
    return added(samples)


def start_up(commands):
    samples = [[] for _ in commands]
    for _ in range(60):
        for command, times in zip(commands, samples, strict=True):
            started = time.perf_counter()
            with BareClient(command) as client:
                client.greet()
                times.append(time.perf_counter() - started)
    return added(samples)


def total(pids, key):
    statuses = (
        path.read_text()
        for pid in pids
        for path in Path(f"/proc/{pid}").glob("task/*/status" if "ctxt" in key else "status")
    )
    return sum(int(status.split(f"\n{key}:")[1].split()[0]) for status in statuses)


def at_rest(command):
    """The megabytes of the proxy with its helpers, and how often it wakes in two idle seconds."""
    with BareClient(command) as client:
        client.open()
        client.call(TOOL, {"id": 1})
        time.sleep(1)
        pid = client.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = [
            pid,
            *(child for child in children if b"bench_server" not in Path(f"/proc/{child}/cmdline").read_bytes()),
        ]
        before = total(own, "voluntary_ctxt_switches")
        time.sleep(2)
        # Of a helper shell, only its own pages count: the rest is the C library, which the proxy has mapped already.
        return (total(own[:1], "VmRSS") + total(own[1:], "RssAnon")) / 1024, total(
            own, "voluntary_ctxt_switches"
        ) - before


def recorder(upcanary, scratch):
    rival = [pip_install("mcp-rec", "mcp-rec==0.1.1") / "mcp-rec", "record", "-o", scratch / "rec.jsonl", "--", *SERVER]
    ours = [upcanary, "record", "--name", "bench", "--store", scratch / "store", "--", *SERVER]
    commands = [SERVER, rival, ours]
    print("| Recorder | upcanary | mcp-rec | Ratio | Target |\n|---|---|---|---|---|")
    row("Added latency, 200 B answers, 2 ms apart", *latency(commands, {}, 0.002, 20, 100), "ms", 1.25)
    row("Added latency, 200 B answers, 100 ms apart", *latency(commands, {}, 0.1, 30, 10), "ms", 1.25)
    row("Added latency, 200 B answers, back to back", *latency(commands, {}, 0, 10, 2000), "ms", None)
    for what, arguments in (("JSON", {"rows": 9600}), ("prose", {"prose": 20_000})):
        row(f"Added latency, 1 MB of {what}, 100 ms apart", *latency(commands, arguments, 0.1, 15, 8), "ms", 0.5)
        row(f"Added latency, 1 MB of {what}, back to back", *latency(commands, arguments, 0, 5, 10), "ms", None)
    row("Added start-up", *start_up(commands), "ms", 1.5)
    (our_memory, our_wakes), (their_memory, their_wakes) = at_rest(ours), at_rest(rival)
    row("Idle memory", our_memory, their_memory, "MB", 1.25)
    row("Wake-ups in 2 idle seconds", our_wakes, their_wakes, "", 0)


def seconds(command, **options):
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)
    return time.perf_counter() - started


def replay(upcanary, rival, scratch, calls, options):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    where = ["--name", "bench", "--store", folder]
    with BareClient([upcanary, "record", *where, "--", *SERVER]) as client:
        client.open()
        for arguments in calls:
            client.call(TOOL, arguments)
    actions = ["list_tools", *({"call_tool": {"name": TOOL, "arguments": arguments}} for arguments in calls)]
    target = {"command": SERVER[0], "args": SERVER[1:]}
    scenario = {"schema_version": "1.0", "target": target, "scenarios": {"rec": {"actions": actions}}}
    (folder / "s.yml").write_text(json.dumps(scenario))
    seconds([rival, "record-scenarios", "s.yml", "--output-dir", "."], cwd=folder)
    commands = [
        [upcanary, "replay", *where, *options, "--", *SERVER],
        [rival, "verify", "--cassette", folder / "rec.json", "--target-stdio", shlex.join(SERVER)],
    ]
    turns = [[seconds(command) for command in commands] for _ in range(21 if len(calls) < 100 else 7)]
    assert json.loads((folder / "traces/bench/last-report.json").read_text())["coverage"]["replayed"] == len(calls)
    return map(median, zip(*turns, strict=True))


def replayer(upcanary, scratch):
    rival = pip_install("mcp-recorder", "mcp-recorder==0.5.0", "starlette<1") / "mcp-recorder"
    print("\n| Replay | upcanary | mcp-recorder | Ratio | Target |\n|---|---|---|---|---|")
    for measure, count, arguments, options, most in [
        ("200 calls of 20 ms each", 200, {"ms": 20}, [], 1 / 10),
        ("10,000 distinct calls", 10_000, {}, ["--max-calls", "0"], 1 / 4),
        ("10 calls", 10, {}, [], 1 / 2),
    ]:
        calls = [arguments | {"id": number} for number in range(count)]
        row(measure, *replay(upcanary, rival, scratch, calls, options), "s", most)


if __name__ == "__main__":
    os.environ |= {"NO_NOTICE": "1", "DO_NOT_TRACK": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for part in (recorder, replayer):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(installed_upcanary(), Path(folder))
