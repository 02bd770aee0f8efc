"""Compares the contract that each client is offered with the one that it had."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from upcanary.judge import rules
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.extensions import app_changes
from upcanary.judge.contract.server import failed_listings
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.model.reports import Finding
from upcanary.model.runs import Offer, Run, Usage
from upcanary.model.servers import Contract
from upcanary.wire.protocol import is_modern


def _comparable(old: Contract, offer: Offer) -> Contract:
    """A listing that fails is one finding, not the removal of everything in it."""
    kept = {kind: old.listings[kind] for kind in failed_listings(old, offer)}
    return replace(offer.contract, listings=offer.contract.listings | kept)


def _pairs(old: Run, new: Run) -> Iterator[tuple[Contract, Contract]]:
    """Of a further client, only the tools count that it was or is shown otherwise than the first."""
    main = _comparable(old.contract, new.offers[0])
    yield old.contract, main
    first = old.contract.named("tools"), main.named("tools")
    for offer in (offer for offer in new.offers[1:] if offer.refusal is None):
        had = old.offer_to(offer.opening).contract
        sides = had.named("tools"), _comparable(had, offer).named("tools")
        own = {name for side, known in zip(sides, first, strict=True) for name in side if side[name] != known.get(name)}
        # A recording may hold only another client's listing, so what this one is shown beyond that is not new.
        was, now = (
            Contract(listings={"tools": [side[name] for name in sorted(own & side.keys() & sides[0].keys())]})
            for side in sides
        )
        yield was, now


class OfferChanges:
    def __init__(self, name: str, old: Run, new: Run, usage: Usage) -> None:
        self._new, self._usage, self._pairs = new, usage, list(_pairs(old, new))
        self._apps = old.offers[0].apps, new.offers[0].apps
        self._changes = [ContractChange(name, was, now, usage) for was, now in self._pairs]
        self.misfits: Counter[tuple[str, str]] = Counter()  # of the skipped calls, by subject and reason
        for call, skip in usage.worked_calls() if any(change.changes_inputs for change in self._changes) else ():
            fits = [change.still_fits(call) for change in self._changes]
            if not all(fits) and (skip := skip or new.skipped.get(call.key, (call, None))[1]):
                self.misfits[call.subject, skip.reason] += 1

    @property
    def problems(self) -> list[str]:
        uncompared = (each for change in self._changes for each in change.uncompared.items())
        return [f"A schema of {name} could not be compared: {why}." for name, why in uncompared]

    def findings(self, unreadable: Collection[str], volatile: Collection[str]) -> Iterator[Finding]:
        for found in (found for change in self._changes for found in change.findings(unreadable)):
            comes_and_goes = found.rule in (rules.TOOL_REMOVED, rules.TOOL_ADDED) and found.subject in volatile
            is_excused = comes_and_goes and not found.calls
            yield found.inherited("; it came and went in the old version too") if is_excused else found
        old_apps, new_apps = self._apps
        if old_apps is not None and new_apps:
            yield from app_changes(old_apps, new_apps)
        modern = is_modern(self._new.offers[0].opening.revision)
        for was, now in self._pairs:
            yield from invalid_definitions(was, was.comparable(now), is_modern=modern, over_http=self._new.is_remote)
        # With no recorded listing, a call that worked is the evidence that a tool was there.
        worked = self._usage.worked_tools
        for name in worked.keys() - self._new.tools.keys() if "tools" not in self._pairs[0][0].listings else ():
            yield rules.TOOL_REMOVED.finding(name, "the tool is no longer listed", calls=worked[name])
