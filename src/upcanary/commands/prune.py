"""`prune`: drops the recordings that no replay would use."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from upcanary.answers.reading import AnswerReader
from upcanary.classify.calls import Classes
from upcanary.model.calls import Effect
from upcanary.observe.created_ids import ids_created, values_given
from upcanary.store import flock, layout
from upcanary.store.call_index import CallIndex
from upcanary.store.call_lines import is_call_line
from upcanary.store.releases import Release, read_releases, used_first
from upcanary.store.settings import read_settings
from upcanary.store.suites import read_suite
from upcanary.store.traces import Run, calls_of
from upcanary.support import codec, files
from upcanary.support.console import Console
from upcanary.support.display import size
from upcanary.support.errors import UsageError, nearest
from upcanary.support.words import count

# A proxy writes a contract just before the line that refers to it.
_FRESH_CONTRACT_SECONDS = 3600


@dataclass
class _Cuts:
    thinned: dict[Path, Sequence[int]] = field(default_factory=dict)  # the offsets of the calls that stay
    removed: list[Path] = field(default_factory=list)
    superseded: int = 0
    empty_runs: int = 0
    old_releases: list[Release] = field(default_factory=list)

    def sentences(self) -> Iterator[str]:
        if self.superseded:
            yield f"{count(self.superseded, 'recording')} superseded by a newer one of the same call"
        if self.empty_runs:
            yield f"{count(self.empty_runs, 'trace file')} with nothing left to tell"
        for release in self.old_releases:
            yield f"release {release.id} of {release.target}, with {count(release.calls, 'call')}"


def _facts(run: Run) -> bytes:
    return codec.dumps([run.opening.key.decode(), run.server, run.offers, run.contracts, run.stray_stdout], sort=True)


def _needed(release: Release, own_classes: Mapping[str, Effect]) -> dict[Path, Sequence[int]]:
    """The newest recordings, and the older ones of writes that created an id which some call uses."""
    tools, reader = release.offer_to(release.listing_run.opening).contract.named("tools"), AnswerReader({})
    index, classes = CallIndex(release.runs, reader), Classes(tools, own_classes)
    needed = {run.path: offsets for run, offsets in index.needed_offsets()}
    writers = {name for name in index.tools if classes.of_tool(name).effect != "read"}
    creators: dict[str, tuple[Path, int]] = {}
    for run in release.runs if writers else ():
        newest = set(needed.get(run.path, ()))
        for offset, observed in calls_of(run, reader):
            if offset not in newest and observed.call.name in writers and not observed.answer.failed:
                for created in ids_created(observed):
                    creators.setdefault(created, (run.path, offset))
    kept: dict[Path, set[int]] = {}
    for observed in index if creators else ():
        for path, offset in map(creators.__getitem__, values_given(observed.call) & creators.keys()):
            kept.setdefault(path, set()).add(offset)
    return needed | {path: [*needed.get(path, ()), *offsets] for path, offsets in kept.items()}


def _thin(
    release: Release, needed: dict[Path, Sequence[int]], follows_own_release: set[Path], live: set[Path], cuts: _Cuts
) -> None:
    anchors, told = (release.runs[-1].path, release.listing_run.path), set()
    for run in release.runs:
        facts = _facts(run)
        offsets, is_news = needed.get(run.path, ()), facts not in told
        told.add(facts)
        if run.path in live or run.damaged_lines:  # a person may want to repair those lines
            continue
        cuts.superseded += run.calls - len(offsets)
        if not offsets and not is_news and run.path not in anchors and run.path in follows_own_release:
            cuts.removed.append(run.path)
            cuts.empty_runs += 1
        elif run.calls > len(offsets):
            cuts.thinned[run.path] = offsets


def _plan(store: Path, name: str, keep_releases: int | None) -> _Cuts:
    folder, cuts = layout.traces_folder(store, name), _Cuts()
    # Asked first: a proxy that ends while the files are being read has written more than was seen.
    finished = {path for path in folder.glob("*.jsonl") if not flock.is_being_written(path)}
    releases, suite, own_classes = read_releases(folder), read_suite(store, name), read_settings(store, name).classes
    in_order = sorted(((run, release) for release in releases for run in release.runs), key=lambda pair: pair[0].at)
    live = {run.path for run, _ in in_order} - finished
    follows_own_release = {run.path for (_, before), (run, release) in pairwise(in_order) if before is release}
    for place, release in enumerate(used_first(releases)):
        is_needed = (suite and suite.is_of(release)) or any(run.path in live for run in release.runs)
        if keep_releases and place >= keep_releases and not is_needed:
            cuts.old_releases.append(release)
            cuts.removed += (run.path for run in release.runs)
        else:
            _thin(release, _needed(release, own_classes), follows_own_release, live, cuts)
    return cuts


def _kept_lines(path: Path, offsets: set[int]) -> Iterator[bytes]:
    offset = 0
    with path.open("rb") as file:
        for line in file:
            if offset in offsets or not is_call_line(line):
                yield line
            offset += len(line)


def _apply(cuts: _Cuts, folder: Path) -> None:
    for path, offsets in cuts.thinned.items():
        before = path.stat()
        files.replace(path, _kept_lines(path, set(offsets)))
        os.utime(path, (before.st_atime, before.st_mtime))
    for path in cuts.removed:
        path.unlink()
    runs = (run for release in read_releases(folder) for run in release.runs)
    used = {digest for run in runs for digests in run.contracts.values() for digest in digests}
    for path in folder.glob("contracts/*.json"):
        if path.stem not in used and time.time() - path.stat().st_mtime > _FRESH_CONTRACT_SECONDS:
            path.unlink()


def prune(store: Path, name: str | None, keep_releases: int | None, console: Console) -> None:
    names = layout.stored_names(store)
    if not names or (name and name not in names):
        raise UsageError(f"Nothing is recorded in {store}" + (f" as {name!r}. {nearest(name, names)}" if name else "."))
    for each in [name] if name else names:
        folder = layout.traces_folder(store, each)
        with flock.holding(folder, exclusive=True):
            cuts = _plan(store, each, keep_releases)
            if not cuts.thinned and not cuts.removed:
                console.say(f"{each}: nothing to drop.")
                continue
            console.say(f"{each}:", *(f"  {sentence}" for sentence in cuts.sentences()))
            if console.confirm("Drop these?"):
                before = layout.disk_use(folder)
                _apply(cuts, folder)
                layout.evidence_file(store, each).unlink(missing_ok=True)  # it may quote what was dropped
                console.say(f"  Dropped: {size(before)} became {size(layout.disk_use(folder))}.")
