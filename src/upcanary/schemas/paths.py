"""Places in a schema, and the places in a value that they stand for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from upcanary.schemas.forms import Tags, fits_tags
from upcanary.support.json_values import JsonPath


@dataclass(frozen=True)
class Items:
    """The elements of an array, from `start` on."""

    start: int = 0


@dataclass(frozen=True)
class Others:
    """The values of an object, apart from the declared ones."""

    declared: frozenset[str]


@dataclass(frozen=True)
class Variant:
    """Stays in place, but only on the objects that belong to one branch of a union."""

    tags: Tags


Step = str | int | Items | Others | Variant
Steps = tuple[Step, ...]


def display(steps: Iterable[Step]) -> str:
    text = ""
    for step in steps:
        if isinstance(step, int | Items):
            text += f"[{step}]" if isinstance(step, int) else "[]"
        elif not isinstance(step, Variant):
            text += ("." if text else "") + (step if isinstance(step, str) else "*")
    return text


ABSENT = object()


def _follow(step: Step, where: JsonPath, value: Any) -> list[tuple[JsonPath, Any]]:
    match step, value:
        case str(), dict():
            return [((*where, step), value.get(step, ABSENT))]
        case int(), list() if step < len(value):
            return [((*where, step), value[step])]
        case Items(), list():
            return [((*where, index), value[index]) for index in range(step.start, len(value))]
        case Others(), dict():
            return [((*where, key), item) for key, item in value.items() if key not in step.declared]
        case Variant(), dict() if fits_tags(value, step.tags):
            return [(where, value)]
    return []


def select(value: Any, steps: Iterable[Step]) -> list[tuple[JsonPath, Any]]:
    """What the steps lead to. A last key that its object lacks gives ABSENT."""
    found: list[tuple[JsonPath, Any]] = [((), value)]
    for step in steps:
        found = [child for where, parent in found for child in _follow(step, where, parent)]
    return found
