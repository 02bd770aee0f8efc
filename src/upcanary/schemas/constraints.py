"""The differences between two forms of one type that need no look at their subschemas."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from upcanary.schemas.forms import UNBOUNDED, Bound, Form, tightness
from upcanary.schemas.keywords import TYPES
from upcanary.schemas.paths import Steps
from upcanary.support import codec

Kind = Literal["widened", "narrowed", "unclassified"]
# Which calls a narrowing hits: those with a misfit at its place, those with one at or below it, or all that use it.
Reach = Literal["place", "below", "presence"]

_UNITS = {"string": "character", "array": "item", "object": "key"}
_SHOWN_VALUES = 5


@dataclass(frozen=True, eq=False)
class Difference:
    kind: Kind
    text: str  # follows the name of the place
    state: Any
    steps: Steps = ()
    reach: Reach = "place"


def listed(values: Iterable[Any]) -> str:
    shown = sorted(codec.brief([value], 62)[1:].removesuffix("]") for value in values)
    more = len(shown) - _SHOWN_VALUES
    return ", ".join(shown[:_SHOWN_VALUES]) + (f" and {more} more" if more > 0 else "")


def type_name(form: Form) -> str:
    name = "integer" if form.integer else form.type
    return name if name == "null" else f"{'an' if name[0] in 'aio' else 'a'} {name}"


def type_names(forms: list[Form]) -> str:
    return " or ".join(dict.fromkeys(type_name(form) for kind in TYPES for form in forms if form.type == kind))


def bound_text(kind: str, bound: Bound, sign: int) -> str:
    """Such as "have at least 1 item" or "be less than 5"."""
    limit, exclusive = bound
    relation = (("at most", "less than"), ("at least", "more than"))[sign > 0][exclusive]
    if kind not in _UNITS:
        return f"be {relation} {codec.brief(limit, 30)}"
    return f"have {relation} {codec.brief(limit, 30)} {_UNITS[kind]}{'' if limit == 1 else 's'}"


def _bounds(old: Form, new: Form) -> Iterator[Difference]:
    for sign, was, now in ((1, old.low, new.low), (-1, old.high, new.high)):
        state = [old.type, sign, *(None if bound == UNBOUNDED else bound for bound in (was, now))]
        if tightness(now, sign) > tightness(was, sign):
            yield Difference("narrowed", f"must now {bound_text(old.type, now, sign)}", state)
        elif tightness(now, sign) < tightness(was, sign):
            yield Difference("widened", f"no longer has to {bound_text(old.type, was, sign)}", state)


def _multiple_text(multiple: Fraction) -> str:
    number = multiple.numerator if multiple.denominator == 1 else float(multiple)
    return "be an integer" if multiple == 1 else f"be a multiple of {codec.brief(number, 30)}"


def _multiples(old: Form, new: Form) -> Iterator[Difference]:
    state = [sorted(map(str, form.multiples)) for form in (old, new)]
    for multiple in sorted(new.multiples):
        if all(other % multiple for other in old.multiples):
            yield Difference("narrowed", f"must now {_multiple_text(multiple)}", state)
    for multiple in sorted(old.multiples):
        if all(other % multiple for other in new.multiples):
            yield Difference("widened", f"no longer has to {_multiple_text(multiple)}", state)


def _patterns(old: Form, new: Form) -> Iterator[Difference]:
    added, dropped = new.patterns - old.patterns, old.patterns - new.patterns
    state = [sorted(old.patterns), sorted(new.patterns)]
    if added and dropped:
        yield Difference("unclassified", f"must now match {listed(added)} instead of {listed(dropped)}", state)
    elif added:
        # Some generators spell out, as a pattern, a format that they enforced all along.
        kind: Kind = "unclassified" if old.formats & new.formats or old.values else "narrowed"
        yield Difference(kind, f"must now match {listed(added)}", state)
    elif dropped:
        yield Difference("widened", f"no longer has to match {listed(dropped)}", state)


def _formats(old: Form, new: Form) -> Iterator[Difference]:
    state = [sorted(old.formats), sorted(new.formats)]
    if added := new.formats - old.formats:
        yield Difference("unclassified", f"now has the format {listed(added)}, which a server may enforce", state)
    elif dropped := old.formats - new.formats:
        yield Difference("widened", f"no longer has the format {listed(dropped)}", state)


def undecidable(old: Form, new: Form) -> Iterator[Difference]:
    """The differences that still matter when the old form lists its values."""
    yield from _patterns(old, new)
    if changed := sorted({keyword for keyword, _ in old.opaque ^ new.opaque}):
        text = f"changed in {codec.brief(', '.join(changed))}, which cannot be compared"
        yield Difference("unclassified", text, [sorted(old.opaque), sorted(new.opaque)])


def differences(old: Form, new: Form) -> Iterator[Difference]:
    for compare in (_bounds, _multiples, _formats, undecidable):
        yield from compare(old, new)
    if new.unique and not old.unique:
        yield Difference("narrowed", "must now have unique items", "uniqueItems")
    elif old.unique and not new.unique:
        yield Difference("widened", "no longer has to have unique items", "uniqueItems")
