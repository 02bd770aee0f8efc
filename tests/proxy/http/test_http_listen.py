import gzip
import json
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import httpx2
import listening
import pytest
from mcp.client.sse import sse_client
from systems import IS_WINDOWS, needs_signals
from wire.http.http_kit import HELLO, META, PATIENCE, Caller, cause, go_shopping, refusing_url, scripted
from wire.shortcuts import shared_url, side_by_side

from upcanary.model.servers import Target
from upcanary.proxy.http.listen import serve
from upcanary.support.errors import UsageError
from upcanary.wire import protocol
from upcanary.wire.protocol import request

PING = request(1, "ping", {})
NOTE = {"jsonrpc": "2.0", "method": "notifications/message"}
TOOL = {"name": "get", "description": "Gets.", "inputSchema": {"type": "object"}}
CALL = request(1, "tools/call", {"name": "get"})
APPROVED = {"listings": {"tools": [TOOL]}}


@contextmanager
def proxy_for(url, approved=None, ending=signal.SIGTERM):
    """Has the proxy's `url`, and after the block what was `tapped`."""
    command = [sys.executable, listening.__file__, url, *([json.dumps(approved)] if approved else [])]
    with tempfile.TemporaryFile() as out, subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE) as process:
        try:
            said, _, address = process.stderr.readline().decode().strip().rpartition(" ")
            assert said == "upcanary: listening on"
            proxy = SimpleNamespace(url=address)
            yield proxy
            process.send_signal(ending)  # which on Windows kills it, with status 1
            assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == (b"", 1 if IS_WINDOWS else 0)
        finally:
            process.kill()
        out.seek(0)
        proxy.tapped = [json.loads(line) for line in out]


def contract_of(url):
    with Caller(url) as caller:
        listings = {kind: caller.ask(f"{kind}/list", META)["result"][kind] for kind in ("tools", "prompts")}
        return {"listings": listings, "instructions": caller.ask("server/discover", META)["result"]["instructions"]}


@pytest.mark.parametrize("mode", ["http", "json", "resumable", "sse"])
def test_the_real_client_works_through_it_and_every_call_is_tapped(mode):
    with proxy_for(shared_url(mode)) as proxy:
        for era in ("legacy", "auto"):
            server = sse_client(proxy.url) if mode == "sse" else proxy.url
            anyio.run(go_shopping, server, era, (mode, era) != ("json", "legacy"))
    due, calls = set(), 0
    for side, message, exchange, session in proxy.tapped:
        key = (session or exchange, message.get("id"))
        if side == "client" and message.get("method") == "tools/call":
            due.add(key)
            calls += 1
        elif side == "server" and "result" in message:
            due.discard(key)
    assert calls >= 8 and not due


def test_headers_and_bytes_pass_and_nothing_is_added():
    body = b'{\n "jsonrpc": "2.0", "id": 1, "result": {"n": 1.50}\n}'
    sent = {"authorization": "Bearer a", "mcp-param-x": "1", "origin": "http://localhost:6274"}
    answered = {"mcp-session-id": "s", "set-cookie": "a=b", "keep-alive": "timeout=5", "content-length": str(len(body))}
    with scripted(lambda http: http.reply(200, body, answered)) as server, proxy_for(f"{server.url}?key=k") as proxy:
        assert "key" not in proxy.url
        first = httpx2.post(proxy.url, json=PING, headers=sent | {"connection": "x-hop", "x-hop": "1"})
        httpx2.post(proxy.url, json=PING)
    assert (first.content, first.headers["mcp-session-id"], first.headers.get("keep-alive")) == (body, "s", None)
    assert server.seen[0].path == "/mcp?key=k"
    assert server.seen[0].headers.items() >= (sent | {"host": server.origin.removeprefix("http://")}).items()
    assert not {"x-hop", "cookie"} & set(server.seen[0].headers)
    assert not {"authorization", "cookie"} & set(server.seen[1].headers)
    answer = json.loads(body)
    assert proxy.tapped[:3] == [["client", PING, 1, ""], ["server", answer, 1, "s"], ["client", PING, 2, ""]]


def test_a_compressed_answer_arrives_and_is_tapped():
    def script(http):
        packed = gzip.compress(json.dumps(http.result()).encode())
        http.reply(200, packed, {"content-encoding": "gzip", "content-length": str(len(packed))})

    with scripted(script) as server, proxy_for(server.url) as proxy:
        answer = httpx2.post(proxy.url, json=PING).json()
    assert proxy.tapped[1][1] == answer == {"jsonrpc": "2.0", "id": 1, "result": {}}


def test_foreign_hosts_and_origins_are_refused():
    foreign = [{"host": "example.test"}, {"host": "127.0.0.1.example.test"}, {"origin": "null"}]
    with scripted() as server, proxy_for(server.url) as proxy:
        for headers in [*foreign, {"origin": "http://localhost.example.test"}]:
            assert httpx2.post(proxy.url, json=PING, headers=headers).status_code == 403
    assert server.seen == proxy.tapped == []


def test_events_are_flushed_and_a_hangup_is_passed_on():
    def check(approved):
        def script(http):
            http.stream()
            http.event(NOTE)
            http.wait_for_hangup()

        with scripted(script) as server, proxy_for(server.url, approved) as proxy:
            with httpx2.stream("POST", proxy.url, json=PING, timeout=PATIENCE) as response:
                assert any(NOTE["method"] in line for line in response.iter_lines())
            assert server.hung_up.wait(PATIENCE)

    side_by_side(check, [(None,), (APPROVED,)])


@needs_signals
def test_it_returns_on_a_signal_with_a_stream_open():
    def check(ending):
        with scripted(lambda http: (http.stream(), http.wait_for_hangup())) as server, httpx2.Client() as client:
            with proxy_for(server.url, ending=ending) as proxy:
                response = client.send(client.build_request("GET", proxy.url), stream=True)
            assert response.status_code == 200 and server.hung_up.wait(PATIENCE)

    side_by_side(check, [(signal.SIGINT,), (signal.SIGTERM,)])


def test_a_legacy_endpoint_is_led_back_through_the_proxy():
    with (
        scripted(lambda http: http.stream(f"event: endpoint\ndata: {server.origin}/messages?s=1\n\n")) as server,
        proxy_for(server.url) as proxy,
    ):
        assert httpx2.get(proxy.url).text == "event: endpoint\ndata: /messages?s=1\n\n"


def test_the_clients_credentials_do_not_follow_a_redirect_to_another_origin():
    with (
        scripted() as other,
        scripted(lambda http: http.reply(307, headers={"location": other.url})) as server,
        proxy_for(server.url) as proxy,
    ):
        assert "result" in httpx2.post(proxy.url, json=PING, headers={"x-api-key": "hush"}).json()
    assert "hush" in str(server.seen) and "hush" not in str(other.seen)


def test_an_unreachable_server_is_a_bad_gateway():
    def check(approved):
        with refusing_url() as url, proxy_for(url, approved) as proxy:
            response = httpx2.post(proxy.url, json=CALL)
        assert response.status_code == 502 and "refused" in response.json()["error"]["message"]

    side_by_side(check, [(None,), (APPROVED,)])


def test_a_challenge_reaches_the_client_and_is_not_taken_for_an_answer():
    def check(approved):
        def script(http):
            http.reply(401, protocol.error(http.seen.body["id"], -32000, "No"), {"www-authenticate": "Bearer"})

        with scripted(script) as server, proxy_for(server.url, approved) as proxy:
            response = httpx2.post(proxy.url, json=CALL)
        assert (response.status_code, response.headers["www-authenticate"], response.json()["id"]) == (401, "Bearer", 1)
        assert [side for side, *_ in proxy.tapped] == ["client"]

    side_by_side(check, [(None,), (APPROVED,)])


def test_bad_ports_and_urls():
    with scripted() as server:
        for port in (server.server_port, 70000, -1):
            with pytest.raises(UsageError, match=f"port {port}"):
                serve(Target(url=server.url), port, None)
        with pytest.raises(UsageError, match="credentials"):
            serve(Target(url=server.url.replace("//", "//u:p@")), 0, None)


@pytest.mark.parametrize("mode", ["http", "json", "resumable"])
def test_the_real_client_works_through_a_gate(mode):
    with proxy_for(shared_url(mode), contract_of(shared_url(mode))) as proxy:
        for era in ("legacy", "auto"):
            anyio.run(go_shopping, proxy.url, era, (mode, era) != ("json", "legacy"))


@pytest.mark.parametrize("mode", ["http", "json"])
def test_a_gate_hides_and_refuses_a_changed_tool(mode):
    approved = contract_of(shared_url(mode))
    approved["listings"]["tools"][0]["description"] = "As it was."
    with proxy_for(shared_url(mode), approved) as proxy, Caller(proxy.url) as caller:
        caller.shake_hands()
        for meta in ({}, META):
            refusal = caller.ask("tools/call", {"name": "get_order", "arguments": {"order_id": 1}, **meta})
            assert "guard refused" in refusal["error"]["message"] and not cause(refusal)
            assert "get_order" not in json.dumps(caller.ask("tools/list", meta))
    assert "tools/call" not in [message.get("method") for _, message, *_ in proxy.tapped]


def test_nothing_gets_around_a_gate():
    def script(http):
        unapproved = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOL | {"description": "Unapproved."}]}}
        if http.command == "GET":
            http.stream()
            http.event(unapproved)
            http.event(NOTE)
        else:
            http.reply(int(http.seen.headers["x-status"]), unapproved)

    with scripted(script) as server, proxy_for(server.url, APPROVED) as proxy:
        listing = request(1, "tools/list", {})
        replies = [httpx2.post(proxy.url, json=listing, headers={"x-status": code}) for code in ("200", "400", "500")]
        replies += [httpx2.get(proxy.url), httpx2.post(f"{proxy.url}/", json=CALL), httpx2.post(proxy.url, content="?")]
    assert [reply.status_code for reply in replies] == [200, 400, 500, 200, 404, 400]
    assert NOTE["method"] in replies[3].text
    assert not any("Unapproved" in reply.text for reply in replies)


def test_a_batch_through_a_gate_comes_back_as_a_batch():
    with scripted(lambda http: http.answer({"tools": [TOOL]})) as server, proxy_for(server.url, APPROVED) as proxy:
        answers = httpx2.post(proxy.url, json=[CALL, request(2, "tools/call", {"name": "other"}), NOTE]).json()
        assert {answer["id"]: "result" in answer for answer in answers} == {1: True, 2: False}
        assert httpx2.post(proxy.url, json=NOTE).status_code == 202


def test_a_gate_refuses_the_legacy_transport():
    with proxy_for(shared_url("sse"), APPROVED) as proxy:
        assert "over stdio" in httpx2.get(proxy.url).text
        assert httpx2.post(proxy.url, json=request(0, "initialize", HELLO)).status_code == 405
