"""When a release came out and which programs it installs. Neither ever changes, so a registry is asked once."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, TypeVar

from upcanary.install.installed import npm_programs
from upcanary.install.kept_installs import cache_path
from upcanary.install.latest import pick
from upcanary.install.questions import without_date_limit
from upcanary.install.registries import NoUploadTimes, finished_tool, npm_view, resolve_for, timestamp, upload_times
from upcanary.install.settings import sources_of
from upcanary.install.specs import PackageSpec, normal_name
from upcanary.model.servers import Target
from upcanary.support import files
from upcanary.support.errors import Incomplete, UsageError

_Result = TypeVar("_Result")
_NO_SUCH_RELEASE = (
    r"code (?:E404|ETARGET)|npm knows no release|there (?:is|are) no versions? of|not found in the package registry"
    r"|only \S+(?: \S+)? (?:is|are) available|only the following versions"
)


class SourceOnly(Incomplete):
    """A release has no wheel, and building one would run its code."""


class ReleaseFacts(NamedTuple):
    published: str  # "" if the registry does not say
    programs: dict[str, str]  # the entry point of each


def exact_version(spec: PackageSpec, asker: Target) -> str:
    """The version that a launcher would take for `spec` now."""
    if not spec.floating:
        return spec.version.lstrip("=v")
    with explaining(spec):
        return pick(spec, asker, spec.version)


def facts_of(spec: PackageSpec, version: str, asker: Target) -> ReleaseFacts:
    name = normal_name(spec.ecosystem, spec.package)
    memo = cache_path("releases", spec.ecosystem, name, version, sources_of(asker, spec))
    with suppress(OSError, ValueError, TypeError):
        return ReleaseFacts(**json.loads(memo.read_bytes()))
    with explaining(spec):
        facts = _npm_facts(spec, version, asker) if spec.ecosystem == "npm" else _pypi_facts(spec, version, asker)
    with suppress(OSError):
        files.replace(memo, json.dumps(facts._asdict()).encode(), durable=False)
    return facts


@contextmanager
def explaining(spec: PackageSpec) -> Iterator[None]:
    """Turns a package manager's complaint about the release of `spec` into one sentence."""
    try:
        yield
    except Incomplete as error:
        complaint = " ".join(str(error).split())
        if "has no upload date" in complaint or "missing an upload date" in complaint:
            raise NoUploadTimes(spec.package) from None
        if "no usable wheels" in complaint:
            raise SourceOnly(f"{spec.package} is published as source only, and building it runs its code.") from None
        is_missing = re.search(_NO_SUCH_RELEASE, complaint) and "network was disabled" not in complaint
        of_a_dependency = re.search(rf"No matching version found for (?!{re.escape(spec.package)}@)", complaint)
        if is_missing and not of_a_dependency:
            raise UsageError(
                f"The registry has no release {spec.version or 'at all'} of {spec.package}"
                f"{' within your date limit' * bool(re.search('with a date before|exclude-newer', complaint))}. "
                "Check the name and the version."
            ) from None
        raise


def with_fitting_python(attempt: Callable[[str], _Result]) -> _Result:
    """Tries with the usual Python, given as "". Then, as uvx does, with the version that the package asks for."""
    try:
        return attempt("")
    except Incomplete as error:
        if not (needed := re.search(r"does\s+not\s+satisfy\s+Python\s*>=\s*(3\.\d+)", str(error))):
            raise
        return attempt(needed[1])


def unpack_wheels(asker: Target, *arguments: str) -> str:
    """`uv pip install` with no build, and with no compiling, for which uv would start the environment's Python.

    Returns uv's warnings.
    """
    unset = dict.fromkeys(("UV_COMPILE_BYTECODE", "UV_NO_BINARY", "UV_NO_BINARY_PACKAGE"), "")
    inert = ("--only-binary", ":all:", "--no-compile-bytecode")
    done = finished_tool("uv", "pip", "install", *inert, *arguments, asker=replace(asker, env={**asker.env, **unset}))
    return done.stderr.decode(errors="replace")


def _npm_facts(spec: PackageSpec, version: str, asker: Target) -> ReleaseFacts:
    view = npm_view(spec, asker, version)
    return ReleaseFacts(view.get("time", {}).get(version, ""), npm_programs(spec.package, view))


def _pypi_facts(spec: PackageSpec, version: str, asker: Target) -> ReleaseFacts:
    def read(python: str) -> ReleaseFacts:
        undated, options = without_date_limit(spec, asker)
        options += ["--python-version", python] if python else []
        times = upload_times(resolve_for(spec, f"=={version}", undated, options))
        programs = _wheel_programs(f"{spec.package}=={version}", options, undated)
        return ReleaseFacts(timestamp(min(times)) if times else "", programs)

    return with_fitting_python(read)


def _wheel_programs(requirement: str, options: Sequence[str], asker: Target) -> dict[str, str]:
    """Unpacks the wheel where no Python looks. Some wheels hold a program as a file, with no entry point."""
    with tempfile.TemporaryDirectory() as folder:
        where = ("--target", folder, *(() if "--project" in options else ("--project", folder)))
        unpack_wheels(asker, "--system", "--no-deps", *where, *options, requirement)
        installs = metadata.distributions(path=[folder])
        points = (point for install in installs for point in install.entry_points.select(group="console_scripts"))
        names = (path.name.removesuffix(".exe") for path in sorted(Path(folder).glob("bin/*")))
        return {name: name for name in names} | {point.name: point.value for point in points}
