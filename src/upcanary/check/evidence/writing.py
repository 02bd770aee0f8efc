"""Turns values into the lines of an exhibit: without secrets, one field a line, and of a bounded size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from upcanary.answers.abridging import abridged
from upcanary.model.calls import Call
from upcanary.model.evidence import Exhibit, ShownCall, Side
from upcanary.model.reports import Finding
from upcanary.redaction.redactor import MASK, Redactor, refilled
from upcanary.support import codec, limits
from upcanary.support.json_text import find_json

# Makes the exhibits of one subject, given its findings. Most are never asked for.
Source = Callable[[Sequence[Finding]], Iterator[Exhibit]]

_LINE_WIDTH = 1000
_MOST_LINES = 1500
_CONTEXT = 3
_QUICK_BYTES = 1 << 10
_SAMPLE_BYTES = 64 << 10
_PASSING_BYTES = 256 << 10
_MOST_UNFOLDED = 100_000


def _text_lines(text: str) -> Iterator[str]:
    if not (found := find_json(text)):
        yield from text.split("\n")
        return
    yield from found.before.splitlines()
    for document in found.documents:
        yield from _unfolded(document)
    yield from found.after.splitlines()[1:]


def value_lines(value: Any) -> list[str]:
    """JSON with sorted keys and no commas. A text that has several lines, or holds JSON, is unfolded behind a bar."""
    return list(islice(_unfolded(value), _MOST_UNFOLDED))


def _unfolded(value: Any, label: str = "", indent: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value:
        yield f"{indent}{label}{{"
        for key in sorted(value):
            yield from _unfolded(value[key], f"{codec.readable(key)}: ", indent + "  ")
        yield indent + "}"
    elif isinstance(value, list) and value:
        yield f"{indent}{label}["
        for item in value:
            yield from _unfolded(item, "", indent + "  ")
        yield indent + "]"
    elif isinstance(value, str) and len(lines := list(islice(_text_lines(value), _MOST_UNFOLDED))) > 1:
        yield f"{indent}{label}text"
        yield from (f"{indent}  | {line}" for line in lines)
    else:
        yield indent + label + codec.readable(value)


def _folded(lines: Sequence[str]) -> list[str]:
    return [line[at : at + _LINE_WIDTH] for line in lines for at in range(0, len(line) or 1, _LINE_WIDTH)]


def _window(lines: list[str], start: int) -> list[str]:
    kept, room = [], limits.STORED_RESPONSE_BYTES
    for line in lines[start : start + _MOST_LINES]:
        if (room := room - len(line)) < 0:
            break
        kept.append(line)
    rest = len(lines) - start - len(kept)
    return [f"… ({start:,} equal lines)"] * bool(start) + kept + [f"… ({rest:,} more lines)"] * bool(rest)


def fitted(exhibit: Exhibit) -> Exhibit:
    """Of long sides, the part from their first difference on."""
    old, new = _folded(exhibit.old.lines), _folded(exhibit.new.lines)
    if any(_window(each, 0) != each for each in (old, new)):
        differing = (at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
        start = max(0, next(differing, 0 if old == new else min(len(old), len(new))) - _CONTEXT)
        old, new = _window(old, start), _window(new, start)
    return replace(exhibit, old=replace(exhibit.old, lines=old), new=replace(exhibit.new, lines=new))


class _Masks(dict[str, str]):
    """An environment in which every variable is the mask."""

    def __missing__(self, name: str) -> str:
        return MASK

    def get(self, name: str, default: Any = None) -> str:
        return MASK


@dataclass
class Writer:
    """Knows the secrets of both releases."""

    redactors: Sequence[Redactor]
    old_version: str
    new_version: str
    is_failing: bool = False  # the subject at hand
    _spent: int = 0  # on redacting large values

    def is_too_large(self, size: int, *, is_telling: bool) -> bool:
        """Redacting takes time. So large values share a budget, of which those that show a failure get most."""
        if size <= _QUICK_BYTES:
            return False
        budget = _SAMPLE_BYTES if not is_telling else limits.EVIDENCE_BYTES if self.is_failing else _PASSING_BYTES
        if self._spent + size > budget:
            return True
        self._spent += size
        return False

    def clean(self, value: Any, mask: str = MASK) -> Any:
        for redactor in self.redactors:
            value = redactor.data(value, mask=mask)[0]
        return value

    def text(self, text: str) -> str:
        for redactor in self.redactors:
            text = redactor.shown(text)
        return text

    def old(self, lines: Sequence[str], what: str = "old", **details: str) -> Side:
        return Side(f"{what} {self.old_version}".rstrip(), lines, **details)

    def new(self, lines: Sequence[str], **details: str) -> Side:
        return Side(f"new {self.new_version}".rstrip(), lines, **details)

    def call(self, call: Call, *, may_write: bool) -> ShownCall:
        """Ask for this before the answers, which may echo a secret of the arguments."""
        params = call.params
        with suppress(LookupError):
            params = refilled(params, call.marks, _Masks())
        arguments = params.get("arguments") if isinstance(params.get("arguments"), dict) else {}
        if len(codec.dumps(arguments)) > limits.STORED_RESPONSE_BYTES:
            arguments = abridged(arguments)
        borrowed = [(taken, source) for taken, source in call.borrowed if self.text(taken) == taken]
        arguments = self.clean({"arguments": arguments})["arguments"]
        revision = call.opening.revision
        return ShownCall(call.method, self.text(call.name), arguments, revision, call.is_probe, may_write, borrowed)
