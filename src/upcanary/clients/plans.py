"""Plans for `wrap`, `unwrap` and `bump --write`: which entries change, in which file, and which are left alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from upcanary.clients import git, rewriting
from upcanary.clients.copies import PrivateScope, why_unwanted
from upcanary.clients.edits import Edit
from upcanary.clients.entries import Discovery
from upcanary.clients.entry import Entry
from upcanary.clients.mending import flaw_of, has_committed_paths, rewrite_wrapper, store_flaw
from upcanary.clients.restoring import restoring
from upcanary.clients.steps import EditPlan, LeftAlone, Rewrite, Step, edit_of, in_place, plan_of, removal
from upcanary.clients.stores import store_for, written_store
from upcanary.clients.wrapper import Wrapper, WrapperKind, own_launcher
from upcanary.install.dependency_limits import relimited
from upcanary.install.specs import find_spec
from upcanary.support.errors import UsageError
from upcanary.support.grouping import grouped

_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)


def plan_wrap(
    discovery: Discovery,
    names: Sequence[str],
    *,
    store: Path,
    mode: WrapperKind,
    shared: bool,
    is_chosen: bool = False,
    is_pinned: Callable[[str], bool] = lambda _: False,
) -> EditPlan:
    """With no names, covers every server. No step takes a guard away. `is_chosen`: the user named the store."""
    scope = PrivateScope(discovery)
    return plan_of(scope.chosen(names), _Wrapping(scope, store, is_chosen, mode, shared, is_pinned).steps)


@dataclass(frozen=True)
class _Wrapping:
    scope: PrivateScope
    store: Path
    is_chosen: bool
    mode: WrapperKind
    shared: bool
    is_pinned: Callable[[str], bool]

    def steps(self, entry: Entry) -> Iterator[Step]:
        if entry.is_override:
            if reason := why_unwanted(entry):
                yield removal(entry, reason)
            return  # otherwise it follows its committed entry
        copy = self.scope.copy_of(entry)
        if entry.disabled or (copy and copy.disabled):
            raise LeftAlone("it is disabled; enable it first")
        is_tracked = git.is_tracked(entry.file)
        flaw = flaw_of(entry, self.store, self.is_chosen)
        guard = self._private_guard(entry, copy)
        if not self.shared and not flaw and (guard or (is_tracked and entry.wrapper != self._mode_for(entry))):
            yield from self._privately(entry, copy, guard)
            return
        if entry.wrapping and has_committed_paths(entry) and not self.shared and not self.scope.why_not_copy(entry):
            restore = restoring(entry, entry.wrapping)
            yield from self._privately(entry, copy, guard)
            yield in_place(entry, f"unwrap, since {flaw}", restore)
            return
        if guard and flaw_of(guard, self.store, self.is_chosen):
            yield from self._privately(entry, copy, guard)
        elif copy and not guard and not why_unwanted(copy):
            yield removal(copy, f"{entry.file} has the wrapper")
        yield self._rewrapped(entry, entry.wrapping, flaw) if entry.wrapping else self._wrapped(entry, is_tracked)

    def _private_guard(self, entry: Entry, copy: Entry | None) -> Entry | None:
        """The guarded copy that a plain `wrap` must keep, or make again for a project that has moved."""
        if self.mode == "guard":
            return None
        if copy:
            return copy if copy.wrapper == "guard" and not why_unwanted(copy) else None
        if entry.wrapper == "guard":
            return None
        guards = (each for each in self.scope.orphans_like(entry) if each.wrapper == "guard")
        return next((each for each in guards if each.declared == entry.declared or self.is_pinned(entry.name)), None)

    def _wrapped(self, entry: Entry, is_tracked: bool) -> Step:
        _check_wrappable(entry)
        portable = is_tracked or (self.shared and entry.source.project is not None and not entry.is_in_private_scope)
        if portable and "PYTHONHOME" in entry.declared.env:
            raise LeftAlone("its PYTHONHOME could keep a plain `upcanary` from starting; wrap it without --shared")
        store = self._store_for(entry)
        step = in_place(entry, f"wrap with {self.mode}", _wrap(entry, self.mode, None if portable else store))
        return replace(step, store=store, may_need_login=_if_login_is_open(entry))

    def _rewrapped(self, entry: Entry, wrapper: Wrapper, flaw: str | None) -> Step:
        mode = self._mode_for(entry)
        if not flaw and wrapper.mode == mode:
            raise LeftAlone(self._already_wrapped(mode))
        _check_wrappable(entry)
        store = self._store_for(entry)
        if not flaw:
            rewrite: Rewrite = partial(rewriting.switch_mode, entry=entry, wrapper=wrapper, mode=mode)
        elif has_committed_paths(entry):
            rewrite = rewrite_wrapper(entry, wrapper, ("upcanary",), mode, None)
        else:
            named = str(store) if written_store(entry) else entry.store
            rewrite = rewrite_wrapper(entry, wrapper, own_launcher(entry.declared.env), mode, named)
        summary = f"mend, since {flaw}" if flaw else f"switch to {mode}"
        return replace(in_place(entry, summary, rewrite), store=store)

    def _privately(self, entry: Entry, copy: Entry | None, guard: Entry | None) -> Iterator[Step]:
        flaw, mode = flaw_of(copy or entry, self.store, self.is_chosen), self._mode_for(guard or entry)
        if reason := rewriting.why_not_wrap(entry) or self.scope.why_not_copy(entry):
            if copy and flaw and copy.wrapper != "guard" and not why_unwanted(copy):
                yield removal(copy, flaw)
            raise LeftAlone(reason)
        if copy and not flaw and copy.wrapper == mode:
            if entry.wrapping and has_committed_paths(entry):
                return
            raise LeftAlone(self._already_wrapped(mode, f", privately in {copy.file}"))
        store = self._store_for(copy or guard or entry)
        if not entry.wrapping:
            rewrite = _wrap(entry, mode, store)
        elif has_committed_paths(entry):
            rewrite = rewrite_wrapper(entry, entry.wrapping, own_launcher(entry.declared.env), mode, str(store))
        else:
            rewrite = partial(rewriting.switch_mode, entry=entry, wrapper=entry.wrapping, mode=mode)
        reason = flaw if copy and flaw else f"git tracks {entry.file}"
        step = self.scope.copying(entry, rewrite, f"wrap with {mode} in your private scope, since {reason}")
        was_asked = copy and copy.declared.url == entry.declared.url
        yield replace(step, store=store, may_need_login=None if was_asked else _if_login_is_open(entry))

    def _store_for(self, entry: Entry) -> Path:
        kept = written_store(entry)
        is_a_teammates = kept and not kept.is_dir() and has_committed_paths(entry)
        if is_a_teammates or store_flaw(entry, self.store, self.is_chosen):
            kept = None
        return kept or store_for(replace(entry, wrapping=None), self.store.absolute(), is_chosen=self.is_chosen)

    def _mode_for(self, entry: Entry) -> WrapperKind:
        """Only `unwrap` takes a guard away."""
        return "guard" if entry.wrapper == "guard" else self.mode

    def _already_wrapped(self, mode: WrapperKind, where: str = "") -> str:
        way_back = "" if mode == self.mode else "; for a recorder in its place, unwrap it first"
        return f"it is already wrapped with {mode}{where}{way_back}"


def _wrap(entry: Entry, mode: WrapperKind, store: Path | None) -> Rewrite:
    """Without a store, the wrapper has no path of this machine."""
    words = [*rewriting.MODE_WORDS[mode], "--name", entry.name]
    prefix = [*own_launcher(entry.declared.env), *words, "--store", str(store)] if store else ["upcanary", *words]
    return partial(rewriting.wrap, entry=entry, prefix=prefix)


def _check_wrappable(entry: Entry) -> None:
    if reason := rewriting.why_not_wrap(entry):
        raise LeftAlone(reason)


def _if_login_is_open(entry: Entry) -> Entry | None:
    """The entry, if only its server can say whether the client has logged in to it."""
    if entry.wrapping or not entry.declared.url or any(map(_CREDENTIAL_HEADER.search, entry.declared.headers)):
        return None
    try:
        entry.target()
    except UsageError as error:
        raise LeftAlone(str(error).replace(entry.label, "it")) from None
    return entry


def plan_unwrap(discovery: Discovery, names: Sequence[str], *, shared: bool) -> EditPlan:
    """With no names, covers every wrapped server."""
    entries = PrivateScope(discovery).chosen(names)

    def steps(entry: Entry) -> list[Step]:
        if entry.is_override:
            return [removal(entry)]
        if not entry.wrapping:
            if names and not any(other.wrapping for other in entries if other.name == entry.name):
                raise LeftAlone("it is not wrapped")
            return []
        rewrite = restoring(entry, entry.wrapping)
        if not shared and not entry.wrapping.is_for_one_machine and git.is_tracked(entry.file):
            raise LeftAlone("git tracks that file; add --shared to change it for the whole team")
        return [in_place(entry, "unwrap", rewrite)]

    return plan_of(entries, steps)


class Bump(NamedTuple):
    entry: Entry
    version: str
    old_limit: Sequence[str] = ()  # the launcher's options that are taken out
    new_limit: Sequence[str] = ()


def plan_bumps(bumps: Sequence[Bump]) -> list[Edit]:
    """One edit for each file. For a private override, the committed entry is edited too."""
    steps = [_bump_step(entry, bump) for bump in bumps for entry in (bump.entry.committed, bump.entry) if entry]
    return [edit_of(own) for own in grouped(steps, lambda step: step.source.file.resolve()).values()]


def _bump_step(entry: Entry, bump: Bump) -> Step:
    if not (spec := find_spec(entry.declared.command)):
        raise UsageError(f"{entry.label} does not start a package with npx, uvx, pipx run or docker run.")
    command = relimited(spec.with_version(bump.version), bump.old_limit, bump.new_limit)
    summary = f"{spec.package} {spec.version or 'unpinned'} → {bump.version}"
    return in_place(entry, summary, partial(rewriting.set_release, entry=entry, command=command))
