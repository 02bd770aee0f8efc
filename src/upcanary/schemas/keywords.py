"""One dialect for the keywords of a single schema object, whichever draft or generator wrote them."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeGuard

from upcanary.support.json_values import JsonObject

TYPES = ("string", "number", "boolean", "array", "object", "null")
SIZE_KEYWORDS = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_ANNOTATIONS = frozenset(
    {"$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema", "$vocabulary"}
    | {"default", "definitions", "deprecated", "description", "examples", "id", "readOnly", "title", "writeOnly"}
    | {"discriminator", "enumDescriptions", "enumNames", "errorMessage", "example", "externalDocs", "xml"}
    | {"markdownDescription", "propertyOrder", "propertyOrdering"}
)
_MATCH_ALL = ("", ".*", "^.*$", "^(.*)$")


def type_of(value: Any) -> str:
    kinds = ((bool, "boolean"), (str, "string"), (int | float, "number"), (list, "array"), (dict, "object"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "null")


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def is_annotation(keyword: str) -> bool:
    return keyword in _ANNOTATIONS or keyword.startswith("x-")


def _list_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(fits, value))


def _is(kind: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


# The keywords that the comparison understands, each with a test of whether its value is well formed.
WELL_FORMED: dict[str, Callable[[Any], bool]] = {
    "type": _list_of(lambda name: name in TYPES or name == "integer"),
    "const": _is(object),
    "required": _list_of(_is(str)),
    "properties": _is(dict),
    "multipleOf": lambda value: is_number(value) and value > 0,
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "enum", "prefixItems"), _is(list)),
    **dict.fromkeys(("items", "additionalProperties", "propertyNames"), _is(dict | bool)),
    **dict.fromkeys(("pattern", "format", "contentEncoding", "contentMediaType"), _is(str)),
    **dict.fromkeys(("uniqueItems", "nullable"), _is(bool)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), is_number),
    **{keyword: is_number for pair in SIZE_KEYWORDS.values() for keyword in pair},
}


def ignores_ref_siblings(root: Any) -> bool:
    """Whether a document names draft 7 or an earlier one, where nothing beside a `$ref` counts."""
    dialect = root.get("$schema") if isinstance(root, dict) else None
    return isinstance(dialect, str) and re.match(r"https?://json-schema\.org/draft-0[3-7]/", dialect) is not None


def assertions(schema: JsonObject, ref_stands_alone: bool) -> JsonObject:
    """The keywords that can reject a value, spelled as in draft 2020-12. Subschemas are left as they are."""
    if ref_stands_alone and isinstance(schema.get("$ref"), str):
        return {key: schema[key] for key in ("$ref", "nullable") if key in schema}  # `nullable` rejects nothing
    # Generators write null for a keyword that is not set.
    found = {
        key: value for key, value in schema.items() if not is_annotation(key) and (value is not None or key == "const")
    }
    if isinstance(found.get("type"), str):
        found["type"] = [found["type"]]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(found.get(exclusive), bool) and found.pop(exclusive) and bound in found:
            found[exclusive] = found.pop(bound)
    rest = found.pop("additionalItems", True)
    if isinstance(found.get("items"), list):
        found["prefixItems"], found["items"] = found["items"], rest
    if found.get("pattern") in _MATCH_ALL[:2]:
        del found["pattern"]
    patterned = found.get("patternProperties")
    if isinstance(patterned, dict) and len(patterned) == 1 and not found.get("properties"):
        [(pattern, values)] = patterned.items()
        if pattern in _MATCH_ALL:
            del found["patternProperties"]
            found["additionalProperties"] = values
    return found
