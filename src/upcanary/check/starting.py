"""Starts a release, in the sandbox or live, and names what was seen of it."""

import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from upcanary.check.clearance import cleared_to_list
from upcanary.check.definition import Check
from upcanary.install.naming import origin_of, version_of
from upcanary.install.registries import is_fetch_failure
from upcanary.install.specs import spec_of
from upcanary.launch.isolation import views_work
from upcanary.launch.launcher import Launcher
from upcanary.launch.steps import SCRIPT_SECONDS
from upcanary.model.calls import Call
from upcanary.model.releases import Release
from upcanary.model.reports import Remark
from upcanary.model.runs import Run
from upcanary.model.servers import Opening
from upcanary.observe.server import observe
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import Incomplete
from upcanary.support.places import project_root
from upcanary.support.scratch import scratch_folder
from upcanary.wire.protocol import MODERN_REVISION, is_modern

if TYPE_CHECKING:
    from upcanary.launch.sandbox.bait import Baited
    from upcanary.launch.sandbox.launcher import SandboxLauncher

_STARTS_TO_LIST = 6
_LONGEST_PATH = 4096


@contextmanager
def start(
    check: Check, release: Release, bait: "Baited | None" = None, calls: Iterable[Call] = ()
) -> Iterator[Launcher]:
    """With `bait` in place of its secrets it is in a sandbox, and without it is live. `calls` are what it will get."""
    with ExitStack() as stack:
        if release.live_scripts and not bait and (not check.server.selection.is_isolated or views_work()):
            release = _private_copy(release, stack.enter_context(scratch_folder()))
        target = replace(release.target, used_paths=(*release.target.used_paths, *_paths_in(calls)))
        if check.shell is not None:
            target = replace(target, shell=check.shell)
        if not bait:
            # With its install among the paths in use, a view covers that wherever the cache is.
            used = (*target.used_paths, *([str(release.install)] if release.install else []))
            yield stack.enter_context(
                check.server.launch(replace(target, used_paths=used, install_scripts=release.live_scripts))
            )
            return
        from upcanary.launch.sandbox.launcher import sandboxed

        store = check.server.recordings_store
        yield stack.enter_context(
            sandboxed(bait.target(target), project_root(store), bait, check.settings.routes, release.needed, [store])
        )


def run_scripts(check: Check, release: Release, launcher: "SandboxLauncher") -> bool:
    """Runs its install scripts in a sandbox. Returns whether npm got through them; one may fail on its own."""
    if not release.sandbox_scripts:
        return True
    status, _ = launcher.run(release.sandbox_scripts, {}, release.target.cwd, check.options.timeout or SCRIPT_SECONDS)
    if status:
        launcher.blind_spots.append("The install scripts did not run to their end in the sandbox.")
    return not status


def _paths_in(calls: Iterable[Call]) -> set[str]:
    given = (value for call in calls for value in call.arguments.values())
    return {value for value in given if type(value) is str and value[:1] == "/" and len(value) < _LONGEST_PATH}


def _private_copy(release: Release, scratch: Path) -> Release:
    """Where there is no view, install scripts would change the kept install."""
    assert release.install
    copy = shutil.copytree(release.install, scratch / "install", symlinks=True)

    def moved(word: str) -> str:
        return word.replace(str(release.install), str(copy))

    env = {name: moved(value) for name, value in release.target.env.items()}
    target = replace(release.target, command=tuple(map(moved, release.target.command)), env=env)
    return replace(release, target=target, install=copy, live_scripts=tuple(map(moved, release.live_scripts)))


def why_not_in_sandbox(release: Release) -> str:
    """A sentence with the cause and the remedy, or "" if it can run there."""
    from upcanary.launch.sandbox.launcher import why_no_sandbox

    if (why := why_no_sandbox(release.source.target)) or not release.obstacle:
        return why
    return (
        f"The sandbox cannot start {spec_of(release.source.target.command).package}: {release.obstacle}. Install the "
        "server and give the command that starts it, or leave the sandbox out with --no-sandbox."
    )


def without_network(release: Release) -> Release:
    """A project on this disk that `uv run` starts needs uv's cache in a sandbox."""
    from upcanary.install.local_projects import uv_offline

    target, needed = uv_offline(release.target)
    return replace(release, target=target, needed=release.needed | needed)


def bait_for(check: Check, *releases: Release) -> "Baited":
    from upcanary.launch.sandbox.bait import baited

    targets = [
        release.target if check.shell is None else replace(release.target, shell=check.shell) for release in releases
    ]
    return baited(targets, check.server.patterns, project_root(check.server.recordings_store))


def _with_made_up_secrets(check: Check, release: Release) -> Release:
    """For a start outside the sandbox."""
    passed = {name: value for name, value in (check.shell or {}).items() if name in check.options.pass_env}
    target = replace(release.target, env={**passed, **release.target.env})
    made_up = bait_for(check, replace(release, target=target)).target(target)
    return replace(release, target=replace(target, command=made_up.command, env=made_up.env))


def with_variables(release: Release, names: Collection[str]) -> Release:
    """With made-up values for the variables that it asked for as it died."""
    from upcanary.launch.sandbox.unset_variables import made_up

    env = {name: made_up(name) for name in sorted(names)} | dict(release.target.env)
    return replace(release, target=replace(release.target, env=env))


def named(run: Run, release: Release, patterns: Sequence[re.Pattern[str]]) -> Run:
    """Under the command that its user knows, and not that of its install."""
    source = release.source
    target, origin = Redactor(source.target, patterns).shown_target(), origin_of(source.target)
    origin = replace(origin, date_limit=source.as_of or origin.date_limit)
    version = release.version or version_of(run.contract.server, target, origin)
    return replace(run, target=source.shown(target), origin=origin, version=version)


def lists_in_sandbox(check: Check, release: Release) -> bool:
    """A release that the sandbox is to judge gets no real secret until then. Raises if that must be so, and cannot."""
    if check.sandbox == "off":
        return False
    if (why := why_not_in_sandbox(release)) and check.sandbox == "required":
        raise Incomplete(f"The sandbox did not run. {why}")
    return not why


def has_started(run: Run) -> bool:
    return (
        bool(run.offers)
        and run.offers[0].refusal is None
        and not (run.contract.listings == {} and run.offers[0].listing_errors)
    )


def list_release(
    check: Check,
    release: Release,
    opening: Opening,
    *,
    in_sandbox: bool,
    any_era: bool = False,
    remarks: list[Remark] | None = None,
) -> Run:
    """Its contract. It is started again if it asks for a variable that may be made up, or refuses the older era.

    The risks that were taken are added to `remarks`.
    """
    from upcanary.launch.sandbox.unset_variables import MadeUpVariables, made_up_remark

    has_secrets, taken = (True, []) if in_sandbox else cleared_to_list(check, release)
    if remarks is not None:
        remarks += taken
    if in_sandbox:
        release = without_network(release)
    elif not has_secrets:
        release = _with_made_up_secrets(check, release)
    variables = None
    for _ in range(_STARTS_TO_LIST):
        made_up: list[str] = variables.names if variables else []
        started = with_variables(release, made_up)
        with start(check, started, bait_for(check, started) if in_sandbox else None) as launcher:
            if in_sandbox:
                run_scripts(check, started, cast("SandboxLauncher", launcher))
            run = observe(launcher, [], check.procedure(openings=[opening]))
            if in_sandbox and not has_started(run):
                effects = cast("SandboxLauncher", launcher).take_effects()
                run.asked_the_network = bool(effects.requests or effects.hosts or effects.unread)
        may_make_up = release.target.command and (in_sandbox or check.server.makes_up_variables)
        stderr = cast("SandboxLauncher", launcher).stderr if in_sandbox else ""
        variables = variables or MadeUpVariables(launcher.target.environment)
        if may_make_up and run.problem and variables.revise(f"{stderr}\n{run.problem}"):
            continue
        if any_era and run.offers and run.offers[0].refusal and not is_modern(opening.revision):
            opening = replace(opening, revision=MODERN_REVISION)
        else:
            break
    if made_up and remarks is not None and (remark := Remark(made_up_remark(made_up))) not in remarks:
        remarks.append(remark)
    run.failed_to_start &= has_secrets and not is_fetch_failure(run.problem)
    return named(run, release, check.server.patterns)
