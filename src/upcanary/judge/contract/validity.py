"""What makes clients drop a tool, or a whole server."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from upcanary.judge import rules
from upcanary.model.reports import Finding
from upcanary.model.servers import Contract
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, member, objects

_LONGEST_NAME = 64
_ITEMS, _LISTED_ITEMS, _ENUM = "inputSchema.items", "inputSchema.items[]", "inputSchema.enum"
# A client that minds one of these refuses every request, whichever tool has it.
_OF_THE_SERVER = (_ITEMS, _LISTED_ITEMS, _ENUM)


def _subschemas(schema: Any) -> Iterator[JsonObject]:
    pending = [schema]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += (inner for key in ("properties", "$defs", "definitions") for inner in member(node, key).values())
            pending += (inner for key in ("anyOf", "oneOf", "allOf") for inner in objects(node.get(key)))
            pending += (node.get("items"), node.get("additionalProperties"))


def _inner_flaws(schema: JsonObject) -> Iterator[tuple[str, str]]:
    types, choices = schema.get("type"), schema.get("enum")
    if "array" in (types if isinstance(types, list) else [types]) and not schema.keys() & {"items", "prefixItems"}:
        yield _ITEMS, "an array in the input schema has no items"
    if isinstance(schema.get("items"), list):
        yield _LISTED_ITEMS, "an array in the input schema has a list under items"
    if isinstance(choices, list) and "" in choices:
        yield _ENUM, "an enum in the input schema has the empty string"


def _flaws_of(tool: JsonObject, is_modern: bool, over_http: bool) -> Iterator[tuple[str, str]]:
    name, schema, output = tool.get("name"), tool.get("inputSchema"), tool.get("outputSchema")
    if not isinstance(name, str) or not name:
        yield "name", "the tool has no name"
    elif len(name) > _LONGEST_NAME:
        yield "name", f"the name is longer than {_LONGEST_NAME} characters"
    if not isinstance(schema, dict) or schema.get("type") != "object":
        yield "inputSchema.type", 'the root of the input schema does not have the type "object"'
    if isinstance(schema, dict):
        for combinator in ("allOf", "anyOf", "oneOf"):
            if combinator in schema:
                yield f"inputSchema.{combinator}", f"the input schema has {combinator} at its root"
    for inner in _subschemas(schema):
        yield from _inner_flaws(inner)
    if output is not None and not is_modern and not (isinstance(output, dict) and output.get("type") == "object"):
        yield "outputSchema.type", 'the root of the output schema does not have the type "object"'
    if is_modern and over_http and b'"x-mcp-header"' in codec.dumps(schema):
        from mcp.shared.inbound import find_invalid_x_mcp_header

        if cause := find_invalid_x_mcp_header(schema):
            yield "x-mcp-header", cause


def _flaws(contract: Contract, is_modern: bool, over_http: bool) -> dict[tuple[str, str], str]:
    tools = contract.listings.get("tools", [])
    flaws = {(str(t.get("name")), path): text for t in tools for path, text in _flaws_of(t, is_modern, over_http)}
    counts = Counter(str(tool.get("name")) for tool in tools)
    return flaws | {(name, "duplicate"): "two tools have this name" for name, count in counts.items() if count > 1}


def invalid_definitions(old: Contract, new: Contract, *, is_modern: bool, over_http: bool) -> Iterator[Finding]:
    flaws = _flaws(new, is_modern, over_http)
    inherited = _flaws(old, is_modern, over_http) if flaws else {}
    of_the_server = {path for _, path in inherited if path in _OF_THE_SERVER}
    for (name, path), text in flaws.items():
        if (name, path) in inherited or path in of_the_server:
            yield rules.DEFINITION_INVALID.finding(name, text, path=path).inherited(", as in the old version")
        elif "tools" not in old.listings:
            yield rules.DEFINITION_INVALID.finding(name, f"{text}; it may have before", path=path, level="warning")
        else:
            yield rules.DEFINITION_INVALID.finding(name, text, path=path, state=text)
