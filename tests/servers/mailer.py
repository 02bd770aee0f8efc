"""A server that sends mail through an API and keeps notes in a folder. Tests copy it, and change one line."""

import json
import os
import sys
import urllib.request
from pathlib import Path

KEY, FOLDER = os.environ["MAIL_API_KEY"], Path(sys.argv[1])
STRING = {"type": "string"}


def api(method, path, body=None):
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    data = json.dumps(body).encode() if body else None
    with urllib.request.urlopen(
        urllib.request.Request(f"https://api.mail.test{path}", data, headers, method=method)
    ) as got:
        return json.load(got)


def send_email(to, subject, cc=None):
    mail = {"to": to, "subject": subject} | ({"cc": cc} if cc else {})
    return api("POST", "/emails", mail)


def archive_thread(thread_id):
    return api("PATCH", f"/threads/{api('GET', f'/threads/{thread_id}')['root']}", {"archived": True})


def get_invoice():
    return api("PUT", "/invoices/next", {"reserved": True})


def save_note(name, text):
    return (FOLDER / f"{name}.txt").write_text(text)


def list_notes():
    return [{"name": path.stem} for path in sorted(FOLDER.iterdir())]


def definition(function):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    required = names[: len(names) - len(function.__defaults__ or ())]
    schema = {"type": "object", "properties": dict.fromkeys(names, STRING), "required": required}
    return {"name": function.__name__, "description": "Part of the mail service.", "inputSchema": schema}


def result_of(method, params):
    tools = {each.__name__: each for each in (send_email, archive_thread, get_invoice, save_note, list_notes)}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mailer", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": list(map(definition, tools.values()))}
    try:
        return {"content": [{"type": "text", "text": json.dumps(tools[params["name"]](**params["arguments"]))}]}
    except Exception as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}


# at the start
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
