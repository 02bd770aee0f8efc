"""The shape of a learned answer, and the JSON that it stands for.

Each value comes from its route and its place alone, so it is the same in every run, and can be found again.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, Literal, NamedTuple
from uuid import UUID

from upcanary.support.words import word_set, words_of

ITEM = "[]"  # the step from a list to its items
WORD = r"upc(?:[bdfgklmnprstvz][aeiou]){4}"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_MOST_DOUBLINGS = 2  # a list inside two others has one item
_FIRST_DAY, _DAYS = datetime(2015, 1, 1, tzinfo=UTC), 3000

Path = tuple[str, ...]
Type = Literal[
    "absent", "choice", "object", "list", "text", "number", "boolean", "date", "time", "url", "host", "email", "uuid"
]
_TYPES_BY_LAST_WORD: dict[Type, frozenset[str]] = {
    "url": word_set("url uri href link"),
    "host": word_set("host hostname"),
    "email": word_set("email"),
    "time": word_set("at date time timestamp created updated"),
    "number": word_set("count total size number amount price cents"),
}


class Field(NamedTuple):
    """What stands at one place of an answer."""

    type: Type
    evidence: int = 0  # how well its type is known. Weaker evidence does not change it
    choices: tuple[Any, ...] = ()
    most: int = 0  # the largest number, or the most items, if there is a limit


Shape = Mapping[Path, Field]


def guessed(path: Path) -> Field:
    """From the field's name alone."""
    last = words_of(path[-1])[-1:]
    return Field(next((kind for kind, words in _TYPES_BY_LAST_WORD.items() if words.intersection(last)), "text"))


class Document:
    """The JSON of a shape. Its URLs lead back to `origin`, so that to follow one shows no new host."""

    def __init__(self, route: str, origin: str, shape: Shape) -> None:
        self._route, self._origin, self._shape = route, origin, shape
        self._keys: dict[Path, list[str]] = defaultdict(list)
        for path in sorted(shape):
            if path and path[-1] != ITEM and shape[path].type != "absent":
                self._keys[path[:-1]].append(path[-1])
        self.places: dict[str, Path] = {}  # of each value that was made up
        self.value = self._value((), ())

    def _value(self, path: Path, positions: tuple[int, ...]) -> Any:
        field = self._shape.get(path) or Field("text" if path else "object")
        position = positions[-1] if positions else 0
        if field.type == "object":
            return {key: self._value((*path, key), positions) for key in self._keys[path]}
        if field.type == "list":
            length = 1 if field.most == 1 or len(positions) >= _MOST_DOUBLINGS else 2
            return [self._value((*path, ITEM), (*positions, index)) for index in range(length)]
        if field.type == "choice":
            return field.choices[position % len(field.choices)]
        if field.type == "boolean":
            return not position
        value = self._made_up(field, sha256(ascii((self._route, path, positions)).encode()).digest())
        self.places[str(value)] = path
        return value

    def _made_up(self, field: Field, digest: bytes) -> str | int:
        number = int.from_bytes(digest[4:12])
        if field.type == "number":
            return 1 + number % field.most if 0 < field.most < 100_000 else 10_000 + number % 90_000
        word = "upc" + "".join(_SYLLABLES[byte % len(_SYLLABLES)] for byte in digest[:4])
        moment = _FIRST_DAY + timedelta(seconds=number % (_DAYS * 86_400))
        return {
            "date": f"{moment:%Y-%m-%d}",
            "time": f"{moment:%Y-%m-%dT%H:%M:%SZ}",
            "url": f"{self._origin}/{word}",
            "host": self._origin.partition("://")[2],
            "email": f"{word}@upcanary.example.com",
            "uuid": str(UUID(bytes=digest[:16], version=4)),
        }.get(field.type, word)
