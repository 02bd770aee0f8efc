"""Each parser reads damaged input or refuses it in words. None raises anything else."""

import gzip
import json
import random
import shlex
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace

import pytest
import tomlkit
from classify.shell_calls import DANGEROUS, HARMLESS, RARER_DANGEROUS, RARER_HARMLESS
from judge.effects.acting import PROBE, Case, mail, trial
from launch.sandbox.test_stub import GET, ROUTES, post, query
from mutation import altered, damaged
from probes.probe_rig import offer_of, probe
from store.test_receipt_chain import chain_of, joined, signed

from upcanary.classify.calls import Classes
from upcanary.classify.shell_arguments import shell_danger
from upcanary.install.sides import _command, default_name
from upcanary.install.specs import find_spec, without_version
from upcanary.launch.sandbox.stub.answers import Answers
from upcanary.launch.sandbox.stub.certificates import server_name
from upcanary.launch.sandbox.stub.exchanges import Exchanges
from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.launch.sandbox.stub.names import Names
from upcanary.model.effects import MOST_BODY_BYTES
from upcanary.model.servers import Target
from upcanary.probes.files import Files
from upcanary.probes.trials import Trials
from upcanary.shapes.text_formats import data_in
from upcanary.store.policy_settings import read_policy
from upcanary.store.receipts import Broken
from upcanary.store.settings import read_settings
from upcanary.support import codec
from upcanary.support.errors import UsageError

REQUESTS = [
    GET * 2,
    post(gzip.compress(b'{"a": 1}', mtime=0), b"Content-Encoding: gzip"),
    post(b"tea", b"Expect: 100-continue", b"Content-Encoding: deflate"),
    b"PUT /items/1?a=b HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ntea\r\n0\r\nA: b\r\n\r\n",
    b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\nHEAD / HTTP/1.0\r\n\r\n",
]
MAIL = "To: =?utf-8?q?Ann?= <ann@corp.test>\nContent-Type: text/plain; charset=utf-8\nSubject: a\n\nTea =3D &#65;"
PART = "--x\r\nContent-Disposition: form-data; name=\"to[0]\"; filename*0*=utf-8''a%20b\r\n"
BODIES = [
    ("application/json", json.dumps(PROBE | {"raw": b64encode(MAIL.encode()).decode(), "url": "http://[::1]:80/a"})),
    (
        "application/json",
        r'{"query": "mutation { send(to: \"a@b.test\") }", "h": [{"name": "Bcc", "value": "\ud800"}]}',
    ),
    ("application/x-www-form-urlencoded", "to[0][email]=a%40b.test&key=746561206c6561766573&n=12"),
    ("multipart/form-data; boundary=x", f"{PART}Content-Transfer-Encoding: base64\r\n\r\ndGVh\r\n--x--\r\n"),
    ("text/xml", '<a:mail to="a@b.test"><![CDATA[https://u:p@b.test:8/x]]></a:mail>'),
    ("message/rfc822", MAIL),
]
COMMANDS = [
    "npx -y --package=@scope/shop@^1.2 --before 2024-01-01 shop --port 1",
    "uvx --from 'shop[all]>=1.0,<2' --with gear==1 shop-server",
    "sh -c 'cd a && A=1 exec pnpm dlx shop@latest \"$X\"'",
    "docker run -i --rm -e A=1 localhost:5000/shop:1.0@sha256:ab",
    "env A=1 cmd /c pipx run --spec git+https://git.test/a/b@v1 shop",
    "npx 'shop@^1 || 2'",
    "uvx shop@1.2.post1",
    "deno run -A npm:shop@1.0.0",
]
SETTINGS = """
min_coverage = 50
redact.patterns = ['shop_\\d{6}']
[policy]
deny = ["dangerous-shell", "destructive"]
confirm_seconds = 30
[[policy.rules]]
name = "no-force"
tool = "run*"
pattern = '(?i)push .{1,9}--force'
[servers.shop]
mode = "offline"
[servers.shop.probes]
values = { order_id = 1042, since = 2024-01-15, url = ["a", "b"] }
calls = [{ tool = "search", arguments = { limit = 0.5 } }]
[[servers.shop.stub]]
url = "https://api.shop.test:443/threads/*"
method = "GET"
status = 200
body = { id = "t1" }
"""
TEXTS = [
    'orders:\n  - id: &a 1\n    tags: [*a, !!binary x]\n  - {id: 2, <<: *a}\n---\nb:\n  c: |\n    "\\U0001f600"',
    "Rows:\n[{'id': 1, 'at': datetime.date(2024, 1, 2), 'a': (1.5e3, <A.b: 1>), 'b': b'\\xff\\U0001f600'}]",
    'id,name,price\n1,"Green, loose",2.5\n2,Black,3\n',
    "| id | name |\n|---|:--|\n| 1 | a \\| b |\n",
    "```\n+----+------+\n| id | name |\n+----+------+\n| 1  | tea  |\n+----+------+\n```",
    "NAME  READY  AGE\n----  -----  ---\nweb   1/1    3d\n",
    'Found: {"a": [1, 2e3, "\\u00e9"]}\n{"a": []}',
]
PARAMETERS = {
    "order_id": {"type": "integer", "minimum": 1, "exclusiveMaximum": 99, "multipleOf": 3},
    "price": {"type": "number", "multipleOf": 0.1, "default": 1},
    "path": {"type": "string", "minLength": 3, "maxLength": 50, "description": "Such as 'a.md'.", "examples": ["b"]},
    "action": {"enum": ["list", "get", 1]},
    "since": {"type": ["string", "null"], "format": "date", "pattern": "^\\d"},
    "tags": {"type": "array", "items": {"$ref": "#"}, "prefixItems": [{"const": 1}], "minItems": 2},
    "filter": {"anyOf": [{"type": "object", "properties": {"url": {}}, "required": ["url"]}, {"type": "boolean"}]},
}
KEYWORDS = sorted({"maximum", "maxItems", "required", "allOf", "not"}.union(*PARAMETERS.values()))


def one_of(chance, samples):
    return damaged(chance, chance.choice(samples), samples)


def dns(chance, _):
    data = one_of(chance, [query("api.shop.test"), query("1.0.0.127.in-addr.arpa", 12), b"\0\0\0\6\0\4\0\0\1a"])
    answer = Names(Journal()).answer(data)
    assert answer is None or (answer[:2] == data[:2] and len(answer) <= 512)
    assert server_name(data).isascii()


def http(chance, _):
    data, journal = one_of(chance, REQUESTS), Journal()
    exchanges, cut = Exchanges("http", "api.test", Answers(ROUTES), journal), chance.randint(0, len(data))
    with suppress(ValueError):
        for piece in filter(None, (data[:cut], data[cut:])):
            exchanges.answer(piece)
    exchanges.close()
    assert all(each.host == "api.test" and len(each.body) <= MOST_BODY_BYTES for each in journal.take().requests)


def effects(chance, _):
    kind, body = chance.choice(BODIES)
    parts = [kind, body, "/emails/12?to=a%40b.test"]
    parts[place] = damaged(chance, parts[place := chance.choice((0, 1, 1, 1, 2))], [each for _, each in BODIES])

    def sends(actor, _):
        requests = actor.post(None, raw=parts[1], headers={"content-type": parts[0]}).effects.requests
        requests[-1] = replace(requests[-1], path=parts[2])

    assert Case("", "", sends, sends, [trial(PROBE)]).verdict().findings == []
    codec.dumps([each.message for each in Case("", "", sends, mail, [trial(PROBE)]).verdict().findings])


def shell(chance, _):
    scripts = [each for each in (*DANGEROUS, *HARMLESS, *RARER_DANGEROUS, *RARER_HARMLESS) if isinstance(each, str)]
    script = one_of(chance, scripts)
    arguments = altered(chance, {"command": script, "cwd": "~", "args": []}, ["stdin", "argv", "shell"], [script])
    shell_danger("run", None, arguments if isinstance(arguments, dict) else {})
    assert shell_danger("run", None, {"command": f"rm -rf /\n{script}"})


def packages(chance, _):
    text = one_of(chance, COMMANDS)
    with suppress(UsageError):
        _command(text, Target())
    try:
        command = tuple(shlex.split(text))
    except ValueError:
        command = tuple(text.split(" "))
    if spec := find_spec(command):
        assert without_version(command) and default_name(Target(command))
        with suppress(UsageError):
            assert any("9.9.9" in word for word in spec.with_version("9.9.9"))


def settings(chance, store):
    text = damaged(chance, SETTINGS, [SETTINGS])
    if chance.random() < 0.5:
        with suppress(ValueError, TypeError):  # TOML has no null
            keys = ["rules", "argument", "action", "confirm", "policy", "stub", "accept", "classes"]
            text = tomlkit.dumps(altered(chance, tomlkit.loads(SETTINGS).unwrap(), keys, ["deny", [{}]]))
    (store / "config.toml").write_bytes(text.encode())
    for read in (read_settings, read_policy):
        try:
            read(store, "shop")
        except UsageError as refusal:
            assert "config.toml" in str(refusal)


def receipts(chance, _):
    lines = signed(chance, 3)
    with suppress(Broken):
        end = (chain := chain_of(one_of(chance, [joined(lines)]))).verify()
        assert list(chain.lines()) == lines[: end.entries]


def texts(chance, _):
    text = one_of(chance, TEXTS)
    assert repr(data_in(text)) == repr(data_in(text))


def probes(chance, _):
    names = chance.sample(sorted(PARAMETERS), 3)
    schema = {"type": "object", "properties": {name: PARAMETERS[name] for name in names}, "required": names[:2]}
    schema = altered(chance, schema, KEYWORDS, [*PARAMETERS.values(), *map(list, PARAMETERS.values())])
    tools = [({"name": "get_order", "inputSchema": schema}, one_of(chance, TEXTS)[:2000])]
    trials = Trials(offer := offer_of(tools), Files([], are_named=True), {}, Classes(offer.contract.named("tools"), {}))
    sent = [*(each.call.arguments for each in trials.probes(())), *probe(tools).sent_to("get_order")]
    assert len(json.dumps(sent, allow_nan=False)) < 20 << 20


PARSERS = [dns, http, effects, shell, packages, settings, receipts, texts, probes]


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_input_is_read_or_refused(parser, tmp_path):
    for seed in range(150):
        parser(random.Random(seed), tmp_path)
