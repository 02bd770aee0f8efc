"""Where a release runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from upcanary.launch.steps import run_install_scripts
from upcanary.model.servers import Target
from upcanary.wire.connect import connect
from upcanary.wire.peer import Peer


class Launcher(Protocol):
    """Starts one server, as often as it is asked to."""

    @property
    def target(self) -> Target: ...

    def start(self) -> Peer:
        """Raises Incomplete if the server cannot be started."""


class PlainLauncher:
    """Starts a server as its client would, or connects to its URL."""

    def __init__(self, target: Target) -> None:
        self.target, self._is_installed = target, False

    def start(self) -> Peer:
        if not self._is_installed:
            run_install_scripts(self.target)
            self._is_installed = True
        return connect(self.target, keep_stderr=True)


# Opens one side of a check. Whatever its launcher starts shares one state, which ends with the block.
Launch = Callable[[Target], AbstractContextManager[Launcher]]


def plainly(target: Target) -> AbstractContextManager[Launcher]:
    return nullcontext(PlainLauncher(target))
