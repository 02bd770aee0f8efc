"""Reads trace files."""

from codecs import BOM_UTF8
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upcanary.model.servers import NAME_KEYS, Opening, Origin
from upcanary.store import layout
from upcanary.store.call_lines import is_call_line, parse_line
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject, member

if TYPE_CHECKING:
    pass

_BUFFER_BYTES = 1 << 16


@dataclass
class Trace:
    """One trace file, less its calls."""

    path: Path
    at: float
    target: str
    opening: Opening
    origin: Origin
    server: JsonObject = field(default_factory=dict)
    offers: list[str] | None = None
    contracts: dict[str, list[str]] = field(default_factory=dict)  # the digests of each kind, in order
    paged: frozenset[str] | None = None
    stray_stdout: bool = False
    calls: int = 0
    damaged_lines: set[int] = field(default_factory=set)

    @property
    def digests(self) -> dict[str, str]:
        return {kind: digests[0] for kind, digests in self.contracts.items()}


def parse_opening(given: Any) -> Opening:
    """Raises TypeError or KeyError for anything that is not an opening."""
    opening = Opening(given["revision"], given["client"], given["capabilities"], given["roots"], given["agreed"])
    if [type(value) for value in vars(opening).values()] != [str, dict, dict, list, str]:
        raise TypeError("not an opening")
    return opening


def parse_origin(header: JsonObject) -> Origin:
    return Origin(*(str(member(header, "origin").get(key, "")) for key in vars(Origin())))


def _typed(value: Any, expected: type) -> Any:
    if not isinstance(value, expected):
        raise TypeError(f"expected {expected.__name__}")
    return value


def _take_statement(run: Trace, line: JsonObject) -> None:
    match line["type"]:
        case "server":
            run.server = _typed(line["server"], dict)
        case "offers":
            run.offers = _typed(line["kinds"], list)
        case "contract" if line["kind"] in (*NAME_KEYS, "instructions"):
            run.contracts[line["kind"]] = [*run.contracts.get(line["kind"], ()), _typed(line["digest"], str)]
            if "paged" in line:
                run.paged = (run.paged or frozenset()).union([line["kind"]] if line["paged"] else ())
        case "roots":
            new = [root for root in _typed(line["roots"], list) if root not in run.opening.roots]
            run.opening = replace(run.opening, roots=run.opening.roots + new)
        case "stray-stdout":
            run.stray_stdout = True


def _start_run(path: Path, line: bytes) -> Trace | None:
    header = parse_line(line)
    if header is None and not line.endswith(b"\n") and b"\r" not in line:
        return None  # its proxy died in its first write, or is making it now
    header = header or {}
    layout.check_format(header.get("format"), path)
    try:
        return Trace(
            path,
            float(header["at"]),
            _typed(header["target"], str),
            parse_opening(header["opening"]),
            parse_origin(header),
        )
    except (KeyError, TypeError, ValueError):
        raise UsageError(f"{path}: the first line is damaged. Move the file out of the store.") from None


def read_run(path: Path) -> Trace | None:
    """Everything but the calls, which are only counted."""
    run = None
    with path.open("rb", _BUFFER_BYTES) as file:
        for number, line in enumerate(file, 1):
            if run and is_call_line(line):
                run.calls += 1
            elif not line.strip(BOM_UTF8 + b" \t\r\n"):
                continue
            elif run is None:
                run = _start_run(path, line)
            else:
                try:
                    _take_statement(run, parse_line(line) or {})
                except (KeyError, TypeError):
                    run.damaged_lines.add(number)
    return run
