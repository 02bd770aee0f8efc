"""Finds the data that a server keeps inside its install, and that an edit of its entry would leave there.

The user's install is only read. What the server does with a file is seen on upcanary's own install, in the sandbox.
"""

import filecmp
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, cast

from upcanary.check.definition import Check, OldEntry
from upcanary.check.starting import bait_for, run_scripts, start
from upcanary.install.installed import site_packages
from upcanary.install.installer import install
from upcanary.install.specs import spec_of
from upcanary.install.user_installs import UserInstall, user_install
from upcanary.install.written_files import WrittenFile, written_files
from upcanary.judge import rules
from upcanary.judge.effects.stage import Sandboxed
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.effects import Effects, SandboxRun
from upcanary.model.releases import Release, Source
from upcanary.model.reports import Finding
from upcanary.observe.effects import observe_effects
from upcanary.support import codec
from upcanary.support.errors import Problem
from upcanary.support.limits import MIB
from upcanary.support.words import listed

if TYPE_CHECKING:
    from upcanary.launch.sandbox.launcher import SandboxLauncher

_MOST_TRIED_BYTES, _MOST_TRIED_FILES = 64 * MIB, 200
_HINT = "move the data out and point the server at it, or accept this finding and then copy it into the new install"


def files_at_stake(check: Check) -> tuple[UserInstall, list[WrittenFile]] | None:
    """The install that the entry would stop running, if anything that may be data was written in it."""
    if not isinstance(check.old, OldEntry):
        return None
    entry, candidate = check.server.target(), check.candidate.target
    if entry.command == candidate.command or not (old := user_install(entry)) or old == user_install(candidate):
        return None
    # A file that the entry names by an absolute path stays in use, and another of that name is a leftover.
    given = (Path(word.rpartition("=")[2]) for word in (*entry.command, *entry.env.values()))
    named = {path.name for path in given if path.is_absolute()}
    files = [file for file in written_files(old) if file.path.name not in named]
    return (old, files) if files else None


def data_left_behind(check: Check, runs: CheckRuns, stack: ExitStack) -> list[Finding]:
    """One finding for all the files that cannot be ruled out."""
    if not (at_stake := files_at_stake(check)):
        return []
    (old, files), sandboxed, entry = at_stake, runs.sandboxed, check.server.target()
    spec = spec_of(entry.command)
    by_calls = _written(outcome.effects for outcome in sandboxed.runs[0].outcomes) if sandboxed else set()
    paths = [file.path for file in files if not file.may_be_built or _name(file.path) in by_calls]
    if sandboxed:
        paths = _not_made_again(paths, sandboxed.runs[0])
    if not paths:
        return []
    with suppress(Problem, OSError):  # without a clean install, nothing more can be ruled out
        exact = replace(entry, command=spec.with_version(old.version))
        clean = install(Source(exact, as_of=runs.old.as_of if runs.old else "", is_published=True), stack)
        if clean.install:
            places = {path: _place_in(clean.install, path, old) for path in paths}
            paths = [path for path in paths if not _is_same(path, places[path])]
            if paths and sandboxed:
                paths = _in_use(check, clean, {path: places[path] for path in paths}, sandboxed)
    return [_finding(check, paths, [spec.version, old.version])] if paths else []


def _finding(check: Check, paths: Sequence[Path], versions: list[str]) -> Finding:
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    place = codec.loads(check.policy.portable(codec.dumps(str(folder))))
    place = re.sub(r"^\$\{project[^}]*\}", ".", re.sub(r"^\$\{home[^}]*\}", "~", place))
    message = f"the new install will not have what the server wrote in this one: {listed(names, 5)}"
    state = [*versions, names]  # so that an acceptance does not cover the next move
    return rules.DATA_LEFT_BEHIND.finding(check.server.name, message, path=place, state=state, hint=_HINT)


def _name(path: Path | str) -> str:
    """A name that a file has in every install of a release."""
    return re.sub(r"^.*/(?:node_modules|site-packages|install-\w+)/", "", Path(path).as_posix())


def _written(stretches: Iterable[Effects]) -> set[str]:
    return {_name(file.path) for effects in stretches for file in effects.files if file.kind == "written"}


def _written_by_writes(run: SandboxRun) -> set[str]:
    return _written(outcome.effects for outcome in run.outcomes if not outcome.trial.is_read)


def _unasked(run: SandboxRun) -> list[Effects]:
    """What it did when no call asked it to store anything."""
    return [run.start, *(outcome.effects for outcome in run.outcomes if outcome.trial.is_read), run.end]


def _place_in(clean: Path, path: Path, old: UserInstall) -> Path:
    """Where the clean install would have a file of the user's."""
    if "site-packages" in path.relative_to(old.folder).parts:
        return site_packages(clean)[0] / _name(path)
    if "node_modules" in path.parts:
        return clean / "node_modules" / _name(path)
    return clean / path.relative_to(old.folder)


def _is_same(path: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(path, other, shallow=False)


def _not_made_again(paths: Sequence[Path], run: SandboxRun) -> list[Path]:
    """Drops what install scripts build, and what a start or a read downloads, or writes just as it is."""
    unasked = _unasked(run)
    supplied = _written([run.install, *(effects for effects in unasked if effects.requests)]) - _written_by_writes(run)
    digests = {(_name(file.path), file.digest) for effects in (run.install, *unasked) for file in effects.files}
    rewritten = {name for name, _ in digests}

    def is_made_again(path: Path) -> bool:
        with suppress(OSError):
            if (name := _name(path)) in rewritten and path.stat().st_size <= _MOST_TRIED_BYTES:
                return name in supplied or (name, sha256(path.read_bytes()).hexdigest()) in digests
        return _name(path) in supplied

    return [path for path in paths if not is_made_again(path)]


def _in_use(check: Check, clean: Release, places: dict[Path, Path], sandboxed: Sandboxed) -> list[Path]:
    """Keeps what the old release reads when it finds it in its place, or what other calls could make it read."""
    if len(places) > _MOST_TRIED_FILES or sum(path.stat().st_size for path in places) > _MOST_TRIED_BYTES:
        return list(places)
    run, again = sandboxed.runs[:2]
    read = _read_in_sandbox(check, clean, {str(place): path.read_bytes() for path, place in places.items()}, run)
    worked = {outcome.trial.call.name for outcome in run.outcomes if not outcome.answer.failed}
    if _written_by_writes(run) or worked >= sandboxed.old.tools.keys():
        kinds = set(map(_kind, _records(run, again)))
    else:  # a tool that never worked may use any file, except such as the server leaves unasked
        kinds = {_kind(_name(path)) for path in places} - set(map(_kind, _written(_unasked(run))))
    return [path for path, place in places.items() if str(place) in read or _kind(_name(path)) in kinds]


def _records(run: SandboxRun, again: SandboxRun) -> set[str]:
    """The files that writes named at random or for an argument. A call reads only the one that it asks for."""
    records = _written_by_writes(run) - _written_by_writes(again)
    for outcome in (outcome for outcome in run.outcomes if not outcome.trial.is_read):
        values = {Path(str(value).lower()).stem for value in outcome.trial.call.arguments.values()}
        for name in _written([outcome.effects]):
            if any(Path(part).stem in values for part in Path(name.lower()).parts[1:]):
                records.add(name)
    # Files of a kind that it also leaves unasked, under ever new names, are logs.
    logs = set(map(_kind, _written(_unasked(run)) - _written(_unasked(again)) - records))
    return {name for name in records if _kind(name) not in logs}


def _kind(name: str) -> tuple[tuple[str, ...], int, str]:
    """What the files of one collection share: their package, their first folder, their depth and their ending."""
    parts = Path(name).parent.parts
    return parts[: 2 + name.startswith("@")], len(parts), Path(name).suffix


def _read_in_sandbox(check: Check, clean: Release, files: dict[str, bytes], earlier: SandboxRun) -> set[str]:
    """Sends the calls of an earlier run again, with `files` laid out as decoys. All count if that breaks off."""
    assert earlier.offer
    bait = bait_for(check, clean)
    bait.home_files.update(files)
    cast(dict[str, Sequence[str]], bait.bait.decoys).update(dict.fromkeys(files, ()))
    # Those that write go last, since a file that is replaced is no longer watched.
    trials = [outcome.trial for outcome in sorted(earlier.outcomes, key=lambda outcome: bool(outcome.effects.files))]
    with start(check, clean, bait, (trial.call for trial in trials)) as started:
        launcher = cast("SandboxLauncher", started)
        run_scripts(check, clean, launcher)
        launcher.take_effects(wait=bool(clean.sandbox_scripts))
        run = observe_effects(launcher, lambda _: trials, earlier.offer.opening, check.procedure(), bait.bait)
    stretches = (run.start, *(outcome.effects for outcome in run.outcomes), run.end)
    return set(files) if run.problem else {path for effects in stretches for path in effects.decoys_read}
