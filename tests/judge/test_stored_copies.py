"""A stored answer is abridged and redacted. That must neither make a finding nor hide one."""

import json
import random
import string

import pytest
from harness import structured, text, tool
from in_process import levels

from upcanary.support.limits import STORED_RESPONSE_BYTES

WORDS = ("tea", "jam", "amber", "north", "quiet", "Zoë", "seven", "lamp")
KEYS = ("id", "name", "owner", "size", "tags", "parent", "note", "state", "password", "api_key", "token")
LIMITS = {
    "string": [{"maxLength": 500}, {"minLength": 12}, {"pattern": "^[a-z_0-9A-Z]+$"}, {"enum": [*WORDS]}],
    "integer": [{"maximum": 900}, {"type": "string"}],
    "array": [{"minItems": 4}, {"maxItems": 3}, {"uniqueItems": True}],
    "object": [{"required": ["absent"]}, {"additionalProperties": False, "properties": {}}, {"minProperties": 2}],
    "boolean": [{"const": True}],
}


def secret(rng):
    return "ghp_" + "".join(rng.choices(string.ascii_letters + string.digits, k=36))


def random_schema(rng, depth, kind=None):
    kind = kind or rng.choice(["string", "string", "integer", "boolean", *["object", "array"] * 2 * (depth > 0)])
    if kind == "object":
        return {"type": kind, "properties": {key: random_schema(rng, depth - 1) for key in rng.sample(KEYS, 3)}}
    return {"type": kind} | ({"items": random_schema(rng, depth - 1)} if kind == "array" else {})


def random_value(rng, schema):
    match schema["type"]:
        case "object":
            own = {key: random_value(rng, each) for key, each in schema["properties"].items() if rng.random() < 0.9}
            return own | ({secret(rng): 1} if rng.random() < 0.02 else {})
        case "array":
            return [random_value(rng, schema["items"]) for _ in range(rng.randrange(6))]
        case "string":
            return rng.choice([rng.choice(WORDS), secret(rng), " ".join(rng.choices(WORDS, k=rng.choice([3, 120])))])
    return rng.randrange(1000) if schema["type"] == "integer" else rng.random() < 0.5


def with_limits(rng, schema):
    """The values were made without these, so some of them break one."""
    inner = {"items": with_limits(rng, schema["items"])} if "items" in schema else {}
    if "properties" in schema:
        inner["properties"] = {key: with_limits(rng, each) for key, each in schema["properties"].items()}
    return schema | inner | (rng.choice(LIMITS[schema["type"]]) if rng.random() < 0.4 else {})


def cells(rows):
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return [columns, *([str(row.get(key, "")).replace(",", ";") for key in columns] for row in rows)]


def markdown(rows):
    head, *body = cells(rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))


FORMATS = [
    json.dumps,
    repr,
    markdown,
    lambda rows: json.dumps({"result": json.dumps(rows)}),
    lambda rows: f"Found these:\n{json.dumps(rows, indent=2)}",
    lambda rows: "\n".join(map(json.dumps, rows)),
    lambda rows: "\n".join(",".join(line) for line in cells(rows)),
    lambda rows: (
        "rows:\n" + "".join("  -\n" + "".join(f"    {k}: {json.dumps(v)}\n" for k, v in row.items()) for row in rows)
    ),
    lambda rows: "\n\n".join("\n".join(f"{key}: {value}" for key, value in row.items()) for row in rows),
]


def random_rows(rng, schema, size):
    rows = []
    while size > 0:
        rows.append(random_value(rng, schema) | {"about": " ".join(rng.choices(WORDS, k=rng.choice([2, 300])))})
        size -= len(json.dumps(rows[-1]))
    return rows


def listing_of(row):
    return {"type": "object", "properties": {"rows": {"type": "array", "items": row}}}


def random_server(rng, seed):
    """One tool answers in text and one with a schema. Each has a small answer and one too large to store whole."""
    row, answers, calls = random_schema(rng, 2, "object"), {}, []
    for number, size in enumerate((300, STORED_RESPONSE_BYTES + 4000)):
        rows = random_rows(rng, row, size)
        for name, answer in (
            ("get_text", text(FORMATS[seed % len(FORMATS)](rows))),
            ("get_data", structured({"rows": rows})),
        ):
            answers[f'{name} {{"id": {number}}}'] = answer
            calls.append((name, {"id": number}))
    schema = listing_of(with_limits(rng, row) if rng.random() < 0.7 else row)
    return {"tools": [tool("get_text"), tool("get_data", outputSchema=schema)], "answers": answers}, calls


@pytest.mark.parametrize("seed", range(len(FORMATS)))
def test_a_server_passes_against_its_own_stored_copy(bench, seed):
    script, calls = random_server(random.Random(seed), seed)
    bench.record(script, calls)
    for source in ("traces", "suite"):
        verdict = bench.replay_stored(source, script, strict=True)
        assert set(levels(verdict)) <= {("output-schema-violated", "note")}
        assert all(found["message"].endswith("as in the old version") for found in verdict.findings)
        assert (verdict.exit_code, verdict.report["coverage"]["replayed"]) == (0, len(calls))
    assert "ghp_" not in bench.project.stored()


@pytest.mark.parametrize(
    ("seed", "planted"),
    list(enumerate([{"count": "3"}, {"count": -1}, {"code": "ab"}, {"code": None}, {"extra": True}])),
)
def test_a_violation_deep_in_a_large_answer_is_found(bench, seed, planted):
    rng, good = random.Random(seed), {"count": 3, "code": "abc"}
    row = random_schema(rng, 2, "object")
    rows = [each | {"parts": [good] * 5} for each in random_rows(rng, row, STORED_RESPONSE_BYTES + 4000)]
    limits = {"count": {"type": "integer", "minimum": 0}, "code": {"type": "string", "minLength": 3}}
    part = {"type": "object", "properties": limits, "additionalProperties": False}
    row = with_limits(rng, row) | {"additionalProperties": True}  # so that old violations stand beside the new one
    row["properties"]["parts"] = {"type": "array", "items": part}

    def serving():
        answers = {"get_data": structured({"rows": rows})}
        return {"tools": [tool("get_data", outputSchema=listing_of(row))], "answers": answers}

    bench.record(serving(), [("get_data", {})])
    rows[rng.randrange(len(rows) // 2, len(rows))]["parts"][4] = good | planted
    for source in ("traces", "suite"):
        [found] = [found for found in bench.replay_stored(source, serving()).findings if found["failing"]]
        assert (found["rule"], "parts" in found["path"]) == ("output-schema-violated", True)
