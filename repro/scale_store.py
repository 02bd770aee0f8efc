"""Times the commands that read a large store: `scale_store.py [STORE...]`, by the names in STORES.

The floor is the processor time to parse the store's lines once with orjson. A ratio is a command's time on the clock
over the floor.
Set UPCANARY_COMMAND to time another install than a fresh one of this checkout.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark import SERVER, TOOL, installed_upcanary
from common import BareClient
from costs import cost_of

TOOLS = 20
FLOOR = """
import orjson, pathlib, sys, time
started = time.process_time()
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    with path.open("rb") as file:
        for line in file:
            orjson.loads(line)
print(time.process_time() - started)
"""
WORDS = ("green", "tea", "loose", "leaf", "order", "shipped", "the", "warehouse", "on", "was", "customer", "note")


@dataclass(frozen=True)
class Store:
    calls: int = 100_000
    calls_a_file: int = 2000
    repeats: float = 0.1
    answers: str = "equal"  # or "json" or "prose", of which no two are the same
    rows: int = 7
    releases: int = 1
    failures: float = 0.0
    writes: float = 0.0


VARIED = Store(answers="json")
STORES = {
    "plain": Store(),
    "json": VARIED,
    "prose": Store(answers="prose"),
    "repeats": replace(VARIED, repeats=0.95),
    "large-answers": replace(VARIED, calls=10_000, rows=200),
    "one-file": replace(VARIED, calls_a_file=100_000),
    "small-files": replace(VARIED, calls_a_file=10),
    "five-releases": replace(VARIED, releases=5),
    "failures": replace(VARIED, failures=0.2),
    "writes": replace(VARIED, writes=0.2),
    "1000-releases": replace(VARIED, calls=10_000, calls_a_file=10, releases=1000),
    "3000-releases": replace(VARIED, calls=30_000, calls_a_file=10, releases=3000),
}


def text_of(store, rng):
    if store.answers == "prose":
        return "\n".join(" ".join(rng.choices(WORDS, k=14)).capitalize() + "." for _ in range(store.rows))
    row = {"name": " ".join(rng.choices(WORDS, k=3)), "tags": rng.choices(WORDS, k=2)}
    return json.dumps([row | {"price": rng.randrange(9999) / 100, "stock": n, "id": n} for n in range(store.rows)])


def call_line(store, recorded, number, rng):
    distinct = int(number * (1 - store.repeats))
    key = distinct if int((number + 1) * (1 - store.repeats)) > distinct else rng.randrange(distinct + 1)
    name, arguments = f"get_rows_{key % TOOLS}", {"id": key, "rows": store.rows}
    result, marks = recorded["response"]["result"], {}
    if store.answers != "equal":
        arguments = {"id": key, "prose" if store.answers == "prose" else "rows": store.rows, "query": f"tea {key}"}
        result = {"content": [{"type": "text", "text": text_of(store, rng)}]}
    if rng.random() < store.writes:
        name, arguments = "create_row", {"title": f"Row {key}"}
        result = {"content": [{"type": "text", "text": json.dumps({"id": f"row-{number:08}"})}]}
    if rng.random() < store.failures:
        result, marks = (
            {"content": [{"type": "text", "text": f"Row {key} not found"}], "isError": True},
            {"failed": True},
        )
    line = recorded | marks | {"name": name, "params": recorded["params"] | {"arguments": arguments}}
    line |= {"at": 1_700_000_000 + number, "response": {"jsonrpc": "2.0", "id": number, "result": result}}
    return json.dumps(line, separators=(",", ":")) + "\n"


def grow(folder, store):
    """Records one call of about 1 kB, and writes the store's runs after its pattern."""
    with BareClient([UPCANARY, "record", "--name", "bench", "--store", folder, "--", *SERVER, TOOLS]) as client:
        client.open()
        client.call(TOOL, {"id": 0, "rows": store.rows})
    [trace] = folder.glob("traces/bench/*.jsonl")
    header, *statements, recorded = map(json.loads, trace.read_text().splitlines())
    trace.unlink()
    rng = random.Random(1)
    for start in range(0, store.calls, store.calls_a_file):
        age = store.releases - 1 - start * store.releases // store.calls
        server = {"server": {"name": "bench", "version": f"0.{age}" if age else "1"}}
        head = [
            header | {"at": 1_700_000_000 + start},
            *(each | server if "server" in each else each for each in statements),
        ]
        with trace.with_name(f"{start}.jsonl").open("w") as file:
            file.writelines(json.dumps(each) + "\n" for each in head)
            file.writelines(call_line(store, recorded, start + n, rng) for n in range(store.calls_a_file))


def measure(folder, store):
    """The cells of one store's row, by their column."""
    traces, where = folder / "traces/bench", ["--name", "bench", "--store", folder]
    floor = min(float(subprocess.check_output([UPCANARY.with_name("python"), "-c", FLOOR, traces])) for _ in range(3))
    megabytes = sum(path.stat().st_size for path in traces.glob("*.jsonl")) / 1e6
    yield "Store", f"{store.calls:,} calls, {megabytes:.0f} MB"
    yield "Floor", f"{floor:.2f} s"

    def timed(*arguments):
        seconds, _, megabytes, _ = cost_of(UPCANARY, *arguments, cwd=folder)
        return f"{seconds / floor:.1f}, {megabytes:.0f} MB"

    yield "`replay`", timed("replay", *where, "--", *SERVER, TOOLS)
    yield "`freeze`", timed("freeze", *where, "--yes")
    shutil.rmtree(folder / "suites")
    yield "`status`", timed("status", *where)
    yield "`policy check`", timed("policy", "check", *where)
    yield "`prune`", timed("prune", *where, "--yes")


if __name__ == "__main__":
    UPCANARY = Path(os.environ.get("UPCANARY_COMMAND") or installed_upcanary())
    for place, name in enumerate(sys.argv[1:] or STORES):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), scratch)
            grow(Path(scratch, "store"), STORES[name])
            cells = dict(measure(Path(scratch, "store"), STORES[name]))
        if not place:
            print(f"| | {' | '.join(cells)} |\n|---|{'---|' * len(cells)}")
        print(f"| {name} | {' | '.join(cells.values())} |", flush=True)
