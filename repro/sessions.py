"""Records sessions of reads and writes on third-party servers, and replays each against its own release.

`sessions.py [NAME...]` needs Linux, npm, uv and git. Every replay must pass and change no file: on the data as the
session left it and on reset data, with a baseline and without. It prints each miss, and then a table.
"""

import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from common import WORKERS, check, described
from scratch_servers import options_for, run_on_benches
from workloads import SERVERS

NO_BASELINE = ["--no-baseline"]
COLUMNS = ("sessions", "recorded", "replayed", "skipped", "passed", "excused", "failed", "changed files")


def outcome(status, failing, exception):
    """A failure is excused only if each failing finding quotes the exception that the workload names."""
    if status == 0:
        return "passed"
    quoted = exception and failing and all(exception in found["message"] + found["now"] for found in failing)
    return "excused" if status == 1 and quoted else "failed"


def try_server(name, bench):
    """Returns the server's row of the table."""
    server, row = SERVERS[name], Counter()
    bench.seed()
    bench.save("reset")
    baselines = {"with a baseline": ["--baseline", shlex.join(bench.command)], "with none": NO_BASELINE}
    for script in server.sessions:
        session = script.__name__
        bench.restore("reset")
        with bench.agent(*bench.upcanary("record", session)) as agent:
            script(agent, bench.data)
        bench.save(session)
        coverage = {}
        for state, (how, options) in product((session, "reset"), baselines.items()):
            bench.restore(state)
            replay = bench.upcanary("replay", session, "--format", "json", *options)
            done, report, changed = bench.judge([*replay, *bench.command])
            coverage = coverage or report.get("coverage", {})
            failing = [found for found in report.get("findings", []) if found["failing"]]
            result = outcome(done.returncode, failing, options is NO_BASELINE and server.throws.get(script))
            row.update({result: 1, "changed files": bool(changed)})
            misses = [f"changed {', '.join(changed)}"] if changed else []
            if result == "failed":
                misses += list(map(described, failing)) or [report.get("problem") or done.stderr.strip()]
            if misses:
                data = "reset data" if state == "reset" else "the data as left"
                print("\n    ".join([f"{name}, {session}, on {data}, {how}: exit {done.returncode}", *misses]) + "\n")
        row.update({key: coverage.get(key, 0) for key in ("recorded", "replayed", "skipped")}, sessions=1)
    return row


def try_servers(benches):
    names = list(benches)
    with ThreadPoolExecutor(WORKERS) as pool:
        rows = list(pool.map(try_server, names, benches.values()))
    total = sum(rows, Counter())
    print(f"{'':10}", *COLUMNS, sep="  ")
    for name, row in zip([*names, "all"], [*rows, total], strict=True):
        print(f"{name:10}", *(f"{row[column]:{len(column)}}" for column in COLUMNS), sep="  ")
    check(not total["failed"] + total["changed files"], "each release passes against itself, and no file changes")


if __name__ == "__main__":
    run_on_benches(SERVERS, options_for(__doc__).parse_args(), try_servers)
