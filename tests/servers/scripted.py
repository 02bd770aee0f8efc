"""A server that follows a script. `scripted.py SCRIPT.json` serves stdio, and logs each call in `$SCRIPTED_LOGS`.

`answers` maps a tool, or a tool and its arguments as `name {"id": 1}`, to an answer or to a list of them, whose last
one repeats. An answer is a response, "crash" or "hang", and may have `sleep`. `later` replaces parts of the script once
`after` calls have come, and `for_client` does so for one client's name. `modern` picks the newer era of the protocol.
With `for_modern` both are served, and it replaces parts of the script in the newer one.
`for_extension` does so for a client that offers an extension. `pages` maps cursors, and "first", to responses.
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
LAST_WORDS = "fatal: out of tea"


class Crash(Exception):
    pass


def failure(code, message):
    return {"error": {"code": code, "message": message}}


class Scripted:
    """The state of one process, with no I/O. `log` is given the name and the arguments of each call."""

    def __init__(self, script, log):
        self.script, self.log = script, log
        self.seen, self.client, self.is_modern = Counter(), {}, False
        self.extensions = {}

    def current(self, key, default=None):
        script, later = self.script, self.script.get("later", {})
        turned = later if self.seen.total() >= later.get("after", 0) else {}
        era = script.get("for_modern", {}) if self.is_modern else {}
        for name in self.extensions:
            era = era | script.get("for_extension", {}).get(name, {})
        return (script | turned | era | script.get("for_client", {}).get(self.client.get("name"), {})).get(key, default)

    def greeting(self):
        offered = {kind: {} for kind in ("tools", "prompts", "resources") if kind in self.script}
        instructions = self.current("instructions")
        return {"capabilities": offered} | ({"instructions": instructions} if instructions else {})

    def call(self, name, arguments):
        self.log(name, arguments)
        answers = self.current("answers", {})
        key = f"{name} {json.dumps(arguments, sort_keys=True)}"
        self.seen[key] += 1
        steps = answers.get(key, answers.get(name, failure(-32602, f"Unknown tool {name}")))
        return steps[min(self.seen[key], len(steps)) - 1] if isinstance(steps, list) else steps

    def page(self, kind, start):
        items = self.current(kind, [])
        end = start + self.script.get("page_size", len(items))
        return {kind: items[start:end]} | ({"nextCursor": str(end)} if end < len(items) else {})

    def answer(self, method, params):
        script, meta = self.script, params.get("_meta", {})
        identity = {"name": "scripted", "version": script.get("version", "1.0")}
        self.client.update(params.get("clientInfo") or meta.get(META + "clientInfo", {}))
        capabilities = params.get("capabilities") or meta.get(META + "clientCapabilities", {})
        self.extensions.update(capabilities.get("extensions", {}))
        self.is_modern = META + "protocolVersion" in meta
        if script.get("modern", False) != self.is_modern and "for_modern" not in script:
            return failure(-32022, "Unsupported protocol version")
        if method in self.current("methods", {}):
            return self.current("methods")[method]
        if method == "initialize":
            revision = script.get("revision", params["protocolVersion"])
            return {"result": {"protocolVersion": revision, "serverInfo": identity, **self.greeting()}}
        if method == "server/discover":
            about = {"supportedVersions": ["2026-07-28"], "_meta": {META + "serverInfo": identity}}
            return {"result": about | self.greeting()}
        if method in LISTS and "pages" in script:
            return script["pages"][params.get("cursor", "first")]
        if method in LISTS:
            return {"result": self.page(LISTS[method], int(params.get("cursor", 0)))}
        if method == "prompts/get":
            text = self.current("texts", {}).get(params["name"], "").replace("{random}", os.urandom(8).hex())
            return {"result": {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}}
        if method in ("tools/call", "resources/read"):
            return self.call(params.get("name") or params["uri"], params.get("arguments", {}))
        return failure(-32601, "Method not found")

    def response_to(self, message):
        """The response, or those to a batch, or None if there is to be none. Raises Crash."""
        if isinstance(message, list):
            return [response for response in map(self.response_to, message) if response]
        if "id" not in message or "method" not in message:
            return None
        reply = self.answer(message["method"], message.get("params", {}))
        if reply == "crash":
            raise Crash
        return None if reply == "hang" else {"jsonrpc": "2.0", "id": message["id"], **reply}


def serve_stdio(path):
    script, writing = json.loads(path.read_bytes()), threading.Lock()
    logs = os.environ.get("SCRIPTED_LOGS")  # outside the throwaway view that a check starts this in
    name = script.get("log") or str(crc32(bytes(path.absolute())))  # where there is no view, the path is a copy's

    def log(*call):
        with open(Path(logs, name) if logs else os.devnull, "a") as file:
            print(json.dumps(call), file=file)

    def send(message, delay=0):
        time.sleep(delay)
        with writing:
            print(json.dumps(message), flush=True)

    if "dies" in script:
        sys.exit(script["dies"])
    if "needs" in script and script["needs"] not in os.environ:
        sys.exit(f"{script['needs']} is not set")
    if "banner" in script:
        print(script["banner"], flush=True)
    server = Scripted(script, log)
    for line in sys.stdin.buffer:
        try:
            response = server.response_to(json.loads(line))
        except Crash:
            print(LAST_WORDS, file=sys.stderr, flush=True)
            os._exit(9)
        if response and "sleep" in response:
            threading.Thread(target=send, args=(response, response.pop("sleep"))).start()
        elif response is not None:
            send(response)


if __name__ == "__main__":
    serve_stdio(Path(sys.argv[1]))
