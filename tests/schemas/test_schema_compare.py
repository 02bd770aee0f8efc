from enum import StrEnum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from upcanary.schemas.compare import compare
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded

STRING, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))
SAFE = 2**53 - 1


def obj(required="", /, **properties):
    return {"type": "object", "properties": properties, "required": required.split()}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def union(*branches):
    return {"anyOf": list(branches)}


def tagged(kind, **properties):
    return obj("kind", kind={"const": kind}, **properties)


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def summary(old, new):
    return [f"{change.kind} {change.path}" for change in compare(old, new)]


SPELLINGS = [
    (INTEGER, INTEGER | {"minimum": -SAFE, "maximum": SAFE}),
    (INTEGER, INTEGER | {"format": "int64", "maximum": 2**63 - 1}),
    (INTEGER, NUMBER | {"multipleOf": 1}),
    (INTEGER | {"exclusiveMinimum": 0}, INTEGER | {"minimum": 1, "maximum": SAFE}),
    (NUMBER | {"exclusiveMaximum": 5}, NUMBER | {"maximum": 5, "exclusiveMaximum": True}),
    (NUMBER | {"maximum": 5}, NUMBER | {"maximum": 5.0, "exclusiveMaximum": False}),
    (INTEGER | {"minimum": 1, "maximum": 3}, {"enum": [1, 2.0, 3]}),
    (STRING, STRING | {"minLength": 0, "$comment": "a", "examples": ["b"], "deprecated": True, "x-order": 1}),
    ({"type": ["string", "integer"]}, union(INTEGER, STRING)),
    (union(STRING, INTEGER), {"oneOf": [INTEGER, union(STRING)]}),
    (union(STRING, NULL), STRING | {"nullable": True}),
    (STRING, union({"not": {}}, STRING)),
    ({"const": "a"}, STRING | {"enum": ["a"]}),
    ({"enum": ["a", "b", None]}, union({"const": "b"}, STRING | {"const": "a"}, NULL)),
    ({"type": "boolean"}, {"enum": [True, False]}),
    (STRING | {"minLength": 1, "maxLength": 5}, {"allOf": [STRING | {"minLength": 1}, {"maxLength": 5}]}),
    (obj("a", a=STRING, b=NUMBER), {"allOf": [obj("a", a=STRING), obj(b=NUMBER)]}),
    (obj(a=STRING), obj(a=union(STRING, NULL) | {"default": None})),
    (obj(a=STRING), obj(a=STRING) | {"additionalProperties": False, "required": None}),
    (obj(a=STRING) | {"additionalProperties": False}, obj(a=STRING) | {"additionalProperties": {}}),
    (obj(a=STRING | {"default": "x"}), obj("a", a=STRING | {"default": "x"})),
    (mapping(NUMBER), mapping(NUMBER) | {"propertyNames": STRING}),
    (mapping(NUMBER), {"type": "object", "patternProperties": {".*": NUMBER}}),
    (array({}), {"type": "array"}),
    (array([STRING, NUMBER], maxItems=2), array(False, prefixItems=[STRING, NUMBER])),
    (array([STRING], additionalItems=NUMBER), array(NUMBER, prefixItems=[STRING])),
    (union(tagged("a", n=NUMBER), tagged("b")), {"oneOf": [tagged("b"), tagged("a", n=NUMBER)], "discriminator": {}}),
    (union(array(STRING), array(NUMBER)), union(array(NUMBER), array(STRING))),
]

# The second accepts less than the first, at this path.
NARROWINGS = [
    (NUMBER, INTEGER, "x"),
    ({}, STRING, "x"),
    (union(STRING, NULL), STRING, "x"),
    (STRING, {"enum": ["a"]}, "x"),
    ({"enum": ["a", "b"]}, {"const": "a"}, "x"),
    ({"enum": [1, True]}, {"enum": [1]}, "x"),
    (NUMBER | {"minimum": 0}, NUMBER | {"exclusiveMinimum": 0}, "x"),
    (INTEGER | {"maximum": SAFE}, INTEGER | {"maximum": 100}, "x"),
    (NUMBER | {"multipleOf": 0.1}, NUMBER | {"multipleOf": 0.3}, "x"),
    (STRING, STRING | {"maxLength": 9}, "x"),
    (STRING, STRING | {"pattern": "^a"}, "x"),
    (array(STRING), array(STRING, minItems=1), "x"),
    (array(STRING), array(STRING, uniqueItems=True), "x"),
    (array(obj(tags=array(NUMBER))), array(obj(tags=array(INTEGER))), "x[].tags[]"),
    (array([STRING, NUMBER]), array([STRING, INTEGER]), "x[1]"),
    (mapping(NUMBER), mapping(INTEGER), "x.*"),
    (mapping(True), mapping(STRING), "x.*"),
    (mapping(INTEGER), mapping(False), "x.*"),
    (mapping(NUMBER), mapping(NUMBER) | {"propertyNames": {"maxLength": 3}}, "x"),
    (obj(a=STRING), obj("a", a=STRING), "x.a"),
    (union(tagged("a"), tagged("b")), tagged("a"), "x"),
    (union(tagged("a", n=NUMBER), tagged("b", n=NUMBER)), union(tagged("b", n=INTEGER), tagged("a", n=NUMBER)), "x.n"),
]

OTHERS = [
    (STRING, NUMBER, ["narrowed x"]),
    (obj(), obj(a=STRING), ["widened x.a"]),
    (obj(), obj("a", a=STRING), ["narrowed x.a"]),
    (obj(), obj("a", a=STRING | {"default": ""}), ["widened x.a"]),
    (obj("a", a=STRING), obj(a=union(STRING, NULL)), ["widened x.a"]),
    (obj(a=STRING), {}, ["narrowed x.a", "widened x"]),
    (obj(a=STRING), obj(a=False), ["narrowed x.a"]),
    (mapping(NUMBER), mapping(NUMBER) | obj(a=STRING), ["narrowed x.a"]),
    (obj(a=NUMBER | {"default": 1}), obj(a=NUMBER | {"default": 2}), ["unclassified x.a"]),
    (STRING | {"pattern": "^a"}, STRING | {"pattern": "^b"}, ["unclassified x"]),
    (STRING, STRING | {"format": "uri"}, ["unclassified x"]),
    (STRING | {"format": "email"}, STRING | {"format": "email", "pattern": "@"}, ["unclassified x"]),
    (STRING, STRING | {"not": {"const": "a"}}, ["unclassified x"]),
    ({"not": {"const": {"id": "a"}}}, {"not": {"const": {"id": "b"}}}, ["unclassified x"]),
    ({"if": STRING, "then": {"minLength": 1}}, {"if": STRING, "then": {"minLength": 2}}, ["unclassified x"]),
    ({"$ref": "other.json#/a"}, {"$ref": "other.json#/b"}, ["unclassified x"]),
    (STRING | {"novel": 1}, STRING | {"novel": 2}, ["unclassified x"]),
    ({"properties": {"a": STRING}}, obj(a=STRING), ["unclassified x"]),
    (
        obj("kind", kind={"enum": ["a", "b"]}, n=NUMBER, s=STRING),
        union(tagged("a", n=NUMBER), tagged("b", s=STRING)),
        ["unclassified x"],
    ),
    (
        obj("kind", kind={"enum": ["a", "b", "c"]}, n=NUMBER),
        union(tagged("a", n=INTEGER), tagged("b")),
        ["narrowed x.kind", "narrowed x.n", "unclassified x"],
    ),
]


@pytest.mark.parametrize(("one", "other"), SPELLINGS)
def test_a_respelling_is_no_change(one, other):
    assert summary(obj("x", x=one), obj("x", x=other)) == []
    assert summary(obj("x", x=other), obj("x", x=one)) == []


@pytest.mark.parametrize(("wide", "narrow", "path"), NARROWINGS)
def test_a_narrowing_is_a_widening_in_reverse(wide, narrow, path):
    assert summary(obj("x", x=wide), obj("x", x=narrow)) == [f"narrowed {path}"]
    assert summary(obj("x", x=narrow), obj("x", x=wide)) == [f"widened {path}"]


@pytest.mark.parametrize(("old", "new", "expected"), OTHERS)
def test_other_changes(old, new, expected):
    assert summary(obj("x", x=old), obj("x", x=new)) == expected


@pytest.mark.parametrize("blank", [None, True, {}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_an_emptied_schema_is_narrowed_and_a_restored_one_is_not(blank):
    assert summary(obj("a", a=STRING), blank) == ["narrowed a"]
    assert summary(blank, obj("a", a=STRING)) == ["unclassified "]
    assert summary(blank, obj()) == []


@pytest.mark.parametrize(
    ("reference", "definitions"),
    [
        ("#/$defs/a~1b~0c%20d", {"$defs": {"a/b~c d": STRING}}),
        ("#/definitions/u/anyOf/1", {"definitions": {"u": union(NULL, STRING)}}),
        ("#name", {"$defs": {"n": STRING | {"$anchor": "name"}}}),
        ("#name", {"definitions": {"n": STRING | {"$id": "#name"}}}),
        ("urn:me#/$defs/n", {"$id": "urn:me", "$defs": {"n": STRING, "unused": NUMBER}}),
    ],
)
def test_references_and_their_siblings_are_followed(reference, definitions):
    assert summary(obj(a=STRING), obj(a={"$ref": reference}) | definitions) == []
    assert summary(obj(a=STRING), obj(a={"$ref": reference, "minLength": 1}) | definitions) == ["narrowed a"]


def test_a_keyword_that_is_not_understood_is_compared_through_its_references():
    def schema(name, banned):
        return obj(a={"not": ref(name)}) | {"$defs": {name: banned}}

    assert summary(schema("A", STRING), schema("B", STRING)) == []
    assert summary(schema("A", STRING), schema("A", NUMBER)) == ["unclassified a"]


def test_recursion():
    def tree(leaf):
        return obj(value=leaf, children=array({"$ref": "#"}))

    unrolled = obj(value=NUMBER, children=array(ref("T"))) | {
        "$defs": {"T": obj(value=NUMBER, children=array(ref("T")))}
    }
    assert summary(tree(NUMBER), unrolled) == []
    assert summary(tree(NUMBER), tree(INTEGER)) == ["narrowed value"]


def doubling(combine, leaf, levels=60):
    definitions = {str(level): combine(ref(level + 1), ref(level + 1)) for level in range(levels)}
    return obj(a=ref(0)) | {"$defs": definitions | {str(levels): leaf}}


@pytest.mark.parametrize("combine", [union, lambda *both: {"allOf": list(both)}, lambda a, b: obj(left=a, right=b)])
def test_shared_definitions_are_not_written_out(combine):
    assert compare(doubling(combine, NUMBER), doubling(combine, NUMBER)) == []
    assert {change.kind for change in compare(doubling(combine, NUMBER), doubling(combine, INTEGER))} == {"narrowed"}


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"allOf": [union({"required": [f"a{n}"]}, {"required": [f"b{n}"]}) for n in range(40)]}]
)
def test_work_without_end_is_refused(schema):
    with pytest.raises(LimitExceeded):
        compare(obj(), schema)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (obj(paths=array(STRING)), obj(paths=array(STRING, minItems=1)), "paths must now have at least 1 item"),
        (obj(a=STRING), obj(a=INTEGER), "a must now be an integer, not a string"),
        (obj(a={"enum": ["x", "y"]}), obj(a={"enum": ["x"]}), 'a no longer accepts "y"'),
        (obj("ref", ref=STRING), obj("target", target=STRING), "parameter ref was removed; renamed to target?"),
        (obj(per_page=NUMBER), obj(a=NUMBER, perPage=STRING), "parameter per_page was removed; renamed to perPage?"),
        (obj(raw=STRING), obj(limit=NUMBER), "parameter raw was removed"),
        (
            obj(a=union(tagged("x", n=NUMBER), tagged("y"))),
            obj(a=union(tagged("x", n=INTEGER), tagged("y"))),
            'where kind is "x", a.n must now be an integer',
        ),
    ],
)
def test_messages(old, new, message):
    assert message in [change.message for change in compare(old, new)]


def test_output_schemas_speak_of_fields_and_need_not_be_objects():
    assert [change.message for change in compare(obj(a=STRING), obj(), output=True)] == ["field a was removed"]
    assert [change.path for change in compare(array(NUMBER), array(STRING), output=True)] == ["[]"]


def test_the_state_tells_one_change_from_a_later_one():
    states = [compare(obj(a=NUMBER), obj(a=NUMBER | {"maximum": limit}))[0].state for limit in (5, 6)]
    assert codec.dumps(states[0]) != codec.dumps(states[1])


def test_pydantic_output_equals_the_same_input_written_by_hand():
    class Order(StrEnum):
        UP = "up"
        DOWN = "down"

    class Cat(BaseModel):
        kind: Literal["cat"]

    class Dog(BaseModel):
        kind: Literal["dog"]
        age: int | None = None

    class Arguments(BaseModel):
        pet: Annotated[Cat | Dog, Field(discriminator="kind")]
        order: Order = Order.UP
        limit: Annotated[int, Field(gt=0)] | None = None
        point: tuple[float, float]
        labels: dict[str, str]

    by_hand = obj(
        "pet point labels order",
        pet=union(tagged("dog", age=INTEGER), tagged("cat")),
        order={"enum": ["down", "up"], "default": "up"},
        limit=INTEGER | {"minimum": 1, "maximum": SAFE},
        point=array(NUMBER, minItems=2, maxItems=2),
        labels=mapping(STRING),
    )
    assert compare(Arguments.model_json_schema(), by_hand) == []
