"""Recording more never checks less, and a change that touches no server passes."""

import shlex

import pytest
from harness import SHOP, text, tool
from launch.test_sandbox_confinement import needs_sandbox

GATE = ("replay", "--config", ".mcp.json", "--baseline-ref", "HEAD")


def shop(key):
    answers = SHOP["answers"] | {"list_customers": text({key: [{"id": 1}]})}
    return {"tools": [*SHOP["tools"], tool("list_customers", {})], "answers": answers}


def commit(project):
    project.git("init", "-q")
    project.git("add", ".mcp.json")
    project.git("commit", "-qm", "Servers")


@pytest.mark.parametrize(
    ("options", "exit_code"),
    [
        (["--no-sandbox"], 1),
        pytest.param(["--no-probe"], 1, marks=needs_sandbox),
        (["--no-probe", "--no-sandbox"], 0),
    ],
)
def test_a_tool_with_no_recording_is_checked_too(project, options, exit_code):
    project.record(shop("customers"))
    old = shlex.join(project.server(shop("customers"), "old"))
    unlogged = {"SCRIPTED_LOGS": ""}  # a sandbox lacks that folder
    new = project.server(shop("rows"), "new")
    assert (
        project.verdict("replay", "shop", "--baseline", old, *options, "--", *new, env=unlogged).exit_code == exit_code
    )


def test_without_probes_and_recordings_no_call_is_sent(project):
    old = shlex.join(project.server(shop("customers"), "old"))
    assert project.replay(shop("rows"), "--baseline", old, "--no-probe", "--no-sandbox").exit_code == 0
    assert project.received("old") == project.received() == []


def test_only_a_change_that_touches_no_server_passes_with_nothing_to_replay(project):
    project.configure(shop=["npx", "shop@1.0.0"])
    commit(project)
    assert project.succeed(*GATE).splitlines()[-1].startswith("SKIPPED")
    assert project.run(*GATE[:-1], "no-such-branch").returncode > 1
    project.configure(shop=["npx", "shop@1.0.0"], mail=["npx", "mail@1.0.0"])
    assert project.run(*GATE).returncode == 2
