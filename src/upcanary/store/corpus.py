"""Puts a corpus together from the traces of one release, a suite, or both."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache

from upcanary.install.naming import version_of
from upcanary.judge.answers.differences import Assessor
from upcanary.model.call_groups import Group, Grouping
from upcanary.model.calls import Outcome
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS
from upcanary.schemas.hashes import hashes
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.store import flock
from upcanary.store.call_index import CallIndex
from upcanary.store.frozen_first import reference_from
from upcanary.store.releases import RecordedRelease, stored_listing
from upcanary.store.suites import Suite
from upcanary.store.traces import Trace
from upcanary.store.withholding import filled_in
from upcanary.support.json_values import JsonObject
from upcanary.support.words import count


def _volatile(release: RecordedRelease) -> frozenset[str]:
    """The names whose definitions were not the same in every listing of a run."""
    names: set[str] = set()
    changing = {(kind, *digests) for run in release.runs for kind, digests in run.contracts.items() if digests[1:]}
    for kind, *digests in changing:
        if kind in APPROVED_KINDS:
            listings = [
                {
                    (str(item.get(NAME_KEYS[kind])), *hashes(kind, item).values())
                    for item in stored_listing(release.runs[0], kind, digest)
                }
                for digest in digests
            ]
            names.update(name for name, *_ in set.union(*listings) - set.intersection(*listings))
    return frozenset(names)


def _damage(runs: list[Trace]) -> Iterator[str]:
    for run in runs:
        if run.damaged_lines and not flock.is_being_written(run.path):
            others = len(run.damaged_lines) - 1
            more = f" and {others} more" if others else ""
            yield f"{run.path.name}: line {min(run.damaged_lines)}{more} is torn or damaged, and was left out."


def _left_out(suite: Suite) -> Iterator[str]:
    if names := suite.contract.withheld and suite.contract.withheld.names:
        yield f"A [redact] pattern keeps {count(len(names), 'definition')} out of the suite, and so unchecked."


def _offers(releases: list[RecordedRelease], suite: Suite | None) -> dict[bytes, Offer]:
    """What each client that has calls was shown. The main one is first. Traces fill in what a suite never saw."""
    offers = {offer.opening.key: replace(offer) for offer in (suite.offers if suite else ())}
    for release in releases:
        runs = [*([] if suite else [release.listing_run]), *(run for run in reversed(release.runs) if run.calls)]
        for key, opening in {run.opening.key: run.opening for run in runs}.items():
            traced = release.offer_to(opening)
            known = offers.setdefault(key, traced)
            known.contract = filled_in(known.contract, traced.contract)
    return offers


class _Calls:
    """The distinct calls of the traces, and those of the suite that no trace has an answer to."""

    def __init__(self, index: CallIndex, suite: Suite | None, tools: dict[str, JsonObject], to_freeze: bool) -> None:
        self._index, self._assessor = index, Assessor(tools)
        self._in_suite = {each.call.key: each for each in suite.calls} if suite else {}
        self._binding = {} if to_freeze else self._in_suite
        self.frozen = [each for each in (suite.calls if suite else ()) if not index.has_success(each.call)]
        names = {each.call.name for each in self.frozen if each.call.is_blanked}
        self._vocabularies = {name: vocabulary_of(tools[name].get("inputSchema")) for name in names & tools.keys()}

    def _bound(self, group: Group) -> Group:
        traced = group.example
        reference = cache(lambda: reference_from(self._binding[traced.call.key], traced, self._assessor))
        return Group(traced, group.ids, lambda _: (reference(),))

    def _with_suite(self, traced: Iterable[Group]) -> Iterator[Group]:
        waiting = {each.call.key: each for each in self.frozen}
        for group in traced:
            call, failed = group.example.call, group.example.answer.failed
            if call.name in self._vocabularies and not failed:  # the write itself says more than its blanked copy
                waiting.pop(blanked(call, self._vocabularies[call.name]).key, None)
            if not failed and call.key in self._binding:
                yield self._bound(group)
            elif not failed or call.key not in waiting:
                yield group
        for each in waiting.values():
            yield Group.of(replace(each, doubt="failed-too") if self._index.has_failure(each.call) else each)

    def _traced(self, apart: Collection[bytes]) -> Iterator[Group]:
        to_be_blanked = []
        for group in self._index.groups({*apart, *self._in_suite}):
            if len(group.ids) > 1 and group.example.call.name in self._vocabularies:
                to_be_blanked.append(group)
            else:
                yield group
        yield from self._index.by_form(to_be_blanked)

    def groups(self, apart: Collection[bytes]) -> Iterator[Group]:
        return self._with_suite(self._traced(apart))

    def one_by_one(self) -> Iterator[Outcome]:
        return (each for group in self._with_suite(map(Group.of, self._index)) for each in group.members())


def build_corpus(
    releases: list[RecordedRelease],
    suite: Suite | None,
    other_releases: int,
    *,
    to_freeze: bool = False,
    to_sample: bool = False,
) -> Corpus:
    """`releases` holds the one to use. With a suite it holds those that the suite is of, which may be none.

    Only `to_freeze` lets a recording take away from what the suite says of the same call.
    """
    runs = [run for release in releases for run in release.runs]
    suite = suite and suite.opened_as([run.opening for run in runs])
    offers = _offers(releases, suite)
    for run in (run for run in runs if run.calls):
        run.opening = offers[run.opening.key].opening
    tools = Run(offers=[*offers.values()]).tools
    index = CallIndex(runs, tools, to_sample=to_sample)
    calls = _Calls(index, suite, tools, to_freeze)
    started = releases[0] if releases else suite  # traces have the whole command
    assert started
    target, origin = started.target, suite.origin if suite else started.origin
    has_stray_output = any(run.stray_stdout for run in runs) or (suite and suite.stray_stdout)
    return Corpus(
        source=" and ".join([*(["the suite"] if suite else []), *(f"release {release.id}" for release in releases)]),
        target=target,
        version=version_of(next(iter(offers.values())).contract.server, target, origin),
        origin=origin,
        offers=[*offers.values()],
        calls=calls.one_by_one,
        every_recording=lambda: index.at(range(len(index.table))),
        grouping=Grouping(calls.groups, index.by_form, lambda wanted: index.at(index.rows_of(wanted))),
        recorded=len(index.table) + sum(not (each.call.is_blanked and runs) for each in calls.frozen),
        other_releases=other_releases,
        stray_output="" if has_stray_output else None,
        volatile=frozenset().union(*map(_volatile, releases), suite.volatile if suite else ()),
        since=suite.since if suite else runs[0].at,
        remarks=[*_damage(runs), *(suite.remarks if suite else ()), *(_left_out(suite) if suite and not runs else ())],
    )
