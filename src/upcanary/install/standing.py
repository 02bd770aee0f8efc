"""Which version an entry starts today, and which newer one it could start."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from upcanary.install.date_limits import limited
from upcanary.install.latest import StepBack, follows_latest, latest
from upcanary.install.questions import asker_for
from upcanary.install.registries import cutoff_after, timestamp
from upcanary.install.release_facts import SourceOnly, exact_version, explaining, facts_of
from upcanary.install.settings import npm_settings
from upcanary.install.specs import PackageSpec, spec_of
from upcanary.model.servers import Target
from upcanary.support.errors import Problem


class Versions(NamedTuple):
    in_use: str
    latest: str
    is_behind: bool = False
    published: str = ""  # when the latest came out, if it is behind and the registry says


def _published(spec: PackageSpec, version: str, asker: Target) -> str:
    with suppress(SourceOnly):
        return facts_of(spec._replace(version=version), version, asker).published
    return ""


def versions_of(target: Target, spec: PackageSpec) -> Versions:
    """Raises a Problem if the registry is out of reach, or lacks the package."""
    with tempfile.TemporaryDirectory() as empty:
        own = {"npm_config_update_notifier": "false"}
        # From its cache, npm would give yesterday's latest when the registry is down.
        if spec.ecosystem == "npm" and npm_settings(target, spec).get("offline") != "true":
            own["npm_config_cache"] = empty
        target = replace(target, env={**target.env, **own, **{name.upper(): value for name, value in own.items()}})
        asker = asker_for(target, spec)
        in_use = exact_version(spec, asker)
        try:
            with explaining(spec._replace(version="")):
                newest = in_use if follows_latest(spec) else latest(target, spec).lstrip("=v")
        except StepBack as step:
            return Versions(in_use, step.picked)
        if newest == in_use:
            return Versions(in_use, newest)
        return Versions(in_use, newest, True, _published(spec, newest, asker))


def own_day(target: Target, spec: PackageSpec, version: str) -> float:
    """The Unix time that gives a release the dependencies of its day, or 0 if the registry does not say."""
    if not (published := _published(spec, version, asker_for(target, spec))):
        return 0
    return datetime.fromisoformat(cutoff_after(datetime.fromisoformat(published), datetime.now(UTC))).timestamp()


def release_before(target: Target, version: str) -> str:
    """The release that was the latest until `version` came out, or "" if there is none or the registry does not say."""
    spec = spec_of(spec_of(target.command).with_suffix(""))
    with suppress(Problem):
        if published := _published(spec, version, asker_for(target, spec)):
            earlier = limited(target, spec, timestamp(datetime.fromisoformat(published) - timedelta(seconds=1)))
            spec = spec_of(earlier.command)
            return exact_version(spec, asker_for(earlier, spec))
    return ""
