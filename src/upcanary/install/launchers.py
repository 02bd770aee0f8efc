"""The programs that fetch a package and start it, and how each reads its options."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from upcanary.support.places import program_name

Ecosystem = Literal["npm", "pypi", "docker"]


class Launcher(NamedTuple):
    ecosystem: Ecosystem
    takes_value: Callable[[str], bool]
    package_options: tuple[str, ...] = ()
    at_sign: bool = False  # whether it reads `package@version`
    scheme: str = ""  # what it wants before a package's name
    name: str = ""  # if it does not go by its program


def _one_of(options: str) -> Callable[[str], bool]:
    return frozenset(options.split()).__contains__


_NPM_VALUED = """-p --package -c --call -w --workspace -C --prefix --registry --cache --userconfig --globalconfig
    --loglevel --before --node-options --script-shell --shell --tag --scope --proxy --https-proxy --noproxy --cafile
    --omit --include --min-release-age --allow-build --reporter --dir --allow-scripts --allow-git --allow-remote
    --allow-file --allow-directory --min-release-age-exclude"""
_NPX = Launcher(
    "npm", lambda option: option in _NPM_VALUED.split() or option.endswith(":registry"), ("-p", "--package")
)
_DENO = Launcher(
    "npm",
    _one_of("-c --config --import-map --lock --cert --location --seed --ext -L --log-level --preload --conditions"),
    scheme="npm:",
)
_UVX = Launcher(
    "pypi",
    _one_of(
        """--from -w --with --with-editable --with-requirements -c --constraints --constraint -b --build-constraints
        --overrides --env-file --python-platform --torch-backend --index --default-index -i --index-url
        --extra-index-url -f --find-links --index-strategy --keyring-provider -P --upgrade-package --upgrade-group
        --resolution --prerelease --prerelease-package --fork-strategy --exclude-newer --exclude-newer-package
        --no-sources-package --reinstall-package --link-mode -C --config-setting --config-settings-package
        --no-build-isolation-package --no-build-package --no-binary-package --cache-dir --refresh-package -p --python
        --python-preference --color --tls-ca-store --allow-insecure-host
        --directory --project --config-file
        --trusted-host --override --build-constraint --config-settings --preview-features --preview-feature"""
    ),
    ("--from",),
    at_sign=True,
    name="uvx",
)
_is_project_option = _one_of("--extra --no-extra --group --no-group --only-group --no-editable-package --package")
_UV_RUN = Launcher(
    "pypi", lambda option: _UVX.takes_value(option) or _is_project_option(option), ("-w", "--with"), name="uv run"
)
_PIPX = Launcher("pypi", _one_of("--spec --python --with -i --index-url --pip-args --backend --cooldown"), ("--spec",))
# Nearly all of docker's hundred options take a value, so the others are listed.
_DOCKER_FLAG = (
    r"-[ditPqD]|--(?:detach|interactive|tty|rm|rmi|init|privileged|publish-all|quiet|read-only|read-only-tmpfs"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|debug|tls|tlsverify|tls-verify"
    r"|replace|env-host|http-proxy|no-hosts|no-hostname|passwd|rootfs|unsetenv-all|remote)"
)
_DOCKER = Launcher("docker", lambda option: not re.fullmatch(_DOCKER_FLAG, option))
INDEX_OPTIONS = {"-i": "--index-url"} | {
    name: name for name in ("--registry", "--index", "--default-index", "--index-url", "--extra-index-url")
}

LAUNCHERS: dict[tuple[str, ...], Launcher] = {
    ("npx",): _NPX,
    ("npm", "exec"): _NPX._replace(name="npx"),
    ("npm", "x"): _NPX._replace(name="npx"),
    ("bunx",): _NPX,
    ("bun", "x"): _NPX,
    ("pnpx",): _NPX,
    ("pnpm", "dlx"): Launcher("npm", lambda option: option != "-c" and _NPX.takes_value(option), ("--package",)),
    ("yarn", "dlx"): _NPX,
    ("deno", "run"): _DENO,
    ("deno", "x"): _DENO,
    ("deno",): _DENO,
    ("uvx",): _UVX,
    ("uv", "run"): _UV_RUN,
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


def read_options(launcher: Launcher, command: tuple[str, ...], at: int, wanted: int) -> tuple[list[int], list[Option]]:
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


def _takes_next_word(launcher: Launcher, option: str) -> bool:
    if option.startswith("--"):
        return launcher.takes_value(option)
    # In a cluster such as -ite, the first letter that takes a value takes the rest of the word, if there is any.
    valued = [launcher.takes_value(f"-{letter}") for letter in option[1:]]
    return any(valued[-1:]) and not any(valued[:-1])


def may_download(command: Sequence[str]) -> bool:
    """Whether a launcher is named anywhere in a command, be it in a shell's script or behind another program."""
    programs = {words[0] for words in LAUNCHERS}
    return any(program_name(part) in programs for word in command for part in re.split(r"""[\s;&|("']""", word))
