"""The package behind a command that starts something already on disk, and the date that limits a launcher.

The recorder asks at each start, so this imports little, reads a few files and starts no process.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from upcanary.install.launchers import Ecosystem
from upcanary.install.shells import program_start
from upcanary.install.specs import find_spec, inline_variables, normal_name
from upcanary.model.servers import Target
from upcanary.support.file_kinds import is_script
from upcanary.support.places import program_name

# These packages start others, so their version says nothing about the server.
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "corepack", "bun", "uv", "pipx", "poetry", "pdm", "hatch", "pipenv")
_NODE_LOADS = ("-r", "--require", "--import", "--loader", "--experimental-loader", "--env-file", "--env-file-if-exists")


class InstalledPackage(NamedTuple):
    ecosystem: Ecosystem
    name: str
    version: str
    arguments: tuple[str, ...]  # those of the server itself
    is_published: bool  # if not, whatever a registry holds under this name may be a stranger's code
    folder: Path  # the package's own for npm; site-packages for Python
    program: tuple[str, ...]  # what starts the same entry point in another install; empty if nothing does


def environment_of(target: Target) -> dict[str, str]:
    given = {**os.environ, **target.env}
    return given | inline_variables(target.command, given)


def date_limit(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """The date, or the age such as "7 days", that an option or a variable limits dependencies to; else ""."""
    if not (spec := find_spec(command)):
        return ""
    variables = {
        name.lower(): value for name, value in {**environment, **inline_variables(command, environment)}.items()
    }
    # In order of precedence, each with the unit of its value.
    sources = {
        "npx": {
            "--before": "",
            "--min-release-age": " days",
            "npm_config_before": "",
            "npm_config_min_release_age": " days",
        },
        "uvx": {"--exclude-newer": "", "uv_exclude_newer": ""},
        "uv run": {"--exclude-newer": "", "uv_exclude_newer": ""},
        "pipx": {"--cooldown": " days", "pipx_cooldown": " days", "uv_exclude_newer": ""},
    }
    for name, unit in sources.get(spec.launcher, {}).items():
        if value := [variables.get(name), *spec.values_of(name)][-1]:
            return value + unit
    return ""


def runs_own_code(arguments: Sequence[str], cwd: str | None) -> bool:
    """Whether a package is given a source file, as in `tsx server.ts`. The server is then that file."""
    return any(is_script(word) and not os.path.isdir(Path(cwd or "", word)) for word in arguments)


def installed_package(target: Target) -> InstalledPackage | None:
    try:
        package = None if find_spec(target.command) else _behind(target)
        if not package or package.name in _PACKAGE_MANAGERS or runs_own_code(package.arguments, target.cwd):
            return None
    except Exception:  # any file may be missing or malformed, and a recording must go on
        return None
    return package


def read_manifest(folder: Path) -> Any:
    return json.loads((folder / "package.json").read_bytes())


def npm_programs(package: str, manifest: Any) -> dict[str, str]:
    """The script behind each program that a package installs."""
    programs = manifest.get("bin", {})
    return {package.split("/")[-1]: programs} if isinstance(programs, str) else programs


def site_packages(environment: Path) -> list[Path]:
    return [*environment.glob("lib/python*/site-packages"), *environment.glob("Lib/site-packages")]


def _behind(target: Target) -> InstalledPackage | None:
    word, *rest = target.command[program_start(target.command) :]
    cwd = Path(target.cwd or "").absolute()
    if program_name(word) in ("node", "nodejs"):
        at = next(at for at, word in enumerate(rest) if word[:1] != "-" and not (at and rest[at - 1] in _NODE_LOADS))
        loads_more = any(option.partition("=")[0] in _NODE_LOADS for option in rest[:at])
        return _node_package(cwd / rest[at], tuple(rest[at + 1 :]), loads_more)
    folders = [""] if os.path.dirname(word) else os.get_exec_path(environment_of(target))
    paths = (cwd / folder / (word + suffix) for folder in folders for suffix in ("", ".exe"))
    program = next(path for path in paths if os.path.isfile(path))
    if re.fullmatch(r"python[\d.]*", program_name(word)):
        at = next(at for at, word in enumerate(rest) if word == "-m" or word[:1] != "-")
        if rest[at] != "-m":
            return _script_package((cwd / rest[at]).resolve(), tuple(rest[at + 1 :]))
        return _module_package(program, rest[at + 1], tuple(rest[at + 2 :]), cwd)
    return _script_package(program.resolve(), tuple(rest)) or _node_package(program, tuple(rest), False)


def _node_package(script: Path, arguments: tuple[str, ...], loads_more: bool) -> InstalledPackage | None:
    script = script.resolve(strict=True)
    # A build folder may have a package.json of its own that only sets the module type.
    folders = (folder for folder in (script, *script.parents) if (folder / "package.json").is_file())
    folder, manifest = next((folder, found) for folder in folders if "name" in (found := read_manifest(folder)))
    name = manifest["name"]
    programs = npm_programs(name, manifest)
    names = [program for program, path in programs.items() if (folder / path).resolve() == script]
    is_main = script in (folder, (folder / manifest.get("main", "index.js")).resolve())
    modules = folder.parents[name.count("/")]
    is_installed = modules.name == "node_modules"
    if not (is_installed or names or is_main):
        return None
    if not names and is_main and len(programs) == 1:
        names = list(programs)
    is_published = is_installed and not manifest.get("private") and _came_from_registry(modules, folder)
    program = () if loads_more else tuple(names[:1])
    return InstalledPackage("npm", str(name), str(manifest["version"]), arguments, is_published, folder, program)


def _came_from_registry(modules: Path, folder: Path) -> bool:
    """npm notes where each package came from. A registry's archives lie below `/-/`."""
    if not (lock := modules / ".package-lock.json").is_file():
        return True
    entry = json.loads(lock.read_bytes())["packages"].get(folder.relative_to(modules.parent).as_posix(), {})
    return "resolved" not in entry or bool(re.match(r"https?://.*/(?:-|download)/", entry["resolved"]))


def _script_package(script: Path, arguments: tuple[str, ...]) -> InstalledPackage | None:
    name = script.name.removesuffix(".exe")
    declaration = re.compile(rf"^{re.escape(name)} *=", re.MULTILINE)
    for info in _distributions(script, name):
        if declaration.search(_text(info / "entry_points.txt")):
            return _python_package(info, arguments, (name,))
    return None


def _module_package(python: Path, module: str, arguments: tuple[str, ...], cwd: Path) -> InstalledPackage | None:
    path, top = module.replace(".", "/"), module.partition(".")[0]
    is_local = (cwd / top / "__init__.py").exists() or (cwd / f"{top}.py").exists()
    for info in [] if is_local else _distributions(python, top):
        if (info.parent / top).exists() or (info.parent / f"{top}.py").exists():
            owns = re.search(rf"^{re.escape(path)}(?:/__main__)?\.py,", _text(info / "RECORD"), re.MULTILINE)
        else:  # an editable install leaves the module where it was written
            owns = re.match(rf"{re.escape(top)}-", info.name, re.IGNORECASE)
        if owns:
            return _python_package(info, arguments, ("python", "-m", module))
    return None


def _distributions(executable: Path, likely_name: str) -> list[Path]:
    """The `.dist-info` folders of an environment, with the likely one first so that few are opened."""
    found = (info for folder in site_packages(executable.parent.parent) for info in folder.glob("*.dist-info"))
    return sorted(
        found, key=lambda info: not normal_name("pypi", info.name).startswith(normal_name("pypi", likely_name))
    )


def _python_package(info: Path, arguments: tuple[str, ...], program: tuple[str, ...]) -> InstalledPackage:
    name, _, version = info.stem.partition("-")
    # uv and pipx note an index that was named for this install alone. Another install would not ask it.
    notes = (_text(prefix / note) for prefix in info.parents[2:4] for note in ("uv-receipt.toml", "pipx_metadata.json"))
    has_own_index = any(re.search(r"index(?:-url)?\b|find-links", note) for note in notes)
    is_published = not has_own_index and not (info / "direct_url.json").exists()
    return InstalledPackage("pypi", normal_name("pypi", name), version, arguments, is_published, info.parent, program)


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
