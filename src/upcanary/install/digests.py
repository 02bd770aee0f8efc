"""Whether a registry still has the approved bytes under an exact version. No cache answers for it."""

import json
import re
import tempfile
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from urllib.parse import unquote, urlsplit

from upcanary.install.questions import asker_for, options_for, without_date_limit
from upcanary.install.registries import resolve_for, run_tool
from upcanary.install.release_facts import with_fitting_python
from upcanary.install.settings import has_registry_unknown_to_npm
from upcanary.install.specs import PackageSpec, find_spec, normal_name
from upcanary.model.servers import PackageDigest, Target
from upcanary.support.errors import Problem

_SILENT_SECONDS = 3
_LONGEST_SECONDS = 15
_ONE_UPLOAD = timedelta(hours=1)
_HASH = re.compile(r"[a-z][a-z0-9_]{1,15}-[\w+/=]{16,200}", re.ASCII)
_NPM_ARCHIVE = "tarball"


@dataclass(frozen=True)
class Comparison:
    """What the registry has now, beside what was approved."""

    digest: PackageDigest | None = None  # the one to approve
    was: str = ""
    now: str = ""  # a hash or a new file, if the version has other bytes
    added: tuple[str, ...] = ()  # wheels that take the place of no approved one here
    remark: str = ""  # why the bytes could not be compared


def _exact_spec(target: Target) -> PackageSpec | None:
    spec = find_spec(target.command)
    return spec if spec and spec.ecosystem != "docker" and not (spec.is_git or spec.floating) else None


def _release(spec: PackageSpec) -> str:
    return f"{spec.ecosystem}:{normal_name(spec.ecosystem, spec.package)}@{spec.version.lstrip('=v')}"


def _npm_hashes(spec: PackageSpec, asker: Target) -> list[str]:
    # With a cache of its own, npm would answer from that when the registry is out of reach.
    with tempfile.TemporaryDirectory() as empty:
        options = [*options_for(spec, asker, with_date=False), f"--cache={empty}", "--no-update-notifier"]
        options += ["--fetch-retries=0", f"--fetch-timeout={_SILENT_SECONDS * 1000}"]
        request = (f"{spec.package}@{spec.version}", "name", "dist")
        answer = json.loads(
            run_tool("npm", "view", "--json", *options, *request, asker=asker, seconds=_LONGEST_SECONDS)
        )
    dist = (answer[-1] if isinstance(answer, list) else answer)["dist"]
    hashes = [each.partition("?")[0] for each in (dist.get("integrity") or "").split()]
    with suppress(KeyError, TypeError, ValueError):
        hashes.append("sha1-" + b64encode(bytes.fromhex(dist["shasum"])).decode())
    return hashes


def _wheels(spec: PackageSpec, asker: Target, *, of_every_platform: bool) -> dict[str, Any]:
    """By their file names. uv leaves out those that are only for a Python older than its own."""
    seconds = str(_SILENT_SECONDS)
    impatient = {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": seconds, "UV_HTTP_CONNECT_TIMEOUT": seconds}
    asker = replace(asker, env={**asker.env, **impatient, "UV_NO_CACHE": "1", "UV_PYTHON_DOWNLOADS": "never"})
    asker, options = without_date_limit(spec, asker)
    options += ["--universal"] * (of_every_platform and "--python-platform" not in options)

    def resolve(python: str) -> Any:
        return resolve_for(spec, f"=={spec.version}", asker, options + ["--python-version", python] * bool(python))

    return {
        each.get("name") or unquote(urlsplit(each.get("url") or each["path"]).path).rpartition("/")[2]: each
        for each in with_fitting_python(resolve)["wheels"]
    }


def _ask(spec: PackageSpec, asker: Target) -> tuple[PackageDigest | None, dict[str, Any]]:
    """The digest, unless the registry cannot be asked or gives none, and what uv says of each wheel."""
    files, wheels = {}, {}
    with suppress(Problem, OSError, ValueError, LookupError, TypeError, AttributeError):
        if spec.ecosystem == "pypi":
            wheels = _wheels(spec, asker, of_every_platform=True)
            for name, wheel in wheels.items():
                files[name] = [f"{kind}-{value}".lower() for kind, value in wheel.get("hashes", {}).items()]
        elif spec.launcher in ("npx", "deno") or not has_registry_unknown_to_npm(asker):
            files[_NPM_ARCHIVE] = _npm_hashes(spec, asker)
    sound = {name: tuple(sorted(set(filter(_HASH.fullmatch, hashes)))) for name, hashes in files.items()}
    return PackageDigest(_release(spec), sound) if any(sound.values()) else None, wheels


def digest_of(target: Target) -> PackageDigest | None:
    spec = _exact_spec(target)
    return _ask(spec, asker_for(target, spec))[0] if spec else None


def _by_kind(hashes: tuple[str, ...]) -> dict[str, str]:
    return {each.partition("-")[0]: each for each in hashes}


def _rivals(spec: PackageSpec, asker: Target, wheels: dict[str, Any], added: list[str]) -> list[str]:
    """The later wheels that this machine may install in place of an approved one. PyPI lets bytes change only so."""
    times = [wheel["upload-time"] for name, wheel in wheels.items() if name not in added and "upload-time" in wheel]

    def is_later(name: str) -> bool:
        """One for a single Python may only have been left out where it was approved."""
        time = wheels[name].get("upload-time")
        return not re.search(r"-cp3\d+-cp3", name) or bool(time and times and time > max(times) + _ONE_UPLOAD)

    with suppress(Problem):
        fitting = _wheels(spec, asker, of_every_platform=False).keys()
        return [name for name in added if name in fitting and is_later(name)] if fitting - set(added) else []
    return []


def compare_digest(target: Target, approved: PackageDigest | None) -> Comparison:
    if not (spec := _exact_spec(target)):
        return Comparison()
    asker, release = asker_for(target, spec), _release(spec)
    approved = approved if approved and approved.release == release else None
    live, wheels = _ask(spec, asker)
    if not live:
        return Comparison(approved, remark=f"The registry gave no digest of {release}, so its bytes were not checked.")
    if not approved:
        return Comparison(live)
    shared = [name for name in approved.files if name in live.files]
    added = sorted(live.files.keys() - approved.files.keys())
    pairs = [
        (name, was, now)
        for name in shared
        for kind, was in _by_kind(approved.files[name]).items()
        if (now := _by_kind(live.files[name]).get(kind))
    ]
    if changed := [(f"{name} {was}", f"{name} {now}") for name, was, now in pairs if was != now]:
        return Comparison(live, *changed[-1])
    if rivals := added and (_rivals(spec, asker, wheels, added) if shared else added):
        return Comparison(live, now=", ".join(rivals))
    if not pairs:
        return Comparison(approved, remark=f"The registry has another kind of hash of {release} than the lock.")
    files = {**approved.files, **{name: live.files[name] for name in added}}
    return Comparison(PackageDigest(release, files), added=tuple(added))


def is_digest_of(target: Target, approved: PackageDigest) -> bool:
    return bool((spec := _exact_spec(target)) and _release(spec) == approved.release)
