"""Journals and delayed saves of a real server in the sandbox."""

import shlex
import sys

import pytest
from launch.test_sandbox_confinement import needs_sandbox

pytestmark = needs_sandbox

SERVER = """
import json, sqlite3, sys, threading
HOW, kept = {how!r}, []
def connect():
    database = sqlite3.connect("notes.db", isolation_level=None, check_same_thread=False)
    database.executescript("pragma journal_mode = wal; create table if not exists notes(text)")
    return database
def run(*statement):
    rows = (database := connect()).execute(*statement).fetchall()
    kept.append(database) if HOW == "stays open" else database.close()
    return rows
def call(name, arguments):
    if name == "list_notes":
        return run("select count(*) >= 0 from notes")
    save = "insert into notes values (?)", [arguments["text"]]
    if HOW == "saves late":
        threading.Timer(0.4, run, save).start()
    elif HOW != "forgets":
        run(*save)
    return "Saved."
connect().close()
schema = {{"type": "object", "properties": {{"text": {{"type": "string"}}}}, "required": ["text"]}}
tools = [{{"name": "list_notes", "inputSchema": {{"type": "object"}}}}]
tools += [{{"name": name, "inputSchema": schema}} for name in ("add_note", "add_task")]
for message in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
    params, result = message.get("params", {{}}), {{"tools": tools}}
    if message["method"] == "initialize":
        info = {{"name": "notes", "version": "1"}}
        result = {{"protocolVersion": params["protocolVersion"], "capabilities": {{"tools": {{}}}}, "serverInfo": info}}
    elif message["method"] == "tools/call":
        result = {{"content": [{{"type": "text", "text": json.dumps(call(params["name"], params.get("arguments")))}}]}}
    print(json.dumps({{"jsonrpc": "2.0", "id": message["id"], "result": result}}), flush=True)
"""
LOST = {("effect-lost", "add_note"), ("effect-lost", "add_task")}


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        ("stays open", "closes", set()),
        ("closes", "saves late", set()),
        ("stays open", "forgets", LOST),
        ("saves late", "forgets", LOST),
    ],
)
def test_only_a_save_that_never_happens_is_lost(project, old, new, failing):
    for name, how in (("old.py", old), ("new.py", new)):
        (project.root / name).write_text(SERVER.format(how=how))
    commands = (shlex.join([sys.executable, "-S", name]) for name in ("old.py", "new.py"))
    verdict = project.verdict("compare", *commands, "--offline")
    assert (verdict.exit_code, verdict.failing) == (int(bool(failing)), failing)
