"""What a check found."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from upcanary.support.errors import Incomplete, UsageError
from upcanary.support.json_values import digest

if TYPE_CHECKING:
    from upcanary.model.runs import Run

Level = Literal["breaking", "suspicious", "warning", "cosmetic", "note"]
Command = Literal["replay", "diff", "outdated"]
LEVELS: tuple[Level, ...] = ("breaking", "suspicious", "warning", "cosmetic", "note")


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of finding, with the traits that decide how it is judged and shown."""

    id: str
    level: Level
    why: str
    what_to_do: str
    part: Literal["", "prose", "schema"] = ""  # of a definition, for --schema-only and --prose-only
    only_if_used: bool = False  # --only-used lowers it when it hits no call
    answerless: bool = False  # the call gave nothing to compare
    by_group: bool = False  # it counts only if it holds for every like call
    may_be_data: bool = False  # changed data could cause it
    harmless: bool = False  # not worth sending the call again
    outlasts_pin: bool = False  # a new approval does not end it
    quotes: Literal["data", "error", "last-words", "definition"] = "data"  # says how evidence is redacted and cut
    counts_calls: bool = False  # its message says how many calls it hits
    label: str = ""  # stands in place of "note", for the notes that a reader must not miss
    tally: tuple[str, str] | None = None  # the noun and the verb that count it in a short report

    def finding(self, subject: str, message: str, *, path: str = "", state: Any = None, **details: Any) -> "Finding":
        """A finding at this rule's level. `state` is the JSON that tells this change from any later one."""
        details.setdefault("level", self.level)
        return Finding(
            self,
            subject=subject,
            message=message,
            path=path,
            fingerprint=self.fingerprint(subject, path, state),
            **details,
        )

    def fingerprint(self, subject: str, path: str, state: Any) -> str:
        return digest([self.id, subject, path, state])[:16]


@dataclass(frozen=True)
class Finding:
    """One problem, grouped by rule, subject and path. Every string in it may hold a server's text."""

    rule: Rule
    level: Level
    subject: str
    message: str
    path: str = ""
    calls: int = 0  # the recorded calls that it hits
    fingerprint: str = ""
    example: str = ""  # the arguments of one affected call
    was: str = ""
    now: str = ""
    hint: str = ""
    named_in: tuple[str, ...] = ()  # the lines of the user's own files that name its subject
    accepted: str = ""  # the reason, if the settings accept it
    failing: bool = False
    breaks: bool = False  # for clients, whatever the settings and options make of its level
    is_inherited: bool = False  # the old release does the same, so it is no change
    former_fingerprint: str = ""  # as version 0.1 made it, for the acceptances that it wrote

    def but(self, **changes: Any) -> "Finding":
        """As `replace`, in a tenth of the time. A check can have tens of thousands, each altered several times."""
        altered = object.__new__(Finding)
        vars(altered).update(vars(self), **changes)
        return altered

    def lowered(self, level: Level, why: str) -> "Finding":
        return self.but(level=level, message=self.message + why)

    def inherited(self, why: str, level: Level = "note") -> "Finding":
        return self.lowered(level, why).but(is_inherited=True)


@dataclass(frozen=True)
class Acceptance:
    """An accepted finding: the one with this fingerprint, or else all that match the patterns."""

    rule: str
    reason: str
    server: str = "*"
    subject: str = "*"
    path: str = "*"
    fingerprint: str = ""


@dataclass(frozen=True)
class ToolCoverage:
    """What a replay did with the calls to one tool, prompt or resource."""

    name: str
    distinct: int
    replayed: int
    recorded_ms: float | None = None  # medians over the replayed calls
    replayed_ms: float | None = None
    shape_was: str = ""  # the shapes of the answers, one field a line
    shape_now: str = ""


@dataclass(frozen=True)
class Unreached:
    """A tool that a stage could not check."""

    tool: str
    parameters: tuple[str, ...]  # those that it lacked a value for
    reason: str


@dataclass(frozen=True)
class Coverage:
    """`distinct` is always `replayed + skipped + inconclusive`."""

    recorded: int = 0
    distinct: int = 0
    replayed: int = 0
    skipped: int = 0
    inconclusive: int = 0
    other_releases: int = 0  # recorded calls that belong to releases other than the reference
    tools_listed: int = 0
    tools_replayed: int = 0
    tools_unchecked: tuple[str, ...] = ()  # listed, but judged on their definition alone
    subjects: tuple[ToolCoverage, ...] = ()
    stale: int = 0  # of the replayed calls, those that now fail on the baseline too
    compared: int = 0  # those whose answers were compared
    recorded_compared: int = 0  # the same, without the probes
    errors_only: int = 0  # those whose answers are prose, so that only an error would have shown
    generated: int = 0  # of the distinct calls, the probes
    unreached: tuple[Unreached, ...] = ()  # the reads from which no live probe got data
    tools_with_effects: int | None = None  # those whose effects were compared, if the sandbox ran
    not_covered: tuple[Unreached, ...] = ()  # the unchecked tools, with why the sandbox did not cover them
    live_calls: int = 0  # all that were sent outside the sandbox, to either release, with repeats
    network_calls: int = 0  # of those, the calls that leave the machine


@dataclass(frozen=True)
class Remark:
    """A sentence on how a check went. Code goes by its kind, and never by its text."""

    text: str
    # The two hints are shown only where they may explain the result.
    kind: Literal["", "no-sandbox", "environment-hint", "offline-hint"] = ""


@dataclass(frozen=True)
class BrokenDependency:
    """A release fails with today's dependencies, and works with earlier ones."""

    name: str  # of the one package whose older version was seen to mend it; "" if no single one does
    was: str
    now: str
    limit: tuple[str, ...] = ()  # the launcher's options with which it was seen to work, if it has any
    hits_the_old: bool = False  # a fresh install of the release in use fails too


@dataclass(frozen=True)
class Report:
    """The result of `replay` or `diff` for one server. Findings are sorted worst first."""

    command: Command
    name: str
    target: str = ""
    config: str = ""  # the client config that the target came from
    reference: str = ""  # the version compared with, such as "2025.8.21"
    candidate: str = ""
    release: str = ""  # the id and target of the recorded release, or the suite or lock that was used
    baseline: str = ""  # the command or URL of the old release, if that was run
    findings: tuple[Finding, ...] = ()
    coverage: Coverage = Coverage()
    remarks: tuple[Remark, ...] = ()
    problem: str = ""  # why there is no verdict, with the next step; may span lines
    lacks_consent: bool = False  # the problem says what was left undone for want of it
    is_unverifiable: bool = False  # the problem is bad usage, or that there is nothing to verify
    skipped: bool = False  # its mode leaves it out, and a remark says why; it fails nothing, and has no verdict
    only_started: bool = False  # no earlier release was known to work, so there was none to compare it with
    dependency: BrokenDependency | None = None
    release_notes: str = ""  # a link, from the package's metadata
    is_in_use: bool = False  # the candidate is what the entry starts already, so there is no upgrade to refuse
    is_own_code: bool = False  # of a project on this machine, so the reader may be its author
    advice: tuple[str, ...] = ()  # a lead-in and the command to run next, where the findings do not tell them
    seconds: float = 0.0
    run: "Run | None" = field(default=None, compare=False, repr=False)  # what was seen of the candidate; never stored

    @property
    def remark_texts(self) -> tuple[str, ...]:
        return tuple(remark.text for remark in self.remarks)

    @property
    def exit_code(self) -> int:
        if any(found.failing for found in self.findings):
            return 1
        if self.is_unverifiable:
            return UsageError.exit_code
        return Incomplete.exit_code if self.problem or self.coverage.inconclusive else 0

    @property
    def is_suspicious(self) -> bool:
        return any(found.failing and found.level == "suspicious" for found in self.findings)

    def ended_by(self, problem: Exception) -> "Report":
        return replace(self, problem=str(problem), is_unverifiable=isinstance(problem, UsageError))

    @property
    def verdict(self) -> str:
        return "unknown" if self.skipped else verdict_of(self.exit_code, bool(self.findings))


def verdict_of(exit_code: int, has_findings: bool) -> str:
    if exit_code == 0:
        return "safe-with-notes" if has_findings else "safe"
    return "do-not-upgrade" if exit_code == 1 else "unknown"


@dataclass(frozen=True)
class Standing:
    """One server's row in `outdated`. One that is not plainly in order also has a report.

    A floating entry has "moved" if it starts another release than the last that was seen to work.
    """

    name: str
    state: Literal[
        "current", "behind", "moved", "ahead", "remote", "local", "image", "git", "skipped", "unapproved", "unknown"
    ]
    package: str = ""  # such as "npm:shop"
    in_use: str = ""
    floats_as: str = ""  # the tag or range that the entry has in place of that version
    latest: str = ""
    published: str = ""  # when the latest came out, if it is behind and the registry says
    is_sandbox_only: bool = False
    starts: Literal["", "yes", "no", "unknown"] = ""  # a fresh install of the entry; "" if that was not tried
    limit_is_spare: bool = False  # it has a limit on its dependencies that upcanary wrote, and works without
    next_command: str = ""


@dataclass(frozen=True)
class Summary:
    """The reports of one invocation. `every_server` is set when no name was given."""

    reports: tuple[Report, ...]
    every_server: bool = False
    standings: tuple[Standing, ...] = ()
    own_exit_code: int | None = None  # of a command that only tells of failures, as `history` does

    @property
    def exit_code(self) -> int:
        return self._worst_exit_code if self.own_exit_code is None else self.own_exit_code

    @property
    def _worst_exit_code(self) -> int:
        codes = {report.exit_code for report in self.reports} | {1 for row in self.standings if row.starts == "no"}
        return next((code for code in (1, 3, 0) if code in codes), 0 if self.standings else 2)

    @property
    def verdict(self) -> str:
        if not any(report.verdict != "unknown" for report in self.reports):
            return "unknown"
        return verdict_of(self._worst_exit_code, any(report.findings for report in self.reports))
