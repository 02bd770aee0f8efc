"""The learning runs: both releases side by side, each in a sandbox of its own that is then thrown away.

Only the stub's answers come out of them, and what the reads did before there were any, which bears on what goes live.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace

from upcanary.check.definition import Check
from upcanary.check.starting import run_scripts, start
from upcanary.install.own_code import constants_in_code
from upcanary.judge.effects.verdict import EffectsVerdict, judge_effects
from upcanary.launch.sandbox.bait import Baited
from upcanary.launch.sandbox.launcher import SandboxLauncher
from upcanary.launch.sandbox.stub.answers import Endpoint
from upcanary.launch.sandbox.stub.shapes import Shape
from upcanary.model.calls import Call
from upcanary.model.effects import SandboxRun, Trial
from upcanary.model.releases import Release
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.observe.learning.learner import Learner, document_of
from upcanary.support import codec
from upcanary.support.threads import for_each

_SPENT = "The stub stopped learning at a limit, so some calls got only `{}` from it."


@dataclass(frozen=True)
class Learned:
    answers: Mapping[Endpoint, bytes]
    values: frozenset[str]  # all that were made up for them, but for those with a host, which a release can choose
    unlearned: Sequence[SandboxRun]  # the reads of each release, sent when the stub still answered `{}`
    remarks: Sequence[str]

    def with_caution(self, name: str, verdict: EffectsVerdict) -> EffectsVerdict:
        """A write that only an empty answer leads to keeps its tool from going live too."""
        old, new = self.unlearned
        before = judge_effects(name, old, old, new)
        known = {seen.trial.call.subject for seen in verdict.writes}
        # One run of the old release cannot tell noise, so these keep a call from going live and are no finding.
        writes = [replace(seen, is_new_and_certain=False) for seen in before.writes]
        return replace(
            verdict,
            writers=verdict.writers | before.writers,
            writes=[*verdict.writes, *(seen for seen in writes if seen.trial.call.subject not in known)],
        )


def learn(
    check: Check,
    releases: Sequence[Release],
    bait: Baited,
    opening: Opening,
    calls: Sequence[Call],
    trials_for: Callable[[Offer], Sequence[Trial]],
) -> Learned:
    """`releases` are the old one and the candidate. The old one has the last word on every answer."""
    of_candidate: Future[Mapping[Endpoint, Shape]] = Future()
    shapes: dict[Endpoint, Shape] = {}

    def run(is_old: bool) -> SandboxRun:
        release = releases[0 if is_old else 1]
        try:
            with start(check, release, bait, calls) as launcher:
                assert isinstance(launcher, SandboxLauncher)
                launcher.watch_reads()
                run_scripts(check, release, launcher)
                launcher.take_effects(wait=bool(release.sandbox_scripts))
                with closing(Learner(launcher, opening, check.procedure(), constants_in_code(release))) as learner:
                    unlearned = _learn_from(learner, trials_for, SandboxRun(bait.bait))
                    if is_old:
                        learner.adopt(of_candidate.result())
                        shapes.update(learner.shapes)
                    else:
                        of_candidate.set_result(learner.shapes)
                    return unlearned
        finally:
            if not is_old and not of_candidate.done():
                of_candidate.set_result({})

    runs = for_each([True, False], run, check.onlooker.stop)
    documents = {endpoint: document_of(endpoint, shape) for endpoint, shape in shapes.items()}
    return Learned(
        {endpoint: codec.dumps(document.value) for endpoint, document in documents.items()},
        frozenset(
            value.lower()
            for endpoint, document in documents.items()
            for value in document.places
            if endpoint.origin.partition("://")[2] not in value
        ),
        runs,
        [spot for run in runs for spot in run.blind_spots],
    )


def _learn_from(learner: Learner, trials_for: Callable[[Offer], Sequence[Trial]], run: SandboxRun) -> SandboxRun:
    run.offer = learner.start()
    if run.offer:
        tools = run.offer.contract.named("tools")
        trials = [trial for trial in trials_for(run.offer) if trial.call.subject in tools or not trial.call.is_probe]
        run.outcomes = learner.learn(trials)
    run.blind_spots = [_SPENT] if learner.is_spent else []
    return run
