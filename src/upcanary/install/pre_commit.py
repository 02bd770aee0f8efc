"""Keeps the Python that pre-commit installed upcanary into from standing in for the user's."""

import os
import sys
from collections.abc import MutableMapping


def leave_hook_environment(environment: MutableMapping[str, str], prefix: str = sys.prefix) -> None:
    """Undoes pre-commit's activation of `prefix`, so that servers start as they do from the user's shell.

    Only pre-commit's own environments are named `py_env-*`. A `language: system` hook runs in the user's, which stays.
    """
    if not (environment.get("PRE_COMMIT") and os.path.basename(prefix).startswith("py_env-")):
        return
    folders = environment.get("PATH", "").split(os.pathsep)
    own = os.path.realpath(prefix)
    folders = [folder for folder in folders if os.path.realpath(os.path.dirname(folder)) != own]
    environment["PATH"] = os.pathsep.join(folders)
    # pre-commit overwrote this variable. An environment that the user had activated is still on the PATH.
    environment.pop("VIRTUAL_ENV", None)
    for parent in map(os.path.dirname, filter(os.path.isabs, folders)):
        if os.path.isfile(os.path.join(parent, "pyvenv.cfg")):
            environment["VIRTUAL_ENV"] = parent
            break
