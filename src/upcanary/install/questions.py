"""The options, variables and folder with which npm, uv or pip sees a registry as an entry's launcher does."""

import os
import re
from dataclasses import replace
from pathlib import Path
from string import Template

from upcanary.install.installed import environment_of
from upcanary.install.settings import pip_indexes_for_uv, standing_limit
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target
from upcanary.support.words import word_set

_NPM_EXEC_ONLY = word_set(
    "-p --package -c --call -w --workspace --shell --script-shell --yes --no-install --allow-scripts"
)
_UV_OPTIONS = word_set(
    """--index --default-index -i --index-url --extra-index-url -f --find-links --index-strategy --keyring-provider
    --allow-insecure-host --trusted-host --tls-ca-store --config-file --directory --project --cache-dir -p --python
    --python-preference --python-platform --prerelease --prerelease-package -c --constraints --constraint"""
)
_UV_FLAGS = word_set("--no-index --no-config --native-tls --system-certs --offline --no-cache --pre")
_UV_DATES = ("--exclude-newer", "--exclude-newer-package")
_PIP_INDEX_OPTION = r"(?:^|\s)(-i|-f|--(?:extra-)?index-url|--find-links|--trusted-host)[ =]+(\S+)"


def asker_for(target: Target, spec: PackageSpec) -> Target:
    """The variables and the folder that the launcher starts with."""
    environment, cwd = environment_of(target), target.cwd
    for words in spec.script.earlier if spec.script else ():
        if words[0] == "cd":
            folder = Path(cwd or "", os.path.expanduser(Template(words[-1]).safe_substitute(environment)))
            cwd = str(folder) if os.path.isdir(folder) else cwd
    indexes = pip_indexes_for_uv(target) if spec.launcher == "pipx" else {}
    return replace(target, command=(), env=environment | indexes, cwd=cwd)


def options_for(spec: PackageSpec, asker: Target, *, with_date: bool) -> list[str]:
    """Those of the launcher's options that bear on which releases it can have, spelled for the tool that is asked."""
    given = [(name, spec.command[at][skip:]) for name, at, skip in spec.options]
    if spec.script:
        given = [(name, Template(value).safe_substitute(environment_of(asker))) for name, value in given]
    if spec.launcher == "npx":  # of npm's commands, only those that pick a release go by the date
        return [f"{name}={value}" for name, value in given if name not in _NPM_EXEC_ONLY]
    if spec.ecosystem == "npm":
        return list(spec.index_options)
    if spec.launcher == "pipx":
        given += re.findall(_PIP_INDEX_OPTION, " ".join(spec.values_of("--pip-args")))
    flags = [word for word in spec.command[: spec.program_position] if word in _UV_FLAGS and spec.launcher != "pipx"]
    kept = _UV_OPTIONS.union(_UV_DATES if with_date else ())
    return flags + [word for name, value in given if name in kept for word in (name, value)]


def without_date_limit(spec: PackageSpec, asker: Target) -> tuple[Target, list[str]]:
    """The asker and the options with which uv sees every release. Only a recent uv reads `--exclude-newer false`."""
    options = options_for(spec, asker, with_date=False)
    if standing_limit(asker, spec) or spec.values_of("--config-file"):
        options += ["--exclude-newer", "2999-01-01"]
    return replace(asker, env={**asker.env, "UV_EXCLUDE_NEWER": ""}), options
