"""Carries the ids that replayed writes create into the arguments of later calls."""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.model.calls import Answer, Call, Outcome
from upcanary.support.json_text import find_json
from upcanary.support.json_values import JsonObject, JsonPath
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of
from upcanary.wire.protocol import texts

_ID_WORDS = word_set("id ids iid uuid guid key slug sha hash handle number ref uri url ts")
_TOKEN = lazy_pattern(r"[\w-]+(?:\.\w+)*")
_UNMISTAKABLE = 6  # a shorter id is replaced only where the argument's name says that it is one

Id = str | int


def _names_an_id(key: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(key)[-1:])


def _leaves(value: Any, path: JsonPath = (), key: str = "") -> Iterator[tuple[JsonPath, str, Id]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, (*path, name), name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, (*path, index), key)
    elif type(value) in (str, int):
        yield path, key, value


def _ids(answer: Answer) -> dict[JsonPath, tuple[str, Id]]:
    """What may be an id in an answer, by its place, with the key that it stands under."""
    found: dict[JsonPath, tuple[str, Id]] = {}
    pending = list(_leaves(answer.result))
    for path, key, value in pending:
        if key == "text" and len(path) == 3 and isinstance(value, str):
            if embedded := find_json(value):
                pending += _leaves(embedded.documents, (*path, "json"))
            else:
                tokens = [token for token in _TOKEN.findall(value) if re.search(r"\d", token)]
                found |= {(*path, n): ("", token) for n, token in enumerate(tokens)}
        elif _names_an_id(key) or (
            len(str(value)) >= 8 and _TOKEN.fullmatch(str(value)) and re.search(r"\d", str(value))
        ):
            found[path] = key, value
    return found


class CreatedIds:
    def __init__(self) -> None:
        self._successors: dict[str, list[tuple[set[str], Id]]] = {}  # by the recorded id, with words on its kind

    def learn(self, recorded: Outcome | None, live: Answer) -> None:
        if recorded is None:
            return
        given, now = values_given(recorded.call), _ids(live)
        words = {word for key, word in now.values() if not key}
        given |= {token for value in given for token in _TOKEN.findall(value) if "/" in value}  # the folders of a path
        for path, (key, old) in _ids(recorded.answer).items():
            if not key and old in words and recorded.call.is_probe:  # the sentence was only reworded
                continue
            if path in now and (str(old) not in given or _names_an_id(key)):
                kind = {*words_of(recorded.call.name), *words_of(key)} - _ID_WORDS
                self._successors.setdefault(str(old), []).append((kind, now[path][1]))

    def _successor(self, old: str, key: str, tool: str) -> Id | None:
        """Two kinds of thing can share an id, so the names decide, and then the latest."""
        known = self._successors.get(old, [])[::-1]
        own, tool_words = set(words_of(key)), set(words_of(tool))
        return max(known, key=lambda entry: (len(entry[0] & own), len(entry[0] & tool_words)))[1] if known else None

    def _substituted(self, value: Any, key: str, tool: str) -> Any:
        if isinstance(value, dict):
            return {name: self._substituted(item, name, tool) for name, item in value.items()}
        if isinstance(value, list):
            return [self._substituted(item, key, tool) for item in value]
        if type(value) not in (str, int):
            return value
        if len(str(value)) >= _UNMISTAKABLE or _names_an_id(key):
            new = self._successor(str(value), key, tool)
            if new is not None:
                return int(new) if type(value) is int and str(new).isdecimal() else str(new)
        if type(value) is int:
            return value

        def within(token: re.Match[str]) -> str:
            fits = len(token[0]) >= _UNMISTAKABLE or key in ("uri", "url")
            return str((self._successor(token[0], key, tool) if fits else None) or token[0])

        return _TOKEN.sub(within, value)

    def put_into(self, params: JsonObject, tool: str) -> JsonObject:
        if not self._successors:
            return params
        return params | {
            key: self._substituted(params[key], key, tool) for key in ("arguments", "uri") if key in params
        }


def values_given(call: Call) -> set[str]:
    return {str(value) for _, _, value in _leaves(call.params)}


def ids_created(observed: Outcome) -> set[str]:
    return {str(value) for _, value in _ids(observed.answer).values()} - values_given(observed.call)


def values_answered(answer: Answer) -> set[str]:
    """Each value and each word of an answer, among which may be a name or a path that the server chose."""
    found = {str(value) for _, _, value in _leaves(answer.result)}
    for text in texts(answer.result):
        embedded = find_json(text)
        found |= {str(value) for _, _, value in _leaves(embedded.documents)} if embedded else {*_TOKEN.findall(text)}
    return found
