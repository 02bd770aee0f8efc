"""The committed suite: one line for each client, definition and call. No line depends on where the others are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.install.naming import version_of
from upcanary.model.calls import Outcome
from upcanary.model.runs import Offer
from upcanary.model.servers import NAME_KEYS, Contract, Opening, Origin, Withheld, identity
from upcanary.redaction.redactor import MASK
from upcanary.store import layout
from upcanary.store.call_lines import suite_line
from upcanary.store.old_formats import convert_suite
from upcanary.store.releases import RecordedRelease
from upcanary.store.suite_clients import Clients, listings_in
from upcanary.store.suite_lines import FORMAT, SuiteLines
from upcanary.store.traces import parse_origin
from upcanary.store.withholding import WorkingCopy, short_command
from upcanary.support import codec, files
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject


@dataclass
class Suite:
    """What replay needs of one release, without the values of its answers."""

    checkout: WorkingCopy
    target: str  # shortened, since format 2
    since: float
    origin: Origin
    offers: list[Offer]  # the main one is first
    calls: list[Outcome]
    stray_stdout: bool = False
    volatile: frozenset[str] = frozenset()
    remarks: Sequence[str] = ()
    excluded: frozenset[str] = frozenset()  # the patterns of freeze's options, which hold for later freezes too
    included: frozenset[str] = frozenset()

    @property
    def contract(self) -> Contract:
        return self.offers[0].contract

    @property
    def version(self) -> str:
        return version_of(self.contract.server, self.target, self.origin)

    def _is_started_by(self, target: str) -> bool:
        if target == self.target or not (withheld := self.contract.withheld):
            return target == self.target
        is_newly_masked = withheld.is_outdated and MASK in target and short_command(target) == self.target
        return is_newly_masked or withheld.hash_command(target) in withheld.commands

    def is_of(self, release: RecordedRelease) -> bool:
        return (
            self._is_started_by(release.target)
            and release.is_started_as(release.target, self.contract.server, self.origin)
            and release.may_offer(self.offers[0])
        )

    def opened_as(self, traced: Sequence[Opening]) -> "Suite":
        """With what was left out of each client's opening, where one of these has it."""
        by_key = {each.key: each for each in traced}
        by_id = {self.checkout.client_id(each): each for each in by_key.values()}
        openings = {}
        for own in (offer.opening for offer in self.offers):
            whole = own if own.key in by_key else by_id.get(self.checkout.client_id(own), own)
            client = whole.client | {key: value for key, value in own.client.items() if key != "name"}
            openings[own.key] = replace(whole, client=client, agreed=own.agreed)
        offers = [replace(offer, opening=openings[offer.opening.key]) for offer in self.offers]
        calls = [replace(each, call=replace(each.call, opening=openings[each.call.opening.key])) for each in self.calls]
        return replace(self, offers=offers, calls=calls)


def _header(suite: Suite, withheld: Withheld) -> JsonObject:
    main = suite.offers[0]
    header: JsonObject = {
        "type": "suite",
        "format": FORMAT,
        "target": suite.target,
        "commands": sorted(withheld.commands),
        "server": identity(main.contract.server),
        "since": int(suite.since),
        "client": suite.checkout.client_id(main.opening),
        "listed": sorted(main.contract.listings),
        "stray_stdout": suite.stray_stdout,
        "volatile": sorted(suite.volatile),
    }
    header |= {"origin": vars(suite.origin)} if suite.origin != Origin() else {}
    header |= {"excluded": sorted(suite.excluded)} if suite.excluded else {}
    header |= {"included": sorted(suite.included)} if suite.included else {}
    header |= {"patterns": withheld.patterns} if withheld.patterns else {}
    return header if main.paged is None else header | {"paged": sorted(main.paged)}


def _head(suite: Suite) -> Iterator[JsonObject]:
    contract, checkout = suite.contract, suite.checkout
    withheld = contract.withheld or checkout.nothing_withheld()
    yield _header(suite, withheld)
    tools: dict[str, JsonObject] = {}
    for offer in suite.offers:
        shown = [(f"{t.get('name')}#{checkout.hash(t)[:6]}", t) for t in offer.contract.listings.get("tools", ())]
        tools = dict(shown) | tools
        ids = sorted((id for id, _ in shown), key=lambda id: id.rpartition("#")[0])
        line = {"type": "opening", "id": checkout.client_id(offer.opening)} | vars(offer.opening)
        yield line | {"tools": ids} if "tools" in offer.contract.listings else line
    if contract.instructions is not None:
        yield {"type": "instructions", "text": contract.instructions}
    elif withheld.instructions:
        yield {
            "type": "instructions",
            "hashes": sorted(withheld.instructions),
            "signals": sorted(withheld.instruction_signals),
        }
    if withheld.names or withheld.listing_signals:
        yield {"type": "withheld", "names": sorted(withheld.names), "signals": sorted(withheld.listing_signals)}
    for kind in sorted(contract.listings.keys() - {"tools"}):
        for _, item in sorted(contract.named(kind).items()):
            yield {"type": "definition", "kind": kind, "definition": item}
    yield from ({"type": "definition", "kind": "tools", "id": id, "definition": tools[id]} for id in sorted(tools))


def lines_of(suite: Suite) -> list[str]:
    """As they are committed."""
    checkout, version = suite.checkout, suite.version
    ids = {offer.opening.key: checkout.client_id(offer.opening) for offer in suite.offers}

    def committed(line: bytes) -> str:
        return codec.reviewable(checkout.anchors.contracted(line).decode())

    calls = (suite_line(each, ids[each.call.opening.key], version) for each in suite.calls)
    return [*(committed(codec.dumps(line)) for line in _head(suite)), *sorted(set(map(committed, calls)))]


def _start(lines: SuiteLines, header: JsonObject, checkout: WorkingCopy) -> Suite:
    with lines.reading(header):
        if not set(header["listed"]) <= NAME_KEYS.keys():
            raise ValueError("an unknown kind of listing")
        contract = checkout.patterns.contract(Contract({**header["server"]}))
        target, offers = checkout.patterns.command(str(header["target"])), [Offer(Opening("", {}, {}), contract)]
        return Suite(checkout, target, int(header["since"]), parse_origin(header), offers, [])


def _withheld(lines: SuiteLines, checkout: WorkingCopy) -> Withheld | None:
    if not (patterns := {str(header.get("patterns", "")) for header in lines["suite"] if header["format"] != 1}):
        return None
    return replace(
        checkout.nothing_withheld(),
        commands=lines.union("suite", "commands"),
        instructions=lines.union("instructions", "hashes"),
        instruction_signals=lines.union("instructions", "signals"),
        names=lines.union("withheld", "names"),
        listing_signals=lines.union("withheld", "signals"),
        patterns=min(patterns - {checkout.patterns.id}, default=checkout.patterns.id),
        is_outdated=patterns != {checkout.patterns.id},
    )


def read_suite(store: Path, name: str) -> Suite | None:
    path = layout.suite_file(store, name)
    return suite_from(files.read_text(path), store, name) if path.exists() else None


def suite_from(text: str, store: Path, name: str) -> Suite:
    path, checkout = layout.suite_file(store, name), WorkingCopy(store)
    lines = SuiteLines(path, text, checkout.anchors)
    remarks = convert_suite(lines)
    starts = [(_start(lines, header, checkout), header) for header in lines.in_order("suite")]
    suite, header = min(starts, key=lambda start: (-start[1]["format"], start[0].since))
    if len(versions := {each.version for each, _ in starts}) > 1:
        raise UsageError(
            f"{path}: a merge has joined the suites of two releases, {' and '.join(sorted(versions))}. Take the newer "
            "one from git, and let the other teammate freeze on top of that."
        )
    instructions = next((str(line["text"]) for line in lines.in_order("instructions") if "text" in line), None)
    common = Contract(suite.contract.server, instructions, listings_in(lines), _withheld(lines, checkout))
    clients = Clients(lines, common, header["client"])
    paged = lines.union("suite", "paged") if "paged" in header else None
    return replace(
        suite,
        offers=[Offer(each.opening, checkout.patterns.contract(each.contract), paged=paged) for each in clients.offers],
        calls=clients.calls(suite.version),
        stray_stdout=any(each.get("stray_stdout") for each in lines["suite"]),
        volatile=lines.union("suite", "volatile"),
        remarks=remarks,
        excluded=lines.union("suite", "excluded"),
        included=lines.union("suite", "included"),
    )
