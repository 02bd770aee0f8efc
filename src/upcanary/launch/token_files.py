"""Takes renewed tokens and their expiry from a changed file, and puts them into the text that it had before."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from upcanary.support.words import word_set, words_of

_Key = tuple[str | int, ...]
_JSON_TOKEN = re.compile(r'(\s*)(?:("(?:[^"\\]|\\.)*+")\s*:\s*)?("(?:[^"\\]|\\.)*+"|[\[\]{},]|[^\s\[\]{},]+)')
_LINE = re.compile(
    r"""(?x) (?P<indent>[ \t]*+) (?P<item>-[ ]++)?
    (?P<whole> (?:export[ ])? ["']? (?P<name>[\w./:@-]{1,200}?) ["']? [ \t]{0,40} (?:=|:(?=[ ]|$)) [ \t]*+
    (?P<value> "(?:[^"\\]|\\.)*+" | '[^']*+' | (?:\S|[ \t]++(?![\#;]|$))*+ ) ) (?:[ \t].*)?"""
)
_TOKEN_NAMES = word_set("access refresh jwt bearer accesstoken refreshtoken idtoken authtoken")
# Such a token marks a place in the data. Kept without that data, it would make the server skip it.
_BOOKMARK_WORDS = word_set("page next prev previous sync delta cursor continuation resume change pagination")
_IDENTIFIERS = word_set("id name user username email account login host url")
_EXPIRY = re.compile(r"expir|\b(exp|ttl|iat|valid (until|to)|issued|obtained|acquired|refreshed|last refresh)\b")
_SAVED_AT = re.compile(r"\b(created|updated|saved|cached|fetched|modification|timestamp)\b")
_NOTHING = ("", "null", "None", "~")


class _Entry(NamedTuple):
    raw: str  # the value as it is written
    start: int
    whole: str  # with its name
    end: int  # where another entry can follow
    separator: str  # what would stand before that one

    @property
    def value(self) -> str:
        return self.raw.strip("\"'")


_Entries = dict[_Key, _Entry]


def with_renewed_tokens(before: bytes, after: bytes) -> bytes:
    """Returns `before` itself unless a token was renewed. It may be JSON, `KEY=value`, INI, TOML or plain YAML."""
    try:
        text, changed = before.decode(), after.decode()
    except ValueError:
        return before
    if _is_json(text) != _is_json(changed):
        return before
    old = _entries(text)
    new = _under_old_keys(old, _entries(changed))
    logins = {key[:-1]: entry for key, entry in old.items() if _names_token(key)}
    known = {entry.value for entry in old.values()}  # a token that has only moved is not renewed
    tokens = [
        key
        for key, entry in new.items()
        if key[:-1] in logins and _names_token(key) and _is_token(entry) and entry.value not in known
    ]
    renewed = {key[:-1] for key in tokens}
    renewed |= {key[:-2] for key in tokens if _name(key) in ("value", "secret")}
    edits = []
    for key, entry in new.items():
        if key not in tokens and not (key[:-1] in renewed and _is_expiry(key, new)):
            continue
        if key in old and (key in tokens or _is_of_one_kind(old[key], entry)):
            edits.append((old[key].start, old[key].start + len(old[key].raw), _written_like(old[key], entry)))
        elif key not in old and entry.raw and (beside := logins.get(key[:-1])):
            edits.append((beside.end, beside.end, beside.separator + entry.whole))
    for start, stop, replacement in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        text = text[:start] + replacement + text[stop:]
    return text.encode()


def have_same_values(one: bytes, other: bytes) -> bool:
    first, second = (_entries(data.decode(errors="replace")) for data in (one, other))
    return first.keys() == second.keys() and all(first[key].value == second[key].value for key in first)


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True


def _entries(text: str) -> _Entries:
    """An item of a list is known by its name if it has one, since accounts may change places."""
    text = re.sub("^\ufeff", " " if _is_json(text) else "\n", text)
    found = dict(_json_entries(text) if _is_json(text) else _line_entries(text))
    names: dict[_Key, str] = {}
    for key, entry in sorted(found.items(), key=lambda pair: _name(pair[0])):
        if len(key) > 1 and type(key[-2]) is int and _name(key) in _IDENTIFIERS:
            names[key[:-1]] = f"{names.get(key[:-1], '')} {entry.value}"
    return {tuple(names.get(key[: at + 1], step) for at, step in enumerate(key)): each for key, each in found.items()}


def _json_entries(text: str) -> Iterator[tuple[_Key, _Entry]]:
    path: list[str | int] = []
    for token in _JSON_TOKEN.finditer(text.rstrip()):
        space, name, raw = token.groups()
        if name:
            path[-1] = json.loads(name)
        if raw in ("{", "["):
            path.append(0)
        elif raw in ("}", "]"):
            path.pop()
        elif raw != ",":
            space = space or (" " if '": ' in token[0] else "")
            yield tuple(path), _Entry(raw, token.start(3), token[0].lstrip(), token.end(), f",{space}")
        elif isinstance(path[-1], int):
            path[-1] += 1


def _line_entries(text: str) -> Iterator[tuple[_Key, _Entry]]:
    """Keys nest by INI's sections and YAML's indents. Any other line is a key in itself."""
    newline = "\r\n" if "\r\n" in text else "\n"
    above: list[tuple[float, str | int]] = []  # with the indent of each
    seen: Counter[_Key] = Counter()
    for line in re.finditer(r"[^\r\n]+", text):
        if not (setting := _LINE.fullmatch(line[0])):
            if (other := line[0].strip()).startswith("["):
                above = [(-2, other), (-1, seen[other,])]
                seen[other,] += 1
            yield (other, 0), _Entry("", line.end(), other, line.end(), newline)
            continue
        indent = setting.start("whole")
        above = [each for each in above if each[0] < (len(setting["indent"]) + 0.5 if setting["item"] else indent)]
        if setting["item"]:
            seen[parent := tuple(step for _, step in above)] += 1
            above.append((len(setting["indent"]) + 0.5, seen[parent]))
        key = (*(step for _, step in above), setting["name"])
        separator = newline + (" " * indent if setting["item"] else setting["indent"])
        yield (
            key,
            _Entry(setting["value"], line.start() + setting.start("value"), setting["whole"], line.end(), separator),
        )
        if setting["whole"].rstrip().endswith(":"):
            above.append((indent, setting["name"]))


def _under_old_keys(old: _Entries, new: _Entries) -> _Entries:
    """A release may rename or nest a key. The release in use still looks for its value in the old place."""
    gone, come = [key for key in old if key not in new], [key for key in new if key not in old]
    places = {_name(key): key for key in gone}
    times = Counter(map(_name, (*old, *come)))
    moved = {key: places[_name(key)] for key in come if _name(key) in places and times[_name(key)] == 2}
    return {moved.get(key, key): entry for key, entry in new.items()}


def _written_like(old: _Entry, new: _Entry) -> str:
    is_plain = old.value not in _NOTHING and re.fullmatch(r"[\w.~+/=-]+", new.value)
    return old.raw.replace(old.value, new.value) if is_plain else new.raw


def _is_of_one_kind(old: _Entry, new: _Entry) -> bool:
    """The release in use could not read a date in place of a number. With its old expiry, it only renews again."""
    was_number, is_number = (bool(re.fullmatch(r"[\d.]+", each.value)) for each in (old, new))
    return bool(old.raw and new.raw) and (was_number == is_number or old.value in _NOTHING)


def _is_expiry(key: _Key, entries: _Entries) -> bool:
    """A lifetime counts from when the token was saved, which makes that time a part of the expiry."""
    if _SAVED_AT.search(_name(key)) and any(each[:-1] == key[:-1] and "expires in" in _name(each) for each in entries):
        return True
    return _EXPIRY.search(_name(key)) is not None


def _name(key: _Key) -> str:
    return " ".join(words_of(str(key[-1]))) if key else ""


def _names_token(key: _Key) -> bool:
    words = _name(key).split()
    if words in (["value"], ["secret"]):
        return any("token" in words_of(str(step)) for step in key[-3:-1])
    is_named_so = words[-1:] == ["token"] or "".join(words) in _TOKEN_NAMES
    return is_named_so and _BOOKMARK_WORDS.isdisjoint(words)


def _is_token(entry: _Entry) -> bool:
    """An emptied token is a logout, and a bare number or truth value is a setting."""
    is_word = len(entry.value.removeprefix("Bearer ").split()) == 1 and entry.value not in _NOTHING
    return is_word and not re.fullmatch(r"(?i)true|false|[\d.]{1,9}|[|>]-?|[\"'].*[^\"']", entry.raw)
