"""The sandbox stage: the old release twice and the candidate once, side by side, each in a sandbox of its own."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from upcanary.check.definition import Check
from upcanary.check.plan import Plan
from upcanary.check.probing import files_of
from upcanary.check.revision.checkout import brought_home
from upcanary.check.risks import shows_network_use
from upcanary.check.starting import (
    bait_for,
    named,
    run_scripts,
    start,
    why_not_in_sandbox,
    with_variables,
    without_network,
)
from upcanary.check.stub_learning import Learned, learn
from upcanary.classify.calls import Classes
from upcanary.install.own_code import install_paths, words_in_code
from upcanary.judge.effects.answers import AnswersVerdict
from upcanary.judge.effects.stage import Sandboxed
from upcanary.judge.effects.verdict import judge_effects
from upcanary.launch.sandbox.launcher import NoSandbox, SandboxLauncher
from upcanary.launch.sandbox.stub.answers import Answers
from upcanary.launch.sandbox.unset_variables import MadeUpVariables, made_up_remark
from upcanary.model.calls import Call
from upcanary.model.effects import SandboxOutcome, SandboxRun, SendTrial, Trial
from upcanary.model.releases import Release
from upcanary.model.runs import Noise, Offer, Pair, Run
from upcanary.model.servers import Opening
from upcanary.observe.effects import observe_effects
from upcanary.probes.exploring import Explorer
from upcanary.probes.files import Files
from upcanary.probes.harvest import Harvest
from upcanary.probes.trials import Trials
from upcanary.probes.values import Values
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import Incomplete
from upcanary.support.threads import for_each
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_STARTS_WITH_MORE_VARIABLES = 6


def run_sandboxed(check: Check, old: Release, new: Release, plan: Plan) -> Sandboxed:
    """Raises NoSandbox if it cannot run."""
    if why := why_not_in_sandbox(old):
        raise NoSandbox(why)
    opening, releases = plan.corpus.offers[0].opening, [without_network(old), without_network(new)]
    variables = MadeUpVariables(replace(releases[0].target, shell=check.shell).environment)
    for _ in range(_STARTS_WITH_MORE_VARIABLES):
        made_up = variables.names
        runs, learned = _runs(check, [with_variables(release, made_up) for release in releases], plan, opening)
        if runs[0].offer:
            break
        if variables.revise(f"{runs[0].stderr}\n{runs[0].problem}"):
            continue
        if not runs[0].is_refused or is_modern(opening.revision):
            break
        opening = replace(opening, revision=MODERN_REVISION, agreed="")
    if made_up:
        remark = made_up_remark(made_up)
        runs[0].blind_spots = [*runs[0].blind_spots, remark]
        if not runs[0].offer:
            runs[0].problem += f"\n{remark}"
    if checkout := old.source.checkout:
        runs[:2] = (brought_home(checkout, run) for run in runs[:2])
    spoken = runs[0].offer.lowered_revision if runs[0].offer else ""
    noise = Noise(own_words=words_in_code(old, new), install_paths=install_paths(old, new))
    contracts = Pair(_contract(check, old, runs[0], spoken), _contract(check, new, runs[2], spoken), noise)
    effects = judge_effects(check.server.name, runs[0], runs[1], runs[2], check.policy.portable)
    return Sandboxed(
        contracts.old,
        contracts.new,
        runs,
        learned.with_caution(check.server.name, effects) if learned else effects,
        AnswersVerdict(runs, contracts, check.policy),
        is_same_code=old.target == new.target,
    )


def _contract(check: Check, release: Release, run: SandboxRun, old_revision: str) -> Run:
    redactor = Redactor(release.source.target, check.server.patterns)
    offers = [run.offer.after_agreeing_on(old_revision)] if run.offer else []
    offers = [replace(offer, contract=redactor.contract(offer.contract)) for offer in offers]
    return named(Run(offers=offers), release, check.server.patterns)


def _runs(
    check: Check, releases: Sequence[Release], plan: Plan, opening: Opening
) -> tuple[list[SandboxRun], Learned | None]:
    """The stub learns first for a server that is given a key or an address, and for others once they have asked it."""
    old, new = releases
    runs = []
    if not shows_network_use(replace(old.source.target, env=old.target.env)):
        runs = _side_by_side(check, old, new, plan, opening, None)
        if not _has_asked_in_vain(runs[0], Answers(check.settings.routes)):
            return runs, None
    files, calls = files_of(old.source.target, new.source.target), [planned.call for planned in plan.sandboxed]
    bait = bait_for(check, old, new)
    learned = learn(check, releases, bait, opening, calls, lambda offer: _trials(check, plan, offer, files))
    if all(body == b"{}" for body in learned.answers.values()):
        return runs or _side_by_side(check, old, new, plan, opening, None), None
    runs = _side_by_side(check, old, new, plan, opening, learned)
    for run in runs:
        run.bait = replace(run.bait, stub_values=learned.values)
        run.blind_spots = [*run.blind_spots, *learned.remarks]
    return runs, learned


def _has_asked_in_vain(run: SandboxRun, answers: Answers) -> bool:
    """Whether it got `{}` for a call, or for a start that then gave no tools."""
    effects = [outcome.effects for outcome in run.outcomes] or [run.start]
    return any(not answers.own_route(request) for stretch in effects for request in stretch.requests)


def _side_by_side(
    check: Check, old: Release, new: Release, plan: Plan, opening: Opening, learned: Learned | None
) -> list[SandboxRun]:
    """Each call goes to the old release, then to the candidate, then to the old release again.

    So a value that follows the clock, and is the same in both old runs, is the same in the candidate's too.
    """
    bait, files = bait_for(check, old, new), files_of(old.source.target, new.source.target)
    # The first run's listing decides what all are sent: its tools, and what counts the candidate's answers.
    agreed: Future[tuple[Collection[str], Callable[[], None] | None]] = Future()
    handed_on: list[SimpleQueue[Trial | None]] = [SimpleQueue() for _ in range(3)]

    def trials_for(place: int, offer: Offer) -> Sequence[Trial]:
        """Those that no earlier run hands on."""
        tools = offer.contract.named("tools").keys()
        if place == 0:
            trials = _trials(check, plan, offer, files)
            agreed.set_result((tools, check.onlooker.counter(check.server.name, len(trials))))
            return trials
        known = agreed.result()[0]
        return list(_probes(check, plan, offer, files, known)) if tools - known else []

    def count_answer() -> None:
        if advance := agreed.result()[1]:
            advance()

    def run(place: int) -> SandboxRun:
        release = (old, new, old)[place]
        procedure = check.procedure(on_answer=count_answer if place == 1 else None)
        incoming = iter(handed_on[place - 1].get, None) if place else iter(())
        send_all = partial(_follow, incoming) if place else partial(_lead, check, old, files)
        try:
            with start(check, release, bait, (planned.call for planned in plan.sandboxed)) as launcher:
                assert isinstance(launcher, SandboxLauncher)
                has_run_scripts = run_scripts(check, release, launcher)
                launcher.answers.learned = learned.answers if learned else {}
                install = launcher.take_effects(wait=bool(release.sandbox_scripts))
                seen = observe_effects(
                    launcher,
                    partial(trials_for, place),
                    opening,
                    procedure,
                    bait.bait,
                    partial(send_all, handed_on[place]),
                )
                seen.stderr = "" if seen.offer else launcher.stderr
                problem = launcher.excess or seen.problem
                seen.install, seen.has_run_scripts, seen.blind_spots = install, has_run_scripts, launcher.blind_spots
                return replace(seen, is_overrun=launcher.is_overrun, problem=problem)
        finally:
            if place == 0 and not agreed.done():
                agreed.set_exception(Incomplete("The old release did not start."))
            for trial in incoming:
                handed_on[place].put(trial)
            handed_on[place].put(None)

    first, candidate, again = for_each(range(3), run, check.onlooker.stop)
    return [first, again, candidate]


def _lead(
    check: Check,
    old: Release,
    files: Files,
    onward: SimpleQueue[Trial | None],
    offer: Offer,
    trials: Sequence[Trial],
    send: SendTrial,
) -> None:
    def send_and_hand_on(trial: Trial) -> SandboxOutcome | None:
        outcome = send(trial)
        onward.put(replace(trial, recorded=outcome.answer) if outcome and trial.call.is_probe else trial)
        return outcome

    target = old.source.target
    redactor, settings = Redactor(target, check.server.patterns), frozenset(target.env.values())

    def new_values() -> Values:
        return Values(check.settings.probes.values, files, Harvest(redactor, settings))

    classes = Classes(offer.contract.named("tools"), check.settings.classes)
    explorer = Explorer(offer, _maker(check, offer, files), classes, new_values, send_and_hand_on)
    explorer.run(trials, searches=not check.goes_live)
    onward.put(None)


def _follow(
    incoming: Iterator[Trial], onward: SimpleQueue[Trial | None], offer: Offer, own: Sequence[Trial], send: SendTrial
) -> None:
    for trial in incoming:
        try:
            send(trial)
        finally:
            onward.put(trial)
    onward.put(None)
    for trial in own:
        send(trial)


def _maker(check: Check, offer: Offer, files: Files) -> Trials:
    classes = Classes(offer.contract.named("tools"), check.settings.classes)
    return Trials(offer, files, check.settings.probes.values, classes)


def _probes(check: Check, plan: Plan, offer: Offer, files: Files, covered: Iterable[str]) -> Iterator[Trial]:
    excluded = filter(plan.permission.why_left_out, offer.contract.named("tools"))
    return _maker(check, offer, files).probes({*covered, *excluded})


def _trials(check: Check, plan: Plan, offer: Offer, files: Files) -> list[Trial]:
    maker = _maker(check, offer, files)
    given = [
        maker.trial(Call("tools/call", tool, {"arguments": arguments}, offer.opening, is_probe=True), "recorded")
        for tool, arguments in check.settings.probes.calls
        if not plan.permission.why_left_out(tool)
    ]
    worked = {each.call.name for each in plan.sandboxed if each.recorded and not each.recorded.answer.failed}
    return [*maker.recorded(plan.sandboxed), *given, *_probes(check, plan, offer, files, worked)]
