"""What was seen of one release, from traces, from a suite or live."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from upcanary.model.calls import CALLED_KINDS, Answer, Call, Outcome, Skip, StoredCall, Touch
from upcanary.model.reports import Unreached
from upcanary.model.servers import Apps, Contract, Opening, Origin
from upcanary.support.json_values import JsonObject

# Gives those of some lower-case words that a server's code has, or None if the code is not known.
OwnWords = Callable[[Collection[str]], Collection[str] | None]


@dataclass
class PromptLooks:
    """A prompt's answers in the course of one process, and in a fresh one if its text changed meanwhile."""

    call: Call
    first: Answer
    second: Answer
    last: Answer
    afresh: Answer | None = None


@dataclass
class Offer:
    """What a server showed one client."""

    opening: Opening
    contract: Contract = field(default_factory=Contract)
    listing_errors: dict[str, str] = field(default_factory=dict)
    lowered_revision: str = ""
    paged: frozenset[str] | None = None  # the listings that come in pages, if that is known
    start_seconds: float = 0.0
    refusal: str | None = None  # its words, if it does not serve this opening
    later: Contract | None = None  # listed again, after the calls
    prompts: list[PromptLooks] = field(default_factory=list)
    got_writes: bool = False
    # These are None where they are not known, as in a recording.
    speaks_first: bool | None = None  # it sent a message before its answer to `initialize`
    has_session: bool | None = None  # over HTTP
    apps: Apps | None = None  # None if they were not read

    def after_agreeing_on(self, revision: str) -> "Offer":
        """As seen by a client whose old release spoke that revision, if it was older than the one asked for."""
        lowered = self.lowered_revision if self.lowered_revision < (revision or self.opening.revision) else ""
        return replace(
            self, opening=replace(self.opening, agreed=revision or self.opening.agreed), lowered_revision=lowered
        )


@dataclass
class Usage:
    """Counts of all the distinct calls of a corpus, of which only some are sent."""

    # Goes through the calls that worked once more, since they may not fit in memory.
    worked_calls: Callable[[], Iterable[tuple[Call, Skip | None]]] = tuple
    distinct: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind of listing and subject
    worked_tools: Counter[str] = field(default_factory=Counter)
    skipped: Counter[tuple[str, Skip]] = field(default_factory=Counter)
    recorded: int = 0  # with repeats
    other_releases: int = 0
    probes: Counter[str] = field(default_factory=Counter)  # by subject; they count as no use
    unreached: Sequence[Unreached] = ()
    failed_probes: Sequence[Outcome] = ()  # the last of each tool, if no probe of any gave data

    def count(self, call: StoredCall) -> None:
        self.distinct[CALLED_KINDS[call.method], call.subject] += 1
        if call.method == "tools/call" and not call.failed:
            self.worked_tools[call.name] += 1


@dataclass(kw_only=True)
class Run:
    """One side of a comparison: its contract and its answers."""

    offers: list[Offer]  # one for each client; the first is the main one
    answers: dict[bytes, Outcome] = field(default_factory=dict)  # by the call's key
    skipped: dict[bytes, tuple[Call, Skip]] = field(default_factory=dict)  # on seeing the server
    usage: Usage | None = None  # if `answers` is a sample
    source: str = "a live run"
    target: str = ""  # the command or URL, without secrets
    version: str = ""
    origin: Origin = field(default_factory=Origin)
    is_remote: bool = False
    stray_output: str | None = None  # the first line on stdout that was not JSON-RPC, if known
    volatile: frozenset[str] = frozenset()  # the names whose definitions came, went or changed during a recording
    mishap: Answer | None = None  # the first death, hang or error that no call causes on its own
    lifespans: Sequence[int] = ()  # if it dies again and again, how many calls each process answered
    rewritten: Collection[str] = ()  # the existing files that it changed, which was undone
    problem: str = ""  # why it did not start, or why the observation broke off
    failed_to_start: bool = False  # it never got as far as a contract
    asked_the_network: bool = False  # as it failed to start in the sandbox, where nothing real answers
    was_greeted: bool = True  # it got through a handshake
    remarks: Sequence[str] = ()

    @property
    def contract(self) -> Contract:
        return self.offers[0].contract if self.offers else Contract()

    @property
    def tools(self) -> dict[str, JsonObject]:
        """Those that any client is shown."""
        return {name: tool for offer in reversed(self.offers) for name, tool in offer.contract.named("tools").items()}

    def offer_to(self, opening: Opening) -> Offer:
        return next((offer for offer in self.offers if offer.opening.key == opening.key), self.offers[0])


@dataclass(kw_only=True)
class Corpus(Run):
    """The recorded run of one release, from traces, a suite or both."""

    calls: Sequence[StoredCall] = ()  # the distinct ones
    every_recording: Callable[[], Sequence[StoredCall]] = tuple  # all that the traces have, repeats too
    recorded: int = 0
    other_releases: int = 0
    since: float = 0.0  # when the release was first seen

    @classmethod
    def blank(cls, opening: Opening) -> "Corpus":
        """For a server of which nothing is recorded."""
        return cls(offers=[Offer(opening)], source="")

    @property
    def is_blank(self) -> bool:
        return not self.source


@dataclass(frozen=True)
class Noise:
    """What may explain a difference, other than the upgrade."""

    recording: Run | None = None  # given when the old side is a baseline
    old_again: Run | None = None  # the baseline after the candidate, on whatever differed
    is_same_release: bool = False  # the two sides run the same code
    touches: Mapping[bytes, Sequence[Touch]] = field(default_factory=dict)  # of the writes that were not sent, by read
    own_words: OwnWords | None = None  # tells the old release's wording from data
    install_paths: Collection[str] = ()  # where the two releases' code is, which their answers may name
    writes: Collection[bytes] = ()  # the keys of the calls that are no reads


@dataclass(frozen=True)
class Pair:
    """Two runs that are to be compared."""

    old: Run
    new: Run
    noise: Noise = field(default_factory=Noise)
