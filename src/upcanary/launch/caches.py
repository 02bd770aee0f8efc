"""Where package managers keep their downloads. A view leaves these real, so that nothing is fetched twice."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from upcanary.install.command_line import Surroundings
from upcanary.install.specs import find_spec

# The programs that use a cache, the variable that moves its base, the usual base, and the folder within that.
_CACHES = (
    ("npm npx", "NPM_CONFIG_CACHE", "~/.npm", ""),
    ("uv uvx", "UV_CACHE_DIR", "{cache}/uv", ""),
    ("uv uvx", "UV_PYTHON_INSTALL_DIR", "{data}/uv/python", ""),  # cached environments link to these
    ("pip pipx", "PIP_CACHE_DIR", "{cache}/pip", ""),
    ("pipx", "", "{cache}/pipx", ""),
    ("pipx", "PIPX_HOME", "{data}/pipx", "shared"),
    ("", "PIPX_HOME", "~/.local/pipx", ".cache"),
    ("", "PIPX_HOME", "~/.local/pipx", "shared"),
    ("pnpm pnpx", "NPM_CONFIG_CACHE_DIR", "{cache}/pnpm", ""),
    ("pnpm pnpx", "PNPM_HOME", "{data}/pnpm", "store"),
    ("pnpm pnpx", "NPM_CONFIG_STORE_DIR", "", ""),
    ("bun bunx", "BUN_INSTALL", "~/.bun", "install/cache"),
    ("bun bunx", "BUN_INSTALL_CACHE_DIR", "", ""),
    ("yarn", "YARN_CACHE_FOLDER", "{cache}/yarn", ""),
    ("yarn", "YARN_GLOBAL_FOLDER", "~/.yarn/berry", "cache"),
    ("", "COREPACK_HOME", "{cache}/node/corepack", ""),
    # The rest of Deno's folder holds the databases of its programs.
    *(("deno", "DENO_DIR", "{cache}/deno", folder) for folder in ("npm", "remote", "gen")),
)


def package_caches(command: Sequence[str], around: Surroundings) -> set[Path]:
    """Those that exist. One that the command is about to need is made, or its first download would be lost."""
    variables = {name.upper(): value for name, value in around.env.items()}
    programs = set(re.split(r"[\s/]", " ".join(command)))
    bases = {"cache": around.xdg("CACHE"), "data": around.xdg("DATA")}
    is_needed = dict.fromkeys(map(around.locate, _named_by_option(command)), True)
    for users, variable, usual, inner in _CACHES:
        if base := variables.get(variable) or usual.format_map(bases):
            is_needed[around.locate(f"{base}/{inner}")] = not programs.isdisjoint(users.split())
    for cache in filter(is_needed.get, is_needed):
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return set(filter(os.path.isdir, is_needed))


def _named_by_option(command: Sequence[str]) -> list[str]:
    """Only before the package's name, since the server may have an option that is spelled alike."""
    spec = find_spec(command)
    words = [part for word in (spec.command[: spec.position] if spec else ()) for part in word.split("=", 1)]
    return [value for option, value in pairwise(words) if option in ("--cache", "--cache-dir")]
