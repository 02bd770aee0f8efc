"""Where a release runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol

from upcanary.model.servers import Target
from upcanary.wire.connect import connect
from upcanary.wire.peer import Peer


class Launcher(Protocol):
    """Starts one server, as often as it is asked to."""

    @property
    def target(self) -> Target: ...

    def start(self) -> Peer:
        """Raises Incomplete if the server cannot be started."""


class PlainLauncher(NamedTuple):
    """Starts a server as its client would, or connects to its URL."""

    target: Target

    def start(self) -> Peer:
        return connect(self.target, keep_stderr=True)


# Opens one side of a check. Whatever its launcher starts shares one state, which ends with the block.
Launch = Callable[[Target], AbstractContextManager[Launcher]]


def plainly(target: Target) -> AbstractContextManager[Launcher]:
    return nullcontext(PlainLauncher(target))
