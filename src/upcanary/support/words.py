"""Small helpers for names and sentences."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_of(sentences: Sequence[str], most: int = 3) -> str:
    more = f"; and {len(sentences) - most} more" if len(sentences) > most else ""
    return "; ".join(sentences[:most]) + more


def shortened(text: str, width: int) -> str:
    """For text that is yet to be redacted. It cuts between words, since half a secret would not be recognised."""
    return text if len(text) <= width else text[: text.rfind(" ", 0, width) + 1] + "…"


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special, since paths and URIs are full of brackets and question marks."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def toml_key(name: str) -> str:
    import json

    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def listed(names: Sequence[str], most: int | None) -> str:
    if most is None or len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"
