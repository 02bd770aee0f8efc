"""Gets a server ready to start with no network, without running any of its code.

The launcher's part of the command gives way to the program that it would have started. So a sandbox needs none of the
user's package caches, registry settings or logins, and no start waits for npx.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.install.date_limits import cache_path, moment_of
from upcanary.install.dependencies import installed_tool, preinstalled
from upcanary.install.inert_installs import NeedsBuild, install_npm, install_python
from upcanary.install.install_scripts import has_install_scripts, running_scripts
from upcanary.install.installed import environment_of, npm_programs, read_manifest
from upcanary.install.kept_installs import kept
from upcanary.install.local_projects import python_folders, uv_offline
from upcanary.install.past_releases import folder_of_release
from upcanary.install.questions import asker_for
from upcanary.install.registries import find_tool, likeliest_programs
from upcanary.install.release_facts import SourceOnly, exact_version, explaining
from upcanary.install.settings import (
    has_registry_unknown_to_npm,
    limit_of,
    npm_project,
    npm_settings,
    sources_of,
    text_of,
    uv_run_sees_project,
)
from upcanary.install.shells import program_start
from upcanary.install.specs import PackageSpec, find_spec, normal_name
from upcanary.model.servers import Target
from upcanary.support.env_file import read_env_file
from upcanary.support.errors import Incomplete
from upcanary.support.places import program_name

_REMEDY = "Install the server and give the command that starts it, or leave the sandbox out with --no-sandbox."
_CONTAINER = "a container runs outside it"
_NOT_IN_KEY = ("--from", "--spec", "--package", "--prefix", "--cache", "--cache-dir")
_LAUNCHER_SETTING = r"(?i)npm_config_|uv_|pipx?_"


@dataclass(frozen=True)
class Fetched:
    target: Target  # starts with no network
    needed: frozenset[Path] = frozenset()  # the folders that it must see, and may write to
    install: tuple[Target, ...] = ()  # these run the install scripts, so only in a sandbox, before the start


def fetched(target: Target, *, afresh: bool = False) -> Fetched:
    """`target` must still have its real variables, which a registry may need. Raises a Problem with the remedy.

    `afresh` replaces an install that is kept, in case the registry has other bytes under its version.
    """
    if target.url:
        return Fetched(target)
    if program_name("".join(target.command[program_start(target.command) :][:1])) in ("docker", "podman"):
        raise Incomplete(f"The sandbox cannot start this server: {_CONTAINER}. {_REMEDY}")
    if not (spec := find_spec(target.command)):
        if (folder := folder_of_release(target.command[0])) and has_install_scripts(folder):
            return Fetched(target, frozenset([folder]), (replace(target, command=_rebuild(folder, target)),))
        return Fetched(*uv_offline(target))
    asker = asker_for(target, spec)
    if beside := os.path.dirname(spec.command[program_start(spec.command)]):  # its npm or uv may be on no PATH
        asker = replace(asker, env={**asker.env, "PATH": os.pathsep.join((beside, asker.env.get("PATH", "")))})
    if obstacle := _obstacle(asker, spec):
        raise Incomplete(f"The sandbox cannot start {spec.package}: {obstacle}. {_REMEDY}")
    try:
        return (_from_npm if spec.ecosystem == "npm" else _from_pypi)(target, spec, asker, afresh)
    except (NeedsBuild, SourceOnly) as error:
        raise Incomplete(f"The sandbox cannot start {spec.package}: {str(error).rstrip('.')}. {_REMEDY}") from None


def _obstacle(asker: Target, spec: PackageSpec) -> str:
    is_npm, own_words = spec.ecosystem == "npm", spec.command[: spec.program_position]
    if spec.ecosystem == "docker":
        return _CONTAINER
    if spec.is_git or spec.values_of("--with-editable"):
        return "source from git or a folder has to be built, which runs its code"
    if spec.launcher == "deno" or "--bun" in own_words or (is_npm and spec.values_of("-c", "--call")):
        return f"npm cannot stand in for this {spec.launcher} command"
    if is_npm and spec.launcher != "npx" and has_registry_unknown_to_npm(asker):
        return f"{spec.launcher} has a registry that npm cannot ask"
    if spec.launcher == "uv run" and "--no-project" not in own_words and uv_run_sees_project(asker, spec):
        return "uv would add it to a project, which may have to be built"
    return ""


def _from_npm(target: Target, spec: PackageSpec, asker: Target, afresh: bool) -> Fetched:
    for options in spec.values_of("--node-options"):
        target = replace(target, env={**target.env, "NODE_OPTIONS": options})
    program, is_named = spec.command[spec.program_position], spec.position != spec.program_position
    own_modules, steps = npm_project(asker, spec) / "node_modules", []
    if spec.launcher == "npx" and not is_named and os.path.isfile(own_modules / ".bin" / program):
        return Fetched(_started_as(target, spec, own_modules / ".bin", program), frozenset([own_modules]))
    if spec.launcher == "npx" and (package := preinstalled(asker, spec)):
        # A global install holds its dependencies, and a project's has them beside it.
        shown = own_modules if package.is_relative_to(own_modules) else package
    else:
        shown = _installed(target, spec, asker, spec.values_of("-p", "--package"), afresh)
        package = shown / "node_modules" / spec.package
        if has_install_scripts(shown) and npm_settings(asker, spec).get("ignore-scripts") != "true":
            steps.append(_rebuild(shown, asker))
    programs = npm_programs(spec.package, read_manifest(package))
    program = program if is_named else likeliest_programs(spec.package, programs)[0]
    link = package.parents[spec.package.count("/")] / ".bin" / os.path.basename(program)  # as npm names it
    path = package / programs[program] if shown == package else link
    started = _started_as(target, spec, path.parent, path.name)
    return Fetched(started, frozenset([shown]), tuple(replace(started, command=step) for step in steps))


def _rebuild(folder: Path, asker: Target) -> tuple[str, ...]:
    return running_scripts(find_tool("npm", asker) or "npm", folder)


def _from_pypi(target: Target, spec: PackageSpec, asker: Target, afresh: bool) -> Fetched:
    requests = spec.values_of("-w", "--with")
    folder = installed_tool(target, spec) or _installed(target, spec, asker, requests, afresh)
    words = [spec.command[spec.program_position]]
    if spec.position == spec.program_position:
        names = (path.name for path in (folder / "bin").iterdir())
        words = [name for name in names if normal_name("pypi", name) == normal_name("pypi", spec.package)][:1]
        if not words:
            raise Incomplete(f"{spec.package} has no command of its own name. Name one: uvx --from PACKAGE COMMAND.")
    elif {"-m", "--module"} & set(spec.command[: spec.program_position]):
        words = ["python", "-m", *words]
    variables: dict[str, str] = {}
    for file in spec.values_of("--env-file"):
        variables |= read_env_file(Path(asker.cwd or "", file))
    cwd = next((str(Path(target.cwd or "", given)) for given in spec.values_of("--directory")), target.cwd)
    target = replace(target, env={**variables, **target.env}, cwd=cwd)
    return Fetched(_started_as(target, spec, folder / "bin", *words), frozenset({folder, *python_folders(folder)}))


def _installed(target: Target, spec: PackageSpec, asker: Target, named: Sequence[str], afresh: bool) -> Path:
    """The folder with the release that the launcher would take now, and the packages that are named beside it."""
    is_npm = spec.ecosystem == "npm"
    version, extras = exact_version(spec, asker), re.search(r"\[.*\]", spec.stem)
    own = f"{spec.package}@{version}" if is_npm else f"{spec.package}{extras[0] if extras else ''}=={version}"
    written = [spec.command[at][skip:] for _, at, skip in spec.options if at == spec.position]
    requests = [own, *(request for request in named if request not in written)]
    limit = limit_of(target, spec)
    if spec.launcher == "pipx" and limit:
        asker = replace(asker, env={**asker.env, "UV_EXCLUDE_NEWER": limit})
    lists = spec.values_of("-c", "--constraints", "--constraint", "--overrides", "--override", "--with-requirements")
    key = (
        [(name, spec.values_of(name)) for name, _, _ in spec.options if name not in _NOT_IN_KEY],
        [environment_of(asker).get(name) for name in ("UV_PYTHON", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_PRERELEASE")],
        text_of(Path(asker.cwd or "", file) for file in lists),
    )
    place = cache_path("fetched", spec.ecosystem, requests, limit, sources_of(asker, spec), key)
    moment, install = moment_of(limit, spec), install_npm if is_npm else install_python
    # An age, unlike a date, admits more as time passes.
    settled_at = moment.timestamp() if moment and re.match(r"\d{4}-", limit) else None
    with explaining(spec):
        return kept(place, lambda folder: install(requests, spec, asker, folder), settled_at=settled_at, afresh=afresh)


def _started_as(target: Target, spec: PackageSpec, scripts: Path, program: str, *arguments: str) -> Target:
    """`target` with a program in place of its launcher, and none of the launcher's settings."""

    def own(variables: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in variables.items() if not re.match(_LAUNCHER_SETTING, name)}

    start = program_start(spec.command)
    before = [word for word in spec.command[:start] if not re.match(_LAUNCHER_SETTING, word)]
    words = (*before, str(scripts / program) if (scripts / program).exists() else program, *arguments)
    command = spec.script.starting_with(words, spec.program_position) if spec.script else (*words, *spec.arguments)
    path = os.pathsep.join((str(scripts), target.environment.get("PATH", os.defpath)))
    shell = None if target.shell is None else own(target.shell)
    return replace(target, command=command, env=own(target.env) | {"PATH": path}, shell=shell)
