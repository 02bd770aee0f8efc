"""Which packages a command runs with, and which of them differ between two commands."""

import os
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from upcanary.install.installed import date_limit, environment_of, installed_package, read_manifest, site_packages
from upcanary.install.registries import CannotInstall
from upcanary.install.settings import npm_project, npm_settings, uv_tools
from upcanary.install.specs import PYPI_NAME, PackageSpec, find_spec, normal_name
from upcanary.model.releases import Release
from upcanary.model.servers import Target


class Dependencies(dict[str, str]):
    """Versions by package, the server's own first. Where npm installed several of one, they are joined by commas."""

    direct: frozenset[str] = frozenset()  # those that the server itself asks for


def dependencies_of(release: Release) -> dict[str, str] | None:
    """What a release runs with, or None if that cannot be told."""
    spec = find_spec(release.source.target.command)
    with suppress(OSError, ValueError, LookupError, TypeError):  # a malformed manifest
        if spec and release.package:
            if spec.ecosystem == "npm":
                return _node_dependencies(release.package)
            return _python_dependencies(spec.package, site_packages(release.package))
        if package := installed_package(release.target):
            if package.ecosystem == "npm":
                return _node_dependencies(package.folder)
            return _python_dependencies(package.name, [package.folder])
    return None


def moved(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [f"{name} {old[name]} → {new[name]}" for name in moved_names(old, new)]


def moved_names(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """The packages that both have, at different versions, the likeliest cause of a break first.

    One that came or went is left out: it only followed another that moved.
    """
    direct = new.direct if isinstance(new, Dependencies) else frozenset()
    names = [name for name in new if name in old and old[name] != new[name]]
    # Being a direct dependency counts for more than one step in the size of the jump, and for less than two.
    names.sort(key=lambda name: 2 * _place_of_change(old[name], new[name]) + 3 * (name not in direct))
    return names


def preinstalled(target: Target, spec: PackageSpec) -> Path | None:
    """The project's or the global install that npx starts in place of fetching one."""
    project = npm_project(target, spec)
    folders = [project / "node_modules"]
    if not spec.values_of("--prefix", "-C", "-p", "--package"):
        folders.append(Path(npm_settings(target, spec)["prefix"], "" if os.name == "nt" else "lib", "node_modules"))
    for folder in (modules / spec.package for modules in folders):
        if (folder / "package.json").is_file() and _admits(spec.version, str(read_manifest(folder).get("version"))):
            return folder
    return None


def _admits(wanted: str, version: str) -> bool:
    """Whether an npm version, or a range such as `1.x`, `~1.2` or `^1.2.3`, takes a version. A tag takes none."""
    if not (match := re.fullmatch(r"([\^~=v]?)([\d.]*?)[.x*]*", wanted)):
        return wanted == version
    lowest, given = _numbers(match[2]), _numbers(version)
    fixed = {"^": next((at + 1 for at, number in enumerate(lowest) if number), 3), "~": 2}.get(match[1], 3)
    return given >= lowest and given[: len(lowest[:fixed])] == lowest[:fixed]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,18}", version)]


def _place_of_change(old: str, new: str) -> int:
    """0 for a major jump, 1 for a minor one, and 2 for a patch or for a version that is a date."""
    pairs = list(zip(_numbers(old), _numbers(new), strict=False))
    place = next((at for at, (before, after) in enumerate(pairs) if before != after), 2)
    return 2 if pairs and min(pairs[0]) > 1900 else min(place, 2)


def _node_dependencies(root: Path) -> Dependencies:
    """Follows the manifests as Node would, so that a project's other packages stay out."""
    found = Dependencies()
    queue = [root.resolve()]
    seen = set(queue)
    for folder in queue:
        manifest = read_manifest(folder)
        name, version = str(manifest["name"]), str(manifest["version"])
        versions = found[name].split(", ") if name in found else []
        found[name] = ", ".join(dict.fromkeys([*versions, version]))
        kinds = ("dependencies", "optionalDependencies", "peerDependencies")
        wanted = [name for kind in kinds for name in manifest.get(kind) or ()]
        if folder == queue[0]:
            found.direct = frozenset(wanted)
        for name in wanted:
            places = (parent / "node_modules" / name for parent in (folder, *folder.parents))
            place = next((place.resolve() for place in places if (place / "package.json").is_file()), None)
            if place and place not in seen:
                seen.add(place)
                queue.append(place)
    return found


def installed_tool(target: Target, spec: PackageSpec) -> tuple[Path, str] | None:
    """The environment of `uv tool install` that a plain uvx starts in place of fetching one, and its version."""
    name = normal_name("pypi", spec.package)
    is_plain = all(option.name == "--from" for option in spec.options) and "--isolated" not in spec.command
    if spec.launcher != "uvx" or not is_plain or date_limit(spec.command, environment_of(target)):
        return None
    folders = site_packages(environment := uv_tools(target) / name)
    installs = metadata.distributions(name=name, path=[str(folder) for folder in folders])
    if not (version := next((install.version for install in installs), "")) or spec.version == "latest":
        return None
    if spec.floating and spec.version:
        raise CannotInstall(f"only uv knows whether the installed {spec.package} fits {spec.version}")
    return (environment, version) if spec.version in ("", version) else None


def _python_dependencies(package: str, folders: list[Path]) -> Dependencies:
    installs = metadata.distributions(path=[str(folder) for folder in folders])
    by_name = {normal_name("pypi", install.name): install for install in installs}
    own = by_name[package := normal_name("pypi", package)]
    found = Dependencies({name: by_name[name].version for name in (package, *sorted(by_name))})
    names = (re.match(PYPI_NAME, requirement) for requirement in own.requires or ())
    found.direct = frozenset(normal_name("pypi", name[0]) for name in names if name)
    return found
