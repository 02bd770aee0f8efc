"""Installs every release of the official reference servers, records each, and replays it against the next.

`backtest.py [NAME...]` needs npm, uv and git. It prints each pair that fails, and then a table.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

from common import UPCANARY, WORK, BareClient, upcanary

from upcanary.commands.history import find_package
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


def recorded(name, store, command, calls):
    """Whether the release starts."""
    try:
        with BareClient([*UPCANARY, "record", "--name", name, "--store", store, "--", *command]) as client:
            listed = client.open()
            for tool, arguments in calls:
                if tool in listed:
                    client.call(tool, arguments)
    except (ValueError, KeyError, OSError):
        return False
    return True


def backtest(name, ecosystem, arguments, calls, scratch):
    package = find_package(f"@modelcontextprotocol/server-{name}" if ecosystem == "npm" else f"pypi:mcp-server-{name}")
    counts, working = Counter(releases=len(package.releases)), []
    for release in package.releases:
        store = scratch / name / release.version
        try:
            command = [*package.install(release), *arguments]
        except Problem:
            command = None
        if command and recorded(name, store, command, calls):
            working.append((release.version, store, command))
        else:
            print(f"{name} {release.version} does not install or start", flush=True)
    for (old, store, old_command), (new, _, command) in pairwise(working):
        baseline = shlex.join(map(str, old_command))
        options = ["--name", name, "--store", store, "--format", "json", "--baseline", baseline]
        report = json.loads(upcanary("replay", *options, "--", *command).stdout)
        failing = {}
        for found in (found for found in report["findings"] if found["failing"]):
            failing.setdefault(found["rule"], {})[found["subject"]] = None
        seen_by = {"only replay" if rule.startswith(NEEDS_REPLAY) else "contract" for rule in failing}
        verdict = "both" if len(seen_by) > 1 else next(iter(seen_by), "no verdict" if report["exit_code"] else "safe")
        counts.update(["pairs", verdict])
        if verdict != "safe":
            causes = "; ".join(f"{rule}: {', '.join(subjects)}" for rule, subjects in failing.items())
            print(f"{name} {old} → {new} ({verdict}): {causes or report['problem']}", flush=True)
    return counts


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def main(scratch):
    make_files(files := scratch / "files")
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=files))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    os.environ |= {"XDG_CACHE_HOME": str(WORK / "cache"), "MEMORY_FILE_PATH": str(scratch / "memory.json")}
    chosen = workloads(files, f"http://127.0.0.1:{site.server_port}/README.md")
    rows = {name: backtest(name, *chosen[name], scratch) for name in sys.argv[1:] or chosen}
    rows["all"] = sum(rows.values(), Counter())
    print("\n| Server | Releases | Pairs | Safe | Contract breaks | Only replay sees a break | Both | No verdict |")
    print("|---" * 8 + "|")
    for name, counts in rows.items():
        cells = (counts[key] for key in ("releases", "pairs", "safe", "contract", "only replay", "both", "no verdict"))
        print(f"| {name} | {' | '.join(map(str, cells))} |")
    return int(rows["all"]["no verdict"] > 0 or not rows["all"]["pairs"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder).resolve()))
