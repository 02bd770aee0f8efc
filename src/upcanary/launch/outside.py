"""Commands whose work a view cannot hold."""

import os
import re
import shutil

from upcanary.model.servers import Target
from upcanary.support.places import program_name

_CONTAINER = r"(?:^|[\s/\\])(?:docker|podman|nerdctl)(?:\.exe)?\s"
_VOLUME = r"\s(?:-[a-z]{0,3}v|--volume|--volumes-from|--mount)[\s=]+(\S+)|\scompose\s"
# These gain rights as they start, which a user namespace forbids. Every snap is a link to `snap`.
_PRIVILEGED = ("sudo", "doas", "podman", "nerdctl", "snap", "flatpak")


def starts_container(target: Target) -> bool:
    return re.search(_CONTAINER, " ".join(target.command)) is not None


def has_writable_volume(target: Target) -> bool:
    volumes = re.findall(_VOLUME, " ".join(target.command)) if starts_container(target) else []
    return any(not re.search(r"[:,](ro|readonly)(=true|=1)?(,|$)", volume) for volume in volumes)


def privileged_program(target: Target) -> str:
    """The name of the command's program if that cannot run in a view, else ""."""
    found = shutil.which(target.command[0], path=target.env.get("PATH")) if "\0" not in target.command[0] else None
    name = program_name(os.path.realpath(found)) if found else ""
    return name if name in _PRIVILEGED else ""
