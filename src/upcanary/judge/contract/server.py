"""The rules on a server as a whole: its handshake, its listings, and how it lasts through a run."""

from collections.abc import Iterator
from dataclasses import replace

from upcanary.classify.error_causes import outside_cause
from upcanary.classify.error_kinds import error_kind
from upcanary.judge import rules
from upcanary.model.reports import Finding
from upcanary.model.runs import Noise, Offer, Run
from upcanary.model.servers import APPROVED_KINDS, NOUNS, Contract
from upcanary.support.words import count, first_of


def _handshake(name: str, offer: Offer, calls: int) -> Iterator[Finding]:
    opening = offer.opening
    if offer.refusal is not None:
        client = f"your client {opening.client.get('name', '')}".rstrip()
        message = f"it refuses revision {opening.revision}, which {client} speaks"
        yield rules.HANDSHAKE_REFUSED.finding(name, message, state=opening.revision, now=offer.refusal, calls=calls)
    if now := offer.lowered_revision:
        was = opening.agreed or opening.revision
        yield rules.REVISION_LOWERED.finding(name, f"it speaks revision {now}, where it spoke {was}", state=[was, now])


def _manners(name: str, old: Run, offer: Offer, noise: Noise) -> Iterator[Finding]:
    """Each counts only if the old release was seen not to do it, at every start."""
    had = [run.offer_to(offer.opening) for run in (old, noise.old_again) if run and run.offers]
    if offer.speaks_first and {before.speaks_first for before in had} == {False}:
        yield rules.MESSAGE_BEFORE_HANDSHAKE.finding(name, "it sends a message before its answer to initialize")
    if offer.has_session and {before.has_session for before in had} == {False}:
        yield rules.SESSION_NOW_NEEDED.finding(name, "it opens a session, and the old release needed none")


def failed_listings(old: Contract, offer: Offer) -> dict[str, str]:
    """The error of each listing that had items before."""
    return {kind: error for kind, error in offer.listing_errors.items() if old.listings.get(kind)}


def _listings(name: str, old: Run, offer: Offer, noise: Noise) -> Iterator[Finding]:
    had = old.offer_to(offer.opening)
    for kind, error in failed_listings(had.contract, offer).items():
        if not is_blameless(error, noise):
            message = f"listing the {NOUNS[kind]}s returns an error, so clients see none"
            yield rules.LISTING_FAILS.finding(name, message, path=kind, now=error)
    if had.paged is not None and offer.paged:
        for kind in (offer.paged - had.paged).intersection(APPROVED_KINDS).intersection(had.contract.listings):
            yield rules.LISTING_PAGED.finding(name, f"the {NOUNS[kind]}s now come in pages", path=kind)


def is_blameless(said: str, noise: Noise) -> bool:
    """Whether a failure's cause lies outside. Where the old release has just worked, only a rate limit does."""
    cause = outside_cause(said, {})
    return cause is not None and (cause == "rate-limit" or noise.recording is None or noise.is_same_release)


def _endurance(name: str, old: Run, new: Run, noise: Noise) -> Iterator[Finding]:
    if new.lifespans and new.mishap and not (old.lifespans or noise.is_same_release):
        message = f"the server dies again and again, after {count(max(new.lifespans), 'call')} at most"
        yield rules.SERVER_KEEPS_DYING.finding(name, message, now=new.mishap.said)
    elif mishap := new.mishap:
        what = {"died": "died", "timed-out": "hung"}.get(mishap.ending, "began to fail")
        message = f"the server {what} during the run, and no call does that on its own"
        found = rules.SERVER_UNSTABLE.finding(name, message, state=mishap.ending, now=mishap.said)
        yield found.inherited(", as the old version does") if old.mishap else found


def _damage(name: str, old: Run, new: Run, again: Run) -> Iterator[Finding]:
    """A call that fails on the candidate too has a finding of its own."""
    rule = rules.OLD_RELEASE_DAMAGED
    if again.failed_to_start and outside_cause(again.problem, {}) not in ("rate-limit", "unreachable"):
        yield rule.finding(
            name, "the old release started before the candidate ran, and no longer does", now=again.problem
        )
    for key, later in again.answers.items():
        sides = (*old.answers[key].tries, *([new.answers[key].answer] if key in new.answers else ()))
        fails_since = all(each.failed for each in later.tries) and not any(each.failed for each in sides)
        if fails_since and later.answer.error not in ("rate-limit", "unreachable"):
            said, message = later.answer.said, "the old release answered before the candidate ran, and now fails"
            yield rule.finding(later.call.name, message, state=error_kind(said, later.call.params))


def server_findings(name: str, old: Run, new: Run, noise: Noise) -> Iterator[Finding]:
    if new.failed_to_start and noise.recording and not is_blameless(new.problem, noise) and not noise.is_same_release:
        message = "it does not start, and the old release does"
        state = error_kind(new.problem.rpartition("\n")[2], {})
        yield rules.START_FAILS.finding(name, message, state=state, now=new.problem, calls=len(old.answers))
    for offer in new.offers:
        yield from _handshake(name, offer, sum(call.opening == offer.opening for call, _ in new.skipped.values()))
        yield from _listings(name, old, offer, noise)
        yield from () if noise.is_same_release else _manners(name, old, offer, noise)
    if new.stray_output is not None:
        found = rules.STRAY_STDOUT.finding(
            name, "it prints something other than JSON-RPC on stdout", now=new.stray_output
        )
        yield found if old.stray_output is None else replace(found, now="").inherited(", as the old version does")
    yield from _endurance(name, old, new, noise)
    got_writes = any(offer.got_writes for offer in new.offers)
    yield from _damage(name, old, new, noise.old_again) if noise.old_again and not got_writes else ()
    if files := sorted(set(new.rewritten).difference(old.rewritten)):
        found = rules.FILES_REWRITTEN.finding(
            name, f"it rewrites {first_of(files, 10)}; the check undid that", state=files
        )
        is_its_own = noise.recording and not noise.is_same_release and not got_writes
        yield found if is_its_own else replace(found, level="note")
