"""Finds what a command needs in order to start: its programs, their interpreters and their libraries."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from upcanary.install.command_line import Surroundings
from upcanary.support.file_kinds import MANIFESTS, has_code_suffix, start_of
from upcanary.support.files import resolved
from upcanary.support.words import word_set

_LOOKED_UP_ABOVE = ("node_modules", "package.json", ".python-version", ".tool-versions", ".nvmrc", ".node-version")
_SEARCH_PATHS = ("PYTHONPATH", "PYTHONHOME", "NODE_PATH", "LD_LIBRARY_PATH", "CLASSPATH", "VIRTUAL_ENV")
# What a launcher goes on to start.
_COMPANIONS = (
    (word_set("uv uvx pipx poetry pdm hatch pipenv"), ("uv", "python3", "python")),
    (word_set("npm npx pnpm pnpx yarn bun bunx"), ("node", "npm", "bun")),
)
_SCRIPT_BYTES = 16 << 10
_LIST_BYTES = 256 << 10
_WORD = r"[^\s;&|()<>=\"'`\0]{1,1000}"


class Installs:
    """Gathers `paths`, with links left as they are. `is_too_wide` tells a folder, such as a home, from an install."""

    def __init__(self, around: Surroundings, is_too_wide: Callable[[Path], bool]) -> None:
        self.paths: set[Path] = set()
        self._around, self._is_too_wide = around, is_too_wide
        self._search = [around.cwd / each for each in around.env.get("PATH", os.defpath).split(os.pathsep)]
        self._seen: set[tuple[str, Path]] = set()

    def add_command(self, command: Sequence[str]) -> None:
        """Any word may be a program, as in `env A=1 node` or `sh -c 'cd app && node .'`."""
        for word in command:
            for search in re.findall(r"\bPATH=[\"']?([^\s\"';]+)", word):
                self._search += map(self._around.spell_out, search.split(os.pathsep))
            self._add_programs([word, *re.findall(_WORD, word[:_SCRIPT_BYTES])])
        for name in _SEARCH_PATHS:
            for entry in filter(None, self._around.env.get(name, "").split(os.pathsep)):
                self.paths.add(self._around.spell_out(entry))
                self._add_python(self._around.locate(entry))

    def add_code(self, path: Path) -> None:
        """What a project's folder or a script draws on. Any other file needs nothing."""
        if os.path.isdir(path):
            for environment in (path, path / ".venv", path / "venv"):
                self._add_python(environment)
            self._add_what_is_above(path)
        elif has_code_suffix(path) and os.path.isfile(path):
            self._add_script(path)

    def add_cache(self, cache: Path) -> None:
        """The environments in it link to a Python that lies elsewhere."""
        self.paths.add(cache)
        for pattern in ("*/pyvenv.cfg", "*/*/pyvenv.cfg"):
            for settings in _matches(cache, pattern):
                self._add_base_python(settings.parent)

    def _is_new(self, role: str, path: Path) -> bool:
        is_new = (role, path) not in self._seen
        self._seen.add((role, path))
        return is_new

    def _add_programs(self, words: Iterable[str]) -> None:
        for word in dict.fromkeys(word for word in words if "\0" not in word):
            name = str(self._around.spell_out(word)) if "/" in word else word
            if found := shutil.which(name, path=os.pathsep.join(map(str, self._search))):
                self._add_program(Path(found))

    def _add_program(self, program: Path) -> None:
        if not self._is_new("program", program):
            return
        self.paths.add(program)
        real = resolved(program)
        for folder in {resolved(program.parent), real.parent}:
            self._add_prefix(folder)
        for launchers, companions in _COMPANIONS:
            if program.name in launchers:
                self._add_programs(companions)
        if program.name in ("uv", "uvx"):
            usual = self._around.xdg("DATA") / "uv/python"
            self.paths.add(self._around.spell_out(self._around.env.get("UV_PYTHON_INSTALL_DIR") or str(usual)))
        if (start := _text(real, _SCRIPT_BYTES)).startswith("#!"):
            interpreter = re.findall(_WORD, start[2:].partition("\n")[0])
            self._add_programs(interpreter)
            if any(re.search(r"\b(ba|da|z)?sh$", word) for word in interpreter):  # a wrapper names what it starts
                self._add_wrapped(re.findall(_WORD, re.sub(r"(?m)^[ \t]*#.*", "", start)))
            if real.parent.name not in ("bin", "sbin", "shims") or "node" in interpreter:
                self._add_script(real)

    def _add_wrapped(self, words: list[str]) -> None:
        self._add_programs(words)
        for word in words:
            if has_code_suffix(word):
                self.add_code(self._around.spell_out(word))

    def _add_prefix(self, folder: Path) -> None:
        """The folder above `bin`, if it is an install. Others, such as Cargo's, hold credentials."""
        prefix = folder.parent
        if folder.name not in ("bin", "shims", "libexec") or self._is_too_wide(prefix):
            return
        if any(os.path.exists(prefix / sign) for sign in ("lib", "shims", "libexec", "tools/image", "pyvenv.cfg")):
            self.paths.add(prefix)
            self._add_python(prefix)
        if folder.name == "shims":
            self.paths.add(self._around.xdg("CONFIG") / prefix.name / "config.toml")
            self._add_site_packages(prefix, "versions/*/")

    def _add_python(self, prefix: Path) -> None:
        if self._is_new("python", prefix) and any(_matches(prefix, "bin/python*")):
            self.paths.add(prefix)
            self._add_base_python(prefix)
            self._add_site_packages(prefix)
            self._add_site_packages(user_base := self._around.locate("~/.local"))
            self.paths.update(_matches(user_base, "lib/python*"))

    def _add_base_python(self, environment: Path) -> None:
        for home in re.findall(r"(?m)^home *= *(/.*?)\s*$", _text(environment / "pyvenv.cfg", _SCRIPT_BYTES)):
            self._add_programs([f"{home}/python3", f"{home}/python", f"{environment}/bin/python"])

    def _add_site_packages(self, prefix: Path, within: str = "") -> None:
        """The folders of editable installs."""
        for pattern in ("*.pth", "*.egg-link", "__editable__*.py"):
            for listing in _matches(prefix, f"{within}lib/python*/*-packages/{pattern}"):
                text = _text(listing, _LIST_BYTES)
                entries = re.findall(r"(?m)^[./][^\r\n\0]+", text) + re.findall(r"[\"'](/[^\"'\n\0]+)[\"']", text)
                for entry in entries:
                    self.paths |= {listing.parent / entry, listing.parent / f"{entry}.py"}

    def _add_script(self, script: Path) -> None:
        self.paths.add(script)
        folder = resolved(script).parent
        if self._is_too_wide(folder):
            self.paths.update(each for each in _matches(folder, "[!.]*") if has_code_suffix(each))
        packages = (each for each in (folder, *folder.parents) if not self._is_too_wide(each))
        package = next((each for each in packages if any(os.path.exists(each / name) for name in MANIFESTS)), folder)
        self.paths.add(package)
        self.add_code(package)

    def _add_what_is_above(self, folder: Path) -> None:
        for above in (folder, *folder.parents):
            if self._is_new("above", above):
                self.paths.update(path for name in _LOOKED_UP_ABOVE if os.path.exists(path := above / name))
                modules = (each for pattern in ("*", "@*/*") for each in _matches(above, f"node_modules/{pattern}"))
                self.paths.update(filter(os.path.islink, modules))  # workspaces, and `npm link`


def _matches(folder: Path, pattern: str) -> Iterator[Path]:
    with suppress(OSError, ValueError):
        yield from folder.glob(pattern)


def _text(file: Path, limit: int) -> str:
    return os.fsdecode(start_of(file, limit))
