import json
import random

import pytest
from harness import text

from upcanary.judge.answers.shapes import compare_shapes, shown_path
from upcanary.shapes.builder import shape_of
from upcanary.shapes.concealment import without_data
from upcanary.shapes.declared_maps import fold_declared_maps

LOST, RETYPED, VARIES, EMPTY = "response-field-lost", "response-field-retyped", "varies-with-data", "results-went-empty"
ADDED = "response-field-added"


def shape(value):
    return shape_of(text(value)["result"])


def differences(old, new):
    found = compare_shapes(old, new).differences
    return {(each.rule.id, shown_path(each.path).removeprefix("content[0].text")) for each in found}


TABLE = [
    ({"a": 1}, {"a": 2.5}, set()),
    ({"a": 1}, {"b": 1}, {(LOST, ".a"), (ADDED, ".b")}),
    ({"a": {"b": 1}}, {"a": [1]}, {(RETYPED, ".a")}),
    ({"a": None}, {"a": {"b": 1}}, set()),
    ({"a": None, "b": 1}, {"b": 1}, {(LOST, ".a")}),
    ({"a": 1}, {"a": None}, {(EMPTY, ".a")}),
    ([], [{"a": 1}], set()),
    ([{"a": 1}], {"items": [{"a": 1}]}, {(RETYPED, "")}),
    ([{"a": 1}, {"b": 1}], [{"b": 1, "a": 1}], set()),
    ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": "2"}], {(VARIES, "[].a")}),
    ([{"type": "x", "a": 1}, {"type": "y", "a": 1}], [{"type": "x", "a": 1}, {"type": "y"}], {(LOST, "[type=y].a")}),
    ([{"type": "x", "a": 1}, {"type": "y", "b": 1}], [{"type": "x", "a": 1}], set()),
    ([{"role": "admin", "a": 1}], [{"role": "guest", "a": 1}], set()),
    ([{"role": "admin", "a": 1}], [{"role": "guest"}], {(VARIES, "[].a")}),
    ([{"type": "x", "a": 1}], [{"a": 1}], {(LOST, "[].type")}),
    ([{"a": 1}], [{"kind": "x", "a": 1}], {(ADDED, "[].kind")}),
    ({"items": [], "nextCursor": "a", "next_page_token": "b"}, {"items": []}, set()),
    ({"2026-01-01": {"n": 1}}, {"2027-05-06": {"n": 1}}, set()),
    ({"2026-01-01": {"n": 1}}, {"2027-05-06": {}}, {(LOST, ".*.n")}),
    ({"2026-01-01": 1, "total": 1}, {"2026-01-02": 1}, {(LOST, ".total")}),
    ({"a@example.com": 1, "PROJ-12": 1, "src/a.py": 1}, {"b@example.com": 1}, set()),
    ({"U024BE7LH": 1, "cus_NffrFeUfNV2Hib": 1}, {}, {(EMPTY, "")}),
    ({"Makefile": 1, "a.py": 1}, {"b.py": 1}, {(VARIES, "")}),
    ({"ann": {"n": 1}, "bob": {"n": 1}, "cy": {"n": 1}}, {"dee": {"n": 1}}, {(VARIES, "")}),
    ({"source": {"n": 1}, "target": {"n": 1}}, {"source": {"n": 1}}, {(LOST, ".target")}),
    ({"sha256": "a", "ipv4": "b", "address_1": "c"}, {"ipv4": "b"}, {(LOST, ".sha256"), (LOST, ".address_1")}),
    (
        {"a": {"n": 1}, "b": {"n": 1}, "c": {"n": 1}},
        {"a": {"n": 1}, "b": {"n": 1}, "d": {"n": 1}},
        {(LOST, ".c"), (ADDED, ".d")},
    ),
    ({name: {"n": 1} for name in "abcde"}, {name: {"n": 1} for name in "abcd"}, {(VARIES, "")}),
    ({"p50": 1, "p95": 1, "p99": 1}, {"p50": 1, "p95": 1}, {(LOST, ".p99")}),
    ({"node1": 1, "node2": 1}, {"node3": 1}, {(VARIES, "")}),
    ({"+1": 1, "heart": 1}, {"heart": 1}, {(LOST, ".+1")}),
    ({"1.1.0-beta.1": 1, "fe80::1": 1}, {"2.0.0": 1}, set()),
    ({"n": 1, "NextContinuationToken": "a", "paging": {"next": {"after": "b"}}}, {"n": 1}, set()),
    ({"n": 1, "next_run_at": "a"}, {"n": 1}, {(LOST, ".next_run_at")}),
    ({"PATH": "a", "OLDPWD": "b"}, {"PATH": "a"}, set()),
    ('{"a": 1}\n{"a": 2}', '{"a": 3}', set()),
    ('Found 1:\n```json\n{"a": 1, "b": 1}\n```', 'Found 2:\n```json\n{"a": 1}\n```', {(LOST, ".b")}),
    ('{"a": 1}', 'Result: {"a": 1}', {("json-became-prose", "")}),
    ("see note [1]", "no notes", set()),
    ("plain", '{"a": 1}', set()),
    ({"id": 1, "body": '{"a": 1}'}, {"id": 1, "body": "prose"}, set()),
    ({"env": {"PATH": "/opt:/usr/bin", "DEBUG": "1"}}, {"env": {"PATH": "/bin"}}, set()),
    ([{"PATH": "/usr/bin", "HOME": "a"}], [{"PATH": "/usr/bin"}], {(LOST, "[].HOME")}),
    ({"PATH": "/a", "OWNER": "b"}, {"PATH": "/a"}, {(LOST, ".OWNER")}),
]


@pytest.mark.parametrize(("old", "new", "expected"), TABLE)
def test_what_differs(old, new, expected):
    assert differences(shape(old), shape(new)) == expected
    assert {rule for rule, _ in differences(without_data(shape(old)), shape(new))} == {rule for rule, _ in expected}


def test_protocol_keys_are_not_shape():
    dressed = {"content": [{"type": "text", "text": "a", "_meta": {"b": 1}}], "isError": False, "ttlMs": 5, "_meta": {}}
    assert shape_of(dressed) == shape("b")


def test_an_output_schema_can_declare_a_map():
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    schema = {"properties": {"by": {"anyOf": [{"$ref": "#/$defs/C"}, {"type": "null"}]}}, "$defs": {"C": counts}}
    old, new = (fold_declared_maps(shape({"by": {word: 1}}), schema) for word in ("tea", "coffee"))
    assert differences(old, new) == set()


def test_a_committed_shape_holds_no_data():
    value = {"2026-01-01": 1, "people": {name: {"n": 1} for name in ("ann", "bob", "cy")}, "x": [{"type": "merger"}]}
    committed = json.dumps(
        [
            without_data(shape(each))
            for each in (value, {"Jane Doe": 1}, dict.fromkeys(["ann", *"bcde"], 1), "Salary: 1\nBonus: 2")
        ]
    )
    assert not any(word in committed for word in ("2026", "ann", "merger", "Jane", "Salary"))


KEYS = [
    "id",
    "name",
    "password",
    "api_key",
    "items",
    "auth",
    "value",
    "next",
    "2026-01-01",
    "2026-01-02",
    "a/b",
    "PATH",
]
WORDS = ["tea", "x" * 300, "two words " * 40, "postgres://a:hunter22@db", "token=abc123", "{", "é😀"]


def random_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 4 else 4) if depth else 5
    if kind < 4:
        return [None, rng.random() < 0.5, rng.randrange(99), rng.choice(WORDS)][kind]
    if kind == 4:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(9))]
    tag = {"type": rng.choice("abc")} if rng.random() < 0.3 else {}
    return tag | {key: random_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(6))}


def random_result(rng):
    prose = "\n".join(rng.choice(["Size: 1", "Token: abc", "Owner: " + "y" * 400, *WORDS]) for _ in range(60))
    bodies = [json.dumps(random_value(rng)), f"Rows:\n{json.dumps(random_value(rng))}", prose]
    blocks = [{"type": "text", "text": rng.choice(bodies)} for _ in range(rng.randrange(7))]
    return {"content": blocks, "structuredContent": random_value(rng)}


def with_other_values(value, rng):
    if isinstance(value, dict):
        renamed = {key.replace("2026", "2031"): item for key, item in value.items()}
        return {key: item if key == "type" else with_other_values(item, rng) for key, item in renamed.items()}
    if isinstance(value, list):
        return [with_other_values(item, rng) for item in rng.sample(value, len(value)) + value[:2]]
    return {bool: rng.random() < 0.5, int: rng.random(), str: rng.choice(WORDS)}.get(type(value))


@pytest.mark.parametrize("seed", range(150))
def test_shapes_survive_other_values(seed):
    rng = random.Random(seed)
    result = random_result(rng)
    whole = shape_of(result)
    assert differences(whole, whole) == differences(without_data(whole), whole) == set()
    value = random_value(rng)
    assert differences(shape(value), shape(with_other_values(value, rng))) == set()
