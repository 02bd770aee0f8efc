"""Looks after five floating entries of real packages, with no edit by hand.

One `outdated` tells how they are. One `bump --write` pins them, and holds back the dependency that breaks one. Then one
goes back to an earlier release. Every server runs only in the sandbox, so this needs Linux with user namespaces.
"""

import json
import subprocess
import sys
import time

from common import UPCANARY, WORK, check
from offline_checks import DOCUMENTS, environment, scratch_folder, write_files

DAY = "2027-01-04"  # nothing newer is installed, so that the right answers stay right
ENTRIES = {
    "files": "npx -y @modelcontextprotocol/server-filesystem ./data",
    "memory": "npx -y @modelcontextprotocol/server-memory@latest",
    "thinking": "npx -y @modelcontextprotocol/server-sequential-thinking",
    "time": "uvx mcp-server-time --local-timezone UTC",
    "sqlite": "uvx mcp-server-sqlite --db-path ./data/shop.db",
}
EARLIER_FILES = "2026.1.14"


def main(project, home):
    env = environment(home) | {"npm_config_before": DAY, "UV_EXCLUDE_NEWER": DAY}
    env["UV_CACHE_DIR"] = str(WORK / "verdict-cache/uv")

    def upcanary(*words):
        print(f"\n$ upcanary {' '.join(words)}")
        start, report = time.monotonic(), project.parent / "report.json"
        command = [*UPCANARY, *words, "--output", report]
        status = subprocess.run(command, cwd=project, env=env, stdin=subprocess.DEVNULL).returncode
        print(f"(exit {status}, {time.monotonic() - start:.0f} s)")
        return status, json.loads(report.read_text())

    def commands():
        servers = json.loads((project / ".mcp.json").read_text())["mcpServers"]
        return {name: " ".join([entry["command"], *entry["args"]]) for name, entry in servers.items()}

    servers = {name: {"command": line.split()[0], "args": line.split()[1:]} for name, line in ENTRIES.items()}
    write_files(project, {".mcp.json": json.dumps({"mcpServers": servers}, indent=2)})
    write_files(project / "data", DOCUMENTS)
    home.mkdir()

    status, report = upcanary("outdated")
    starts = {row["name"]: row["starts"] for row in report["versions"]}
    check(status == 1 and starts == dict.fromkeys(ENTRIES, "yes") | {"sqlite": "no"}, "four start, and one is broken")
    check(report["servers"][0]["dependency"]["name"] == "mcp", "the dependency that breaks it is named")

    status, _ = upcanary("bump", "--write", "--yes", "--offline")
    check(status == 0 and "--with mcp<2" in commands()["sqlite"], "that dependency is held back")

    status, _ = upcanary("bump", "files", EARLIER_FILES, "--write", "--yes", "--offline")
    check(status == 0 and f"@{EARLIER_FILES} " in commands()["files"], "an entry goes back")

    _, report = upcanary("outdated")
    check(
        all(row["starts"] == "yes" and not row["floats_as"] for row in report["versions"]), "all are pinned and start"
    )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with scratch_folder() as scratch:
        main(scratch / "project", scratch / "home")
