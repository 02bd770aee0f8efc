"""One corpus against one candidate, from the handshake to the findings."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from upcanary.classify.errors import error_text, outside_cause
from upcanary.experiment.baseline import OldVersion
from upcanary.experiment.connection import Connections
from upcanary.experiment.coverage import coverage_of
from upcanary.experiment.created_ids import with_needed_repeats
from upcanary.experiment.options import Baseline, ReplayOptions
from upcanary.experiment.permission import Permission, Skip
from upcanary.experiment.plan import Plan, Planned, make_plan
from upcanary.experiment.runner import Runner
from upcanary.experiment.turning import Vigil
from upcanary.judge import rules, whole_server
from upcanary.judge.answers.differences import AnswerJudge
from upcanary.judge.answers.findings import CallFindings, Replayed
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.model.calls import Corpus
from upcanary.model.reports import Coverage, Finding
from upcanary.model.servers import NOUNS, Contract, Opening
from upcanary.redaction.redactor import Redactor
from upcanary.store.settings import Settings
from upcanary.support import codec
from upcanary.support.errors import Incomplete, Problem, UsageError, nearest
from upcanary.support.words import shortened
from upcanary.wire.connection import Refused
from upcanary.wire.protocol import LIST_METHODS, is_modern

# Given the number of calls, it returns what to call at each answer.
Progress = Callable[[int], Callable[[], None]]


@dataclass
class Trial:
    name: str
    corpus: Corpus
    candidate: Connections
    options: ReplayOptions
    settings: Settings
    portable: Callable[[bytes], bytes]
    baseline: Baseline | None = None
    progress: Progress | None = None

    live: Contract = field(default_factory=Contract)
    findings: list[Finding] = field(default_factory=list)
    results: list[Replayed] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    remarks: list[str] = field(default_factory=list)
    problem: str = ""
    _confirmed: dict[int, Planned] = field(default_factory=dict)
    _turns: list[Finding] = field(default_factory=list)

    def _shown(self, text: str) -> str:
        return self.candidate.redactor.shown(text)

    def run(self) -> None:
        try:
            self.live, listing_errors = self.candidate.to(self.corpus.openings[0]).first_listing()
        except Incomplete as failure:
            self._end_early(failure)
            return
        old, new, target = self.corpus.contract, self._comparable(listing_errors), self.candidate.target
        self._check_names(old, new)
        change = ContractChange(self.name, old, new)
        judge = AnswerJudge(old, new, self.settings.text_is_value)
        environment = {**os.environ, **target.env}
        plan = make_plan(self.corpus, self._permission(new), change, judge, environment, self.options.max_calls)
        try:
            self._replay(plan, judge)
        except Incomplete as failure:
            self.problem = str(failure)
        self.candidate.close()
        self._judge_calls(plan, judge, new, has_baseline=self._consult_baseline(plan))
        self._judge_contract(plan, change, new)
        self.coverage = coverage_of(self.corpus, plan, self.results, self.live, judge, self._shown)
        self._remark_on_gaps()

    def _permission(self, new: Contract) -> Permission:
        in_daily_use = bool(self.candidate.target.config)
        return Permission(self.corpus, new, self.settings.classes, self.options, in_daily_use=in_daily_use)

    def _end_early(self, failure: Incomplete) -> None:
        corpus, distinct = self.corpus, sum(1 for _ in self.corpus.calls())
        tools = len(corpus.contract.named("tools"))
        coverage = Coverage(corpus.recorded, distinct, other_releases=corpus.other_releases, tools_listed=tools)
        if isinstance(failure, Refused):
            self._note_refusal(corpus.openings[0], failure, distinct)
            self.coverage = replace(coverage, skipped=distinct)
        else:
            self.problem, self.coverage = str(failure), replace(coverage, inconclusive=distinct)

    def _note_refusal(self, opening: Opening, refusal: Refused, calls: int) -> None:
        said = self._shown(str(refusal.answer.get("message")))
        self.findings.append(whole_server.handshake_refused(self.name, opening, said, calls))

    def _comparable(self, listing_errors: dict[str, str]) -> Contract:
        """A listing that fails is one finding, not the removal of everything in it."""
        recorded = self.corpus.contract.listings
        failed = {kind: self._shown(error) for kind, error in listing_errors.items() if recorded.get(kind)}
        for kind, error in failed.items():
            if outside_cause(error, {}):
                self.problem = f"{LIST_METHODS[kind]} failed for a cause outside the server: {codec.brief(error, 300)}"
            else:
                self.findings.append(whole_server.listing_fails(self.name, kind, error))
        return replace(self.live, listings=self.live.listings | {kind: recorded[kind] for kind in failed})

    def _check_names(self, old: Contract, new: Contract) -> None:
        """A misspelled --exclude would let through the very tool that it was meant to stop."""
        known = {name for contract in (old, new) for kind in contract.listings for name in contract.named(kind)}
        for name in sorted({*self.settings.classes, *self.settings.text_is_value} - known):
            self.remarks.append(f"config.toml names {name!r}, which is not listed. {nearest(name, sorted(known))}")
        given = [*self.options.include, *(name for name in self.options.exclude if "*" not in name)]
        for name in () if self.options.covers_every_server else given:
            if name not in known and not any(call.name == name for call in self.corpus.calls()):
                raise UsageError(f"{self.name} has no tool called {name!r}. {nearest(name, sorted(known))}")

    def _replay(self, plan: Plan, judge: AnswerJudge) -> None:
        calls = with_needed_repeats(plan.calls, self.corpus)
        on_answer = self.progress(len(calls)) if self.progress else None
        for opening in self.corpus.openings:
            if not (own := [planned for planned in calls if planned.call.opening is opening]):
                continue
            try:
                self._replay_with(Runner(self.candidate.to(opening), judge, self.options, on_answer), own, plan)
            except Refused as refusal:
                self._note_refusal(opening, refusal, len(own))
                for planned in (planned for planned in own if not planned.is_repeat):
                    plan.skip(planned.call, Skip("its client's revision is refused", is_checked_offline=False))

    def _replay_with(self, runner: Runner, calls: list[Planned], plan: Plan) -> None:
        calls = self._as_this_client_sees(runner.connection.first_listing()[0], calls, plan)
        vigil = Vigil(runner, calls, self.corpus.volatile)
        if agreed := runner.connection.lowered_revision:
            self.findings.append(whole_server.revision_lowered(self.name, runner.connection.opening, agreed))
        results = list(runner.run(calls))
        self._confirmed |= runner.confirmed
        for result in results:
            if result.needs_a_person:
                plan.skip(result.call, Skip("it asks for input, which replay declines"))
            else:
                self.results.append(result)
        for call in runner.given_up:
            plan.skip(call, Skip("other calls to it crash or hang", is_checked_offline=False))
        self._turns += vigil.findings(results)
        if mishap := runner.mishap:
            said = mishap.detail or shortened(error_text(self.candidate.redactor.data(mishap.response)[0]), 300)
            self.findings.append(whole_server.unstable(self.name, mishap.ending, self._shown(said)))

    def _as_this_client_sees(self, own: Contract, calls: list[Planned], plan: Plan) -> list[Planned]:
        """A second client may be shown other definitions than the first, and those can forbid its calls too."""
        first = self.live.named("tools")
        different = {name: tool for name, tool in own.named("tools").items() if tool != first.get(name, tool)}
        if not different:
            return calls
        seen = replace(self.live, listings=self.live.listings | {"tools": list((first | different).values())})
        permission, change, allowed = self._permission(seen), ContractChange(self.name, self.corpus.contract, seen), []
        for planned in calls:
            change.see(planned.call)
            if not isinstance(decision := permission.decide(planned.call), Skip):
                allowed.append(replace(planned, is_read=planned.is_read and decision == "read"))
            elif not planned.is_repeat:
                plan.skip(planned.call, decision)
        self.findings += (found for found in change.findings() if found.subject in different)
        return allowed

    def _consult_baseline(self, plan: Plan) -> bool:
        """Returns whether there is one to be trusted."""
        if self.baseline is None:
            return False
        differing = (r for r in self.results if r.assessment.matters and not r.assessment.inconclusive)
        doubts = [(self._confirmed[id(r.call)], r) for r in differing if id(r.call) in self._confirmed]
        if not doubts and not self._turns and not self.baseline.is_asked_for:
            return True
        redactor = Redactor(self.baseline.target, self.settings.patterns)
        with Connections(self.baseline.target, self.options.timeout, redactor) as connections:
            old = OldVersion(connections, self.corpus, self.settings.text_is_value, self.options)
            try:
                old.check(self.live)
                self._turns = old.excused(self._turns, plan.calls, self.results)
            except Problem as unfit:
                if not self.baseline.is_asked_for:
                    self.remarks.append(f"No baseline was used. {redactor.shown(str(unfit)).splitlines()[0]}")
                elif isinstance(unfit, UsageError):
                    raise
                else:
                    self.problem = redactor.shown(str(unfit))
                return False
            old.mark_stale(doubts)
        return True

    def _judge_calls(self, plan: Plan, judge: AnswerJudge, new: Contract, *, has_baseline: bool) -> None:
        hint = "" if has_baseline else "if the data has changed since the recording, --baseline 'OLD COMMAND' shows it"
        if setup := ", ".join(sorted(plan.skipped_setup)[:3]):
            advice = f"it may need {setup} first, which is not replayed; on a sandbox, --include sends it"
            hint = f"{hint}. Or {advice}" if hint else advice
        contracts = self.corpus.contract, new
        self.findings += CallFindings(
            self.results, judge, contracts, hint=hint, redactor=self.candidate.redactor, portable=self.portable
        )
        self.findings += (*self._turns, *plan.skip_findings())

    def _judge_contract(self, plan: Plan, change: ContractChange, new: Contract) -> None:
        corpus, over_http = self.corpus, bool(self.candidate.target.url)
        unreadable = {found.subject for found in self.findings if found.rule == rules.RESOURCE_REMOVED}
        self.findings += (whole_server.excused_if_volatile(f, corpus.volatile) for f in change.findings(unreadable))
        modern = is_modern(corpus.openings[0].revision)
        self.findings += invalid_definitions(corpus.contract, new, is_modern=modern, over_http=over_http)
        self.findings += whole_server.unlisted_tools(corpus.contract, new, plan.worked)
        if line := self.candidate.stray_output:
            self.findings.append(
                whole_server.stray_stdout(self.name, self._shown(line), is_inherited=corpus.stray_stdout)
            )

    def _remark_on_gaps(self) -> None:
        recorded = self.corpus.contract.listings
        if unknown := [
            f"{NOUNS[kind]}s" for kind, items in self.live.listings.items() if items and kind not in recorded
        ]:
            self.remarks.append(
                f"Your client never listed the {' or '.join(unknown)}, so their definitions were not compared."
            )
        if not self.results:
            self.remarks.append("Judged on the contract only: no recorded call could be replayed.")
        is_recorded_command = self.corpus.target == self.candidate.redactor.shown_target()
        if is_recorded_command and any(result.assessment.matters and not result.stale for result in self.results):
            self.remarks.append("The command is the recorded one, so look at its data and its dependencies too.")
        tried = [result for result in self.results if not result.call.failed]
        if tried and not any(result.was_compared for result in tried) and not self.coverage.inconclusive:
            self.problem = self.problem or (
                "Not one call that once worked could be compared: the baseline fails them too.\n"
                "Point both versions at data like the recorded data (--env-file), or record again."
            )
