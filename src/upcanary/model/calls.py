"""What is sent to a server, and what comes back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar
from zlib import crc32

from upcanary.model.servers import Opening
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, digest, member
from upcanary.support.spool import Spooled, remembered

_Found = TypeVar("_Found")
Effect = Literal["read", "write", "destructive"]
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")
# The listing that has the subject of each kind of call.
CALLED_KINDS = {"tools/call": "tools", "prompts/get": "prompts", "resources/read": "resources"}
# A string under one of these keys says what kind of thing an object is.
KIND_KEYS = ("type", "kind", "role")


@dataclass(frozen=True)
class Classification:
    """What a tool or a call does, and how that is known."""

    effect: Effect
    reason: str  # completes "a write: ...", such as 'its name has "create"'


# "exception" is the server's own code failing, and "missing" is a thing that is not there.
ErrorClass = Literal["credentials", "rate-limit", "unreachable", "authorisation", "exception", "missing", "other"]
# Over stdio a question does not say which call it belongs to, so with several in flight each may have asked.
Asked = Literal["no", "maybe", "yes"]
OUTSIDE_CAUSES: tuple[ErrorClass, ...] = ("credentials", "rate-limit", "unreachable", "authorisation")
RESOURCES = "resources"  # they are sampled and counted as one subject, since each has a name of its own


def call_key(method: str, name: str, params: JsonObject, marks: Sequence[JsonObject] = ()) -> bytes:
    """What makes two calls the same call."""
    return codec.dumps([method, name, params, marks], sort=True)


@dataclass(slots=True)
class Call:
    """One request to a tool, a prompt or a resource."""

    method: str
    name: str  # of the tool or prompt, or the resource's URI
    params: JsonObject
    opening: Opening
    marks: Sequence[JsonObject] = ()  # the places in `params` whose values were taken out
    is_blanked: bool = False  # only the names and types of its arguments were kept
    at: float = 0.0
    is_probe: bool = False  # it was made up, and not recorded
    borrowed: Sequence[tuple[str, str]] = ()  # a probe's values from the user's data, each with where it came from
    cursor: str = ""  # the argument with which a probe asks for a second page. Each release gives its own value
    turn: int = 0  # how often it was sent before, where a write came between and so its answer is another one
    _key: bytes = field(default=b"", init=False, compare=False)

    @property
    def key(self) -> bytes:
        if not self._key:
            self._key = call_key(self.method, self.name, self.params, self.marks) + b" " * self.turn
        return self._key

    @property
    def arguments(self) -> JsonObject:
        return member(self.params, "arguments")

    @property
    def subject(self) -> str:
        return RESOURCES if self.method == "resources/read" else self.name


class Violation(NamedTuple):
    """A way in which a result does not fit its tool's output schema."""

    path: tuple[str, ...] = ()
    message: str = ""
    is_certain: bool = True  # not if the schema is merely beyond our validator
    depends_on_values: bool = False  # so that abridging or redaction could make it or hide it


@dataclass
class Facts:
    """What is compared of a successful answer. All of it comes from the raw response."""

    shape: dict[str, Any] = field(default_factory=dict)  # `shapes.builder` describes it
    violations: Mapping[str, Violation] = field(default_factory=dict)  # by signature
    wording: str = ""  # a hash of a prompt's text
    signals: Sequence[str] = ()  # labels of the poisoning signals in a prompt's text
    may_lack_violations: bool = False  # they were looked for in a body that had lost something
    may_be_an_error: bool = False  # they were frozen before errors in words were told from data


@dataclass(slots=True)
class Answer:
    """What came of one call. `unreached` means that the server had no chance to answer."""

    ending: Literal["answered", "died", "timed-out", "unreached"] = "answered"
    error: ErrorClass | None = None
    said: str = ""  # the words of an error, or what is known about any other ending than an answer
    facts: Facts = field(default_factory=Facts)
    ms: float = 0.0
    asked_for_input: bool = False  # of the person or the model
    body: JsonObject | Spooled | None = None  # the response, if it was kept, less what the next two say
    is_abridged: bool = False
    secret_paths: Sequence[Any] = ()
    asked_the_user: Asked = "no"  # a recording does not tell the person from the model

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def result(self) -> Any:
        return self.body.get("result") if self.body else None

    def read_by(self, reader: Callable[[Any], _Found]) -> _Found:
        """What a function of the result alone gives. For a large answer, it runs once."""
        return remembered(self.body, reader, lambda: reader(self.result))

    def read_beside(self, other: "Answer", question: Hashable, reader: Callable[[Any, Any], _Found]) -> _Found:
        """As `read_by`, for a function of both results. `question` names the function, and whatever else it uses."""
        if not isinstance(self.body, Spooled):
            return reader(self.result, other.result)
        pair = question, other.body if isinstance(other.body, Spooled) else digest(other.result)
        return remembered(self.body, pair, lambda: reader(self.result, other.result))


# Sends reads together, and gives each one's answer, or None if it was not sent.
Send = Callable[[Sequence[Call]], Sequence[Answer | None]]


class Touch(NamedTuple):
    """A write of the recorded sessions that may have made, moved or changed what a read is about."""

    write: str
    # The two share a value or a word; the write stored a key of the user's choosing in the same thing; it sets the
    # session up; it has no arguments, so it may change everything; or nothing is known to link them.
    link: Literal["value", "word", "key", "setup", "everything", "none"]
    shared: str = ""  # from the read's own arguments, or the hash of that key


@dataclass(slots=True)
class Outcome:
    """One call, with its answer at each try. A write from a suite has one, which says nothing."""

    call: Call
    tries: Sequence[Answer]
    # Why it is a weak reference: the call has also failed, or its shape is from an earlier release.
    doubt: Literal["", "failed-too", "carried"] = ""
    is_live: bool = False
    touches: Sequence[Touch] = ()

    @property
    def answer(self) -> Answer:
        return self.tries[-1]


def call_id(key: bytes) -> int:
    """A call's key as a number. Two checksums, so that ties are too rare to matter."""
    return crc32(key) << 32 | crc32(key[::-1])


class StoredCall(NamedTuple):
    """The little that is held of a recorded call, since all of them may not fit in memory."""

    id: int
    method: str
    name: str
    parameters: tuple[str, ...]  # the names of its arguments
    failed: bool
    read: Callable[[], Outcome]

    @classmethod
    def of(cls, outcome: Outcome) -> "StoredCall":
        call = outcome.call
        parameters = tuple(sorted(call.arguments))
        return cls(call_id(call.key), call.method, call.name, parameters, outcome.answer.failed, lambda: outcome)

    @property
    def subject(self) -> str:
        return RESOURCES if self.method == "resources/read" else self.name


@dataclass(slots=True)
class Planned:
    """A call that is to be sent."""

    call: Call
    recorded: Outcome | None = None
    is_read: bool = True
    is_repeat: bool = False  # of a write that is counted already; sent again only for the ids that it creates


@dataclass(frozen=True)
class Skip:
    """Why a call is not sent."""

    reason: str
    kind: Literal["write", "forbidden", "now-writes", "gone", "unsendable", "left-over"] = "unsendable"
    hint: str = ""
