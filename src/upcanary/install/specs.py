"""The package and version that a launcher's command line names.

The recorder imports this, so its patterns are compiled at first use and its records are tuples, which cost less.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from upcanary.install.launchers import INDEX_OPTIONS, LAUNCHERS, Launcher, Option, read_options
from upcanary.install.launchers import Ecosystem as Ecosystem
from upcanary.install.shells import Script, assignments, is_windows_shell, program_start, server_commands
from upcanary.support.errors import Incomplete, UsageError
from upcanary.support.file_kinds import is_script
from upcanary.support.places import program_name

NPM_NAME = r"(?:@\w[\w.-]*+/)?\w[\w.-]*+"
PYPI_NAME = r"[A-Za-z0-9][\w.-]*+"
_PEP_440 = r"v?(?:\d++!)?\d++(?:\.\d++)*+(?:\.\*|(?:[._-]?(?:a|b|rc|post|dev)\d*+)*+(?:\+[a-z0-9.]++)?)"
_DIGEST = r"sha256:[0-9a-f]{64}"
_TAG = r"\w[\w.-]{0,127}"

# Only what a registry resolves matches. An alias, a URL, a path or a placeholder could stand for any code.
_SPECS: dict[Ecosystem, str] = {
    "npm": rf"(?P<stem>(?P<package>{NPM_NAME}))(?:(?P<mark>@)(?P<version>[\w^~<>=*][\w.+^~<>=*| -]*+))?",
    "pypi": rf"(?P<stem>(?P<package>{PYPI_NAME})(?:\[[\w, .-]*+\])?)"
    r"(?:(?P<mark>@(?=\w)|\s*+===?\s*+|\s*+(?=[<>~!]))"
    rf"(?P<version>latest|(?:(?:[<>]=?|[~!=]=)?\s*+{_PEP_440}(?:\s*+,\s*+|$))++))?",
    "docker": r"(?P<stem>(?P<package>(?:\w[\w.-]*+(?::\d++)?/)?[a-z0-9][\w./-]*+))"
    rf"(?:(?P<mark>[:@])(?P<version>{_DIGEST}|{_TAG}(?:@{_DIGEST})?))?",
}
_ARCHIVE = r"(?i)\.(?:tgz|tar|tar\.\w+|whl|zip)$"
_EXACT: dict[Ecosystem, str] = {
    "npm": r"[=v]?\d++\.\d++\.\d++(?:[-+][\w.+-]++)?",
    "pypi": r"v?\d[\w.+!-]*+",
    # Any tag can move. One with a full version number, a date or a commit is at least meant not to.
    "docker": rf"(?:{_TAG}@)?{_DIGEST}|(?=.*(?:\d\.\d++\.\d|\d{{4}}-\d\d-\d\d|[0-9a-f]{{7}})){_TAG}",
}
_GIT_URL = r"git(?:\+\w++)?://(?:[^/@\s]*+@)?"
_GIT_SPECS: dict[Ecosystem, str] = {
    "npm": rf"(?P<stem>(?:{NPM_NAME}@)?(?:{_GIT_URL}|(?=(?:github:|gitlab:|bitbucket:)?\w[\w.-]*+/[\w.-]++(?:#|$))"
    r"|https://(?=git(?:hub|lab)\.com/))(?P<package>[^#\s]++))(?:#(?P<version>\S++))?",
    "pypi": rf"(?P<stem>(?:{PYPI_NAME}(?:\[[\w, .-]*+\])?\s*+@\s*+)?{_GIT_URL}(?P<package>[^@#\s]++))"
    r"(?:@(?P<version>[^#\s]++))?(?P<tail>#\S*+)?",
}
# A commit, or what looks like a release's tag. Any other name may be a branch.
_EXACT_REF = r"[0-9a-f]{7,64}|(?!semver:|.*\.x$)(?=.*\d\.\d).*"


class PackageSpec(NamedTuple):
    ecosystem: Ecosystem
    package: str  # for a git repository, its address without credentials
    version: str  # as written; "" if there is none
    command: tuple[str, ...]  # the launcher's, which may be a part of a shell's script
    position: int  # of the word that names the package
    stem: str  # that word up to its version
    mark: str  # what comes before an exact version
    tail: str = ""  # what follows the version
    is_git: bool = False
    arguments: tuple[str, ...] = ()  # those of the server itself
    index_options: tuple[str, ...] = ()  # those of the launcher's options that choose a registry
    launcher: str = ""  # "npx", "uvx", "uv run" and "pipx" stand for all their spellings; others go by their program
    options: tuple[Option, ...] = ()
    script: Script | None = None

    def values_of(self, *names: str) -> list[str]:
        return [self.command[at][skip:] for name, at, skip in self.options if name in names]

    @property
    def program_position(self) -> int:
        """Where the word is that ends the launcher's options: the package, or the program to take from it."""
        return len(self.command) - len(self.arguments) - 1

    @property
    def floating(self) -> bool:
        """Whether the same command may start other code tomorrow."""
        return not re.fullmatch(_EXACT_REF if self.is_git else _EXACT[self.ecosystem], self.version, re.ASCII)

    @property
    def is_self_contained(self) -> bool:
        """Whether the launcher's words tell what it installs, with no earlier command or shell variable to alter it."""
        own = self.command[: self.program_position]
        if not self.script:
            return "&&" not in own
        return not self.script.earlier and not re.search("[$`%]", "".join(own[program_start(own) :]))

    @property
    def is_named_like_program(self) -> bool:
        """Whether the program or the Python module that is started has the package's name, or begins with it."""
        words = self.command[self.program_position :]
        program = words[2] if words[1:2] == ("-m",) and words[2:] else words[0]
        name, package = normal_name("pypi", program), normal_name("pypi", self.package.split("/")[-1])
        return f"{name}-".startswith(f"{package}-") and not is_script(program)

    def rewritten(self, words: Sequence[str], added: Sequence[str] = ()) -> tuple[str, ...]:
        """The whole command, with `words` in place of the launcher's, and `added` after its options."""
        end = self.program_position - (words[self.program_position - 1] == "--")
        return self.script.rewritten(words, added, end) if self.script else (*words[:end], *added, *words[end:])

    def with_suffix(self, suffix: str) -> tuple[str, ...]:
        """The whole command, with `suffix` in place of the version and its mark."""
        word = self.stem + suffix + self.tail
        return self.rewritten((*self.command[: self.position], word, *self.command[self.position + 1 :]))

    def with_version(self, version: str) -> tuple[str, ...]:
        command = self.with_suffix(("@" if version.startswith("sha256:") else self.mark) + version)
        spec = find_spec(command)
        if not spec or spec.version != version or not re.fullmatch(r"\w[\w.+!:@-]*", version):
            raise UsageError(f"{version!r} is not a version of {self.package}. Give one such as 1.2.3.")
        return command


def inline_variables(command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    """What a leading `env A=1` sets, and what a script sets for its launcher."""
    variables = assignments(command)
    if (spec := find_spec(command)) and spec.script:
        from string import Template

        for words in (*spec.script.earlier, spec.script.words):
            for name, value in assignments(words).items():
                variables[name] = Template(value).safe_substitute({**environment, **variables})
    return variables


def normal_name(ecosystem: Ecosystem, package: str) -> str:
    """One spelling for all those that a registry takes for the same package."""
    return re.sub(r"[-_.]+", "-", package).lower() if ecosystem == "pypi" else package


def find_spec(command: Sequence[str]) -> PackageSpec | None:
    for script in server_commands(tuple(command)):
        if spec := _spec_of_launcher(script.words):
            return spec._replace(script=script)
    return _spec_of_launcher(tuple(command))


def spec_of(command: Sequence[str]) -> PackageSpec:
    if not (spec := find_spec(command)):
        raise Incomplete("The candidate starts no package that a registry could give an older release of.")
    return spec


def _spec_of_launcher(command: tuple[str, ...]) -> PackageSpec | None:
    start = program_start(command)
    for words, launcher in LAUNCHERS.items():
        if start < len(command) and program_name(command[start]) == words[0]:
            operands, options = read_options(launcher, command, start + 1, len(words))
            if [command[at] for at in operands[: len(words) - 1]] == list(words[1:]):
                named = [(at, skip) for name, at, skip in options if name in launcher.package_options]
                if not named and launcher.name != "uv run":
                    named = [(at, 0) for at in operands[len(words) - 1 :]]
                indexes = [
                    f"{INDEX_OPTIONS[name]}={command[at][skip:]}" for name, at, skip in options if name in INDEX_OPTIONS
                ]
                specs = [
                    spec
                    and spec._replace(
                        arguments=command[operands[-1] + 1 :] if operands else (),
                        index_options=tuple(indexes),
                        launcher=launcher.name or words[0],
                        options=tuple(options),
                    )
                    for spec in (_read_spec(launcher, command, at, skip, at not in operands) for at, skip in named)
                ]
                return _choose(specs)
    return None


def _choose(specs: list[PackageSpec | None]) -> PackageSpec | None:
    """Of several packages, the server is the one that is called like the program, or else the last."""
    if alike := [spec for spec in specs if spec and spec.is_named_like_program]:
        return max(alike, key=lambda spec: len(spec.package.split("/")[-1]))
    last = specs[-1] if specs else None
    if last and last.launcher == "uv run":
        program = last.command[last.program_position]
        if re.search(r"^python[\d.]*$|[/\\]", program) or is_script(program):
            return None  # the packages are only libraries of the user's own code
    return last


def _read_spec(launcher: Launcher, command: tuple[str, ...], at: int, skip: int, in_option: bool) -> PackageSpec | None:
    if not command[at].startswith(launcher.scheme, skip):
        return None
    ecosystem, skip = launcher.ecosystem, skip + len(launcher.scheme)
    lead, word = command[at][:skip], command[at][skip:]
    if ecosystem != "docker" and re.search(_ARCHIVE, word):
        return None
    match = re.fullmatch(_SPECS[ecosystem] + "(?P<tail>/[\\w./-]++)?" * bool(launcher.scheme), word, re.ASCII)
    is_git = not match and ecosystem != "docker" and "/" in word
    if not (match := re.fullmatch(_GIT_SPECS[ecosystem], word, re.ASCII) if is_git else match):
        return None
    if is_git:
        mark = "#" if ecosystem == "npm" else "@"
    elif ecosystem == "pypi":
        if match["mark"] == "@" and not launcher.at_sign:
            return None  # to pip, what follows @ is a URL or a path
        mark = match["mark"] if (match["mark"] or "").strip() else "@" if launcher.at_sign and not in_option else "=="
    else:
        mark = "@" if ecosystem == "npm" else ":"
    part = match.groupdict("")
    return PackageSpec(
        ecosystem,
        part["package"],
        part["version"],
        command,
        at,
        lead + part["stem"],
        mark,
        part.get("tail", ""),
        is_git,
    )


def without_version(command: Sequence[str]) -> tuple[str, ...]:
    """Equal for two commands that differ only in which release of one package they ask the registry for.

    A git ref stays, since a repository also serves its forks' commits. So does a range that Windows reads as a pipe.
    """
    spec = find_spec(command)
    if not spec or spec.is_git or (is_windows_shell(command) and re.search("[|<>]", spec.version)):
        return tuple(command)
    return spec.with_suffix("")
