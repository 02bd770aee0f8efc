"""The release that `bump` tries when it is given none: the launcher's own pick, unless that is a step back."""

import json
import re
from contextlib import suppress
from itertools import pairwise

from upcanary.install.questions import asker_for, options_for
from upcanary.install.registries import find_tool, npm_view, publication_time, resolve_for, run_tool
from upcanary.install.settings import has_registry_unknown_to_npm, npm_settings
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete, Problem, UsageError

_MOST_SOURCE_RELEASES = 100


class StepBack(UsageError):
    """The launcher's pick is older than the version in use."""

    def __init__(self, picked: str, message: str) -> None:
        super().__init__(message)
        self.picked = picked


def latest(target: Target, spec: PackageSpec) -> str:
    """The version that the entry's launcher would start for its usual tag, which is `latest`."""
    if spec.ecosystem == "docker" or spec.is_git:
        raise UsageError(f"{spec.package} has no latest version to ask for. Name the tag to try.")
    asker = asker_for(target, spec)
    if spec.ecosystem == "npm" and spec.launcher not in ("npx", "deno") and has_registry_unknown_to_npm(asker):
        raise UsageError(f"{spec.launcher} has a registry that npm cannot ask. Name the version to try.")
    tag = npm_settings(asker, spec).get("tag", "latest") if spec.ecosystem == "npm" else "latest"
    picked, current = pick(spec, asker, tag), spec.version.lstrip("=v")
    if spec.floating:
        current = picked if follows_latest(spec) and tag == "latest" else _pick_within_range(spec, asker) or picked
    if _order(picked) == _order(current):
        return picked if spec.floating else spec.version
    if is_step_back(spec, asker, current, picked):
        raise StepBack(
            picked,
            f"{spec.launcher} would pick {spec.package} {picked} for this entry, which is older than the current "
            f"{current}. Name the version to try.",
        )
    return picked


def follows_latest(spec: PackageSpec) -> bool:
    """For a bare name, npm passes over a release that is deprecated or wants another Node. It takes a tag as it is."""
    return spec.version == "latest" or (spec.ecosystem != "npm" and not spec.version)


def pick(spec: PackageSpec, asker: Target, wanted: str) -> str:
    """The version that the launcher takes for a range or a tag, or for none if `wanted` is ""."""
    options = options_for(spec, asker, with_date=True)
    if spec.ecosystem == "npm":
        # `npm view` only reads the tag. This weighs dates, engines and deprecations as npx does, and runs no code.
        request = spec.package + f"@{wanted}" * bool(wanted)
        packed = json.loads(
            run_tool("npm", "pack", "--dry-run", "--json", "--ignore-scripts", *options, request, asker=asker)
        )
        return str((packed[0] if isinstance(packed, list) else packed[spec.package])["version"])
    wanted = "" if wanted == "latest" else wanted
    pip = find_tool("pip", asker) or find_tool("pip3", asker)
    if pip and not wanted and (spec.launcher == "pipx" or not find_tool("uv", asker)):
        return _pick_of_pip(pip, spec.package, options, asker)
    return _pick_of_uv(spec, f"=={wanted}" if wanted[:1].isalnum() else wanted, options, asker)


def _pick_of_uv(spec: PackageSpec, limits: str, options: list[str], asker: Target) -> str:
    """uv is asked for wheels alone, so that it builds nothing. uvx would take a newer release that has only source."""
    version = str(resolve_for(spec, limits, asker, options)["version"])
    for _ in range(_MOST_SOURCE_RELEASES):
        try:
            resolve_for(spec, f">{version},{limits}".rstrip(","), asker, options)
            break  # a pre-release, which uv takes only where nothing else fits
        except Incomplete as error:
            if not (newer := re.search(r"[>=]=([\d.]+(?:post\d+)?)\s+has\s+no\s+usable\s+wheels", str(error))):
                break
            version = newer[1]
    return version


def _pick_within_range(spec: PackageSpec, asker: Target) -> str:
    try:
        return pick(spec, asker, spec.version)
    except Problem as problem:
        raise Incomplete(f"Cannot tell what {spec.version} starts now, so name the version to try. {problem}") from None


def _pick_of_pip(pip: str, package: str, options: list[str], asker: Target) -> str:
    """pip lists the releases for its own Python, or for another that is named by its version."""
    spellings = {"--index": "--extra-index-url", "--default-index": "--index-url"}
    known = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host", *spellings)
    words = [word for name, value in pairwise(options) if name in known for word in (spellings.get(name, name), value)]
    pythons = [value for name, value in pairwise(options) if name in ("-p", "--python")]
    if python := re.search(r"3\.\d+", "".join(pythons[-1:]) or asker.env.get("PIPX_DEFAULT_PYTHON", "")):
        words += ["--python-version", python[0]]
    listing = run_tool(pip, "index", "versions", *words, package, asker=asker)
    if not (match := re.search(r"^\S+ \((\S+)\)\r?$", listing, re.MULTILINE)):
        raise Incomplete(f"pip did not name a version of {package}. Give the version to try.")
    return match[1]


def is_step_back(spec: PackageSpec, asker: Target, current: str, picked: str) -> bool:
    """Time decides, since numbers can go down. But only npm's `latest` tag tells a new numbering from a backport."""
    is_lower = _order(picked) < _order(current)
    if is_lower and (spec.ecosystem != "npm" or "-" in current):
        return True
    with suppress(Incomplete, UsageError):  # a mirror may give no times, and then only the numbers are left
        if publication_time(spec, picked, asker) < publication_time(spec, current, asker):
            return True
        return is_lower and npm_view(spec, asker)["dist-tags"].get("latest") != picked
    return is_lower


def _order(version: str) -> tuple[list[int], int, list[str]]:
    """Sorts npm's and Python's versions: by their numbers, with a pre-release before the release and a post after."""
    release, rest = re.split(r"(?=[^\d.]|\.\D|$)", version.partition("+")[0], maxsplit=1)
    numbers = [int(number) for number in re.findall(r"\d{1,18}", re.sub(r"(?:\.0)+$", "", release))]
    stage = 0 if not rest else 1 if rest.startswith(".post") else -2 if rest.startswith(".dev") else -1
    return numbers, stage, [part.zfill(18) for part in re.findall(r"\d+|[a-z]+", rest)]
