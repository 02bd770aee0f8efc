"""Times the commands that read a large store. It needs 2 GB of disk."""

import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark import SERVER, TOOL, installed_upcanary
from common import BareClient

TOOLS = "20"
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measured(*arguments, cwd=None, exit_code=0):
    """Through a small parent, since a process inherits its parent's peak memory."""
    command = [sys.executable, "-S", "-c", MEASURE, UPCANARY, *map(str, arguments)]
    status, seconds, kilobytes = map(float, subprocess.check_output(command, cwd=cwd).split())
    assert status == exit_code, arguments
    return f"{seconds:.2f} s, {kilobytes / 1024:.0f} MB"


def table(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(cells[name] for cells in columns.values())} |", flush=True)


def grow(store, calls):
    """Records one call of about 1 kB, and writes it again as runs of 2,000 calls, of which one in ten is a repeat."""
    with BareClient([UPCANARY, "record", "--name", "bench", "--store", store, "--", *SERVER, TOOLS]) as client:
        client.open()
        client.call(TOOL, {"id": 0, "rows": 7})
    [trace] = store.glob("traces/bench/*.jsonl")
    *head, call = trace.read_text().splitlines(keepends=True)
    rng = random.Random(1)
    for start in range(0, calls, 2000):
        with trace.with_name(f"{start}.jsonl").open("w") as file:
            file.writelines(head)
            for number in range(start, start + 2000):
                key = rng.randrange(number + 1) if number % 10 == 0 else number
                fresh = call.replace('"id":0', f'"id":{key}').replace(TOOL, f"get_rows_{key % int(TOOLS)}")
                file.write(re.sub(r'"at":\d+', f'"at":{1_700_000_000 + number}', fresh, count=1))


def store_commands(calls):
    with tempfile.TemporaryDirectory() as folder:
        grow(Path(folder), calls)
        where = ["--name", "bench", "--store", folder]
        return {
            "On disk": f"{sum(path.stat().st_size for path in Path(folder).rglob('*.jsonl')) / 1e9:.2f} GB",
            "`replay`": measured("replay", *where, "--", *SERVER, TOOLS),
            "`status`": measured("status", *where),
            "`freeze`": measured("freeze", *where, "--yes"),
            "`prune`": measured("prune", *where, "--yes"),
        }


if __name__ == "__main__":
    UPCANARY = installed_upcanary()
    with tempfile.TemporaryDirectory() as name:
        os.environ |= {"HOME": name, "XDG_DATA_HOME": name, "XDG_CONFIG_HOME": name}
        table("A large store", {f"{calls:,} calls": store_commands(calls) for calls in (100_000, 1_000_000)})
