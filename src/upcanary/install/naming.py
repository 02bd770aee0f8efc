"""Names a release after the package that its command starts."""

import os
import shlex

from upcanary.install.installed import date_limit, installed_package
from upcanary.install.specs import PackageSpec, find_spec
from upcanary.model.servers import Origin, Target
from upcanary.support.json_values import JsonObject


def words_of_target(target: str) -> list[str]:
    """A command as reports show it, in words again."""
    try:
        return shlex.split(target)
    except ValueError:
        return target.split()


def spec_in(target: str) -> PackageSpec | None:
    return find_spec(words_of_target(target))


def origin_of(target: Target) -> Origin:
    package, limit = installed_package(target), date_limit(target.command, {**os.environ, **target.env})
    return Origin(package.name, package.version, limit) if package else Origin(date_limit=limit)


def version_of(identity: JsonObject, target: str, origin: Origin | None = None) -> str:
    """The package's version, or else the server's own: many report their SDK's, the same in every release."""
    if (spec := spec_in(target)) and not spec.is_git:
        return spec.version or "latest"
    return (origin and origin.version) or str(identity.get("version", ""))
