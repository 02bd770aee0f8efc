"""Puts a corpus together from the traces of one release, a suite, or both."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from upcanary.model.calls import Call, Corpus
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Contract, Opening
from upcanary.schemas.hashes import hashes
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.store import flock, layout
from upcanary.store.call_index import CallIndex, call_of, key_of
from upcanary.store.suites import Suite
from upcanary.store.traces import Release, Run, call_lines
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


def opening_key(opening: Opening) -> bytes:
    """A client that has only updated itself opens in the same way."""
    return codec.dumps([opening.revision, opening.client.get("name"), opening.capabilities, opening.roots], sort=True)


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
    runs = [run for release in releases for run in release.runs]
    index = CallIndex(runs)
    frozen = [line for line in suite.calls if not index.has_success(line)] if suite else []
    openings: dict[bytes, Opening] = {}
    first = suite.openings if suite else [listing_run(releases[0]).opening]
    for opening in (*first, *(run.opening for run in reversed(runs) if run.calls)):
        openings.setdefault(opening_key(opening), opening)
    opening_of_run = {id(run): openings[opening_key(run.opening)] for run in runs if run.calls}

    contracts = [*([suite.contract] if suite else []), *map(contract_of, releases)]
    listings = {kind: items for contract in reversed(contracts) for kind, items in contract.listings.items()}
    contract = replace(contracts[0], listings=listings)

    def calls() -> Iterator[Call]:
        waiting = {key_of(line): line for line in frozen}
        outlined = {line.get("name") for line in frozen if "outline" in line}
        vocabularies = {
            name: vocabulary_of(tool.get("inputSchema"))
            for name, tool in contract.named("tools").items()
            if name in outlined
        }
        for run, line, failed_since in index.lines():
            call = call_of(line, opening_of_run[id(run)], failed_since)
            if call.name in vocabularies and not call.failed:  # the write itself says more than its outline
                params, marks = blanked(call.arguments, vocabularies[call.name])
                waiting.pop(key_of(line | {"params": params, "redacted": marks or None}), None)
            if not call.failed or key_of(line) not in waiting:
                yield call
        for line in waiting.values():
            failed_since = "failed_since" in line or index.has_failure(line)
            yield call_of(line, openings[opening_key(first[line.get("opening", 0)])], failed_since)

    def every_recording() -> Iterator[Call]:
        for run in (run for run in runs if run.calls):
            yield from (call_of(line, opening_of_run[id(run)], False) for _, line in call_lines(run))

    sources = [*(["the suite"] if suite else []), *(f"release {release.id}" for release in releases)]
    return Corpus(
        source=" and ".join(sources),
        target=suite.target if suite else releases[0].target,
        openings=tuple(openings.values()),
        contract=contract,
        calls=calls,
        every_recording=every_recording,
        recorded=index.recorded + sum("outline" not in line or not runs for line in frozen),
        other_releases=other_releases,
        stray_stdout=any(run.stray_stdout for run in runs) or bool(suite and suite.stray_stdout),
        volatile=frozenset().union(*map(_volatile, releases), suite.volatile if suite else ()),
        since=suite.since if suite else runs[0].at,
        remarks=list(_damage(runs)),
    )
