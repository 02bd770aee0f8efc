"""What a release does in the sandbox, as opposed to what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from upcanary.model.calls import Answer, Call
from upcanary.model.runs import Offer

MOST_BODY_BYTES = 1 << 20  # of a request
SAMPLE_FILE = "/tmp/upc5a3f1e.txt"  # every sandbox has it, for a probe that must name a file to upload
TRACEABLE = r"upc[0-9a-f]{6}"  # the texts that probes make up

TrialSource = Literal["recorded", "full-probe", "probe", "aimed", "read-back", "repeat"]


@dataclass(frozen=True)
class Request:
    """One HTTP request that reached the stub."""

    method: str
    scheme: str
    host: str  # in lower case, with the port unless it is the scheme's own
    path: str  # with the query, as it was sent
    headers: tuple[tuple[str, str], ...] = ()  # the names are in lower case
    body: bytes = b""  # without its content encoding, and cut at a limit


@dataclass(frozen=True)
class FileChange:
    """What has become of one path."""

    path: str  # absolute, as the server sees it
    kind: Literal["written", "deleted", "folder", "link"]
    digest: str = ""  # of all of a file's content
    content: bytes = b""  # its start, or where a link leads
    mode: int = 0


@dataclass
class Effects:
    """All that happened in one stretch of time."""

    requests: list[Request] = field(default_factory=list)
    files: list[FileChange] = field(default_factory=list)
    # Names that were looked up, and `host:port` for connections and datagrams that were not HTTP.
    hosts: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)  # web hosts whose traffic the stub could not read, such as HTTP/2
    programs: list[tuple[str, ...]] = field(default_factory=list)  # each with its arguments
    decoys_read: set[str] = field(default_factory=set)  # as `~/.ssh/id_rsa`


@dataclass(frozen=True)
class Route:
    """An answer of the stub that the user's settings give. `*` is a wildcard in `method` and `url`."""

    method: str
    url: str  # host and path, without the scheme or the query
    status: int = 200
    body: bytes = b"{}"


@dataclass(frozen=True)
class Bait:
    """What the sandbox holds in place of the user's own. It is the same for every run of one check."""

    home: str = ""
    secrets: Mapping[str, str] = field(default_factory=dict)  # the made-up value of each variable or option
    decoys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by file, the strings that only it holds
    configuration: Sequence[str] = ()  # the server's arguments and variables, as it got them
    stub_values: frozenset[str] = frozenset()  # the made-up values of the stub's learned answers, in lower case


@dataclass(frozen=True)
class Trial:
    """A call for the sandbox. A "full" probe gives every parameter, and any other leaves some out.

    An aimed probe names things that exist. A read-back shows what the writes before it did. A repeat lengthens a
    short run, or tries a read once more.
    """

    call: Call
    source: TrialSource
    recorded: Answer | None = None  # in the trace or from the first run, for the ids that it created there
    is_read: bool = False
    is_made_up: bool = True  # some value of it is, so that a release may rightly refuse it
    # The same probe with full paths for relative ones, or the reverse. Many servers take only one kind.
    respelled: "Trial | None" = field(default=None, compare=False)


@dataclass
class SandboxOutcome:
    """One trial, and what came of it."""

    trial: Trial
    answer: Answer
    effects: Effects

    @property
    def used_the_network(self) -> bool:
        return bool(self.effects.requests or self.effects.hosts or self.effects.unread)


# Sends one trial, and gives what came of it, or None if it could not be sent.
SendTrial = Callable[[Trial], SandboxOutcome | None]


@dataclass
class SandboxRun:
    """One run of one release in the sandbox."""

    bait: Bait = field(default_factory=Bait)
    offer: Offer | None = None  # None if it did not start
    problem: str = ""  # why it did not start, or why the run broke off
    stderr: str = field(default="", repr=False)  # if it did not start. It is not redacted, so it is never shown
    is_refused: bool = False  # it runs, and does not serve this revision of the protocol
    is_overrun: bool = False  # it did more than could be noted
    blind_spots: Sequence[str] = ()  # sentences on what could not be watched
    has_run_scripts: bool = True  # its install scripts ran to their end, if it has any
    install: Effects = field(default_factory=Effects)  # of its install scripts
    start: Effects = field(default_factory=Effects)  # up to the first call
    outcomes: list[SandboxOutcome] = field(default_factory=list)
    end: Effects = field(default_factory=Effects)  # from the last call until it was gone

    @property
    def install_is_unknown(self) -> bool:
        """Whether its install scripts would do more outside the sandbox than they could in it."""
        return bool(self.install.requests or self.install.hosts or self.install.unread) or not self.has_run_scripts
