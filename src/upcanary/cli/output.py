"""Sends a report where --format and --output ask, and shows progress meanwhile."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary import report
from upcanary.check.options import Onlooker
from upcanary.model.reports import Command, Report, Summary
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError, nearest
from upcanary.support.threads import for_each

if TYPE_CHECKING:
    from upcanary.check.definition import Check

_EXTENSIONS = {
    ".txt": "terminal",
    ".json": "json",
    ".md": "markdown",
    ".xml": "junit",
    ".sarif": "sarif",
    ".html": "html",
    ".atom": "atom",
}


@dataclass(frozen=True)
class Destinations:
    stdout: str
    files: tuple[tuple[str, Path], ...]
    verbose: bool


def _format_of(path: Path, known: Sequence[str]) -> str:
    extensions = [extension for extension, name in _EXTENSIONS.items() if name in known]
    if path.suffix.lower() not in extensions:
        raise UsageError(f"Give a --format for {path}, or one of the extensions {', '.join(extensions)}.")
    return _EXTENSIONS[path.suffix.lower()]


def destinations(
    formats: list[str] | None, outputs: list[Path] | None, verbose: bool, known: Sequence[str] = report.FORMATS
) -> Destinations:
    names, paths = [name.strip().lower() for given in formats or () for name in given.split(",")], outputs or []
    for name in set(names).difference(known):
        raise UsageError(f"There is no format {name!r}. {nearest(name, known)}")
    if len(names) == len(paths):
        return Destinations("terminal", tuple(zip(names, paths, strict=True)), verbose)
    if len(names) > 1:
        raise UsageError("Several formats need an --output each, in the same order.")
    return Destinations(
        names[0] if names else "terminal", tuple((_format_of(path, known), path) for path in paths), verbose
    )


def summary_or_problem(command: Command, name: str | None, job: Callable[[], Summary]) -> Summary:
    """Every exit status gets a report, in every format."""
    try:
        return job()
    except (Problem, OSError) as problem:
        return Summary((Report(command, name or "").ended_by(problem),))


def deliver(summary: Summary, to: Destinations, *, prints: bool = True) -> int:
    """Returns the exit status."""
    if prints and to.stdout == "terminal":
        from upcanary.report.terminal import show

        show(summary, verbose=to.verbose)
    elif prints:
        sys.stdout.write(report.render(summary, to.stdout, verbose=to.verbose))
    for format, path in to.files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report.render(summary, format, verbose=to.verbose), "utf-8")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from upcanary.report.github import annotations

        sys.stderr.write(annotations(summary))
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(step_summary, "a", encoding="utf-8") as file:
                file.write(report.render(summary, "markdown"))
    return summary.exit_code


def deliver_dry_run(checks: "Callable[[], list[Check]]", to: Destinations) -> int:
    """A dry run gives no verdict, so it writes no report that could be taken for one."""
    if to.files or to.stdout not in ("terminal", "json"):
        raise UsageError("--dry-run prints a list, as text or with --format json. It takes no --output.")
    from upcanary.check.dry_run import dry_run

    dry_runs = for_each(checks(), dry_run, threading.Event())
    if to.stdout == "json":
        from upcanary.report.json import VERSION, dumps

        sys.stdout.write(dumps({"format": VERSION, "dry_run": True, "servers": list(map(asdict, dry_runs))}))
    else:
        Console().say(*(line for each in dry_runs for line in each.lines()))
    return min((each.exit_code for each in dry_runs), default=UsageError.exit_code)


class Person(Onlooker):
    """Someone at a terminal, who can be asked."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.can_ask, self._console, self._asking = console.can_ask, console, threading.Lock()
        self._answers: dict[str, bool] = {}

    def agrees(self, question: str) -> bool:
        """The same question is asked once, however many releases it comes up for."""
        with self._asking:
            if self.can_ask and question not in self._answers:
                with self._paused():
                    self._answers[question] = self._console.agrees(question)
            return self._answers.get(question, False)

    def _paused(self) -> AbstractContextManager[None]:
        return nullcontext()


def watched(command: Command, name: str | None, job: Callable[[Onlooker], Summary], yes: bool) -> Summary:
    """Runs checks with a way to ask and a progress bar, where there is a terminal for them."""
    if not sys.stderr.isatty():
        return summary_or_problem(command, name, lambda: job(Person(Console(yes))))
    from upcanary.cli.progress import Watcher

    watcher = Watcher(Console(yes))
    with watcher.rows:
        return summary_or_problem(command, name, lambda: job(watcher))
