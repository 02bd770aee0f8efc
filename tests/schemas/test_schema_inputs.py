import subprocess
import sys

import pytest

from upcanary.judge.contract.inputs import InputChange

STRING, INTEGER, NUMBER = ({"type": name} for name in ("string", "integer", "number"))
CLOSED = {"additionalProperties": False}


def obj(required="", /, **properties):
    return {"type": "object", "properties": properties, "required": required.split()}


def tagged(kind, **properties):
    return obj("kind", kind={"const": kind}, **properties)


def judged(old, new, calls, hidden=()):
    change = InputChange("tool", old, new)
    for arguments in calls:
        change.see(arguments, hidden)
    return change


def summary(change):
    return [(found.rule.id, found.path, found.calls) for found in change.findings()]


RESPELLED = [("schema-respelled", "", 0)]
TREE = {"child": {"$ref": "#"}}


@pytest.mark.parametrize(
    ("old", "new", "calls", "expected", "rejected"),
    [
        (obj(a=STRING), obj(a=STRING) | CLOSED, [{"a": "x"}], RESPELLED, 0),
        (obj(a=STRING), obj(a=STRING) | CLOSED, [{"b": 1}, {}], [("arguments-rejected", "b", 1)], 1),
        (obj(a=STRING), obj(a=STRING) | CLOSED, [{"a": 1, "b": 1}], RESPELLED, 0),
        (obj(a={"type": ["string", "null"]}), obj(a=STRING), [{"a": None}], [("arguments-rejected", "a", 1)], 1),
        (obj(), obj(a=STRING), [{"a": 1}], [("input-widened", "a", 0), ("arguments-rejected", "a", 1)], 1),
        (obj(), obj("a", a=STRING), [None, {"a": "x"}], [("input-narrowed", "a", 1)], 1),
        (obj(), obj("a", a=STRING | {"default": None}), [{}], [("input-widened", "a", 0)], 0),
        (obj(a=STRING), obj(), [{"a": "x"}, {}], [("input-narrowed", "a", 1)], 1),
        (obj(a=STRING), obj() | CLOSED, [{"a": "x"}], [("input-narrowed", "a", 1)], 1),
        (obj(a=NUMBER), obj(a=INTEGER), [{"a": "was wrong already"}], [("input-narrowed", "a", 0)], 0),
        (
            obj(a=NUMBER, b=NUMBER),
            obj(a=INTEGER, b=INTEGER),
            [{"a": 0.5, "b": 1}],
            [("input-narrowed", "a", 1), ("input-narrowed", "b", 0)],
            1,
        ),
        (
            obj(rows={"type": "array", "items": obj()}),
            obj(rows={"type": "array", "items": obj("n", n=NUMBER | {"default": 0})}),
            [{"rows": [{}] * 2_000}],
            [("input-widened", "rows[].n", 0)],
            0,
        ),
        (obj(a=STRING, **TREE), obj(**TREE), [{"child": {"child": {"a": "x"}}}], [("input-narrowed", "a", 1)], 1),
        (
            obj(p={"anyOf": [tagged("x", n=NUMBER), tagged("y", n=NUMBER)]}),
            obj(p={"anyOf": [tagged("x"), tagged("y", n=NUMBER)]}),
            [{"p": {"kind": "x", "n": 1}}, {"p": {"kind": "y", "n": 1}}],
            [("input-narrowed", "p.n", 1)],
            1,
        ),
        (
            obj(p={"anyOf": [tagged("x"), tagged("y"), tagged("z")]}),
            obj(p={"anyOf": [tagged("x"), tagged("y")]}),
            [{"p": {"kind": "x"}}, {"p": {"kind": "z"}}],
            [("input-narrowed", "p", 1)],
            1,
        ),
        (
            obj(a=NUMBER),
            obj(a=INTEGER | {"pattern": "("}),
            [{"a": 1}],
            [("input-narrowed", "a", 1), ("schema-unclassified", "", 0)],
            0,
        ),
    ],
)
def test_findings(old, new, calls, expected, rejected):
    change = judged(old, new, calls)
    assert (summary(change), change.rejected) == (expected, rejected)


@pytest.mark.parametrize(
    ("new", "calls"),
    [
        (obj(key=STRING | {"minLength": 8}), 0),
        (obj(key={"anyOf": [STRING | {"pattern": "^k"}, NUMBER]}), 0),
        (obj(key=NUMBER), 1),
        (obj(), 1),
    ],
)
def test_of_a_hidden_value_only_presence_and_type_count(new, calls):
    assert summary(judged(obj(key=STRING), new, [{"key": ""}], [("key",)]))[0] == ("input-narrowed", "key", calls)


@pytest.mark.parametrize(
    ("values", "ending"),
    [
        ([], ""),
        ([1], "; your 1 call is not affected"),
        ([1, 2, 3], "; none of your 3 calls is affected"),
        ([1, 2, 0.5], "; 1 of your 3 calls is affected"),
        ([1, 1.5, 0.5], "; 2 of your 3 calls are affected"),
    ],
)
def test_the_message_counts_the_calls(values, ending):
    [found] = judged(obj(a=NUMBER), obj(a=INTEGER), [{"a": value} for value in values]).findings()
    assert found.message == f"a must now be an integer{ending}"


def test_order_changes_nothing_and_calls_change_no_fingerprint():
    calls = [{"a": 2.5}, {"a": 10.25}, {"a": 1.5}]
    forward, backward, unseen = (
        judged(obj(a=NUMBER), obj(a=INTEGER), seen).findings() for seen in (calls, calls[::-1], [])
    )
    assert forward == backward
    assert forward[0].example == '{"a": 1.5}'
    assert forward[0].fingerprint == unseen[0].fingerprint


def test_the_validator_is_not_loaded_until_a_call_is_seen():
    program = (
        "import sys; from upcanary.judge.contract.inputs import InputChange;"
        "InputChange('tool', {}, {'required': ['a']}).findings(); print('jsonschema_rs' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
