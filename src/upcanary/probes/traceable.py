"""Values for the sandbox that can be found again in a request or a file, since each is used only once."""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any
from uuid import UUID

from upcanary.answers.parts import name_of
from upcanary.model.effects import SAMPLE_FILE
from upcanary.probes.files import Files, is_a_place, wants_a_path
from upcanary.probes.guesses import by_name, examples_in, is_a_safeguard, is_a_wait, names_a_thing
from upcanary.probes.slots import Slot
from upcanary.probes.statements import wants_sql
from upcanary.probes.subjects import Subject
from upcanary.support import codec
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set

_MAIL = word_set("email mail to cc bcc from sender recipient")
_MAKES = word_set("create write new save export mkdir make touch init generate upload download")
_DESTINATIONS = word_set("destination dest dst target new to output out save")
_TEXT_TO_FIND = r"(?:old|original|find|search)_?(?:text|str|string|content)"
_OF_AN_UPLOAD = r"(?i)upload|attach|local file"
_LONGEST_MADE = 4096


def makes_things(subject: Subject) -> bool:
    return bool(_MAKES & subject.words) or "add" in subject.words


class Traceable:
    """The values of one call. `number` tells it from the other calls to its tool."""

    def __init__(
        self, subject: Subject, number: int, files: Files, given: JsonObject, *, respells: bool = False
    ) -> None:
        """With `respells`, paths have their other spelling, and every other value is the same."""
        self._subject, self._number, self._files = subject, number, files
        self._spelling = (number + respells) % 2
        self._given = {name_of(name): value for name, value in given.items()}
        self._numbers_used = 0

    def _digest(self, place: Any) -> bytes:
        return sha256(codec.dumps([self._subject.name, self._number, place])).digest()

    def token(self, place: Any) -> str:
        return f"upc{self._digest(place).hex()[:6]}"

    def _digits(self, place: Any) -> int:
        return 1_000_000 + int.from_bytes(self._digest(place)[:4]) % 9_000_000

    def __call__(self, slot: Slot) -> Any:
        if (name := name_of(slot.key)) in self._given:
            given = self._given[name]
            return given[0] if isinstance(given, list) and given and slot.form.type != "array" else given
        if slot.form.type == "boolean":
            return next((each for each in (not is_a_safeguard(slot), True, False) if slot.form.admits(each)), True)
        if choices := slot.choices:
            telling = (each for each in choices if each and not (slot.has_default and each == slot.stated[0]))
            return next(telling, choices[-1] if slot.has_default and choices[0] == slot.stated[0] else choices[0])
        if slot.form.type == "number":
            return self._number_for(slot)
        fitting = (text for text in self._texts_for(slot) if slot.takes(text))
        return next(fitting, self._sized(self.token(slot.path), slot))

    def _number_for(self, slot: Slot) -> float:
        self._numbers_used += 1
        if is_a_wait(slot):
            return slot.bounded(0)
        wanted = self._digits(slot.path) if names_a_thing(slot) else 10 + 3 * self._numbers_used
        return slot.bounded(wanted if slot.form.admits(wanted) else slot.bounded(wanted) - self._numbers_used)

    def _sized(self, text: str, slot: Slot) -> str:
        least, most = slot.form.low[0], slot.form.high[0]
        return text.ljust(int(least) if least < _LONGEST_MADE else 0, "x")[: int(min(most, _LONGEST_MADE))]

    def _texts_for(self, slot: Slot) -> Iterator[str]:
        """What its name and description ask for, and then any form that its pattern may take."""
        token, digits = self.token(slot.path), str(self._digits(slot.path))
        uuid, said = str(UUID(bytes=self._digest(slot.path)[:16], version=4)), slot.description.lower()
        last, formats = set(slot.words[-1:]), slot.form.formats
        mail, url, key = f"{token}@example.com", f"https://example.com/{token}", f"UPC-{digits}"
        if (
            "email" in formats
            or last & {"email", "cc", "bcc"}
            or (last & _MAIL and "mail" in said + self._subject.told)
        ):
            yield mail
        elif formats & {"uri", "url"} or last & {"url", "uri", "link", "href", "endpoint", "webhook", "website"}:
            yield url
        elif last & {"host", "hostname", "domain"}:
            yield f"{token}.example.com"
        elif "uuid" in formats or (last & {"id", "uuid"} and "uuid" in said):
            yield uuid
        elif last & {"phone", "tel"} or slot.name == "phone_number":
            yield f"+1555{digits}"
        elif wants_sql(slot, self._subject):
            yield f"SELECT '{token}'" if "read" in self._subject.words else f"CREATE TABLE {token} (id INTEGER)"
        elif wants_a_path(slot):
            yield from self._paths_for(slot, token)
        elif re.fullmatch(_TEXT_TO_FIND, slot.name):
            yield from self._files.first_line(self._subject.told)
        elif re.search(r"\bjson (?:array|list)\b", said):
            yield f'["{token}"]'
        elif re.search(r"\bjson (?:string|object|dict)", said):
            yield f'{{"name": "{token}"}}'
        elif last & {"key"} and re.search(r"\b[A-Z]{2,}-\d+\b", slot.description):
            yield key
        elif last & {"id", "iid", "number"}:
            yield digits
        elif formats or not names_a_thing(slot) or re.search(r"date|time|_at$|zone|cell|range|formula", slot.name):
            yield from by_name(slot)
        yield from (self._sized(token, slot), token.upper(), digits, key, uuid, mail, url)
        yield from (self._digest(slot.path).hex()[:length] for length in (24, 32, 40, 64))
        yield from (each for each in (*slot.stated, *examples_in(slot.description)) if isinstance(each, str))

    def _paths_for(self, slot: Slot, token: str) -> Iterator[str]:
        """A thing that is there, or a new one beside it. Calls take turns at a full and a relative spelling."""
        makes_it = _MAKES & self._subject.words and not (is_a_place(slot) and slot.name != "path")
        is_new = _DESTINATIONS.intersection(slot.words) or (makes_it and "source" not in slot.words)
        is_read = bool(re.search(_OF_AN_UPLOAD, f"{self._subject.name} {slot.description}")) and "path" in slot.name
        is_read = is_read and not _DESTINATIONS.intersection(slot.words) and "download" not in self._subject.words
        for entry in self._files.likeliest(slot, self._subject)[:1]:
            yield (entry.beside(token) if is_new and not is_read else entry).spellings(slot)[self._spelling]
        yield from [SAMPLE_FILE] * is_read
