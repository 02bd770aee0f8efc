"""Finds the recording to use for each distinct call of a release, in about 100 bytes of memory a call."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby

from upcanary.answers.reading import AnswerReader
from upcanary.model.calls import Call, Observed
from upcanary.store.call_lines import from_trace, parse_line
from upcanary.store.traces import Run, calls_of

# A recording is one integer that sorts by success, then time: success, microseconds, run, offset.
_OFFSET_BITS, _RUN_BITS, _TIME_BITS = 40, 22, 57
_PLACE_BITS = _OFFSET_BITS + _RUN_BITS
_PLACE = (1 << _PLACE_BITS) - 1
_SUCCESS = 1 << (_TIME_BITS + _PLACE_BITS)


class CallIndex:
    def __init__(self, runs: list[Run], reader: AnswerReader) -> None:
        self._runs, self._reader = runs, reader
        self._best: dict[int, int] = {}
        self._last_failure: dict[int, int] = {}
        self.recorded = 0
        self.tools: set[str] = set()
        for number, run in enumerate(runs):
            for offset, observed in calls_of(run, reader) if run.calls else ():
                call, key = observed.call, hash(observed.call.key)
                recording = int(call.at * 1e6) << _PLACE_BITS | number << _OFFSET_BITS | offset
                if not observed.answer.failed:
                    recording |= _SUCCESS
                elif recording > self._last_failure.get(key, -1):
                    self._last_failure[key] = recording
                if recording > self._best.get(key, -1):
                    self._best[key] = recording
                self.recorded += 1
                if call.method == "tools/call":
                    self.tools.add(call.name)

    def has_success(self, call: Call) -> bool:
        return self._best.get(hash(call.key), 0) >= _SUCCESS

    def has_failure(self, call: Call) -> bool:
        return hash(call.key) in self._last_failure

    def _later_failures(self) -> dict[int, int]:
        """The place of each success that a failure followed, with the place of that failure."""
        return {
            self._best[key] & _PLACE: failure & _PLACE
            for key, failure in self._last_failure.items()
            if failure + _SUCCESS > self._best[key] >= _SUCCESS
        }

    def _by_run(self, places: list[int]) -> Iterator[tuple[Run, Iterator[tuple[int, int]]]]:
        places.sort()
        for number, group in groupby(places, lambda place: place >> _OFFSET_BITS):
            yield self._runs[number], ((place, place & ((1 << _OFFSET_BITS) - 1)) for place in group)

    def __iter__(self) -> Iterator[Observed]:
        """For each distinct call its newest success, else its newest failure."""
        failed_since = self._later_failures()
        for run, places in self._by_run([recording & _PLACE for recording in self._best.values()]):
            with run.path.open("rb") as file:
                for place, offset in places:
                    file.seek(offset)
                    if line := parse_line(file.readline()):
                        observed = from_trace(line, run.opening, self._reader)
                        observed.doubt = "failed-too" if place in failed_since else ""
                        yield observed

    def needed_offsets(self) -> Iterator[tuple[Run, Sequence[int]]]:
        """Where the recordings are that a replay depends on."""
        places = [*(recording & _PLACE for recording in self._best.values()), *self._later_failures().values()]
        return ((run, array("Q", (offset for _, offset in group))) for run, group in self._by_run(places))
