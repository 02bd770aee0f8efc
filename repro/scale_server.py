"""The server of `scale_judging.py`: `scale_server.py FOLDER`. It serves files, so that its own work is next to none.

`tools.json` is its list of tools, and `result.json` the result of every call. In a result, `@id` becomes the call's
`id`, and `@now` the time.
"""

import json
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
result = (folder / "result.json").read_bytes()
head, rest = result[:200], memoryview(result)[200:]

for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" not in request:
        continue
    method, params = request["method"], request.get("params") or {}
    if method == "tools/call":
        number = str(params["arguments"]["id"]).encode()
        parts = [head.replace(b"@id", number).replace(b"@now", str(time.time()).encode()), rest]
    elif method == "initialize":
        greeting = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scale", "version": folder.name}}
        parts = [json.dumps(greeting | {"protocolVersion": params["protocolVersion"]}).encode()]
    else:
        parts = [b'{"tools":%s}' % (folder / "tools.json").read_bytes()]
    sys.stdout.buffer.writelines([b'{"jsonrpc":"2.0","id":%d,"result":' % request["id"], *parts, b"}\n"])
    sys.stdout.buffer.flush()
