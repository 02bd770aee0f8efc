"""Where an output schema declares a map, its keys are data even if they look like names."""

from typing import Any

from upcanary.schemas.references import Resolver
from upcanary.shapes.builder import Shape, steps, union
from upcanary.support.json_values import JsonObject, member

_LONGEST_CHAIN = 8


def _plain(schema: Any, resolver: Resolver) -> JsonObject:
    """The schema behind references and `X | null`."""
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(schema, dict):
            break
        if "$ref" in schema:
            schema = resolver.resolve(schema["$ref"])
        elif isinstance(schema.get("anyOf"), list):
            branches = [branch for branch in schema["anyOf"] if branch != {"type": "null"}]
            schema = branches[0] if len(branches) == 1 else None
        else:
            return schema
    return {}


def _folded(node: Shape, schema: Any, resolver: Resolver) -> Shape:
    schema = _plain(schema, resolver)
    properties, values = member(schema, "properties"), member(schema, "additionalProperties")
    if values and not properties and (keys := steps(node, ".") + steps(node, "*")):
        rest = {step: child for step, child in node.items() if step[0] not in ".*"}
        return rest | {"*": _folded(union(node[key] for key in keys), values, resolver)}
    below = {f".{name}": sub for name, sub in properties.items()} | dict.fromkeys(steps(node, "["), schema.get("items"))
    return {step: _folded(child, below[step], resolver) if step in below else child for step, child in node.items()}


def fold_declared_maps(shape: Shape, output_schema: Any) -> Shape:
    if not isinstance(output_schema, dict):
        return shape
    return {
        step: _folded(child, output_schema, Resolver(output_schema))
        if step in (".structuredContent", "<json>", "<python>", "<yaml>")
        else fold_declared_maps(child, output_schema)
        for step, child in shape.items()
    }
