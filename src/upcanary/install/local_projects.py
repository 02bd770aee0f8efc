"""What `uv run` needs to start a project or a script on this disk with no network."""

import os
import re
from dataclasses import replace
from pathlib import Path

from upcanary.install.installed import environment_of
from upcanary.install.launchers import LAUNCHERS, read_options
from upcanary.install.registries import run_tool
from upcanary.install.shells import program_start, server_commands
from upcanary.model.servers import Target
from upcanary.support.places import program_name


def uv_offline(target: Target) -> tuple[Target, frozenset[Path]]:
    """The target with the variables for that, and the folders that uv will read. Any other command stays as it is."""
    script = next(iter(server_commands(target.command)), None)
    words = script.words if script else target.command
    start = program_start(words)
    if start == len(words) or program_name(words[start]) not in ("uv", "uvx"):
        return target, frozenset()
    _, options = read_options(LAUNCHERS["uv", "run"], words, start + 1, 2)
    given = {name: words[at][skip:] for name, at, skip in options}
    moves = [earlier[-1] for earlier in (script.earlier if script else ()) if earlier[0] == "cd"]
    steps = (target.cwd or "", *moves, given.get("--directory", ""), given.get("--project", ""))
    here = Path(*map(os.path.expanduser, steps)).resolve()
    project = next((folder for folder in (here, *here.parents) if (folder / "uv.lock").is_file()), here)
    uv = os.path.join(os.path.dirname(words[start]), "uv")
    cache, pythons = (Path(run_tool(uv, kind, "dir", asker=target).strip()) for kind in ("cache", "python"))
    cache = Path(target.cwd or "", cache).absolute()
    variables = {"UV_OFFLINE": "1", "UV_CACHE_DIR": str(cache), "UV_PYTHON_INSTALL_DIR": str(pythons)}
    environment = environment_of(target)
    if (project / "uv.lock").is_file() and "--locked" not in words and not environment.get("UV_LOCKED"):
        variables["UV_FROZEN"] = "1"  # without the user's index settings, uv would take the lock for outdated
    # The address of an index names its part of the cache. Its login does not.
    addresses = {name: value for name, value in target.environment.items() if name[:3] == "UV_" and "://" in value}
    variables |= {name: re.sub(r"(?<=://)[^/\s]*@", "", value) for name, value in addresses.items()}
    folder = project / environment.get("UV_PROJECT_ENVIRONMENT", ".venv")
    needed = frozenset(path for path in (cache, pythons, folder, *python_folders(folder)) if path.is_dir())
    return replace(target, env={**target.env, **variables}), needed


def python_folders(environment: Path) -> list[Path]:
    """Those of the Python that a virtual environment was made from, unless it is the system's."""
    if not (environment / "pyvenv.cfg").is_file():
        return []
    programs = (environment / "bin/python").resolve().parent
    folders = (programs, programs.parent / "lib", programs.parent / "lib64")
    return [folder for folder in folders if folder.is_dir() and not folder.is_relative_to("/usr")]
