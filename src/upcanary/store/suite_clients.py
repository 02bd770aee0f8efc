"""Reads which clients a suite has, what each is shown, and which calls are its own."""

from dataclasses import replace

from upcanary.model.calls import Outcome
from upcanary.model.runs import Offer
from upcanary.model.servers import NAME_KEYS, Contract
from upcanary.store.call_lines import from_suite
from upcanary.store.old_formats import MERGE_REMEDY
from upcanary.store.suite_lines import SuiteLines
from upcanary.store.traces import parse_opening
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject


def listings_in(lines: SuiteLines) -> dict[str, list[JsonObject]]:
    """Every definition. Of those with one name, one is kept, unless each has a place of its own."""
    listings: dict[str, dict[object, JsonObject]] = {kind: {} for kind in sorted(lines.union("suite", "listed"))}
    for line in lines.in_order("definition"):
        with lines.reading(line):
            kind, item = line["kind"], {**line["definition"]}
            listings.setdefault(kind, {})[line.get("place", str(item.get(NAME_KEYS[kind])))] = item
    return {kind: [*items.values()] for kind, items in listings.items()}


def _shown(line: JsonObject, common: Contract, by_id: dict[str, JsonObject]) -> Contract:
    listings = {kind: items for kind, items in common.listings.items() if kind != "tools"}
    if "tools" in line:
        by_name = common.named("tools")  # the other side of a merge may have changed a definition
        shown = (by_id.get(id) or by_name.get(id.rpartition("#")[0]) for id in line["tools"])
        listings["tools"] = [tool for tool in shown if tool]
    return replace(common, listings=listings)


class Clients:
    def __init__(self, lines: SuiteLines, common: Contract, main: str) -> None:
        self._lines = lines
        by_id = {str(line["id"]): line["definition"] for line in lines["definition"] if "id" in line}
        self._offers: dict[bytes, Offer] = {}
        self._keys: dict[str, bytes] = {}
        for line in sorted(lines.in_order("opening"), key=lambda line: line["id"] != main):
            with lines.reading(line):
                offer = Offer(parse_opening(line), _shown(line, common, by_id))
                key = self._keys.setdefault(str(line["id"]), offer.opening.key)
                known = self._offers.setdefault(key, offer)
                if offer.contract.named("tools").keys() > known.contract.named("tools").keys():
                    self._offers[key] = offer

    @property
    def offers(self) -> list[Offer]:
        """The main one is first."""
        return [*self._offers.values()]

    def calls(self, version: str) -> list[Outcome]:
        """Each once, with the shape of this release if a line has it."""
        calls: dict[bytes, Outcome] = {}
        for line in self._lines.in_order("call"):
            with self._lines.reading(line):
                if (client := str(line["client"])) not in self._keys:
                    cause = f"a call belongs to the client {client}, whose opening is missing, as after a merge"
                    raise UsageError(f"{self._lines.path}: {cause}. {MERGE_REMEDY}")
                observed = from_suite(line, self._offers[self._keys[client]].opening, version)
                known = calls.setdefault(observed.call.key, observed)
                if known.doubt == "carried" != observed.doubt:
                    calls[observed.call.key] = observed
        return [calls[key] for key in sorted(calls)]
