"""Keeps what only teammates are shown when a suite moves to the release that was recorded here."""

from contextlib import suppress
from dataclasses import replace

from upcanary.install.naming import spec_in
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.store.releases import RecordedRelease
from upcanary.store.suites import Suite
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject


def _tools(offer: Offer) -> dict[str, JsonObject]:
    return offer.contract.named("tools")


def _with_tools(offer: Offer, tools: dict[str, JsonObject]) -> Offer:
    listings = offer.contract.listings | {"tools": [*tools.values()]}
    return replace(offer, contract=replace(offer.contract, listings=listings)) if tools != _tools(offer) else offer


def _once_shown_here(old: Suite, releases: list[RecordedRelease], main: Offer, is_upgrade: bool) -> set[str]:
    """The tools whose absence from this machine's listing means that they are gone."""
    names: set[str] = set()
    for release in releases:
        for opening in {run.opening.audience: run.opening for run in release.runs}.values():
            with suppress(UsageError):  # a damaged listing of a release that is not being frozen
                names.update(_tools(release.offer_to(opening)))
    if is_upgrade:
        own = [offer for offer in old.offers if offer.opening.audience == main.opening.audience]
        if own or any(offer.opening.capabilities == main.opening.capabilities for offer in old.offers):
            names |= set.intersection(*(set(_tools(offer)) for offer in own or old.offers))
    return names


def with_teammates(corpus: Corpus, old: Suite, releases: list[RecordedRelease], is_upgrade: bool) -> Corpus:
    main, tools = corpus.offers[0], corpus.tools
    gone = (
        _once_shown_here(old, releases, main, is_upgrade) - tools.keys() if "tools" in main.contract.listings else set()
    )
    before = next((_tools(offer) for offer in old.offers if offer.opening.audience == main.opening.audience), {})
    spec = spec_in(corpus.target)
    is_same_code = not is_upgrade and (not spec.floating if spec else bool(corpus.origin.version))
    called = {each.call.name for each in old.calls} - gone
    offers = {offer.opening.key: offer for offer in corpus.offers}
    for theirs in old.offers:
        key, audience, shown = theirs.opening.key, theirs.opening.audience, _tools(theirs)
        if twin := offers.get(key) or next((each for each in corpus.offers if each.opening.audience == audience), None):
            # The same code shows the same client more under another account or with other options.
            more = {name: shown[name] for name in sorted(called & shown.keys() - tools.keys()) if is_same_code}
            offers[key] = _with_tools(offers.get(key) or replace(twin, opening=theirs.opening), _tools(twin) | more)
        else:
            kept = {
                name: tools.get(name, tool) if before.get(name, tool if is_upgrade else None) == tool else tool
                for name, tool in shown.items()
                if name not in gone
            }
            offers[key] = _with_tools(theirs, kept)
    return replace(corpus, offers=[*offers.values()])


def offered_by(live: Run, old: Corpus) -> Corpus:
    """`old` with the contracts of a new release, and without the calls to tools that are gone.

    A client with no call to send was never opened, so it keeps the tools that no opened client had.
    """
    had = {name for offer in live.offers for name in _tools(old.offer_to(offer.opening))}
    lost, now, offers = had - live.tools.keys(), live.tools, []
    for theirs in old.offers:
        offer = replace(live.offer_to(theirs.opening), opening=theirs.opening)
        if all(each.opening.key != theirs.opening.key for each in live.offers):
            kept = {name: now.get(name, tool) for name, tool in _tools(theirs).items() if name not in lost}
            offer = _with_tools(offer, kept)
        offers.append(offer)
    gone = old.tools.keys() - Run(offers=offers).tools.keys()
    calls = [stored for stored in old.calls if stored.method != "tools/call" or stored.name not in gone]
    return replace(old, offers=offers, calls=calls)
