"""Published releases, asked of the user's own npm, uv or pip, so that their index and credentials apply."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from upcanary.install.installed import environment_of
from upcanary.install.launchers import Ecosystem
from upcanary.install.questions import options_for, without_date_limit
from upcanary.install.settings import npm_settings
from upcanary.install.specs import NPM_NAME, PYPI_NAME, PackageSpec, normal_name
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete, UsageError
from upcanary.wire.windows_commands import runnable

_TIMEOUT_SECONDS = 600
_SILENT_SECONDS = 8
# Packages of one project are published over some hours, in any order.
_GRACE = timedelta(days=1)
_THIS_SHELL = Target()


class CannotInstall(Incomplete):
    """Only its launcher can start a release. The message completes "The sandbox cannot start it: ..."."""


class NoUploadTimes(Incomplete):
    """The registry, most likely a mirror, cannot tell what it held on an earlier day."""

    def __init__(self, package: str) -> None:
        super().__init__(f"The registry does not say when the releases of {package} were published.")


@dataclass(frozen=True)
class PublishedRelease:
    version: str
    published: datetime


def published(ecosystem: Ecosystem, package: str) -> list[PublishedRelease]:
    """Oldest first, without pre-releases. Version numbers can go down, so only the time orders them."""
    check_name(ecosystem, package)
    releases = _npm_releases(package) if ecosystem == "npm" else _pypi_releases(package)
    if not releases:
        raise NoUploadTimes(package)
    return sorted(releases, key=lambda release: release.published)


def publication_time(spec: PackageSpec, version: str, asker: Target) -> datetime:
    """When a version came out, or the latest if it is "". Asked with the variables and in the folder of `asker`."""
    if spec.ecosystem == "npm":
        view = npm_view(spec, asker)
        if version and version not in view["versions"]:
            raise Incomplete(f"The registry has no release {version} of {spec.package}.")
        time = view.get("time", {}).get(version or view["dist-tags"]["latest"])
        times = [datetime.fromisoformat(time)] if time else []
    else:
        undated, options = without_date_limit(spec, asker)
        times = upload_times(resolve_for(spec, f"=={version}" if version else "", undated, options))
    if not times:
        raise NoUploadTimes(spec.package)
    return min(times)


def npm_view(spec: PackageSpec, asker: Target, version: str = "") -> Any:
    """The versions, times and tags in the registry that the launcher asks, and the programs of one version."""
    return _npm_view(spec.package + f"@{version}" * bool(version), options_for(spec, asker, with_date=False), asker)


def resolve_for(spec: PackageSpec, limits: str, asker: Target, options: Sequence[str]) -> Any:
    """The release within limits such as `<2` that uv takes, with the launcher's settings and its Python."""
    with tempfile.TemporaryDirectory() as no_project:
        # `uv pip` goes by the project and the virtual environment around it. uvx goes by neither.
        is_tool = spec.launcher != "uv run" or "--no-project" in spec.command[: spec.program_position]
        if is_tool and "--project" not in options:
            options = (*options, "--project", no_project)
        if not ({"-p", "--python"} & set(options) or environment_of(asker).get("UV_PYTHON")):
            places = ("--project", "--directory", "--config-file", "--python-preference")
            where = [word for pair in pairwise(options) if pair[0] in places for word in pair]
            with suppress(Incomplete):  # then uv would download a recent one
                python = run_tool("uv", "python", "find", *where, *["--system"] * is_tool, asker=asker)
                options = (*options, "--python", python.strip())
        return _resolve(spec.package + limits, options, asker)


def cutoff_after(publication: datetime, at_latest: datetime) -> str:
    """The date limit that gives a release the dependencies of its day."""
    return timestamp(min(publication + _GRACE, at_latest))


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def check_name(ecosystem: Ecosystem, package: str) -> None:
    if ecosystem == "docker":
        raise UsageError("Only npm and PyPI packages have a release history to ask for.")
    if not re.fullmatch(NPM_NAME if ecosystem == "npm" else PYPI_NAME, package, re.ASCII):
        raise UsageError(f"{package!r} is not the name of a package on {ecosystem}. Give it without a version.")


def likeliest_programs(package: str, names: Iterable[str]) -> list[str]:
    """Those of a package's programs that are most likely its server: one of its own name, as launchers take it."""
    own = normal_name("pypi", package.split("/")[-1])
    ranks = {name: (normal_name("pypi", name) != own, "mcp" not in name, "server" not in name) for name in names}
    if not ranks:
        raise Incomplete(f"This release of {package} installs no command to start.")
    best = min(ranks.values())
    return [name for name, rank in ranks.items() if rank == best]


def find_tool(tool: str, asker: Target = _THIS_SHELL) -> str | None:
    return shutil.which(tool, path=environment_of(asker).get("PATH")) or shutil.which(
        tool, path=Path(sys.executable).parent
    )


def run_tool(
    tool: str, *arguments: str, stdin: str = "", asker: Target = _THIS_SHELL, seconds: int = _TIMEOUT_SECONDS
) -> str:
    """Returns what it printed. Raises Incomplete with its complaint."""
    return finished_tool(tool, *arguments, stdin=stdin, asker=asker, seconds=seconds).stdout.decode(errors="replace")


def _impatient(asker: Target) -> dict[str, str]:
    """Settings that end the wait for a silent registry within seconds, where the user has none of their own."""
    npm = {"fetch-retries": "1", "fetch-retry-mintimeout": "250", "fetch-timeout": str(_SILENT_SECONDS * 1000)}
    own = npm_settings(asker)
    variables = {f"npm_config_{name.replace('-', '_')}": value for name, value in npm.items() if name not in own}
    variables |= dict.fromkeys(("UV_HTTP_TIMEOUT", "UV_HTTP_CONNECT_TIMEOUT", "PIP_TIMEOUT"), str(_SILENT_SECONDS))
    return variables | {"UV_HTTP_RETRIES": "1", "PIP_RETRIES": "1"}


def finished_tool(
    tool: str, *arguments: str, stdin: str = "", asker: Target = _THIS_SHELL, seconds: int = _TIMEOUT_SECONDS
) -> "subprocess.CompletedProcess[bytes]":
    if not (program := find_tool(tool, asker)):
        raise UsageError(f"This needs {tool}, which is not on the PATH. Install it and try again.")
    # An empty variable stands for none, so that an asker can lift one that the shell sets.
    environment = _impatient(asker) | {name: value for name, value in environment_of(asker).items() if value}
    try:
        result = subprocess.run(
            runnable([program, *arguments], environment) if sys.platform == "win32" else [program, *arguments],
            input=stdin.encode(),
            capture_output=True,
            timeout=seconds,
            env=environment,
            cwd=asker.cwd,
        )
    except subprocess.TimeoutExpired:
        raise Incomplete(f"{tool} {arguments[0]} did not finish in {seconds} s.") from None
    if result.returncode:
        lines = result.stderr.decode(errors="replace").strip().splitlines()
        complaint = "\n".join(
            [line for line in lines if not re.match("(?i)npm warn|.*complete log of this run", line)][:20]
        )
        raise Incomplete(f"{tool} {arguments[0]} failed:\n{complaint}")
    return result


def _npm_view(package: str, options: Sequence[str] = (), asker: Target = _THIS_SHELL) -> Any:
    fields = ("name", "time", "versions", "dist-tags", "bin")
    answer = json.loads(run_tool("npm", "view", "--json", *options, package, *fields, asker=asker) or "[]")
    if not answer:
        raise Incomplete(f"npm knows no release of {package}.")
    return answer[-1] if isinstance(answer, list) else answer


def _npm_releases(package: str) -> list[PublishedRelease]:
    view = _npm_view(package)
    versions = [view["versions"]] if isinstance(view["versions"], str) else view["versions"]
    stable = [version for version in versions if "-" not in version] or versions
    times = view.get("time", {})
    return [PublishedRelease(version, datetime.fromisoformat(times[version])) for version in stable if version in times]


def _resolve(requirement: str, options: Sequence[str] = (), asker: Target = _THIS_SHELL) -> Any:
    """The highest release that fits, as a lock file describes it. Wheels only: building runs a package's code."""
    arguments = ("--no-deps", "--only-binary", ":all:", "--format", "pylock.toml")
    lock = run_tool("uv", "pip", "compile", "-", *arguments, *options, stdin=requirement, asker=asker)
    return tomllib.loads(lock)["packages"][0]


def upload_times(locked: Any) -> list[datetime]:
    return [wheel["upload-time"] for wheel in locked["wheels"] if "upload-time" in wheel]


def _pypi_releases(package: str) -> list[PublishedRelease]:
    """Neither uv nor pip lists releases with their times, but uv gives the time of the one that it resolves."""
    releases = []
    stable = ("--prerelease", "disallow")
    found = _resolve(package, stable)
    while times := upload_times(found):
        releases.append(PublishedRelease(found["version"], min(times)))
        try:
            found = _resolve(f"{package}<{found['version']}", stable)
        except Incomplete as error:
            if "No solution found" not in str(error):
                raise
            break
    return releases[::-1]


def is_fetch_failure(last_words: str) -> bool:
    """Whether a launcher died before the server: the registry is out of reach, or lacks that version."""
    codes = r"ETARGET|E40[134]|E5\d\d|FETCH_ERROR|E\w*TIME\w*OUT|ENOTCACHED|ECONN\w+|ENOTFOUND|EAI_AGAIN"
    npm = rf"npm (?:error|ERR!) (?:network|code (?:{codes}))"
    uv = (
        r"Failed to (?:fetch|download)|(?:here is|here are) no versions? of|not found in the (?:cache|package registry)"
    )
    return re.search(f"{npm}|{uv}|Unable to find image", last_words) is not None
