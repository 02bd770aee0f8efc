"""A server whose code is in a git repository: whether that has changed since a revision, and how to start the old."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.check.revision import dependencies
from upcanary.check.revision.checkout import borrow, checked_out
from upcanary.check.revision.files import is_code, project_of
from upcanary.check.revision.leaks import entry_modules, installed_from, leaks, pythons_of, sites_of
from upcanary.check.revision.reading import Reading
from upcanary.clients import git
from upcanary.install.command_line import CommandLine
from upcanary.install.installed import site_packages
from upcanary.install.shells import server_commands
from upcanary.install.specs import find_spec
from upcanary.launch import outside
from upcanary.model.releases import Checkout
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete
from upcanary.support.file_kinds import LOCKS, MANIFESTS, start_of
from upcanary.support.files import resolved
from upcanary.support.places import program_name

_NODE = r"node(?:js)?|npm|npx|pnpm|yarn|bunx?|deno|tsx|.*\.[cm]?[jt]s"
_PYTHON = r"python[\d.]*|py|uvx?|poetry|pdm|hatch|pipenv|.*\.py"
# No server loads these, so they start no check by themselves.
_PAPERWORK = r"(?i)(?:^|/)(?:\.[^/]+|docs?/.*|(?:readme|changelog|license|contributing)[^/]*|[^/]*mcp\.json)(?:/|$)"


class CannotRun(Incomplete):
    """The revision cannot be run apart from the working tree."""


def _repositories(target: Target) -> Iterator[Path]:
    """The one that the revision is meant for. Only where there is none does the place of the code decide."""
    places = [Path.cwd(), *(Path(each) for each in (target.cwd, os.path.dirname(target.config)) if each)]
    if not any(git.repository_root(resolved(each)) for each in places):
        places = [each.path for each in CommandLine(replace(target, command=("", *target.command))).paths]
    yield from dict.fromkeys(filter(None, (git.repository_root(resolved(each)) for each in places)))


def own_code(target: Target) -> "OwnCode | None":
    """None unless the command runs code of the repository."""
    if not target.command or outside.starts_container(target):
        return None
    for root in _repositories(target):
        reading = Reading(target, root)
        entries, pythons = entry_modules(reading), pythons_of(reading.programs, target.environment.get("PATH"))
        sites = [
            site for python in pythons for site in site_packages(python.parent.parent)
        ]  # nothing may be started yet
        reading.code += [each for _, modules in installed_from(sites, root) for each in modules if each.stem in entries]
        is_fetched = find_spec(target.command) is not None  # then a manifest is only something for it to read
        if any(not (is_fetched and path.name in MANIFESTS | LOCKS) for path in reading.code):
            return OwnCode(reading)
    return None


@dataclass(frozen=True)
class OwnCode:
    reading: Reading

    def _speaks(self, language: str) -> bool:
        return any(re.fullmatch(language, program_name(word)) for word in self.reading.words)

    def was_there(self, ref: str) -> bool:
        root = self.reading.root
        return all(git.has(root, git.commit_of(root, ref), path) for path in self.reading.code)

    def has_changed(self, ref: str) -> bool:
        """Whether anything has that it may load: in its own folder, in one that it names, or in a manifest above."""
        root, data = self.reading.root, self.reading.data
        changed = git.changed_since(root, git.commit_of(root, ref))
        files = [each for each in changed if not re.search(_PAPERWORK, each.relative_to(root).as_posix())]
        files = [each for each in files if is_code(each) or not any(map(each.is_relative_to, set(data) - {root}))]
        for home in {project_of(path, root) for path in self.reading.code}:
            above = (each for each in files if each.name in MANIFESTS | LOCKS and home.is_relative_to(each.parent))
            if any(each.is_relative_to(home) for each in (*files, *set(changed) & {*self.reading.code})) or any(above):
                return True
            names = {Path(part).stem for each in files for part in set(each.parts) - set(home.parts)}
            names = {name for name in names if name not in ("src", "index", "__init__", "server", "package")}
            if home.is_dir() and git.files_saying(home, sorted(names)[:1000], as_word=True):
                return True
        return any(path.is_relative_to(each) for each in changed for path in self.reading.code)

    def at(self, ref: str, stack: ExitStack) -> tuple[Target, Checkout]:
        """The command in a checkout, which lasts as long as `stack`. Raises CannotRun, with the remedy."""
        reading = self.reading
        checkout = stack.enter_context(checked_out(reading.root, ref))
        old = replace(reading.moved(checkout.place_of), used_paths=(str(checkout.folder), str(reading.root)))
        project = dependencies.uv_project(reading, checkout)
        is_python = self._speaks(_PYTHON) or not self._speaks(_NODE)
        manifests: tuple[str, ...] = ("pyproject.toml", "requirements.txt") if is_python and not project else ()
        if not self._speaks(_PYTHON) and not dependencies.install_moved(reading, checkout):
            manifests += ("package.json",)
        environments = borrow(checkout, environments=not project)
        folder = checkout.place_of(reading.cwd)
        pythons = self._pythons(project, environments) if is_python else []
        sites = list(sites_of(pythons, folder if folder.is_dir() else checkout.folder))
        changed = git.changed_since(reading.root, checkout.commit)
        for leak in leaks(reading, checkout, sites, changed):
            raise CannotRun(f"A checkout of {ref} would load the working tree's code: {leak}")
        for path in () if server_commands(old.command) else reading.code:  # a shell's script may build it first
            if os.path.lexists(path) and not os.path.lexists(checkout.place_of(path)):
                remedy = "If it is built, start the server from its source, or by a command that builds it first."
                raise CannotRun(f"The revision {ref} does not have {path.relative_to(reading.root)}. {remedy}")
        for cause in dependencies.unmet(reading, checkout, manifests, changed):
            remedy = "Use `uv run` or a package-lock.json, or install that revision and name it with --baseline."
            raise CannotRun(f"The revision {ref} cannot run on the installed packages: {cause}. {remedy}")
        if project:
            old = replace(old, env={**old.env, **dependencies.OWN_ENVIRONMENT})
            dependencies.sync(project)
        elif self._speaks("uvx?"):
            old = replace(old, env={**old.env, "UV_NO_SYNC": "1"})  # it would install the checkout in the user's
        return old, checkout

    def _pythons(self, project: Path | None, environments: list[Path]) -> list[Path]:
        """Each one that the old side may come to use."""
        reading, variables = self.reading, self.reading.target.environment
        programs = reading.programs
        if project:  # uv looks on the PATH only for a program that the project does not have
            declared = os.fsdecode(start_of(project / "pyproject.toml", 1 << 20))
            unknown = (each for each in programs if not re.search(rf"\b{re.escape(each.name)}\b", declared))
            return pythons_of((each for each in unknown if not re.fullmatch(_PYTHON, program_name(each.name))), None)
        if (pythons := pythons_of(programs, variables.get("PATH"))) and not self._speaks(
            "uv|poetry|pdm|hatch|pipenv|.*sh"
        ):
            return pythons
        prefixes = [*environments, *map(Path, filter(None, map(variables.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))))]
        on_path = (Path(folder, "python3") for folder in os.get_exec_path(variables))
        pythons = [*(prefix / "bin/python" for prefix in prefixes), *[*filter(os.path.isfile, on_path)][:1]]
        return pythons_of([*programs, *reading.code, *pythons], variables.get("PATH"))
