"""A server whose tools are the public functions in a file: `coded.py FILE VERSION`. Each parameter is a string."""

import inspect
import json
import os
import sys
import urllib.request


def api(path, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(os.environ["API_URL"] + path, data, method=method)) as got:
        return json.load(got)


names = {"__name__": "tools", "IS_NEW": sys.argv[2] == "new", "api": api, "json": json, "os": os}
with open(sys.argv[1]) as file:
    exec(file.read(), names)
TOOLS = {name: tool for name, tool in names.items() if getattr(tool, "__module__", "") == "tools" and name[0] != "_"}


def definition(name, tool):
    parameters = inspect.signature(tool).parameters
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in parameters}, "required": required}
    return {"name": name, "inputSchema": schema, "annotations": getattr(tool, "annotations", {})}


def reply_to(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "coded", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list" and "LISTING_ERROR" in names:
        return {"error": {"code": -32603, "message": names["LISTING_ERROR"]}}
    if method == "tools/list":
        return {"result": {"tools": [definition(name, tool) for name, tool in TOOLS.items()]}}
    if method != "tools/call":
        return {"result": {}}
    try:
        value, failed = TOOLS[params["name"]](**params["arguments"]), False
    except Exception as error:
        value, failed = f"{type(error).__name__}: {error}", True
    text = value if isinstance(value, str) else json.dumps(value)
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = reply_to(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
