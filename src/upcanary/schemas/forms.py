"""The normal form of a schema: a list of alternatives, each of one type, with no `$ref` or combinator left.

Only one level is normalised at a time. What lies below stays as written until it is asked for, so recursion needs no
special care and a shared definition is read once.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from upcanary.schemas.keywords import SIZE_KEYWORDS, TYPES, is_number, type_of
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

Schemas = tuple[Any, ...]  # all of them apply; none at all means any value
Bound = tuple[float, bool]  # the limit, and whether it is exclusive
Tags = dict[str, dict[bytes, Any]]  # the properties of an object that have listed values

UNBOUNDED: Bound = (math.inf, False)  # stands for no bound, on either side
_WHOLE = frozenset([Fraction(1)])
_SAFE_INTEGER = 2**53 - 1
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}
_ALL_VALUES: dict[str, list[Any]] = {"boolean": [False, True], "null": [None]}


@dataclass(eq=False, slots=True)  # never changed, but a frozen one takes five times as long to make
class Form:
    """`low` and `high` bound a number, or the size of anything else."""

    type: str
    incidental: bool = False  # allowed only because a schema that is plainly about another type does not name it
    values: dict[bytes, Any] | None = None
    low: Bound = UNBOUNDED
    high: Bound = UNBOUNDED
    multiples: frozenset[Fraction] = frozenset()  # an integer is a multiple of 1
    patterns: frozenset[str] = frozenset()
    formats: frozenset[str] = frozenset()
    unique: bool = False
    prefix: tuple[Schemas, ...] = ()
    properties: dict[str, Schemas] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    rest: Schemas = ()  # for the items after the prefix, or the undeclared properties
    closed: bool = False
    names: Schemas = ()
    opaque: frozenset[tuple[str, str]] = frozenset()  # keywords that are not understood, with a hash of their meaning

    @property
    def integer(self) -> bool:
        return any(multiple.denominator == 1 for multiple in self.multiples)

    def admits(self, value: Any) -> bool:
        """Whether a value of this type passes the listed values, the bounds and the multiples."""
        if self.values is not None:
            return value_key(value) in self.values
        if self.type == "number" and not is_number(value):
            return False
        size = value if self.type == "number" else len(value)
        (low, above), (high, below) = self.low, self.high
        return (
            (self.low == UNBOUNDED or size > low or (size == low and not above))
            and (size < high or (size == high and not below))
            and all(_exact(value) % multiple == 0 for multiple in self.multiples)
        )


def value_key(value: Any) -> bytes:
    """Equal for values that JSON Schema calls equal, such as 1 and 1.0."""
    if isinstance(value, float):
        value = int(value) if value.is_integer() else float(value)
    return codec.dumps(value, sort=True)


def fits_tags(value: JsonObject, tags: Tags) -> bool:
    return all(value_key(value[name]) in listed for name, listed in tags.items() if name in value)


def tightness(bound: Bound, sign: int) -> tuple[float, bool]:
    """Sorts lower bounds (sign 1) or upper bounds (sign -1) from loose to tight."""
    return (-math.inf, False) if bound == UNBOUNDED else (sign * bound[0], bound[1])


def _exact(number: float) -> Fraction:
    return Fraction(repr(number) if isinstance(number, float) else number)


def _all(parts: Iterable[JsonObject], keyword: str) -> Schemas:
    return tuple([part[keyword] for part in parts if keyword in part])


def _number_bound(parts: list[JsonObject], keywords: tuple[str, str], sign: int, integer: bool) -> Bound:
    bounds = [UNBOUNDED]
    for keyword, exclusive in zip(keywords, (False, True), strict=True):
        for limit in _all(parts, keyword):
            if sign * limit <= -_SAFE_INTEGER:
                continue
            whole = math.floor(sign * limit) + 1 if exclusive else math.ceil(sign * limit)
            bounds.append((sign * whole, False) if integer else (limit, exclusive))
    return max(bounds, key=lambda bound: tightness(bound, sign)) if bounds[1:] else UNBOUNDED


def _number(parts: list[JsonObject]) -> Form:
    multiples = frozenset(map(_exact, _all(parts, "multipleOf")))
    if any("number" not in types for types in _all(parts, "type")):
        multiples |= _WHOLE
    integer = any(multiple.denominator == 1 for multiple in multiples)
    return Form(
        "number",
        low=_number_bound(parts, ("minimum", "exclusiveMinimum"), 1, integer),
        high=_number_bound(parts, ("maximum", "exclusiveMaximum"), -1, integer),
        multiples=multiples,
    )


def _sized(kind: str, parts: list[JsonObject], most: Iterable[int] = (), **details: Any) -> Form:
    lows, highs = (_all(parts, keyword) for keyword in SIZE_KEYWORDS[kind])
    low = max((size for size in lows if size > 0), default=math.inf)
    high = min((size for size in (*highs, *most) if size < _SAFE_INTEGER), default=math.inf)
    return Form(kind, low=(low, False), high=(high, False), **details)


def _string(parts: list[JsonObject]) -> Form:
    formats = _all(parts, "format") + _all(parts, "contentEncoding") + _all(parts, "contentMediaType")
    return _sized("string", parts, patterns=frozenset(_all(parts, "pattern")), formats=frozenset(formats))


def _array(parts: list[JsonObject]) -> Form:
    layouts = [(part.get("prefixItems", ()), part.get("items", True)) for part in parts]
    prefix = tuple(
        tuple(first[index] if index < len(first) else rest for first, rest in layouts)
        for index in range(max((len(first) for first, _ in layouts), default=0))
    )
    most = [len(first) for first, rest in layouts if rest is False]
    return _sized(
        "array", parts, most, prefix=prefix, rest=_all(parts, "items"), unique=any(_all(parts, "uniqueItems"))
    )


def _object(parts: list[JsonObject]) -> Form:
    properties: dict[str, Schemas] = {}
    for declared in _all(parts, "properties"):
        for name, schema in declared.items():
            properties[name] = (*properties.get(name, ()), schema)
    maps = [part for part in parts if isinstance(part.get("additionalProperties"), dict)]
    for part in maps:
        for name in properties.keys() - part.get("properties", {}).keys():
            properties[name] += (part["additionalProperties"],)
    return _sized(
        "object",
        parts,
        properties=properties,
        required=frozenset(name for names in _all(parts, "required") for name in names),
        rest=_all(maps, "additionalProperties"),
        closed=any(extra is False for extra in _all(parts, "additionalProperties")),
        names=_all(parts, "propertyNames"),
    )


_BUILDERS = {"number": _number, "string": _string, "array": _array, "object": _object}


def forms_of(parts: list[JsonObject], opaque: frozenset[tuple[str, str]]) -> list[Form]:
    """The forms that satisfy all the parts, which hold well-formed keywords and no combinators."""
    stated = _all(parts, "type")
    lists = [*_all(parts, "enum"), *([value] for value in _all(parts, "const"))]
    listings = [{value_key(value): value for value in values} for values in lists]
    implied = {kind for keyword, kind in _IMPLIED_TYPES.items() if not (stated or lists) and _all(parts, keyword)}
    forms = []
    kinds = list(TYPES)
    for types in stated:
        kinds = [kind for kind in kinds if kind in types or (kind == "number" and "integer" in types)]
    for kind in kinds:
        every = {value_key(value): value for value in _ALL_VALUES.get(kind, ())}
        form = _BUILDERS[kind](parts) if kind in _BUILDERS else Form(kind, values=every)
        if listings:
            values = {
                key: value
                for key, value in listings[0].items()
                if type_of(value) == kind and all(key in others for others in listings) and form.admits(value)
            }
            form = replace(form, values=values)
        if form.values != {}:
            incidental = bool(implied) and kind not in implied
            forms.append(replace(form, opaque=opaque, incidental=incidental) if opaque or incidental else form)
    return forms


def pooled(forms: list[Form]) -> list[Form]:
    """With plain lists of values joined, so that a union of constants is an enum."""
    pools: dict[str, dict[bytes, Any]] = {}
    others = []
    for form in forms:
        if form.values is None or form.patterns or form.opaque or form.incidental or form.type in ("array", "object"):
            others.append(form)
        else:
            pools.setdefault(form.type, {}).update(form.values)
    return [Form(kind, values=values) for kind, values in pools.items()] + others
