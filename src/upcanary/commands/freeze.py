"""`freeze`: turns private traces into a suite that can be committed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from upcanary.classify.calls import Classes
from upcanary.experiment.plan import identity_of, shape_key, subject_of
from upcanary.experiment.sample import Sample
from upcanary.experiment.servers import store_with, version_of
from upcanary.judge.answers.differences import AnswerJudge
from upcanary.model.calls import CALLED_KINDS, Call, Corpus
from upcanary.model.servers import APPROVED_KINDS, Contract, Target
from upcanary.redaction.redactor import Redactor
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.store import layout
from upcanary.store.corpus import opening_key
from upcanary.store.portable import Anchors
from upcanary.store.recordings import Recordings, open_recordings
from upcanary.store.settings import Settings, read_settings
from upcanary.store.suites import Suite, serialised
from upcanary.support import codec, files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject
from upcanary.support.words import count


class _Freezer:
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._corpus = corpus
        tools = corpus.contract.named("tools")
        self._vocabularies = {name: vocabulary_of(tool.get("inputSchema")) for name, tool in tools.items()}
        self._classes = Classes(tools, settings.classes)
        self._judge = AnswerJudge(corpus.contract, corpus.contract, settings.text_is_value)
        self._redactor = Redactor(Target(), settings.patterns)

    def _committable(self, call: Call) -> Call:
        if call.outline or self._classes.of_call(call).effect == "read":
            return call
        params, marks = blanked(call.arguments, self._vocabularies.get(call.name))
        return replace(
            call,
            params=params,
            redacted=marks,
            outline=True,
            response=None,
            derived=None,
            interactive=False,
            failed_since=False,
        )

    def _redacted_again(self, call: Call) -> Call:
        """The settings may have gained a pattern since the call was recorded."""
        params, marks = self._redactor.data(call.params)
        if not marks:
            return call
        paths = [mark["path"] for mark in marks]
        kept = [mark for mark in call.redacted if mark["path"] not in paths]
        return replace(call, params=params, redacted=kept + [{"path": path} for path in paths])

    def _picked(self, calls: Iterable[Call], frozen: set[bytes], max_calls: int) -> Iterator[Call]:
        """All that were frozen before, and a sample of the rest."""
        samples: dict[str, Sample[Call]] = {}
        shape = shape_key(self._corpus.contract, self._judge)
        for call in (self._committable(call) for call in calls if not call.failed):
            if frozen and identity_of(call) in frozen:
                frozen.remove(identity_of(call))
                yield call
                continue
            if subject_of(call) not in samples:
                samples[subject_of(call)] = Sample(max_calls, identity_of, shape)
            samples[subject_of(call)].add(call)
        for sample in samples.values():
            yield from sample.picked()

    def suite(self, calls: Iterable[Call], earlier: list[Call], max_calls: int) -> Suite:
        times = {identity_of(call): call.ms for call in earlier}  # a new timing alone is no reason for a diff
        picked = {
            identity_of(call): call for call in map(self._redacted_again, self._picked(calls, set(times), max_calls))
        }
        corpus = self._corpus
        others = {opening_key(call.opening): call.opening for call in picked.values()}
        main = opening_key(corpus.openings[0])
        keys = [main, *sorted(others.keys() - {main})]
        lines = [
            self._line(call, keys.index(opening_key(call.opening)), times.get(key, call.ms))
            for key, call in picked.items()
        ]
        openings = [corpus.openings[0], *(others[key] for key in keys[1:])]
        return Suite(
            corpus.target, corpus.contract, corpus.since, openings, lines, corpus.stray_stdout, corpus.volatile
        )

    def _line(self, call: Call, opening: int, ms: float) -> JsonObject:
        line = {"type": "call", "method": call.method, "params": call.params}
        optional = {
            "name": call.method != "resources/read" and call.name,
            "redacted": call.redacted,
            "outline": call.outline,
            "interactive": call.interactive,
            "failed_since": call.failed_since,
            "carried": call.carried and call.response is None,
            "opening": not call.outline and opening,
            "ms": not call.outline and round(ms, 1),
            "derived": not call.outline and self._judge.derived(call),
        }
        return line | {key: value for key, value in optional.items() if value}


def _carried_over(corpus: Corpus, earlier: list[Call], is_upgrade: bool, console: Console) -> Iterator[Call]:
    """The corpus, and the calls that were frozen from another release and have not been recorded since."""
    waiting = {identity_of(call): call for call in earlier}
    for call in corpus.calls():
        if waiting and not call.failed:
            waiting.pop(identity_of(call), None)
        yield call
    listed = corpus.contract.listings.keys() & APPROVED_KINDS
    names = {method: corpus.contract.named(kind) for method, kind in CALLED_KINDS.items() if kind in listed}
    for call in waiting.values():
        same_view = call.opening.capabilities == corpus.openings[0].capabilities
        if same_view and call.method in names and call.name not in names[call.method]:
            console.say(f"- {call.name} {codec.brief(call.arguments)}  (no longer listed)")
        elif is_upgrade and not call.outline:
            console.say(f"~ {call.name} {codec.brief(call.arguments)}  (not recorded on this release; only warns)")
            yield replace(call, carried=True)
        else:
            yield call


def _preview(old: bytes, new: bytes) -> list[str]:
    def calls(text: bytes) -> dict[str, None]:
        lines = (
            codec.loads(line, nesting_checked=False) for line in text.splitlines() if line.startswith(b'{"type":"call"')
        )
        return {
            f"{line.get('name', 'resource')} {codec.dumps(line['params'].get('arguments', line['params'])).decode()}"
            + "  (names and types only)" * ("outline" in line): None
            for line in lines
        }

    before = calls(old)
    return [f"+ {call}" for call in calls(new) if call not in before]


def _version(contract: Contract, target: str) -> str:
    return version_of(contract.server, target)


def write_suite(
    store: Path, name: str, recordings: Recordings, corpus: Corpus, max_calls: int, console: Console
) -> None:
    path, anchors = layout.suite_file(store, name), Anchors(store)
    earlier = list(recordings.corpus([], recordings.suite).calls()) if recordings.suite else []
    is_upgrade = recordings.suite is not None and _version(
        recordings.suite.contract, recordings.suite.target
    ) != _version(corpus.contract, corpus.target)
    suite = _Freezer(corpus, read_settings(store, name)).suite(
        _carried_over(corpus, earlier, is_upgrade, console), earlier, max_calls
    )
    old, new = serialised(recordings.suite, anchors) if recordings.suite else b"", serialised(suite, anchors)
    if new == old:
        console.say(f"{path} is up to date, with {count(len(suite.calls), 'call')}.")
        return
    if added := _preview(old, new):
        console.say("These arguments will be in the suite, for everyone who can read the repository:", *added)
    if console.confirm(f"Write {count(len(suite.calls), 'call')} to {path}?"):
        files.replace(path, new)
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
