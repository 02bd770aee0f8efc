"""Installs packages with the user's registry settings and download caches, while none of their code runs.

npx and uvx cannot do that: npm prepares a git dependency in spite of --ignore-scripts, and uvx starts the Python of
each new environment, which runs its `.pth` files.
"""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upcanary.install.install_scripts import note_scripts
from upcanary.install.installed import site_packages
from upcanary.install.questions import options_for
from upcanary.install.registries import run_tool
from upcanary.install.release_facts import unpack_wheels, with_fitting_python
from upcanary.install.settings import npm_project, npm_settings
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete

_STOPPED = "upcanary lets npm start no program"
_NO_PROGRAMS = (
    f"""require("child_process").ChildProcess.prototype.spawn = () => {{ throw new Error("{_STOPPED}"); }};"""
)
# The launchers' options that change what is installed beside the package, as `uv pip install` spells them.
_UV_INSTALL_OPTIONS = {"--with-requirements": "-r", "--override": "--overrides"} | {
    name: name for name in ("--overrides", "--resolution", "--fork-strategy", "--torch-backend")
}


class NeedsBuild(Incomplete):
    """A dependency comes as source or from git, so its code would have to run before it is installed."""


def run_npm_install(folder: Path, asker: Target, *arguments: str) -> None:
    """Runs `npm install` so that it can start no program. `arguments` must lead it to `folder`."""
    (guard := folder / "guard.cjs").write_text(_NO_PROGRAMS)
    guarded = f"{asker.env.get('NODE_OPTIONS', '')} --require {json.dumps(str(guard), ensure_ascii=False)}"
    asker = replace(asker, env={**asker.env, "NODE_OPTIONS": guarded})
    try:
        run_tool("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", *arguments, asker=asker)
    except Incomplete as error:
        if _STOPPED in str(error) or "EALLOWGIT" in str(error):
            raise NeedsBuild("a dependency comes from git, and npm would run its code") from None
        raise
    guard.unlink()
    note_scripts(folder)


def install_npm(requests: Sequence[str], spec: PackageSpec, asker: Target, folder: Path) -> None:
    options = [word for word in options_for(spec, asker, with_date=True) if not re.match("(?:--prefix|-C)=", word)]
    settings = folder / ".npmrc"
    (folder / "package.json").write_text("{}")
    # Another prefix moves two config files, which must still apply.
    if (own := npm_project(asker, spec) / ".npmrc").is_file():
        settings.symlink_to(own)
    options += [f"--prefix={folder}", f"--globalconfig={npm_settings(asker, spec)['globalconfig']}"]
    options += ["--no-update-notifier", "--no-global", "--no-dry-run"]
    options += ["--no-package-lock-only", "--no-prefer-offline", "--bin-links", "--install-strategy=hoisted"]
    run_npm_install(folder, asker, *options, *requests)
    # The locks hold the addresses of archives, which may hold a login.
    for path in (settings, folder / "package-lock.json", folder / "node_modules/.package-lock.json"):
        path.unlink(missing_ok=True)


def install_python(requests: Sequence[str], spec: PackageSpec, asker: Target, folder: Path) -> None:
    """Makes `folder` a virtual environment. Its own Python is not started once a package is in it."""
    options = [word for word in options_for(spec, asker, with_date=True) if word != "--no-cache"]
    while at := next((at + 1 for at, word in enumerate(options) if word in ("-p", "--python")), 0):
        del options[at - 1 : at + 1]
    for name, spelling in _UV_INSTALL_OPTIONS.items():
        options += [word for value in spec.values_of(name) for word in (spelling, value)]
    wanted = [*spec.values_of("-p", "--python"), ""][0] or asker.env.get("UV_PYTHON", "")

    def attempt(version: str) -> Path:
        with tempfile.TemporaryDirectory() as no_project:  # uvx reads no project's settings
            choice = ("--python", wanted or version) if wanted or version else ()
            run_tool("uv", "venv", "--allow-existing", "--project", no_project, *choice, str(folder), asker=asker)
            # uv's environment may reach its Python through links that a sandbox does not show.
            python = (folder / "bin/python").resolve()
            run_tool(str(python), "-I", "-S", "-m", "venv", "--clear", "--without-pip", str(folder), asker=asker)
            where = ("--python", str(folder), *(() if "--project" in options else ("--project", no_project)))
            # Links to uv's cache would lead nowhere in a sandbox.
            unpack_wheels(asker, "--link-mode", "clone", *where, *options, "--", *requests)
        return python

    try:
        python = with_fitting_python(attempt)
    except Incomplete as error:
        complaint = " ".join(str(error).split())
        if found := re.search(r"Wheels are required for `(\S+)`|Building source distributions", complaint):
            raise NeedsBuild(f"{found[1] or 'a dependency'} comes as source only, and a build runs its code") from None
        raise
    if (folder / "bin/python").resolve() != python:  # a wheel can put a file of any name there
        raise Incomplete(f"{spec.package} or one of its dependencies replaces the Python of its environment.")
    # What a server compiles in a sandbox is thrown away, so each start would do it again.
    with suppress(Incomplete):  # some packages hold files that do not compile
        sources = map(os.fspath, site_packages(folder / "bin/python"))
        run_tool(str(python), "-I", "-S", "-m", "compileall", "-qq", "-j0", *sources, asker=asker)
