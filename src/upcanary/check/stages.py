"""The order of the stages for one corpus: the sandbox first, and then live with only what it cleared."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from upcanary.check.baselines import NoBaseline, NothingToCompare, Unfit, did_not_start
from upcanary.check.clearance import cleared_for_live, sandbox_alone
from upcanary.check.definition import Check
from upcanary.check.live_stage import LiveStage
from upcanary.check.plan import LISTED_ONLY, Plan
from upcanary.check.starting import has_started, list_release, lists_in_sandbox, why_not_in_sandbox
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.releases import Release
from upcanary.model.reports import Remark
from upcanary.model.runs import Noise, Pair
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.support.errors import Incomplete, Problem

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

_NO_SANDBOX = "The sandbox did not run"
_NEEDS_A_BASELINE = "The sandbox compares two releases, so name the old one with --baseline."
_WITHOUT_CREDENTIALS = Remark("To check it without credentials or a network, add --offline.", "offline-hint")


class Stages:
    """One candidate, to be tried against one old release after another until one fits."""

    def __init__(self, check: Check, new: Release, plan: Plan) -> None:
        self._check, self._new, self._plan = check, new, plan
        self._live = LiveStage(check, new)
        # What the sandbox saw stands, even if that old release then fails live and the next is tried.
        self._sandboxed: Sandboxed | None = None
        self._seen: Sandboxed | None = None  # the same, even if no old release started there
        self._why_no_sandbox = ""

    def run(self, old: Release | NoBaseline) -> CheckRuns:
        """Raises Unfit if the next old release is to be tried."""
        check = self._check
        if check.only_starts:
            return self._start_alone()
        is_new_server = isinstance(old, NoBaseline) and not old.failure
        if check.mode == "contract" or (check.mode == "offline" and is_new_server and not self._plan.corpus.is_blank):
            return self._listings(old)
        self._run_sandboxed(old)
        releases = [old, self._new] if isinstance(old, Release) else [self._new]
        if isinstance(old, NoBaseline) and self._plan.corpus.is_blank and not old.failure:
            raise NothingToCompare(old.reason)
        plan = cleared_for_live(self._plan, self._sandboxed or self._seen, releases, check)
        if plan.goes_live:
            runs = self._run_live(old, plan)
        else:
            runs = self._without_live(plan) if self._sandboxed else self._without_either(old, plan)
        return self._with_the_sandbox(replace(runs, lacks_consent=plan.lacks_consent), old, plan)

    def _run_sandboxed(self, old: Release | NoBaseline) -> None:
        check = self._check
        if check.sandbox == "off":
            return
        from upcanary.check.sandbox_stage import run_sandboxed

        if why := why_not_in_sandbox(self._new):
            self._why_no_sandbox = why
        elif isinstance(old, NoBaseline):
            if self._plan.corpus.is_blank and not old.failure:
                raise NothingToCompare(f"{old.reason} {_NEEDS_A_BASELINE}".strip())
            self._why_no_sandbox = self._why_no_sandbox or f"{old.reason} {_NEEDS_A_BASELINE}".strip()
        else:
            try:
                self._seen = run_sandboxed(check, old, self._new, self._plan)
                if not self._seen.has_control:
                    raise Incomplete(self._seen.problem)
                self._sandboxed = self._seen
            except SlowPattern:
                raise
            except Problem as problem:
                self._why_no_sandbox = self._why_no_sandbox or check.shown(str(problem), old.source)
                if check.sandbox == "required":
                    raise Unfit(self._why_no_sandbox) from None
        if check.sandbox == "required" and not self._sandboxed:
            raise Incomplete(f"{_NO_SANDBOX}. {self._why_no_sandbox}")

    def _run_live(self, old: Release | NoBaseline, plan: Plan) -> CheckRuns:
        try:
            if isinstance(old, Release):
                return self._live.run(None if self._check.options.no_baseline else old, plan)
            if plan.corpus.is_blank:
                raise self._nothing_to_probe(old)
            runs = self._live.run(None, plan)
        except Incomplete as problem:
            if not self._sandboxed:
                raise
            return replace(self._without_live(sandbox_alone(plan)), problem=str(problem))
        if old.failure and old.was_asked_for:
            return replace(runs, problem=runs.problem or str(old.failure))
        no_probe = ", so no probe was sent" if self._check.probes else ""
        remarks = [Remark(f"No baseline was used{no_probe}. {old.reason}")] if old.reason else []
        return replace(runs, remarks=(*runs.remarks, *remarks))

    def _nothing_to_probe(self, old: NoBaseline) -> Problem:
        hints = () if self._sandboxed else (remark.text for remark in self._live.remarks)
        return Incomplete("\n".join([str(old.failure), *hints]))

    def _without_live(self, plan: Plan) -> CheckRuns:
        assert self._sandboxed
        return CheckRuns(pair=self._sandboxed.contracts(plan.recording), is_live=False, is_upgrade=True)

    def _without_either(self, old: Release | NoBaseline, plan: Plan) -> CheckRuns:
        """With no sandbox and no consent, the contracts can be compared if only the secrets were at risk."""
        why = self._why_no_sandbox.partition("\n")[0]
        nothing = "\n".join([plan.lacks_consent, *([f"{_NO_SANDBOX}. {why}"] if why else [])])
        if isinstance(old, NoBaseline) and old.failure:
            raise Incomplete(nothing)
        try:
            return self._listings(old)
        except Unfit:
            raise
        except Problem:
            raise Incomplete(nothing) from None

    def _with_the_sandbox(self, runs: CheckRuns, old: Release | NoBaseline, plan: Plan) -> CheckRuns:
        """A sandbox that broke off leaves no verdict where it was needed, and is remarked on elsewhere."""
        source, own = (old.source, old.remarks) if isinstance(old, Release) else (None, ())
        remarks, problem = [*runs.remarks, *map(Remark, own), *plan.remarks, *self._live.remarks], runs.problem
        if sandboxed := self._sandboxed:
            if plan.goes_live and sandboxed.effects.covered:
                remarks.append(_WITHOUT_CREDENTIALS)
            if self._check.sandbox == "required" or not plan.goes_live:
                problem = problem or sandboxed.problem
            elif sandboxed.problem:
                remarks.append(Remark(sandboxed.problem))
        elif why := self._why_no_sandbox:
            remarks.append(Remark(f"{_NO_SANDBOX}, so no write was checked. {why.splitlines()[0]}", "no-sandbox"))
        return replace(runs, sandboxed=sandboxed, old=source, remarks=remarks, problem=problem)

    def _start_alone(self) -> CheckRuns:
        """With no release to set beside it, a failure may be the sandbox's doing, and so gives no verdict."""
        remarks: list[Remark] = []
        in_sandbox, opening = lists_in_sandbox(self._check, self._new), self._plan.corpus.offers[0].opening
        run = list_release(self._check, self._new, opening, in_sandbox=in_sandbox, any_era=True, remarks=remarks)
        if not has_started(run):
            run = replace(run, failed_to_start=False, problem=run.problem or "It starts, and lists nothing.")
        return CheckRuns(pair=Pair(run, run, Noise(is_same_release=True)), remarks=remarks)

    def _listings(self, old: Release | NoBaseline) -> CheckRuns:
        """The check of an empty plan. Both releases are listed in the sandbox, if that can start the candidate."""
        check, plan = self._check, self._plan.without(lambda planned: LISTED_ONLY)
        in_sandbox, corpus = lists_in_sandbox(check, self._new), plan.corpus
        remarks: list[Remark] = []
        opening, any_era = corpus.offers[0].opening, corpus.is_blank
        listing = partial(list_release, check, opening=opening, in_sandbox=in_sandbox, any_era=any_era, remarks=remarks)
        if check.sandbox != "off" and not in_sandbox and self._new.target.command:
            remarks.append(Remark(f"It was listed outside the sandbox. {why_not_in_sandbox(self._new)}", "no-sandbox"))
        if isinstance(old, NoBaseline):
            if old.failure and old.was_asked_for:
                raise Incomplete(str(old.failure))
            if corpus.is_blank:
                raise NothingToCompare(old.reason)
            remarks += [Remark(f"No baseline was used. {old.reason}")] if old.reason else []
            return CheckRuns(pair=Pair(plan.recording, listing(self._new)), remarks=remarks)
        if in_sandbox and (why := why_not_in_sandbox(old)):
            raise did_not_start(check, old.source, why)
        before = listing(old)
        if not before.offers or before.offers[0].refusal is not None:
            raise did_not_start(check, old.source, before.problem or "It refuses your client.")
        after, spoken = listing(self._new), before.offers[0].lowered_revision
        after.offers = [offer.after_agreeing_on(spoken) for offer in after.offers]
        pair = Pair(before, after, Noise(plan.recording))
        return CheckRuns(pair=pair, old=old.source, is_upgrade=old.target != self._new.target, remarks=remarks)
