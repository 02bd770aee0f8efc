"""Names a release after the package that its command starts."""

from typing import TYPE_CHECKING

from upcanary.support.json_values import JsonObject

if TYPE_CHECKING:
    from upcanary.packages.specs import PackageSpec


def spec_in(target: str) -> "PackageSpec | None":
    """The package in a command as reports show it."""
    from upcanary.packages.specs import find_spec

    return find_spec(target.replace("'", "").split())


def version_of(identity: JsonObject, target: str) -> str:
    """The package's version, or else the server's own: many servers report one version in every release."""
    return (spec.version or "latest") if (spec := spec_in(target)) else str(identity.get("version", ""))
