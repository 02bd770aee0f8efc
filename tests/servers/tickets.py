"""A client of a ticket API. `tickets.py METHOD PATH` also sends that request at each read, and `-` sends none."""

import json
import os
import sys
import urllib.request


def api(method, path):
    request = urllib.request.Request(os.environ["API_URL"] + path, None if method == "GET" else b"{}", method=method)
    with urllib.request.urlopen(request) as got:
        return json.load(got)


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tickets", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": [{"name": "get_ticket", "description": "Gets a ticket.", "inputSchema": {"type": "object"}}]}
    if method != "tools/call":
        return {}
    if sys.argv[1] != "-":
        api(*sys.argv[1:3])
    return {"content": [{"type": "text", "text": json.dumps(api("GET", "/tickets/1"))}]}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
