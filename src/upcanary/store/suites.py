"""The committed suite: a header, then one line for each definition and each call, in a stable order."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from upcanary.model.calls import Observed
from upcanary.model.observations import Offer
from upcanary.model.servers import NAME_KEYS, Contract, Opening, Origin, identity
from upcanary.store import layout
from upcanary.store.call_lines import DAMAGE, from_suite, suite_line
from upcanary.store.portable import Anchors
from upcanary.store.releases import Release
from upcanary.store.traces import parse_opening, parse_origin
from upcanary.support import codec, files
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject


@dataclass
class Suite:
    """What replay needs of one release, without the values of its answers."""

    target: str
    contract: Contract  # with the tools of every client
    since: float
    origin: Origin
    openings: list[Opening] = field(default_factory=list)
    hidden: dict[bytes, list[str]] = field(default_factory=dict)  # the tools that an opening is not shown
    calls: list[Observed] = field(default_factory=list)
    stray_stdout: bool = False
    volatile: frozenset[str] = frozenset()
    paged: frozenset[str] | None = None

    @property
    def offers(self) -> list[Offer]:
        def contract(hidden: Collection[str]) -> Contract:
            tools = [tool for name, tool in self.contract.named("tools").items() if name not in hidden]
            return (
                replace(self.contract, listings=self.contract.listings | {"tools": tools}) if hidden else self.contract
            )

        return [Offer(each, contract(self.hidden.get(each.key, ())), paged=self.paged) for each in self.openings]

    def is_of(self, release: Release) -> bool:
        return release.is_started_as(self.target, self.contract.server, self.origin) and release.may_offer(
            self.offers[0]
        )


def serialised(suite: Suite, anchors: Anchors) -> bytes:
    contract = suite.contract
    header: JsonObject = {
        "type": "suite",
        "format": layout.FORMAT,
        "target": suite.target,
        "server": identity(contract.server),
        "since": int(suite.since),
        "listed": sorted(contract.listings),
        "stray_stdout": suite.stray_stdout,
        "volatile": sorted(suite.volatile),
    }
    header |= {"origin": vars(suite.origin)} if suite.origin != Origin() else {}
    head: list[JsonObject] = [header if suite.paged is None else header | {"paged": sorted(suite.paged)}]
    for opening in suite.openings:
        hidden = suite.hidden.get(opening.key)
        head.append({"type": "opening"} | vars(opening) | ({"hidden": sorted(hidden)} if hidden else {}))
    if contract.instructions is not None:
        head.append({"type": "instructions", "text": contract.instructions})
    for kind in sorted(contract.listings):
        named = sorted(contract.listings[kind], key=lambda item: str(item.get(NAME_KEYS[kind])))
        head += [{"type": "definition", "kind": kind, "definition": item} for item in named]
    numbers = {opening.key: number for number, opening in enumerate(suite.openings)}
    calls = (suite_line(each, numbers[each.call.opening.key]) for each in suite.calls)
    lines = [anchors.contracted(line) + b"\n" for line in (*map(codec.dumps, head), *calls)]
    return codec.reviewable(b"".join(lines[: len(head)] + sorted(lines[len(head) :])).decode()).encode()


def _take_line(suite: Suite, line: JsonObject) -> Suite:
    match line["type"]:
        case "opening":
            suite.openings.append(parse_opening(line))
            suite.hidden[suite.openings[-1].key] = list(map(str, line.get("hidden", ())))
        case "instructions":
            suite.contract = Contract(suite.contract.server, str(line["text"]), suite.contract.listings)
        case "definition":
            suite.contract.listings[line["kind"]].append({**line["definition"]})
        case "call":
            suite.calls.append(from_suite(line, suite.openings))
        case _:
            raise ValueError("not a line of a suite")
    return suite


def _start(header: JsonObject, path: Path) -> Suite:
    layout.check_format(header.get("format"), path)
    if not set(header["listed"]) <= NAME_KEYS.keys():
        raise ValueError("an unknown kind of listing")
    contract = Contract({**header["server"]}, None, {kind: [] for kind in header["listed"]})
    suite = Suite(str(header["target"]), contract, int(header["since"]), parse_origin(header))
    suite.stray_stdout, suite.volatile = bool(header["stray_stdout"]), frozenset(map(str, header["volatile"]))
    suite.paged = frozenset(map(str, header["paged"])) if "paged" in header else None
    return suite


def _cause(line: bytes) -> str:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        return "a merge conflict. Keep the calls of both sides"
    if line.startswith((b"#", b"//")):
        return "a comment, which the next freeze would lose. Take it out"
    return "damaged. Restore it from git, or delete the file and freeze again"


def read_suite(store: Path, name: str) -> Suite | None:
    path = layout.suite_file(store, name)
    if not path.exists():
        return None
    suite = None
    for number, raw in enumerate(Anchors(store).expanded(files.read_text(path).encode()).split(b"\n"), 1):
        try:
            if raw.strip():
                line = codec.loads(raw, nesting_checked=False)
                suite = _take_line(suite, line) if suite else _start(line, path)
        except DAMAGE:
            raise UsageError(f"{path}, line {number}: {_cause(raw.lstrip())}.") from None
    if suite is None or not suite.openings:
        raise UsageError(f"{path} is empty or cut short. Restore it from git, or delete it and freeze again.")
    return suite
