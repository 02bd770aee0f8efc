"""Shows how one text became another.

This is a patience diff of bounded depth, because difflib takes minutes on long repetitive texts, and a server chooses
the texts.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from upcanary.support.display import clip, one_line
from upcanary.support.lazy_patterns import lazy_pattern

Run = tuple[Literal["same", "removed", "added"], str]

# Finds the changes in a line from `marked`, whose end may be clipped.
MARKERS = re.compile(r"\[-(?P<removed>.*?)(?:-\]|$)|\{\+(?P<added>.*?)(?:\+\}|$)")

_DEPTH = 8
_CONTEXT = 40
_WORD = lazy_pattern(r"""\s+|[^\s"',.:;()\[\]{}]+|.""")
_MARKER_LOOKALIKE = lazy_pattern(r"\[(?=-)|-(?=\])|\{(?=\+)|\+(?=\})")
_MARKED = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


def _positions(items: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index, item in enumerate(items):
        found[item].append(index)
    return found


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest ordered chain of the rarest items that both sides have equally often."""
    in_new = _positions(new)
    shared = [(at, in_new[item]) for item, at in _positions(old).items() if len(at) == len(in_new[item])]
    rarest = min((len(at) for at, _ in shared), default=0)
    pairs = sorted(pair for at, to in shared if len(at) == rarest for pair in zip(at, to, strict=True))
    ends: list[tuple[int, int]] = []
    before = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (previous := before[chain[-1]]):
        chain.append(previous)
    return chain[::-1]


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def align(old: Sequence[str], new: Sequence[str], depth: int = _DEPTH) -> Iterator[Run]:
    """Every item of both sequences, in order, with what happened to it."""
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    yield from (("same", item) for item in old[:start])
    tail = old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if old and new and depth and (anchors := _anchors(old, new)):
        old_from = new_from = 0
        for old_at, new_at in anchors:
            yield from align(old[old_from:old_at], new[new_from:new_at], depth - 1)
            yield "same", old[old_at]
            old_from, new_from = old_at + 1, new_at + 1
        yield from align(old[old_from:], new[new_from:], depth - 1)
    else:
        yield from (("removed", item) for item in old)
        yield from (("added", item) for item in new)
    yield from (("same", item) for item in tail)


def word_runs(was: str, now: str) -> list[Run]:
    """Changes with only white space between them are joined, so that a rewritten phrase reads as one."""
    aligned = align(_WORD.findall(was), _WORD.findall(now))
    stretches = [list(items) for _, items in groupby(aligned, key=lambda item: item[0] == "same")]
    runs: list[Run] = []
    pending: list[Run] = []
    for index, stretch in enumerate(stretches):
        text = "".join(word for _, word in stretch)
        if stretch[0][0] != "same" or (text.isspace() and 0 < index < len(stretches) - 1):
            pending += stretch
        else:
            runs += [*_joined(pending), ("same", text)]
            pending = []
    return [run for run in (*runs, *_joined(pending)) if run[1]]


def _joined(words: list[Run]) -> tuple[Run, Run]:
    removed = "".join(word for kind, word in words if kind != "added")
    added = "".join(word for kind, word in words if kind != "removed")
    return ("removed", removed), ("added", added)


def elided(runs: list[Run]) -> Iterator[Run]:
    """Keeps of each unchanged run only the words next to a change."""
    for index, (kind, text) in enumerate(runs):
        if kind == "same" and len(text) > 3 * _CONTEXT:
            head = text[:_CONTEXT].rsplit(" ", 1)[0] + " " if index or len(runs) == 1 else ""
            tail = " " + text[-_CONTEXT:].split(" ", 1)[-1] if index < len(runs) - 1 else ""
            text = f"{head}…{tail}"
        yield kind, text


def marked(was: str, now: str, width: int | None = None) -> str:
    """One line with `[-old-]{+new+}`. Markers in the texts are escaped, so an addition cannot pose as unchanged."""
    pieces = []
    for kind, text in elided(word_runs(was, now)):
        flat = one_line(re.sub(r"[ \t\n]+", " ", text) if kind == "same" else text)
        pieces.append(_MARKED[kind].format(clip(_MARKER_LOOKALIKE.sub(r"\g<0>\\", flat), width)))
    return clip("".join(pieces), width and 3 * width)
