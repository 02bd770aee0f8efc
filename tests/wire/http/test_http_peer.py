import json
import os
import queue
import subprocess
import sys
import threading

import anyio
import httpx2
import pytest
import stdio_bridge
from mcp import StdioServerParameters
from wire.http.http_kit import HELLO, INITIALIZED, META, PATIENCE, Caller, cause, go_shopping, scripted
from wire.shortcuts import shared_url

from upcanary.wire import protocol
from upcanary.wire.protocol import request


def cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


# The other combinations go through the command line, in test_sdk_end_to_end.py.
@pytest.mark.parametrize(("mode", "era"), [("resumable", "legacy"), ("resumable", "auto"), ("sse", "auto")])
def test_the_real_client_reaches_the_real_server(mode, era):
    bridge = StdioServerParameters(
        command=sys.executable, args=[stdio_bridge.__file__, shared_url(mode)], env=dict(os.environ)
    )
    revision = anyio.run(go_shopping, bridge, era)
    assert protocol.is_modern(revision) == (era == "auto")


@pytest.mark.parametrize(("mode", "transport"), [("http", "auto"), ("sse", "auto"), ("sse", "sse")])
def test_lines_piped_in_at_once_wait_for_the_handshake(mode, transport):
    calls = [request(n, "tools/call", {"name": "get_order", "arguments": {"order_id": n}}) for n in range(1, 151)]
    with Caller(shared_url(mode), transport=transport) as caller:
        caller.send(request(0, "initialize", HELLO), INITIALIZED, *calls)
        _, *answers = caller.rest()
        assert caller.peer.wait(PATIENCE) == 0
        with pytest.raises(OSError):
            caller.send(INITIALIZED)
    assert sorted((a["id"], a["result"]["structuredContent"]["id"]) for a in answers) == [(n, n) for n in range(1, 151)]


def test_a_slow_call_holds_up_no_other():
    with Caller(shared_url("http")) as caller:
        caller.shake_hands()
        caller.send(request("slow", "tools/call", {"name": "get_report", "arguments": {"seconds": 600}}))
        assert "result" in caller.ask("ping")
        caller.send(cancellation("slow"))
        assert caller.rest() == []


def test_the_get_stream_brings_notifications():
    with Caller(shared_url("http")) as caller:
        caller.shake_hands()
        caller.send(request(1, "tools/call", {"name": "restock"}))
        assert "notifications/tools/list_changed" in [caller.receive().get("method") for _ in range(2)]


def test_a_subscription_stays_open_without_holding_up_the_end():
    with Caller(shared_url("http")) as caller:
        caller.send(request("s", "subscriptions/listen", {"notifications": {"toolsListChanged": True}, **META}))
        assert caller.receive()["method"] == "notifications/subscriptions/acknowledged"
        caller.send(request(1, "tools/call", {"name": "restock", **META}))
        assert "notifications/tools/list_changed" in [caller.receive().get("method") for _ in range(2)]
        assert [message for message in caller.rest() if "id" in message] == []


def test_parameter_headers_are_sent_for_a_caller_that_never_listed():
    with Caller(shared_url("json")) as caller:
        answer = caller.ask("tools/call", {"name": "get_stock", "arguments": {"region": " é\n"}, **META})
        assert answer["result"]["content"][0]["text"] == " é\n: 7"
        assert caller.rest() == []


def test_a_header_mismatch_is_mended_by_listing_every_page_again():
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}

    def script(http):
        if http.seen.rpc == "tools/list":
            last = "cursor" in http.seen.body["params"]
            http.answer({"tools": [{"name": "t", "inputSchema": schema}]} if last else {"tools": [], "nextCursor": "2"})
        elif http.seen.headers.get("mcp-param-a") == "5":
            http.answer()
        else:
            schema["properties"]["a"]["x-mcp-header"] = "A"
            http.reply(400, protocol.error(1, protocol.HEADER_MISMATCH, "mismatch"))

    with scripted(script) as server, Caller(server.url) as caller:
        meta = {**META["_meta"], "progressToken": 1}
        assert "result" in caller.ask("tools/call", {"name": "t", "arguments": {"a": 5}, "_meta": meta})
    assert [seen.rpc for seen in server.seen] == ["tools/list", "tools/list", "tools/call"] * 2
    assert server.seen[0].body["params"] == META


@pytest.mark.parametrize(
    ("method", "params", "name"),
    [
        ("prompts/get", {"name": "p"}, "p"),
        ("resources/read", {"uri": "a:\r\nX: é"}, "=?base64?YToNClg6IMOp?="),
        ("tasks/get", {"taskId": "t1"}, "t1"),
        ("server/discover", {}, None),
    ],
)
def test_modern_requests_are_mirrored_in_headers(method, params, name):
    with scripted() as server, Caller(server.url) as caller:
        caller.ask(method, params | META)
    mirrored = [server.seen[0].headers.get(f"mcp-{header}") for header in ("protocol-version", "method", "name")]
    assert mirrored == [protocol.MODERN_REVISION, method, name]


def test_a_modern_cancellation_closes_the_stream():
    def script(http):
        http.stream()
        http.event({"jsonrpc": "2.0", "method": "notifications/progress"})
        http.wait_for_hangup()

    with scripted(script) as server, Caller(server.url) as caller:
        caller.send(request(1, "prompts/get", {"name": "p", **META}))
        caller.receive()
        caller.send(cancellation(1))
        assert server.hung_up.wait(PATIENCE)
        assert caller.rest() == []
    assert len(server.seen) == 1


def test_the_session_and_the_negotiated_revision_are_sent_until_the_delete():
    def script(http):
        if http.seen.rpc == "initialize":
            return http.reply(200, http.result({"protocolVersion": "2025-06-18"}), {"Mcp-Session-Id": "s"})
        return http.answer()

    with scripted(script) as server, Caller(server.url) as caller:
        caller.shake_hands()
        caller.ask("ping")
    first, *later = server.seen
    assert not {"mcp-session-id", "mcp-protocol-version"} & set(first.headers)
    assert sorted(seen.method for seen in later) == ["DELETE", "GET", "POST", "POST"]
    assert {(s.headers["mcp-session-id"], s.headers["mcp-protocol-version"]) for s in later} == {("s", "2025-06-18")}


def test_an_expired_session_is_renewed_once_for_all_callers():
    def script(http):
        if http.seen.rpc == "initialize":
            sessions.append(f"s{len(sessions)}")
            http.answer(headers={"mcp-session-id": sessions[-1]})
        elif http.seen.rpc == "ping" and http.seen.headers["mcp-session-id"] == "s0":
            http.reply(404, protocol.error(None, -32001, "Session not found"))
        else:
            http.answer()

    sessions = []
    with scripted(script) as server, Caller(server.url) as caller:
        caller.shake_hands()
        caller.send(*(request(n, "ping", {}) for n in range(5)))
        assert sorted(answer["id"] for answer in caller.rest() if "result" in answer) == list(range(5))
    assert [seen.body["params"] for seen in server.seen if seen.rpc == "initialize"] == [HELLO, HELLO]
    assert [seen.rpc for seen in server.seen].count("notifications/initialized") == 2


def test_a_handshake_whose_end_was_rate_limited_is_repeated():
    statuses = [429, 429, 202]

    def script(http):
        http.reply(statuses.pop(0)) if http.seen.rpc == "notifications/initialized" else http.answer()

    with scripted(script) as server, Caller(server.url) as caller:
        caller.shake_hands()
        assert cause(caller.ask("ping")) == "rate-limited"
        assert "result" in caller.ask("ping")
    assert [seen.rpc for seen in server.seen if seen.rpc] == ["initialize", "notifications/initialized"] * 3 + ["ping"]


def test_a_header_value_is_sent_as_utf_8():
    with scripted() as server, Caller(server.url, headers={"X-User": " Zoë\n"}) as caller:
        caller.shake_hands()
        caller.ask("ping")
    assert {seen.headers["x-user"].encode("latin-1").decode() for seen in server.seen} == {"Zoë"}


def test_the_real_server_forgetting_a_session_goes_unnoticed():
    with Caller(shared_url("http")) as caller:
        caller.shake_hands()
        caller.ask("ping")
        assert httpx2.delete(shared_url("http"), headers=caller.peer._bridge._session.headers).is_success
        assert "tools" in caller.ask("tools/list")["result"]


def test_the_get_stream_resumes_after_its_last_event():
    def script(http):
        if http.command != "GET":
            http.answer()
        elif "last-event-id" not in http.seen.headers:
            http.stream("id: é7\nretry: 1\ndata:\n\n")
        else:
            http.stream()
            http.event({"jsonrpc": "2.0", "method": http.seen.headers["last-event-id"].encode("latin-1").decode()})
            http.wait_for_hangup()

    with scripted(script) as server, Caller(server.url) as caller:
        caller.shake_hands()
        assert caller.receive()["method"] == "é7"


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_an_answer_keeps_its_bytes_on_one_line(kind):
    lines = ['{"jsonrpc":"2.0","id":1,', r'"odd":1.50,"result":{"n":123456789012345678901234,"s":"\ud800"}}']
    body = "\r\n".join(lines) if "json" in kind else "".join(f"data: {line}\r\n" for line in lines) + "\r\n"
    with scripted(lambda http: http.reply(200, body.encode(), kind=kind)) as server, Caller(server.url) as caller:
        caller.send(request(1, "ping", {}))
        assert caller.line().replace(b" ", b"") == "".join(lines).encode() + b"\n"


def test_each_request_of_a_batch_is_answered_once():
    def script(http):
        http.stream()
        for _ in range(2):
            http.event([{"jsonrpc": "2.0", "id": 1, "result": {}}])

    with scripted(script) as server, Caller(server.url) as caller:
        caller.send([request(1, "ping", {}), request("1", "ping", {}), {"jsonrpc": "2.0", "method": "note"}])
        answers = [(answer["id"], cause(answer)) for batch in caller.rest() for answer in batch]
    assert answers == [(1, None), ("1", "interrupted")]
    assert len(server.seen[0].body) == 3


@pytest.mark.parametrize(
    ("status", "body"),
    [(400, b""), (404, b"No session"), (405, b""), (400, protocol.error("server-error", -32600, "No session"))],
)
def test_a_modern_probe_of_an_older_server_is_an_ordinary_error(status, body):
    def script(http):
        http.reply(status, body) if http.seen.rpc == "server/discover" else http.answer()

    with scripted(script) as server, Caller(server.url) as caller:
        probe = caller.ask("server/discover", META)
        assert "error" in probe and not cause(probe)
        caller.shake_hands()
        assert "result" in caller.ask("ping")
    assert not any("mcp-method" in seen.headers for seen in server.seen[1:])


def test_a_modern_refusal_of_the_handshake_is_not_taken_for_the_legacy_transport():
    refusal = protocol.error(1, protocol.UNSUPPORTED_REVISION, "Too old")
    with scripted(lambda http: http.reply(400, refusal)) as server, Caller(server.url) as caller:
        assert caller.ask("initialize", HELLO) == refusal
    assert len(server.seen) == 1


def test_a_legacy_stream_that_ends_fails_its_calls_and_is_opened_again():
    outbox = queue.SimpleQueue()

    def script(http):
        if http.command == "GET":
            http.stream("event: endpoint\ndata: /messages\n\n")
            for message in iter(outbox.get, None):
                http.event(message)
            return
        http.reply(202)
        if "id" in http.seen.body:
            outbox.put(None if http.seen.rpc == "crash" else http.result(HELLO))

    with scripted(script) as server, Caller(server.url, transport="sse") as caller:
        caller.shake_hands()
        assert cause(caller.ask("crash")) == "interrupted"
        assert "result" in caller.ask("ping")
        outbox.put(None)
    opening = [None, "initialize", "notifications/initialized"]
    assert [seen.rpc for seen in server.seen] == [*opening, "crash", *opening, "ping"]


def test_the_caller_may_answer_the_server_during_the_handshake():
    answered = threading.Event()

    def script(http):
        if http.seen.rpc != "initialize":
            answered.set()
            return http.reply(202)
        http.stream()
        http.event(request(0, "ping", {}))
        answered.wait(PATIENCE)
        return http.event(http.result(HELLO))

    with scripted(script) as server, Caller(server.url) as caller:
        caller.send(request(0, "initialize", HELLO))
        assert caller.receive()["method"] == "ping"
        caller.send({"jsonrpc": "2.0", "id": 0, "result": {}})
        assert caller.receive()["result"] == HELLO


@pytest.mark.parametrize("line", [b"hello", b"[" * 5000 + b"]" * 5000])
def test_a_line_that_is_no_message_gets_an_error(line):
    with scripted() as server, Caller(server.url) as caller:
        caller.peer.write(line + b"\n")
        assert caller.receive()["id"] is None
        assert "result" in caller.ask("ping")


def test_plain_use_does_not_import_the_sdk():
    code = (
        "import sys; from upcanary.model.servers import Target\n"
        "from upcanary.wire.http import oauth, peer\n"
        "remote = peer.HttpPeer(Target(url=sys.argv[1])); remote.write(sys.argv[2].encode() + b'\\n')\n"
        "print(b'result' in remote.read(), oauth.logged_in(Target(url=sys.argv[1])), 'mcp' in sys.modules)"
    )
    call = json.dumps(request(1, "tools/call", {"name": "t", **META}))
    with scripted(lambda http: http.answer({"tools": [{"name": "t", "inputSchema": {}}]})) as server:
        assert (
            subprocess.check_output([sys.executable, "-c", code, server.url, call]).split()
            == b"True True False".split()
        )
