"""The parts of a tool's definition. Servers put anything anywhere, and what has the wrong type says nothing."""

from typing import Any

from upcanary.schemas.references import Resolver
from upcanary.support.json_values import JsonObject, member


def description(part: JsonObject | None) -> str:
    text = part.get("description") if part else None
    return text if isinstance(text, str) else ""


def parameter(definition: JsonObject | None, key: str) -> JsonObject:
    return member(member(member(definition, "inputSchema"), "properties"), key)


def parameters(definition: JsonObject | None) -> dict[str, JsonObject]:
    return {key: parameter(definition, key) for key in member(member(definition, "inputSchema"), "properties")}


def defaults_of(schema: Any) -> JsonObject:
    properties = member(schema, "properties")
    return {key: properties[key]["default"] for key in properties if "default" in member(properties, key)}


def required_names(definition: JsonObject | None) -> set[str]:
    required = member(definition, "inputSchema").get("required")
    return {name for name in required if isinstance(name, str)} if isinstance(required, list) else set()


def choices(definition: JsonObject | None, key: str) -> list[str]:
    """The strings that a parameter lists as its values, also in a union or behind a local reference."""
    schema = parameter(definition, key)
    unions = [schema.get(combinator) for combinator in ("anyOf", "oneOf", "allOf")]
    found: list[Any] = []
    for option in [schema, *(option for union in unions if isinstance(union, list) for option in union)]:
        if isinstance(option, dict) and "$ref" in option:
            option = Resolver(member(definition, "inputSchema")).resolve(option["$ref"])
        if isinstance(option, dict):
            found += option["enum"] if isinstance(option.get("enum"), list) else [option.get("const")]
    return [value for value in found if isinstance(value, str)]
