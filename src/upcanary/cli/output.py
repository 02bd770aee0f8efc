"""Sends a report where --format and --output ask, and shows progress meanwhile."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from upcanary import report
from upcanary.check.options import ReplayOptions
from upcanary.model.reports import Command, Report, Summary
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError, nearest

if TYPE_CHECKING:
    from upcanary.check.rehearsal import Rehearsal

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


def deliver(summary: Summary, to: Destinations) -> int:
    """Returns the exit status."""
    if to.stdout == "terminal":
        from upcanary.report.terminal import show

        show(summary, verbose=to.verbose)
    else:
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


class Check(Protocol):
    def verdicts(self) -> Summary: ...

    def rehearsals(self) -> "list[Rehearsal]": ...


def deliver_check(
    name: str, check: Callable[[ReplayOptions], Check], options: ReplayOptions, console: Console, to: Destinations
) -> int:
    def job() -> Summary:
        with attended(options, console) as own:
            return check(own).verdicts()

    return deliver(summary_or_problem("replay", name, job), to)


def deliver_rehearsals(check: Check, to: Destinations) -> int:
    """A dry run gives no verdict, so it writes no report that could be taken for one."""
    if to.files or to.stdout not in ("terminal", "json"):
        raise UsageError("--dry-run prints a list, as text or with --format json. It takes no --output.")
    rehearsals = check.rehearsals()
    if to.stdout == "json":
        from upcanary.report.json import VERSION, dumps

        sys.stdout.write(dumps({"format": VERSION, "dry_run": True, "servers": list(map(asdict, rehearsals))}))
    else:
        Console().say(*(line for each in rehearsals for line in each.lines()))
    return min((each.exit_code for each in rehearsals), default=UsageError.exit_code)


@contextmanager
def attended(options: ReplayOptions, console: Console) -> Iterator[ReplayOptions]:
    """The options with a way to ask and a progress bar, where there is a terminal for them."""
    shown: list[Any] = []  # the progress rows, if there are any
    asking = threading.Lock()

    def confirm(question: str) -> bool:
        with asking:
            for each in shown:
                each.stop()
            is_agreed = console.agrees(question)
            for each in shown:
                each.start()
            return is_agreed

    options = replace(options, confirm=confirm if console.can_ask else None)
    if not sys.stderr.isatty():
        yield options
        return
    from upcanary.cli.progress import ProgressRows

    with ProgressRows() as rows:
        shown.append(rows)
        yield replace(options, watch=rows.watch)
