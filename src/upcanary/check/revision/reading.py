"""Finds which words of a command name the repository's code, and which name the data that both sides are to share."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import NamedTuple

from upcanary.check.revision.files import holds_code, is_code, is_own
from upcanary.install.command_line import RUNNERS, CommandLine, Surroundings
from upcanary.install.shells import server_commands
from upcanary.install.specs import find_spec
from upcanary.model.servers import Target
from upcanary.support.files import resolved
from upcanary.support.places import program_name
from upcanary.support.words import word_set

# These run whatever the project in the current folder defines.
_PROJECT_RUNNERS = word_set("npm pnpm yarn bun deno uv poetry pdm hatch pipenv cargo go dotnet make just mvn gradle")
_MOVES = word_set("cd pushd --directory --cwd --dir --prefix -C")
_CODE_OPTIONS = _MOVES | word_set("--project --from --spec --with --with-editable --package --app-dir -cp -classpath")
_SEARCH_PATHS = word_set("PATH PYTHONPATH NODE_PATH CLASSPATH RUBYLIB PERL5LIB UV_PROJECT CLAUDE_PLUGIN_ROOT")
_SHELL_WORD = r""""([^"]*)"|'([^']*)'|([^\s;&|()<>"']+)"""


class Word(NamedTuple):
    place: int | str  # the argument's position, or the variable's name
    start: int
    text: str
    is_bare: bool = False  # a shell reads it, and it has no quotes


class Reading:
    """One command, as it stands to the repository at `root`."""

    def __init__(self, target: Target, root: Path) -> None:
        self.target, self.root = target, root
        self.code: list[Path] = []  # the scripts and the projects that it starts
        self.data: list[Path] = []
        self.programs: list[Path] = []  # the installed ones, with links left as they are
        self.modules: list[str] = []  # that follow `-m`
        self.searched: list[Path] = []  # for Python modules, ahead of the installed ones
        self.words = [word.text for word in self._words()]
        self._around = Surroundings.of(target)
        self.cwd = self._around.cwd
        self._edits: list[tuple[Word, Path, bool]] = []  # each with whether it follows the code to a checkout
        inherited = {name: value for name, value in target.environment.items() if name in _SEARCH_PATHS}
        self._env = inherited | {**target.env}
        for name, value in self._env.items():
            self._read_variable(name, Word(name, 0, value))
        self._read_command()

    @property
    def folder(self) -> Path:
        """Where the server ends up running, after any `cd`."""
        return self._around.cwd

    def _words(self) -> Iterator[Word]:
        script = next((each.position for each in server_commands(self.target.command)), None)
        for place, text in enumerate(self.target.command):
            if place != script:
                yield Word(place, 0, text)
                continue
            for found in re.finditer(_SHELL_WORD, text):
                group = found.lastindex or 0
                yield Word(place, found.start(group), found[group], group == 3)

    def _expanded(self, text: str) -> str:
        return Template(text).safe_substitute(self._around.env, PWD=self.folder)

    def _locate(self, text: str) -> Path:
        return self._around.locate(self._expanded(text))

    def _read_variable(self, name: str, value: Word) -> None:
        if name not in _SEARCH_PATHS:
            return self._read_argument(value)
        for entry in re.finditer(f"[^{os.pathsep}]+", value.text):
            if entry[0].strip("${}") != name and is_own(path := self._locate(entry[0]), self.root):
                self._edits.append((value._replace(start=value.start + entry.start(), text=entry[0]), path, True))
                self.searched += [path] * (name == "PYTHONPATH")
        return None

    def _read_command(self) -> None:
        before, lead, is_launching, runs_project = "", "", True, False
        for word in self._words():
            if named := re.match(r"(--?[\w-]+|[A-Za-z_]\w*)=", word.text):
                before, word = named[1], word._replace(start=word.start + named.end(), text=word.text[named.end() :])
            path = self._locate(word.text)
            follows_launcher = before in _CODE_OPTIONS or re.fullmatch(f"{RUNNERS}|run|exec", program_name(lead))
            if named and before[0] != "-":
                self._read_variable(before, word)
            elif word.text[:1] in ("-", ""):
                is_launching &= word.text != "--" or lead == "run"
            elif is_launching and before == "-m":
                self.modules.append(word.text)
                self.searched.append(self.folder)
                is_launching = False
            elif is_launching and follows_launcher and os.path.isdir(path) and holds_code(path):
                self._add_code(word, path)
                self._around = self._around._replace(cwd=path) if before in _MOVES else self._around
                is_launching = before in _CODE_OPTIONS or lead == "run"
            elif is_launching and (program := self._program(word.text)):
                is_launching = self._add_program(word, program)
                runs_project |= program_name(word.text) in _PROJECT_RUNNERS and not find_spec(self.target.command)
            else:
                self._read_argument(word)
                is_launching &= not self._is_source(path)
            lead = lead if word.text[:1] == "-" or named else word.text
            before = word.text
        self._add_implied(runs_project)

    def _add_implied(self, runs_project: bool) -> None:
        tops = [module.partition(".")[0] for module in self.modules]
        found = (folder / name for folder in self.searched for top in tops for name in (top, f"{top}.py"))
        implied = [*filter(os.path.exists, found), *[self.folder] * (runs_project and not self.code)]
        self.code += [path for path in implied if is_own(path, self.root)]
        self.searched += [path.parent for path in self.code if path.suffix == ".py"]

    def _program(self, text: str) -> Path | None:
        name = str(self._around.spell_out(self._expanded(text))) if os.path.dirname(text) else text
        found = "\0" not in name and shutil.which(name, path=self._around.env.get("PATH"))
        return Path(os.path.abspath(found)) if found else None

    def _add_program(self, word: Word, program: Path) -> bool:
        """Returns whether it is an installed one. A link to the repository's code, as `npm link` makes, is not."""
        if self._add_code(word, resolved(program)):
            return False
        self.programs.append(program)
        self._edits += [(word, program, False)] if os.path.dirname(word.text) else []
        return True

    def _is_source(self, path: Path) -> bool:
        """`server.py:app` names a file too, and so does `node server`."""
        file = Path(re.sub(r"(?<=\.py):\w+$", "", str(path)))
        return not os.path.isdir(path) and (is_code(file) or os.path.isfile(f"{path}.js"))

    def _add_code(self, word: Word, path: Path) -> bool:
        if own := is_own(path, self.root):
            self.code.append(Path(re.sub(r"(?<=\.py):\w+$", "", str(path))))
            self._edits.append((word, path, True))
        return own

    def _read_argument(self, word: Word) -> None:
        whole = self._locate(word.text)
        if not re.search(r"[\s=]|://", word.text.replace(str(self.root), "")) and self._is_source(whole):
            if not self._add_code(word, whole) and os.path.exists(whole):
                self._edits.append((word, whole, False))
            return
        end = 0
        named = (each for each in CommandLine(Target(("", word.text)), self._around).paths if each.exists)
        for each in sorted(named, key=lambda each: (each.span.start, -len(each.span))):
            part = word._replace(start=word.start + each.span.start, text=each.text)
            is_a_name = re.fullmatch(r"[\w-]+", each.text) and holds_code(each.path)  # such as a subcommand's
            if each.span.start < end or is_a_name:
                continue
            end = each.span.stop
            if not (self._is_source(each.path) and self._add_code(part, each.path)):
                self.data.append(each.path)
                self._edits += [(part, each.path, False)] * (not os.path.isabs(each.text) and each.text[0] not in "~$")

    def moved(self, to_checkout: Callable[[Path], Path]) -> Target:
        """The same command, with its code and its folder in a checkout, and its data where that is."""
        texts = dict[int | str, str]([*enumerate(self.target.command), *self._env.items()])
        for word, path, is_code_word in sorted(self._edits, key=lambda edit: -edit[0].start):
            # A relative word that leads to the same place from the checkout stays, since it may be no path at all.
            stays = self.cwd.is_relative_to(self.root) and word.text[:1] != "/" and self.cwd / word.text == path
            if not (is_code_word and stays):
                text, new = texts[word.place], str(to_checkout(path) if is_code_word else path)
                new = shlex.quote(new) if word.is_bare and os.name == "posix" else new
                texts[word.place] = text[: word.start] + new + text[word.start + len(word.text) :]
        env = {name: texts[name] for name in self._env if name in self.target.env or texts[name] != self._env[name]}
        command = tuple(texts[place] for place in range(len(self.target.command)))
        return replace(self.target, command=command, env=env, cwd=str(to_checkout(self.cwd)))
