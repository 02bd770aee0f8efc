"""The one installer. It resolves a release as its launcher would, and installs it without running any of its code.

The launcher's part of the command gives way to the program that it would have started. So both stages run the same
files, no start needs a registry or its login, and the user's npx and uv environments are never written to.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from upcanary.install.date_limits import limited, moment_of, with_settings
from upcanary.install.dependencies import installed_tool, preinstalled
from upcanary.install.inert_installs import (
    PROGRAMS_FOLDER,
    InstallNotes,
    install_npm,
    install_python,
    link_settings,
    read_notes,
)
from upcanary.install.install_scripts import install_scripts
from upcanary.install.installed import environment_of, npm_programs, read_manifest
from upcanary.install.kept_installs import cache_path, kept
from upcanary.install.local_projects import python_folders
from upcanary.install.naming import origin_of
from upcanary.install.questions import asker_for
from upcanary.install.registries import CannotInstall, NoUploadTimes, find_tool, is_fetch_failure
from upcanary.install.release_facts import SourceOnly, exact_version, explaining, facts_of
from upcanary.install.settings import (
    has_registry_unknown_to_npm,
    limit_of,
    npm_project,
    npm_settings,
    sources_of,
    text_of,
    uv_run_sees_project,
)
from upcanary.install.shells import assignments, program_start
from upcanary.install.specs import PackageSpec, find_spec, normal_name, spec_of
from upcanary.model.releases import Release, Source
from upcanary.model.servers import Target
from upcanary.support.env_file import read_env_file
from upcanary.support.errors import Incomplete
from upcanary.support.scratch import scratch_folder

_NOT_IN_KEY = ("--from", "--spec", "--package", "--prefix", "--cache", "--cache-dir")
_LAUNCHER_SETTING = r"(?i)npm_config_|uv_|pipx?_"
# The release itself is at fault, as its launcher will show.
_UNRESOLVABLE = r"code (?:ERESOLVE|EBAD(?:PLATFORM|ENGINE)|EUNSUPPORTEDPROTOCOL|EINVALID\w+)|No solution found"


def install(source: Source, stack: ExitStack) -> Release:
    """Raises a Problem if the registry or the disk fails. Whatever is temporary lasts as long as `stack`."""
    target = source.target
    if not (spec := find_spec(target.command)):
        return Release(source, target, origin_of(target).version)
    if source.as_of:
        target = limited(target, spec, source.as_of)
        spec = spec_of(target.command)
    asker = asker_for(target, spec)
    if beside := os.path.dirname(spec.command[program_start(spec.command)]):  # its npm or uv may be on no PATH
        asker = replace(asker, env={**asker.env, "PATH": os.pathsep.join((beside, asker.env.get("PATH", "")))})
    if not (obstacle := _obstacle(asker, spec)):
        try:
            return (_from_npm if spec.ecosystem == "npm" else _from_pypi)(source, target, spec, asker)
        except (CannotInstall, SourceOnly) as error:
            obstacle = str(error).rstrip(".")
        except Incomplete as error:
            if is_fetch_failure(str(error)) or not re.search(_UNRESOLVABLE, str(error)):
                raise
            obstacle = "its dependencies cannot be resolved"
    version = "" if spec.floating else spec.version
    return Release(source, _by_its_launcher(source, target, spec, stack), version, obstacle=obstacle)


def _obstacle(asker: Target, spec: PackageSpec) -> str:
    is_npm, own_words = spec.ecosystem == "npm", spec.command[: spec.program_position]
    if spec.ecosystem == "docker":
        return "a container runs outside it"
    if spec.is_git or spec.values_of("--with-editable"):
        return "source from git or a folder has to be built, which runs its code"
    if spec.launcher == "deno" or "--bun" in own_words or (is_npm and spec.values_of("-c", "--call")):
        return f"npm cannot stand in for this {spec.launcher} command"
    if is_npm and spec.launcher != "npx" and has_registry_unknown_to_npm(asker):
        return f"{spec.launcher} has a registry that npm cannot ask"
    if spec.launcher == "uv run" and "--no-project" not in own_words and uv_run_sees_project(asker, spec):
        return "uv would add it to a project, which may have to be built"
    earlier = spec.script.earlier if spec.script else ()
    if "&&" in own_words or any(words[0] != "cd" and not assignments(words) for words in earlier):
        return f"an earlier command of its script may change what {spec.launcher} installs"
    if not find_tool(installer := "npm" if is_npm else "uv", asker):
        return f"installing it needs {installer}, which is not on the PATH"
    return ""


def _from_npm(source: Source, target: Target, spec: PackageSpec, asker: Target) -> Release:
    for options in spec.values_of("--node-options"):
        target = replace(target, env={**target.env, "NODE_OPTIONS": options})
    may_be_a_copy = spec.launcher == "npx" and not (source.is_published or source.as_of)
    if may_be_a_copy and (release := _copy_that_npx_prefers(source, target, spec, asker)):
        return release
    folder = _installed(source, spec, asker, spec.values_of("-p", "--package"))
    package, notes = folder / "node_modules" / spec.package, read_notes(folder)
    scripts = install_scripts(folder, notes.with_scripts, spec, asker)
    return Release(
        source,
        _started_as(target, spec, folder / "node_modules/.bin", os.path.basename(_npm_program(spec, package))),
        notes.version,
        package,
        install=folder,
        needed=frozenset([folder, *scripts.needed]),
        sandbox_scripts=scripts.in_sandbox,
        live_scripts=scripts.live,
        remarks=(*notes.warnings, *scripts.remarks),
    )


def _npm_program(spec: PackageSpec, package: Path) -> str:
    if spec.position != spec.program_position:
        return spec.command[spec.program_position]
    programs, own_name = npm_programs(spec.package, read_manifest(package)), spec.package.split("/")[-1]
    if len(set(programs.values())) == 1:
        return next(iter(programs))
    if own_name not in programs:
        raise CannotInstall(f"it has no one program for {spec.launcher} to start")
    return own_name


def _copy_that_npx_prefers(source: Source, target: Target, spec: PackageSpec, asker: Target) -> Release | None:
    project, word = npm_project(asker, spec), spec.command[spec.program_position]
    modules = project / "node_modules"
    if spec.position == spec.program_position:
        if (project / "package.json").is_file() and _has_program(project, word):
            raise CannotInstall("npx starts the project's own program of that name")
        if os.path.isfile(modules / ".bin" / word):
            started = _started_as(target, spec, modules / ".bin", word)
            return Release(source, started, origin_of(started).version, needed=frozenset([modules]))
    if not (package := preinstalled(asker, spec)):
        return None
    manifest, program = read_manifest(package), _npm_program(spec, package)
    if package.is_relative_to(modules):
        shown, path = modules, modules / ".bin" / os.path.basename(program)
    elif os.name == "nt":
        shown, path = package, package.parents[spec.package.count("/") + 1] / program
    else:  # a global install holds its dependencies
        shown, path = package, package / npm_programs(spec.package, manifest).get(program, program)
    started = _started_as(target, spec, path.parent, path.name)
    return Release(source, started, str(manifest.get("version", "")), package, needed=frozenset([shown]))


def _has_program(project: Path, name: str) -> bool:
    with suppress(ValueError, AttributeError, TypeError):
        manifest = read_manifest(project)
        return name in npm_programs(manifest.get("name", ""), manifest)
    return False


def _from_pypi(source: Source, target: Target, spec: PackageSpec, asker: Target) -> Release:
    if not source.is_published and (tool := installed_tool(target, spec)):
        environment, notes, folder = tool[0], InstallNotes(tool[1]), None
    else:
        environment = folder = _installed(source, spec, asker, spec.values_of("-w", "--with"))
        notes = read_notes(folder)
    words = [spec.command[spec.program_position]]
    if spec.position == spec.program_position:
        names = (path.name.removesuffix(".exe") for path in (environment / PROGRAMS_FOLDER).iterdir())
        words = [name for name in names if normal_name("pypi", name) == normal_name("pypi", spec.package)][:1]
        if not words:
            raise CannotInstall("it has no command of its own name")
    elif {"-m", "--module"} & set(spec.command[: spec.program_position]):
        words = ["python", "-m", *words]
    elif spec.launcher == "uv run" and words[0].endswith(".py"):
        words = ["python", *words]
    variables: dict[str, str] = {}
    for file in spec.values_of("--env-file"):
        variables |= read_env_file(Path(asker.cwd or "", file))
    cwd = next((str(Path(target.cwd or "", given)) for given in spec.values_of("--directory")), target.cwd)
    target = replace(target, env={**variables, **target.env}, cwd=cwd)
    started = _started_as(target, spec, environment / PROGRAMS_FOLDER, *words)
    needed = frozenset({environment, *python_folders(environment)})
    return Release(source, started, notes.version, environment, folder, needed, remarks=tuple(notes.warnings))


def _installed(source: Source, spec: PackageSpec, asker: Target, named: Sequence[str]) -> Path:
    """The folder with the release that the launcher would take now, and the packages that are named beside it."""
    is_npm, limit = spec.ecosystem == "npm", source.as_of or limit_of(source.target, spec)
    if spec.launcher == "pipx" and limit:
        asker = replace(asker, env={**asker.env, "UV_EXCLUDE_NEWER": limit})
    version, extras = exact_version(spec, asker), re.search(r"\[.*\]", spec.stem)
    own = f"{spec.package}@{version}" if is_npm else f"{spec.package}{extras[0] if extras else ''}=={version}"
    written = [spec.command[at][skip:] for _, at, skip in spec.options if at == spec.position]
    requests = [own, *(request for request in named if request not in written), *source.held]
    lists = spec.values_of("-c", "--constraints", "--constraint", "--overrides", "--override", "--with-requirements")
    key = (
        [(name, spec.values_of(name)) for name, _, _ in spec.options if name not in _NOT_IN_KEY],
        [environment_of(asker).get(name) for name in ("UV_PYTHON", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_PRERELEASE")],
        text_of(Path(asker.cwd or "", file) for file in lists),
    )

    def fill(folder: Path) -> None:
        if is_npm and source.as_of:
            _refuse_mirror_without_times(spec, version, asker)
        (install_npm if is_npm else install_python)(requests, version, spec, asker, folder)

    place = cache_path("installs", spec.ecosystem, requests, limit, sources_of(asker, spec), key)
    # An age, unlike a date, admits more as time passes.
    moment = moment_of(limit, spec) if re.match(r"\d{4}-", limit) else None
    with explaining(spec):
        return kept(place, fill, settled_at=moment.timestamp() if moment else None, afresh=source.afresh)


def _refuse_mirror_without_times(spec: PackageSpec, version: str, asker: Target) -> None:
    """Without times uv fails, but npm installs today's packages and says nothing. Its default registry has them."""
    is_mirror = any(name.endswith("registry") for name in npm_settings(asker, spec))
    if is_mirror and not facts_of(spec, version, asker).published:
        raise NoUploadTimes(spec.package)


def _started_as(target: Target, spec: PackageSpec, scripts: Path, program: str, *arguments: str) -> Target:
    """`target` with a program in place of its launcher, and none of the launcher's settings."""

    def own(variables: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in variables.items() if not re.match(_LAUNCHER_SETTING, name)}

    start = program_start(spec.command)
    before = [word for word in spec.command[:start] if not re.match(_LAUNCHER_SETTING, word)]
    words = (
        *before,
        str(scripts / program) if shutil.which(program, path=scripts) or (scripts / program).exists() else program,
        *arguments,
    )
    command = spec.script.starting_with(words, spec.program_position) if spec.script else (*words, *spec.arguments)
    path = os.pathsep.join((str(scripts), target.environment.get("PATH", os.defpath)))
    shell = None if target.shell is None else own(target.shell)
    return replace(target, command=command, env=own(target.env) | {"PATH": path}, shell=shell)


def _by_its_launcher(source: Source, target: Target, spec: PackageSpec, stack: ExitStack) -> Target:
    """The launcher's own command, with its environments in a place that is not the user's."""
    if spec.launcher == "uvx":  # uv keys an environment by what it resolved to, and makes it atomically
        cache = cache_path("uv")
        return with_settings(target, spec, {"--cache-dir": f"--cache-dir={cache}"}, {"UV_CACHE_DIR": str(cache)})
    if spec.launcher != "npx":
        return target
    # npx would reuse one install for every date, and one that was interrupted too.
    scratch, settings = stack.enter_context(scratch_folder()), npm_settings(target, spec)
    with suppress(OSError):  # without the link, npx only downloads more
        (scratch / "_cacache").symlink_to(Path(target.cwd or "", settings["cache"], "_cacache").resolve(strict=True))
    options, variables = {"--cache": f"--cache={scratch}"}, {"npm_config_cache": str(scratch)}
    if not ((source.is_published or source.as_of) and preinstalled(target, spec)):
        return with_settings(target, spec, options, variables)
    # Only another prefix hides an existing install from npx. It also moves two config files, which must still apply.
    if (own := npm_project(target, spec) / ".npmrc").is_file():
        link_settings(own, scratch)
    variables["npm_config_globalconfig"] = settings["globalconfig"]
    return with_settings(target, spec, options, variables, (f"--prefix={scratch}",))
