"""The arguments of one call, in a form in which they can be found again, and kept out of a report.

Values are traced by their words, since a server may quote, wrap, split or reformat them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from upcanary.judge.effects.decoding import readings
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, member, strings
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of

WORD = lazy_pattern(r"[^\W_]+")
_NOBODYS = word_set("http https www example com org net io test true false")
_FILE_WORDS = word_set("path paths file files filename filepath dir directory folder attachment attachments source")
_NAME = lazy_pattern(r"[^\s/=&?,:;]+")
_HOST = lazy_pattern(r"(?<![\w.-])(?:[\w-]{1,63}\.){1,10}[\w-]{1,63}|(?<=//)[\w-]{1,63}|localhost")
_MOST_WORDS_IN_A_NAME = 6


def words_in(text: str) -> list[str]:
    return WORD.findall(text.lower())


def hosts_in(texts: Iterable[str]) -> set[str]:
    return {host for text in texts for host in _HOST.findall(text.lower())}


def is_token(word: str) -> bool:
    """Whether a word is too peculiar to turn up by chance."""
    return len(word) >= 6 and not word.isalpha()


@dataclass
class Argument:
    """One value of a call."""

    name: str  # such as `filter.state`
    text: str
    words: list[str]
    own_words: frozenset[str] = frozenset()  # the telling ones that no other parameter has
    may_be_left_out: bool = False  # it is empty, false or the default

    @property
    def is_traceable(self) -> bool:
        """Not so a number, a date, a flag or a choice, which a server may put into other words."""
        lettered = [word for word in self.own_words if not word[0].isdigit() or (len(word) > 7 and not word.isdigit())]
        return any(map(is_token, lettered)) or len(lettered) > (1 if " " in self.text or "@" in self.text else 2)

    def is_among(self, words: frozenset[str]) -> bool:
        return 2 * len(self.own_words & words) > len(self.own_words)


class Given:
    def __init__(self, arguments: JsonObject, schema: JsonObject) -> None:
        self.declared = {*strings(schema), *arguments}
        self._own_keys: set[str] = set()
        self.arguments = []
        for key, value in arguments.items():
            default = member(member(schema, "properties"), key).get("default")
            for name, leaf in self._leaves(value, key):
                text = leaf if isinstance(leaf, str) else codec.dumps(leaf).decode()
                words = words_in(" ".join(readings(text)))
                self.arguments.append(Argument(name, text, words, may_be_left_out=not leaf or value == default))
        pairs = dict.fromkeys((word, each.name) for each in self.arguments for word in each.words)
        counts = Counter(word for word, _ in pairs)
        self.owners = {word: name for word, name in pairs if counts[word] == 1 and word not in _NOBODYS}
        for each in self.arguments:
            shortest = 2 if each.text.isdecimal() else 3
            each.own_words = frozenset(word for word in each.words if word in self.owners and len(word) >= shortest)
        self.words = frozenset(counts)
        self.texts = frozenset(each.text for each in self.arguments)
        self.tokens = frozenset(filter(is_token, self.words - _NOBODYS))

    def _leaves(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            self._own_keys |= value.keys() - self.declared
            for key, item in value.items():
                yield from self._leaves(item, f"{name}.{key if key in self.declared else '*'}")
        elif isinstance(value, list):
            for item in value:
                yield from self._leaves(item, name)
        elif value is not None:
            yield name, value

    @cached_property
    def naming_words(self) -> dict[str, str]:
        """The words of ids, names and paths, with their parameter. A plain word in prose is anybody's."""
        found = {word: "key" for key in self._own_keys for word in words_in(key)}
        for each in sorted(self.arguments, key=lambda each: "/" in each.text and " " not in each.text):  # paths win
            is_name = len(each.words) <= _MOST_WORDS_IN_A_NAME or " " not in each.text
            found |= {word: each.name for word in each.words if (is_name or is_token(word)) and word not in _NOBODYS}
        return found

    @cached_property
    def hosts(self) -> set[str]:
        """Those that the call may mean to be contacted. The domain of a mail address is none."""
        return hosts_in(each.text for each in self.arguments if "@" not in each.text or "//" in each.text)

    @cached_property
    def names_any_file(self) -> bool:
        paths = (each for each in self.arguments if not _FILE_WORDS.isdisjoint(words_of(each.name)))
        return any("://" not in each.text.removeprefix("file://") and {*"/."} & {*each.text} for each in paths)

    @cached_property
    def _paths(self) -> set[str]:
        texts = (each.text.replace("\\", "/").rstrip("/") for each in self.arguments if len(each.text) < 4096)
        return {text.removeprefix("file://").removeprefix("~/").removeprefix("./") for text in texts}

    def names_file(self, path: str) -> bool:
        steps = path.split("/")[-40:]
        return any("/".join(steps[start:]) in self._paths for start in range(len(steps)))

    def masked(self, text: str) -> str:
        """With `{parameter}` in place of each name or phrase that comes from an argument."""

        def mask(found: re.Match[str]) -> str:
            words = [word for word in words_in(found[0]) if word not in _NOBODYS]
            names = [self.naming_words[word] for word in words if word in self.naming_words]
            if words and (len(names) == len(words) or (len(words) > 1 and self.words.issuperset(words))):
                return f"{{{names[0] if names else 'argument'}}}"
            return WORD.sub(mask, found[0]) if names and len(words) > 1 else found[0]

        if " " in text and len(words := words_in(text)) > 1 and self.words.issuperset(words):
            return "{argument}"
        return _without_repeats(_NAME.sub(mask, text))


def _without_repeats(text: str) -> str:
    """One placeholder for a value that had several parts."""
    return re.sub(r"(\{[^{}]{1,200}\})(?:[^\w{]{1,3}\1)+", r"\1", text)
