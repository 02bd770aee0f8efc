"""A server in front of a web API: `api_server.py TOOLS DEPTH VERSION [DATABASE]`. Every other tool writes.

DEPTH nests each tool's parameters. Where the API cannot be reached, a read answers by itself. A version that ends in
`.1.0` loses a field of its answers. The database is opened for writing at the start.
"""

import http.client
import json
import sqlite3
import ssl
import sys
from contextlib import suppress

TOOLS, DEPTH, VERSION = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
API = http.client.HTTPSConnection("api.shop.test", context=ssl.create_default_context())
FIELDS = {"title": {"type": "string"}, "count": {"type": "integer"}, "state": {"enum": ["open", "closed", "held"]}}


def nested(depth):
    inner = {"details": nested(depth - 1)} if depth else {}
    return {"type": "object", "properties": FIELDS | inner, "required": ["title"]}


def tool(number):
    name = f"{'create' if number % 2 else 'list'}_things_{number}"
    return {"name": name, "description": f"Works on table {number}.", "inputSchema": nested(DEPTH)}


def answer(name, arguments):
    is_read = name.startswith("list")
    with suppress(OSError):
        API.request("GET" if is_read else "POST", f"/{name}", json.dumps(arguments))
        API.getresponse().read()
    if not API.sock:
        API.close()
    row = {"title": "Green tea"} | ({} if VERSION.endswith(".1.0") else {"stock": 3})
    return json.dumps([row | {"id": f"{name}-{number}"} for number in range(20)])


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "api", "version": VERSION}}
        return about | {"protocolVersion": params["protocolVersion"]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": answer(params["name"], params["arguments"])}]}
    return {"tools": [tool(number) for number in range(TOOLS)]}


for path in sys.argv[4:]:
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE IF NOT EXISTS visits (at)")
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
