"""Converts what earlier versions stored into today's formats, as it is read. The files stay as they are."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from upcanary.model.servers import NAME_KEYS
from upcanary.store.suite_lines import SuiteLines
from upcanary.store.traces import parse_opening
from upcanary.support.errors import UsageError

MERGE_REMEDY = "Take one side of the suite from git, freeze, and let the other teammate freeze on top of that."
_AMBIGUOUS = "a merge gave two clients the same number, so it is not known which calls are whose"


def convert_suite(lines: SuiteLines) -> list[str]:
    """Gives the lines of format 1 the ids that format 2 has. A merge may have mixed both. Returns any remarks."""
    numbers = _number_clients(lines, _name_definitions(lines))
    used = set()
    for line in lines["call"]:
        if "client" not in line:
            with lines.reading(line):
                used.add(number := int(line.get("opening", 0)))
                line["client"] = str(number) if numbers or number else lines.in_order("opening")[0]["id"]
    for header in lines["suite"]:
        header.setdefault("client", "0")
    # The last client has no calls if two teammates each added one.
    if numbers < 2 or numbers - 1 in used or not used:
        return []
    # A client whose calls were all writes, or were deleted by hand, has none either.
    if lines["suite"][1:] or (used != {0} and not any("outline" in line for line in lines["call"])):
        raise UsageError(f"{lines.path}: {_AMBIGUOUS}. {MERGE_REMEDY}")
    return [f"The suite's last client has no reads. If the suite was merged in git, {_AMBIGUOUS}. {MERGE_REMEDY}"]


def _name_definitions(lines: SuiteLines) -> dict[str, str]:
    """Returns the name of each tool by its id. Format 1 had whole listings, with any repeats in them."""
    is_unmixed = all(header["format"] == 1 for header in lines["suite"])
    tools = {}
    for place, line in enumerate(lines["definition"]):
        with lines.reading(line):
            name = str(line["definition"].get("name"))
            if is_unmixed:
                line |= {"id": f"{name}#{place}", "place": place}
            if line["kind"] == "tools":
                tools[line["id"] if is_unmixed else f"{name}#"] = name
    return tools


def _number_clients(lines: SuiteLines, tools: Mapping[str, str]) -> int:
    """Returns how many there are. Format 1 knew a client by its place, and listed the tools that it is not shown."""
    has_tools = bool(tools) or "tools" in lines.union("suite", "listed")
    numbers: dict[bytes, int] = {}
    for line in lines["opening"]:
        if "id" not in line:
            with lines.reading(line):
                line["id"] = str(numbers.setdefault(parse_opening(line).key, len(numbers)))
                hidden = set(map(str, line.get("hidden", ())))
            if has_tools:
                line["tools"] = [id for id, name in tools.items() if name not in hidden]
    return len(numbers)


def convert_listing(kind: str, items: Any) -> Any:
    """In traces of version 0.1, a resource and a template that differed only in their key share one file."""
    if not (other := {"resources": "uriTemplate", "resourceTemplates": "uri"}.get(kind)):
        return items
    name = NAME_KEYS[kind]
    return [{name if key == other and name not in item else key: item[key] for key in item} for item in items]


def convert_approved_target(approved: str, own_launcher: Sequence[str]) -> str:
    """A lock of version 0.1 has the path of the upcanary that wraps the entry, before the server's command."""
    return approved.removeprefix(f"{shlex.join(own_launcher)} -- ")


def drop_index(traces: Path) -> None:
    """Version 0.2 kept hashes of the calls there, which must not outlast the calls."""
    shutil.rmtree(traces / "index", ignore_errors=True)
