"""The installs that `history` starts."""

import os
import shutil
import sys
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import platformdirs

from upcanary.install.inert_installs import run_npm_install
from upcanary.install.installed import npm_programs, read_manifest
from upcanary.install.launchers import Ecosystem
from upcanary.install.registries import PublishedRelease, check_name, cutoff_after, likeliest_programs, run_tool
from upcanary.model.servers import Target


def install(ecosystem: Ecosystem, package: str, release: PublishedRelease, folder: Path) -> tuple[str, ...]:
    """Installs a release with the dependencies of its day, running none of its code. Returns its command."""
    check_name(ecosystem, package)
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    cutoff = cutoff_after(release.published, datetime.now(UTC))
    if ecosystem == "npm":
        run_npm_install(folder, Target(), f"--before={cutoff}", "--prefix", str(folder), f"{package}@{release.version}")
        installed = folder / "node_modules" / package
        names = list(npm_programs(package, read_manifest(installed)))
        return (_program(package, names, installed.parents[package.count("/")] / ".bin"),)
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    run_tool("uv", "venv", "--allow-existing", "--no-project", "--python", sys.executable, str(folder))
    options = ("--only-binary", ":all:", "--exclude-newer", cutoff, "--python", str(folder))
    run_tool("uv", "pip", "install", *options, f"{package}=={release.version}")
    installs = metadata.distributions(name=package, path=[str(path) for path in folder.glob("[Ll]ib/**/site-packages")])
    names = [script.name for found in installs for script in found.entry_points.select(group="console_scripts")]
    return (_program(package, names, scripts),)


def releases_folder(ecosystem: Ecosystem) -> Path:
    """Where `history` has the releases that it installs."""
    return platformdirs.user_cache_path("upcanary", appauthor=False) / "releases" / ecosystem


def folder_of_release(program: str) -> Path | None:
    """The npm install that `install` made for this program, whose scripts have not run."""
    return next((each for each in Path(program).parents if each.parent.parent == releases_folder("npm")), None)


def _program(package: str, names: list[str], folder: Path) -> str:
    name = likeliest_programs(package, names)[0]
    return shutil.which(name, path=folder) or str(folder / name)
