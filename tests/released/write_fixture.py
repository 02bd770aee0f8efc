"""Has a released upcanary write its fixture: `PYTHONPATH=tests python tests/released/write_fixture.py EXECUTABLE`.

The fixture stands for the files that users have. When a test of it fails, mend the program and keep the fixture.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import released_scripts as scripts
from released_kit import (
    FIXTURES,
    SOURCES,
    TOKEN,
    accepted_in,
    counts_in,
    install_scripted,
    options_of,
    replay,
    rule_levels,
    scripted,
    stand_ins,
    typed_keys,
)

SETTINGS = """format = 1

[servers.shop]
text_is_value = ["get_refund"]

[servers.shop.classes]
create_order = "write"

[rules]
metadata-changed = "warning"

[redact]
patterns = ['ACME-[0-9]{8}']

[[accept]]
server = "sh*"
rule = "metadata-changed"
subject = "get_*"
reason = "Written by hand."
"""
BASES = {"shop": scripts.SHOP, "desk": scripts.DESK, "kiosk": scripts.KIOSK}


def write_json(path, value, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, **options) + "\n")


def serving(project, label, script):
    write_json(project.root / f"servers/{label}.json", script)
    return scripted(label)


def record(project, server, script, calls, **options):
    with project.proxy(serving(project, server, script), server=server, **options) as client:
        client.open().request("resources/templates/list")
        for call in calls:
            client.call(*call)


def record_desk(project):
    """A client of the newest revision, which is asked for its roots and for a person's input."""
    replies = {
        "list_folders": {"roots": [{"uri": project.root.as_uri()}]},
        "get_price": {"action": "accept", "content": {"code": "CHF"}},
    }
    with project.proxy(serving(project, "desk", scripts.DESK_IN_USE), server="desk", modern=True) as client:
        client.open().call("get_order")
        for name, reply in replies.items():
            client.call(name)
            client.request("tools/call", {"name": name, "arguments": {}, "inputResponses": {"q": reply}})
        client.listing()


def write_store(project):
    project.settings(SETTINGS)
    record(project, "shop", scripts.SHOP | {"version": "0.9"}, [scripts.CARRIED_CALL])
    project.succeed("freeze", "--yes")
    record(project, "shop", scripts.SHOP_IN_USE, scripts.shop_calls(project.root, Path.home()))
    record(project, "shop", scripts.SHOP, scripts.SECOND_CLIENTS_CALLS, name="second-client", revision="2025-03-26")
    record(project, "kiosk", scripts.KIOSK, harness.CALLS[:1])
    record_desk(project)
    project.succeed("freeze", "--yes")
    for name in ("shop", "kiosk"):
        project.succeed("pin", "--name", name, "--yes", "--", *serving(project, name, BASES[name]))
    with project.proxy(
        serving(project, "kiosk", scripts.KIOSK | scripts.REWORDED), ["guard"], server="kiosk"
    ) as client:
        client.open()  # leaves a note of drift
    for name, script in BASES.items():
        serving(project, name, script)


def replays(project, server, label, options):
    for source in SOURCES if server == "shop" else ("traces", "suite"):
        yield source, replay(project, source, server, label, options)


def accept(project, server, *options):
    project.run("accept", "--name", server, "--reason", "Reviewed.", "--yes", *options)


def accept_candidates(project):
    for label, (server, script, options) in scripts.CANDIDATES.items():
        serving(project, label, script)
        for source, verdict in replays(project, server, label, options):
            if (label, source) == ("changed", "traces"):
                write_json(project.root / "report.json", verdict.report)
            accept(project, server)


def accept_policies(project):
    """`diff` finds these in a client config. The floating entry is not in the lock, so it is never started."""
    project.configure(shop=scripted("shop"), kiosk=serving(project, "kiosk", scripts.TWO_FACED), loose=["npx", "loose"])
    (project.root / ".mcp.json").rename(project.root / "policies.json")
    arguments = ("diff", "--config", "policies.json", "--chameleon")
    report = project.root.parent / "diff.json"
    write_json(report, project.verdict(*arguments).report)
    for server in ("shop", "kiosk", "loose"):
        accept(project, server, "--from", report)
    verdict = project.verdict(*arguments)
    serving(project, "two-faced", scripts.TWO_FACED)
    serving(project, "kiosk", scripts.KIOSK)
    return verdict


def wrap_entries(project):
    local = {name: {"command": "scripted", "args": scripted(name)[1:]} for name in ("shop", "kiosk")}
    remote = {"type": "http", "url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    entries = {"mcpServers": local | {"remote": remote, "legacy": remote | {"type": "sse"}}}
    for file in ("unwrapped.json", ".mcp.json"):
        write_json(project.root / file, entries, indent=2)
    project.succeed("wrap", "--yes")
    project.succeed("wrap", "--guard", "--name", "kiosk", "--yes")
    (project.root / ".mcp.json").rename(project.root / "wrapped.json")


def sign_receipts(project):
    """Of the server whose traces hold no path, since the fixture has other words for those."""
    if project.run("receipts", "sign", "--name", "kiosk").returncode == 0:
        shutil.copy(Path.home() / ".local/share/upcanary/keys/receipts.pub", project.root)


def outcomes(project, server, label, options):
    verdicts = replays(project, server, label, options)
    seen = {source: {"counts": counts_in(each), "accepted": accepted_in(each)} for source, each in verdicts}
    return {"server": server, "options": options, "sources": seen}


def surface(project, diff):
    shown = project.succeed("--help", env={"TYPER_USE_RICH": "0"}).partition("Commands:")[2]
    commands = ["", *re.findall(r"(?m)^  (\w+)", shown)]
    return {
        "options": {command: options_of(project, *command.split()) for command in commands},
        "rules": rule_levels(project),
        "replay": sorted(typed_keys(json.loads((project.root / "report.json").read_text()))),
        "diff": sorted(typed_keys(diff.report)),
    }


def export(project, executable):
    """Copies the project without its paths, and without the file by which `traces/` hides from git."""
    project.store.rename(project.root / "store")
    fixture = FIXTURES / project.succeed("--version").split()[-1]
    shutil.rmtree(fixture, ignore_errors=True)
    shutil.copytree(project.root, fixture, ignore=shutil.ignore_patterns("*.log", ".*", "last-*.json"))
    replacements = stand_ins(project.root, Path.home()) | {"/opt/released/bin/upcanary": executable}
    for path in filter(Path.is_file, fixture.rglob("*")):
        content = path.read_text()
        for word, real in replacements.items():
            content = content.replace(real, word)
        path.write_text(content)


def run_released(arguments, cwd, environment):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run([*harness.UPCANARY, *arguments], cwd=cwd, env=environment, **options)


def main(executable, scratch):
    harness.UPCANARY[:] = [executable]
    harness.run_forked = run_released  # a fork would run this checkout's code
    install_scripted(scratch / "bin")
    (scratch / "home").mkdir()
    path = f"{scratch / 'bin'}{os.pathsep}{os.defpath}"
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch / "home"), SHOP_TOKEN=TOKEN)
    project = harness.Project(scratch / "my project")  # the space gives its URI another spelling
    write_store(project)
    accept_candidates(project)
    diff = accept_policies(project)
    cases = {name: (name, script, []) for name, script in BASES.items()} | scripts.CANDIDATES
    seen = {label: outcomes(project, server, label, options) for label, (server, _, options) in cases.items()}
    wrap_entries(project)
    sign_receipts(project)
    write_json(project.root / "outcomes.json", {"replay": seen, "diff": accepted_in(diff)})
    write_json(project.root / "surface.json", surface(project, diff), indent=1)
    export(project, executable)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder).resolve())
