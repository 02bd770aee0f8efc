"""How two releases talk: before the handshake, over HTTP, and to the user."""

import json
import shlex
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import SHOP, tool
from in_process import levels
from servers.scripted import Scripted

SERVER = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
if "early" in sys.argv:
    send(method="notifications/message", params={"level": "info", "data": "Loading"})
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in sys.argv if name.startswith("get_")]
DONE, waiting = {"content": [{"type": "text", "text": "Done"}]}, {}
for message in map(json.loads, sys.stdin):
    method, number = message.get("method"), message.get("id")
    if method == "initialize":
        send(id=number, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        if "late" in sys.argv:
            send(method="notifications/message", params={"level": "info", "data": "Loaded"})
    elif method == "tools/list":
        send(id=number, result={"tools": TOOLS})
    elif method == "tools/call" and message["params"]["name"] == "get_order" and "/" in sys.argv[-1]:
        waiting[f"q{number}"] = number
        send(id=f"q{number}", method=sys.argv[-1], params={"message": "Sure?"})
    elif method and number is not None:
        send(id=number, result=DONE)
    elif number in waiting:
        send(id=waiting.pop(number), result=DONE)
"""
ASKS, SAMPLES = "elicitation/create", "sampling/createMessage"


def compared(project, old, new, *options):
    (script := project.root / "server.py").write_text(SERVER)
    sides = (shlex.join([sys.executable, "-S", str(script), *words.split()]) for words in (f"1 {old}", f"2 {new}"))
    return project.verdict("compare", *sides, "--no-sandbox", *options)


@pytest.mark.parametrize(
    ("old", "new", "warns"), [("", "early", True), ("early", "early", False), ("early", "", False), ("", "late", False)]
)
def test_a_new_message_before_the_handshake_warns(project, old, new, warns):
    verdict = compared(project, f"get_order {old}", f"get_order {new}")
    assert (verdict.exit_code, levels(verdict)) == (0, [("message-before-handshake", "warning")] * warns)


def test_a_recording_does_not_know_how_the_old_release_talked(project):
    project.record()
    early = json.dumps({"jsonrpc": "2.0", "method": "notifications/message"})
    assert project.replay(SHOP | {"banner": early}).findings == []


@pytest.mark.parametrize(
    ("old", "new", "warns"), [(ASKS, "", True), (ASKS, ASKS, False), ("", ASKS, False), (SAMPLES, "", False)]
)
def test_a_question_that_is_no_longer_asked_warns(project, old, new, warns):
    verdict = compared(project, f"get_order {old}", f"get_order {new}")
    found = [(finding["rule"], finding["level"], finding["subject"]) for finding in verdict.findings]
    assert (verdict.exit_code, found) == (0, [("question-dropped", "warning", "get_order")] * warns)


def test_a_question_is_not_blamed_on_a_call_that_only_ran_beside_it(project):
    tools = "get_order get_stock get_user"
    assert compared(project, f"{tools} {ASKS}", f"{tools} {ASKS}").findings == []
    assert compared(project, f"{tools} {ASKS}", tools).only("question-dropped")["subject"] not in tools.split()[1:]


@contextmanager
def over_http(has_session):
    server = Scripted(SHOP, lambda *call: None)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            response = server.response_to(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(response).encode() if response else b""
            self.send_response(200 if response else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(body))
            if has_session:
                self.send_header("Mcp-Session-Id", "s1")
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_error(405)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/mcp"
        http.shutdown()


@pytest.mark.parametrize(("old", "new"), [(False, True), (True, True), (True, False)])
def test_a_session_that_is_newly_needed_warns(project, old, new):
    with over_http(old) as old_url, over_http(new) as new_url:
        verdict = project.verdict("compare", old_url, new_url)
    assert (verdict.exit_code, levels(verdict)) == (0, [("session-now-needed", "warning")] * (new and not old))


@pytest.mark.parametrize("flawed", [{"type": "array", "items": [{"type": "number"}]}, {"enum": ["open", ""]}])
def test_a_schema_that_clients_refuse_fails_only_where_the_old_release_had_none(bench, flawed):
    new = SHOP | {"tools": [*SHOP["tools"], tool("find", {"filter": {"anyOf": [flawed]}})]}
    bench.record(SHOP)
    assert bench.replay(new).failing == {("definition-invalid", "find")}
    bench.record(old := SHOP | {"tools": [*SHOP["tools"], tool("other", {"filter": flawed})]}, label="later")
    assert bench.replay(new | {"tools": [*new["tools"], old["tools"][-1]]}).exit_code == 0


def test_parameters_that_are_only_called_items_and_enum_are_no_flaw(bench):
    properties = {"items": {"type": "string"}, "enum": {"type": "object", "default": {"enum": [""], "items": []}}}
    bench.record(SHOP)
    assert bench.replay(SHOP | {"tools": [*SHOP["tools"], tool("find", properties)]}).exit_code == 0
