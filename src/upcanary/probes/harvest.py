"""The values in earlier answers, found again by the words of their keys. This is how `list_*` feeds `get_*`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import islice, zip_longest
from typing import Any

from upcanary.answers.parts import SIDE_LIST, name_of, parts_of, value_in
from upcanary.model.calls import KIND_KEYS, Call
from upcanary.probes import caution
from upcanary.probes.candidates import FAR_FETCHED, LIKELY, PLAUSIBLE, Candidate
from upcanary.probes.slots import Slot, nouns_of
from upcanary.probes.subjects import Subject
from upcanary.redaction.redactor import Redactor
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set

_ITEMS = 4  # of each list
_ITEMS_LOOKED_AT = 100
_STATES = (*KIND_KEYS, "status", "state")
_VALUES_OF_AN_ANSWER = 300
_VALUES_OF_A_WORD = 400
_VALUES_OF_A_SLOT = 24
_DEEPEST = 8
_LONGEST_VALUE = 200
_SHORTEST_SETTING = 6
_VERBS = word_set("get list read search find show all fetch query describe view by for of my mcp tool info detail")
_WRAPPERS = word_set("result item data row record entry value content list")
# Any of these may be what identifies a thing, best first.
_HANDLES = ("id", "name", "key", "slug", "path", "title", "number", "uuid", "uri", "identifier")
_SYNONYMS = (
    word_set("id uuid guid identifier"),
    word_set("path file filename filepath"),
    word_set("revision rev ref sha commit hash oid"),
    word_set("dir directory folder"),
)
_LABELLED = r"(?<![\w/])([A-Za-z][\w ]{0,24}?)\**: ?\**[`'\"]?([^\s,;|)`'\"*][^\n,;|)`'\"*]{0,80})"
_OFFER = (
    r"(?i)\b(?:(?:available|valid|known|supported|allowed)\b[\w ]{0,30}:|one of:?|did you mean:?)"
    r" ?(.+?)(?:[.?)]? *$|[.?] |\n)"
)
_LISTED = (
    r"(?m)^[^\S\n]*+(?:[-*•]|\d++[.)]|\[\w++\])?[^\S\n]*+[`*'\"]*+([\w][\w ./@-]{0,80}?)[`*'\"]*+(?: [(-].*|:.*)?$"
)


@dataclass(frozen=True)
class _Found:
    candidate: Candidate
    key: tuple[str, ...]  # its words; none for an item of a list
    owner: frozenset[str]  # the words for the thing that it belongs to


def _leaves_of_prose(text: str, is_a_listing: bool) -> Any:
    """Labelled values, and the lines of a listing. Other words in prose are junk."""
    head = text[:5000]
    items = re.findall(_LISTED, re.sub(r", ?(?=\w)", "\n", head.rpartition(": ")[2]) if "\n" not in head else head)
    labelled: defaultdict[str, list[str]] = defaultdict(list)
    for label, value in re.findall(_LABELLED, head):
        labelled[label].append(value.strip())
    return [labelled, [item for item in items if item.count(" ") < 3][: 2 * _ITEMS] * is_a_listing]


class Harvest:
    def __init__(self, redactor: Redactor, settings: frozenset[str]) -> None:
        """`settings` has the values of the entry's variables, which no answer may pass on."""
        self._redactor, self._settings = redactor, [each for each in settings if len(each) >= _SHORTEST_SETTING]
        self._by_word: defaultdict[str, dict[tuple[Any, ...], _Found]] = defaultdict(dict)

    def take(self, subject: Subject, arguments: JsonObject, result: Any, given: Mapping[str, Candidate]) -> None:
        """`given` has the arguments as candidates, since another call may need them to reach the same thing."""
        if subject.method == "prompts/get" or not result or caution.shows_settings(subject, arguments, result):
            return
        source = subject.name if subject.is_tool else "a resource"
        is_a_listing = "list" in subject.words or subject.name.endswith("s")
        parts = [*parts_of(result)[:_ITEMS], result.get("structuredContent")]
        documents = [self._document(each, is_a_listing) for each in parts]
        self._keep(self._walk(documents, "", subject.words - _VERBS, Candidate(None, LIKELY, source, True, given), 0))

    def take_from(self, subject: Subject, call: Call, result: Any) -> None:
        """A call that worked, whose arguments are as good a source as its answer."""
        given = {}
        if not caution.shows_settings(subject, call.arguments, None):
            model, clean = (
                Candidate(None, LIKELY, f"a call of {call.subject}", True),
                self._document(call.arguments, False),
            )
            self._keep(self._walk(clean, "", subject.words - _VERBS, model, 0))
            ids = (key for key in clean if nouns_of(key)[1:][-1:] == ("id",) and self._is_usable(key, clean[key]))
            given = {"_".join(nouns_of(key)): replace(model, value=clean[key]) for key in ids}
        self.take(subject, call.arguments, result, given)

    def offered_in(self, error: str, subject: Subject, slot: Slot) -> list[Candidate]:
        offer = re.search(_OFFER, self._redactor.shown(error[:2000]))
        names = re.findall(r"[^\s,'\"`\[\]][^,'\"`\[\]]*", offer[1]) if offer else []
        usable = (name.strip() for name in names[:_ITEMS] if self._is_usable(slot.key, name.strip()))
        return [Candidate(name, LIKELY + 0.5, subject.name, True) for name in usable]

    def _keep(self, found: Iterator[_Found]) -> None:
        for each in islice(found, _VALUES_OF_AN_ANSWER):
            for word in {*each.key[-1:], *each.owner}:
                if len(known := self._by_word[word]) < _VALUES_OF_A_WORD:
                    known.setdefault((each.key, each.owner, each.candidate.value), each)

    def _document(self, part: Any, is_a_listing: bool) -> Any:
        if isinstance(part, dict) and len(part) == 1 and isinstance(part.get("result"), str):
            part = part["result"]  # an SDK's wrapping of a text
        if not isinstance(part, str):
            return self._redactor.data(_thinned(part))[0]
        value = value_in(part)
        clean = self._redactor.data(value[:5000] if isinstance(value, str) else _thinned(value))[0]
        return _leaves_of_prose(clean, is_a_listing) if isinstance(clean, str) else clean

    def _is_usable(self, key: str, value: Any) -> bool:
        if type(value) is int:
            return value != 0  # which is also what a secret becomes
        return (
            type(value) is str
            and 0 < len(value) <= _LONGEST_VALUE
            and value.isprintable()
            and not caution.may_be_secret(key, value)
            and not any(setting in value and not value.startswith(f"{setting}/") for setting in self._settings)
        )

    def _walk(self, value: Any, key: str, owner: frozenset[str], model: Candidate, depth: int) -> Iterator[_Found]:
        if depth > _DEEPEST or caution.is_under_settings(key) or SIDE_LIST.fullmatch(name_of(key)):
            return
        words = nouns_of(key)
        if not isinstance(value, dict | list):
            if self._is_usable(key, value):
                yield _Found(replace(model, value=value), words, owner)
            return
        owner = frozenset(words) - _WRAPPERS or owner
        if isinstance(value, list):
            for item in value:
                yield from self._walk(item, key if set(words) - _WRAPPERS else "", owner, model, depth + 1)
            return
        beside = dict(model.beside)
        for name, held in value.items():
            item = held[0] if isinstance(held, list) and held else held
            if self._is_usable(name, item) and not caution.is_under_settings(name):
                own = replace(model, value=item, beside={})
                spellings = ["_".join(nouns_of(name)), *(f"{noun}_{name_of(name)}" for noun in sorted(owner))]
                beside |= {each: own for each in spellings if each not in model.beside or each in _HANDLES}
        model = replace(model, beside=beside)
        is_a_map = len(value) > 1 and all(isinstance(item, dict | list) for item in value.values()) and depth > 1
        for name, item in value.items():
            yield from self._walk(name, "", owner, model, depth + 1) if is_a_map else ()
            yield from self._walk(item, name, owner, model, depth + 1)

    def for_slot(self, slot: Slot, subject_words: frozenset[str]) -> list[Candidate]:
        last = slot.words[-1] if slot.words else ""
        alike = next((group for group in _SYNONYMS if last in group), frozenset([last]))
        thing = frozenset(slot.words) - set(_HANDLES) or subject_words - _VERBS
        found = {id(each): each for word in sorted(alike | thing) for each in self._by_word.get(word, {}).values()}
        costs = ((_cost(each, slot, alike, thing), each.candidate) for each in found.values())
        best = nsmallest(_VALUES_OF_A_SLOT, ((cost, each) for cost, each in costs if cost), key=lambda pair: pair[0])
        return [replace(candidate, cost=cost) for cost, candidate in best]

    def names(self) -> list[Candidate]:
        """What things are called, for a search to look for."""
        found = (each for word in ("title", "name", "tag", "subject") for each in self._by_word.get(word, {}).values())
        return list(islice((each.candidate for each in found if isinstance(each.candidate.value, str)), 3))


def _cost(found: _Found, slot: Slot, alike: frozenset[str], thing: frozenset[str]) -> float | None:
    """How well a value's place in its answer fits a slot that wants a `thing`, such as an order's id."""
    last = found.key[-1] if found.key else ""
    is_of_the_thing = not thing.isdisjoint(found.key[:-1] or found.owner)
    wanted = slot.words[-1] if slot.words else ""  # a name such as `$` has no words
    wants_a_handle = wanted in _HANDLES
    if found.key == slot.words and (len(slot.words) > 1 or not wants_a_handle or is_of_the_thing):
        return LIKELY
    if last in alike and is_of_the_thing:
        return LIKELY + 0.25
    if last in thing or (not last and is_of_the_thing):  # `tables: ["orders"]` for a table's name
        return LIKELY + 0.75
    if caution.looks_random(str(found.candidate.value)) and not is_of_the_thing:
        return None  # it may grant access, so it goes only where it is asked for
    if last in _HANDLES and is_of_the_thing and (wants_a_handle or wanted in found.owner):
        return (PLAUSIBLE if wants_a_handle else LIKELY + 1) + _HANDLES.index(last) / 10
    return FAR_FETCHED if last in alike else None


def _kind_of(row: Any) -> tuple[Any, ...]:
    fields = islice(row.items(), 40) if isinstance(row, dict) else ()
    return tuple((key, repr(item)[:40] if key in _STATES or type(item) is bool else type(item)) for key, item in fields)


def _thinned(value: Any, depth: int = 0) -> Any:
    """A few items of each list, one of each kind first, so that a large answer costs no more than a small one."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, list):
        kinds = grouped(value[:_ITEMS_LOOKED_AT], _kind_of).values()
        varied = [item for row in zip_longest(*kinds) for item in row if item is not None]
        return [_thinned(item, depth + 1) for item in varied[:_ITEMS]]
    if isinstance(value, dict):
        return {str(key): _thinned(item, depth + 1) for key, item in islice(value.items(), 40)}
    return value if not isinstance(value, str) or len(value) <= _LONGEST_VALUE else None
