"""An HTTP API on loopback that notes each request, and so shows what a check really sent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Api:
    """`answer(method, path)` gives a status and JSON."""

    def __init__(self):
        self.url, self.requests = "", []
        self.answer = lambda method, path: (200, {"id": 1, "title": "Tea"})


@contextmanager
def serving_api():
    api = Api()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length") or 0))
            api.requests.append(f"{self.command} {self.path}")
            status, value = api.answer(self.command, self.path)
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        api.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield api
        finally:
            server.shutdown()
