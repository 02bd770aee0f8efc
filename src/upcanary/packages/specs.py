"""The package and version that a launcher's command line names.

The recorder imports this, so its patterns are compiled at first use and its records are tuples, which cost less.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from upcanary.support.errors import UsageError
from upcanary.support.places import program_name

Ecosystem = Literal["npm", "pypi", "docker"]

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


class _Launcher(NamedTuple):
    ecosystem: Ecosystem
    takes_value: Callable[[str], bool]
    package_options: tuple[str, ...] = ()
    at_sign: bool = False  # whether it reads `package@version`


def _one_of(options: str) -> Callable[[str], bool]:
    return frozenset(options.split()).__contains__


_NPM_VALUED = """-p --package -c --call -w --workspace -C --prefix --registry --cache --userconfig --globalconfig
    --loglevel --before --node-options --script-shell --shell --tag --scope --proxy --https-proxy --noproxy --cafile
    --omit --include --min-release-age --allow-build --reporter --dir"""
_NPX = _Launcher("npm", _one_of(_NPM_VALUED), ("-p", "--package"))
_UVX = _Launcher(
    "pypi",
    _one_of(
        """--from -w --with --with-editable --with-requirements -c --constraints --constraint -b --build-constraints
        --overrides --env-file --python-platform --torch-backend --index --default-index -i --index-url
        --extra-index-url -f --find-links --index-strategy --keyring-provider -P --upgrade-package --upgrade-group
        --resolution --prerelease --prerelease-package --fork-strategy --exclude-newer --exclude-newer-package
        --no-sources-package --reinstall-package --link-mode -C --config-setting --config-settings-package
        --no-build-isolation-package --no-build-package --no-binary-package --cache-dir --refresh-package -p --python
        --python-preference --color --tls-ca-store --allow-insecure-host
        --directory --project --config-file"""
    ),
    ("--from",),
    at_sign=True,
)
_PIPX = _Launcher("pypi", _one_of("--spec --python --with -i --index-url --pip-args --backend --cooldown"), ("--spec",))
# Nearly all of docker's hundred options take a value, so the others are listed.
_DOCKER_FLAG = (
    r"-[ditPqD]|--(?:detach|interactive|tty|rm|rmi|init|privileged|publish-all|quiet|read-only|read-only-tmpfs"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|debug|tls|tlsverify|tls-verify"
    r"|replace|env-host|http-proxy|no-hosts|no-hostname|passwd|rootfs|unsetenv-all|remote)"
)
_DOCKER = _Launcher("docker", lambda option: not re.fullmatch(_DOCKER_FLAG, option))
_INDEX_OPTIONS = {"-i": "--index-url"} | {
    name: name for name in ("--registry", "--index", "--default-index", "--index-url", "--extra-index-url")
}

_LAUNCHERS: dict[tuple[str, ...], _Launcher] = {
    ("npx",): _NPX,
    ("npm", "exec"): _NPX,
    ("npm", "x"): _NPX,
    ("bunx",): _NPX,
    ("bun", "x"): _NPX,
    ("pnpx",): _NPX,
    ("pnpm", "dlx"): _Launcher("npm", lambda option: option != "-c" and _NPX.takes_value(option), ("--package",)),
    ("yarn", "dlx"): _NPX,
    ("uvx",): _UVX,
    ("uv", "tool", "run"): _UVX,
    ("pipx", "run"): _PIPX,
    ("docker", "run"): _DOCKER,
    ("docker", "container", "run"): _DOCKER,
    ("podman", "run"): _DOCKER,
    ("podman", "container", "run"): _DOCKER,
}


class Option(NamedTuple):
    """A launcher's option that has a value, and where in the command that value begins."""

    name: str
    position: int
    offset: int  # 0 if the value is a word of its own


class PackageSpec(NamedTuple):
    ecosystem: Ecosystem
    package: str
    version: str  # as written; "" if there is none
    command: tuple[str, ...]
    position: int  # of the word that names the package
    stem: str  # that word up to its version
    mark: str  # what comes before an exact version
    arguments: tuple[str, ...] = ()  # those of the server itself
    index_options: tuple[str, ...] = ()  # those of the launcher's options that choose a registry
    launcher: str = ""  # "npx", "uvx" and "pipx" stand for all their spellings; others go by their program
    options: tuple[Option, ...] = ()

    def values_of(self, *names: str) -> list[str]:
        return [self.command[at][skip:] for name, at, skip in self.options if name in names]

    @property
    def program_position(self) -> int:
        """Where the word is that ends the launcher's options: the package, or the program to take from it."""
        return len(self.command) - len(self.arguments) - 1

    @property
    def floating(self) -> bool:
        """Whether the same command may start other code tomorrow."""
        return not re.fullmatch(_EXACT[self.ecosystem], self.version, re.ASCII)

    def with_version(self, version: str) -> tuple[str, ...]:
        mark = "@" if version.startswith("sha256:") else self.mark
        command = (*self.command[: self.position], self.stem + mark + version, *self.command[self.position + 1 :])
        spec = find_spec(command)
        if not spec or spec.version != version or not re.fullmatch(r"\w[\w.+!:@-]*", version):
            raise UsageError(f"{version!r} is not a version of {self.package}. Give one such as 1.2.3.")
        return command


def program_start(command: Sequence[str]) -> int:
    """The position of the program, past a leading `cmd /c` or `env A=1`."""
    if command and program_name(command[0]) == "cmd":
        return next((at + 1 for at, word in enumerate(command) if word.lower() == "/c"), 0)
    if command and program_name(command[0]) == "env":
        return next((at for at, word in enumerate(command) if at and "=" not in word), 0)
    return 0


def inline_variables(command: Sequence[str]) -> dict[str, str]:
    """What a leading `env A=1` sets."""
    return dict(word.split("=", 1) for word in command[: program_start(command)] if "=" in word)


def normal_name(ecosystem: Ecosystem, package: str) -> str:
    """One spelling for all those that a registry takes for the same package."""
    return re.sub(r"[-_.]+", "-", package).lower() if ecosystem == "pypi" else package


def find_spec(command: Sequence[str]) -> PackageSpec | None:
    command = tuple(command)
    start = program_start(command)
    for words, launcher in _LAUNCHERS.items():
        if start < len(command) and program_name(command[start]) == words[0]:
            operands, options = _read_options(launcher, command, start + 1, len(words))
            if [command[at] for at in operands[: len(words) - 1]] == list(words[1:]):
                named = [(at, skip) for name, at, skip in options if name in launcher.package_options]
                spec = _choose(launcher, command, named, operands[len(words) - 1 :])
                indexes = [
                    f"{_INDEX_OPTIONS[name]}={command[at][skip:]}"
                    for name, at, skip in options
                    if name in _INDEX_OPTIONS
                ]
                arguments = command[operands[-1] + 1 :] if operands else ()
                name = {"npm": "npx", "uv": "uvx"}.get(words[0], words[0])
                return spec and spec._replace(
                    arguments=arguments, index_options=tuple(indexes), launcher=name, options=tuple(options)
                )
    return None


def _read_options(
    launcher: _Launcher, command: tuple[str, ...], at: int, wanted: int
) -> tuple[list[int], list[Option]]:
    """The positions of the first `wanted` operands, and each option before them with its value's word and offset."""
    operands: list[int] = []
    options = []
    while at < len(command) and len(operands) < wanted:
        word = command[at]
        name, equals, _ = word.partition("=")
        if not word.startswith("-"):
            operands.append(at)
        elif equals:
            options.append(Option(name, at, len(name) + 1))
        elif word != "--" and _takes_next_word(launcher, word) and at + 1 < len(command):
            at += 1
            options.append(Option(name, at, 0))
        at += 1
    return operands, options


def _takes_next_word(launcher: _Launcher, option: str) -> bool:
    if option.startswith("--"):
        return launcher.takes_value(option)
    # In a cluster such as -ite, the first letter that takes a value takes the rest of the word, if there is any.
    valued = [launcher.takes_value(f"-{letter}") for letter in option[1:]]
    return any(valued[-1:]) and not any(valued[:-1])


def _choose(
    launcher: _Launcher, command: tuple[str, ...], named: list[tuple[int, int]], operands: list[int]
) -> PackageSpec | None:
    specs = [_read_spec(launcher, command, at, skip, bool(named)) for at, skip in named or [(at, 0) for at in operands]]
    program = command[operands[0]] if operands else ""
    # Of several packages, the server is the one that is called like the program, or else the last.
    return next(
        (spec for spec in specs if spec and spec.package.split("/")[-1] == program), specs[-1] if specs else None
    )


def _read_spec(
    launcher: _Launcher, command: tuple[str, ...], at: int, skip: int, in_option: bool
) -> PackageSpec | None:
    word = command[at]
    match = re.fullmatch(_SPECS[launcher.ecosystem], word[skip:], re.ASCII)
    if not match or (launcher is not _DOCKER and re.search(_ARCHIVE, word)):
        return None
    if launcher.ecosystem == "pypi":
        if match["mark"] == "@" and not launcher.at_sign:
            return None  # to pip, what follows @ is a URL or a path
        mark = match["mark"] if (match["mark"] or "").strip() else "@" if launcher.at_sign and not in_option else "=="
    else:
        mark = "@" if launcher.ecosystem == "npm" else ":"
    return PackageSpec(
        launcher.ecosystem, match["package"], match["version"] or "", command, at, word[:skip] + match["stem"], mark
    )


def without_version(command: Sequence[str]) -> tuple[str, ...]:
    """Equal for two commands that differ only in which release of one package they ask the registry for."""
    spec = find_spec(command)
    return (*command[: spec.position], spec.stem, *command[spec.position + 1 :]) if spec else tuple(command)
