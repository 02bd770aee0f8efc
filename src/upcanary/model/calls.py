"""What is sent to a server, and what comes back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from upcanary.model.servers import Contract, Opening
from upcanary.support.json_values import JsonObject

Effect = Literal["read", "write", "destructive"]
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")
# The listing that has the subject of each kind of call.
CALLED_KINDS = {"tools/call": "tools", "prompts/get": "prompts", "resources/read": "resources"}
# A string under one of these keys says what kind of thing an object is.
KIND_KEYS = ("type", "kind", "role")


@dataclass(frozen=True)
class Classification:
    effect: Effect
    reason: str  # completes "a write: ...", such as 'its name has "create"'


@dataclass(slots=True)
class Call:
    """One distinct recorded call. A trace gives its `response`; a suite gives only what was derived from one."""

    method: str
    name: str  # of the tool or prompt, or the resource's URI
    params: JsonObject
    opening: Opening
    failed: bool = False
    response: JsonObject | None = None
    derived: JsonObject | None = None
    redacted: Sequence[JsonObject] = ()  # the marks of what is missing from `params`
    outline: bool = False  # only the names and types of the arguments were kept
    interactive: bool = False  # the server asked the person or the model for input
    failed_since: bool = False
    ms: float = 0.0
    at: float = 0.0
    carried: bool = False  # its shape is from an earlier release than its suite

    @property
    def arguments(self) -> JsonObject:
        arguments = self.params.get("arguments")
        return arguments if type(arguments) is dict else {}


@dataclass(frozen=True)
class Corpus:
    """The calls of one release, and what they are compared with. `calls` streams, since it may not fit in memory."""

    source: str  # where it came from, for the report
    target: str
    openings: tuple[Opening, ...]  # the first is the one that the contract was listed with
    contract: Contract
    calls: Callable[[], Iterator[Call]]
    every_recording: Callable[[], Iterator[Call]]  # repeats too
    recorded: int = 0
    other_releases: int = 0
    stray_stdout: bool = False
    volatile: frozenset[str] = frozenset()  # the names whose definitions came, went or changed during a recording
    since: float = 0.0  # when the release was first seen
    remarks: Sequence[str] = ()


@dataclass(slots=True)
class Outcome:
    """What came of sending one request."""

    ending: Literal["answered", "died", "timed-out", "unsent", "over-limit"]
    response: JsonObject
    ms: float = 0.0
    detail: str = ""  # what is known about any other ending than an answer
    declined: bool = False  # the server asked for input and was refused
