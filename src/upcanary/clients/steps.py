"""A plan's steps, and how those for one file become one edit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from upcanary.clients.document import Document
from upcanary.clients.edits import Change, Edit
from upcanary.clients.entry import ConfigFile, Entry
from upcanary.clients.reading import read_entry
from upcanary.support.json_values import JsonPath

Rewrite = Callable[[Document, JsonPath], Document]


@dataclass(frozen=True)
class Step:
    """What is to happen to one name in one table."""

    source: ConfigFile
    table: JsonPath
    name: str
    summary: str
    rewrite: Rewrite | None = None  # None removes the entry
    was: Entry | None = None
    store: Path | None = None  # where the wrapper that it writes will look
    may_need_login: Entry | None = None  # a remote server, to be asked once the user has agreed


@dataclass(frozen=True)
class EditPlan:
    files: tuple[list[Step], ...]  # the steps for each file
    remarks: tuple[str, ...]


class LeftAlone(Exception):
    """Holds why, and what to do."""

    def remark(self, entry: Entry) -> str:
        return f"{entry.label} is left alone: {str(self).removesuffix('.')}."


def in_place(entry: Entry, summary: str, rewrite: Rewrite) -> Step:
    return Step(entry.source, entry.table, entry.name, summary, rewrite, entry)


def removal(copy: Entry, reason: str = "") -> Step:
    summary = "remove the private copy" + (reason and f", since {reason}")
    return Step(copy.source, copy.table, copy.name, summary, was=copy)


def plan_of(entries: Iterable[Entry], steps_for: Callable[[Entry], Iterable[Step]]) -> EditPlan:
    """The steps that come before a `LeftAlone` count."""
    by_file: dict[Path, list[Step]] = {}
    remarks = []
    seen = set()
    for entry in entries:
        place = (entry.file.resolve(), entry.table, entry.name)  # one client's config may be a link to another's
        if place in seen:
            continue
        seen.add(place)
        try:
            for step in steps_for(entry):
                by_file.setdefault(step.source.file.resolve(), []).append(step)
        except LeftAlone as reason:
            remarks.append(reason.remark(entry))
    return EditPlan(tuple(by_file.values()), tuple(remarks))


def edit_of(steps: Sequence[Step]) -> Edit:
    source = steps[0].source
    document = source.document
    if not document.text.strip():
        document = replace(document, text="{}\n")
    changes: list[Change] = []

    def rewrite_table(part: Document, at: JsonPath, steps: list[Step]) -> Document:
        for step in steps:
            part = step.rewrite(part, at) if step.rewrite else part.remove((*at, step.name))
            part.check()  # a fault of ours must never reach the user's file
            now = read_entry(replace(source, document=part), at, step.name)
            changes.append(Change(step.name, step.was.fields if step.was else {}, now.fields if now else {}))
        return part

    for table in dict.fromkeys(step.table for step in steps):
        document = document.within(table, partial(rewrite_table, steps=[s for s in steps if s.table == table]))
    summary = tuple(f"{step.name} ({source.dialect.name}): {step.summary}" for step in steps)
    return Edit(source.file, source.document.text, document.text, summary, tuple(changes))
