"""Finds the install that npx or uv keeps for a command, by reading files only."""

import os
import re
from contextlib import suppress
from hashlib import sha512
from importlib import metadata
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from upcanary.install.dependencies import installed_tool, preinstalled
from upcanary.install.installed import installed_package, read_manifest, site_packages
from upcanary.install.questions import asker_for
from upcanary.install.settings import npm_project, npm_settings, text_of, uv_cache
from upcanary.install.specs import PYPI_NAME, PackageSpec, find_spec, normal_name
from upcanary.model.servers import Target


class UserInstall(NamedTuple):
    """An install of the user's launcher, as opposed to one of upcanary's."""

    folder: Path  # holds nothing of any other program
    version: str
    package: Path | None = None  # the package's own folder, for npm


def user_install(target: Target) -> UserInstall | None:
    """None if there is none yet, or if the launcher is neither npx nor uv."""
    if not (spec := find_spec(target.command)) or spec.is_git:
        return None
    asker = asker_for(target, spec)
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # any file may be malformed
        if spec.launcher == "npx":
            return _of_npx(spec, asker)
        if spec.launcher in ("uvx", "uv run"):
            return _of_uv(target, spec, asker)
    return None


def _of_npx(spec: PackageSpec, asker: Target) -> UserInstall | None:
    """In npx's own order: a program of that name, a copy of the package, and the cache."""
    settings, project, word = npm_settings(asker, spec), npm_project(asker, spec), spec.command[spec.position]
    named = spec.values_of("-p", "--package")
    folders = [
        *(folder / "node_modules/.bin" for folder in (project, *project.parents)),
        Path(settings["prefix"], "bin"),
    ]
    for program in () if named else (folder / word for folder in folders):
        if os.path.isfile(program) and (found := installed_package(Target((str(program),)))):
            return _npm_install(found.folder)
    has_the_others = all(_is_in(project, request) for request in named)
    if has_the_others and (package := preinstalled(asker, spec)):
        return _npm_install(package)
    # npx sorts the requests by a locale's rules before it hashes them.
    keys = (sha512("\n".join(order).encode()).hexdigest()[:16] for order in permutations(named[:6] or [word]))
    cache = Path(asker.cwd or "", os.path.expanduser(settings["cache"]), "_npx")
    places = [(cache / key, cache / key / "node_modules" / spec.package) for key in keys]
    if spec.version == "latest":  # the project's copy serves for as long as it is the latest
        places.insert(0, (own := project / "node_modules" / spec.package, own))
    installs = [_npm_install(package, folder) for folder, package in places if (package / "package.json").is_file()]
    return max(filter(None, installs), key=_version_numbers, default=None)


def _version_numbers(install: UserInstall) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", install.version)[:3]]


def _is_in(project: Path, request: str) -> bool:
    return (project / "node_modules" / re.sub(r"(?<=.)@.*", "", request)).is_dir()


def _npm_install(package: Path, folder: Path | None = None) -> UserInstall | None:
    package = package.resolve()
    if "node_modules" not in package.parts:  # a link to someone's source code
        return None
    return UserInstall((folder or package).resolve(), str(read_manifest(package)["version"]), package)


def _of_uv(target: Target, spec: PackageSpec, asker: Target) -> UserInstall | None:
    """uv keys an environment by what it resolved to, so the newest that fits the command is the one that it ran."""
    written = "" if spec.version == "latest" else spec.version
    wanted = SpecifierSet(f"=={written}" if re.match(r"v?\d", written) else written, prereleases=True)
    tool = spec.version != "latest" and installed_tool(target, spec._replace(version=""))
    if tool and tool[1] in wanted:
        return UserInstall(tool[0].resolve(), tool[1])
    fitting = []
    for link in uv_cache(asker, spec).glob("environments-v*/*/*"):
        folders = list(map(str, site_packages(link)))
        for found in metadata.distributions(name=spec.package, path=folders):
            if found.version in wanted and _is_made_for(spec, link):
                fitting.append((Version(found.version), link.lstat().st_mtime, link.resolve(), found.version))
    return UserInstall(*max(fitting)[2:]) if fitting else None


def _is_made_for(spec: PackageSpec, environment: Path) -> bool:
    """Whether it has the command's Python and packages, and no package that only another command would ask for."""
    python = re.sub(r"^\D*", "", "".join(spec.values_of("-p", "--python")[-1:]))
    settings = text_of([environment / "pyvenv.cfg"])
    if re.fullmatch(r"[\d.]+", python) and not re.search(rf"(?m)^version_info = {re.escape(python)}\b", settings):
        return False
    installs = list(metadata.distributions(path=list(map(str, site_packages(environment)))))
    asked = _names([spec.package, *(part for given in spec.values_of("-w", "--with") for part in given.split(","))])
    present = _names([found.name for found in installs])
    unexplained = present - asked - _names([need for found in installs for need in found.requires or ()])
    return asked <= present and (not unexplained or bool(spec.values_of("--with-requirements", "--with-editable")))


def _names(requirements: list[str]) -> set[str]:
    return {normal_name("pypi", name[0]) for text in requirements if (name := re.match(PYPI_NAME, text.strip()))}
