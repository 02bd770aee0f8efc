"""Decides which of the machine's paths a sandbox shows, and which it never does."""

import glob
import os
import pwd
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcanary.install.command_line import CommandLine, Surroundings
from upcanary.launch.layers import SQLITE_SIDE_FILES
from upcanary.launch.sandbox.installs import Installs
from upcanary.model.servers import Target
from upcanary.support.files import resolved
from upcanary.support.places import STORE_FOLDER, data_directory, find_store

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /home/linuxbrew/.linuxbrew /etc/alternatives
    /etc/ld.so.cache /etc/ld-musl-* /etc/localtime /etc/timezone /etc/os-release /etc/debian_version /etc/mime.types
    /etc/protocols /etc/services /etc/fonts /etc/python3* /etc/java* /etc/ssl/certs /etc/ssl/cert.pem
    /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/ca-trust
    /etc/ca-certificates /etc/crypto-policies
"""
_SYSTEM_SECRETS = """
    /etc/shadow* /etc/gshadow* /etc/sudoers* /etc/ssh /etc/ssl/private /etc/pki/tls/private /etc/krb5.keytab
    /run/secrets /run/credentials /usr/etc/npmrc /usr/local/etc/npmrc
"""
_HOME_SECRETS = """
    .ssh .gnupg .aws .azure .kube .docker/config.json .netrc .npmrc .pypirc .pgpass .git-credentials .password-store
    .vault-token .mcp-auth .claude.json .claude/.credentials.json .codex/auth.json .cargo/credentials.toml .config/gh
    .config/gcloud .local/share/keyrings .local/share/upcanary .upcanary
"""
# Each holds the files of every program, so to name it is not to name what is in it.
_SHARED_IN_A_HOME = (".config", ".cache", ".local", ".local/share", ".local/state")
_SHARED = ("/", "/etc", "/home", "/run", "/var", "/var/lib", "/opt")
_MOST_SEARCHED = 2000


class Allowed(NamedTuple):
    shown: set[Path]  # with links left as they are. Of one that does not exist, only the way to it is made
    emptied: set[Path]  # folders that hold only what is shown for its own sake
    hidden: set[Path]  # with all that is in them, whatever is shown


def allowed_paths(
    target: Target, project: Path, home: Path, needed: Collection[Path], private: Iterable[Path]
) -> Allowed:
    around = Surroundings(target.environment, resolved(target.cwd or "."), home)
    homes = {resolved(each) for each in (str(home), os.path.expanduser("~"), *_homes_of_accounts())}
    emptied = homes | {resolved(each) for each in ("/tmp", "/var/tmp", tempfile.gettempdir())}
    emptied |= {resolved(each) for each in (*_SHARED, *glob.glob("/run/user/*"))}
    emptied |= {resolved(each / inner) for each in homes for inner in _SHARED_IN_A_HOME}
    emptied -= {Path("/usr"), *map(resolved, ("/bin", "/sbin"))}  # the homes of some system accounts

    named = {project.absolute(), Path(target.cwd or ".").absolute()}
    line = CommandLine(target, around)
    for mention in line.paths + line.paths_in_env_files:
        named |= {mention.path, around.spell_out(mention.text)}
    installs = Installs(around, emptied.__contains__)
    installs.add_command(target.command)
    for path in named:
        installs.add_code(path)
    for cache in needed:
        installs.add_cache(cache.absolute())
    named |= {path for path in map(Path, target.used_paths) if _is_a_users_data(resolved(path), homes)}
    side_files = {Path(f"{resolved(path)}{side}") for path in named for side in SQLITE_SIDE_FILES}

    secrets = [*private, *_found(_SYSTEM_SECRETS), *(each / name for each in homes for name in _HOME_SECRETS.split())]
    folders = {path for path in map(resolved, named) if os.path.isdir(path)} - emptied
    stores = [data_directory(), find_store(None), *_stores(folders), *(each / STORE_FOLDER for each in installs.paths)]
    hidden = {resolved(path) for path in (*secrets, *stores) if os.path.exists(path)}
    shown = {*_found(_SYSTEM), *named, *installs.paths, *filter(os.path.isfile, side_files), home}
    return Allowed({path for path in shown if "\0" not in str(path)}, emptied, hidden - emptied)


def _found(patterns: str) -> list[Path]:
    return [Path(path) for pattern in patterns.split() for path in glob.glob(pattern)]


def _homes_of_accounts() -> list[str]:
    own = [account.pw_dir for account in pwd.getpwall() if account.pw_uid == os.geteuid()]
    return [*own, "/root", *(each for each in glob.glob("/home/*") if os.path.exists(f"{each}/.profile"))]


def _is_a_users_data(path: Path, homes: set[Path]) -> bool:
    """A call may name any path, but only the entry can ask for the settings of the system or of other programs."""
    in_homes = (path.relative_to(home).parts for home in homes if path.is_relative_to(home))
    return not path.is_relative_to("/etc") and not any(parts and parts[0].startswith(".") for parts in in_homes)


def _stores(folders: Iterable[Path]) -> Iterator[Path]:
    """Where the projects in the folders would have theirs, nearest first, as far as a quick search goes."""
    pending = sorted(folders)
    for folder in pending:
        yield folder / STORE_FOLDER
        if len(pending) < _MOST_SEARCHED:
            with suppress(OSError), os.scandir(folder) as entries:
                inner = (each.name for each in entries if each.is_dir(follow_symlinks=False))
                pending += [folder / name for name in sorted(inner) if name[0] != "." and name != "node_modules"]
