"""Shows on a terminal which servers are being checked, and how far each one is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich import console as rich_console
from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from upcanary.cli.output import Person
from upcanary.support.console import Console
from upcanary.support.display import clip, one_line

_NAME_WIDTH = 40


class Watcher(Person):
    """`rows` has one for each server, with a count only while there is something to count."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        self.rows = Progress(*columns, console=rich_console.Console(stderr=True), transient=True, redirect_stdout=False)
        self._tasks: dict[str, TaskID] = {}

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self.rows.stop()
        yield
        self.rows.start()

    @contextmanager
    def watching(self, server: str) -> Iterator[None]:
        self._tasks[server] = task = self.rows.add_task(_row(server, "getting the releases ready"), total=None)
        try:
            yield
        finally:
            self.rows.remove_task(task)

    def counter(self, server: str, calls: int) -> Callable[[], None]:
        answered, task = count(), self._tasks[server]

        def advance() -> None:
            done = next(answered)
            step = f"call {done + 1:,} of {calls:,}" if done < calls else "comparing"
            self.rows.update(task, description=_row(server, step))

        advance()
        self.rows.refresh()
        return advance


def _row(server: str, step: str) -> str:
    return f"{one_line(clip(server, _NAME_WIDTH))}: {step}"
