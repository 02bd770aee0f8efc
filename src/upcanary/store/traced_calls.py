"""Finds where each call is in a release's traces, and which recording of it a replay uses."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from upcanary.answers.reading import AnswerReader
from upcanary.model.calls import Outcome, StoredCall, call_id
from upcanary.store.call_lines import DAMAGE, from_trace, parse_line
from upcanary.store.traces import Trace
from upcanary.support.errors import Incomplete
from upcanary.support.json_values import JsonObject

_BUFFER_BYTES = 1 << 16
_Names = tuple[str, str, tuple[str, ...]]


class CallLine(NamedTuple):
    """One recorded call, as its place in a trace."""

    trace: Trace
    offset: int
    length: int
    at: float
    id: int
    method: str
    name: str
    parameters: tuple[str, ...]
    failed: bool

    def read(self, reader: AnswerReader, *, has_failed_since: bool = False) -> Outcome:
        with self.trace.path.open("rb", buffering=0) as file:
            file.seek(self.offset)
            line = file.read(self.length)
        try:
            outcome = from_trace(parse_line(line) or {}, self.trace.opening, reader)
        except DAMAGE:
            raise Incomplete(f"{self.trace.path} was changed while it was being read. Try again.") from None
        outcome.doubt = "failed-too" if has_failed_since else ""
        return outcome


def _call_lines(trace: Trace) -> Iterator[CallLine]:
    """Notes the damaged lines on the trace."""
    reader, offset = AnswerReader({}), 0
    shared: dict[_Names, _Names] = {}  # one copy of the names that most calls have in common
    with trace.path.open("rb", _BUFFER_BYTES) as file:
        for number, raw in enumerate(file, 1):
            try:
                if (line := parse_line(raw)) is None and raw.strip(BOM_UTF8 + b" \t\r\n"):
                    trace.damaged_lines.add(number)
                elif line and line.get("type") == "call":
                    outcome = from_trace(line, trace.opening, reader)
                    call, failed = outcome.call, outcome.answer.failed
                    names = call.method, call.name, tuple(sorted(call.arguments))
                    place = trace, offset, len(raw)
                    yield CallLine(*place, call.at, call_id(call.key), *shared.setdefault(names, names), failed)
            except DAMAGE:
                trace.damaged_lines.add(number)
            offset += len(raw)


class TracedCalls:
    """Of each distinct call, a replay uses the newest success, or else the newest failure."""

    def __init__(self, traces: Sequence[Trace], tools: Mapping[str, JsonObject]) -> None:
        self.lines = [line for trace in traces if trace.calls for line in _call_lines(trace)]
        self.reader = AnswerReader(tools)
        self.successes: dict[int, CallLine] = {}
        self.failures: dict[int, CallLine] = {}  # those with no success after them
        for line in sorted(self.lines, key=lambda line: line.at):
            if line.failed:
                self.failures[line.id] = line
            else:
                self.successes[line.id] = line
                self.failures.pop(line.id, None)

    def _stored(self, line: CallLine) -> StoredCall:
        has_failed_since = not line.failed and line.id in self.failures
        read = partial(line.read, self.reader)
        if has_failed_since:
            read = partial(read, has_failed_since=True)
        return StoredCall(line.id, line.method, line.name, line.parameters, line.failed, read)

    def every_recording(self) -> list[StoredCall]:
        return [self._stored(line) for line in self.lines]

    def distinct(self) -> list[StoredCall]:
        used = self.failures | self.successes
        return [self._stored(line) for line in self.lines if used[line.id] is line]
