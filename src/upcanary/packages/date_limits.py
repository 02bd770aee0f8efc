"""Makes a launcher's command install what its registry held on an earlier day."""

import hashlib
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import platformdirs

from upcanary.model.servers import Target
from upcanary.packages.dependencies import preinstalled
from upcanary.packages.installed import environment_of
from upcanary.packages.registries import timestamp
from upcanary.packages.settings import npm_project, npm_settings
from upcanary.packages.shells import program_start
from upcanary.packages.specs import PackageSpec
from upcanary.support.errors import Incomplete

DATED_LAUNCHERS = ("npx", "uvx", "pipx")
_AGE = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([wdh])", re.IGNORECASE)
_HOURS = {"w": 168, "d": 24, "h": 1}


def limit_at(limit: str, then: datetime) -> str:
    """What a date limit, an age such as "7 days" or none at all came to at a past time."""
    if ages := _AGE.findall(limit):
        return timestamp(then - timedelta(hours=sum(float(count) * _HOURS[unit.lower()] for count, unit in ages)))
    try:
        # Left as written, since npm and uv read a bare date differently.
        return limit if datetime.fromisoformat(limit).timestamp() < then.timestamp() else timestamp(then)
    except ValueError:
        return limit if re.search(r"\d{4}", limit) else timestamp(then)


def npm_folder(spec: PackageSpec, limit: str, project: Path) -> Path:
    """npx would reuse one install for every date, so each date gets an npm cache of its own."""
    key = hashlib.sha256(repr((spec.package, limit, project)).encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("upcanary") / "npm" / key


def limited(target: Target, spec: PackageSpec, limit: str) -> Target:
    """`target`, whose command is that of `spec`, with `limit` in place of any date limit of its own."""
    if spec.launcher == "uvx":  # uv keys an environment by what it resolved to, so dates cannot mix
        return _with_settings(
            target, spec, {"--exclude-newer": f"--exclude-newer={limit}"}, {"UV_EXCLUDE_NEWER": limit}
        )
    if spec.launcher == "pipx":  # it counts in whole days, and keys an environment by them
        cooldown = f"--cooldown={max((datetime.now(UTC) - datetime.fromisoformat(limit).astimezone()).days, 0)}"
        added = () if spec.values_of("--cooldown") else (cooldown,)
        return _with_settings(target, spec, {"--cooldown": cooldown}, {}, added)
    project = npm_project(target, spec)
    folder = npm_folder(spec, limit, project)
    options = {
        "--before": f"--before={limit}",
        "--min-release-age": f"--before={limit}",
        "--cache": f"--cache={folder}",
    }
    variables = {"npm_config_before": limit, "npm_config_cache": str(folder)}
    if not preinstalled(target, spec):
        return _with_settings(target, spec, options, variables)
    # Only another prefix hides an existing install from npx. It also moves two config files, which must still apply.
    prefix = folder / "project"
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        if (project / ".npmrc").is_file() and not (prefix / ".npmrc").is_symlink():
            (prefix / ".npmrc").symlink_to(project / ".npmrc")  # a copy would spread its tokens
    except OSError as error:
        raise Incomplete(f"Cannot prepare {prefix} for the old release: {error.strerror}.") from None
    variables["npm_config_globalconfig"] = npm_settings(target, spec)["globalconfig"]
    return _with_settings(target, spec, options, variables, (f"--prefix={prefix}",))


def _with_settings(
    target: Target, spec: PackageSpec, options: dict[str, str], variables: dict[str, str], added: tuple[str, ...] = ()
) -> Target:
    """Replaces those of `options` that the command has, in place, and sets `variables` in every spelling in use."""
    words = list(spec.command)
    for name, at, offset in spec.options:
        if name in options and offset:
            words[at] = options[name]
        elif name in options:
            words[at - 1 : at + 1] = options[name].split("=", 1)
    wanted = {name.lower(): value for name, value in variables.items()}
    spellings = {name: wanted[name.lower()] for name in environment_of(target) if name.lower() in wanted}
    for at, word in enumerate(words[: program_start(words)]):
        if (name := word.partition("=")[0]) in spellings:
            words[at] = f"{name}={spellings[name]}"
    return replace(target, command=spec.rewritten(words, added), env={**target.env, **spellings, **variables})
