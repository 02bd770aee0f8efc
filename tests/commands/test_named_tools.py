"""What an upgrade breaks in the user's own files, and the tools that an entry turns off."""

import json
import shlex
from pathlib import Path

import pytest
from harness import SHOP, tool

OLD = SHOP | {"tools": [*SHOP["tools"], tool("get_user"), tool("search")]}


def checked(project, files=(), *options, **fields):
    for name, text in dict(files).items():
        path = Path(name).expanduser() if name[0] == "~" else project.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    program, *arguments = project.server(SHOP, "new")
    entry = {"command": program, "args": arguments} | fields
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    return project.verdict("replay", "shop", "--baseline", shlex.join(project.server(OLD, "old")), *options)


def places(verdict, rule):
    return {
        found["subject"]: found["named_in"] for found in verdict.findings if found["rule"] == rule and found["named_in"]
    }


def test_each_kind_of_file_that_names_a_removed_tool_is_found(project):
    files = {
        ".claude/skills/a/SKILL.md": "\ufeff---\r\nname: a\r\nallowed-tools: Read, mcp__shop__get_user\r\n---\r\n",
        ".claude/settings.json": '{"hooks": {"PreToolUse": [\n{"matcher": "Edit|mcp__shop__get_u.*"}]}}',
        ".github/agents/b.agent.md": "tools: ['shop/get_user']",
        "AGENTS.md": "Search first.\n\nIn the shop, use `search`, and then **get_user**.",
        "~/.claude/agents/c.md": "tools: mcp__shop__search",
    }
    assert places(checked(project, files, "--no-sandbox", autoApprove=["search"]), "tool-removed") == {
        "get_user": [
            "AGENTS.md:3",
            ".claude/settings.json:2",
            ".claude/skills/a/SKILL.md:3",
            ".github/agents/b.agent.md:1",
        ],
        "search": ["AGENTS.md:3", "~/.claude/agents/c.md:1", ".mcp.json (autoApprove)"],
    }


@pytest.mark.parametrize(
    "text",
    ["mcp__mail__get_user", "mcp__shop__get_users", "mcp__shop__*", "mcp__shop__get_*", "search the shop", "`search`"],
)
def test_other_tools_and_plain_words_are_not(project, text):
    assert places(checked(project, {"CLAUDE.md": text}, "--no-sandbox"), "tool-removed") == {}


def test_a_denial_that_has_lost_its_tool_warns(project):
    files = {
        ".claude/settings.local.json": '{"allow": ["Bash(x[1])"],\n"deny": ["Read(a[0])",\n"mcp__shop__get_user"]}',
        ".claude/agents/a.md": "disallowedTools:\n  - mcp__shop__sea*\ntools: mcp__shop__search",
    }
    verdict = checked(project, files, "--no-sandbox")
    assert places(verdict, "deny-rule-unmatched") == {
        "get_user": [".claude/settings.local.json:3"],
        "search": [".claude/agents/a.md:2"],
    }
    assert places(verdict, "tool-removed") == {"search": [".claude/agents/a.md:3"]}


@pytest.mark.parametrize("fields", [{"excludeTools": ["get_user", "search"]}, {"enabled_tools": ["get_order"]}])
def test_a_tool_that_the_entry_turns_off_is_not_called_and_fails_nothing(project, fields):
    assert checked(project, **fields).exit_code == 0
    assert {name for name, _ in project.received("old")} == {"get_order"}


def test_compare_goes_by_the_entry_of_that_name_too(project):
    checked(project, {"CLAUDE.md": "mcp__mail__search"}, "--no-sandbox", excludeTools=["get_user"])
    sides = (shlex.join(project.server(script, label)) for script, label in ((OLD, "a"), (SHOP, "b")))
    verdict = project.verdict("compare", *sides, "--name", "shop", "--no-sandbox")
    assert verdict.failing == {("tool-removed", "search")}
    assert "search" not in places(verdict, "tool-removed")
