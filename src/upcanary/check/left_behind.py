"""Finds the data that a server keeps inside its install, and that an edit of its entry would leave there.

The user's install is only read. What the server does with a file is seen on upcanary's own install, in the sandbox.
"""

import filecmp
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import cast

from upcanary.check.definition import Check, OldEntry
from upcanary.check.starting import bait_for, start
from upcanary.classify.calls import Classes
from upcanary.install.installed import site_packages
from upcanary.install.installer import install
from upcanary.install.specs import spec_of
from upcanary.install.user_installs import UserInstall, user_install
from upcanary.install.written_files import WrittenFile, written_files
from upcanary.judge import rules
from upcanary.judge.effects.files import is_scratch
from upcanary.judge.effects.stage import Sandboxed
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.effects import Effects, SandboxRun
from upcanary.model.releases import Release, Source
from upcanary.model.reports import Finding
from upcanary.observe.effects import WatchedLauncher, observe_effects
from upcanary.support import codec
from upcanary.support.errors import Problem
from upcanary.support.limits import MIB
from upcanary.support.words import listed

_MOST_TRIED_BYTES, _MOST_TRIED_FILES = 64 * MIB, 200
_HINT = "move the data out and point the server at it, or copy it into the new install and accept this finding"


def files_at_stake(check: Check) -> tuple[UserInstall, list[WrittenFile]] | None:
    """The install that the entry would stop running, if anything that may be data was written in it."""
    if not isinstance(check.old, OldEntry):
        return None
    entry, candidate = check.server.target(), check.candidate.target
    if entry.command == candidate.command or not (old := user_install(entry)) or old == user_install(candidate):
        return None
    # Once the entry names a file elsewhere, the one of that name is a leftover.
    given = (Path(word.rpartition("=")[2]) for word in (*entry.command, *entry.env.values()))
    moved = {
        path.name
        for path in given
        if path.is_absolute() and not Path(os.path.realpath(path)).is_relative_to(old.folder)
    }
    files = [file for file in written_files(old) if file.path.name not in moved]
    return (old, files) if files else None


def data_left_behind(check: Check, runs: CheckRuns, stack: ExitStack) -> list[Finding]:
    if not (at_stake := files_at_stake(check)):
        return []
    (old, files), sandboxed, entry = at_stake, runs.sandboxed, check.server.target()
    spec = spec_of(entry.command)
    by_calls = _names(*(each.effects for each in sandboxed.runs[0].outcomes)) if sandboxed else set()
    paths = [file.path for file in files if not file.may_be_built or _name(file.path) in by_calls]
    if paths and sandboxed:
        paths = _not_made_again(paths, sandboxed, check)
    with suppress(Problem, OSError):  # without a clean install, nothing more can be ruled out
        exact = Source(replace(entry, command=spec.with_version(old.version)), is_published=True)
        if paths and (clean := install(replace(exact, as_of=runs.old.as_of if runs.old else ""), stack)).install:
            paths = [path for path in paths if not _is_same(path, _place_in(clean, path, old))]
            if paths and sandboxed:
                paths = _in_use(check, clean, {path: _place_in(clean, path, old) for path in paths}, sandboxed)
    if not paths:
        return []
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    place = codec.loads(check.policy.portable(codec.dumps(str(folder))))
    place = re.sub(r"^\$\{project[^}]*\}", ".", re.sub(r"^\$\{home[^}]*\}", "~", place))
    message = f"the new install will not have what the server wrote in this one: {listed(names, 5)}"
    state = [spec.version, old.version, names]  # so that an acceptance does not cover the next move
    return [rules.DATA_LEFT_BEHIND.finding(check.server.name, message, path=place, state=state, hint=_HINT)]


def _name(path: Path | str) -> str:
    """The same for a file in every install of a release."""
    return re.sub(r"^.*/(?:node_modules|site-packages|install-\w+)/", "", Path(path).as_posix())


def _names(*effects: Effects) -> set[str]:
    return {_name(file.path) for each in effects for file in each.files if file.kind == "written"}


def _place_in(clean: Release, path: Path, old: UserInstall) -> Path:
    assert clean.install
    if "site-packages" in path.relative_to(old.folder).parts:
        return site_packages(clean.install)[0] / _name(path)
    if "node_modules" in path.parts:
        return clean.install / "node_modules" / _name(path)
    return clean.install / path.relative_to(old.folder)


def _is_same(path: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(path, other, shallow=False)


def _not_made_again(paths: Sequence[Path], sandboxed: Sandboxed, check: Check) -> list[Path]:
    """Without what install scripts build, and what a start or a read downloads, or writes just as it is."""
    run, classes = sandboxed.runs[0], Classes(sandboxed.old.tools, check.settings.classes)
    writes = [each.effects for each in run.outcomes if classes.is_write(each.trial.call)]
    unasked = [run.start, *(each.effects for each in run.outcomes if not classes.is_write(each.trial.call))]
    supplied = _names(run.install, *(each for each in unasked if each.requests)) - _names(*writes)
    digests = {(_name(file.path), file.digest) for each in (run.install, *unasked) for file in each.files}
    rewritten = {name for name, _ in digests}

    def is_made_again(path: Path) -> bool:
        with suppress(OSError):
            if (name := _name(path)) in rewritten and path.stat().st_size <= _MOST_TRIED_BYTES:
                return name in supplied or (name, sha256(path.read_bytes()).hexdigest()) in digests
        return _name(path) in supplied

    return [path for path in paths if not is_made_again(path)]


def _in_use(check: Check, clean: Release, places: dict[Path, Path], sandboxed: Sandboxed) -> list[Path]:
    """Those that the old release reads when it finds them in their places, or that other calls could make it read."""
    run, again = sandboxed.runs[:2]
    written = _names(*(each.effects for each in run.outcomes))
    has_worked = {each.trial.call.name for each in run.outcomes if not each.answer.failed}
    is_too_much = len(places) > _MOST_TRIED_FILES or sum(path.stat().st_size for path in places) > _MOST_TRIED_BYTES
    if is_too_much:
        return list(places)
    read = _read_in_sandbox(check, clean, {str(place): path.read_bytes() for path, place in places.items()}, run)
    # With one file for each record, a call reads only the one that it asks for.
    records = written - _names(*(each.effects for each in again.outcomes))
    for each in run.outcomes:
        values = [str(value).lower() for value in each.trial.call.arguments.values() if value != ""]
        parts = {name: [Path(part).stem for part in name.lower().split("/")[1:]] for name in _names(each.effects)}
        records |= {name for name in parts if any(Path(value).stem in parts[name] for value in values)}
    kinds = set(map(_kind, records))
    # A tool that never worked may be the one that uses a file.
    is_unexplored = not has_worked >= sandboxed.old.tools.keys()
    touched = written | _names(run.start, run.end)
    stores_elsewhere = any(_name(name).startswith("/") and not is_scratch(name) for name in written)
    return [
        path
        for path, place in places.items()
        if str(place) in read
        or _kind(_name(path)) in kinds
        or (is_unexplored and _name(path) not in touched and not stores_elsewhere)
    ]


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
    trials = [each.trial for each in sorted(earlier.outcomes, key=lambda each: bool(each.effects.files))]
    with start(check, clean, bait, (trial.call for trial in trials)) as started:
        launcher = cast(WatchedLauncher, started)
        launcher.take_effects(wait=bool(clean.sandbox_scripts))
        run = observe_effects(launcher, lambda _: trials, earlier.offer.opening, check.procedure(), bait.bait)
    effects = (run.start, *(each.effects for each in run.outcomes), run.end)
    return set(files) if run.problem else {path for each in effects for path in each.decoys_read}
