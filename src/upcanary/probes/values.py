"""Gathers the candidates for a slot from every source, and keeps each from where it could do harm."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from upcanary.answers.parts import name_of
from upcanary.probes import caution
from upcanary.probes.candidates import BLIND, GIVEN, LIKELY, PLAUSIBLE, Candidate
from upcanary.probes.files import Files, wants_a_path, wants_media
from upcanary.probes.guesses import guesses, names_a_thing
from upcanary.probes.harvest import Harvest
from upcanary.probes.slots import Slot
from upcanary.probes.statements import TABLE, statements, wants_sql
from upcanary.probes.subjects import Subject
from upcanary.redaction.patterns import is_secret_name
from upcanary.support import codec

_MOST_CANDIDATES = 12
_SEARCH = r"(?:\w+_)?(?:query|q|pattern|keyword|term|search|needle|glob|regex|find)(?:_(?:text|string|str))?"
_GLOB = r"(?i)glob|wildcard|\*\.\w"
_BOOKMARK = r"(?:\w+_)?(?:cursor|token|after|before|continuation|etag)"


class Values:
    def __init__(self, given: Mapping[str, Any], files: Files, harvest: Harvest) -> None:
        """`given` has the user's own values, by a parameter's name."""
        self.given = {name_of(name): value for name, value in given.items()}
        self.harvest, self._files = harvest, files
        self._worked: dict[str, dict[bytes, Candidate]] = {}
        self._suggested: dict[tuple[Subject, str], list[Candidate]] = {}
        self._reaches_the_web = cache(caution.reaches_the_web)
        self._reads_files = False  # one of the user's paths has given data, so they are no news to this server

    def has_worked(self, slot: Slot) -> bool:
        return slot.name in self._worked

    def note_refusal(self, subject: Subject, slot: Slot, said: str) -> None:
        """An error often lists what would have been right."""
        if not caution.shows_settings(subject, {}, None) and names_a_thing(slot):
            self._suggested.setdefault((subject, slot.name), []).extend(self.harvest.offered_in(said, subject, slot))

    def note_success(self, slot: Slot, candidate: Candidate) -> None:
        """A value that one tool took is likely to suit another's parameter of the same name."""
        if candidate.is_lookup and candidate.cost < BLIND:
            self._reads_files |= wants_a_path(slot) and not candidate.source and os.path.isabs(str(candidate.value))
            self._worked.setdefault(slot.name, {}).setdefault(codec.dumps(candidate.value), candidate)

    def for_slot(self, slot: Slot, subject: Subject, position: int = 0) -> list[Candidate]:
        """Cheapest first."""
        if (name := name_of(slot.key)) in self.given:
            given = self.given[name]
            is_several = isinstance(given, list) and slot.form.type != "array"
            is_one_item = slot.form.type == "array" and not isinstance(given, list)
            return [Candidate(each, GIVEN) for each in (given if is_several else [[given] if is_one_item else given])]
        if is_secret_name(slot.key) or re.fullmatch(_BOOKMARK, slot.name):
            return []
        worked, best = self._worked.get(slot.name, {}), dict[bytes, Candidate]()
        for candidate in (self.fitted(each, slot, subject) for each in self._gathered(slot, subject, position)):
            if candidate:
                key = codec.dumps(candidate.value)
                candidate = replace(candidate, cost=candidate.cost - 0.9) if key in worked else candidate
                if key not in best or candidate.cost < best[key].cost:
                    best[key] = candidate
        ranked = sorted(best.values(), key=lambda candidate: candidate.cost)
        return ranked[:_MOST_CANDIDATES] + [each for each in ranked[_MOST_CANDIDATES:] if each.cost >= BLIND]

    def fitted(self, candidate: Candidate, slot: Slot, subject: Subject) -> Candidate | None:
        """The candidate in the slot's type, unless it does not fit or must not go there."""
        value = candidate.value
        if slot.form.type == "string" and type(value) is int:
            value = str(value)
        elif slot.form.type == "number" and type(value) is str and value.isdecimal() and len(value) < 19:
            value = int(value)
        if slot.form.values is not None:
            return candidate if slot.form.admits(value) and value == candidate.value else None
        is_unsafe = (candidate.source and self._reaches_the_web(subject)) or (
            caution.holds_an_address(value) and not (candidate.source and "@" in value and "/" not in value)
        )
        return replace(candidate, value=value) if slot.takes(value) and not is_unsafe else None

    def _gathered(self, slot: Slot, subject: Subject, position: int) -> Iterator[Candidate]:
        is_local = self._files.are_named or self._reads_files or not self._reaches_the_web(subject)
        if slot.form.values is not None:
            yield from guesses(slot, subject, position)
        elif wants_sql(slot, subject):
            yield from statements(self.harvest.for_slot(TABLE, subject.words))
        elif wants_a_path(slot):
            yield from self._files.for_slot(slot, subject) if is_local else ()
            harvested = self.harvest.for_slot(slot, subject.words)
            is_for_media = self._files.roots and wants_media(slot, subject)
            yield from () if is_for_media else (replace(each, cost=each.cost + 1) for each in harvested)
        elif caution.wants_an_address(slot):
            yield from self._local_addresses(slot, subject) if is_local else ()
        else:
            if slot.form.type == "string" and re.fullmatch(_SEARCH, slot.name):
                yield from self._search_terms(slot, subject)
            if names_a_thing(slot):
                yield from self._suggested.get((subject, slot.name), ())
                yield from self.harvest.for_slot(slot, subject.words)
                yield from (replace(each, cost=each.cost + 1) for each in self._worked.get(slot.name, {}).values())
            yield from guesses(slot, subject, position)

    def _local_addresses(self, slot: Slot, subject: Subject) -> Iterator[Candidate]:
        """Any word could be taken for a host, so only an address in a scheme of the server's own, or of a file."""
        yield from (each for each in self.harvest.for_slot(slot, subject.words) if "://" in str(each.value))
        if "file:" in f"{slot.description} {subject.told}":
            entries = self._files.files_for(subject.told)
            yield from (Candidate(entry.path.as_uri(), LIKELY, is_lookup=True) for entry in entries)

    def _search_terms(self, slot: Slot, subject: Subject) -> Iterator[Candidate]:
        for name in self.harvest.names():
            word = max(re.findall(r"[^\W_]+", name.value), key=len, default="")
            yield from [replace(name, value=word, cost=LIKELY + 0.25)] if word else ()
        if not self._reaches_the_web(subject):
            is_glob = "glob" in slot.words or re.search(_GLOB, slot.description or subject.told)
            yield from self._files.globs() if is_glob else ()
            yield from (*self._files.stems()[:3], *self._files.words)
        yield from (Candidate(text, PLAUSIBLE + 1.5, is_lookup=True) for text in ("e", "the"))
