"""Times the commands that run two releases, on small and large inputs: `scale_stages.py [PART...]`.

The parts are `starts`, `tools`, `files` and `packages`. It needs Linux, npm, the test extra and 3 GB of disk.
"""

import io
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, redirect_stderr
from statistics import median

from benchmark import installed_upcanary
from common import ROOT, BareClient, filesystem_server, run_offline
from costs import cost_of

ROUNDS = 7
MOST_RATIO, MOST_SANDBOX_SECONDS = 2, 15
# Runs a command of upcanary's, and names on stderr each program that it starts.
TELL_STARTS = """
import sys
from upcanary.cli import main
sys.addaudithook(lambda event, about: event == "subprocess.Popen" and sys.stderr.write(f"{about[0]}\\n"))
main()
"""


class Bench:
    def __init__(self, scratch, upcanary, old, new):
        self.scratch, self.upcanary, self.releases = scratch, upcanary, (old, new)

    def measure(self, *arguments, exit_code=1):
        """Seconds, and the megabytes of the largest process."""
        cost = cost_of(self.upcanary, *arguments, exit_code=exit_code)
        return cost.seconds, cost.megabytes

    def row(self, title, *arguments, exit_code=1, most=None):
        seconds, megabytes = self.measure(*arguments, exit_code=exit_code)
        target = f"under {most} s: {'met' if seconds < most else 'MISSED'}" if most else ""
        print(f"| {title} | {seconds:.2f} s | {megabytes:.0f} MB | {target} |", flush=True)

    def project(self, name):
        (folder := self.scratch / name / ".upcanary").mkdir(parents=True)
        return chdir(folder.parent)


def api(tools, version, depth=0, database=()):
    return [sys.executable, "-S", str(ROOT / "repro/api_server.py"), str(tools), str(depth), version, *database]


def api_sides(tools, **more):
    return [shlex.join(api(tools, version, **more)) for version in ("2.0.0", "2.1.0")]


def notes(folder, number):
    folder = os.path.abspath(folder)
    os.makedirs(folder)
    for each in range(number):
        with open(f"{folder}/note-{each}.md", "w") as file:
            file.write("# Tea\n\nGreen tea, loose leaves.\n")
    return folder


def seconds_to_start(programs, folder):
    started = time.perf_counter()
    for program in programs:
        with BareClient([program, folder]) as client:
            client.open()
            client.process.kill()
    return time.perf_counter() - started


def starts(bench):
    with bench.project("starts"):
        arguments = ["compare", *bench.releases, "--", folder := notes("docs", 10)]
        python = os.path.join(os.path.dirname(bench.upcanary), "python")
        told = subprocess.run([python, "-c", TELL_STARTS, *arguments], capture_output=True, text=True).stderr
        programs = [line for line in told.splitlines() if line in bench.releases]
        rounds = [(bench.measure(*arguments), seconds_to_start(programs, folder)) for _ in range(ROUNDS)]
    seconds, megabytes, floor = map(median, zip(*((*ours, floor) for ours, floor in rounds), strict=True))
    ratio = median(ours[0] / floor for ours, floor in rounds)
    target = f"{ratio:.2f}x its {len(programs)} starts ({floor:.2f} s), at most {MOST_RATIO}x"
    verdict = "met" if ratio <= MOST_RATIO else "MISSED"
    print(f"| `compare`, two filesystem releases | {seconds:.2f} s | {megabytes:.0f} MB | {target}: {verdict} |")


def tools(bench):
    with bench.project("sandbox"):
        arguments = ["compare", *api_sides(100), "--offline"]
        bench.row("`compare --offline`, 100 tools", *arguments, exit_code=0, most=MOST_SANDBOX_SECONDS)
        bench.row("`compare`, 100 tools with schemas 40 deep", "compare", *api_sides(100, depth=40))
    for number in (10, 1000):
        with bench.project(f"tools-{number}"):
            old, _ = sides = api_sides(number)
            bench.row(f"`compare`, {number:,} tools", "compare", *sides, "--name", "api")
            bench.row(f"`show`, {number:,} tools", "show", "--name", "api", "list_things_0", exit_code=0)
            bench.row(f"`compare --dry-run`, {number:,} tools", "compare", *sides, "--dry-run", exit_code=0)
            with BareClient([bench.upcanary, "record", "--name", "api", "--", *shlex.split(old)]) as client:
                for name in sorted(client.open()):
                    for count in range(2):
                        client.call(name, {"title": "tea", "count": count})
            for options in ([], ["--sandbox"]):
                replay = ["replay", "--name", "api", "--baseline", old, *options, "--", *api(number, "2.1.0")]
                bench.row(f"`{' '.join(['replay --baseline', *options])}`, {2 * number:,} calls", *replay)


def files(bench):
    with bench.project("many"):
        bench.row("`compare`, a folder of 100,000 files", "compare", *bench.releases, "--", notes("docs", 100_000))
    with bench.project("large"):
        with open(f"{notes('docs', 10)}/film.mp4", "wb") as file:
            file.writelines([bytes(1 << 20)] * 1024)
        bench.row("`compare`, a file of 1 GiB", "compare", *bench.releases, "--", os.path.abspath("docs"))
    with bench.project("database"):
        with closing(sqlite3.connect("shop.db")) as database, database:
            database.execute("CREATE TABLE photos (data)")
            database.executemany("INSERT INTO photos VALUES (zeroblob(?))", [(1 << 20,)] * 200)
        bench.row("`compare`, a database of 200 MiB that is written", "compare", *api_sides(10, database=["shop.db"]))


def packages(bench):
    """The registry's `shop` runs the command that it is given."""
    sys.path.append(str(ROOT / "tests"))
    from install.local_registry import serving
    from pytest import MonkeyPatch

    with MonkeyPatch.context() as patch, serving(bench.scratch, patch), redirect_stderr(io.StringIO()):
        patch.setenv("npm_config_ignore_scripts", "true")
        for number in (10, 1000):
            with bench.project(f"packages-{number}"):
                entry = {"command": "npx", "args": ["-y", "--ignore-scripts", "shop@2.0.0", *api(number, "{v}")]}
                with open(".mcp.json", "w") as config:
                    json.dump({"mcpServers": {"shop": entry}}, config)
                bench.row(f"`bump`, {number:,} tools", "bump", "shop", "2.1.0", "--yes")
                history = ["history", "npm:shop", "--last", "3", "--", *api(number, "{v}")]
                bench.row(f"`history`, 3 releases of {number:,} tools", *history, exit_code=0)
                for turn in ("", " again"):
                    bench.row(f"`outdated`{turn}, {number:,} tools", "outdated", "--yes", exit_code=0)


def install(_):
    releases = ("2025.8.21", "2025-08-23"), ("2025.11.25", "2025-11-27")
    return [installed_upcanary(), *(filesystem_server(*each) for each in releases)]


def main(scratch, installed):
    (scratch / "home").mkdir()
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ |= {"PATH": path, "LANG": "C.UTF-8", "HOME": str(scratch / "home")}
    print("| Command | Time | Memory | Target |\n|---|---|---|---|")
    for part in (starts, tools, files, packages):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(Bench(scratch, *installed))


if __name__ == "__main__":
    run_offline(install, main)
