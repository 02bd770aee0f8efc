"""The live stage: the old release, then the candidate, then the old release again. They never run at once."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any

from upcanary.check.baselines import NotRecorded, Unfit, did_not_start
from upcanary.check.definition import Check
from upcanary.check.mistakes import check_names, remarks_on_mistakes
from upcanary.check.plan import Plan, plan_calls
from upcanary.check.probing import PROCEDURE_OF_A_SEARCH, Probing, corpus_from
from upcanary.check.reference import is_recorded_release
from upcanary.check.starting import named, start
from upcanary.install.own_code import install_paths, words_in_code
from upcanary.install.registries import is_fetch_failure
from upcanary.judge.answers.differences import SAME, Assessor
from upcanary.judge.answers.results import reference_of, results_of
from upcanary.judge.answers.values import ValueRules
from upcanary.judge.pair import PairVerdict
from upcanary.judge.upgrade import CheckRuns
from upcanary.launch.environment import WITHHELD
from upcanary.launch.isolation import IsolatedLauncher
from upcanary.launch.launcher import PlainLauncher
from upcanary.model.calls import Answer, Call, Planned, Send, Skip
from upcanary.model.releases import Release
from upcanary.model.reports import Remark
from upcanary.model.runs import Noise, Offer, Pair, Run
from upcanary.model.servers import identity
from upcanary.observe.budget import MOST_SENDS, Budget
from upcanary.observe.server import observe
from upcanary.schemas.likeness import may_be_one_release
from upcanary.store.own_writes import touches_of
from upcanary.support.errors import Incomplete, UsageError
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_NOT_RECORDED = (
    "The baseline's contract is not the recorded one, so it cannot speak for the recordings. If you have upgraded "
    "since, record on that version and freeze again."
)
_VIEW_REMEDY = (
    "In a throwaway view, existing folders cannot be renamed and some files cannot be written. Point the server at a "
    "copy of its data, or back that up, and add --no-isolation."
)
# A server of the older era may never answer a request of the newer one, so that is waited for only briefly.
_LEAST_DISCOVERY_SECONDS = 2.0
# Of the five sends of a call that leaves the machine, two are the old release's, two the candidate's, and one is left.
_TWICE: dict[str, Any] = {"passes": 2, "most_sends": 2}


def _after_a_write(calls: Sequence[Planned], sent: Container[bytes]) -> set[bytes]:
    """Only the candidate gets a write, so the reads after one meet other data than the baseline's did."""
    return {each.call.key for each in dropwhile(lambda each: each.is_read or each.call.key not in sent, calls)}


class LiveStage:
    """`remarks` is an ordered set. It keeps what any start had to say, also that of a baseline which did not fit."""

    def __init__(self, check: Check, new: Release) -> None:
        self._check, self._new = check, new
        self.remarks: dict[Remark, None] = {}
        self._budget = Budget()

    def run(self, old: Release | None, plan: Plan) -> CheckRuns:
        """Raises Unfit, before the candidate is started, if the old release cannot serve as its control."""
        check = self._check
        if not self._budget.calls:
            self._budget = Budget(plan.network)
        if not plan.corpus.is_blank:
            check_names(check, plan.corpus, lambda: self._observe(self._new, plan, []).contract)
        plan, before, problem = self._run_old(old, plan) if old else (plan, plan.recording, "")
        noise = self._noise_before(old, plan) if old else Noise()
        after = self._run_new(plan, plan.calls, before, noise)
        if old and after.failed_to_start:  # the old release may have been slow to let go of a port or a lock
            after = self._run_new(plan, plan.calls, before, noise)
        if old:
            late = _after_a_write(plan.calls, after.answers)
            before = replace(before, answers={key: each for key, each in before.answers.items() if key not in late})

        moves = self._moves(old, plan, before, after) if old else []
        is_same = moves is None if old else is_recorded_release(plan.corpus, after)
        pair = Pair(before, after, self._noise(old, plan, Pair(before, after, replace(noise, is_same_release=is_same))))
        mistakes = remarks_on_mistakes(check.settings, check.candidate.target, plan.corpus, after.contract)
        newer_revision = None if is_same else self._over_newer_revision(old, plan, pair)
        return CheckRuns(
            pair=pair,
            newer_revision=newer_revision,
            live_calls=self._budget.calls,
            network_calls=self._budget.network_calls,
            is_upgrade=bool(old) and not is_same,
            moved=moves or (),
            remarks=tuple(map(Remark, mistakes)),
            problem=problem,
        )

    def _noise_before(self, old: Release, plan: Plan) -> Noise:
        """What is known before the candidate runs."""
        return Noise(
            plan.recording,
            own_words=words_in_code(old, self._new),
            install_paths=install_paths(old, self._new),
            writes={planned.call.key for planned in plan.calls if not planned.is_read},
        )

    def _observe(self, release: Release, plan: Plan, calls: Sequence[Planned], **changes: Any) -> Run:
        check, openings = self._check, [offer.opening for offer in plan.corpus.offers]

        def may_pad(call: Call) -> bool:
            return not (self._budget.leaves(call) and (plan.is_padded or call.is_probe))

        usual = {"openings": openings, "screen": plan.permission.screen, "budget": self._budget, "may_pad": may_pad}
        procedure = check.procedure(**usual | changes)
        with start(check, release, calls=(planned.call for planned in plan.calls)) as launcher:
            run = observe(launcher, calls, procedure)
        run.failed_to_start &= not is_fetch_failure(run.problem)
        has_failed = run.problem or any(outcome.answer.failed for outcome in run.answers.values())
        if check.shell is not None and release.target.command and has_failed:
            self.remarks[Remark(WITHHELD, "environment-hint")] = None
        if isinstance(launcher, IsolatedLauncher):
            of_the_user = (path for path in launcher.rewritten if release.install not in path.parents)
            run.rewritten = [check.policy.portable(os.fsencode(path)).decode(errors="replace") for path in of_the_user]
            self.remarks |= dict.fromkeys(map(Remark, _remarks_on_the_view(launcher, run)))
            _excuse_the_view(launcher, run)
        elif isinstance(launcher, PlainLauncher) and release.target.command:
            self.remarks[Remark("The server ran on your real files, as --no-isolation asks.")] = None
        return named(run, release, check.server.patterns)

    def _run_old(self, old: Release, plan: Plan) -> tuple[Plan, Run, str]:
        """Returns the plan with its probes, the old release's answers, and why nothing can be sent, if so.

        Probes are found in one process of the old release, and count only if they work in a fresh one too.
        """
        check = self._check
        if not (check.probes or plan.corpus.is_blank):
            reads = [planned for planned in plan.calls if planned.is_read]
            return plan, self._start_old(old, plan, reads, **_TWICE), ""
        probing = Probing(check.settings, check.options, plan, self._budget)

        def explore(offer: Offer, send: Send) -> None:
            if plan.corpus.is_blank:
                check_names(check, plan.corpus, lambda: offer.contract)
            if check.probes_for(plan.corpus):
                probing.search(offer, send, old.source.target, self._new.source.target)

        explored = self._start_old(old, plan, [], explore=explore, **PROCEDURE_OF_A_SEARCH)
        if plan.corpus.is_blank:
            plan = plan_calls(check, corpus_from(explored, plan.corpus))
        reads = [planned for planned in plan.with_probes(probing.probes, ()).calls if planned.is_read]
        run = self._start_old(old, plan, reads, **_TWICE) if reads else explored
        probing.keep_those_that_worked(run)
        return plan.with_probes(probing.probes, probing.unreached, probing.errors), run, probing.problem

    def _start_old(self, old: Release, plan: Plan, calls: Sequence[Planned], **changes: Any) -> Run:
        """Raises Unfit unless it starts and is the release that it should be."""
        corpus = plan.corpus

        def screen(offer: Offer) -> Callable[[Planned], Skip | bool]:
            is_bound = old.source.must_be_recorded and offer.opening is corpus.offers[0].opening
            if is_bound and not may_be_one_release(corpus.contract, offer.contract):
                raise NotRecorded(_NOT_RECORDED)  # which ends the run before any call
            return plan.permission.screen(offer)

        try:
            run = self._observe(old, plan, calls, screen=screen, **changes)
            if corpus.is_blank and not corpus.contract.listings and run.offers and run.offers[0].refusal:
                modern = replace(run.offers[0].opening, revision=MODERN_REVISION)
                run = self._observe(old, plan, calls, screen=screen, **changes | {"openings": [modern]})
        except Incomplete as problem:
            raise Unfit(str(problem)) from None
        if not run.offers or run.offers[0].refusal is not None:
            why = run.problem or f"It refuses your client: {run.offers[0].refusal}"
            raise did_not_start(self._check, old.source, why)
        return run

    def _run_new(self, plan: Plan, calls: Sequence[Planned], old: Run, noise: Noise, **changes: Any) -> Run:
        check, recorded = self._check, plan.recording.answers
        late, assessor = _after_a_write(calls, recorded), Assessor(plan.corpus.tools, check.settings.text_is_value)
        values = ValueRules(noise, old)

        def is_doubtful(call: Call, answer: Answer) -> bool:
            references = [reference_of(call.key, old, noise), *([recorded[call.key]] if call.key in late else [])]
            if any(each and assessor.assess(each, answer).matters for each in references):
                return True
            tries = references[0].tries if references[0] and references[0].is_live else ()
            return values.apply_to(call, tries, answer) and values.has_lost_data(call, tries, answer)

        on_answer = check.onlooker.counter(check.server.name, len(calls))
        usual = {"is_doubtful": is_doubtful, "max_ms": check.options.max_ms, "most_sends": MOST_SENDS - 1}
        return self._observe(self._new, plan, calls, on_answer=on_answer, **usual | changes)

    def _moves(self, old: Release, plan: Plan, before: Run, after: Run) -> list[str] | None:
        """The packages that moved under one version, or None if the two sides run the same code."""
        source, recorded = old.source, identity(plan.corpus.contract.server)
        reports_the_new = recorded and recorded != identity(before.contract.server) == identity(after.contract.server)
        if source.is_asked_for and source.must_be_recorded and reports_the_new:
            raise UsageError("The baseline reports the candidate's version, not the recorded one.")
        if old.target == self._new.target:
            return None
        if before.version != after.version:
            return []
        from upcanary.install.dependencies import dependencies_of, moved

        was, now = dependencies_of(old), dependencies_of(self._new)
        if not (was and now):
            return []
        may_differ_in_options = source.is_asked_for or not (source.must_be_recorded or self._check.policy.is_unchanged)
        return moved(was, now) or ([] if may_differ_in_options else None)

    def _noise(self, old: Release | None, plan: Plan, pair: Pair) -> Noise:
        """Asks the baseline again about whatever differs, and looks for writes behind what has no baseline."""
        before, after, noise, permission = pair.old, pair.new, pair.noise, plan.permission
        if not old:  # a read that matters was sent again
            after = replace(after, answers={key: each for key, each in after.answers.items() if len(each.tries) > 1})
        assessor = Assessor(plan.corpus.tools, self._check.settings.text_is_value)
        differing = [result for result in results_of(assessor, before, after, noise) if result.assessment is not SAME]
        if old and after.offers and not noise.is_same_release:
            keys = {result.call.key for result in differing if result.reference.is_live}
            worked = {key for key, outcome in before.answers.items() if not outcome.answer.failed}
            calls = [planned for planned in plan.calls if planned.call.key in keys]
            # Where nothing differs, one read still shows whether the candidate has left the old release working.
            calls = calls or [planned for planned in plan.calls if planned.call.key in worked][:1]
            noise = replace(noise, old_again=self._observe(old, plan, calls, passes=2, may_pad=None))
        withheld = {key for key, (_, skip) in after.skipped.items() if skip.kind == "write"}

        def is_unsent_write(call: Call) -> bool:
            return permission.holds_back(call) or call.key in withheld

        reads = [result.call for result in differing if result.assessment.matters and not result.reference.is_live]
        return replace(noise, touches=touches_of(reads, plan.corpus, permission.is_write, is_unsent_write))

    def _over_newer_revision(self, old: Release | None, plan: Plan, pair: Pair) -> Pair | None:
        """Current clients switch to the newer era as soon as a server offers it."""
        if (
            not pair.new.offers
            or pair.new.problem
            or any(is_modern(each.opening.revision) for each in plan.corpus.offers)
        ):
            return None
        main = pair.new.offers[0]
        opening = replace(main.opening, revision=MODERN_REVISION, agreed="")
        calls = [
            replace(planned, call=replace(planned.call, opening=opening))
            for planned in plan.first_reads
            if planned.call.opening == main.opening and "task" not in planned.call.params
            if self._budget.allows(planned.call, MOST_SENDS - 1)  # with room for a second try
        ]
        patience = max(_LEAST_DISCOVERY_SECONDS, 4 * main.start_seconds)
        changes: dict[str, Any] = {"openings": [opening], "handshake_timeout": patience, "most_sends": MOST_SENDS}
        changes["may_pad"] = lambda call: not self._budget.leaves(call)
        modern = self._run_new(plan, calls, pair.old, pair.noise, **changes)
        if modern.failed_to_start and modern.was_greeted:  # it offers the revision, and dies or hangs on a listing
            modern.offers = [replace(main, listing_errors={"tools": modern.problem}, later=None, prompts=[])]
        if not modern.offers or modern.offers[0].refusal is not None:
            return None
        other = Pair(pair.old, modern, replace(pair.noise, old_again=None))
        if old and any(found.failing for found in PairVerdict(other, self._check.policy).findings):
            old_modern = self._observe(old, plan, calls, passes=2, **changes)
            if old_modern.offers and old_modern.offers[0].refusal is None:
                spent = {each.call.key for each in calls if self._budget.leaves(each.call)} - old_modern.answers.keys()
                answers = {key: outcome for key, outcome in modern.answers.items() if key not in spent}
                return replace(other, old=old_modern, new=replace(modern, answers=answers))
        return other


def _remarks_on_the_view(launcher: IsolatedLauncher, run: Run) -> Iterator[str]:
    if launcher.why_no_view:
        yield f"Not all of your data was protected. {launcher.why_no_view}"
    for path, backup in launcher.rotated:
        yield f"The server renewed the token in {path}, so that change was kept. Backup: {backup}"
    if any(launcher.may_have_caused(each.answer.said) for each in run.answers.values() if each.answer.failed):
        yield f"The check itself may have made a call fail. {_VIEW_REMEDY}"


def _excuse_the_view(launcher: IsolatedLauncher, run: Run) -> None:
    """A start that the view may have spoiled says nothing about the release, so it gives no verdict."""
    if run.offers and launcher.may_have_caused(refusal := run.offers[0].refusal or ""):
        run.offers, run.problem = [], f"The server refused the handshake: {refusal}"
    if not run.offers and launcher.may_have_caused(run.problem):
        run.failed_to_start = False
        run.problem = f"The check itself may have stopped it. {_VIEW_REMEDY}\n{run.problem}"
