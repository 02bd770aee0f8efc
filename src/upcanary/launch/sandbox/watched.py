"""One sandbox on Linux, put together: its root, its confinement, its stub, and all that watches it."""

import os
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

from upcanary.launch.bounds import bounded
from upcanary.launch.mount_table import MountTable
from upcanary.launch.reach import Reach
from upcanary.launch.sandbox import gauges
from upcanary.launch.sandbox.allowed import Allowed, allowed_paths
from upcanary.launch.sandbox.bait import Baited
from upcanary.launch.sandbox.bundles import own_bundles
from upcanary.launch.sandbox.confinement import HOST_NAME, Confinement, can_watch_programs, confined
from upcanary.launch.sandbox.decoy_reads import DecoyWatch
from upcanary.launch.sandbox.file_changes import FileWatch
from upcanary.launch.sandbox.hooks import ReadLog, hook_files
from upcanary.launch.sandbox.programs import ProgramWatch
from upcanary.launch.sandbox.quiet import Quiet
from upcanary.launch.sandbox.root_plan import RootPlan
from upcanary.launch.sandbox.stub import Stub, stub
from upcanary.launch.sandbox.stub.sockets import open_sockets, ports_named
from upcanary.launch.views import place_for_scratch
from upcanary.model.effects import SAMPLE_FILE, Effects, Route
from upcanary.model.servers import Target
from upcanary.support.files import resolved
from upcanary.support.scratch import scratch_folder

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_PROGRAMS_UNSEEN = (
    "The sandbox did not see which programs the server ran, since another process holds the one seccomp listener, as "
    "on WSL 2 with mirrored networking."
)


class Watched:
    """`decoys` has the name of each, by its path."""

    def __init__(
        self, inside: Confinement, plan: RootPlan, network: Stub, decoys: dict[Path, str], stack: ExitStack
    ) -> None:
        self.variables, self.answers = network.variables, network.answers
        self._plan, self._stack = plan, stack
        self.blind_spots = [] if can_watch_programs() else [_PROGRAMS_UNSEEN]
        self._inside, self._network, self._decoys = inside, network, decoys
        self._programs = stack.enter_context(closing(ProgramWatch(inside.root)))
        self._files = FileWatch(plan.layers.values())
        self._reads = stack.enter_context(closing(DecoyWatch(inside.root, decoys)))
        self._quiet = Quiet(inside.root, self._catch_up_with_the_stub)
        self._effects = Effects()
        self._noted = 0
        self.excess = ""
        stack.enter_context(bounded(gauges.gauges(inside.root, plan.scratch), self._halt))

    def is_overrun(self) -> bool:
        return bool(self.excess) or self._network.is_overrun or self._files.is_overrun

    def _halt(self, excess: str) -> None:
        self.excess = self.excess or f"It {excess}, so it was stopped."
        self._inside.halt()

    def enter(self, cwd: Path) -> None:
        self._inside.enter(cwd, self._programs.inbox)

    def has_timer(self, seconds: float) -> bool:
        return self._quiet.has_timer(seconds)

    def watch_reads(self) -> ReadLog:
        self.answers.is_learning = True
        for path, content in hook_files().items():
            self._plan.write(path, content)
        return self._stack.enter_context(closing(ReadLog(self._inside.root)))

    def take(self, wait: bool) -> Effects:
        if wait:
            self._quiet.wait()
        self._catch_up_with_the_stub()
        self.answers.begin_call()
        effects, self._effects = self._effects, Effects()
        read = self._reads.take()
        effects.files, effects.programs = self._files.take(), self._programs.take()
        read |= self._reads.take(own=self._files.opened)
        effects.decoys_read = {self._decoys[path] for path in read}
        self._noted += gauges.bytes_noted(effects)
        if self._noted > gauges.MOST_NOTED_BYTES:
            self._halt("changed more files or ran more programs than can be noted")
        return effects

    def _catch_up_with_the_stub(self) -> float:
        """Returns when it was last active. A take runs on its thread, so after all that it has begun."""
        taken = self._network.take()
        self._effects.requests += taken.requests
        self._effects.hosts |= taken.hosts
        self._effects.unread |= taken.unread
        return time.monotonic() if self._network.is_busy else self._network.last_activity


@contextmanager
def watched(
    target: Target,
    project: Path,
    baited: Baited,
    routes: Sequence[Route],
    needed: Collection[Path],
    private: Collection[Path],
) -> Iterator[Watched]:
    """Raises OSError if there can be none."""
    home = Path(baited.bait.home)
    files = {resolved(home) / name: content for name, content in baited.home_files.items()}
    decoys = {path: name for name in baited.bait.decoys if (path := resolved(home) / name.removeprefix("~/")) in files}
    allowed = allowed_paths(target, project, home, needed, [*private, *decoys])
    with ExitStack() as stack:
        plan = stack.enter_context(_planned(allowed, files))
        for path in filter(plan.shows, baited.stand_ins):
            plan.write(path, baited.stand_ins[path])
            decoys[path] = str(path)
        bundles = list(filter(plan.shows, own_bundles(allowed.shown - allowed.emptied)))
        for path in bundles:  # an overlay must have their folders before it is mounted
            plan.write(path, b"")
        inside = stack.enter_context(confined(plan.mounts, partial(open_sockets, ports_named(target))))
        network = stack.enter_context(stub(inside.sockets, routes))
        for name, content in (network.files | _system_files(home)).items():
            plan.write(Path(name), content)
        for path in bundles:
            plan.write(path, network.certificate)
        yield Watched(inside, plan, network, decoys, stack)


@cache
def try_the_system() -> None:
    """Makes the smallest sandbox. Raises OSError if that is refused."""
    allowed = Allowed({Path("/usr/bin")}, set(), set())
    with _planned(allowed, {}) as plan, confined(plan.mounts, open_sockets) as inside:
        for descriptor in inside.sockets:
            os.close(descriptor)


@contextmanager
def _planned(allowed: Allowed, files: dict[Path, bytes]) -> Iterator[RootPlan]:
    table = MountTable()
    with scratch_folder(place_for_scratch(Reach(frozenset()), table)) as scratch:
        yield RootPlan(allowed, files, table, scratch)


def _system_files(home: Path) -> dict[str, bytes]:
    user, group = os.geteuid(), os.getegid()
    name = "user" if user else "root"
    texts = {
        "passwd": f"{name}:x:{user}:{group}::{home}:/bin/sh\n",
        "group": f"{name}:x:{group}:\n",
        "hostname": f"{HOST_NAME}\n",
        "hosts": f"127.0.0.1 localhost {HOST_NAME}\n",
        "machine-id": "5d1c0a7e43b94f6c8a2e7b90c4d3f618\n",
    }
    return {f"/etc/{file}": os.fsencode(text) for file, text in texts.items()} | {SAMPLE_FILE: b"A sample.\n"}
