"""Taking the wrapper out of an entry, so that the file has the bytes that it had before."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

from upcanary.clients import rewriting
from upcanary.clients.document import Document
from upcanary.clients.edits import backups_of
from upcanary.clients.entries import open_source
from upcanary.clients.entry import Entry
from upcanary.clients.reading import read_entry
from upcanary.clients.steps import LeftAlone, Rewrite
from upcanary.clients.wrapper import Wrapper
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonPath


def restoring(entry: Entry, wrapper: Wrapper) -> Rewrite:
    from_backup = _from_backup(entry) if entry.declared.url else None
    # The backup spells the server's settings as they were, so only the wrapper itself can still stand in the way.
    if reason := rewriting.why_not_unwrap(replace(entry, declared=Target()) if from_backup else entry, wrapper):
        raise LeftAlone(reason)
    return from_backup or partial(rewriting.unwrap, entry=entry, wrapper=wrapper)


def _from_backup(entry: Entry) -> Rewrite | None:
    """Undoes the very edit that wrapped a remote entry, if that is still in place.

    A wrapped command line cannot say whether the entry had `url` or `serverUrl`, or how it spelled its type.
    """
    for backup in backups_of(entry.file):
        try:
            source = open_source(backup, entry.source.dialect, entry.source.project)
            earlier = read_entry(source, entry.table, entry.name)
        except UsageError:
            continue
        if earlier and not earlier.wrapping:
            break
    else:
        return None
    if earlier.declared != entry.declared:
        return None
    words = rewriting.written_words(entry)
    prefix = words[: words.index("--url")] if "--url" in words else words
    before = source.document.within(entry.table, partial(rewriting.wrap, entry=earlier, prefix=prefix, like=entry))
    wrapped, original = _difference(_table_text(before, entry.table), _table_text(source.document, entry.table))
    if _table_text(entry.source.document, entry.table).count(wrapped) != 1:
        return None
    return lambda document, _: replace(document, text=document.text.replace(wrapped, original))


def _table_text(document: Document, table: JsonPath) -> str:
    return document.text if document.toml else document.source(table)


def _difference(one: str, other: str) -> tuple[str, str]:
    """The two texts without their common start and end."""

    def agreeing(left: str, right: str) -> int:
        return sum(takewhile(bool, map(str.__eq__, left, right)))

    start = agreeing(one, other)
    end = agreeing(one[start:][::-1], other[start:][::-1])
    return one[start : len(one) - end], other[start : len(other) - end]
