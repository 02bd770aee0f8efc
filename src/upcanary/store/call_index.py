"""Finds the recording to use for each distinct call of a release, in about 100 bytes of memory a call."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby

from upcanary.model.calls import Call
from upcanary.model.servers import Opening
from upcanary.store.traces import Run, call_lines, parse_line
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

# A recording is one integer that sorts by success, then time: success, microseconds, run, offset.
_OFFSET_BITS, _RUN_BITS, _TIME_BITS = 40, 22, 57
_PLACE_BITS = _OFFSET_BITS + _RUN_BITS
_PLACE = (1 << _PLACE_BITS) - 1
_SUCCESS = 1 << (_TIME_BITS + _PLACE_BITS)


def key_of(line: JsonObject) -> bytes:
    """What makes two calls identical, from a line of a trace or of a suite."""
    return codec.dumps([line["method"], line.get("name"), line["params"], line.get("redacted")], sort=True)


def call_of(line: JsonObject, opening: Opening, failed_since: bool) -> Call:
    get = line.get
    name = get("name") if "name" in line else line["params"].get("uri")
    return Call(
        line["method"],
        str(name),
        line["params"],
        opening,
        failed="failed" in line,
        response=get("response"),
        derived=get("derived"),
        redacted=get("redacted", ()),
        outline="outline" in line,
        interactive="interactive" in line,
        failed_since=failed_since,
        ms=get("ms", 0.0),
        at=get("at", 0.0),
        carried="carried" in line,
    )


class CallIndex:
    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs
        self._best: dict[int, int] = {}
        self._last_failure: dict[int, int] = {}
        self.recorded = 0
        self.tools: set[str] = set()
        for number, run in enumerate(runs):
            for offset, line in call_lines(run) if run.calls else ():
                key = hash(key_of(line))
                recording = int(line.get("at", 0) * 1e6) << _PLACE_BITS | number << _OFFSET_BITS | offset
                if "failed" not in line:
                    recording |= _SUCCESS
                elif recording > self._last_failure.get(key, -1):
                    self._last_failure[key] = recording
                if recording > self._best.get(key, -1):
                    self._best[key] = recording
                self.recorded += 1
                if line["method"] == "tools/call":
                    self.tools.add(str(line.get("name")))

    def has_success(self, line: JsonObject) -> bool:
        return self._best.get(hash(key_of(line)), 0) >= _SUCCESS

    def has_failure(self, line: JsonObject) -> bool:
        return hash(key_of(line)) in self._last_failure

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

    def lines(self) -> Iterator[tuple[Run, JsonObject, bool]]:
        """For each distinct call its newest success, else its newest failure, and whether it has failed since."""
        failed_since = self._later_failures()
        for run, places in self._by_run([recording & _PLACE for recording in self._best.values()]):
            with run.path.open("rb") as file:
                for place, offset in places:
                    file.seek(offset)
                    if line := parse_line(file.readline()):
                        yield run, line, place in failed_since

    def needed_offsets(self) -> Iterator[tuple[Run, Sequence[int]]]:
        """The recordings that `lines` depends on."""
        places = [*(recording & _PLACE for recording in self._best.values()), *self._later_failures().values()]
        return ((run, array("Q", (offset for _, offset in group))) for run, group in self._by_run(places))
