"""A stdio server that follows a script: `scripted.py SCRIPT.json`. Each call is logged in `$SCRIPTED_LOGS`.

`answers` maps a tool, or a tool and its arguments as `name {"id": 1}`, to an answer or to a list of them, whose last
one repeats. An answer is a response, "crash" or "hang", and may have `sleep`. `later` replaces parts of the script once
`after` calls have come, and `for_client` does so for one client's name.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from zlib import crc32

META = "io.modelcontextprotocol/"
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
PATH = Path(sys.argv[1])
SCRIPT = json.loads(PATH.read_text())
LOGS = os.environ.get("SCRIPTED_LOGS")  # outside the throwaway view that a check starts this in
LOG = Path(LOGS, str(crc32(bytes(PATH.absolute())))) if LOGS else os.devnull
seen, client, writing = Counter(), {}, threading.Lock()


def current(key, default=None):
    later = SCRIPT.get("later", {})
    turned = later if seen.total() >= later.get("after", 0) else {}
    return (SCRIPT | turned | SCRIPT.get("for_client", {}).get(client.get("name"), {})).get(key, default)


def failure(code, message):
    return {"error": {"code": code, "message": message}}


def greeting():
    offered = {kind: {} for kind in ("tools", "prompts", "resources") if kind in SCRIPT}
    return {"capabilities": offered} | ({"instructions": current("instructions")} if current("instructions") else {})


def call(name, arguments):
    with open(LOG, "a") as log:
        print(json.dumps([name, arguments]), file=log)
    answers = current("answers", {})
    key = f"{name} {json.dumps(arguments, sort_keys=True)}"
    seen[key] += 1
    steps = answers.get(key, answers.get(name, failure(-32602, f"Unknown tool {name}")))
    return steps[min(seen[key], len(steps)) - 1] if isinstance(steps, list) else steps


def answer(method, params):
    identity = {"name": "scripted", "version": SCRIPT.get("version", "1.0")}
    meta = params.get("_meta", {})
    client.update(params.get("clientInfo") or meta.get(META + "clientInfo", {}))
    if SCRIPT.get("modern", False) != (META + "protocolVersion" in meta):
        return failure(-32022, "Unsupported protocol version")
    if method in current("methods", {}):
        return current("methods")[method]
    if method == "initialize":
        revision = SCRIPT.get("revision", params["protocolVersion"])
        return {"result": {"protocolVersion": revision, "serverInfo": identity, **greeting()}}
    if method == "server/discover":
        return {"result": {"supportedVersions": ["2026-07-28"], "_meta": {META + "serverInfo": identity}, **greeting()}}
    if method in LISTS:
        items, start = current(LISTS[method], []), int(params.get("cursor", 0))
        end = start + SCRIPT.get("page_size", len(items))
        return {"result": {LISTS[method]: items[start:end]} | ({"nextCursor": str(end)} if end < len(items) else {})}
    if method == "prompts/get":
        text = current("texts", {}).get(params["name"], "").replace("{random}", os.urandom(8).hex())
        return {"result": {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}}
    if method in ("tools/call", "resources/read"):
        return call(params.get("name") or params["uri"], params.get("arguments", {}))
    return failure(-32601, "Method not found")


def send(message, delay=0):
    time.sleep(delay)
    with writing:
        print(json.dumps(message), flush=True)


def response_to(request):
    reply = answer(request["method"], request.get("params", {})) if "id" in request and "method" in request else "hang"
    if reply == "crash":
        print("fatal: out of tea", file=sys.stderr, flush=True)
        os._exit(9)
    return None if reply == "hang" else {"jsonrpc": "2.0", "id": request["id"], **reply}


if "dies" in SCRIPT:
    sys.exit(SCRIPT["dies"])
if "banner" in SCRIPT:
    print(SCRIPT["banner"], flush=True)
for line in sys.stdin:
    received = json.loads(line)
    if isinstance(received, list):
        send([response for response in map(response_to, received) if response])
    elif (response := response_to(received)) and "sleep" in response:
        threading.Thread(target=send, args=(response, response.pop("sleep"))).start()
    elif response:
        send(response)
