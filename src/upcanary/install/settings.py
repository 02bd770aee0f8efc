"""What the package managers' own config files say, read without starting them."""

import configparser
import os
import re
import shutil
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from upcanary.install.installed import date_limit, environment_of
from upcanary.install.specs import PackageSpec
from upcanary.model.servers import Target

_NPM_LINE = re.compile(r"^[ \t]*+([@\w][^=\s]*+)[ \t]*+=(.*)", re.MULTILINE)
_OTHER_NPM_CLIENTS = (
    ".yarnrc.yml",
    "bunfig.toml",
    ".bunfig.toml",
    "pnpm-workspace.yaml",
    "pnpm/rc",
    "pnpm/config.yaml",
)


def npm_project(target: Target, spec: PackageSpec | None = None) -> Path:
    """The folder whose `.npmrc` and `node_modules` npx goes by."""
    cwd = Path(target.cwd or "").absolute()
    if spec and (given := spec.values_of("--prefix", "-C")):
        return cwd / given[-1]
    marked = (at for at in (cwd, *cwd.parents) if (at / "package.json").exists() or (at / "node_modules").exists())
    return next(marked, cwd)


def npm_settings(target: Target, spec: PackageSpec | None = None) -> dict[str, str]:
    """The command's options, over the variables, over the project's, the user's and the global `npmrc`."""
    environment, home = environment_of(target), _home(target)
    node = Path(shutil.which("node", path=environment.get("PATH")) or "node").resolve()
    defaults = {"userconfig": f"{home}/.npmrc", "cache": f"{home}/.npm", "prefix": str(node.parent.parent)}
    if os.name == "nt":
        defaults |= {"cache": f"{os.getenv('LOCALAPPDATA')}/npm-cache", "prefix": f"{os.getenv('APPDATA')}/npm"}

    def read(path: Path) -> dict[str, str]:
        lines = _NPM_LINE.findall(text_of([path]))
        values = ((name, Template(value.strip(" \t\r\"'")).safe_substitute(environment)) for name, value in lines)
        return {name: home + value[1:] if value.startswith("~/") else value for name, value in values}

    variables = {name.lower(): value for name, value in environment.items() if value}
    settings = {name[11:].replace("_", "-"): value for name, value in variables.items() if name[:11] == "npm_config_"}
    if spec:
        settings |= {name.lstrip("-"): spec.command[at][skip:] for name, at, skip in spec.options}
    settings = read(npm_project(target, spec) / ".npmrc") | settings
    settings = defaults | read(Path(target.cwd or "", (defaults | settings)["userconfig"])) | settings
    settings.setdefault("globalconfig", f"{settings['prefix']}/etc/npmrc")
    return read(Path(settings["globalconfig"])) | settings


def standing_limit(target: Target, spec: PackageSpec) -> str:
    """The date or age that config files hold every install to, often to keep fresh malware out; else ""."""
    if spec.ecosystem == "pypi":
        return str(_uv_settings(target).get("exclude-newer", ""))
    unset = {name: "" for name in environment_of(target) if re.search("(?i)_before$|_release_age$", name)}
    settings = npm_settings(Target(env=environment_of(target) | unset, cwd=target.cwd), spec._replace(options=()))
    return settings.get("before") or (f"{age} days" if (age := settings.get("min-release-age")) else "")


def limit_of(target: Target, spec: PackageSpec) -> str:
    """The date or age that holds for a command, wherever it is set; else ""."""
    return date_limit(target.command, environment_of(target)) or standing_limit(target, spec)


def sources_of(asker: Target, spec: PackageSpec) -> list[str]:
    """The settings that choose a registry. Another may hold other code under the same name and version."""
    if spec.ecosystem == "npm":
        settings, names = npm_settings(asker, spec), r".*registry"
    else:
        settings = _uv_settings(asker) | environment_of(asker)
        names = r"(?i)(?:uv_)?(?:(?:default.|extra.)?index(?:.url)?|find.links)"
    chosen = sorted(f"{name}={value}" for name, value in settings.items() if re.fullmatch(names, name))
    return [*chosen, *spec.index_options, *spec.values_of("-f", "--find-links", "--config-file", "--pip-args")]


def has_registry_unknown_to_npm(target: Target) -> bool:
    """Whether Yarn, Bun or pnpm is given a registry in a place that npm does not read."""
    cwd = Path(target.cwd or "").absolute()
    folders = (cwd, *cwd.parents, Path(_home(target)), *_config_folders(target))
    files = text_of(folder / name for folder in folders for name in _OTHER_NPM_CLIENTS)
    variables = " ".join(name for name in environment_of(target) if re.match("(?i)yarn_|bun_|pnpm_", name))
    return bool(re.search("(?i)registr|scopes", files + variables))


def pip_indexes_for_uv(target: Target) -> dict[str, str]:
    """Variables that send uv to the indexes that pip is set to, unless uv has its own."""
    environment = environment_of(target)
    if any(
        re.fullmatch(r"(?i)(uv_)?(default.|extra.)?index(.url)?", name)
        for name in (*environment, *_uv_settings(target))
    ):
        return {}
    files = [
        folder / name for folder in _config_folders(target) for name in ("pip.conf", "pip/pip.conf", "pip/pip.ini")
    ]
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        parser.read([*files, Path(_home(target), ".pip/pip.conf"), environment.get("PIP_CONFIG_FILE", "")])
    found = {}
    for name in ("INDEX_URL", "EXTRA_INDEX_URL"):
        values = [parser.get(part, name.replace("_", "-"), fallback="") for part in ("install", "global")]
        if value := environment.get(f"PIP_{name}") or values[0] or values[1]:
            found[f"UV_{name}"] = " ".join(value.split())
    return found


def uv_run_sees_project(target: Target, spec: PackageSpec) -> bool:
    """Whether a project, an environment or a folder's own settings may add to what `uv run --with` installs."""
    cwd = Path(target.cwd or "").absolute()
    marks = ("pyproject.toml", "uv.toml", ".venv", ".python-version")
    is_marked = any((folder / mark).exists() for folder in (cwd, *cwd.parents) for mark in marks)
    variables = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT", "UV_WORKING_DIR")
    is_elsewhere = spec.values_of("--directory", "--project") or not spec.is_self_contained
    return bool(is_marked or is_elsewhere or any(map(environment_of(target).get, variables)))


def uv_tools(target: Target) -> Path:
    """Where `uv tool install` keeps its environments."""
    environment = environment_of(target)
    data = environment.get("XDG_DATA_HOME") or environment.get("APPDATA") or f"{_home(target)}/.local/share"
    return Path(environment.get("UV_TOOL_DIR") or f"{data}/uv/tools")


def uv_cache(target: Target, spec: PackageSpec) -> Path:
    """Where uv keeps its downloads, and the environments of uvx."""
    environment = environment_of(target)
    usual = f"{environment.get('XDG_CACHE_HOME') or f'{_home(target)}/.cache'}/uv"
    if os.name == "nt":
        usual = f"{environment.get('LOCALAPPDATA')}/uv/cache"
    given = [*spec.values_of("--cache-dir"), environment.get("UV_CACHE_DIR"), _uv_settings(target).get("cache-dir")]
    return Path(target.cwd or "", next(filter(None, given), usual))


def _uv_settings(target: Target) -> dict[str, Any]:
    """Those of the system and the user. uvx reads no project's."""
    environment = environment_of(target)
    files = [] if environment.get("UV_NO_CONFIG") else [folder / "uv/uv.toml" for folder in _config_folders(target)]
    settings: dict[str, Any] = {}
    for path in [Path(given)] if (given := environment.get("UV_CONFIG_FILE")) else files:
        with suppress(tomllib.TOMLDecodeError):
            settings |= tomllib.loads(text_of([path]))
    return settings


def _home(target: Target) -> str:
    return environment_of(target).get("HOME") or str(Path.home())


def _config_folders(target: Target) -> list[Path]:
    """The system's first, then the user's."""
    environment, home = environment_of(target), _home(target)
    own = environment.get("XDG_CONFIG_HOME") or environment.get("APPDATA") or f"{home}/.config"
    return [Path("/etc/xdg"), Path("/etc"), Path(home, "Library/Application Support"), Path(own)]


def text_of(paths: Iterable[Path]) -> str:
    readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    return "\n".join(path.read_text("utf-8", "replace") for path in readable)
