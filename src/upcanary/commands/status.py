"""`status`: what is configured, what is wrapped, and what the recordings cover."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from upcanary.classify.calls import Classes
from upcanary.clients.copies import PrivateScope
from upcanary.clients.entries import Discovery, discover
from upcanary.clients.entry import Entry
from upcanary.clients.mending import flaw_of
from upcanary.clients.stores import store_for, written_store
from upcanary.commands.policy import policy_facts
from upcanary.install.specs import find_spec
from upcanary.model.runs import Corpus
from upcanary.servers.stores import store_of
from upcanary.store import layout
from upcanary.store.drift import drift_from
from upcanary.store.lock import read_lock
from upcanary.store.recordings import NoCorpus, Recordings, open_recordings
from upcanary.store.sample import examined
from upcanary.store.settings import read_settings
from upcanary.store.settings_edits import add_read_classes, read_classes_table
from upcanary.store.skipped_reads import is_sendable, skipped_reads
from upcanary.support import codec
from upcanary.support.console import Console, is_terminal, table
from upcanary.support.display import clip, local_time, size
from upcanary.support.errors import UsageError, nearest
from upcanary.support.grouping import grouped
from upcanary.support.places import find_store
from upcanary.support.words import count

_QUOTE_WIDTH = 300
LARGE_BYTES = 500_000_000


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
    tool_calls = [stored for stored in corpus.calls if stored.method == "tools/call"]
    for call in (stored.read().call for stored in examined(tool_calls)):
        is_sent = is_sendable(call) and classes.of_call(call).effect == "read"
        (replayable if is_sent else others)[call.name] += 1
    rest = Counter(stored.name for stored in tool_calls) - replayable - others
    rows = []
    for name in sorted({*corpus.tools, *replayable, *others}):
        parts = ((replayable[name], "replayable"), (others[name], "not sent"), (rest[name], "more"))
        covered = ", ".join(f"{number:,} {how}" for number, how in parts if number) or "no recording"
        rows.append((name, classes.of_tool(name).effect, covered, classes.of_tool(name).reason))
    yield from table([("tool", "class", "distinct calls", "why this class"), *rows] if rows else [], "    ")
    if others:
        yield "  Calls that are not sent still have their arguments checked against the new schema."
        yield "  To send them too, in a sandbox: upcanary replay --sandbox"


def _recordings(store: Path, name: str, recordings: Recordings) -> Iterator[tuple[str, str]]:
    used = [run.path.stat().st_mtime for release in recordings.releases for run in release.runs if run.calls]
    last_use = f", last used {local_time(max(used))}" if used else ""
    calls = count(recordings.calls, "call")
    yield "traces", f"{calls}{last_use}, {size(layout.disk_use(layout.traces_folder(store, name)))} on disk"
    for release in recordings.releases:
        version = release.version or "no version"
        yield "release", f"{release.id}  {version}, {count(release.calls, 'call')}, {release.target}"
    yield "suite", count(len(recordings.suite.calls), "call") if recordings.suite else "none"


def _offer_reads(name: str, store: Path, corpus: Corpus, reads: dict[str, int], console: Console) -> None:
    path, calls = layout.settings_file(store), count(sum(reads.values()), "skipped call")
    console.say(f"  {calls} may only read. For each tool that does, add its line to {path}:", "")
    console.say(*(f"    {line}" for line in read_classes_table(name, reads).splitlines()), "")
    if not (console.can_ask and is_terminal(sys.stdout)):
        return
    examples = {stored.name: stored for stored in corpus.calls}
    chosen = []
    for tool in reads:
        said, given = (
            str(corpus.tools[tool].get("description", "")),
            codec.readable(examples[tool].read().call.arguments),
        )
        console.say(f"{tool} {clip(given, _QUOTE_WIDTH)}", f"  The server says: {codec.brief(said, _QUOTE_WIDTH)}")
        chosen += [tool] * console.agrees(f"Does {tool} only read? Replay will then send its calls for real.")
    if chosen:
        add_read_classes(path, name, chosen)
        console.say(f"Added {count(len(chosen), 'tool')} to {path}.")
    console.say("")


def _server(
    name: str, entries: list[Entry], store: Path, project_store: Path, is_chosen: bool, console: Console
) -> Path:
    """Returns the store that has its recordings."""
    approval = (read_lock(store, name) or {}).get(name)
    store = store_of(entries[0], store, True) if entries else store
    words = ((wrapping_words(e, project_store, is_chosen), package_words(e), f"{e.client}, {e.file}") for e in entries)
    facts = [("config", ", ".join(filter(None, each))) for each in words] or [("config", "in no client config")]
    if store != project_store:
        facts.append(("store", str(store)))
    drifts = drift_from(layout.traces_folder(store, name), approval) if approval else []
    facts.append(("lock", "not pinned" if not approval else "DRIFT" if drifts else "pinned, no drift seen"))
    facts += (("drift", drift) for drift in drifts)
    facts += policy_facts(store, name)
    try:
        with open_recordings(store, name) as recordings:
            facts += _recordings(store, name, recordings)
            corpus, own = recordings.current(), read_settings(store, name).classes
            facts += (("note", remark) for remark in corpus.remarks)
            console.say(name, *table(facts), *_tools(corpus, Classes(corpus.tools, own)), "")
            if reads := skipped_reads(corpus, own):
                _offer_reads(name, store, corpus, reads, console)
    except NoCorpus:
        console.say(name, *table([*facts, ("traces", "none")]), "")
    return store


def _say_if_large(store: Path, console: Console) -> None:
    used = sum(layout.disk_use(layout.traces_folder(store, name)) for name in layout.stored_names(store))
    if used >= LARGE_BYTES:
        where = [] if store == find_store(None) else ["--store", str(store)]
        command = shlex.join(["upcanary", "prune", *where, "--max-size", size(LARGE_BYTES // 2).replace(".0 ", "")])
        console.say(f"{store} has grown large, to {size(used)} of traces. To drop the oldest calls: {command}")


def known_servers(found: Discovery, store: Path, asked_for: Sequence[str]) -> tuple[list[Entry], set[str], list[str]]:
    """The entries, the names that the store has, and the names to tell about."""
    entries, stored = PrivateScope(found).chosen(()), {*layout.stored_names(store), *(read_lock(store) or {})}
    names = sorted({*stored, *(entry.recorded_as for entry in entries)})
    for name in (name for name in asked_for if name not in names):
        raise UsageError(f"{name!r} is neither configured nor in {store}. {nearest(name, names)}")
    return entries, stored, list(dict.fromkeys(asked_for or names))


def status(chosen_store: Path | None, asked_for: Sequence[str], config: Path | None, console: Console) -> None:
    found, store = discover(config), find_store(chosen_store)
    entries, stored, names = known_servers(found, store, asked_for)
    console.say(f"Store: {store}", *found.broken, "")
    stores = {store}
    for each in names:
        named = [entry for entry in entries if entry.recorded_as == each]
        by_store = grouped(named, lambda entry: store_for(entry, store, is_chosen=bool(chosen_store)))
        if each in stored and store not in map(written_store, named):
            by_store.setdefault(store, [])
        for own_store, group in by_store.items():
            stores.add(_server(each, group, own_store, store, bool(chosen_store), console))
    for own_store in sorted(stores):
        _say_if_large(own_store, console)
    if not names:
        console.say("No server is configured or recorded. Start with: upcanary init")
