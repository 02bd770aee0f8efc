"""The rules on a server as a whole: its handshake, its listings, and how it lasts through a run."""

from collections.abc import Iterator
from dataclasses import replace

from upcanary.classify.errors import outside_cause
from upcanary.judge import rules
from upcanary.model.observations import Observation, Offer
from upcanary.model.reports import Finding
from upcanary.model.servers import NOUNS, Contract


def _handshake(name: str, offer: Offer, calls: int) -> Iterator[Finding]:
    opening = offer.opening
    if offer.refusal is not None:
        client = f"your client {opening.client.get('name', '')}".rstrip()
        message = f"it refuses revision {opening.revision}, which {client} speaks"
        yield rules.HANDSHAKE_REFUSED.finding(name, message, state=opening.revision, now=offer.refusal, calls=calls)
    if now := offer.lowered_revision:
        was = opening.agreed or opening.revision
        yield rules.REVISION_LOWERED.finding(name, f"it speaks revision {now}, where it spoke {was}", state=[was, now])


def failed_listings(old: Contract, offer: Offer) -> dict[str, str]:
    """The error of each listing that had items before."""
    return {kind: error for kind, error in offer.listing_errors.items() if old.listings.get(kind)}


def server_findings(name: str, old: Observation, new: Observation) -> Iterator[Finding]:
    for offer in new.offers:
        yield from _handshake(name, offer, sum(call.opening == offer.opening for call, _ in new.skipped.values()))
        for kind, error in failed_listings(old.contract, offer).items():
            if not outside_cause(error, {}):
                message = f"listing the {NOUNS[kind]}s returns an error, so clients see none"
                yield rules.LISTING_FAILS.finding(name, message, path=kind, now=error)
    if new.stray_output is not None:
        found = rules.STRAY_STDOUT.finding(
            name, "it prints something other than JSON-RPC on stdout", now=new.stray_output
        )
        yield found if old.stray_output is None else replace(found, now="").lowered("note", ", as the old version does")
    if mishap := new.mishap:
        what = {"died": "died", "timed-out": "hung"}.get(mishap.ending, "began to fail")
        message = f"the server {what} during the run, and no call does that on its own"
        yield rules.SERVER_UNSTABLE.finding(name, message, state=mishap.ending, now=mishap.said)
