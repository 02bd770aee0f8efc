"""What the HTTP tests share: a caller on a peer, the real client, and a server that follows a script."""

import json
import queue
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mcp_types
from mcp import Client

from upcanary.model.servers import Opening, Target
from upcanary.wire import protocol
from upcanary.wire.http.peer import HttpPeer

PATIENCE = 60
META = {"_meta": protocol.envelope(Opening(protocol.MODERN_REVISION, {"name": "test", "version": "1"}, {}))}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


class Caller:
    def __init__(self, url, **target):
        self.peer = HttpPeer(Target(url=url, **target))
        self.lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in iter(self.peer.read, b""):
            self.lines.put(line)
        self.lines.put(b"")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.peer.stop()

    def send(self, *messages):
        self.peer.write(b"".join(json.dumps(message).encode() + b"\n" for message in messages))

    def line(self):
        return self.lines.get(timeout=PATIENCE)

    def receive(self):
        return json.loads(self.line())

    def ask(self, method, params=None, request_id=1):
        self.send(protocol.request(request_id, method, params or {}))
        while "method" in (answer := self.receive()):
            pass
        assert answer["id"] == request_id
        return answer

    def shake_hands(self):
        assert "result" in self.ask("initialize", HELLO, 0)
        self.send(INITIALIZED)

    def rest(self):
        self.peer.close_input()
        return [json.loads(line) for line in iter(self.line, b"")]


def cause(answer):
    return protocol.delivery_failure(answer).get("cause")


async def go_shopping(server, mode, can_ask=True):
    """Uses every part of the SDK's test server through the SDK's client, and returns the revision.

    A server of the older revisions that answers in plain JSON has no way to ask the client anything.
    """

    async def roots(context):
        return mcp_types.ListRootsResult(roots=[mcp_types.Root(uri="file:///shop")])

    async def elicit(context, params):
        return mcp_types.ElicitResult(action="accept", content={"code": "USD"})

    async with Client(
        server, mode=mode, list_roots_callback=roots, elicitation_callback=elicit, read_timeout_seconds=PATIENCE
    ) as client:

        async def text(name, **arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        assert "get_order" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("get_order", {"order_id": 7})).structured_content["id"] == 7
        assert await text("get_stock", region="Zürich") == "Zürich: 7"
        assert await text("get_report", seconds=0.05) == "all is well"
        assert (await client.get_prompt("review_order", {"order_id": "7"})).messages
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        if can_ask:
            assert await text("list_folders") == "file:///shop"
            assert await text("get_price") == "3 USD"
        return client.protocol_version


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: object

    @property
    def rpc(self):
        return self.body.get("method") if isinstance(self.body, dict) else None


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.seen = Seen(self.command, self.path, headers, json.loads(raw) if raw else None)
        self.server.seen.append(self.seen)
        self.server.script(self)

    do_GET = do_POST = do_DELETE = do_CONNECT = handle_any

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=None, kind="application/json"):
        self.send_response(status)
        for name, value in {"content-type": kind, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def result(self, result=None):
        return {"jsonrpc": "2.0", "id": self.seen.body["id"], "result": result or {}}

    def answer(self, result=None, headers=None):
        """Behaves as a plain server without a GET stream would."""
        if self.command != "POST":
            self.reply(405)
        elif "id" not in self.seen.body or not self.seen.rpc:
            self.reply(202)
        else:
            self.reply(200, self.result(HELLO if self.seen.rpc == "initialize" else result), headers)

    def stream(self, text=""):
        self.reply(200, text.encode(), kind="text/event-stream")

    def event(self, message):
        self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())

    def wait_for_hangup(self):
        self.connection.settimeout(PATIENCE)
        with suppress(ConnectionError):
            self.rfile.read(1)
        self.server.hung_up.set()


@contextmanager
def scripted(script=Handler.answer, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.request_queue_size = 256
    server.server_bind()
    server.server_activate()
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.script, server.seen, server.hung_up = script, [], threading.Event()
    server.origin = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    server.url = f"{server.origin}/mcp"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def refusing_url():
    """A port that is ours, with nothing listening on it."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}/mcp"
