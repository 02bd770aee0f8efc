"""Tells a rotated token from any other change to a file."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from upcanary.support.words import word_set, words_of

_Key = tuple[str | int, ...]
_SETTING = re.compile(r"(?:export )?[\"']?([\w./:@-]{1,200}?)[\"']?[ \t]{0,40}(?:=|:(?= |$))(.*)")
_TOKEN_NAMES = word_set("access refresh jwt bearer accesstoken refreshtoken idtoken authtoken")
# Such a token marks a place in the data. Kept without that data, it would make the server skip it.
_BOOKMARK_WORDS = word_set("page next prev previous sync delta cursor continuation resume change pagination")
_EXPIRY = re.compile(r"expir|\b(exp|ttl|iat|valid (until|to)|issued|obtained|acquired|refreshed|last refresh)\b")
_SAVED_AT = re.compile(r"\b(created|updated|saved|cached|fetched|modification|timestamp)\b")


def is_rotation(before: bytes, after: bytes) -> bool:
    """Whether the keys are the same, a token has a new value, and nothing else changed but when it expires."""
    try:
        old, new = _values(before), _values(after)
    except (ValueError, RecursionError):
        return False
    if old.keys() != new.keys() or any(_kind(old[key]) != _kind(new[key]) for key in old):
        return False
    changed = {key for key in old if old[key] != new[key]}
    tokens = {key for key in changed if _names_token(key) and _is_token(old[key]) and _is_token(new[key])}
    # A lifetime counts from when the token was saved, which makes that time a part of the expiry.
    with_lifetime = {key[:-1] for key in old if _name(key).endswith("expires in")}
    return bool(tokens) and all(
        _EXPIRY.search(_name(key)) or (key[:-1] in with_lifetime and _SAVED_AT.search(_name(key)))
        for key in changed - tokens
    )


def _values(data: bytes) -> dict[_Key, object]:
    text = data.decode("utf-8-sig")
    try:
        return dict(_leaves(json.loads(text), ()))
    except json.JSONDecodeError:
        return dict(_settings(text))


def _leaves(value: object, key: _Key) -> Iterator[tuple[_Key, object]]:
    if value and isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*key, step))
    else:
        yield key, value


def _settings(text: str) -> Iterator[tuple[_Key, object]]:
    """Lines of KEY=value, INI or plain YAML. Any other line is a key in itself, so it must stay as it is."""
    seen: Counter[str] = Counter()
    for line in filter(None, map(str.strip, text.splitlines())):
        setting = _SETTING.fullmatch(line)
        name, value = (setting[1], setting[2].strip().strip("\"'")) if setting else (line, None)
        seen[name] += 1
        yield (len(seen) if value is None else 0, seen[name], name), value


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


def _name(key: _Key) -> str:
    return " ".join(words_of(str(key[-1]))) if key else ""


def _names_token(key: _Key) -> bool:
    words = _name(key).split()
    if words in (["value"], ["secret"]):
        return any("token" in words_of(str(step)) for step in key[-3:-1])
    is_named_so = words[-1:] == ["token"] or "".join(words) in _TOKEN_NAMES
    return is_named_so and _BOOKMARK_WORDS.isdisjoint(words)


def _is_token(value: object) -> bool:
    """An emptied token is a logout."""
    return isinstance(value, str) and value not in ("null", "None") and len(value.removeprefix("Bearer ").split()) == 1
