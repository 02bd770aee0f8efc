"""What a check keeps for `show`. It holds the user's values, without secrets, so it is never part of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class ShownCall:
    """A request, and what is needed to tell a stranger about it."""

    method: str
    name: str
    arguments: Mapping[str, Any]
    revision: str
    is_probe: bool = False
    may_write: bool = False
    borrowed: Sequence[Sequence[str]] = ()  # as in a Call


@dataclass(frozen=True)
class Side:
    """One half of an exhibit."""

    title: str
    lines: Sequence[str]
    outline: str = ""  # the shape of an answer, which has no values
    error: str = ""


@dataclass(frozen=True)
class Exhibit:
    """One thing, as each release has it."""

    kind: Literal["answer", "effects", "definition"]
    title: str
    old: Side
    new: Side
    call: ShownCall | None = None
    rules: Sequence[str] = ()  # of the findings that it shows
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Start:
    """What the candidate was started with, beside its command or URL. Of variables and headers it has the names."""

    folder: str = ""
    variables: Sequence[str] = ()
    headers: Sequence[str] = ()
    transport: str = "auto"
    published: str = ""  # for an installed package, the command that starts it from its registry


@dataclass(frozen=True)
class Evidence:
    """Each subject's exhibits are sorted worst first."""

    exhibits: Mapping[str, Sequence[Exhibit]] = field(default_factory=dict)
    start: Start = Start()
    is_partial: bool = False  # there was no room for every subject
    is_kept: bool = False  # the verdict is from the cache, which holds no values
