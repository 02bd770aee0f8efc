"""A throwaway view: the real files, with every write going to a scratch folder."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from upcanary.launch.layers import Layer
from upcanary.launch.mount_table import MountTable
from upcanary.launch.namespaces import namespace
from upcanary.launch.reach import Reach
from upcanary.launch.view_plan import ViewPlan
from upcanary.support.files import resolved
from upcanary.support.scratch import scratch_folder

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class NoView(Exception):
    """Says in one sentence why there is none, and what would help."""


class View(NamedTuple):
    enter: Callable[[Path], None]
    scratch: Path
    layers: list[Layer]
    uncovered: dict[Path, str]  # what should be in it and is not, with the reason


@contextmanager
def view_of(reach: Reach) -> Iterator[View]:
    with ExitStack() as stack:
        try:
            table = MountTable()
            scratch = stack.enter_context(scratch_folder(place_for_scratch(reach, table)))
            plan = ViewPlan(reach, table, scratch)
            made = stack.enter_context(namespace(plan.mounts, scratch))
        except OSError as error:
            raise NoView(explained(str(error.strerror))) from None
        failures = {mount.target: reason for mount, reason in made.failures.items() if mount.kind != "real"}
        if plan.layers and failures.keys() >= plan.layers.keys():
            raise NoView(explained(next(iter(failures.values()))))
        yield View(made.enter, scratch, list(plan.layers.values()), plan.uncovered | failures)


def require_linux() -> None:
    if sys.platform != "linux":
        raise NoView("Throwaway views need Linux, so run the check there or point the entry at a copy of its data.")


def place_for_scratch(reach: Reach, table: MountTable) -> Path:
    """An overlay cannot write to another overlay or a network share. In a covered folder, the server would see it."""
    places = [resolved(place) for place in (tempfile.gettempdir(), "/var/tmp", "/dev/shm")]
    usable = [place for place in places if os.access(place, os.W_OK)]

    def drawbacks(place: Path) -> tuple[bool, ...]:
        file_system = table.file_system(place)
        is_unfit = file_system.startswith(("overlay", "nfs", "fuse", "9p", "virtiofs", "cifs", "ecryptfs"))
        return is_unfit, reach.covers(place) and place != places[-1], file_system == "tmpfs"

    return min(usable, key=drawbacks)


def explained(reason: str, refused: str = "throwaway views", docker_needs: Sequence[str] = ()) -> str:
    if os.access(_APPARMOR_SWITCH, os.R_OK) and _APPARMOR_SWITCH.read_bytes().strip() == b"1":
        remedy = f"allow them with `sudo sysctl kernel.{_APPARMOR_SWITCH.name}=0`"
    elif os.path.exists("/.dockerenv"):
        options = (f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", *docker_needs))
        remedy = f"start the container with `{' '.join(options)}`"
    else:
        remedy = "they need Linux 5.11 or later, with user namespaces allowed"
    return f"This system refuses {refused} ({reason}); {remedy}."
