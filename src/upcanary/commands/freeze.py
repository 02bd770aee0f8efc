"""`freeze`: turns private traces into a suite that can be committed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from upcanary.classify.calls import Classes
from upcanary.model.calls import CALLED_KINDS, StoredCall, call_id
from upcanary.model.runs import Corpus
from upcanary.model.servers import APPROVED_KINDS
from upcanary.servers.stores import is_the_teams, store_with
from upcanary.store import layout
from upcanary.store.recordings import Recordings, open_recordings
from upcanary.store.sample import examined
from upcanary.store.settings import Settings, read_settings
from upcanary.store.shape_changes import shape_changes
from upcanary.store.suite_preview import preview
from upcanary.store.suites import Suite, lines_of
from upcanary.store.withholding import WorkingCopy
from upcanary.suite.clones import Clone
from upcanary.suite.freezing import Freezer
from upcanary.suite.omissions import Omissions, Wishes
from upcanary.suite.teammates import with_teammates
from upcanary.support import codec, files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError, nearest
from upcanary.support.places import user_store
from upcanary.support.words import count


def _carried_over(corpus: Corpus, old: Suite | None, is_upgrade: bool, console: Console) -> Iterator[StoredCall]:
    """The corpus, and the calls that were frozen from another release and have not been recorded since."""
    worked = {stored.id for stored in corpus.calls if not stored.failed}
    waiting = [outcome for outcome in (old.calls if old else ()) if call_id(outcome.call.key) not in worked]
    had = {name for offer in (old.offers if old else ()) for name in offer.contract.named("tools")}
    yield from corpus.calls
    listed = corpus.contract.listings.keys() & APPROVED_KINDS
    names = {method: corpus.contract.named(kind) for method, kind in CALLED_KINDS.items() if kind in listed}
    names |= {"tools/call": corpus.tools} if "tools" in listed else {}
    for observed in waiting:
        call = observed.call
        is_shown_alike = call.opening.capabilities == corpus.offers[0].opening.capabilities
        if (is_shown_alike or call.name in had) and call.method in names and call.name not in names[call.method]:
            console.say(f"- {call.name} {codec.brief(call.arguments)}  (no longer listed)")
        elif is_upgrade and not call.is_blanked:
            console.say(f"~ {call.name} {codec.brief(call.arguments)}  (not recorded on this release; only warns)")
            yield StoredCall.of(replace(observed, doubt="carried"))
        else:
            yield StoredCall.of(observed)


def _keeps_instructions(old: Suite | None, corpus: Corpus, settings: Settings) -> bool:
    """An acceptance by version 0.1 is tied to the old text, which a suite of that version has committed already."""
    is_accepted = any(each.path == "instructions" and each.fingerprint for each in settings.accepted)
    return bool(old and is_accepted and old.contract.instructions == corpus.contract.instructions)


def write_suite(
    store: Path, name: str, recordings: Recordings, corpus: Corpus, max_calls: int, console: Console, wishes: Wishes
) -> None:
    path, old, settings = layout.suite_file(store, name), recordings.suite, read_settings(store, name)
    old = old and old.opened_as([offer.opening for offer in corpus.offers])
    earlier = old.calls if old else []
    is_upgrade = old is not None and old.since != corpus.since and old.version != corpus.version
    corpus = with_teammates(corpus, old, recordings.releases, is_upgrade) if old else corpus
    freezer = Freezer(corpus, settings, WorkingCopy(store))
    omissions = Omissions(wishes := wishes.added_to(old), Clone(store), Classes(corpus.tools, settings.classes))
    wanted = omissions.not_excluded(_carried_over(corpus, old, is_upgrade, console))
    frozen_ids = {call_id(outcome.call.key) for outcome in earlier}
    frozen = [stored for stored in wanted if stored.id in frozen_ids]
    fresh = examined((stored for stored in wanted if stored.id not in frozen_ids), max_calls)
    suite = freezer.suite(filter(omissions.works_in_a_clone, (*frozen, *fresh)), earlier, max_calls)
    suite = replace(suite, excluded=frozenset(wishes.exclude), included=frozenset(wishes.include))
    for line in omissions.lines():
        console.say(line)
    if _keeps_instructions(old, corpus, settings):
        suite.offers[0].contract = replace(suite.contract, instructions=corpus.contract.instructions)
    if freezer.left_out or freezer.dropped:
        console.say(
            f"A [redact] pattern matches a name, a key or a number in {count(len(freezer.left_out), 'definition')} and "
            f"{count(freezer.dropped, 'call')}, so the suite leaves those out."
        )
    lines, committed = lines_of(suite), files.read_text(path).splitlines() if old else []
    calls = count(len(suite.calls), "call")
    if lines == committed:
        console.say(f"{path} is up to date, with {calls}.")
        return
    if shown := list(preview(lines, committed)):
        console.say("This will be in the suite, for everyone who can read the repository:", *shown)
    if changes := list(shape_changes(earlier, suite.calls)):
        console.say("These shapes change, and later releases will be held to the new ones:", *changes)
    if console.confirm(f"Write {calls} to {path}?"):
        files.replace(path, "".join(line + "\n" for line in lines).encode())
        added = {each.call.key for each in suite.calls} - {each.call.key for each in earlier}
        next_step = "" if store == user_store() else " Commit it."
        console.say(f"Wrote {path}: {calls}, {len(added):,} of them new.{next_step}")


def _check_names(wishes: Wishes, stores: Mapping[str, Path], release: str | None) -> None:
    """A misspelled --exclude would commit the very calls that it was meant to keep private."""
    given, known = {each for each in (*wishes.exclude, *wishes.include) if "*" not in each}, set[str]()
    for name, store in stores.items() if given else ():
        with open_recordings(store, name) as recordings:
            corpus = _corpus(recordings, release)
            frozen = recordings.suite.calls if recordings.suite else ()
            known.update(corpus.tools, (stored.name for stored in corpus.calls), (each.call.name for each in frozen))
    for each in sorted(given - known):
        raise UsageError(f"Nothing that is to be frozen is called {each!r}. {nearest(each, sorted(known))}")


def _corpus(recordings: Recordings, release: str | None) -> Corpus:
    return recordings.corpus([recordings.named(release)]) if release else recordings.current(to_freeze=True)


def _freeze(store: Path, name: str, release: str | None, max_calls: int, console: Console, wishes: Wishes) -> None:
    with open_recordings(store, name) as recordings:
        corpus = _corpus(recordings, release)
        if recordings.suite and corpus.since != recordings.suite.since:
            console.say(
                f"The suite moves from {recordings.suite.target} to {corpus.source}, recorded from {corpus.target}."
            )
        if corpus.remarks:
            console.say(*corpus.remarks)
        write_suite(store, name, recordings, corpus, max_calls, console, wishes)


def _teams_names(store: Path, is_chosen: bool, console: Console) -> Iterator[str]:
    from upcanary.clients.entries import discover

    entries = discover().entries
    for name in layout.stored_names(store):
        if is_the_teams(name, entries, store, is_chosen):
            yield name
        else:
            console.say(f"{name} is left out, since no shared config of the project has it. To freeze it, give --name.")


def freeze(
    store: Path,
    is_chosen: bool,
    names: Sequence[str],
    release: str | None,
    max_calls: int,
    console: Console,
    wishes: Wishes | None = None,
) -> None:
    if release and len(names) != 1:
        raise UsageError("--release needs --name, for one server.")
    stores = {name: store_with(name, store, is_chosen) for name in names}
    if not (stores := stores or dict.fromkeys(_teams_names(store, is_chosen, console), store)):
        raise UsageError(f"Nothing is recorded in {store} for the team.")
    _check_names(wishes := wishes or Wishes(), stores, release)
    for name, its_store in stores.items():
        _freeze(its_store, name, release, max_calls, console, wishes)
