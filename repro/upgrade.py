"""Judges real upgrades: with calls recorded through the official SDK's client, and with nothing recorded.

It needs Linux, npm and git. It fetches every package first, and runs the servers without a network.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import anyio
from common import UPCANARY, check, contents, filesystem_server, kept_install, pip_install, run_offline, upcanary
from mcp import Client, StdioServerParameters

from upcanary.install.dated import of_its_day
from upcanary.install.sides import typed_side
from upcanary.install.specs import spec_of
from upcanary.model.releases import Source
from upcanary.model.servers import Target

FILESYSTEM, MEMORY = (f"@modelcontextprotocol/server-{name}" for name in ("filesystem", "memory"))
FILESYSTEM_DAY, GIT_DAY = "2025-08-23", "2026-07-19"
OLD_FILESYSTEM = ("npx", "-y", f"{FILESYSTEM}@2025.8.21")
GIT = ("uvx", "mcp-server-git==2026.7.10")
UNRECORDED = [
    (f"npm:{package}@{old}", f"npm:{package}@{new}", broken)
    for package, old, new, broken in [
        (FILESYSTEM, "2025.8.21", "2025.11.25", {"directory_tree", "list_directory_with_sizes"}),
        (MEMORY, "2025.9.25", "2025.11.25", {"read_graph"}),
        (MEMORY, "2025.11.25", "2026.1.26", {"read_graph"}),
    ]
]


def record(name, store, server, calls, **variables):
    async def work():
        arguments = [*UPCANARY[1:], "record", "--name", name, "--store", str(store), "--", *server]
        proxy = StdioServerParameters(command=UPCANARY[0], args=arguments, env=os.environ | variables)
        async with Client(proxy, mode="legacy") as client:
            await client.list_tools()
            for tool, given in calls:
                assert not (await client.call_tool(tool, given)).is_error, tool

    anyio.run(work)


def replay(name, store, server):
    report = store / "report.json"
    upcanary("replay", "--name", name, "--store", store, "--output", report, "--", *server, show=True)
    return json.loads(report.read_text())


def filesystem(store, files, programs):
    old, new = ([program, str(files)] for program in programs)
    (files / "docs").mkdir(parents=True)
    (files / "docs/guide.md").write_text("# Guide\n")
    guide, docs, note = (str(files / name) for name in ("docs/guide.md", "docs", "note.txt"))
    calls = [
        ("read_text_file", {"path": guide}),
        ("read_multiple_files", {"paths": [guide]}),
        ("get_file_info", {"path": guide}),
        ("list_directory", {"path": docs}),
        ("list_directory_with_sizes", {"path": docs}),
        ("directory_tree", {"path": docs}),
        ("write_file", {"path": note, "content": "written by the tool"}),
    ]
    record("files", store, old, calls)
    Path(note).write_text("edited by hand")

    check(replay("files", store, old)["exit_code"] == 0, "the same install passes\n")
    report = replay("files", store, new)
    subjects = {}
    for found in report["findings"]:
        subjects.setdefault(found["rule"], set()).add(found["subject"])
    breaking = {found["subject"] for found in report["findings"] if found["level"] == "breaking"}
    check(report["exit_code"] == 1, "2025.11.25 fails")
    check(
        subjects["call-now-fails"] == {"directory_tree", "list_directory_with_sizes"}, "the two broken tools are named"
    )
    check(len(subjects["schema-respelled"]) == 12, "twelve schemas are merely respelled")
    check(breaking == subjects["call-now-fails"] | {"read_multiple_files"}, "no respelling is called breaking")
    check(Path(note).read_text() == "edited by hand", "the written file is untouched\n")


def clock(store, program):
    server = [program, "--local-timezone=UTC"]
    conversion = {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Tokyo"}
    record("time", store, server, [("get_current_time", {"timezone": "Europe/Oslo"}), ("convert_time", conversion)])
    time.sleep(1.1)
    report = replay("time", store, server)
    check((report["exit_code"], report["coverage"]["replayed"]) == (0, 2), "answers that change every second pass")


def backdate(traces, day):
    """Makes the traces look as if they were recorded on that day, with no date limit."""
    for trace in traces.glob("*.jsonl"):
        header, rest = trace.read_text().split("\n", 1)
        at = datetime.fromisoformat(f"{day}T00:00:00Z").timestamp()
        trace.write_text(json.dumps(json.loads(header) | {"at": at, "origin": {}}) + "\n" + rest)


def recorded_as_of(day, scratch, name, server, calls):
    """Yields a store for each way in which a recording can tell the day of its dependencies."""
    launcher, *rest = server
    variable, option = {"npx": ("npm_config_before", "--before"), "uvx": ("UV_EXCLUDE_NEWER", "--exclude-newer")}[
        launcher
    ]
    # npx reuses an install whatever its date, so the old one must not lie where the candidate looks.
    cache = {"npm_config_cache": str(scratch / "npm-then")}
    for way, command, variables in [
        ("a variable", server, {variable: day}),
        ("an option", [launcher, f"{option}={day}", *rest], {}),
        ("the time of the trace", server, {variable: day}),
    ]:
        store = Path(tempfile.mkdtemp(dir=scratch))
        record(name, store, command, calls, **variables, **cache)
        if way == "the time of the trace":
            backdate(store / "traces" / name, day)
        yield way, store


def search_goes_empty(scratch):
    files = scratch / "notes"
    files.mkdir()
    for name in ("guide.md", "guide-2.md", "plan.txt"):
        (files / name).write_text("# Notes\n")
    calls = [("search_files", {"path": str(files), "pattern": word}) for word in ("guide", "plan")]
    calls.append(("read_text_file", {"path": str(files / "plan.txt")}))
    old, new = (["npx", "-y", f"{FILESYSTEM}@{version}", str(files)] for version in ("2025.8.21", "2026.8.31"))
    for way, store in recorded_as_of(FILESYSTEM_DAY, scratch, "files", old, calls):
        report = replay("files", store, new)
        failing = {found["subject"] for found in report["findings"] if found["failing"]}
        check(old[2] in report["baseline"], f"dated by {way}, the recorded release is the baseline")
        check(report["exit_code"] == 1 and "search_files" in failing, "2026.8.31 fails on search_files")
        check("read_text_file" not in failing, "a tool that works as before does not fail\n")


def dependency_moves(scratch):
    repository = scratch / "repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, "commit", "-q", "--allow-empty", "-m", "Begin"], cwd=repository, check=True)
    calls = [(tool, {"repo_path": str(repository)}) for tool in ("git_status", "git_log")]
    for way, store in recorded_as_of(GIT_DAY, scratch, "git", GIT, calls):
        report = replay("git", store, GIT)
        hints = [found["hint"] for found in report["findings"] if found["failing"]]
        check(report["exit_code"] == 1, f"dated by {way}, the same pin fails today")
        check(all("moved: mcp 1." in hint for hint in hints), "mcp is blamed first\n")


def nothing_recorded(scratch):
    data, variables, report = scratch / "data", scratch / "memory.env", scratch / "report.json"
    (data / "docs").mkdir(parents=True)
    (data / "docs/guide.md").write_text("# Guide\n")
    team = {"type": "entity", "name": "North", "entityType": "team", "observations": ["likes tea"]}
    (data / "memory.jsonl").write_text(json.dumps(team) + "\n")
    variables.write_text(f"MEMORY_FILE_PATH={data / 'memory.jsonl'}\n")
    before = contents(data)
    for old, new, broken in UNRECORDED:
        options = ["--no-sandbox", "--store", tempfile.mkdtemp(dir=scratch), "--output", report]
        setup = ["--", data] if FILESYSTEM in old else ["--env-file", variables]
        done = upcanary("compare", old, new, *options, *setup, show=True)
        check(done.returncode == 1, f"with nothing recorded, {new} fails")
        failing = {found["subject"] for found in json.loads(report.read_text())["findings"] if found["failing"]}
        check(broken <= failing, f"it fails on {' and '.join(sorted(broken))}")
        check(contents(data) == before, "the data is unchanged\n")


def fetch(target):
    """Leaves the package in the cache in which its launcher will look, and runs none of its code."""
    spec = spec_of(target.command)
    request = target.command[spec.position]
    if spec.ecosystem == "npm":
        command = ["npx", "-y", "--ignore-scripts", "--package", request, "-c", "true"]
    else:
        beside = (f"--with={each}" for each in spec.values_of("--with"))
        command = ["uvx", "-q", "--no-build", *beside, "--from", request, "python", "-I", "-S", "-c", ""]
    subprocess.run(command, env=os.environ | dict(target.env), check=True)


def launches(scratch):
    """Each launcher command that is recorded, with its date limit and its cache."""
    yield Target(
        OLD_FILESYSTEM, env={"npm_config_before": FILESYSTEM_DAY, "npm_config_cache": str(scratch / "npm-then")}
    )
    yield Target(GIT, env={"UV_EXCLUDE_NEWER": GIT_DAY})


def sources():
    """Each release that the checks install."""
    yield from map(Target, [("npx", "-y", f"{FILESYSTEM}@2026.8.31"), GIT])
    for command, day in [(OLD_FILESYSTEM, FILESYSTEM_DAY), (GIT, GIT_DAY)]:
        yield from (Source(Target(command), limit) for limit in (day, f"{day}T00:00:00Z"))
    for old_side, new_side, _ in UNRECORDED:
        yield of_its_day(typed_side(old_side, (), Target()).target)
        yield typed_side(new_side, (), Target())


def use_scratch_home(scratch):
    """So that no earlier install stands in for today's."""
    (scratch / "home").mkdir()
    os.environ |= {"HOME": str(scratch / "home"), "XDG_CACHE_HOME": str(scratch / "home/.cache")}
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # uvx comes with the test extra


def install(scratch):
    programs = [
        filesystem_server("2025.8.21", FILESYSTEM_DAY),
        filesystem_server("2025.11.25", "2025-11-27"),
        pip_install("time", "mcp-server-time==2026.10.19") / "mcp-server-time",
    ]
    use_scratch_home(scratch)
    for target in launches(scratch):
        fetch(target)
    for source in sources():
        kept_install(source)
    return programs


def main(scratch, programs):
    os.environ |= {"npm_config_offline": "true", "UV_OFFLINE": "1"}
    filesystem(scratch / "store", scratch / "files", programs[:2])
    clock(scratch / "store", programs[2])
    search_goes_empty(scratch)
    dependency_moves(scratch)
    nothing_recorded(scratch)


if __name__ == "__main__":
    run_offline(install, main)
