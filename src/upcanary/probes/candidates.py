"""A value that a slot might take, and how far it can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# Costs. The cheapest values are tried first.
GIVEN, STATED, LIKELY, PLAUSIBLE, FAR_FETCHED = 0.0, 1.0, 2.0, 4.0, 6.0
BLIND = 20.0  # nothing speaks for it, so it waits until nothing else is left


@dataclass(frozen=True)
class Candidate:
    value: Any
    cost: float
    source: str = ""  # where in the user's data it comes from, if it does
    is_lookup: bool = False  # it names or seeks something that may not exist
    beside: Mapping[str, "Candidate"] = field(default_factory=dict)  # what came with it, by a slot's name
