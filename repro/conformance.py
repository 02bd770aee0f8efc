"""Shows that the official Inspector and the official conformance suite see the same server through upcanary.

The Inspector also lists and calls the tools of `upcanary mcp`.

Run `python repro/conformance.py`. It needs Node 20 and npm, and exits with 1 if anything differs.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import common
from common import ROOT, UPCANARY, npm_install

WORK = common.WORK / "conformance"
VERSIONS = {"inspector": "2.19.0", "conformance": "0.1.13", "server-everything": "2026.8.31"}
PACKAGES = WORK / "node_modules" / "@modelcontextprotocol"

INSPECTOR = ["node", str(PACKAGES / "inspector/clients/launcher/build/index.js"), "--cli"]
SUITE = ["node", str(PACKAGES / "conformance/dist/index.js"), "server", "--suite", "all"]
EVERYTHING = ["node", "--require", str(WORK / "loopback.cjs"), str(PACKAGES / "server-everything/dist/index.js")]
SHOP = [sys.executable, str(ROOT / "tests/servers/sdk_server.py")]

# server-everything has no option for its address and would listen on every interface.
LOOPBACK = """
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  const path = process.argv[2] === "sse" ? "sse" : "mcp";
  return listen.call(this, 0, "127.0.0.1", () => console.log(`http://127.0.0.1:${this.address().port}/${path}`));
};
"""

LISTINGS = ["tools/list", "prompts/list", "resources/templates/list"]
EVERYTHING_CALLS = [
    "tools/call --tool-name get-sum --tool-arg a=2 b=3",
    "tools/call --tool-name get-structured-content --tool-arg location=Chicago",
    "prompts/get --prompt-name simple-prompt",
    "resources/read --uri demo://resource/static/document/architecture.md",
]
SHOP_CALLS = [
    "tools/call --tool-name get_order --tool-arg order_id=7",
    "tools/call --tool-name get_stock --tool-arg region=Zürich",
    "prompts/get --prompt-name review_order --prompt-args order_id=7",
    "resources/read --uri shop://hours",
]
OWN_CALLS = ["status", "last_verdict --tool-arg name=shop-modern-stdio", "explain_rule --tool-arg rule=tool-removed"]
# The proxy checks Host and Origin for itself, so it passes this check where the server alone fails it.
OWN_CHECK = ("dns-rebinding-protection", "localhost-host-rebinding-rejected")


def install() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "loopback.cjs").write_text(LOOPBACK)
    wanted = [f"@modelcontextprotocol/{name}@{version}" for name, version in VERSIONS.items()]
    npm_install(WORK.name, "--save-exact", *wanted)


def environment(scratch: Path) -> dict[str, str]:
    """Holds nothing of the user's: one of the server's tools prints its environment."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "DO_NOT_TRACK": "1",
        "MCP_INSPECTOR_SECRET_STORE": "memory",
    }


def run(command: list[str], scratch: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=environment(scratch), cwd=scratch, capture_output=True, text=True, timeout=600)


@contextmanager
def serving(command: list[str], scratch: Path) -> Iterator[str]:
    """The URL that a server prints. Its output goes to a file, which never fills up as a pipe would."""
    log = scratch / f"{os.urandom(4).hex()}.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment(scratch), stdout=output, stderr=output) as process,
    ):
        try:
            while not (found := re.search(r"(http://127\.0\.0\.1:\d+/\w+)\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"{command} ended early:\n{log.read_text()}")
                time.sleep(0.05)
            yield found[1]
        finally:
            process.terminate()


def inspect(entry: dict[str, object], era: str, request: str, scratch: Path) -> Any:
    config = scratch / "inspector.json"
    config.write_text(json.dumps({"mcpServers": {"s": entry}}))
    options = ["--config", str(config), "--server", "s", "--protocol-era", era, "--method", *request.split()]
    done = run([*INSPECTOR, *options], scratch)
    if done.returncode:
        sys.exit(f"The Inspector failed on {request} with {entry}:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def inspector_agrees(name: str, server: list[str], era: str, calls: list[str], scratch: Path) -> bool:
    """`server` is upcanary's way to name it: `--` and a command, or `--url` and a URL."""
    direct: dict[str, object] = {"command": server[1], "args": server[2:]}
    if server[0] == "--url":
        direct = {"type": "sse" if server[1].endswith("/sse") else "http", "url": server[1]}
    options = ["--name", name, "--store", str(scratch / "store")]
    recorder: dict[str, object] = {"command": UPCANARY[0], "args": [*UPCANARY[1:], "record", *options, *server]}
    requests = [*LISTINGS, *calls]
    different = [r for r in requests if inspect(direct, era, r, scratch) != inspect(recorder, era, r, scratch)]
    report = json.loads(run([*UPCANARY, "replay", *options, "--format", "json", *server], scratch).stdout)
    recorded, replayed = report["coverage"]["recorded"], report["coverage"]["replayed"]
    print(
        f"{name:24} {len(requests) - len(different)} of {len(requests)} outputs equal; {recorded} of {len(calls)} "
        f"calls recorded, {replayed} replayed: {report['verdict']}",
        *different,
    )
    return not different and recorded == replayed == len(calls) and report["exit_code"] == 0


def check_inspector(scratch: Path) -> bool:
    results = []
    for name, command, era, calls, modes in [
        ("everything", EVERYTHING, "legacy", EVERYTHING_CALLS, ["streamableHttp", "sse"]),
        ("shop-modern", SHOP, "modern", SHOP_CALLS, ["http"]),
    ]:
        results.append(inspector_agrees(f"{name}-stdio", ["--", *command, "stdio"], era, calls, scratch))
        for mode in modes:
            with serving([*command, mode], scratch) as url:
                label = f"{name}-{'sse' if mode == 'sse' else 'http'}"
                results.append(inspector_agrees(label, ["--url", url], era, calls, scratch))
    return all(results)


def check_server_mode(scratch: Path) -> bool:
    """It answers from the store that `check_inspector` has filled."""
    entry: dict[str, object] = {
        "command": UPCANARY[0],
        "args": [*UPCANARY[1:], "mcp", "--store", str(scratch / "store")],
    }
    results = []
    for era in ("legacy", "modern"):
        tools = inspect(entry, era, "tools/list", scratch)["tools"]
        status, verdict, rule = (
            inspect(entry, era, f"tools/call --tool-name {call}", scratch)["structuredContent"] for call in OWN_CALLS
        )
        sound = [tool for tool in tools if tool["annotations"]["readOnlyHint"] and tool["outputSchema"]]
        recorded = sum(server["recorded_calls"] for server in status["servers"])
        print(
            f"{era:24} {len(sound)} of {len(tools)} tools are read-only and have an output schema; {recorded} calls "
            f"recorded; the last verdict is {verdict['verdict']}; {rule['rule']} is {rule['level']}"
        )
        results.append(len(sound) == len(tools) == len(OWN_CALLS) and recorded > 0 and verdict["calls_replayed"] > 0)
    return all(results)


def suite_results(url: str, folder: Path, scratch: Path) -> dict[str, list[tuple[str, str]]]:
    """For each scenario, the id and status of its checks. INFO entries are a log of the traffic."""
    run([*SUITE, "--url", url, "--output-dir", str(folder)], scratch)
    return {
        re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", path.parent.name): [
            (check["id"], check["status"]) for check in json.loads(path.read_bytes()) if check["status"] != "INFO"
        ]
        for path in sorted(folder.glob("*/checks.json"))
    }


def check_suite(scratch: Path) -> bool:
    with serving([*EVERYTHING, "streamableHttp"], scratch) as url:
        direct = suite_results(url, scratch / "direct", scratch)
    with serving([*EVERYTHING, "streamableHttp"], scratch) as url:
        options = ["--name", "suite", "--store", str(scratch / "store"), "--url", url, "--listen", "0"]
        with serving([*UPCANARY, "record", *options], scratch) as proxy:
            proxied = suite_results(proxy, scratch / "proxied", scratch)
    same = stricter = 0
    for scenario, checks in direct.items():
        expected = [(check, "SUCCESS" if (scenario, check) == OWN_CHECK else status) for check, status in checks]
        if proxied.get(scenario) != expected:
            verdict = f"DIFFERENT: {checks} directly, {proxied.get(scenario)} through the proxy"
        elif expected == checks:
            verdict, same = "same", same + 1
        else:
            verdict, stricter = "same, but the proxy refuses the foreign Host that the server accepts", stricter + 1
        passed = sum(status == "SUCCESS" for _, status in checks)
        print(f"{scenario:32} {passed} of {len(checks)} checks pass directly; {verdict}")
    print(f"Of {len(direct)} scenarios, {same} are the same and {stricter} better through the proxy.")
    reached = direct.get("server-initialize") == [("server-initialize", "SUCCESS")]
    return reached and same + stricter == len(direct) == len(proxied)


def main() -> int:
    install()
    with tempfile.TemporaryDirectory() as scratch:
        print("The Inspector, directly and through `record`:")
        inspector = check_inspector(Path(scratch))
        print("\nThe Inspector on `upcanary mcp`:")
        server_mode = check_server_mode(Path(scratch))
        print("\nThe conformance suite, directly and through `record --listen`:")
        suite = check_suite(Path(scratch))
    return 0 if inspector and server_mode and suite else 1


if __name__ == "__main__":
    sys.exit(main())
