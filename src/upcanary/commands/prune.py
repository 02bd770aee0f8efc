"""`prune`: drops the recordings that no replay would use, and on request the oldest of the others."""

import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from upcanary.store import flock, layout
from upcanary.store.pruning import Cuts, Pruning, cutoff_for, microseconds
from upcanary.store.thinning import drop_leftovers, keep_only, note_pruning
from upcanary.support.console import Console
from upcanary.support.display import local_time, size
from upcanary.support.errors import UsageError, nearest
from upcanary.support.words import count

_SHOWN_RELEASES = 20


@dataclass(frozen=True)
class Bounds:
    keep_releases: int | None = None
    max_bytes: int | None = None  # for all the servers together
    max_seconds: int | None = None


def _sentences(cuts: Cuts, cutoff: int) -> Iterator[str]:
    if cuts.superseded:
        yield f"{count(cuts.superseded, 'recording')} superseded by a newer one of the same call"
    if cuts.expired:
        yield f"{count(cuts.expired, 'recording')} from before {local_time(cutoff / 1e6)} that a replay could still use"
    if cuts.empty_runs:
        yield f"{count(cuts.empty_runs, 'trace file')} with nothing left to tell"
    for release in cuts.old_releases[:_SHOWN_RELEASES]:
        yield f"release {release.id} of {release.target}, with {count(release.calls, 'call')}"
    if more := cuts.old_releases[_SHOWN_RELEASES:]:
        yield f"{count(len(more), 'older release')}, with {count(sum(each.calls for each in more), 'call')}"
    if torn := sum(bool(run.damaged_lines) for run, _ in cuts.thinned):
        yield f"the damaged lines of {count(torn, 'trace file')}"
    if cuts.drops_evidence:
        yield "the answers of the last check, which `show` prints"


def _apply(cuts: Cuts, store: Path, name: str) -> None:
    layout.evidence_file(store, name).unlink(missing_ok=True)
    note_pruning(layout.traces_folder(store, name), (run for run, _ in cuts.thinned))
    # A proxy locks its file just after making it, so one may have passed for finished.
    for run, offsets in cuts.thinned:
        if not flock.is_being_written(run.path):
            keep_only(run, offsets)
    for run in cuts.removed:
        if not flock.is_being_written(run.path):
            run.path.unlink()
    drop_leftovers(layout.traces_folder(store, name))


def _prune(store: Path, name: str, cuts: Cuts, cutoff: int, console: Console) -> None:
    if not cuts.thinned and not cuts.removed:
        console.say(f"{name}: nothing to drop.")
        return
    before = size(layout.disk_use(folder := layout.traces_folder(store, name)))
    console.say(f"{name}:", *(f"  {sentence}" for sentence in _sentences(cuts, cutoff)))
    console.say(f"  That leaves about {size(cuts.size)} of {before}.")
    if release := cuts.emptied:
        console.say(f"  WARNING: the release in use, {release.version or release.id}, loses its last recorded calls.")
        kept = "Its suite stays. To add to that" if layout.suite_file(store, name).exists() else "To keep a sample"
        console.say(f"  {kept}, first run: upcanary freeze --name {shlex.quote(name)}")
    if console.confirm("Drop these?"):
        _apply(cuts, store, name)
        console.say(f"  Dropped: {before} became {size(layout.disk_use(folder))}.")


def _check_recorded(store: Path, name: str) -> None:
    if name not in (names := layout.stored_names(store)):
        raise UsageError(f"Nothing is recorded in {store} as {name!r}. {nearest(name, names)}")


def prune(store: Path, named: Mapping[str, Path], bounds: Bounds, console: Console) -> None:
    """`named` has the store of each server that was asked for. With none, it is all those of `store`."""
    for name, its_store in named.items():
        _check_recorded(its_store, name)
    if not (stores := named or dict.fromkeys(layout.stored_names(store), store)):
        raise UsageError(f"Nothing is recorded in {store}.")
    with ExitStack() as locks:
        prunings = {}
        for name in sorted(stores):  # so that two of these cannot wait for each other
            locks.enter_context(flock.holding(layout.traces_folder(stores[name], name), exclusive=True))
            prunings[name] = Pruning(stores[name], name, bounds.keep_releases)
        earliest = microseconds(max(time.time() - bounds.max_seconds, 0)) if bounds.max_seconds else 0
        cutoff = cutoff_for([*prunings.values()], earliest, bounds.max_bytes)
        cuts = {name: pruning.cuts(cutoff) for name, pruning in prunings.items()}
        if bounds.max_bytes and (left := sum(each.size for each in cuts.values())) > bounds.max_bytes:
            console.say(f"{size(left)} of logs, listings and traces in use must stay, which is over --max-size.")
        if cutoff and (spared := sum(each.spared for each in cuts.values())):
            console.say(f"Left whole: {count(spared, 'trace file')} that a proxy is writing, or with a damaged line.")
        for name, own in cuts.items():
            _prune(stores[name], name, own, cutoff, console)
