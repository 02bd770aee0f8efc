"""Shows on a terminal which servers are being checked, and how far each one is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from upcanary.check.options import OnCalls
from upcanary.support.display import clip, one_line

_NAME_WIDTH = 40


class ProgressRows(Progress):
    """A row for each server, which has a count only while there is something to count."""

    def __init__(self) -> None:
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        super().__init__(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def watch(self, server: str) -> Iterator[OnCalls]:
        name = one_line(clip(server, _NAME_WIDTH))
        task = self.add_task(f"{name}: getting the releases ready", total=None)

        def begin(total: int) -> Callable[[], None]:
            answered = count()

            def advance() -> None:
                done = next(answered)
                self.update(
                    task, description=f"{name}: " + (f"call {done + 1:,} of {total:,}" if done < total else "comparing")
                )

            advance()
            self.refresh()
            return advance

        try:
            yield begin
        finally:
            self.remove_task(task)
