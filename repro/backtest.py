"""Installs every release of the official reference servers, records each, and replays it against the next.

`backtest.py [NAME...]` needs Linux, npm, uv and git. It also compares each pair with nothing recorded, to show what
probes alone find. It prints each pair that fails, and then a table.
"""

import json
import os
import shlex
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from common import UPCANARY, WORK, WORKERS, BareClient, bare_environment, described, kept_install, run_offline

from upcanary.commands.history import find_package
from upcanary.install.dated import of_its_day
from upcanary.install.sides import package_command
from upcanary.model.servers import Target
from upcanary.support.errors import Problem

# Only replay can find these. Every other rule shows in a comparison of listings.
NEEDS_REPLAY = (
    "answer-",
    "argument-ignored",
    "call-",
    "changed-mid-run",
    "content-",
    "json-",
    "output-schema-violated",
    "response-",
    "text-",
)
COLUMNS = {
    "releases": "Releases",
    "pairs": "Pairs",
    "safe": "Pass",
    "contract": "Contract breaks",
    "only replay": "Only replay sees a break",
    "both": "Both",
    "no verdict": "No verdict",
    "probes fail": "Probes alone fail",
    "only probes": "Of those, not in the listings",
    "false alarm": "False alarms",
    "probes undecided": "Probes give no verdict",
}


def workloads(files, page):
    """For each server: its package, its arguments, and calls. A release gets those whose tool it lists."""
    repo, readme, docs = {"repo_path": str(files)}, str(files / "README.md"), str(files / "docs")
    people = [{"name": name, "entityType": "team", "observations": ["likes tea"]} for name in ("North", "South")]
    thought = {"thought": "One step.", "nextThoughtNeeded": False, "thoughtNumber": 1, "totalThoughts": 1}
    conversion = {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Tokyo"}
    return {
        "filesystem": ("npm", [files], [
            *((tool, {"path": readme}) for tool in ("read_file", "read_text_file", "get_file_info")),
            *((tool, {"path": docs}) for tool in ("list_directory", "list_directory_with_sizes", "directory_tree")),
            ("read_multiple_files", {"paths": [readme]}),
            ("search_files", {"path": docs, "pattern": "guide"}),
            ("list_allowed_directories", {}),
        ]),
        "memory": ("npm", [], [
            ("create_entities", {"entities": people}),
            ("create_relations", {"relations": [{"from": "North", "to": "South", "relationType": "helps"}]}),
            ("read_graph", {}),
            ("search_nodes", {"query": "tea"}),
        ]),
        "everything": ("npm", [], [
            ("echo", {"message": "tea"}),
            *((tool, {"a": 2, "b": 3}) for tool in ("add", "get-sum")),
            *((tool, {}) for tool in ("getTinyImage", "get-tiny-image")),
            *((tool, {"count": 2}) for tool in ("getResourceLinks", "get-resource-links")),
            *((tool, {"location": "Chicago"}) for tool in ("structuredContent", "get-structured-content")),
        ]),
        "sequential-thinking": ("npm", [], [("sequentialthinking", thought)]),
        "git": ("pypi", [], [
            *((tool, repo) for tool in ("git_status", "git_diff_unstaged", "git_log")),
            *(("git_diff", repo | {"target": target}) for target in ("HEAD~1", "HEAD~1..HEAD")),
            ("git_show", repo | {"revision": "HEAD"}),
        ]),
        "time": ("pypi", ["--local-timezone=UTC"], [
            ("get_current_time", {"timezone": "UTC"}),
            ("convert_time", conversion),
        ]),
        "fetch": ("pypi", ["--ignore-robots-txt"], [("fetch", {"url": page})]),
    }  # fmt: skip


def make_files(files):
    (files / "docs").mkdir(parents=True)
    git = ["git", "-C", files, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for name in ("README.md", "docs/guide.md"):
        (files / name).write_text("Some words.\n")
        subprocess.run([*git, "add", name], check=True)
        subprocess.run([*git, "commit", "-qm", f"Add {name}"], check=True)


def install(name, ecosystem):
    """Returns the command of each release, oldest first, or None for one that does not install."""
    package = find_package(f"@modelcontextprotocol/server-{name}" if ecosystem == "npm" else f"pypi:mcp-server-{name}")
    commands = dict.fromkeys(release.version for release in package.releases)
    for release in package.releases:
        with suppress(Problem):
            launched = package_command(ecosystem, f"{package.name}@{release.version}", (), Target(), may_guess=True)
            installed = kept_install(of_its_day(launched))
            commands[release.version] = None if installed.obstacle else installed.target.command
    return commands


def install_all(scratch):
    os.environ["XDG_CACHE_HOME"] = str(WORK / "cache")
    ecosystems = {name: workload[0] for name, workload in workloads(scratch, "").items()}
    names = sys.argv[1:] or list(ecosystems)
    with ThreadPoolExecutor(WORKERS) as pool:
        return dict(zip(names, pool.map(lambda name: install(name, ecosystems[name]), names), strict=True))


def recorded(name, store, command, calls, process):
    """Whether the release starts."""
    try:
        with BareClient([*UPCANARY, "record", "--name", name, "--store", store, "--", *command], **process) as client:
            listed = client.open()
            for tool, arguments in calls:
                if tool in listed:
                    client.call(tool, arguments)
    except (ValueError, KeyError, OSError):
        return False
    return True


def judged(action, arguments, process):
    """Returns the verdict, the failing findings, and the problem that kept a verdict back."""
    command = [*UPCANARY, action, "--format", "json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **process)
    report = json.loads(done.stdout or "{}")
    failing = [found for found in report.get("findings", []) if found["failing"]]
    seen_by = {"only replay" if found["rule"].startswith(NEEDS_REPLAY) else "contract" for found in failing}
    verdict = "both" if len(seen_by) > 1 else next(iter(seen_by), "no verdict" if done.returncode else "safe")
    return verdict, failing, report.get("problem") or done.stderr.strip()


def causes(failing):
    subjects = {}
    for found in failing:
        subjects.setdefault(found["rule"], {})[found["subject"]] = None
    return "; ".join(f"{rule}: {', '.join(names)}" for rule, names in subjects.items())


def try_pair(title, recording, old, new, process):
    """Returns the columns in which the pair counts."""
    verdict, failing, problem = judged("replay", [*recording, "--baseline", shlex.join(old), "--", *new], process)
    lines = [f"{title} ({verdict}): {causes(failing) or problem}"] if verdict != "safe" else []
    options = ["--no-sandbox", "--pass-env", "MEMORY_FILE_PATH"]
    probed, failing, problem = judged("compare", [shlex.join(old), shlex.join(new), *options], process)
    holds = {
        "probes fail": bool(failing),
        "only probes": probed == "only replay",
        "false alarm": bool(failing) and verdict == "safe",
        "probes undecided": probed == "no verdict",
    }
    if holds["false alarm"]:
        lines.append("\n    ".join([f"{title}, probes alone: FALSE ALARM", *map(described, failing)]))
    elif probed != "safe" or lines:
        lines.append(f"{title}, probes alone ({probed}): {causes(failing) or problem or 'nothing fails'}")
    print("".join(f"{each}\n" for each in lines), end="")
    return ["pairs", verdict, *(column for column in holds if holds[column])]


def backtest(name, programs, arguments, calls, folder, files):
    """The recorded writes leave the memory server's data in its file, where the probes find it."""
    (folder / "home").mkdir(parents=True)
    own = {"HOME": folder / "home", "UPCANARY_STORE": folder / "empty", "MEMORY_FILE_PATH": folder / "memory.json"}
    process = {"cwd": files, "env": bare_environment() | own}
    counts, working = Counter(releases=len(programs)), []
    for version, program in programs.items():
        command = program and [*program, *map(str, arguments)]
        if command and recorded(name, folder / version, command, calls, process):
            working.append((version, command))
        else:
            print(f"{name} {version} does not install or start")
    for (old, old_command), (new, command) in pairwise(working):
        recording = ["--name", name, "--store", folder / old]
        counts.update(try_pair(f"{name} {old} → {new}", recording, old_command, command, process))
    return counts


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def main(scratch, programs):
    make_files(files := scratch / "files")
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=files))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    chosen = workloads(files, f"http://127.0.0.1:{site.server_port}/README.md")
    with ThreadPoolExecutor(WORKERS) as pool:
        done = pool.map(lambda name: backtest(name, programs[name], *chosen[name][1:], scratch / name, files), programs)
        rows = dict(zip(programs, done, strict=True))
    total = rows["all"] = sum(rows.values(), Counter())
    print(f"\n| Server | {' | '.join(COLUMNS.values())} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, counts in rows.items():
        print(f"| {name} | {' | '.join(str(counts[key]) for key in COLUMNS)} |")
    return int(total["no verdict"] + total["probes undecided"] + total["false alarm"] > 0 or not total["pairs"])


if __name__ == "__main__":
    run_offline(install_all, main)
