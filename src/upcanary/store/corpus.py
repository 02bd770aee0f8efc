"""Puts a corpus together from the traces of one release, a suite, or both."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from upcanary.install.naming import version_of
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import StoredCall, call_id
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS
from upcanary.schemas.hashes import hashes
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.store import flock
from upcanary.store.frozen_first import reference_from
from upcanary.store.releases import RecordedRelease, stored_listing
from upcanary.store.sample import examined
from upcanary.store.suites import Suite
from upcanary.store.traced_calls import TracedCalls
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


def _in_suite_and_traces(
    suite: Suite, traced: TracedCalls, tools: Mapping[str, JsonObject], *, to_freeze: bool
) -> Iterator[StoredCall]:
    """The distinct calls of the traces, and those of the suite that no trace has an answer to."""
    assessor, recorded = Assessor(tools), traced.distinct()
    frozen = {call_id(outcome.call.key): outcome for outcome in suite.calls}
    untraced = {id: outcome for id, outcome in frozen.items() if id not in traced.successes}

    # The write itself says more than its blanked copy.
    writes = {outcome.call.name for outcome in untraced.values() if outcome.call.is_blanked} & tools.keys()
    vocabularies = {name: vocabulary_of(tools[name].get("inputSchema")) for name in writes}
    for stored in examined(call for call in recorded if call.name in writes and not call.failed):
        untraced.pop(call_id(blanked(stored.read().call, vocabularies[stored.name]).key), None)

    for stored in recorded:
        if stored.id in frozen and not (stored.failed or to_freeze):
            yield StoredCall.of(reference_from(frozen[stored.id], stored.read(), assessor))
        elif stored.id not in untraced:
            yield stored
    for id, outcome in untraced.items():
        yield StoredCall.of(replace(outcome, doubt="failed-too") if id in traced.failures else outcome)


def build_corpus(
    releases: list[RecordedRelease],
    suite: Suite | None,
    other_releases: int,
    *,
    to_freeze: bool = False,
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
    traced = TracedCalls(runs, tools)
    calls = list(_in_suite_and_traces(suite, traced, tools, to_freeze=to_freeze)) if suite else traced.distinct()
    frozen = (outcome.call for outcome in (suite.calls if suite else ()))
    untraced = [call for call in frozen if call_id(call.key) not in traced.successes and not (call.is_blanked and runs)]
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
        calls=calls,
        every_recording=traced.every_recording,
        recorded=len(traced.lines) + len(untraced),
        other_releases=other_releases,
        stray_output="" if has_stray_output else None,
        volatile=frozenset().union(*map(_volatile, releases), suite.volatile if suite else ()),
        since=suite.since if suite else runs[0].at,
        remarks=[*_damage(runs), *(suite.remarks if suite else ()), *(_left_out(suite) if suite and not runs else ())],
    )
