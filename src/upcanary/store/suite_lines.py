"""Sorts the lines of a suite by what they are. A merge in git may leave them in any order, and some of them twice."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upcanary.store import layout
from upcanary.store.call_lines import DAMAGE
from upcanary.store.portable import Anchors
from upcanary.support import codec
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject

FORMAT = 2
_TYPES = ("suite", "opening", "instructions", "withheld", "definition", "call")


def _cause(line: bytes) -> str:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        return "a merge conflict. Keep the lines of both sides, and take out git's markers"
    if line.startswith((b"#", b"//")):
        return "a comment, which the next freeze would lose. Take it out"
    return "damaged. Restore it from git, or delete the file and freeze again"


def _check_format(version: object, path: Path) -> None:
    if type(version) is int and version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this upcanary reads format {FORMAT}. Upgrade upcanary.")
    if version != FORMAT:
        layout.check_format(version, path)


class SuiteLines:
    def __init__(self, path: Path, text: str, anchors: Anchors) -> None:
        self.path = path
        self._by_type: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self._numbers: dict[int, int] = {}
        for number, raw in enumerate(anchors.expanded(text.encode()).split(b"\n"), 1):
            try:
                if raw.strip():
                    self._take(codec.loads(raw, nesting_checked=False), number)
            except DAMAGE:
                raise UsageError(f"{path}, line {number}: {_cause(raw.lstrip())}.") from None
        if not self["suite"] or not self["opening"]:
            raise UsageError(f"{path} is empty or cut short. Restore it from git, or delete it and freeze again.")

    def _take(self, line: JsonObject, number: int) -> None:
        if line["type"] not in _TYPES:
            raise ValueError("not a line of a suite")
        if line["type"] == "suite":
            _check_format(line.get("format"), self.path)
        self._by_type[line["type"]].append(line)
        self._numbers[id(line)] = number

    def __getitem__(self, kind: str) -> list[JsonObject]:
        """The lines of one type, as the file orders them."""
        return self._by_type[kind]

    def in_order(self, kind: str) -> list[JsonObject]:
        """The same, however the file orders them."""
        return sorted(self[kind], key=lambda line: codec.dumps(line, sort=True))

    def union(self, kind: str, key: str) -> frozenset[str]:
        found: set[str] = set()
        for line in self[kind]:
            with self.reading(line):
                found.update(map(str, line.get(key, ())))
        return frozenset(found)

    @contextmanager
    def reading(self, line: JsonObject) -> Iterator[None]:
        """Names the line if it turns out not to be whole."""
        try:
            yield
        except DAMAGE:
            raise UsageError(f"{self.path}, line {self._numbers[id(line)]}: {_cause(b'')}.") from None
