"""Counts the live calls of one check, and bounds those that leave the machine, since each may cost money."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from upcanary.model.calls import Call

MOST_SENDS = 5  # of one such call, to both releases together
MOST_PROBES = 2  # of one such tool


@dataclass(frozen=True)
class NetworkUse:
    """Which tools leave the machine."""

    seen: Collection[str] = ()  # those that used the network in the sandbox
    local: Collection[str] = ()  # those that worked there without it
    is_likely: bool = False  # for the others


class Budget:
    def __init__(self, use: NetworkUse | None = None) -> None:
        self._use = use or NetworkUse()
        self._leaving = set(self._use.seen)
        self._sent: Counter[bytes] = Counter()
        self.calls = self.network_calls = 0

    def suspect(self, tool: str) -> None:
        """Takes a tool to leave the machine, unless the sandbox saw it work without."""
        if tool not in self._use.local:
            self._leaving.add(tool)

    def leaves(self, call: Call) -> bool:
        is_unknown = call.subject not in self._use.local and call.method != "prompts/get"
        return call.subject in self._leaving or (self._use.is_likely and is_unknown)

    def allows(self, call: Call, most: int) -> bool:
        """Whether it can be sent once more, and have been sent at most so many times."""
        return not self._sent or self._sent[call.key] < most

    def spend(self, call: Call, *, is_padding: bool = False) -> None:
        self.calls += 1
        if self.leaves(call):
            self.network_calls += 1
            self._sent[call.key] += 0 if is_padding else 1
