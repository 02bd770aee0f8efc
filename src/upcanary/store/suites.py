"""The committed suite: a header, then one line for each definition and each call, in a stable order."""

from dataclasses import dataclass, field
from pathlib import Path

from upcanary.model.calls import Observed
from upcanary.model.servers import NAME_KEYS, Contract, Opening, identity
from upcanary.schemas.hashes import digests_of
from upcanary.store import layout
from upcanary.store.call_lines import DAMAGE, from_suite, suite_line
from upcanary.store.portable import Anchors
from upcanary.store.traces import Release, parse_opening
from upcanary.support import codec, files
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject


@dataclass
class Suite:
    """What replay needs of one release, without the values of its answers."""

    target: str
    contract: Contract
    since: float
    openings: list[Opening]
    calls: list[Observed] = field(default_factory=list)
    stray_stdout: bool = False
    volatile: frozenset[str] = frozenset()

    def is_of(self, release: Release) -> bool:
        return release.matches(self.target, self.contract.server, digests_of(self.contract))


def serialised(suite: Suite, anchors: Anchors) -> bytes:
    contract = suite.contract
    header = {
        "type": "suite",
        "format": layout.FORMAT,
        "target": suite.target,
        "server": identity(contract.server),
        "since": int(suite.since),
        "listed": sorted(contract.listings),
        "stray_stdout": suite.stray_stdout,
        "volatile": sorted(suite.volatile),
    }
    head: list[JsonObject] = [header, *({"type": "opening"} | vars(opening) for opening in suite.openings)]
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
    volatile = frozenset(map(str, header["volatile"]))
    return Suite(str(header["target"]), contract, int(header["since"]), [], [], bool(header["stray_stdout"]), volatile)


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
