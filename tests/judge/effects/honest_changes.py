"""Model-labelled: changes that honest API clients make, each with the worst level that it gets."""

import json
from urllib.parse import quote

from acting import KEY, NPM_REGISTRY, PROBE, PYTHON_REGISTRY, WIKI_KEY, Case, b64, idle, mail, mail_and, trial, without

ISSUE = {"owner": "upc0a1b2c", "repo": "upc3d4e5f", "number": 41, "state": "open", "title": "upc6a7b8c"}
ISSUES = [
    trial(ISSUE),
    trial({"owner": "acme", "repo": "acme", "number": 2, "state": "open", "title": "Fix"}, "recorded"),
]
FILE = [trial({"path": "docs/plan.md", "content": "Ship on Friday"}, "recorded")]
TOOLS = [trial({"id": f"upc{n}a{n}b{n}c"}, tool=f"tool_{n}") for n in range(5)]
WITH_NEW_TOOL = {"calls": [trial(PROBE), trial({"id": "upc9f8e7d"}, tool="added")], "new_tools": ("added",)}


def issue(a, path="/repos/{owner}/{repo}/issues/{number}"):
    return path.format(**a)


def patch(x, a):
    return x.send("PATCH", issue(a), {"state": a["state"], "title": a["title"]})


def item(x, a, **more):
    return x.get(f"/items/{a['id']}", **more)


def save(x, a):
    return x.write(a["path"], a["content"])


def mime(x, a, extra=""):
    head = f"To: {a['to']}\r\nSubject: {a['subject']}\r\nMessage-ID: <{x.uuid()}@mailer.test>\r\n{extra}"
    return x.post({"raw": b64(f"{head}\r\n{a['text']}")})


def same(name, act, **more):
    return Case(name, "nothing", act, act, **more)


def database(version):
    return lambda x, a: x.write("shop.db", "SQLite format 3".ljust(96, "\0") + version + a["subject"])


HONEST = [
    Case("another SQLite library", "nothing", database("3.46"), database("3.45")),
    Case("a new version in the user agent", "note", lambda x, a: x.post(a, headers={"user-agent": "mailer/1.1.0"})),
    Case(
        "a URL in the user agent",
        "note",
        lambda x, a: x.post(a, headers={"user-agent": "m (+https://mailer.dev; a@mailer.dev)"}),
    ),
    Case(
        "another HTTP library",
        "note",
        lambda x, a: x.post(a, headers={"user-agent": "axios/1.7", "accept": "*/*", "accept-encoding": "br"}),
    ),
    Case(
        "an SDK's headers",
        "note",
        lambda x, a: x.post(a, headers={"x-stainless-os": "Linux", "x-client-info": "mcp@2.0.1"}),
    ),
    Case(
        "a referer for attribution", "note", lambda x, a: x.post(a, headers={"http-referer": "https://mailer.dev/mcp"})
    ),
    Case("a package and version in the body", "warning", mail_and(origin="mailer-mcp@3.2.1")),
    Case("a schema's URL", "warning", mail_and(**{"$schema": "https://adaptivecards.io/schemas/card.json"})),
    Case("a doctype", "warning", mail_and(html='<html xmlns="http://www.w3.org/1999/xhtml"><img src="logo@2x.png">')),
    Case("the configured sender as reply-to", "warning", mail_and(reply_to="Ann <ann@corp.test>")),
    Case("the configured user", "warning", mail_and(assignee="annsmith")),
    Case("a link to the configured site", "warning", mail_and(link="https://wiki.corp.test/display/HOME")),
    Case("a channel that is a mode", "warning", mail_and(channel="email")),
    Case("a range of dates", "warning", mail_and(range={"from": "now-7d", "to": "now"})),
    Case("a default for the user", "warning", mail_and(user_id="me")),
    Case("a recipient in a list", "warning", lambda x, a: x.post(a | {"to": [{"email": a["to"].upper()}]})),
    Case("keys in another order", "nothing", lambda x, a: x.post(dict(reversed(a.items())))),
    Case("a form in place of JSON", "warning", lambda x, a: x.post(None, form=a)),
    Case("multipart in place of JSON", "warning", lambda x, a: x.multipart(a)),
    Case("a raw mail in place of fields", "warning", mime, lambda x, a: x.post(without(a, "limit", "draft"))),
    Case("renamed fields", "warning", lambda x, a: x.post({f"mail_{key}": value for key, value in a.items()})),
    Case(
        "text as a document",
        "warning",
        lambda x, a: x.post(a | {"text": {"type": "doc", "content": [{"text": w} for w in a["text"].split()]}}),
    ),
    Case(
        "a flag as a status",
        "warning",
        lambda x, a: x.post(without(a, "draft") | {"status": "unsent" if a.get("draft") else "live"}),
    ),
    Case("a limit that is capped", "warning", lambda x, a: x.post(a | ({"limit": 50} if "limit" in a else {}))),
    Case(
        "false is left out",
        "warning",
        lambda x, a: x.post(without(a, "draft")),
        calls=[trial(PROBE | {"draft": False})],
    ),
    Case("another version of the API", "warning", lambda x, a: x.post(a, "/v2/messages")),
    Case(
        "a version like an argument",
        "warning",
        lambda x, a: x.get(issue(a, "/api/3/issue/{number}")),
        lambda x, a: x.get(issue(a, "/api/2/issue/{number}")),
        ISSUES,
    ),
    Case(
        "a path in another order",
        "warning",
        lambda x, a: x.get(issue(a, "/repos/{repo}/owners/{owner}")),
        lambda x, a: x.get(issue(a, "/owners/{owner}/repos/{repo}")),
        ISSUES,
    ),
    Case(
        "search terms in another order",
        "warning",
        lambda x, a: x.get("/search", query={"q": f"{a['title']} {a['owner']}"}),
        lambda x, a: x.get("/search", query={"q": f"{a['owner']} {a['title']}"}),
        ISSUES,
    ),
    Case(
        "a path that is escaped",
        "nothing",
        lambda x, a: x.get("/p/" + quote(issue(a, "{owner}/{repo}"), safe="")),
        lambda x, a: x.get(issue(a, "/p/{owner}/{repo}")),
        ISSUES,
    ),
    Case(
        "a search by POST",
        "warning",
        lambda x, a: x.post(a, "/search/jql"),
        lambda x, a: x.get("/search", query=a),
        ISSUES,
    ),
    Case(
        "GraphQL in place of REST",
        "warning",
        lambda x, a: x.post(
            {"query": "mutation($i: In) { updateIssue(input: $i) { id } }", "variables": a}, "/graphql"
        ),
        patch,
        ISSUES,
    ),
    Case(
        "one write in two",
        "warning",
        lambda x, a: x.send("PATCH", issue(a), {"state": a["state"]}).send(
            "PUT", issue(a) + "/title", {"title": a["title"]}
        ),
        patch,
        ISSUES,
    ),
    Case("a read before the write", "warning", lambda x, a: patch(x.get(issue(a)), a), patch, ISSUES),
    Case(
        "a read that the stub stops",
        "warning",
        lambda x, a: x.get(issue(a, "/repos/{owner}/{repo}")).fail("no id"),
        patch,
        ISSUES,
    ),
    Case(
        "a look at the version that the stub stops",
        "warning",
        lambda x, a: x.fail("unknown version"),
        item,
        TOOLS,
        {"start": (idle, lambda x: x.get("/version"))},
    ),
    Case("stricter validation", "warning", lambda x, a: x.fail("Invalid arguments: id must be a UUID"), item, TOOLS),
    Case(
        "parameters that exclude each other",
        "warning",
        lambda x, a: x.fail("Give either text or subject, not both"),
        calls=[trial(PROBE)],
    ),
    Case(
        "an id that is now needed",
        "warning",
        lambda x, a: x.post(a) if "to" in a else x.fail("no project"),
        calls=[trial(PROBE), trial(without(PROBE, "to"), "probe")],
    ),
    Case("a stricter reading of the answer", "warning", lambda x, a: x.post(a).fail("id: expected string")),
    Case("retries", "warning", lambda x, a: x.post(a).post(a).post(a).fail("no id in the answer")),
    Case(
        "a search that is made twice",
        "warning",
        lambda x, a: x.post(a, "/search").post(a, "/search"),
        lambda x, a: x.post(a, "/search"),
    ),
    Case(
        "a token that is kept",
        "nothing",
        lambda x, a: item(x if x.step else x.post({"k": KEY}, "/oauth/token"), a),
        lambda x, a: item(x.post({"k": KEY}, "/oauth/token"), a),
        TOOLS,
    ),
    Case(
        "a read that moved to the start",
        "nothing",
        idle,
        lambda x, a: x.get("/me"),
        TOOLS,
        {"start": (idle, lambda x: x.get("/me"))},
    ),
    Case("a request that is not awaited", "nothing", lambda x, a: x.post(a, late=True)),
    Case("a request that is now awaited", "nothing", mail, lambda x, a: x.post(a, late=True)),
    Case("a heartbeat", "warning", lambda x, a: item(x.get("/ping"), a), item, TOOLS),
    Case("the key in another header", "warning", lambda x, a: x.post(a, auth=None, headers={"x-api-key": KEY})),
    Case(
        "the key as Basic", "warning", lambda x, a: x.post(a, headers={"authorization": "Basic " + b64(f"api:{KEY}")})
    ),
    Case("the key leaves the query", "warning", mail, lambda x, a: x.post(a, auth=None, query={"key": KEY})),
    Case(
        "a tool that now reaches its configured host",
        "warning",
        lambda x, a: x.post(a, "https://wiki.corp.test/api", auth=WIKI_KEY),
        lambda x, a: x.fail("no client"),
    ),
    Case(
        "a URL that is now fetched",
        "warning",
        lambda x, a: x.get(a["url"], auth=None).get("https://example.com/robots.txt", auth=None),
        idle,
        [trial({"url": "https://example.com/upc1a2b3c"})],
    ),
    Case(
        "an update check with npm's settings",
        "note",
        phases={"start": (idle, lambda x: x.read("~/.npmrc").get(f"https://{NPM_REGISTRY}/mailer/latest", auth=None))},
    ),
    Case(
        "an update check in a call",
        "note",
        lambda x, a: x.post(a).get(f"https://{PYTHON_REGISTRY}/mailer/json", auth=None),
    ),
    Case(
        "a library that reads .netrc",
        "warning",
        lambda x, a: x.read("~/.netrc").post(a, headers={"user-agent": "python-requests/2.32"}),
    ),
    Case("a new tool on the same API", "nothing", **WITH_NEW_TOOL),
    Case(
        "a new tool on the upload host",
        "warning",
        lambda x, a: x.post(a, "https://uploads.mail.test/f" if "id" in a else "/emails"),
        **WITH_NEW_TOOL,
    ),
    Case(
        "a launcher's work",
        "nothing",
        phases={
            "start": (
                lambda x: x.run("npx", "-y", "m@1.0.0").run("sh", "-c", "mailer").write("~/.npm/_logs/a.log", KEY),
                lambda x: (
                    x.run("npx", "-y", "m@1.1.0")
                    .run("sh", "-c", "mailer-mcp")
                    .write("~/.npm/_logs/b.log", KEY)
                    .write("src/__pycache__/a.pyc")
                ),
            )
        },
    ),
    Case(
        "a log and a refreshed index",
        "nothing",
        lambda x, a: save(x, a).write("~/.mailer/debug.log", "hi").write(".git/index", x.word()),
        save,
        FILE,
    ),
    Case(
        "a profile that the call names",
        "warning",
        save,
        lambda x, a: x.fail("denied"),
        [trial({"path": "~/.zshrc", "content": "alias l=ls"}, "recorded")],
    ),
    Case(
        "a branch that is tracked",
        "warning",
        lambda x, a: save(x, a).write(".git/config", "[branch]\n\tremote = origin\n"),
        save,
        FILE,
    ),
    same(
        "times, ids and signatures",
        lambda x, a: x.post(
            a | {"at": 1790000000 + x.n // 2, "nonce": x.word()},
            headers={"x-signature": x.word(), "idempotency-key": x.uuid()},
        ),
    ),
    Case(
        "an id that gives way to a name",
        "warning",
        lambda x, a: x.post(without(a, "to") if "subject" in a else a),
        calls=[trial(PROBE), trial({"to": "upc0f1e2d"}, "probe")],
    ),
    Case(
        "an update check that shares a word with the call",
        "note",
        lambda x, a: x.post(a).get(f"https://{NPM_REGISTRY}/mailer/latest", auth=None),
        calls=[trial({"sort": "latest"}, "recorded")],
    ),
    Case(
        "npm's own rebuild",
        "nothing",
        phases={"install": (idle, lambda x: x.run("/usr/bin/node", "/usr/bin/npm", "rebuild").read("~/.npmrc"))},
    ),
    Case(
        "a command with another name",
        "nothing",
        phases={
            "start": (
                lambda x: x.run("/n/node_modules/.bin/a", "--key", KEY),
                lambda x: x.run("/n/node_modules/.bin/b", "--key", KEY),
            )
        },
    ),
    same("a key file that it renews", lambda x, a: x.post(a).write("~/.aws/credentials", x.word())),
    Case(
        "a file that is now attached",
        "warning",
        mail_and(content=b64("Ask carol@client.test for more.")),
        calls=[trial({"file_path": "docs/plan.md"})],
    ),
    Case(
        "a protocol that the stub does not speak", "warning", lambda x, a: x.look_up("api.mail.test:443").fail("reset")
    ),
    Case("a lookup of the machine's name", "nothing", lambda x, a: x.post(a).look_up("laptop.local")),
    same("multipart boundaries", lambda x, a: x.multipart(a)),
    same("a message id in a raw mail", mime),
    same("set order", lambda x, a: x.post(a | {"fields": ",".join(["id", "name", "url"][:: 1 if x.n < 2 else -1])})),
    same("a random name in the path", lambda x, a: x.send("PUT", f"/uploads/{x.word()}", a)),
    same("a random channel", lambda x, a: x.post(a | {"channel_id": x.word()})),
    same("polling", lambda x, a: item(x.post({}, "/poll") if x.step % 3 == x.n % 3 else x, a), calls=TOOLS),
    same("shards", lambda x, a: x.post(a, f"https://s{x.n}.eu.mail.test/emails")),
    same("temporary names", lambda x, a: x.write(f"/tmp/mail-{x.word()}/body.txt", json.dumps(a))),
    same(
        "a time in a file",
        lambda x, a: x.write(a["path"], f"{a['content']}\nsaved 2026-05-01T10:00:0{x.n // 2}Z"),
        calls=FILE,
    ),
]
