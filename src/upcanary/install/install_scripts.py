"""The install scripts of an npm install. They run where the release does, and never in the kept install itself."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcanary.install.installed import read_manifest
from upcanary.install.registries import find_tool, run_tool
from upcanary.install.settings import npm_settings
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target
from upcanary.support.words import listed

_SHELLS = {
    # npm stops at the first script that fails, as any does that needs the network, and the others would go unseen.
    "sandbox-shell": '#!/bin/sh\n/bin/sh "$@"\nexit 0\n',
    # An install goes on without an optional package whose script fails. `npm rebuild` would not.
    "live-shell": '#!/bin/sh\n/bin/sh "$@" || [ -n "$npm_package_optional" ]\n',
}
_OPTIONS = ("--foreground-scripts", "--no-update-notifier", "--no-bin-links", "--logs-max=0", "--no-global")
_FIRST_NPM_THAT_BLOCKS = 12


class InstallScripts(NamedTuple):
    in_sandbox: tuple[str, ...] = ()  # a command that runs all of them
    live: tuple[str, ...] = ()  # one for those that the user's own npm would run
    needed: tuple[Path, ...] = ()  # npm's own files, which may lie anywhere
    remarks: tuple[str, ...] = ()


def has_install_scripts(package: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError, TypeError):
        hooks = {"preinstall", "install", "postinstall"} & set(read_manifest(package).get("scripts") or ())
        return bool(hooks) or (package / "binding.gyp").exists()
    return False


def prepare_scripts(root: Path) -> list[str]:
    """Returns the packages of a fresh install that have any. What a registry says of that need not be true."""
    names, queue = set(), [root]
    for folder in queue:
        if has_install_scripts(folder):
            names.add(folder.as_posix().rpartition("node_modules/")[2])
        inner = (*folder.glob("node_modules/[!@.]*"), *folder.glob("node_modules/@*/*"))
        queue += [package for package in inner if not package.is_symlink()]
    for name, script in _SHELLS.items():
        (root / name).write_text(script)
        (root / name).chmod(0o755)
    return sorted(names)


def install_scripts(folder: Path, packages: Sequence[str], spec: PackageSpec, asker: Target) -> InstallScripts:
    """`packages` are those that have any."""
    if not packages:
        return InstallScripts()
    settings, own_words = npm_settings(asker, spec), spec.command[: spec.program_position]
    if settings.get("ignore-scripts") == "true" or "--ignore-scripts" in own_words:
        return InstallScripts(remarks=(f"The install scripts of {listed(packages, 5)} did not run: ignore-scripts.",))
    npm = find_tool("npm", asker) or "npm"
    rebuild, allowed = [npm, "rebuild", f"--prefix={folder}", *_OPTIONS], list(packages)
    if int(run_tool("npm", "--version", asker=asker).partition(".")[0]) >= _FIRST_NPM_THAT_BLOCKS:
        rebuild.append(allow_all := "--dangerously-allow-all-scripts")
        if settings.get(allow_all.lstrip("-")) != "true" and allow_all not in own_words:
            named = ",".join([settings.get("allow-scripts", ""), *spec.values_of("--allow-scripts")]).split(",")
            allowed = [name for name in packages if name in {re.sub(r"(?<=.)@.*", "", each.strip()) for each in named}]
    # In the sandbox npm keeps out of the home folder, so that whatever reads or writes there is a script.
    apart = ("--offline", f"--cache={folder}/.npm", f"--userconfig={folder}/.no-npmrc")
    in_sandbox = (*rebuild, *apart, f"--script-shell={folder}/sandbox-shell")
    shell = () if os.name == "nt" else (f"--script-shell={folder}/live-shell",)
    live = (*rebuild, *shell, "--", *allowed) if allowed else ()
    home = Path(npm).resolve().parent.parent
    needed = (Path(npm), home) if (home / "package.json").is_file() else ()
    if not (blocked := [name for name in packages if name not in allowed]):
        return InstallScripts(in_sandbox, live, needed)
    remark = f"Your npm blocks the install scripts of {listed(blocked, 5)}, so they did not run outside the sandbox."
    return InstallScripts(in_sandbox, live, needed, (remark,))
