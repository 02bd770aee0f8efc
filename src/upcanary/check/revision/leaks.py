"""Finds the ways by which a checkout would still run the working tree's code, and so pass a release against itself."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from upcanary.check.revision.files import folders_up, is_code, is_own, project_of
from upcanary.check.revision.reading import Reading
from upcanary.clients import git
from upcanary.install.installed import site_packages
from upcanary.install.registries import run_tool
from upcanary.model.releases import Checkout
from upcanary.model.servers import Target
from upcanary.support.errors import Problem
from upcanary.support.file_kinds import start_of
from upcanary.support.files import resolved

_LIST_BYTES = 256 << 10
_SITES = r"import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\n')"
_PYTHON_REMEDY = "Start it with `uv run`, or put its source folder on PYTHONPATH."


def _text(file: Path) -> str:
    return os.fsdecode(start_of(file, _LIST_BYTES))


def pythons_of(programs: Iterable[Path], search: str | None) -> list[Path]:
    """Those among the programs, and those that their scripts start."""
    pythons = []
    for program in programs:
        start = os.fsdecode(start_of(program, 1024))
        # A script whose Python has a long path starts it from its second line.
        named = re.findall(r"[^\s!'\"]*python[\d.]*\b", start) if start.startswith("#!") else []
        pythons += [Path(found) for name in named if (found := shutil.which(name, path=search))]
        pythons += [program] if re.match(r"python|.*\.exe$", program.name) else []
    return list(dict.fromkeys(pythons))


def sites_of(pythons: Iterable[Path], cwd: Path) -> Iterator[Path]:
    """Their site-packages. A Python with no environment of its own is asked, since it may be a shim."""
    for python in pythons:
        yield from site_packages(python.parent.parent)
        is_sealed = re.search(r"site-packages *= *false", _text(python.parent.parent / "pyvenv.cfg"))
        if not is_sealed and python.name.startswith("python") and python.exists():
            with suppress(Problem, OSError):
                answer = run_tool(str(python), "-E", "-S", "-c", _SITES, asker=Target(cwd=str(cwd)))
                yield from map(Path, answer.splitlines())


def installed_from(sites: Iterable[Path], root: Path) -> Iterator[tuple[str, list[Path]]]:
    """What is installed there from the repository, each with the modules and packages that it gives."""
    for site in sites:
        for listing in (each for pattern in ("*.pth", "*.egg-link", "_*editable*.py") for each in site.glob(pattern)):
            text = _text(listing)
            lines = [] if listing.suffix == ".py" else re.findall(r"(?m)^(?!import\b|#)[^\r\n\0]+", text)
            for folder in (resolved(site / line) for line in lines):
                if is_own(folder, root):
                    yield f"an editable install of {folder}", _modules_in(folder)
            for quoted in re.findall(r"[\"']((?:/|[A-Za-z]:\\)[^\"'\n\0]+)[\"']", text):
                if is_own(module := resolved(quoted.removesuffix("__init__.py")), root):
                    yield f"an editable install of {module}", [module]
        for module in map(resolved, filter(os.path.islink, _modules_in(site))):
            if is_own(module, root):
                yield f"an editable install of {module}", [module]
        for note in site.glob("*.dist-info/direct_url.json"):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                yield from _copied(json.loads(_text(note)), _text(note.with_name("RECORD")), root)


def _copied(origin: dict[str, dict[str, bool]], record: str, root: Path) -> Iterator[tuple[str, list[Path]]]:
    """What `pip install .` has put there."""
    from urllib.request import url2pathname

    url = urlsplit(str(origin["url"]))
    source = resolved(url2pathname(url.path))
    if url.scheme == "file" and is_own(source, root) and not origin.get("dir_info", {}).get("editable"):
        source = root if source.is_file() else source  # a wheel
        tops = set(re.findall(r"(?m)^(\w+(?:\.py(?=,)|(?=/)))", record)) - {"__pycache__"}
        modules = [source / "src" / top if (source / "src" / top).exists() else source / top for top in tops]
        yield f"an installed copy of {source}", modules


def _modules_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [each for each in folder.iterdir() if each.suffix == ".py" or each.name.isidentifier()]
    return []


def entry_modules(reading: Reading) -> set[str]:
    """The top-level names that `-m` or a console script starts from."""
    scripts = (os.fsdecode(start_of(program)) for program in reading.programs)
    imported = (name for script in scripts for name in re.findall(r"(?m)^from (\w+)[\w.]* import", script))
    return {*imported, *(module.partition(".")[0] for module in reading.modules)}


def leaks(reading: Reading, checkout: Checkout, sites: Sequence[Path], changed: Sequence[Path]) -> Iterator[str]:
    """Each says how, with the remedy. What has not changed since the revision may be loaded from anywhere."""
    root, entries = reading.root, entry_modules(reading)
    for install, modules in installed_from(sites, root):
        for module in modules:
            has_changed = any(each == module.with_suffix(".py") or each.is_relative_to(module) for each in changed)
            place = checkout.place_of(module)
            is_there = place.exists() or place.with_suffix(".py").exists()
            comes_first = module.parent in reading.searched and (is_there or module.stem not in entries)
            if (has_changed or not (is_there or module.exists())) and not comes_first:
                yield f"its Python has {install}. {_PYTHON_REMEDY}"
    for folder in filter(None, reading.target.environment.get("NODE_PATH", "").split(os.pathsep)):
        linked = (resolved(each) for pattern in ("*", "@*/*") for each in Path(reading.cwd, folder).glob(pattern))
        for package in () if is_own(resolved(reading.cwd / folder), root) else linked:
            if is_own(package, root) and any(each.is_relative_to(package) for each in changed):
                yield f"NODE_PATH leads to a link to {package}. Leave that variable out."
    for project in {project_of(path, root) for path in reading.code}:
        for name, source in re.findall(r'"([^"]+)"\s*:\s*"file:([^"]+)"', _text(project / "package.json")):
            installs = (checkout.place_of(each) / "node_modules" / name for each in folders_up(project, root))
            is_borrowed = any(each.exists() and resolved(each).is_relative_to(root) for each in installs)
            if is_borrowed and any(each.is_relative_to(resolved(project / source)) for each in changed):
                yield f"node_modules has a copy of {source}. Make that a workspace, or a link."
    home = [path if path.is_dir() else path.parent for path in reading.code]
    for file in git.files_saying(root, [f"{root}{end}" for end in (os.sep, '"', "'", " ")], commit=checkout.commit):
        is_near = any(file.is_relative_to(folder) for folder in home)
        if is_near and is_code(checkout.place_of(file)):
            for path in _paths_in(_text(checkout.place_of(file)), root):
                if any(is_code(each) and each.is_relative_to(path) for each in changed):
                    yield f"{file.relative_to(root)} names {path} by its full path. Make that path relative."


def _paths_in(text: str, root: Path) -> list[Path]:
    return [Path(path) for path in re.findall(rf"{re.escape(str(root))}(?![\w.-])[^\s\"'\\;&|:]*", text)]
