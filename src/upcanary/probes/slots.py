"""The places in a call's arguments that need a value, as the input schema describes them."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any

from upcanary.answers.parts import name_of
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Form, Schemas
from upcanary.schemas.parameters import description
from upcanary.support.json_values import JsonObject
from upcanary.support.words import words_of

_DEEPEST = 5
_MOST_SLOTS = 200  # in one call
_MOST_ITEMS = 10
_MOST_CHOICES = 1000
_LONGEST_DESCRIPTION = 600
_PREFERRED_TYPES = ("string", "number", "boolean", "array", "object", "null")

Path = tuple[str | int, ...]


def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and not word.endswith(("ss", "us", "is")) else word


def nouns_of(name: str) -> tuple[str, ...]:
    return tuple(map(singular, words_of(name[:100])))


@dataclass(frozen=True, eq=False)
class Slot:
    """One value to choose. The items of a list go by the list's name."""

    path: Path
    form: Form
    description: str = ""
    stated: tuple[Any, ...] = ()  # the schema's default, then its examples
    has_default: bool = False

    @cached_property
    def key(self) -> str:
        return next(step for step in reversed(self.path) if isinstance(step, str))

    @cached_property
    def words(self) -> tuple[str, ...]:
        return nouns_of(self.key)

    @cached_property
    def name(self) -> str:
        """In one spelling: `orderIds` is `order_id`."""
        return "_".join(self.words)

    @cached_property
    def choices(self) -> list[Any]:
        """The values that it lists. Those of a boolean are not a choice that the schema makes."""
        return [] if self.form.type == "boolean" else list(islice((self.form.values or {}).values(), _MOST_CHOICES))

    def takes(self, value: Any) -> bool:
        kinds = {"string": (str,), "number": (int, float), "boolean": (bool,)}
        return type(value) in kinds.get(self.form.type, ()) and self.form.admits(value) and self._matches(value)

    def _matches(self, value: Any) -> bool:
        return not any(checker.misfits(value) for checker in self._patterns)

    @cached_property
    def _patterns(self) -> list[Any]:
        from upcanary.schemas.validation import Checker

        return [Checker({"pattern": pattern}) for pattern in self.form.patterns]

    def bounded(self, number: float) -> float:
        """The nearest number that the bounds allow."""
        (low, is_above), (high, is_below) = self.form.low, self.form.high
        with suppress(OverflowError):  # what is beyond a float stays out of bounds, and the server may refuse it
            step = min((high - low) / 2, 1) if low < high else 1
            if low != math.inf and (number < low or (number == low and is_above)):
                number = low + step * is_above
            if number > high or (number == high and is_below):
                number = high - step * is_below
            for multiple in self.form.multiples:
                number = float(math.ceil(Fraction(number) / multiple) * multiple)
        return int(number) if number % 1 == 0 and abs(number) < 2**53 else number


class Parameters:
    """The parameters of one input schema. Reading them raises LimitExceeded if it is out of bounds."""

    def __init__(self, schema: JsonObject, whole: Container[str] = ()) -> None:
        """A parameter whose name is in `whole` is one slot, whatever its type."""
        self._document, self._whole = Document(schema), whole
        self._root = next((form for form in self._document.forms((schema,)) if form.type == "object"), Form("object"))
        names = dict.fromkeys((*self._root.properties, *sorted(self._root.required)))
        self.required = [name for name in names if name in self._root.required]
        self.optional = [name for name in self._root.properties if name not in self._root.required]
        self._room = 0

    def outline(self, names: list[str], *, is_full: bool = False) -> JsonObject:
        """Arguments with a slot for each value. Below the top, `is_full` adds what is optional."""
        self._room = _MOST_SLOTS
        return {name: self._node(self._root.properties.get(name, ()), (name,), "", is_full) for name in names}

    def _node(self, schemas: Schemas, path: Path, inherited: str, is_full: bool) -> Any:
        self._room -= 1
        parts = [schema for schema in schemas if isinstance(schema, dict)]
        said = next(filter(None, map(description, parts)), inherited)[:_LONGEST_DESCRIPTION]
        forms = [form for form in self._document.forms(schemas) if not form.incidental] or [Form("null")]
        form = min(forms, key=lambda form: _PREFERRED_TYPES.index(form.type))
        is_whole = isinstance(path[-1], str) and name_of(path[-1]) in self._whole
        if form.type in ("array", "object") and not is_whole and form.values is None:
            if len(path) > _DEEPEST or self._room <= 0:
                return [] if form.type == "array" else {}
            return (self._array if form.type == "array" else self._object)(form, path, said, is_full)
        default = tuple(each for each in self._document.default(schemas) if each is not None)
        examples = [each for part in parts if isinstance(part.get("examples"), list) for each in part["examples"]]
        return Slot(path, form, said, (*default, *examples[:3]), bool(default))

    def _array(self, form: Form, path: Path, said: str, is_full: bool) -> list[Any]:
        size = max(1 if form.low[0] == math.inf else form.low[0], len(form.prefix))
        items = [*form.prefix, *[form.rest] * _MOST_ITEMS][: int(min(size, form.high[0], _MOST_ITEMS))]
        return [self._node(item, (*path, index), said, is_full) for index, item in enumerate(items)]

    def _object(self, form: Form, path: Path, said: str, is_full: bool) -> JsonObject:
        names = [name for name in form.properties if name in form.required or (is_full and len(path) < 3)]
        return {name: self._node(form.properties[name], (*path, name), "", is_full) for name in names}


def slots_in(outline: Any) -> Iterator[Slot]:
    if isinstance(outline, Slot):
        yield outline
    elif isinstance(outline, dict | list):
        for item in outline.values() if isinstance(outline, dict) else outline:
            yield from slots_in(item)


def filled(outline: Any, value_for: Callable[[Slot], Any]) -> Any:
    if isinstance(outline, dict):
        return {name: filled(item, value_for) for name, item in outline.items()}
    if isinstance(outline, list):
        return [filled(item, value_for) for item in outline]
    return value_for(outline) if isinstance(outline, Slot) else outline
