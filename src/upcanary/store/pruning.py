"""Works out what `prune` drops of one server's traces: what no replay would use, and what is older than a cutoff.

Times are in microseconds since 1970.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from upcanary.answers.created_ids import ids_created, values_given
from upcanary.classify.calls import Classes
from upcanary.model.calls import Effect
from upcanary.store import flock, layout
from upcanary.store.releases import RecordedRelease, read_releases, used_first
from upcanary.store.settings import read_settings
from upcanary.store.suites import read_suite
from upcanary.store.thinning import contracts_of, settled_contracts
from upcanary.store.traced_calls import CallLine, TracedCalls
from upcanary.store.traces import Trace
from upcanary.support import codec
from upcanary.support.grouping import grouped


@dataclass
class _PrunedTrace:
    run: Trace
    size: int
    is_live: bool
    is_spare: bool  # without its calls, it tells nothing that the other runs do not
    last: int  # when it was last added to
    call_bytes: int = 0
    # Of the calls that a replay would use, oldest first. `lengths` has the sum of those before each, and of all.
    times: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=lambda: [0])


@dataclass
class Cuts:
    thinned: list[tuple[Trace, Sequence[int]]] = field(default_factory=list)  # with the offsets of the calls that stay
    removed: list[Trace] = field(default_factory=list)
    old_releases: list[RecordedRelease] = field(default_factory=list)
    superseded: int = 0
    expired: int = 0
    empty_runs: int = 0
    spared: int = 0  # the files that are being written, or are damaged
    emptied: RecordedRelease | None = None  # the release in use, if none of its calls stays
    drops_evidence: bool = False  # which may quote the calls that go
    size: int = 0  # of what is left


def _facts(run: Trace) -> bytes:
    return codec.dumps([run.opening.key.decode(), run.server, run.offers, run.contracts, run.stray_stdout], sort=True)


def microseconds(at: float) -> int:
    return int(at * 1e6)


def _needed_lines(traced: TracedCalls, classes: Classes) -> list[CallLine]:
    """The newest recordings, and the older ones of writes that created an id which some call uses."""
    needed = [*traced.successes.values(), *traced.failures.values()]
    creators: dict[str, CallLine] = {}
    for line in traced.lines:
        is_superseded = not line.failed and traced.successes[line.id] is not line
        if is_superseded and line.method == "tools/call" and classes.of_tool(line.name).effect != "read":
            for created in ids_created(line.read(traced.reader)):
                creators.setdefault(created, line)
    if not creators:
        return needed
    used = set[str]().union(*(values_given(stored.read().call) & creators.keys() for stored in traced.distinct()))
    older = {(creators[id].trace.path, creators[id].offset): creators[id] for id in used}
    return [*needed, *older.values()]


def _add_calls(traces: Mapping[Path, _PrunedTrace], release: RecordedRelease, own: Mapping[str, Effect]) -> None:
    tools = release.offer_to(release.listing_run.opening).contract.named("tools")
    traced = TracedCalls(release.runs, tools)
    for path, lines in grouped(traced.lines, lambda line: line.trace.path).items():
        traces[path].last = microseconds(max(line.at for line in lines))
        traces[path].call_bytes = sum(line.length for line in lines)
    for line in sorted(_needed_lines(traced, Classes(tools, own)), key=lambda line: (line.at, line.offset)):
        trace = traces[line.trace.path]
        trace.times.append(microseconds(line.at))
        trace.offsets.append(line.offset)
        trace.lengths.append(trace.lengths[-1] + line.length)


def _traces_of(release: RecordedRelease, finished: set[Path], follows_own_release: set[Path]) -> Iterator[_PrunedTrace]:
    anchors, told = (release.runs[-1].path, release.listing_run.path), set()
    for run in release.runs:
        is_spare = (facts := _facts(run)) in told and run.path not in anchors and run.path in follows_own_release
        told.add(facts)
        began = microseconds(run.at) if 0 <= run.at < 1e11 else 0
        yield _PrunedTrace(run, run.path.stat().st_size, run.path not in finished, is_spare, began)


class Pruning:
    """The caller holds the folder's lock from here until the cuts are made."""

    def __init__(self, store: Path, name: str, keep_releases: int | None) -> None:
        folder = layout.traces_folder(store, name)
        # Asked first: a proxy that ends while the files are being read has written more than was seen.
        finished = {path for path in folder.glob("*.jsonl") if not flock.is_being_written(path)}
        releases, suite, settings = read_releases(folder), read_suite(store, name), read_settings(store, name)
        runs = sorted(((run, release) for release in releases for run in release.runs), key=lambda pair: pair[0].at)
        follows_own_release = {run.path for (_, before), (run, release) in pairwise(runs) if before is release}
        self._size, self._contracts = layout.disk_use(folder), settled_contracts(folder)
        self._evidence_size = path.stat().st_size if (path := layout.evidence_file(store, name)).exists() else 0
        # Each with its traces, and with the cutoff past which it goes whole, if it ever does.
        self._releases: list[tuple[RecordedRelease, list[_PrunedTrace], int | None]] = []
        self.newest = 0
        for place, release in enumerate(used_first(releases)):
            traces = list(_traces_of(release, finished, follows_own_release))
            is_needed = not place or (suite and suite.is_of(release)) or any(each.is_live for each in traces)
            if keep_releases and place >= keep_releases and not is_needed:
                self._releases.append((release, traces, -1))
                continue
            _add_calls({each.run.path: each for each in traces}, release, settings.classes)
            last = max(each.last for each in traces)
            self._releases.append((release, traces, None if is_needed else last))
            self.newest = max(self.newest, last)

    def cuts(self, cutoff: int) -> Cuts:
        cuts, staying = Cuts(size=self._size), list[Trace]()
        for place, (release, traces, last) in enumerate(self._releases):
            if last is not None and last < cutoff:
                cuts.old_releases.append(release)
                cuts.removed += release.runs
                cuts.size -= sum(each.size for each in traces)
                continue
            left = [(each.run, _thin(each, cutoff, cuts)) for each in traces]
            staying += (run for run, calls in left if calls is not None)
            if not place and release.calls and not any(calls for _, calls in left):
                cuts.emptied = release
        cuts.size -= sum(map(self._contracts.__getitem__, self._contracts.keys() - contracts_of(staying)))
        if self._evidence_size and (cuts.thinned or cuts.removed):
            cuts.drops_evidence, cuts.size = True, cuts.size - self._evidence_size
        return cuts


def _thin(trace: _PrunedTrace, cutoff: int, cuts: Cuts) -> int | None:
    """Adds one trace's share to the cuts. Returns how many of its calls stay, or None if the file goes."""
    run = trace.run
    # A person may want to repair damaged lines, so their file stays whole until all of it is too old.
    if trace.is_live or (run.damaged_lines and trace.last >= cutoff):
        cuts.spared += 1
        return run.calls
    expired = bisect_left(trace.times, cutoff)
    left = len(trace.times) - expired
    cuts.superseded += run.calls - len(trace.times)
    cuts.expired += expired
    if not left and trace.is_spare:
        cuts.removed.append(run)
        cuts.empty_runs += 1
        cuts.size -= trace.size
        return None
    if left < run.calls or run.damaged_lines:
        cuts.thinned.append((run, trace.offsets[expired:]))
        cuts.size -= trace.call_bytes - (trace.lengths[-1] - trace.lengths[expired])
    return left


def cutoff_for(prunings: Sequence[Pruning], earliest: int, max_size: int | None) -> int:
    """The first cutoff from `earliest` on with which these fit together, or else one that drops all that it can."""

    def fits(cutoff: int) -> bool:
        return max_size is None or sum(each.cuts(cutoff).size for each in prunings) <= max_size

    if fits(earliest):
        return earliest
    cutoffs = range(earliest, max(each.newest for each in prunings) + 1)
    return earliest + bisect_left(cutoffs, True, key=fits)
