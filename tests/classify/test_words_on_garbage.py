"""Whatever a server sends, each judgment gives an answer, and nothing differs from itself."""

import random

from upcanary.classify.arguments import classify_arguments
from upcanary.classify.calls import Classes, default_that_writes
from upcanary.classify.error_causes import outside_cause
from upcanary.classify.poison import gained, signals
from upcanary.classify.tools import Tool
from upcanary.model.calls import Call

PIECES = [*" _-.;'\"([\\\n\0\ud800\u200d\u0130\U000e0041", "get", "and", "run", "query", "select ", "<!--", "401", "A"]
KEYS = ["sql", "query", "action", "command", "code", "path", "fix", "mode", "output", "dry_run", "$out", "", "text"]
SCHEMA_KEYS = ["enum", "const", "default", "description", "anyOf", "$ref", "readOnlyHint", "destructiveHint"]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(7)))


def value(rng, keys, depth=2):
    kind = rng.randrange(5 if depth else 2)
    if kind < 2:
        return text(rng) if kind else rng.choice([None, True, False, 1, 1.5])
    if kind == 2:
        return [value(rng, keys, depth - 1) for _ in range(rng.randrange(3))]
    return {key: value(rng, keys, depth - 1) for key in rng.sample(keys, 3)}


def test_garbage():
    rng = random.Random(5)
    for _ in range(2000):
        name, prose = text(rng), text(rng)
        properties = {key: value(rng, SCHEMA_KEYS) for key in rng.sample(KEYS, 4)}
        schema = rng.choice([{"properties": properties, "required": KEYS}, value(rng, ["properties", "required", "a"])])
        definition = {"name": name, "inputSchema": schema, "annotations": value(rng, SCHEMA_KEYS)}
        definition["description"] = rng.choice([prose, value(rng, KEYS)])
        arguments = {key: value(rng, KEYS) for key in rng.sample(KEYS, 3)}
        if classify_arguments(name, definition, arguments):
            assert Tool(name, definition).kind_of_call(arguments).effect != "read"
        assert default_that_writes(definition, definition, arguments) is None
        call = Call("tools/call", name, {}, None)
        assert Classes({name: definition}, {}).forbidden_by(call, definition) is None
        assert gained("", prose) == signals(prose)
        assert outside_cause(prose, arguments) in (None, "credentials")


def test_depth_is_no_obstacle():
    arguments = {"sql": "DROP TABLE t"}
    for _ in range(5000):
        arguments = {"inner": [arguments]}
    assert classify_arguments("query", None, arguments).effect == "destructive"
    assert outside_cause("HTTP 429", arguments) == "rate-limit"
