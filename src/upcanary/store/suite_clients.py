"""Reads which clients a suite has, what each is shown, and which calls are its own."""

from collections.abc import Iterator
from dataclasses import replace

from upcanary.model.calls import Outcome
from upcanary.model.runs import Offer
from upcanary.model.servers import NAME_KEYS, Contract
from upcanary.store.call_lines import client_of, from_suite
from upcanary.store.suite_lines import SuiteLines
from upcanary.store.traces import parse_opening
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject

_REMEDY = "Take one side of the suite from git, freeze, and let the other teammate freeze on top of that."
_AMBIGUOUS = "a merge gave two clients the same number, so it is not known which calls are whose"


def listings_in(lines: SuiteLines) -> dict[str, list[JsonObject]]:
    """Every definition. Those of format 1 have no id, and were a whole listing, with any repeats that it had."""
    listings: dict[str, dict[object, JsonObject]] = {kind: {} for kind in sorted(lines.union("suite", "listed"))}
    is_first_format = all(header["format"] == 1 for header in lines["suite"])
    for place, line in enumerate(lines["definition"] if is_first_format else lines.in_order("definition")):
        with lines.reading(line):
            kind, item = line["kind"], {**line["definition"]}
            listings.setdefault(kind, {})[place if is_first_format else str(item.get(NAME_KEYS[kind]))] = item
    return {kind: [*items.values()] for kind, items in listings.items()}


def _shown(line: JsonObject, common: Contract, by_id: dict[str, JsonObject]) -> Contract:
    others = {kind: items for kind, items in common.listings.items() if kind != "tools"}
    if "id" not in line and "tools" in common.listings:
        hidden = set(map(str, line.get("hidden", ())))
        tools = [tool for tool in common.listings["tools"] if str(tool.get("name")) not in hidden]
    elif "tools" in line:
        by_name = common.named("tools")  # the other side of a merge may have changed a definition
        tools = [tool for id in line["tools"] if (tool := by_id.get(id) or by_name.get(id.rpartition("#")[0]))]
    else:
        return replace(common, listings=others)
    return replace(common, listings=others | {"tools": tools})


class Clients:
    def __init__(self, lines: SuiteLines, common: Contract, main: str | None) -> None:
        self._lines = lines
        by_id = {str(line["id"]): line["definition"] for line in lines["definition"] if "id" in line}
        named = sorted(
            (line for line in lines.in_order("opening") if "id" in line), key=lambda line: line["id"] != main
        )
        offers: dict[bytes, Offer] = {}
        self._keys: dict[str | int, bytes] = {}
        numbered: dict[bytes, None] = {}
        for line in (*named, *(line for line in lines["opening"] if "id" not in line)):
            with lines.reading(line):
                offer = Offer(parse_opening(line), _shown(line, common, by_id))
                key = offer.opening.key
                if "id" in line:
                    key = self._keys.setdefault(str(line["id"]), key)
                else:
                    numbered[key] = None
                known = offers.setdefault(key, offer)
                if offer.contract.named("tools").keys() > known.contract.named("tools").keys():
                    offers[key] = offer
        self._offers, self._numbered = offers, len(numbered)
        self._keys |= dict(enumerate(numbered or [next(iter(offers))]))

    @property
    def offers(self) -> list[Offer]:
        """The main one is first."""
        return [*self._offers.values()]

    def calls(self, version: str) -> list[Outcome]:
        """Each once, with the shape of this release if a line has it."""
        calls: dict[bytes, Outcome] = {}
        for line in self._lines.in_order("call"):
            with self._lines.reading(line):
                if (client := client_of(line)) not in self._keys:
                    cause = f"a call belongs to the client {client}, whose opening is missing, as after a merge"
                    raise UsageError(f"{self._lines.path}: {cause}. {_REMEDY}")
                observed = from_suite(line, self._offers[self._keys[client]].opening, version)
                known = calls.setdefault(observed.call.key, observed)
                if known.doubt == "carried" != observed.doubt:
                    calls[observed.call.key] = observed
        return [calls[key] for key in sorted(calls)]

    def remarks(self) -> Iterator[str]:
        """Format 1 numbers its clients, so the last one has no calls if two teammates each added one."""
        lines = self._lines
        used = {number for line in lines["call"] if isinstance(number := client_of(line), int)}
        if self._numbered < 2 or self._numbered - 1 in used or not used:
            return
        # A client whose calls were all writes, or were deleted by hand, has none either.
        if lines["suite"][1:] or (used != {0} and not any("outline" in line for line in lines["call"])):
            raise UsageError(f"{lines.path}: {_AMBIGUOUS}. {_REMEDY}")
        yield f"The suite's last client has no reads. If the suite was merged in git, {_AMBIGUOUS}. {_REMEDY}"
