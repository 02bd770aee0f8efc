"""The recorded release of a package, started as the candidate is, with the dependencies of its day."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from upcanary.install.date_limits import DATED_LAUNCHERS, limit_at, limited, moment_of
from upcanary.install.installed import (
    InstalledPackage,
    installed_package,
    npm_programs,
    read_manifest,
    runs_own_code,
)
from upcanary.install.questions import asker_for
from upcanary.install.registries import NoUploadTimes, cutoff_after, find_tool, publication_time
from upcanary.install.release_facts import exact_version, facts_of
from upcanary.install.settings import (
    has_registry_unknown_to_npm,
    limit_of,
    pip_indexes_for_uv,
    standing_limit,
    uv_run_sees_project,
)
from upcanary.install.shells import program_start
from upcanary.install.specs import PackageSpec, find_spec, normal_name, spec_of
from upcanary.model.releases import Source
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete


@dataclass(frozen=True)
class RecordedPackage:
    """What a recording says about the release that it was made with."""

    command: tuple[str, ...]  # secrets in it may be masked, so it is read and never run
    name: str = ""  # of the installed package behind the command, if there was one
    version: str = ""
    at: float = 0.0  # Unix time of the release's first recording
    date_limit: str = ""


def old_releases(candidate: Target, recorded: RecordedPackage) -> Iterator[Source]:
    """What may be the recorded release, best guess first. Raises a Problem to say why there is no more."""
    launched = through_launcher(candidate)
    spec = _at_recorded_version(spec_of(launched.command), recorded)
    old = replace(launched, command=spec.rewritten(spec.command))
    if spec.is_git or not spec.is_self_contained:
        # A date may have no effect here, so only another exact version is sure to be other code.
        _require_other_version(old, spec, candidate)
        yield from (
            _dated(old, spec, recorded) if spec.launcher in DATED_LAUNCHERS and not spec.is_git else [Source(old)]
        )
        return
    if spec.launcher in DATED_LAUNCHERS:
        yield from _dated(old, spec, recorded)
    if spec.launcher in ("npx", "uvx"):
        return
    # What is left is an image, a launcher that takes no date, or a pipx too old to take one.
    _require_other_version(old, spec, candidate)
    yield Source(old, is_published=True)


def _require_other_version(old: Target, spec: PackageSpec, candidate: Target) -> None:
    if spec.floating:
        raise Incomplete(f"The recording names no exact version of {spec.package} for {spec.launcher} to fetch.")
    if spec.ecosystem != "docker" and old == candidate:
        raise Incomplete(f"{spec.launcher} cannot fetch {spec.package} with the dependencies of an earlier day.")


def _dated(old: Target, spec: PackageSpec, recorded: RecordedPackage) -> Iterator[Source]:
    then = datetime.fromtimestamp(recorded.at, UTC)
    limit = limit_at(recorded.date_limit or standing_limit(old, spec), then)
    yield Source(old, limit)
    if spec.launcher == "pipx":
        return
    # What the user ran may have been installed long before it was recorded.
    first = limited(old, spec, limit)
    version = exact_version(spec_of(first.command), asker_for(first, spec))
    cutoff = cutoff_after(publication_time(spec, version, asker_for(old, spec)), then)
    if cutoff < limit:
        yield Source(replace(old, command=spec.with_version(version)) if spec.floating else old, cutoff)


def of_its_day(launched: Target) -> Source:
    """The release that a launcher starts now, with the dependencies of the day after its publication."""
    if (spec := spec_of(launched.command)).launcher not in DATED_LAUNCHERS:
        raise Incomplete(f"{spec.launcher} cannot fetch {spec.package} with the dependencies of an earlier day.")
    asker = asker_for(launched, spec)
    version = exact_version(spec, asker)
    if not (published := facts_of(spec, version, asker).published):
        raise NoUploadTimes(spec.package)
    # Not capped at the present, so that a release of today keeps its install from one run to the next.
    latest = moment_of(limit_of(launched, spec), spec) or datetime.max.replace(tzinfo=UTC)
    exact = replace(launched, command=spec.with_version(version))
    return Source(exact, cutoff_after(datetime.fromisoformat(published), latest))


def _at_recorded_version(spec: PackageSpec, recorded: RecordedPackage) -> PackageSpec:
    was = find_spec(recorded.command)
    name = was.package if was else recorded.name
    if not name:
        raise Incomplete("The recording does not say which package it was made with.")
    if normal_name(spec.ecosystem, name) != normal_name(spec.ecosystem, spec.package) or (
        was and was.ecosystem != spec.ecosystem
    ):
        raise Incomplete(f"The recording was made with another package, {name}, than the candidate's {spec.package}.")
    version = recorded.version or (was.version if was else "")
    if spec.is_git:
        return spec_of(spec.with_suffix((spec.mark + version) * bool(version)))
    if spec.ecosystem != "npm" and re.match(r"(?!latest$)\w(?!.*\*)", version):
        return spec_of(spec.with_version(version))
    if spec.ecosystem == "npm":
        suffix = f"@{version}" * bool(version)
    else:
        suffix = "" if version == "latest" else "==" * version[:1].isalnum() + version
    return spec_of(spec.with_suffix(suffix))


def through_launcher(candidate: Target) -> Target:
    """The candidate as a command that fetches its package, and by a launcher that takes a date where one can."""
    if package := installed_package(candidate):
        return _fetching(candidate, package)
    spec = spec_of(candidate.command)
    if spec.ecosystem != "docker" and runs_own_code(spec.arguments, candidate.cwd):
        raise Incomplete(f"{spec.package} is given a source file to run, and no registry has that file's old release.")
    if spec.launcher == "uv run":
        return _uv_run_as_tool(candidate, spec)
    # Deno confines what it runs, and npx would not.
    is_like_npx = spec.ecosystem == "npm" and spec.launcher not in ("npx", "deno")
    is_like_npx = is_like_npx and not spec.script and "--bun" not in spec.command
    if not is_like_npx or has_registry_unknown_to_npm(candidate) or not (npx := find_tool("npx", candidate)):
        return candidate
    packages = [f"--package={package}" for package in spec.values_of("-p", "--package")]
    return _started_by(candidate, npx, "-y", *spec.index_options, *packages, *spec.command[spec.program_position :])


def _uv_run_as_tool(candidate: Target, spec: PackageSpec) -> Target:
    """With no project, `uv run --with` does what uvx does. Within one, a date would change the project's lock."""
    if uv_run_sees_project(candidate, spec):
        if not spec.is_named_like_program:
            raise Incomplete(f"The program that uv runs may be the project's own, and no part of {spec.package}.")
        return candidate
    if spec.script or {"-m", "--module"} & set(spec.command[: spec.program_position]):
        return candidate
    options = [
        f"{'--from' if at == spec.position else name}={spec.command[at][skip:]}" for name, at, skip in spec.options
    ]
    uv = spec.command[program_start(spec.command)]
    return _started_by(candidate, uv, "tool", "run", "--isolated", *options, *spec.command[spec.program_position :])


def _fetching(candidate: Target, package: InstalledPackage) -> Target:
    launcher = "npx" if package.ecosystem == "npm" else "uvx"
    if not package.is_published or (launcher == "npx" and has_registry_unknown_to_npm(candidate)):
        raise Incomplete(f"{package.name} was not installed from a registry that {launcher} asks, so none is fetched.")
    if not package.program:
        raise Incomplete(f"{launcher} cannot start {package.name} in the way that the candidate's command does.")
    if not (path := find_tool(launcher, candidate)):
        raise Incomplete(f"Fetching the old release of {package.name} needs {launcher}, which is not on the PATH.")
    if launcher == "npx":
        # Left to itself, npx finds a package's only program even if an older release called it otherwise.
        has_one = len(npm_programs(package.name, read_manifest(package.folder))) == 1
        source = (package.name,) if has_one else (f"--package={package.name}", *package.program)
        return _started_by(candidate, path, "-y", *source, *package.arguments)
    version = re.fullmatch(r"python(\d\.\d+)", package.folder.parent.name)
    options = (f"--python={version[1]}",) if version else ()
    fetching = _started_by(candidate, path, *options, "--from", package.name, *package.program, *package.arguments)
    return replace(fetching, env={**pip_indexes_for_uv(candidate), **candidate.env})


def _started_by(candidate: Target, *words: str) -> Target:
    return replace(candidate, command=(*candidate.command[: program_start(candidate.command)], *words))
