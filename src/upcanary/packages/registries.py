"""Published releases, asked of the user's own npm, uv or pip, so that their index and credentials apply."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import metadata
from pathlib import Path
from typing import Any

from upcanary.packages.specs import NPM_NAME, PYPI_NAME, Ecosystem, PackageSpec
from upcanary.support.errors import Incomplete, UsageError

_TIMEOUT_SECONDS = 600
# Packages of one project are published over some hours, in any order.
_GRACE = timedelta(days=1)


@dataclass(frozen=True)
class PublishedRelease:
    version: str
    published: datetime


def latest(spec: PackageSpec) -> str:
    """The version that the launcher would start if the command named none."""
    if spec.ecosystem == "docker":
        raise UsageError(f"An image has no latest version to ask for. Name the tag of {spec.package} to try.")
    if spec.ecosystem == "npm":
        return str(_npm_view(spec.package, spec.index_options)["dist-tags"]["latest"])
    if _find("uv"):
        return str(_resolve(spec.package, spec.index_options)["version"])
    pip = _find("pip") or _find("pip3") or "pip"
    listing = _run(pip, "index", "versions", *spec.index_options, spec.package)
    if not (match := re.search(r"^\S+ \((\S+)\)$", listing, re.MULTILINE)):
        raise Incomplete(f"pip did not name a version of {spec.package}. Give the version to try.")
    return match[1]


def published(ecosystem: Ecosystem, package: str) -> list[PublishedRelease]:
    """Oldest first, without pre-releases. Version numbers can go down, so only the time orders them."""
    _check_name(ecosystem, package)
    releases = _npm_releases(package) if ecosystem == "npm" else _pypi_releases(package)
    if not releases:
        raise Incomplete(f"The registry does not say when the releases of {package} were published.")
    return sorted(releases, key=lambda release: release.published)


def install(ecosystem: Ecosystem, package: str, release: PublishedRelease, folder: Path) -> tuple[str, ...]:
    """Installs a release with the dependencies of its day, running none of its code. Returns its command."""
    _check_name(ecosystem, package)
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    cutoff = min(release.published + _GRACE, datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")
    if ecosystem == "npm":
        options = ("--ignore-scripts", "--no-audit", "--no-fund", f"--before={cutoff}", "--prefix", str(folder))
        _run("npm", "install", *options, f"{package}@{release.version}")
        installed = folder / "node_modules" / package
        programs = json.loads((installed / "package.json").read_bytes()).get("bin", {})
        names = [package.split("/")[-1]] if isinstance(programs, str) else list(programs)
        return (_program(package, names, installed.parents[package.count("/")] / ".bin"),)
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    _run("uv", "venv", "--allow-existing", "--no-project", "--python", sys.executable, str(folder))
    options = ("--only-binary", ":all:", "--exclude-newer", cutoff, "--python", str(folder))
    _run("uv", "pip", "install", *options, f"{package}=={release.version}")
    installs = metadata.distributions(name=package, path=[str(path) for path in folder.glob("[Ll]ib/**/site-packages")])
    names = [script.name for found in installs for script in found.entry_points.select(group="console_scripts")]
    return (_program(package, names, scripts),)


def _check_name(ecosystem: Ecosystem, package: str) -> None:
    if ecosystem == "docker":
        raise UsageError("Only npm and PyPI packages have a release history to ask for.")
    if not re.fullmatch(NPM_NAME if ecosystem == "npm" else PYPI_NAME, package, re.ASCII):
        raise UsageError(f"{package!r} is not the name of a package on {ecosystem}. Give it without a version.")


def _program(package: str, names: list[str], folder: Path) -> str:
    if not names:
        raise Incomplete(f"This release of {package} installs no command to start.")
    name = min(names, key=lambda name: (name != package.split("/")[-1], "mcp" not in name))
    return shutil.which(name, path=folder) or str(folder / name)


def _find(tool: str) -> str | None:
    return shutil.which(tool) or shutil.which(tool, path=Path(sys.executable).parent)


def _run(tool: str, *arguments: str, stdin: str = "") -> str:
    if not (program := _find(tool)):
        raise UsageError(f"This needs {tool}, which is not on the PATH. Install it and try again.")
    try:
        result = subprocess.run(
            [program, *arguments], input=stdin.encode(), capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Incomplete(f"{tool} {arguments[0]} did not finish in {_TIMEOUT_SECONDS} s.") from None
    if result.returncode:
        complaint = "\n".join(result.stderr.decode(errors="replace").strip().splitlines()[:20])
        raise Incomplete(f"{tool} {arguments[0]} failed:\n{complaint}")
    return result.stdout.decode(errors="replace")


def _npm_view(package: str, options: Sequence[str] = ()) -> Any:
    answer = json.loads(
        _run("npm", "view", "--json", *options, package, "name", "time", "versions", "dist-tags") or "[]"
    )
    if not answer:
        raise Incomplete(f"npm knows no release of {package}.")
    return answer[-1] if isinstance(answer, list) else answer


def _npm_releases(package: str) -> list[PublishedRelease]:
    view = _npm_view(package)
    versions = [view["versions"]] if isinstance(view["versions"], str) else view["versions"]
    stable = [version for version in versions if "-" not in version] or versions
    times = view.get("time", {})
    return [PublishedRelease(version, datetime.fromisoformat(times[version])) for version in stable if version in times]


def _resolve(requirement: str, options: Sequence[str] = ()) -> Any:
    """The highest release that fits, as a lock file describes it. Wheels only: building runs a package's code."""
    arguments = ("--no-deps", "--only-binary", ":all:", "--prerelease", "disallow", "--format", "pylock.toml")
    return tomllib.loads(_run("uv", "pip", "compile", "-", *arguments, *options, stdin=requirement))["packages"][0]


def _pypi_releases(package: str) -> list[PublishedRelease]:
    """Neither uv nor pip lists releases with their times, but uv gives the time of the one that it resolves."""
    releases = []
    found = _resolve(package)
    while times := [wheel["upload-time"] for wheel in found["wheels"] if "upload-time" in wheel]:
        releases.append(PublishedRelease(found["version"], min(times)))
        try:
            found = _resolve(f"{package}<{found['version']}")
        except Incomplete as error:
            if "No solution found" not in str(error):
                raise
            break
    return releases[::-1]
