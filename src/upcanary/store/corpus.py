"""Puts a corpus together from the traces of one release, a suite, or both."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from upcanary.answers.reading import AnswerReader
from upcanary.model.calls import Observed
from upcanary.model.observations import Corpus, Offer
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Contract, Opening
from upcanary.packages.naming import version_of
from upcanary.schemas.hashes import hashes
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.store import flock, layout
from upcanary.store.call_index import CallIndex
from upcanary.store.suites import Suite
from upcanary.store.traces import Release, Run, calls_of
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded, UsageError


def _stored_contract(run: Run, kind: str, digest: str) -> Any:
    path = layout.contract_file(run.path.parent, digest)
    try:
        content = codec.loads(path.read_bytes(), nesting_checked=False)
    except (OSError, ValueError, LimitExceeded):
        content = None
    is_listing = type(content) is list and all(type(item) is dict for item in content)
    if not (type(content) is str if kind == "instructions" else is_listing):
        raise UsageError(
            f"{path}, which holds the {kind} of {run.path.name}, is missing or damaged. Restore it, or delete it and "
            "use that version of the server through the recorder once more."
        )
    if other := {"resources": "uriTemplate", "resourceTemplates": "uri"}.get(kind):
        # In traces of version 0.1, a resource and a template that differed only in this key share one file.
        name = NAME_KEYS[kind]
        return [{name if key == other and name not in item else key: item[key] for key in item} for item in content]
    return content


def contract_of(release: Release) -> Contract:
    parts = {kind: _stored_contract(release.runs[0], kind, digest) for kind, digest in release.digests.items()}
    for offers in (run.offers for run in release.runs if run.offers is not None):
        parts = {kind: [] for kind in NAME_KEYS if kind not in offers} | parts
    return Contract(release.server, parts.pop("instructions", None), parts)


def _volatile(release: Release) -> frozenset[str]:
    """The names whose definitions were not the same in every listing of a run."""
    names: set[str] = set()
    changing = {(kind, *digests) for run in release.runs for kind, digests in run.contracts.items() if digests[1:]}
    for kind, *digests in changing:
        if kind in APPROVED_KINDS:
            listings = [
                {
                    (str(item.get(NAME_KEYS[kind])), *hashes(kind, item).values())
                    for item in _stored_contract(release.runs[0], kind, digest)
                }
                for digest in digests
            ]
            names.update(name for name, *_ in set.union(*listings) - set.intersection(*listings))
    return frozenset(names)


def listing_run(release: Release) -> Run:
    """The newest run that saw the release's tools."""
    return next((run for run in reversed(release.runs) if "tools" in run.contracts), release.runs[-1])


def _damage(runs: list[Run]) -> Iterator[str]:
    for run in runs:
        if run.damaged_lines and not flock.is_being_written(run.path):
            count = len(run.damaged_lines)
            more = f" and {count - 1} more" if count > 1 else ""
            yield f"{run.path.name}: line {min(run.damaged_lines)}{more} is torn or damaged, and was left out."


def build_corpus(releases: list[Release], suite: Suite | None, other_releases: int) -> Corpus:
    """`releases` holds the one to use. With a suite it holds those that the suite is of, which may be none."""
    contracts = [*([suite.contract] if suite else []), *map(contract_of, releases)]
    listings = {kind: items for contract in reversed(contracts) for kind, items in contract.listings.items()}
    contract = replace(contracts[0], listings=listings)
    tools = contract.named("tools")
    runs, reader = [run for release in releases for run in release.runs], AnswerReader(tools)
    index = CallIndex(runs, reader)
    frozen = [each for each in suite.calls if not index.has_success(each.call)] if suite else []

    openings: dict[bytes, Opening] = {}
    for opening in suite.openings if suite else [listing_run(releases[0]).opening]:
        openings.setdefault(opening.key, opening)
    for run in (run for run in reversed(runs) if run.calls):
        run.opening = openings.setdefault(run.opening.key, run.opening)

    def calls() -> Iterator[Observed]:
        waiting = {each.call.key: each for each in frozen}
        names = {each.call.name for each in frozen if each.call.is_blanked}
        vocabularies = {name: vocabulary_of(tools[name].get("inputSchema")) for name in names & tools.keys()}
        for observed in index:
            call, failed = observed.call, observed.answer.failed
            if call.name in vocabularies and not failed:  # the write itself says more than its blanked copy
                waiting.pop(blanked(call, vocabularies[call.name]).key, None)
            if not failed or call.key not in waiting:
                yield observed
        for each in waiting.values():
            yield replace(each, doubt="failed-too") if index.has_failure(each.call) else each

    target = suite.target if suite else releases[0].target
    has_stray_output = any(run.stray_stdout for run in runs) or (suite and suite.stray_stdout)
    return Corpus(
        source=" and ".join([*(["the suite"] if suite else []), *(f"release {release.id}" for release in releases)]),
        target=target,
        version=version_of(contract.server, target),
        offers=[Offer(opening, contract) for opening in openings.values()],
        calls=calls,
        every_recording=lambda: (observed for run in runs if run.calls for _, observed in calls_of(run, reader)),
        recorded=index.recorded + sum(not (each.call.is_blanked and runs) for each in frozen),
        other_releases=other_releases,
        stray_output="" if has_stray_output else None,
        volatile=frozenset().union(*map(_volatile, releases), suite.volatile if suite else ()),
        since=suite.since if suite else runs[0].at,
        remarks=list(_damage(runs)),
    )
