"""Tells code from data and settings, by a file's name and its first bytes."""

import os
import re
from pathlib import Path

from upcanary.support.words import word_set

# What a package from npm or PyPI may be given to run, as in `tsx server.ts`.
_SCRIPT_SUFFIXES = word_set(".py .js .jsx .mjs .cjs .ts .tsx .mts .cts")
_CODE_SUFFIXES = _SCRIPT_SUFFIXES | word_set("""
    .pyc .pyz .pyd .sh .bash .ps1 .cmd .bat .rb .php .pl .lua .r .go .rs .java .kt .cs .csproj .swift .ex .exs .jar
    .class .dll .exe .so .dylib .node .wasm .whl .tgz
""")
DATA_SUFFIXES = word_set(".db .db3 .sqlite .sqlite3 .duckdb .ddb .json .jsonl .ndjson .csv .yaml .yml .toml .txt")
SETTINGS_SUFFIXES = word_set(".json .jsonc .yaml .yml .toml .ini .cfg .conf .xml")
_PROGRAM_STARTS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_CODE_FOLDERS = word_set("node_modules site-packages __pycache__")
_SYSTEM_FOLDERS = (
    *(
        "/bin/",
        "/sbin/",
        "/lib/",
        "/proc/",
        "/sys/",
        "/etc/ssl/",
        "/usr/bin/",
        "/usr/sbin/",
        "/usr/lib/",
        "/usr/lib64/",
    ),
    *("/usr/local/bin/", "/usr/local/lib/", "/opt/homebrew/bin/", "/opt/homebrew/Cellar/", "/nix/store/"),
)
MANIFESTS = word_set("""
    package.json pyproject.toml setup.py requirements.txt deno.json go.mod Cargo.toml Gemfile composer.json pom.xml
""")


LOCKS = word_set("""
    package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock deno.lock uv.lock poetry.lock pdm.lock
    Pipfile.lock go.sum Cargo.lock Gemfile.lock composer.lock
""")


def start_of(file: Path, size: int = 4096) -> bytes:
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as content:
            return content.read(size)
    except OSError:
        return b""


def is_script(word: str) -> bool:
    """`server.py:app` names one too."""
    return os.path.splitext(re.sub(r":\w+$", "", word))[1] in _SCRIPT_SUFFIXES


def has_code_suffix(name: str | Path) -> bool:
    return os.path.splitext(name)[1].lower() in _CODE_SUFFIXES


def is_code_folder(folder: Path) -> bool:
    """Whether it holds installed packages, a part of the system, or a cache that is tagged as one."""
    if not _CODE_FOLDERS.isdisjoint(folder.parts) or f"{folder}/".startswith(_SYSTEM_FOLDERS):
        return True
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))


def is_program(file: Path) -> bool:
    """It need not exist."""
    return has_code_suffix(file) or start_of(file, 4).startswith(_PROGRAM_STARTS)
