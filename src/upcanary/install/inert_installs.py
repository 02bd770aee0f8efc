"""Installs packages with the user's registry settings and download caches, while none of their code runs.

npx and uvx cannot do that: npm prepares a git dependency in spite of --ignore-scripts, and uvx starts the Python of
each new environment, which runs its `.pth` files.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from upcanary.install.install_scripts import prepare_scripts
from upcanary.install.installed import site_packages
from upcanary.install.questions import options_for
from upcanary.install.registries import CannotInstall, finished_tool, run_tool
from upcanary.install.release_facts import unpack_wheels, with_fitting_python
from upcanary.install.settings import npm_project, npm_settings
from upcanary.install.specs import PackageSpec, normal_name
from upcanary.model.servers import Target
from upcanary.support.display import clip
from upcanary.support.errors import Incomplete

PROGRAMS_FOLDER = "Scripts" if os.name == "nt" else "bin"  # of a Python environment
_NOTES = "upcanary-notes.json"
_WARNING_WIDTH = 200
_NPM_OPTIONS = (
    *("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=warn", "--no-color"),
    # Whatever the user's settings say of their own projects.
    *("--no-global", "--no-dry-run", "--no-package-lock-only", "--no-prefer-offline", "--save", "--bin-links"),
    "--install-strategy=hoisted",
)
_STOPPED = "upcanary lets npm start no program"
_NO_PROGRAMS = (
    f"""require("child_process").ChildProcess.prototype.spawn = () => {{ throw new Error("{_STOPPED}"); }};"""
)
# The launchers' options that change what is installed beside the package, as `uv pip install` spells them.
_UV_INSTALL_OPTIONS = {"--with-requirements": "-r", "--override": "--overrides"} | {
    name: name for name in ("--overrides", "--resolution", "--fork-strategy", "--torch-backend")
}


class InstallNotes(NamedTuple):
    """What was learnt while a release was installed. It is kept beside the packages."""

    version: str
    warnings: Sequence[str] = ()  # of the registry, about the release itself
    with_scripts: Sequence[str] = ()  # the npm packages that have install scripts


def read_notes(folder: Path) -> InstallNotes:
    return InstallNotes(*json.loads((folder / _NOTES).read_bytes()))


def link_settings(npmrc: Path, folder: Path) -> None:
    """A copy would spread the file's tokens, so one is made only on Windows, where a link takes a privilege."""
    if os.name == "nt":
        shutil.copy(npmrc, folder / ".npmrc")
    else:
        (folder / ".npmrc").symlink_to(npmrc)


def install_npm(requests: Sequence[str], version: str, spec: PackageSpec, asker: Target, folder: Path) -> None:
    options = [word for word in options_for(spec, asker, with_date=True) if not re.match("(?:--prefix|-C)=", word)]
    (folder / "package.json").write_text("{}")
    # Another prefix moves two config files, which must still apply.
    if (own := npm_project(asker, spec) / ".npmrc").is_file():
        link_settings(own, folder)
    options += ["--prefix", str(folder), f"--globalconfig={npm_settings(asker, spec)['globalconfig']}", *_NPM_OPTIONS]
    said = _run_npm_install(folder, asker, *options, *requests)
    # The locks hold the addresses of archives, which may hold a login.
    for name in (".npmrc", "package-lock.json", "node_modules/.package-lock.json"):
        (folder / name).unlink(missing_ok=True)
    release, warnings = f"{spec.package}@{version}", []
    if deprecated := re.search(rf"(?im)^npm warn deprecated {re.escape(release)}: (.*)", said):
        warnings.append(f"{release} is deprecated: {clip(deprecated[1].strip(), _WARNING_WIDTH)}")
    if engine := re.search(rf"package: '{re.escape(release)}',\s.*required: .*\bnode: '(.*?)'", said):
        warnings.append(f"{release} wants Node {clip(engine[1], _WARNING_WIDTH)}, and this machine has another.")
    (folder / _NOTES).write_text(json.dumps(InstallNotes(version, warnings, prepare_scripts(folder))))


def _run_npm_install(folder: Path, asker: Target, *arguments: str) -> str:
    """Runs it so that it can start no program. Returns its warnings."""
    (guard := folder / "guard.cjs").write_text(_NO_PROGRAMS)
    guarded = f"{asker.env.get('NODE_OPTIONS', '')} --require {json.dumps(str(guard), ensure_ascii=False)}"
    # npm refuses that list as a variable for anything but npx.
    lists = {name: "" for name in asker.env if name.lower() == "npm_config_allow_scripts"}
    asker = replace(asker, env={**asker.env, **lists, "NODE_OPTIONS": guarded})
    try:
        said = finished_tool("npm", "install", *arguments, asker=asker).stderr.decode(errors="replace")
    except Incomplete as error:
        if _STOPPED in str(error) or "EALLOWGIT" in str(error):
            raise CannotInstall("a dependency comes from git, and npm would run its code") from None
        raise
    if unwritten := re.search(r"TAR_ENTRY_ERROR (E(?:NOSPC|DQUOT|IO)\b.*)", said):  # npm only warns, and goes on
        raise Incomplete(f"npm could not write all of the install in {folder}: {unwritten[1]}")
    guard.unlink()
    return said


def install_python(requests: Sequence[str], version: str, spec: PackageSpec, asker: Target, folder: Path) -> None:
    """Makes `folder` a virtual environment. Its own Python is not started once a package is in it."""
    options = [word for word in options_for(spec, asker, with_date=True) if word != "--no-cache"]
    while at := next((at + 1 for at, word in enumerate(options) if word in ("-p", "--python")), 0):
        del options[at - 1 : at + 1]
    for name, spelling in _UV_INSTALL_OPTIONS.items():
        options += [word for value in spec.values_of(name) for word in (spelling, value)]
    wanted = [*spec.values_of("-p", "--python"), ""][0] or asker.env.get("UV_PYTHON", "")

    own_python = folder / PROGRAMS_FOLDER / ("python.exe" if os.name == "nt" else "python")

    def attempt(needed: str) -> tuple[Path, str]:
        with tempfile.TemporaryDirectory() as no_project:  # uvx reads no project's settings
            choice = ("--python", wanted or needed) if wanted or needed else ()
            run_tool("uv", "venv", "--allow-existing", "--project", no_project, *choice, str(folder), asker=asker)
            python = own_python.resolve()
            if os.name != "nt":  # uv's environment may reach its Python through links that a sandbox does not show
                run_tool(str(python), "-I", "-S", "-m", "venv", "--clear", "--without-pip", str(folder), asker=asker)
            where = ("--python", str(folder), *(() if "--project" in options else ("--project", no_project)))
            # Links to uv's cache would lead nowhere in a sandbox.
            return python, unpack_wheels(asker, "--link-mode", "clone", *where, *options, "--", *requests)

    try:
        python, said = with_fitting_python(attempt)
    except Incomplete as error:
        complaint = " ".join(str(error).split())
        if found := re.search(r"Wheels are required for `(\S+)`|Building source distributions", complaint):
            raise CannotInstall(
                f"{found[1] or 'a dependency'} comes as source only, and a build runs its code"
            ) from None
        raise
    if own_python.resolve() != python:  # a wheel can put a file of any name there
        raise Incomplete(f"{spec.package} or one of its dependencies replaces the Python of its environment.")
    # What a server compiles in a sandbox is thrown away, so each start would do it again.
    with suppress(Incomplete):  # some packages hold files that do not compile
        sources = map(os.fspath, site_packages(folder))
        if os.name != "nt":  # there, `python` is the environment's own
            run_tool(str(python), "-I", "-S", "-m", "compileall", "-qq", "-j0", *sources, asker=asker)
    warnings = []
    if yanked := re.search(rf"`({re.escape(normal_name('pypi', spec.package))}==\S+)` (is yanked.*)", said):
        warnings.append(f"{yanked[1]} {clip(yanked[2].strip(), _WARNING_WIDTH)}")
    (folder / _NOTES).write_text(json.dumps(InstallNotes(version, warnings)))
