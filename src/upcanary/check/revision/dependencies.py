"""Gives a checkout the dependencies of its own revision, or tells that today's cannot stand in for them."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from upcanary.check.revision.files import folders_up, is_code, project_of
from upcanary.check.revision.reading import Reading
from upcanary.install.registries import run_tool
from upcanary.model.releases import Checkout
from upcanary.model.servers import Target
from upcanary.support.errors import Problem
from upcanary.support.file_kinds import LOCKS
from upcanary.support.places import program_name

OWN_ENVIRONMENT = {"UV_PROJECT_ENVIRONMENT": ".venv"}  # never one of the user's
_WORKSPACE = r"workspace:|file:|link:"


def _requirements(file: Path) -> set[str]:
    """What a manifest asks for, or a lock of npm has settled on. A release's own version is no part of that."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        text = file.read_text("utf-8-sig")
        if file.name == "package-lock.json":
            packages = json.loads(text)["packages"].items()
            return {f"{path} {each.get('version')}" for path, each in packages if "node_modules/" in path}
        if file.name == "package.json":
            asked = json.loads(text)["dependencies"].items()
            return {f"{name}@{range}" for name, range in asked if not re.match(_WORKSPACE, range)}
        lines = tomllib.loads(text)["project"]["dependencies"] if file.suffix == ".toml" else text.splitlines()
        return {re.sub(r"\s|#.*", "", line).lower() for line in lines} - {""}
    return set()


def _folders(reading: Reading) -> list[Path]:
    projects = (project_of(path, reading.root) for path in reading.code)
    return list(dict.fromkeys(folder for project in projects for folder in folders_up(project, reading.root)))


def _name(requirement: str) -> str:
    return re.split(r"(?<=.)[@\[<>=!~; ]", requirement)[0]


def _moved(file: Path, checkout: Checkout) -> list[str]:
    """What the revision asks for at another version than today. One that has gone will show at the start."""
    now = _requirements(file)
    names = set(map(_name, now))
    return sorted(each for each in _requirements(checkout.place_of(file)) - now if _name(each) in names)


def uv_project(reading: Reading, checkout: Checkout) -> Path | None:
    """The checkout's project, if `uv run` makes an environment for it."""
    is_uv_run = "run" in reading.words and any(program_name(word) == "uv" for word in reading.words)
    if not is_uv_run or {"--no-project", "--no-sync", "--active"} & set(reading.words):
        return None
    named = (path for path in reading.code if path.is_dir() and "--project" in " ".join(reading.words))
    folders = map(checkout.place_of, folders_up(next(named, reading.folder), reading.root))
    return next((folder for folder in folders if (folder / "pyproject.toml").is_file()), None)


def sync(project: Path) -> None:
    """Ahead of the runs, which would each do it again on their throwaway files, and in the sandbox cannot."""
    asker = Target(env=OWN_ENVIRONMENT, cwd=str(project))
    with suppress(Problem):  # the start will say what is wrong
        run_tool("uv", "sync", "--quiet", "--compile-bytecode", "--project", str(project), asker=asker)
        # uv runs a Python that it has not met, which the sandbox would take for a difference.
        run_tool("uv", "python", "find", "--project", str(project), asker=asker)


def install_moved(reading: Reading, checkout: Checkout) -> bool:
    """Installs npm's packages as the revision has them locked, if they have moved since. Returns whether it did."""
    locks = (folder / "package-lock.json" for folder in _folders(reading))
    if lock := next((each for each in locks if _moved(each, checkout)), None):
        place = str(checkout.place_of(lock.parent))
        with suppress(Problem):
            run_tool(
                "npm", "ci", "--prefix", place, "--ignore-scripts", "--no-audit", "--no-fund", asker=Target(cwd=place)
            )
            return True
    return False


def unmet(reading: Reading, checkout: Checkout, manifests: tuple[str, ...], changed: Sequence[Path]) -> Iterator[str]:
    """With today's packages, the old side would share whatever their upgrade broke."""
    for file in (folder / name for folder in _folders(reading) for name in manifests):
        yield from (f"its {file.name} asks for {each}, and today's does not" for each in _moved(file, checkout))
    code = [each for each in changed if is_code(each)]
    if manifests and all(each.name in LOCKS for each in code):
        yield from (f"only {each.name} has changed since" for each in code if each.parent in _folders(reading))
