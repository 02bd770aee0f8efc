"""A check: all that the user and the settings ask of one server, resolved once."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from upcanary.check.options import Onlooker, Options
from upcanary.judge.policy import FAILING, FAILING_WHEN_STRICT, Policy
from upcanary.launch.environment import minimal_environment
from upcanary.model.releases import Source
from upcanary.model.reports import Command
from upcanary.model.runs import Corpus
from upcanary.model.servers import Approval, Target
from upcanary.observe.procedure import Procedure
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import Server
from upcanary.store.gate_settings import Mode
from upcanary.store.lock import read_lock
from upcanary.store.portable import Anchors
from upcanary.store.settings import Settings, read_settings
from upcanary.support.errors import UnsetVariable, UsageError
from upcanary.support.words import toml_key


@dataclass(frozen=True)
class OldRecorded:
    """The recorded package, at the recorded version."""


@dataclass(frozen=True)
class OldNamed:
    """One side of `compare`, or the release before in `history`."""

    source: Source


@dataclass(frozen=True)
class OldTyped:
    """The text of --baseline."""

    text: str


@dataclass(frozen=True)
class OldEntry:
    """What the server's entry runs today."""

    worked_at: float  # with no recording of it, it gets the dependencies of that time
    version: str = ""  # in place of the entry's own, if nothing is recorded


@dataclass(frozen=True)
class OldRevision:
    """What the entry ran at a git revision, whose suite then counts too."""

    ref: str


Old = OldRecorded | OldNamed | OldTyped | OldEntry | OldRevision
Recorded = Literal["needed", "optional", "unused"]


@dataclass(frozen=True, kw_only=True)
class Check:
    """Commands differ in how they name the two releases, and in what they do with the report."""

    command: Command
    server: Server
    old: Old
    new: Source | None  # None for the server's own target
    options: Options
    settings: Settings
    policy: Policy
    lock: Mapping[str, Approval] | None
    onlooker: Onlooker
    mode: Mode
    sandbox: Literal["off", "if-possible", "required"]
    goes_live: bool
    probes: bool  # for the tools that have no recording
    recordings: Recorded
    is_untried: bool  # upcanary fetches a release that nobody has vetted
    needs_consent: bool  # for the risks of a live run; `replay` never does
    shell: Mapping[str, str] | None  # what a release gets of the shell's environment, if not all
    only_starts: bool  # the candidate is listed, and compared with nothing
    is_in_use: bool  # the candidate is what a fresh install of the entry starts
    is_one_of_many: bool
    keeps_evidence: bool

    @cached_property
    def candidate(self) -> Source:
        """Raises a UsageError if the entry's placeholders do not expand."""
        return self.new or Source(target_in_mode(self.server))

    @property
    def base_ref(self) -> str | None:
        return self.old.ref if isinstance(self.old, OldRevision) else None

    @property
    def standing_consent(self) -> str:
        """What stands in for an answer to the question about risks, if anything does."""
        if self.options.yes:
            return "--yes"
        return 'the mode "live"' if self.settings.mode == "live" else ""

    @property
    def why_skipped(self) -> str:
        if self.mode == "skip":
            return "Its mode is skip, so it was not started."
        if self.mode == "offline" and self.policy.is_unchanged:
            return "Its mode is offline and its entry is as the base has it, so there is no second release to compare."
        return ""

    def probes_for(self, corpus: Corpus) -> bool:
        """With nothing recorded, probes are all there is, unless the user has turned them off."""
        return self.probes or (corpus.is_blank and self.options.probe is not False)

    def procedure(self, **more: Any) -> Procedure:
        options, patterns, stop = self.options, self.server.patterns, self.onlooker.stop
        return Procedure(concurrency=options.concurrency, timeout=options.timeout, patterns=patterns, stop=stop, **more)

    def shown(self, text: str, source: Source) -> str:
        """A text about a release, without that release's secrets."""
        return Redactor(source.target, self.server.patterns).shown(text)


def mode_of(server: Server, options: Options) -> Mode:
    return options.mode or read_settings(server.recordings_store, server.name).mode or "live"


def in_its_mode(server: Server, options: Options) -> Server:
    """A server that is to get no real secret needs none of its variables set."""
    return replace(server, makes_up_variables=options.offline or mode_of(server, options) != "live")


def target_in_mode(server: Server) -> Target:
    """Its target, or an error that says which modes do without the missing variable."""
    try:
        return server.target()
    except UnsetVariable as unset:
        if server.makes_up_variables:
            raise
        raise UsageError(
            f"{unset}\nTo do without it, set mode under [servers.{toml_key(server.name)}] in config.toml: "
            '"offline" compares what it does in the sandbox, "contract" only its definitions, and "skip" leaves it '
            'out. The default is "live".'
        ) from None


def make_check(
    server: Server,
    options: Options,
    onlooker: Onlooker,
    *,
    old: Old,
    new: Source | None = None,
    command: Command = "replay",
    is_untried: bool = False,
    explores: bool = False,
    recordings: Recorded = "optional",
    only_starts: bool = False,
    is_in_use: bool = False,
    goes_back_from: str = "",
    is_one_of_many: bool = False,
    keeps_evidence: bool = True,
) -> Check:
    """`is_untried`: upcanary fetches the release, and nobody has vetted it. `explores`: it gets sandbox and probes."""
    from upcanary.check.base_revision import is_left_alone

    server, store = in_its_mode(server, options), server.recordings_store
    settings, mode = read_settings(store, server.name), mode_of(server, options)
    if mode == "offline" and options.sandbox is False:
        raise UsageError(
            "The mode offline runs only the sandbox. To go without it, add --mode live or --mode contract."
        )
    is_named = isinstance(old, OldNamed)
    lock = read_lock(server.lock_store, server.name) if server.entry or not is_named else None
    policy = Policy(
        server.name,
        FAILING_WHEN_STRICT if options.strict else FAILING,
        settings.levels,
        settings.accepted,
        options.only_used,
        options.max_ms,
        settings.text_is_value,
        approval=None if is_named else (lock or {}).get(server.name),
        min_coverage=settings.min_coverage if options.min_coverage is None else options.min_coverage,
        is_unchanged=isinstance(old, OldRevision) and is_left_alone(server, old.ref, mode == "offline"),
        goes_back_from=goes_back_from,
        turns_off=server.as_configured.turns_off if server.as_configured else Policy.turns_off,
        portable=Anchors(store).contracted,
    )
    goes_live = not (options.offline or mode == "offline")
    if only_starts:
        policy = replace(policy, min_coverage=None)
    return Check(
        command=command,
        server=server,
        old=old,
        new=new,
        options=options,
        settings=settings,
        policy=policy,
        lock=lock,
        onlooker=onlooker,
        mode=mode,
        sandbox=_sandbox(options, goes_live, explores or mode == "contract", is_one_of_many),
        goes_live=goes_live,
        probes=(explores if options.probe is None else options.probe) and not options.no_baseline,
        recordings=recordings,
        is_untried=is_untried,
        needs_consent=is_untried or (explores and isinstance(old, OldNamed | OldEntry)),
        shell=minimal_environment(os.environ, options.pass_env) if is_untried else None,
        only_starts=only_starts,
        is_in_use=is_in_use or (new is None and server.entry is not None),
        is_one_of_many=is_one_of_many,
        keeps_evidence=keeps_evidence,
    )


def _sandbox(
    options: Options, goes_live: bool, is_usual: bool, is_one_of_many: bool
) -> Literal["off", "if-possible", "required"]:
    if not goes_live:
        return "required"
    if options.sandbox is None:
        return "if-possible" if is_usual else "off"
    if not options.sandbox:
        return "off"
    from upcanary.launch.sandbox.launcher import why_no_sandbox

    # One server at a URL must not stop the sandbox for the others.
    return "if-possible" if is_one_of_many and not why_no_sandbox(Target(("server",))) else "required"
