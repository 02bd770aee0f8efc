"""`status`: what is configured, what is wrapped, and what the recordings cover."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from upcanary.classify.calls import Classes
from upcanary.clients.copies import PrivateScope
from upcanary.clients.entries import Entry, discover
from upcanary.clients.mending import flaw_of
from upcanary.clients.stores import store_for, written_store
from upcanary.experiment.stores import store_of
from upcanary.model.observations import Corpus
from upcanary.packages.specs import find_spec
from upcanary.store import layout
from upcanary.store.drift import drift_from
from upcanary.store.lock import read_lock
from upcanary.store.recordings import NoCorpus, Recordings, open_recordings
from upcanary.store.settings import read_settings
from upcanary.support.console import Console, table
from upcanary.support.display import size
from upcanary.support.errors import UsageError, nearest
from upcanary.support.grouping import grouped
from upcanary.support.places import find_store
from upcanary.support.words import count


def package_words(entry: Entry) -> str:
    if (spec := find_spec(entry.declared.command)) is None:
        return "remote" if entry.declared.url else ""
    if spec.floating:
        return f"FLOATING: {spec.package} {spec.version or 'has no version'}"
    return f"{spec.package} {spec.version}"


def wrapping_words(entry: Entry, store: Path, is_chosen: bool = False) -> str:
    state = "disabled" if entry.disabled else f"wrapped ({entry.wrapper})" if entry.wrapper else "not wrapped"
    if not (flaw := flaw_of(entry, store, is_chosen)):
        return state
    what = "private copy" if entry.is_override else "wrapper"
    return f"{state}, OUTDATED {what} ({flaw}; run upcanary wrap --name {shlex.quote(entry.name)})"


def _tools(corpus: Corpus, classes: Classes) -> Iterator[str]:
    replayable: Counter[str] = Counter()
    others: Counter[str] = Counter()
    for call in (each.call for each in corpus.calls() if each.call.method == "tools/call"):
        is_sent = not call.is_blanked and all("parts" in mark for mark in call.marks)
        (replayable if is_sent and classes.of_call(call).effect == "read" else others)[call.name] += 1
    rows = []
    for name in sorted({*corpus.tools, *replayable, *others}):
        parts = ((replayable[name], "replayable"), (others[name], "checked offline"))
        covered = ", ".join(f"{number:,} {how}" for number, how in parts if number) or "no recording"
        rows.append((name, classes.of_tool(name).effect, covered, classes.of_tool(name).reason))
    return table([("tool", "class", "distinct calls", "why this class"), *rows] if rows else [], "    ")


def _recordings(store: Path, name: str, recordings: Recordings) -> Iterator[tuple[str, str]]:
    used = [run.path.stat().st_mtime for release in recordings.releases for run in release.runs if run.calls]
    last_use = f", last used {time.strftime('%Y-%m-%d %H:%M', time.localtime(max(used)))}" if used else ""
    calls = count(sum(release.calls for release in recordings.releases), "call")
    yield "traces", f"{calls}{last_use}, {size(layout.disk_use(layout.traces_folder(store, name)))} on disk"
    for release in recordings.releases:
        version = release.version or "no version"
        yield "release", f"{release.id}  {version}, {count(release.calls, 'call')}, {release.target}"
    yield "suite", count(len(recordings.suite.calls), "call") if recordings.suite else "none"


def _server(name: str, entries: list[Entry], store: Path, project_store: Path, is_chosen: bool) -> Iterator[str]:
    approval = (read_lock(store, name) or {}).get(name)
    store = store_of(entries[0], store, True) if entries else store
    words = ((wrapping_words(e, project_store, is_chosen), package_words(e), f"{e.client}, {e.file}") for e in entries)
    facts = [("config", ", ".join(filter(None, each))) for each in words] or [("config", "in no client config")]
    if store != project_store:
        facts.append(("store", str(store)))
    drifts = drift_from(layout.traces_folder(store, name), approval) if approval else []
    facts.append(("lock", "not pinned" if not approval else "DRIFT" if drifts else "pinned, no drift seen"))
    facts += (("drift", drift) for drift in drifts)
    tools: list[str] = []
    try:
        with open_recordings(store, name) as recordings:
            facts += _recordings(store, name, recordings)
            corpus = recordings.current()
            facts += (("note", remark) for remark in corpus.remarks)
            tools += _tools(corpus, Classes(corpus.tools, read_settings(store, name).classes))
    except NoCorpus:
        facts.append(("traces", "none"))
    yield from (name, *table(facts), *tools, "")


def status(chosen_store: Path | None, asked_for: Sequence[str], config: Path | None, console: Console) -> None:
    found, store = discover(config), find_store(chosen_store)
    entries, stored = PrivateScope(found).chosen(()), {*layout.stored_names(store), *(read_lock(store) or {})}
    names = sorted({*stored, *(entry.recorded_as for entry in entries)})
    for name in (name for name in asked_for if name not in names):
        raise UsageError(f"{name!r} is neither configured nor in {store}. {nearest(name, names)}")
    console.say(f"Store: {store}", *found.broken, "")
    for each in dict.fromkeys(asked_for or names):
        named = [entry for entry in entries if entry.recorded_as == each]
        by_store = grouped(named, lambda entry: store_for(entry, store, is_chosen=bool(chosen_store)))
        if each in stored and store not in map(written_store, named):
            by_store.setdefault(store, [])
        for own_store, group in by_store.items():
            console.say(*_server(each, group, own_store, store, bool(chosen_store)))
    if not names:
        console.say("No server is configured or recorded. Start with: upcanary init")
