"""What can be said of arguments without their values: names, types, and the choices that the schema itself lists."""

from dataclasses import dataclass, field, replace
from typing import Any

from upcanary.model.calls import Call
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, JsonPath


@dataclass
class Vocabulary:
    """The words of a schema. They are public, since the schema is."""

    names: set[str] = field(default_factory=set)
    choices: set[str | float] = field(default_factory=set)

    def is_choice(self, value: Any) -> bool:
        return isinstance(value, bool) or (isinstance(value, (str, int, float)) and value in self.choices)


def vocabulary_of(schema: Any) -> Vocabulary:
    vocabulary, pending = Vocabulary(), [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if isinstance(node.get("properties"), dict):
                vocabulary.names.update(node["properties"])
            listed = node["enum"] if isinstance(node.get("enum"), list) else [node.get("const")]
            vocabulary.choices.update(choice for choice in listed if isinstance(choice, (str, int, float)))
    return vocabulary


def group_of(arguments: JsonObject, vocabulary: Vocabulary) -> tuple[Any, ...]:
    """Calls with the same argument names and choices should get answers of one shape."""
    return tuple((name, value if vocabulary.is_choice(value) else None) for name, value in sorted(arguments.items()))


def blanked(call: Call, vocabulary: Vocabulary | None) -> Call:
    """The call with blanks for values, and a mark for each blank."""
    known = vocabulary or Vocabulary()

    def blank(value: Any) -> tuple[Any, list[JsonPath]]:
        if value is None or known.is_choice(value):
            return value, []
        if isinstance(value, dict) and known.names.issuperset(value):
            return fields(value)
        if isinstance(value, list) and vocabulary and value:
            distinct = {codec.dumps(found, sort=True): found for found in map(blank, value)}
            items = [distinct[key] for key in sorted(distinct)]
            hidden = [(index, *path) for index, (_, paths) in enumerate(items) for path in paths]
            return [item for item, _ in items], [(), *hidden]  # its length is hidden too
        return (0.5 if isinstance(value, float) and not value.is_integer() else _BLANKS.get(type(value), int)()), [()]

    def fields(value: JsonObject) -> tuple[JsonObject, list[JsonPath]]:
        blanks = {name: blank(item) for name, item in sorted(value.items())}
        hidden = [(name, *path) for name, (_, paths) in blanks.items() for path in paths]
        return {name: item for name, (item, _) in blanks.items()}, hidden

    arguments, hidden = fields(call.arguments)
    marks = [{"path": ["arguments", *path]} for path in hidden]
    return replace(call, params={"arguments": arguments}, marks=marks, is_blanked=True)


_BLANKS: dict[type, type] = {str: str, list: list, dict: dict}
