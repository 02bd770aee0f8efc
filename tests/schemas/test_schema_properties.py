"""Seeded random schemas, with the pure-Python jsonschema as the oracle.

The generator stays clear of the stated tolerances: null for an optional property, undeclared keys, defaults, and
branches of a oneOf that overlap.
"""

import contextlib
import copy
from random import Random

import pytest
from jsonschema import Draft202012Validator

from upcanary.judge.contract.inputs import InputChange
from upcanary.schemas.compare import compare
from upcanary.schemas.keywords import WELL_FORMED
from upcanary.schemas.validation import Checker
from upcanary.support.errors import LimitExceeded

SCALARS = [-1, 0, 0.5, 1, 2, 3, 4, "", "a", "b", "ab", "abc", True, False]
SEEDS = range(4)


def some(random, **options):
    return {key: random.choice(values) for key, values in options.items() if random.random() < 0.3}


def random_object(random, depth):
    properties = {name: random_schema(random, depth - 1) for name in "abc"}
    return {"type": "object", "properties": properties, "required": random.sample("abc", random.randrange(3))}


def random_schema(random, depth):
    small = [0, 1, 2, 3]
    match random.randrange(9 if depth > 0 else 4):
        case 0:
            return {"type": "string"} | some(random, minLength=small, maxLength=small, pattern=["^a", "b$"])
        case 1:
            bounds = some(random, minimum=small, exclusiveMinimum=small, maximum=[2.5, 3], multipleOf=[0.5, 2])
            return {"type": random.choice(["integer", "number"])} | bounds
        case 2:
            return {"enum": random.sample(SCALARS, random.randint(1, 4))}
        case 3:
            return {"type": random.sample(["string", "integer", "boolean"], 2)}
        case 4:
            more = some(random, minItems=small, maxItems=small, uniqueItems=[True], prefixItems=[[{"type": "string"}]])
            return {"type": "array", "items": random_schema(random, depth - 1)} | more
        case 5:
            return random_object(random, depth)
        case 6:
            return {"allOf": [random_schema(random, depth - 1), some(random, minimum=small, maxLength=small)]}
        case _:
            return {"anyOf": [random_schema(random, depth - 1) for _ in range(random.randint(1, 3))]}


def random_value(random, schema):
    """Often valid, and often only just invalid."""
    if branches := schema.get("anyOf") or schema.get("allOf", [])[:1]:
        return random_value(random, random.choice(branches))
    if "properties" in schema:
        names = [name for name in "abc" if name in schema["required"] or random.random() < 0.3]
        return {name: random_value(random, schema["properties"][name]) for name in names}
    if "items" in schema:
        return [random_value(random, schema["items"]) for _ in range(random.randrange(4))]
    fitting = [value for value in SCALARS if Draft202012Validator(schema).is_valid(value)]
    return random.choice(fitting if fitting and random.random() < 0.9 else SCALARS)


def subschemas(schema):
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for child in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("allOf", ()), *items):
        yield from subschemas(child)


def mutated(random, schema):
    schema = copy.deepcopy(schema)
    node = random.choice(list(subschemas(schema))[1:])
    previous, other = dict(node), random_schema(random, 1)
    node.clear()
    if random.random() < 0.3 and previous:
        del previous[random.choice(list(previous))]
        node.update(previous)
    else:
        node.update(random.choice([other, {"anyOf": [other, previous]}, previous | other]))
    return schema


def respelled(random, schema):
    schema = copy.deepcopy(schema)
    definitions = {}
    for node in list(subschemas(schema))[:0:-1]:
        random.shuffle(node.get("anyOf", []))
        same, name = dict(node), str(len(definitions))
        definitions[name] = same
        spellings = [same | {"$comment": name}, {"$ref": f"#/$defs/{name}"}, {"allOf": [same]}, {"oneOf": [same]}]
        if "enum" in same:
            spellings.append({"anyOf": [{"const": value} for value in same["enum"]]})
        if isinstance(same.get("type"), list):
            spellings.append({"anyOf": [{"type": kind} for kind in same["type"]]})
        node.clear()
        node.update(random.choice(spellings))
    return schema | {"$defs": definitions}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_schema_equals_itself_and_its_respellings(seed):
    random = Random(seed)
    for _ in range(60):
        schema = random_object(random, 4)
        other = respelled(random, schema)
        assert compare(schema, copy.deepcopy(schema)) == compare(schema, other) == compare(other, schema) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_not_called_narrower_rejects_nothing_and_what_is_rejected_breaks(seed):
    random = Random(seed)
    rejections = 0
    for _ in range(60):
        old = random_object(random, 3)
        new = mutated(random, old)
        harmless = all(change.kind == "widened" for change in compare(old, new))
        change, checker = InputChange("tool", old, new), Checker(new)
        for value in (random_value(random, old) for _ in range(12)):
            fitted, fits = (Draft202012Validator(schema).is_valid(value) for schema in (old, new))
            assert fits == (not checker.misfits(value))
            before = change.rejected
            change.see(value)
            if fitted and not fits:
                rejections += 1
                assert not harmless, (old, new, value)
                assert change.rejected == before + 1
                assert any(found.level == "breaking" and found.calls for found in change.findings())
    assert rejections


KEYWORDS = [*WELL_FORMED, "$ref", "$defs", "$id", "$anchor", "not", "if", "default", "patternProperties", "a"]
KEYWORDS += ["additionalItems", "dependencies", "unevaluatedProperties", "contains"]
ODDITIES = [None, 1e308, float("nan"), float("inf"), 10**400, "\ud800", "#", "#/$defs/a", "#/allOf/0", "object", "("]


def garbage(random, depth):
    match random.randrange(4 if depth else 1):
        case 0:
            return random.choice(random.choice([SCALARS, ODDITIES]))
        case 1:
            return [garbage(random, depth - 1) for _ in range(random.randrange(3))]
        case _:
            return {random.choice(KEYWORDS): garbage(random, depth - 1) for _ in range(random.randrange(4))}


@pytest.mark.parametrize("seed", SEEDS)
def test_garbage_is_judged_or_refused(seed):
    random = Random(seed)
    for _ in range(400):
        old, new = garbage(random, 4), garbage(random, 4)
        if random.random() < 0.5:
            old, new = ({"properties": {"a": schema}, "required": ["a"]} for schema in (old, new))
        with contextlib.suppress(LimitExceeded):
            assert compare(old, copy.deepcopy(old), output=True) == []
            change = InputChange("tool", old, new)
            change.see({"a": garbage(random, 3)}, [("a", 0)])
            change.see(garbage(random, 2))
            assert change.findings()
