import pytest

from upcanary.schemas.validation import MAX_MISFITS, Checker
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded

STRING, NULL = {"type": "string"}, {"type": "null"}
ROW = {"type": "object", "properties": {"id": STRING}, "required": ["id"], "additionalProperties": False}
SELF = {"$ref": "#"}


def messages(schema, value):
    checker = Checker(schema)
    assert checker.problem == ""
    return [violation.message for violation in checker.misfits(value)]


def nested(depth, value):
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (None, 1, []),
        (False, 1, ["the value is not allowed"]),
        (ROW, {"id": "a"}, []),
        (ROW, {"id": 7}, ["id must be string, not number"]),
        ({"items": ROW}, [{"b": "private"}], ["[] has the undeclared key b", "[] lacks the required key id"]),
        ({"additionalProperties": ROW}, {"ada@example.com": {}}, ["* lacks the required key id"]),
        ({"enum": ["a"]}, "private", ["the value is not one of the allowed values"]),
        ({"pattern": "^a"}, "private", ["the value must match ^a"]),
        ({"pattern": r"^\d$"}, "\u0663", [r"the value must match ^\d$"]),
        ({"maxLength": 1}, "private", ["the value must have at most 1 character"]),
        ({"minimum": 1, "exclusiveMinimum": True}, 1, ["the value must be more than 1"]),
        ({"items": [STRING], "additionalItems": False}, ["a", 1], ["[] is not allowed"]),
        ({"oneOf": [STRING, {}]}, "private", ["the value fits more than one branch of oneOf"]),
        (STRING | {"nullable": True}, None, []),
        (STRING | {"format": "email", "contentEncoding": "base64"}, "?", []),
        (STRING | {"$schema": "urn:unknown", "$id": "not a uri", "required": None}, "a", []),
        ({"$ref": "#/$defs/a b", "$defs": {"a b": STRING}}, 1, ["the value must be string, not number"]),
        ({"items": SELF}, nested(199, 1), []),
    ],
)
def test_violations(schema, value, expected):
    assert sorted(messages(schema, value)) == expected


@pytest.mark.parametrize(
    ("one", "other", "values"),
    [
        (ROW, {"anyOf": [NULL, {"$ref": "#/$defs/row"}], "$defs": {"row": ROW}}, [{}, {"id": 1, "b": 2}, 5]),
        (STRING | {"enum": ["a", "b"]}, {"oneOf": [STRING | {"const": "a"}, STRING | {"const": "b"}]}, ["c", 5]),
        ({"minimum": 1}, {"exclusiveMinimum": 0}, [-1]),
    ],
)
def test_signatures_survive_a_respelling(one, other, values):
    for value in values:
        first, second = ({found.signature for found in Checker(schema).misfits(value)} for schema in (one, other))
        assert first == second != set()


def test_signatures_tell_keys_apart_but_not_data():
    checker = Checker({"additionalProperties": {"items": ROW}})
    [first], [second], [third] = map(
        checker.misfits,
        [{"mon": [{"id": "a", "x": 1}]}, {"tue": [{"id": "b"}, {"id": "c", "x": 2}]}, {"mon": [{"id": "a", "y": 1}]}],
    )
    assert first.signature == second.signature != third.signature
    assert second.where == ("tue", 1)


@pytest.mark.parametrize("schema", [[], "text", {"type": "int"}, {"pattern": "("}, {"$ref": "#/nowhere"}])
def test_an_unusable_schema_checks_nothing(schema):
    checker = Checker(schema)
    assert checker.problem
    assert checker.misfits(1) == []


def test_a_file_reference_is_not_read(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    assert "not part of it" in Checker({"$ref": (tmp_path / "schema.json").as_uri()}).problem


def test_json_that_only_the_codec_keeps():
    value = codec.loads(b'{"\\ud800": "\\udc00", "n": [NaN, 1e999, 1.50, 123456789012345678901234567890]}')
    schema = codec.loads(b'{"properties": {"n": {"items": {"type": "number", "minimum": -0.50}}}, "x": "\\ud800"}')
    assert messages(schema, value) == []
    assert messages({"additionalProperties": STRING}, value) == ["* must be string, not array"]


def test_the_count_is_bounded():
    assert len(messages({"items": STRING}, [0] * 5_000)) == MAX_MISFITS


DOUBLING = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)} | {"50": STRING}
CHAIN = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(5_000)} | {"5000": STRING}
RING = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}]} for n in range(95)}
RING["95"] = {"type": "array", "items": {"$ref": "#/$defs/0"}}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (SELF, 1),
        ({"anyOf": [STRING, {"not": SELF}]}, 1),
        ({"$ref": "#/$defs/0", "$defs": DOUBLING}, 1),
        ({"$ref": "#/$defs/0", "$defs": CHAIN}, 1),
        ({"$ref": "#/$defs/0", "$defs": RING}, nested(198, 1)),
        ({"type": "array", "anyOf": [{"items": SELF}, {"items": SELF, "minItems": 1}]}, nested(80, 1)),
        ({"items": {"pattern": r"^(a+)+\1$"}}, ["a" * 40 + "b"] * 1_000),
    ],
)
def test_work_without_end_is_refused(schema, value):
    with pytest.raises(LimitExceeded):
        Checker(schema).misfits(value)
