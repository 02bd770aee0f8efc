"""Split SHA-256 hashes of a definition. Every part of a definition falls under exactly one of them."""

from typing import Any

from upcanary.model.servers import NAME_KEYS
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, digest

PROSE_KEYS = ("title", "description")
HINT_DEFAULTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}

# The keys under these are the server's own names, so a "description" there is a parameter, not prose.
_NAME_MAPS = frozenset(("properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"))
_DATA = frozenset(("const", "default", "enum", "examples", "required", "dependentRequired"))
# Servers build these lists from sets, in another order at each start.
_UNORDERED = frozenset(("default", "enum", "required", "type"))


def _without_prose(schema: Any, path: str, prose: dict[str, str]) -> Any:
    if isinstance(schema, list):
        return [_without_prose(item, f"{path}[{index}]", prose) for index, item in enumerate(schema)]
    if not isinstance(schema, dict):
        return schema
    bare: JsonObject = {}
    for key, value in schema.items():
        if key in PROSE_KEYS and isinstance(value, str):
            prose[f"{path}.{key}"] = value
        elif key in _UNORDERED and isinstance(value, list):
            bare[key] = sorted(value, key=lambda item: codec.dumps(item, sort=True))
        elif key in _NAME_MAPS and isinstance(value, dict):
            bare[key] = {name: _without_prose(sub, f"{path}.{key}.{name}", prose) for name, sub in value.items()}
        else:
            bare[key] = value if key in _DATA else _without_prose(value, f"{path}.{key}", prose)
    return bare


def _prompt_schema(arguments: Any) -> Any:
    """A prompt's arguments as the JSON Schema that they amount to, so that one comparison serves both."""
    listed = arguments or []
    if not isinstance(listed, list) or not all(isinstance(argument, dict) for argument in listed):
        return arguments
    properties = {
        str(argument.get("name")): {"type": "string"}
        | {key: value for key, value in argument.items() if key not in ("name", "required") and value is not None}
        for argument in listed
    }
    required = [str(argument.get("name")) for argument in listed if argument.get("required")]
    return {"type": "object", "properties": properties, "required": required}


def split(kind: str, definition: JsonObject) -> JsonObject:
    """The parts that are hashed: schema, output, prose (by path), annotations and metadata."""
    rest = {key: value for key, value in definition.items() if value is not None and key != NAME_KEYS[kind]}
    prose = {key: rest.pop(key) for key in (*PROSE_KEYS, "name") if isinstance(rest.get(key), str)}
    if kind == "prompts":
        schema = _without_prose(_prompt_schema(rest.pop("arguments", None)), "arguments", prose)
    else:
        schema = _without_prose(rest.pop("inputSchema", None), "inputSchema", prose)
    output = _without_prose(rest.pop("outputSchema", None), "outputSchema", prose)
    hints: JsonObject = {}
    if kind == "tools":
        given = rest.pop("annotations") if isinstance(rest.get("annotations"), dict) else {}
        hints = HINT_DEFAULTS | {key: value for key, value in given.items() if value is not None}
        if isinstance(hints.get("title"), str):
            prose["annotations.title"] = hints.pop("title")
    if rest.get("execution") in ({}, {"taskSupport": "forbidden"}):
        del rest["execution"]
    return {"schema": schema, "output": output, "prose": prose, "annotations": hints, "metadata": rest}


def hashes(kind: str, definition: JsonObject) -> dict[str, str]:
    return {part: digest(value) for part, value in split(kind, definition).items()}


def contract_digest(kind: str, content: Any) -> str:
    """One hash for the instructions, or for a whole listing whatever its order."""
    if kind == "instructions":
        return digest(content)
    items = sorted(digest([item.get(NAME_KEYS[kind]), split(kind, item)]) for item in content)
    return digest([kind, items] if kind == "resources" else items)  # or a resource and a template could hash alike
