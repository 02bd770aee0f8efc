"""`freeze`: turns private traces into a suite that can be committed."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from upcanary.experiment.freezing import Freezer
from upcanary.experiment.servers import store_with
from upcanary.model.calls import CALLED_KINDS, Call, Observed
from upcanary.model.observations import Corpus
from upcanary.model.servers import APPROVED_KINDS
from upcanary.packages.naming import version_of
from upcanary.store import layout
from upcanary.store.portable import Anchors
from upcanary.store.recordings import Recordings, open_recordings
from upcanary.store.settings import read_settings
from upcanary.store.suites import serialised
from upcanary.support import codec, files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError
from upcanary.support.words import count


def _carried_over(corpus: Corpus, earlier: list[Observed], is_upgrade: bool, console: Console) -> Iterator[Observed]:
    """The corpus, and the calls that were frozen from another release and have not been recorded since."""
    waiting = {each.call.key: each for each in earlier}
    for observed in corpus.calls():
        if waiting and not observed.answer.failed:
            waiting.pop(observed.call.key, None)
        yield observed
    listed = corpus.contract.listings.keys() & APPROVED_KINDS
    names = {method: corpus.contract.named(kind) for method, kind in CALLED_KINDS.items() if kind in listed}
    names |= {"tools/call": corpus.tools} if "tools" in listed else {}
    for observed in waiting.values():
        call = observed.call
        is_shown_alike = call.opening.capabilities == corpus.offers[0].opening.capabilities
        if is_shown_alike and call.method in names and call.name not in names[call.method]:
            console.say(f"- {call.name} {codec.brief(call.arguments)}  (no longer listed)")
        elif is_upgrade and not call.is_blanked:
            console.say(f"~ {call.name} {codec.brief(call.arguments)}  (not recorded on this release; only warns)")
            yield replace(observed, doubt="carried")
        else:
            yield observed


def _preview(call: Call, anchors: Anchors) -> str:
    arguments = anchors.contracted(codec.dumps(call.params.get("arguments", call.params), sort=True)).decode()
    name = "resource" if call.method == "resources/read" else call.name
    return f"+ {name} {arguments}" + "  (names and types only)" * call.is_blanked


def write_suite(
    store: Path, name: str, recordings: Recordings, corpus: Corpus, max_calls: int, console: Console
) -> None:
    path, anchors, old = layout.suite_file(store, name), Anchors(store), recordings.suite
    earlier = old.calls if old else []
    is_upgrade = old is not None and version_of(old.contract.server, old.target, old.origin) != corpus.version
    calls = _carried_over(corpus, earlier, is_upgrade, console)
    suite = Freezer(corpus, read_settings(store, name)).suite(calls, earlier, max_calls)
    text, known = serialised(suite, anchors), {each.call.key for each in earlier}
    if old and text == serialised(old, anchors):
        console.say(f"{path} is up to date, with {count(len(suite.calls), 'call')}.")
        return
    if added := sorted(_preview(each.call, anchors) for each in suite.calls if each.call.key not in known):
        console.say("These arguments will be in the suite, for everyone who can read the repository:", *added)
    if console.confirm(f"Write {count(len(suite.calls), 'call')} to {path}?"):
        files.replace(path, text)
        console.say(f"Wrote {path}: {count(len(suite.calls), 'call')}, {len(added):,} of them new. Commit it.")


def _freeze(store: Path, name: str, release: str | None, max_calls: int, console: Console) -> None:
    with open_recordings(store, name) as recordings:
        corpus = recordings.corpus([recordings.named(release)]) if release else recordings.current()
        if recordings.suite and corpus.since != recordings.suite.since:
            console.say(
                f"The suite moves from {recordings.suite.target} to {corpus.source}, recorded from {corpus.target}."
            )
        if corpus.remarks:
            console.say(*corpus.remarks)
        write_suite(store, name, recordings, corpus, max_calls, console)


def freeze(store: Path, name: str | None, release: str | None, max_calls: int, console: Console) -> None:
    names = [name] if name else layout.stored_names(store)
    if not names or (release and not name):
        raise UsageError("--release needs --name." if names else f"Nothing is recorded in {store}.")
    for each in names:
        _freeze(store_with(name, store), each, release, max_calls, console)
