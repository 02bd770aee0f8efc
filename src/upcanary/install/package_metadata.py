"""What a release says of itself in its manifest: where its release notes are, and its author's version."""

import re
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from upcanary.install.installed import installed_package, read_manifest, site_packages
from upcanary.install.own_code import local_projects
from upcanary.install.specs import find_spec
from upcanary.model.releases import Release, Source

# A report is read with trust, so it links only to the hosts of source code.
_REPOSITORY = r"(?:^|[/@])(github\.com|gitlab\.com|codeberg\.org)[/:]([\w.-]{1,100}/[\w.-]{1,100}?)(?:\.git)?(?:[/#]|$)"
_PAGE = r"https://(?:github\.com|gitlab\.com|codeberg\.org)/[\w./#-]{1,200}"


def release_notes_of(release: Release) -> str:
    """The changelog that a package names, or else the releases of its repository, or ""."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration):  # a malformed manifest
        links = _links(release)
        for label, url in links:
            if re.search("(?i)change|release|news|history", label) and re.fullmatch(_PAGE, url, re.ASCII):
                return url
        for _, url in links:
            if found := re.search(_REPOSITORY, url, re.ASCII):
                return f"https://{found[1]}/{found[2]}/{'-/' * (found[1] == 'gitlab.com')}releases"
    return ""


def _links(release: Release) -> list[tuple[str, str]]:
    if not (spec := find_spec(release.source.target.command)) or not release.package:
        return []
    if spec.ecosystem == "npm":
        manifest = read_manifest(release.package)
        given = (manifest.get(key, "") for key in ("repository", "homepage", "bugs"))
        urls = (str(each.get("url", "") if isinstance(each, dict) else each) for each in given)
        return [("", re.sub(r"^(?:github:)?(?=[\w.-]+/[\w.-]+$)", "github.com/", url)) for url in urls]
    folders = list(map(str, site_packages(release.package)))
    fields = next(iter(metadata.distributions(name=spec.package, path=folders))).metadata
    pairs = (text.partition(",") for text in fields.get_all("Project-URL", []))
    return [*((label, url.strip()) for label, _, url in pairs), *(("", url) for url in fields.get_all("Home-page", []))]


def is_own_code(source: Source) -> bool:
    """Whether it is neither remote nor a package from a registry."""
    target = source.target
    package = installed_package(target) if target.command else None
    return bool(target.command) and not find_spec(target.command) and not (package and package.is_published)


def project_version(source: Source) -> str:
    """The version in the manifest of the project that a command runs, or ""."""
    return next(filter(None, map(_version_in, local_projects(Release(source, source.target)))), "")


def _version_in(folder: Path) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))["project"]["version"])
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(read_manifest(folder)["version"])
    return ""
