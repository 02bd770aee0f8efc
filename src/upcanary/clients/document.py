"""A JSONC or TOML config as text: read by path, and edited so that each edit has an exact inverse.

To undo an addition, one must know whether its container was there before. So an addition to an empty container
leaves a space before the closing bracket, and a container that was made for it has none.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from upcanary.clients import spans
from upcanary.clients.spans import Span
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject, JsonPath


def literal(value: Any) -> str:
    """As JSON. Strings and lists of strings are spelled the same in TOML."""
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Document:
    text: str = field(repr=False)
    label: str  # names the file in messages
    toml: bool = False

    @cached_property
    def _plain(self) -> str:
        return spans.plain_json(self.text)

    @cached_property
    def _toml_value(self) -> JsonObject:
        return tomllib.loads(self.text)

    @cached_property
    def _members(self) -> dict[JsonPath, dict[str | int, list[Span]]]:
        found = spans.toml_members(self.text) if self.toml else {}
        return {path: _by_name(members) for path, members in found.items()}

    def check(self) -> None:
        """Raises UsageError unless the text is well formed. Everything else here assumes that it is."""
        try:
            if self.toml:
                self.value(())
            elif self._plain.strip():
                spans.JSON_SKIPPER.decode(self._plain)
                if not self.is_object(()):
                    raise self.error((), "the top level must be an object")
        except json.JSONDecodeError as error:
            found = self.text[error.pos : error.pos + 1]
            cause = f"{error.msg.removesuffix(' at')}, at {found!r}" if found else "the file ends too early"
            if error.msg == "Invalid \\escape":
                cause = "a backslash must be doubled"
            raise UsageError(f"{self.label}, line {error.lineno}: this is not valid JSON ({cause}).") from None
        except ValueError as error:
            line = re.search(r"at line (\d+)", str(error))
            number = line[1] if line else self.text.count("\n") + 1
            raise UsageError(f"{self.label}, line {number}: this cannot be parsed: {error}.") from None
        except RecursionError:
            raise UsageError(f"{self.label} is nested too deeply to be a config.") from None

    def error(self, path: JsonPath, cause: str) -> UsageError:
        span = self.span(path) if path else None
        return UsageError(f"{self.label}, line {self._line(span.start if span else 0)}: {cause}.")

    def _line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def members(self, path: JsonPath) -> dict[str | int, list[Span]]:
        if not self.toml and path not in self._members:
            opening = self._opening(path)
            found = [] if opening is None else spans.json_members(self.text, self._plain, opening)
            self._members[path] = _by_name(found)
        return self._members.get(path, {})

    def _opening(self, path: JsonPath) -> int | None:
        if not path:
            return spans.json_start(self.text)
        span = self.span(path)
        return span.value if span else None

    def span(self, path: JsonPath) -> Span | None:
        if not path:
            return self[path] if self._plain.strip() else None
        found = self.members(path[:-1]).get(path[-1], [])
        if len(found) > 1 and not self.toml:
            first, second = (self._line(span.start) for span in found[:2])
            raise UsageError(f"{self.label}, line {second}: {path[-1]!r} is already on line {first}. Keep only one.")
        return found[0] if found else None

    def __getitem__(self, path: JsonPath) -> Span:
        if not path:
            start = spans.json_start(self.text)
            return Span("", start, start, start, start, len(self._plain.rstrip()), None)
        return self.members(path[:-1])[path[-1]][0]

    def is_object(self, path: JsonPath) -> bool:
        if self.toml:
            return isinstance(self.value(path), dict)
        opening = self._opening(path)
        return opening is not None and self.text.startswith("{", opening)

    def value(self, path: JsonPath) -> Any:
        """None if there is no such member."""
        if self.toml:
            value: Any = self._toml_value
            for name in path:
                if isinstance(value, list) and isinstance(name, int):
                    value = value[name]
                else:
                    value = value.get(name) if isinstance(value, dict) else None
            return value

        def unambiguous(pairs: list[tuple[str, Any]]) -> JsonObject:
            for name, count in Counter(name for name, _ in pairs).items():
                if count > 1:
                    owner = repr(path[-1]) if path else "the file"
                    raise self.error(path, f"{owner} has the key {name!r} twice. Keep only one")
            return dict(pairs)

        span = self.span(path)
        return span and json.JSONDecoder(object_pairs_hook=unambiguous).raw_decode(self._plain, span.value)[0]

    def source(self, path: JsonPath) -> str:
        """A value as it is spelled."""
        return self.text[self[path].value : self[path].end]

    def splice(self, start: int, end: int, text: str) -> "Document":
        return Document("".join((self.text[:start], text, self.text[end:])), self.label, self.toml)

    def within(self, path: JsonPath, change: Callable[["Document", JsonPath], "Document"]) -> "Document":
        """Runs a series of edits under `path` without parsing the rest of a large JSON file again for each."""
        if self.toml or not path:
            return change(self, path)
        if not self.span(path):
            return self.add(path, change(Document("{}", self.label), ()).text.removesuffix(" }") + "}")
        part = Document(self.source(path), self.label)
        changed = change(part, ()).text
        made_for_them = changed == "{}" and not part.text.endswith(" }")
        return self.remove(path) if made_for_them else self.set(path, changed)

    def set(self, path: JsonPath, source: str) -> "Document":
        return self.splice(self[path].value, self[path].end, source)

    def rename(self, path: JsonPath, name: str) -> "Document":
        document = self
        for span in reversed(self.members(path[:-1]).get(path[-1], [])):
            bare = self.text[span.key] not in "\"'" and re.fullmatch(r"[\w-]+", name, re.ASCII)
            document = document.splice(span.key, span.key_end, name if bare else literal(name))
        return document

    def _line_break(self, offset: int) -> str:
        """The line break and indentation that lead up to `offset`, if nothing else does."""
        newline = self.text.rfind("\n", 0, offset)
        if newline < 0 or self.text[newline:offset].strip():
            return ""
        return self.text[newline - self.text.endswith("\r", 0, newline) : offset]

    def add(self, path: JsonPath, source: str, after: str | None = None) -> "Document":
        """Adds a member after its sibling `after`, which TOML needs, or else last, making JSON parents as needed."""
        parent, name = path[:-1], path[-1]
        member = f"{name} = {source}" if self.toml else f"{literal(name)}: {source}"
        if parent and not self.span(parent):
            return self.add(parent, f"{{{member}}}")
        if not (siblings := self.members(parent)):
            inside = (self._opening(parent) or 0) + 1
            return self.splice(inside, inside, member + " ")
        anchor = siblings[after or next(reversed(siblings))][-1]
        line_break = self._line_break(anchor.start)
        member = self.text[anchor.start : anchor.key] + member  # the dotted part of a TOML key
        if anchor.inline:
            return self.splice(anchor.end, anchor.end, "," + (line_break or " ") + member)
        line_end = anchor.end + len(self.text[anchor.end :].partition("\n")[0].removesuffix("\r"))
        return self.splice(line_end, line_end, (line_break or "\n") + member)

    def remove(self, path: JsonPath) -> "Document":
        """Removes a member, and the JSON parents that `add` made for it."""
        parent = path[:-1]
        if not (found := self.members(parent).get(path[-1])):
            return self
        span = found[-1]
        if not span.inline:
            header = self.text[span.start] == "["
            document = self
            if header and (children := self.members(path)):
                document = self.remove((*path, next(iter(children))))
            else:
                document = self.splice(span.start - len(self._line_break(span.start)), span.end, "")
            return document.remove(path)
        siblings = [other for others in self.members(parent).values() for other in others]
        previous = max((other for other in siblings if other.end < span.start), key=lambda s: s.end, default=None)
        if previous and self.text[previous.end : span.start].strip() == ",":
            document = self.splice(previous.end, span.end, "")
        elif span.comma is not None:
            following = len(self.text) - len(self.text[span.comma + 1 :].lstrip())
            document = self.splice(span.start, following, self.text[span.end : span.comma])
        elif previous and previous.comma is not None:
            document = self.splice(span.start, span.end, "").splice(previous.comma, previous.comma + 1, "")
        else:
            return self._emptied(parent, span.start, span.end)
        return document.remove(path) if len(found) > 1 else document

    def _emptied(self, path: JsonPath, start: int, end: int) -> "Document":
        if path and self.text[start - 1] in "[{" and self.text[end] in "]}":
            return self.remove(path)
        return self.splice(start, end + self.text.startswith(" ", end), "")

    def insert(self, path: JsonPath, index: int, sources: Sequence[str]) -> "Document":
        """Inserts values into an array, on one line, before the element at `index` or into an empty array."""
        line = ", ".join(sources)
        if not self.members(path):
            return self.splice(self[path].value + 1, self[path].value + 1, line + " ")
        start = self[*path, index].start
        return self.splice(start, start, line + "," + (self._line_break(start) or " "))

    def drop_first(self, path: JsonPath, count: int) -> "Document":
        """Removes the first elements of an array, and the array if it was added with them."""
        start, last = self[*path, 0].start, self[*path, count - 1]
        if following := self.span((*path, count)):
            return self.splice(start, following.start, "")
        return self._emptied(path, start, last.end if last.comma is None else last.comma + 1)


def _by_name(members: list[Span]) -> dict[str | int, list[Span]]:
    named: dict[str | int, list[Span]] = {}
    for span in members:
        named.setdefault(span.name, []).append(span)
    return named
