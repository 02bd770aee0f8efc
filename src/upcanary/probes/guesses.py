"""Values that follow from a slot alone: from its schema, its name and its description."""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.probes.candidates import BLIND, LIKELY, PLAUSIBLE, STATED, Candidate
from upcanary.probes.slots import Slot
from upcanary.probes.subjects import Subject

_EARLY, _LATE = r"(?:start|from|since|after|min|begin)", r"(?:end|to|until|before|max)"
_A_TIME = r"(?:date|datetime|timestamp|time_stamp|at|day)"
# By a pattern for a slot's whole name, what such a parameter takes anywhere. The first that fits the type is used.
_BY_NAME: tuple[tuple[str, tuple[Any, ...]], ...] = (
    (r"(?:target|to)_(?:time_?zone|tz)", ("Asia/Tokyo",)),
    (r"(?:\w+_)?(?:time_?zone|tz)(?:_name)?", ("UTC", "Asia/Tokyo")),
    (rf"{_LATE}_(?:{_A_TIME}|time)|{_A_TIME}_{_LATE}|until", ("2035-12-31", "2035-12-31T00:00:00Z")),
    (rf"{_EARLY}_(?:{_A_TIME}|time)|{_A_TIME}_{_EARLY}|since", ("2001-01-01", "2001-01-01T00:00:00Z")),
    (rf"(?:\w+_)?{_A_TIME}(?:_str(?:ing)?)?", ("2024-01-15", "2024-01-15T09:30:00Z", 1705311000)),
    (r"(?:\w+_)?time", ("09:30", "2024-01-15T09:30:00Z", "2024-01-15 09:30:00")),
    (r"year", (2024,)),
    (r"(?:\w+_)?(?:lang|language)", ("en", "python")),
    (r"locale", ("en-US",)),
    (r"(?:\w+_)?currency(?:_code)?", ("USD", "EUR")),
    (r"country(?:_code)?", ("US",)),
    (r"city|location|place", ("London",)),
    (r"lat|latitude", (51.5,)),
    (r"lng|lon|longitude", (0.1,)),
    (r"(?:\w+_)?range", ("A1:C3",)),
    (rf"{_LATE}_cell", ("C3",)),
    (r"(?:\w+_)?cell(?:_(?:ref|address))?", ("A1",)),
    (r"formula", ("=1+2", "1 + 2")),
    (r"(?:\w+_)?(?:expression|expr|equation)", ("1 + 2", "x + 1")),
    (r"(?:\w+_)?json(?:_(?:str|string|text|data))?", ('{"size": 1}',)),
    (r"schema(?:_name)?", ("public", "main")),
    (r"(?:\w+_)?(?:duration|delay|sleep|wait)(?:_\w+)?", (0.1,)),
    (r"page(?:_(?:number|num))?|(?:\w+_)?line(?:_(?:number|num))?|month|(?:\w+_)?column", (1,)),
    (r"offset|skip|(?:\w+_)?(?:index|idx)", (0, 1)),
    (r"(?:\w+_)?(?:limit|count|size|depth|length)|(?:max|num|top|per|n)(?:_\w+)?|head|tail|first|last|k", (2,)),
)
_BY_FORMAT = {"date": "2024-01-15", "date-time": "2024-01-15T09:30:00Z", "time": "09:30:00Z", "duration": "PT1H"}
_FREE_TEXT = (
    r"(?:\w+_)?(?:message|text|content|input|string|str|prompt|thought|body|markdown|sentence|topic|question|code)"
)
_REVISION = r"(?:\w+_)?(?:revision|rev|ref|commit|sha|hash|object|target|source|branch|base|head)(?:_(?:name|id))?"
# Switches that only change what an answer shows. Any other might do something.
_SHOWS = (
    r"(?:\w+_)?(?:include|exclude|show|with|hide|verbose|detail(?:ed)?|recursive|all|pretty|case|reverse|descending|"
    r"only|full|raw|summary|compact|stat|metadata|preview|sorted|exact|hidden)(?:_\w+)?"
)
_EXAMPLES = (
    r"(?i)(?:\be\.g\.|\bexamples?\b|\bsuch as\b|\blike\b|\bone of\b|\bdefaults? (?:to|is)\b)[,: ]*([^\n]{1,200})"
)
_QUOTED = r"(?<!\w)(['\"`])([^'\"`\n]{1,60})\1"


def is_a_wait(slot: Slot) -> bool:
    """Left to its default, such a parameter would make every probe slow."""
    return slot.form.type == "number" and not {"duration", "delay", "sleep", "wait"}.isdisjoint(slot.words)


def is_free_text(slot: Slot) -> bool:
    return slot.form.type == "string" and re.fullmatch(_FREE_TEXT, slot.name) is not None


def names_a_thing(slot: Slot) -> bool:
    """As opposed to a text or an amount, for which an answer's values would be junk."""
    if slot.form.type == "number":
        return not {"id", "iid", "number", "num", "no", "key"}.isdisjoint(slot.words[-1:]) and not by_name(slot)
    return not is_free_text(slot) or slot.words[-1] == "code"


def examples_in(description: str) -> list[str]:
    """What a description quotes, or names after words such as "e.g."."""
    quoted = [text for _, text in re.findall(_QUOTED, description)]
    after = (re.split(r"[)]|\.(?: |$)", text)[0] for text in re.findall(_EXAMPLES, description))
    bare = [word for text in after for word in re.split(r", (?:or )?| or ", text) if re.fullmatch(r"[\w:/.+*-]+", word)]
    return [*quoted, *bare][:4]


def by_name(slot: Slot) -> list[Any]:
    values = next((each for pattern, each in _BY_NAME if re.fullmatch(pattern, slot.name) and _fit(slot, each)), ())
    is_long = "date-time" in slot.form.formats or re.search(r"(?i)\bISO|RFC ?3339|THH", slot.description)
    ordered = sorted(_fit(slot, values), key=lambda value: not (is_long and str(value).endswith("Z")))
    return ordered + [_BY_FORMAT[each] for each in sorted(slot.form.formats) if each in _BY_FORMAT]


def _fit(slot: Slot, values: tuple[Any, ...]) -> list[Any]:
    if slot.form.type == "number":
        return [slot.bounded(value) for value in values if not isinstance(value, str)]
    return [value for value in values if isinstance(value, str)]


def is_a_safeguard(slot: Slot) -> bool:
    """A switch that keeps a tool from acting."""
    return not {"dry", "dryrun", "preview", "readonly", "simulate"}.isdisjoint(slot.words)


def _switch(slot: Slot) -> Iterator[Candidate]:
    usual = bool(slot.stated[0]) if slot.stated else is_a_safeguard(slot)
    yield Candidate(usual, STATED)
    if re.fullmatch(_SHOWS, slot.name) and not is_a_safeguard(slot):
        yield Candidate(not usual, STATED + 0.5)


def guesses(slot: Slot, subject: Subject, position: int) -> Iterator[Candidate]:
    """`position` tells the slots of one call apart, so that two numbers do not come out equal."""
    if slot.form.type == "boolean":
        yield from _switch(slot)
        return
    yield from (Candidate(value, STATED) for value in (() if is_a_wait(slot) else slot.stated))
    yield from (Candidate(value, STATED + 0.1) for value in slot.choices)
    yield from (Candidate(value, LIKELY + 0.5) for value in by_name(slot))
    if re.fullmatch(_REVISION, slot.name) and re.search(r"\b(?:git|commit|branch|revision)", subject.told):
        yield from (Candidate(name, LIKELY + 1, is_lookup=True) for name in ("HEAD~1", "HEAD", "main", "master"))
    if slot.form.type == "number":
        is_an_id = names_a_thing(slot)
        yield Candidate(slot.bounded(1 if is_an_id else position + 2), BLIND, is_lookup=is_an_id)
        yield Candidate(slot.bounded(position + 1), BLIND, is_lookup=is_an_id)
        return
    yield from (Candidate(text, PLAUSIBLE + 1, is_lookup=names_a_thing(slot)) for text in examples_in(slot.description))
    if is_free_text(slot) or subject.method == "prompts/get":
        yield Candidate("A short example.", BLIND)
    yield from (Candidate(text, BLIND, is_lookup=True) for text in ("1", "example"))
