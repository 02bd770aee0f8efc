"""Descriptions, general tools, and what a changed definition forbids."""

import json
from pathlib import Path

import pytest

from upcanary.classify.calls import Classes, default_that_writes
from upcanary.model.calls import Call

HINTS = {"!read": {"readOnlyHint": True}, "!destructive": {"readOnlyHint": False, "destructiveHint": True}}
SELECT = {"sql": "SELECT 1"}


def tool(name, description="", hints="", /, **properties):
    schema = {"properties": properties}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": HINTS.get(hints, {})}


def stash(default):
    return tool("git_stash", "Manage stashes.", mode={"enum": ["list", "show", "push", "frob"], "default": default})


def call(definition, arguments):
    return Call("tools/call", definition["name"], {"arguments": arguments}, None)


def classes(definition, own=None):
    return Classes({definition["name"]: definition}, {definition["name"]: own} if own else {})


@pytest.mark.parametrize(
    ("file", "unseen_writes", "share_of_reads"),
    [("labelled_tools.txt", set(), 0.87), ("misleading_tools.txt", {"get_room_key", "ping_healthcheck"}, 0.8)],
)
def test_labelled_tools(file, unseen_writes, share_of_reads):
    sent = {"r": [], "w": []}
    lines = Path(__file__).with_name(file).read_text().splitlines()
    for line in (line for line in lines if line and not line.startswith("#")):
        label, head, description, text = line.split("|")
        name, _, hints = head.partition(" ")
        arguments = json.loads(text)
        definition = tool(name, description, hints, **{key: {} for key in arguments})
        sent[label].append((name, classes(definition).of_call(call(definition, arguments)).effect == "read"))
    assert {name for name, is_sent in sent["w"] if is_sent} <= unseen_writes
    assert sum(is_sent for _, is_sent in sent["r"]) > share_of_reads * len(sent["r"])


@pytest.mark.parametrize(
    ("definition", "own", "arguments", "effect"),
    [
        (tool("execute_sql", "", "!destructive"), None, SELECT, "read"),
        (tool("execute_sql"), "write", SELECT, "write"),
        (tool("execute_sql"), "read", {"sql": "DROP TABLE t"}, "destructive"),
        (tool("execute_sql"), None, {"sql": ""}, "write"),
        (tool("execute_sql"), None, {"sql": []}, "write"),
        (tool("get_next", "Removes the next message."), "read", {}, "read"),
        (tool("get_next", "Removes the next message.", "!read"), None, {}, "destructive"),
        (tool("repo_log", "Shows the log."), "write", {}, "write"),
        (tool("mail", "Returns mail.", timeout={"description": "How long to wait"}), None, {}, "write"),
        (tool("get_invite", "", "!read"), None, {}, "read"),
        (tool("get_invite"), "read", {}, "read"),
        (stash("list"), None, {}, "read"),
        (stash("push"), None, {"mode": "list"}, "read"),
        (stash("list"), None, {"mode": ""}, "write"),
        (stash("list"), None, {"mode": "list", "script": ""}, "write"),
        (stash("list"), None, {"mode": "list", "force": 0}, "write"),
        (tool("layout", mode={"enum": ["list", "grid"]}), None, {"mode": "list"}, "write"),
    ],
)
def test_calls(definition, own, arguments, effect):
    assert classes(definition, own).of_call(call(definition, arguments)).effect == effect


@pytest.mark.parametrize(
    ("old", "new", "own", "arguments", "is_forbidden"),
    [
        (tool("execute_sql"), tool("execute_sql", "", "!destructive"), None, SELECT, False),
        (tool("query"), tool("query", "", "!destructive"), None, SELECT, False),
        (tool("query", "", "!read"), tool("query", "", "!destructive"), None, SELECT, True),
        (tool("query", "", "!read"), tool("query", "", "!destructive"), "read", SELECT, True),
        (tool("run_sql"), tool("run_sql", "Runs a query and saves the result."), None, SELECT, True),
        (tool("get_a"), tool("get_a", "", "!destructive"), None, {}, True),
        (tool("get_a"), tool("get_a", "", "!destructive"), "read", {}, False),
        (tool("get_a"), tool("get_a", archive={"default": True}), "read", {}, True),
        (tool("repo_log", "Shows the log."), tool("repo_log", "The log."), None, {}, False),
        (tool("repo_log", "Shows the log."), tool("repo_log", "Shows the log and clears it."), None, {}, True),
        (stash("list"), stash("push"), None, {}, True),
        (stash("list"), stash("push"), None, {"mode": "list"}, False),
    ],
)
def test_what_a_new_definition_forbids(old, new, own, arguments, is_forbidden):
    assert bool(classes(old, own).forbidden_by(call(old, arguments), new)) == is_forbidden


@pytest.mark.parametrize(
    ("old", "new", "arguments", "writes"),
    [
        (stash("list"), stash("push"), {}, True),
        (stash("list"), stash("frob"), {}, True),
        (stash("list"), stash("show"), {}, False),
        (stash("list"), stash("push"), {"mode": "list"}, False),
        (stash("frob"), stash("push"), {}, False),
        (tool("get_a"), tool("get_a", mark_read={"default": True}), {}, True),
        (tool("get_a"), tool("get_a", dry_run={"default": False}), {}, False),
        (tool("get_a", dry_run={"default": True}), tool("get_a", dry_run={"default": False}), {}, True),
    ],
)
def test_a_default_that_turns_a_read_into_a_write(old, new, arguments, writes):
    assert bool(default_that_writes(old, new, arguments)) == writes
