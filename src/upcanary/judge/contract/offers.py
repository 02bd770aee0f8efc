"""Compares the contract that each client is offered with the one that it had."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from upcanary.judge import rules
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.server import failed_listings
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.model.observations import Observation, Offer, Usage
from upcanary.model.reports import Finding
from upcanary.model.servers import Contract
from upcanary.wire.protocol import is_modern


def _comparable(old: Contract, offer: Offer) -> Contract:
    """A listing that fails is one finding, not the removal of everything in it."""
    kept = {kind: old.listings[kind] for kind in failed_listings(old, offer)}
    return replace(offer.contract, listings=offer.contract.listings | kept)


class OfferChanges:
    def __init__(self, name: str, old: Observation, new: Observation, usage: Usage) -> None:
        self._old, self._new, self._usage = old, new, usage
        self._main = _comparable(old.contract, new.offers[0])
        self._changes = [ContractChange(name, old.contract, self._main, usage)]
        # Of a further client, only the tools count that it is shown otherwise than the first.
        tools = self._main.named("tools")
        for offer in new.offers[1:]:
            own = [tool for key, tool in offer.contract.named("tools").items() if tool != tools.get(key, tool)]
            was = [old.contract.named("tools").get(tool["name"], tool) for tool in own]
            self._changes.append(
                ContractChange(name, Contract(listings={"tools": was}), Contract(listings={"tools": own}), usage)
            )
        self.misfits: Counter[tuple[str, str]] = Counter()  # of the skipped calls, by subject and reason
        for call, skip in usage.worked_calls() if any(change.changes_inputs for change in self._changes) else ():
            fits = [change.still_fits(call) for change in self._changes]
            if not all(fits) and (skip := skip or new.skipped.get(call.key, (call, None))[1]):
                self.misfits[call.subject, skip.reason] += 1

    def findings(self, unreadable: Collection[str], volatile: Collection[str]) -> Iterator[Finding]:
        old, new, worked = self._old.contract, self._main, self._usage.worked_tools
        for found in (found for change in self._changes for found in change.findings(unreadable)):
            comes_and_goes = found.rule in (rules.TOOL_REMOVED, rules.TOOL_ADDED) and found.subject in volatile
            is_excused = comes_and_goes and not found.calls
            yield found.lowered("note", "; it came and went in the old version too") if is_excused else found
        modern = is_modern(self._new.offers[0].opening.revision)
        yield from invalid_definitions(old, new, is_modern=modern, over_http=self._new.is_remote)
        # With no recorded listing, a call that worked is the evidence that a tool was there.
        for name in worked.keys() - new.named("tools").keys() if "tools" not in old.listings else ():
            yield rules.TOOL_REMOVED.finding(name, "the tool is no longer listed", calls=worked[name])
