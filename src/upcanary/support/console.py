"""How a workflow talks to the person who runs it."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from upcanary.support.display import one_line
from upcanary.support.errors import UsageError


def is_terminal(stream: TextIO) -> bool:
    if sys.platform == "win32" and stream.isatty():  # which there is true of any device, NUL included
        import ctypes
        import msvcrt

        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_uint32()
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)))
    return stream.isatty()


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> Iterator[str]:
    widths = [min(max(map(len, column)), 72) for column in zip(*rows, strict=True)]
    for row in rows:
        yield (indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


@dataclass(frozen=True)
class Console:
    yes: bool = False
    on_stderr: bool = False  # when stdout holds a report for a program

    @property
    def can_ask(self) -> bool:
        return not self.yes and is_terminal(sys.stdin)

    def say(self, *lines: str) -> None:
        """Each line may hold a server's text."""
        print("\n".join(map(one_line, lines)), file=sys.stderr if self.on_stderr else sys.stdout, flush=True)

    def ask(self, question: str) -> str:
        print(one_line(question), end=" ", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip()

    def agrees(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]").lower() in ("y", "yes")

    def confirm(self, question: str) -> bool:
        if self.yes:
            return True
        if not self.can_ask:
            raise UsageError(f"{question} There is no terminal to ask on, so nothing was changed. Add --yes.")
        if self.agrees(question):
            return True
        self.say("Left as it is.")
        return False
