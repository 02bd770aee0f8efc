"""Cuts what clients were shown down to what a replay needs."""

from collections.abc import Collection
from dataclasses import replace

from upcanary.model.runs import Corpus, Offer
from upcanary.model.servers import NAME_KEYS, OTHER_RESOURCES, Contract, Opening, Withheld, bare_resource, identity
from upcanary.store.later_patterns import SHORTENED, LaterPatterns
from upcanary.store.withholding import WorkingCopy, signal_labels
from upcanary.support.json_values import JsonObject, strings


def left_out(corpus: Corpus, patterns: LaterPatterns) -> dict[tuple[str, str], JsonObject]:
    """By kind and name, the definitions that cannot be committed without what a pattern matches."""
    return {
        (kind, name): item
        for contract in (offer.contract for offer in corpus.offers)
        for kind in contract.listings.keys() - {"resources"}
        for name, item in contract.named(kind).items()
        if patterns.match_a_name(item)
    }


def bare_opening(opening: Opening, patterns: LaterPatterns, used_words: Collection[str]) -> Opening:
    """A server may work below any of the roots, so their URIs stay. A root's name does only if a call gives it."""
    roots = []
    for root in (root for root in opening.roots if isinstance(root, dict)):
        name = {"name": root["name"] if str(root["name"]) in used_words else "root"} if "name" in root else {}
        roots.append({"uri": patterns.definition(root.get("uri"))} | name)
    client = {key: patterns.definition(value) for key, value in identity(opening.client).items()}
    capabilities = {
        key: value for key, value in opening.capabilities.items() if not patterns.match_a_name({key: value})
    }
    return replace(opening, client=client, capabilities=patterns.definition(capabilities), roots=roots)


def has_hidden_root(opening: Opening, patterns: LaterPatterns) -> bool:
    return bool(patterns.found_in(str(root.get("uri")) for root in opening.roots if isinstance(root, dict)))


def withheld_of(corpus: Corpus, checkout: WorkingCopy) -> Withheld:
    """Hashes that an earlier freeze made stay, unless the patterns have changed and they can be made again."""
    contract, fresh = corpus.contract, checkout.nothing_withheld()
    old = contract.withheld or fresh
    has_command = not corpus.target.endswith(SHORTENED)
    withheld = (
        replace(fresh, names=old.names, listing_signals=old.listing_signals) if has_command and old.is_outdated else old
    )
    if has_command:
        withheld = replace(withheld, commands=withheld.commands | {fresh.hash_command(corpus.target)})
    if text := contract.instructions:
        withheld = replace(
            withheld,
            instructions=withheld.instructions | {fresh.hash_text(text)},
            instruction_signals=withheld.instruction_signals | signal_labels([text]),
        )
    hidden = left_out(corpus, checkout.patterns)
    listed = {name for each in corpus.offers for kind in NAME_KEYS for name in each.contract.named(kind)}
    still_out = withheld.names.difference(map(fresh.hash_name, listed)) if withheld.names else withheld.names
    signals = signal_labels([*hidden.values(), *contract.listings.get("resources", ())])
    return replace(
        withheld,
        names=still_out | {fresh.hash_name(name) for _, name in hidden},
        listing_signals=withheld.listing_signals | signals,
    )


def bare_contract(offer: Offer, patterns: LaterPatterns, reads: Collection[str]) -> Contract:
    """Without instructions that say anything, and with only the resources that are among `reads`."""
    contract, listings = offer.contract, {}
    for kind, items in contract.listings.items():
        if kind == "resources":
            read = [bare_resource(item) for uri, item in contract.named(kind).items() if uri in reads]
            listings[kind] = [*read, {"uri": OTHER_RESOURCES}] if items else []
        else:
            listings[kind] = [item for item in items if not patterns.match_a_name(item)]
    server = {} if patterns.found_in(strings([*identity(contract.server).values()])) else contract.server
    return Contract(server, "" if contract.instructions == "" else None, listings)
