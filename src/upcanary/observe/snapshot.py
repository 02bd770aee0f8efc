"""What a live server shows now, in the form that the lock keeps."""

from contextlib import closing, suppress
from dataclasses import replace

from upcanary.answers import prompts
from upcanary.launch.launcher import Launch
from upcanary.model.calls import Call, Planned
from upcanary.model.servers import APPROVED_KINDS, Approval, Contract, Opening, Snapshot, Target, identity
from upcanary.observe.link import Link
from upcanary.observe.procedure import CONCURRENCY, Procedure
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import Incomplete, Problem
from upcanary.support.json_values import JsonObject, objects
from upcanary.support.words import shortened
from upcanary.wire.connection import Refused
from upcanary.wire.protocol import LEGACY_REVISION, LIST_METHODS, MODERN_REVISION, is_modern


def _needs_no_arguments(prompt: JsonObject) -> bool:
    return not any(each.get("required") for each in objects(prompt.get("arguments")))


def _snapshot(link: Link, redactor: Redactor) -> Snapshot:
    offer = link.offer()
    for kind, error in offer.listing_errors.items():
        if kind in ("tools", "prompts"):  # many servers offer resources and have no template listing
            raise Incomplete(f"{LIST_METHODS[kind]} failed: {shortened(error, 300)}")
    live, texts = offer.contract, {}
    names = [name for name, prompt in live.named("prompts").items() if _needs_no_arguments(prompt)]
    calls = [Planned(Call("prompts/get", name, {}, offer.opening)) for name in names]
    for name, *answers in zip(names, link.send(calls, CONCURRENCY), link.send(calls, CONCURRENCY), strict=True):
        if broken := next((each for each in answers if each and each.ending != "answered"), None):
            raise Incomplete(f"The server did not answer prompts/get. {broken.said}")
        if len(worked := [prompts.content_of(each.result) for each in answers if each and not each.failed]) == 2:
            texts[name] = redactor.definitions(worked)
    listings = {kind: live.listings[kind] for kind in APPROVED_KINDS}
    contract = Contract(identity(live.server), live.instructions, listings)
    return Snapshot(offer.opening, contract, texts, skills=link.skills(), apps=offer.apps or {})


def take_snapshot(target: Target, opening: Opening, procedure: Procedure, launch: Launch) -> Snapshot:
    """Looks without the opening's extensions, and with them. If the server refuses this era, it tries the other."""
    redactor = Redactor(target, procedure.patterns)

    def taken(opening: Opening) -> Snapshot:
        with launch(target) as launcher, closing(Link(launcher, opening, procedure, redactor)) as link:
            return _snapshot(link, redactor)

    def in_either_era(opening: Opening) -> Snapshot:
        with suppress(Refused):
            return taken(opening)
        other = LEGACY_REVISION if is_modern(opening.revision) else MODERN_REVISION
        return taken(replace(opening, revision=other, agreed=""))

    try:
        if opening != opening.without_extensions():
            with suppress(Refused):  # a server that serves only one kind of client has one view
                plain = in_either_era(opening.without_extensions())
                with suppress(Refused):
                    return replace(taken(replace(plain.opening, capabilities=opening.capabilities)), plain=plain)
                return plain
        return in_either_era(opening)
    except Problem as problem:
        raise Incomplete(redactor.shown(str(problem))) from None


def approval_from(live: Snapshot, target: str, redactor: Redactor) -> Approval:
    """A text that varies, or that holds a secret, is approved by its poisoning signals alone."""
    steady = {name: a for name, (a, b) in live.prompts.items() if a == b and not redactor.data(a)[1]}
    others = {name: prompts.signal_labels(a) for name, (a, _) in live.prompts.items() if name not in steady}
    plain = approval_from(live.plain, target, redactor) if live.plain else None
    return Approval(
        target, live.opening, live.contract, steady, others, plain=plain, skills=live.skills, apps=live.apps
    )
