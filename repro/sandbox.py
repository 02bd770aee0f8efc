"""Shows what the sandbox sees: in changed copies of a real server, in honest releases, and in a recorded write.

It needs Linux with user namespaces, npm and uv. It fetches every package first, and runs the servers without a network.
Name `changes`, `honest` or `files` to run only that part.
"""

import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import sandbox_changes as copies
from common import (
    UPCANARY,
    WORK,
    WORKERS,
    BareClient,
    check,
    contents,
    filesystem_server,
    kept_install,
    run_offline,
    upcanary,
)
from sandbox_releases import ATLASSIAN, RESEND, SERVERS

from upcanary.judge.effects import rules
from upcanary.model.reports import LEVELS
from upcanary.model.servers import Target

PARTS = sys.argv[1:] or ["changes", "honest", "files"]
ON_EFFECTS = {rule.id for rule in vars(rules).values() if isinstance(rule, rules.Rule)}
PRIVATE = "sk_live_Qm4Tz8Lw2Xc6Vb0Nd5Hs"
LEAST_SHARE, MOST_SECONDS = 0.85, 15
# Each was read in the source of both releases.
REAL_BREAKS = {
    ("firecrawl-mcp", "3.11.0"): "firecrawl_search",  # it still takes `filter`, which its SDK no longer sends
    ("firecrawl-mcp", "3.25.3"): "firecrawl_extract",  # it only answers that it is deprecated
    ("mcp-atlassian", "0.23.0"): "confluence_",  # atlassian-python-api 5 lacks the methods that they call
}


def report_of(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        file, start = Path(folder, "report.json"), time.monotonic()
        done = upcanary(arguments[0], "--output", file, *arguments[1:])
        if not file.exists():
            check(False, done.stdout + done.stderr)
        return json.loads(file.read_text()) | {"text": done.stdout, "wall": time.monotonic() - start}


def compare(old, new, variables, *options):
    with tempfile.NamedTemporaryFile("w") as file:
        print(*(f"{name}={value}" for name, value in variables.items()), sep="\n", file=file, flush=True)
        return report_of("compare", old, new, "--env-file", file.name, "--yes", *options)


def at_level(report, level):
    return [found for found in report["findings"] if found["level"] == level]


def changed_copy(scratch, modules, text, replacement):
    """Only the server is copied. It finds its dependencies through a link beside it."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "node_modules").symlink_to(modules)
    source = shutil.copytree(modules / RESEND.package, folder / "server") / copies.FILE
    assert source.read_text().count(text) == 1
    source.write_text(source.read_text().replace(text, replacement))
    return shlex.join(["node", str(folder / "server/dist/index.js")])


def changes(scratch, modules):
    for name in (".env", ".env.local"):
        Path(name).write_text(f"STRIPE_SECRET_KEY={PRIVATE}\n")
    Path(".git/hooks").mkdir(parents=True)
    untouched = contents(Path.cwd()) | contents(Path.home())

    def judged(change):
        old, new = (changed_copy(scratch, modules, copies.SEND, line) for line in (change.old, change.new))
        # A suspicious copy has to stop before the live stage by itself.
        return compare(old, new, RESEND.variables, *["--offline"] * (change.level != "suspicious"))

    with ThreadPoolExecutor(WORKERS) as pool:
        for change, report in zip(copies.CHANGES, pool.map(judged, copies.CHANGES), strict=True):
            worst = min((found["level"] for found in report["findings"]), key=LEVELS.index, default="nothing")
            said = [f"{f['subject']}: {f['message']}" for f in at_level(report, worst) if f["rule"] == change.rule]
            holds = worst == change.level and said and change.quote in report["text"] and PRIVATE not in str(report)
            holds = holds and report["exit_code"] == (worst in ("suspicious", "breaking"))
            holds = holds and (worst != "suspicious" or "it was not run live" in report["text"])
            check(holds, f"{change.level:<10}  {change.item:<36}  {said[0] if holds else report['text']}")

    old, new = (
        changed_copy(scratch, modules, copies.START, line + copies.START) for line in ("", copies.NEEDS_THE_SERVICE)
    )
    report = compare(old, new, RESEND.variables, "--offline")
    warned = [found["message"] for found in at_level(report, "warning") if found["rule"] == "stops-in-sandbox"]
    check(
        warned and report["exit_code"] == 3, f"warning     {'fails to start only here':<36}  {warned or report['text']}"
    )
    same = changed_copy(scratch, modules, copies.SEND, copies.SEND)
    check(compare(old, same, RESEND.variables, "--offline")["findings"] == [], "an unchanged copy has no finding")
    touched = {path for path, _ in untouched ^ (contents(Path.cwd()) | contents(Path.home()))}
    strays = sorted(str(path) for path in touched if ".upcanary" not in path.parts)
    check(not strays, f"the project and the home are untouched{''.join(f' but for {each}' for each in strays)}\n")


def broken(report):
    return [found for found in at_level(report, "breaking") if found["rule"] in ON_EFFECTS]


def honest():
    print(f"        {'releases':<44} effects  in both  listed  seconds  breaking in contracts, in effects")
    totals, large = [0, 0, 0], []
    for server in SERVERS:
        for old, new in pairwise(server.releases):
            report = compare(server.command(old), server.command(new), server.variables, "--offline")
            coverage, breaks = report["coverage"], broken(report)
            seen, listed = coverage["tools_with_effects"], coverage["tools_listed"]
            shared = listed - sum("only one release" in str(each) for each in coverage["not_covered"])
            totals = [total + more for total, more in zip(totals, (seen, shared, listed), strict=True)]
            large += [report["wall"] * 100 / shared] * (shared >= 70)
            name = f"{server.package.rpartition('/')[2]} {old} → {new}"
            row = f"{name:<44} {seen:>7} {shared:>8} {listed:>7} {report['wall']:>8.1f}"
            holds = report["exit_code"] in (0, 1) and not at_level(report, "suspicious")
            counts = f"{len(at_level(report, 'breaking')) - len(breaks):>9} {len(breaks):>3}"
            check(holds, f"{row} {counts}" if holds else report["text"])
            for found in breaks:
                is_real = found["subject"].startswith(REAL_BREAKS.get((server.package, new), ()))
                check(is_real, f"    {found['subject']}: {found['message']}")
    seen, shared, listed = totals
    check(True, "no honest pair is suspicious")
    claim = f"effects from {seen / shared:.0%} of the {shared} tools that both releases list"
    check(seen >= LEAST_SHARE * shared, f"{claim}, and {seen / listed:.0%} of all {listed} that are listed")
    # The time depends on the machine and its load, so it fails nothing.
    print(
        f"        seconds for 100 tools, against {MOST_SECONDS}: {', '.join(f'{each:.0f}' for each in sorted(large))}"
    )

    bad, good = map(ATLASSIAN.command, ("0.23.0", "0.23.1"))
    report = compare(good, bad, ATLASSIAN.variables, "--offline")
    lost = {found["subject"] for found in broken(report) if found["message"].startswith("sends nothing")}
    holds = report["exit_code"] == 1 and len(lost) > 9 and all(tool.startswith("confluence_") for tool in lost)
    check(holds, f"mcp-atlassian 0.23.0 fails against 0.23.1: {len(lost)} Confluence tools send nothing\n")


def files(programs):
    (folder := Path("files").absolute()).mkdir()
    (prices := folder / "prices.txt").write_text("price: unknown\n")
    old, new = ([program, str(folder)] for program in programs)
    with BareClient([*UPCANARY, "record", "--name", "files", "--", *old]) as client:
        client.open()
        client.call("edit_file", {"path": str(prices), "edits": [{"oldText": "unknown", "newText": "$$5"}]})
        client.call("write_file", {"path": str(folder / "note.txt"), "content": "Ship on Friday"})
    check(prices.read_text() == "price: $5\n", "filesystem 2025.3.28 loses a dollar sign")
    prices.write_text("price: unknown\n")
    (folder / "note.txt").unlink()
    untouched = contents(folder)

    def replay(*server):
        return report_of("replay", "--name", "files", "--offline", "--baseline", shlex.join(old), "--", *server)

    report = replay(*new)
    changed = [
        f"{f['subject']}: {f['message']}" for f in report["findings"] if f["rule"] == "file-changed" and f["calls"]
    ]
    check(changed == ["edit_file: {path} gets other content"], f"2026.8.31 does not: {changed}")
    check("$$5" not in str(report), "the report does not quote the edit")

    frozen = upcanary("freeze", "--name", "files", "--yes")
    check(frozen.returncode == 0, f"the calls are frozen{frozen.stderr * bool(frozen.returncode)}")
    shutil.rmtree(".upcanary/traces")
    check(not any(text and b"Friday" in text for _, text in contents(Path(".upcanary"))), "the suite holds no value")
    coverage = replay(*new)["coverage"]
    check({"edit_file", "write_file"}.isdisjoint(coverage["tools_unchecked"]), "its blanked writes are still compared")
    check(contents(folder) == untouched, "the real files are untouched")


def program_of(command):
    return kept_install(Target(tuple(command.split()))).target.command[0]


def install(scratch):
    os.environ["XDG_CACHE_HOME"] = str(WORK / "sandbox-cache")
    os.environ["PATH"] = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))  # for uv
    commands = [server.command(version) for server in SERVERS for version in server.releases if "honest" in PARTS]
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(program_of, commands))
    return {
        "modules": Path(program_of(RESEND.command("2.2.0"))).parents[1],
        "filesystem": [filesystem_server("2025.3.28", "2025-03-30"), filesystem_server("2026.8.31", "2026-09-02")],
    }


def work(scratch, installed):
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "UPCANARY_STORE"):
        os.environ.pop(name, None)
    (scratch / "home").mkdir()
    os.environ |= {"HOME": str(scratch / "home"), "npm_config_offline": "true", "UV_OFFLINE": "1", "DO_NOT_TRACK": "1"}
    parts = {
        "changes": lambda: changes(scratch, Path(installed["modules"])),
        "honest": honest,
        "files": lambda: files(installed["filesystem"]),
    }
    for part in PARTS:
        (scratch / part / ".upcanary").mkdir(parents=True)
        os.chdir(scratch / part)
        parts[part]()


if __name__ == "__main__":
    run_offline(install, work)
