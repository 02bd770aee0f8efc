"""Makes a launcher's command install what its registry held on an earlier day."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from upcanary.install.installed import environment_of
from upcanary.install.registries import timestamp
from upcanary.install.shells import program_start
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target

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


def moment_of(limit: str, spec: PackageSpec) -> datetime | None:
    """The last moment that a date limit or an age admits now. None if there is no limit, or none that can be read."""
    with suppress(ValueError):
        if _AGE.search(limit):
            return datetime.fromisoformat(limit_at(limit, datetime.now(UTC)))
        moment = datetime.fromisoformat(limit)
        if len(limit) > len("2000-01-01"):
            return moment.astimezone()
        # npm reads a bare date as the start of that day in UTC, and uv as its end in local time.
        return moment.replace(tzinfo=UTC) if spec.ecosystem == "npm" else moment.astimezone() + timedelta(days=1)
    return None


def limited(target: Target, spec: PackageSpec, limit: str) -> Target:
    """`target`, whose command is that of `spec`, with `limit` in place of any date limit of its own."""
    if spec.launcher == "uvx":
        return with_settings(target, spec, {"--exclude-newer": f"--exclude-newer={limit}"}, {"UV_EXCLUDE_NEWER": limit})
    if spec.launcher == "pipx":  # it counts in whole days, and keys an environment by them
        cooldown = f"--cooldown={max((datetime.now(UTC) - datetime.fromisoformat(limit).astimezone()).days, 0)}"
        added = () if spec.values_of("--cooldown") else (cooldown,)
        return with_settings(target, spec, {"--cooldown": cooldown}, {}, added)
    options = dict.fromkeys(("--before", "--min-release-age"), f"--before={limit}")
    return with_settings(target, spec, options, {"npm_config_before": limit})


def with_settings(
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
