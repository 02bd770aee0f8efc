"""Sends trials to one release in the sandbox, and notes what it does at each."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from typing import Protocol

from upcanary.answers.created_ids import CreatedIds
from upcanary.launch.launcher import Launcher
from upcanary.model.calls import Outcome, Planned
from upcanary.model.effects import Bait, Effects, SandboxOutcome, SandboxRun, Trial
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.observe.link import Link
from upcanary.observe.procedure import LEAST_CALLS, Procedure
from upcanary.observe.sending import MOST_PER_TOOL, as_sent
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import Incomplete
from upcanary.wire.connection import Refused

_SLOWEST_PADDING_MS = 1000
_MOST_MISHAPS = 12  # each costs a restart, and perhaps a timeout


class WatchedLauncher(Launcher, Protocol):
    """Starts a server where all that it does is seen."""

    def take_effects(self, wait: bool = True) -> Effects:
        """What has happened since the last time. With `wait`, it first lets the server come to rest."""


def observe_effects(
    launcher: WatchedLauncher,
    trials_for: Callable[[Offer], Sequence[Trial]],
    opening: Opening,
    procedure: Procedure,
    bait: Bait,
) -> SandboxRun:
    """Sends each trial once, alone and in order. One that cannot be sent has no outcome."""
    run, redactor = SandboxRun(bait), Redactor(launcher.target, procedure.patterns)
    with closing(Link(launcher, opening, procedure, redactor)) as link:
        try:
            run.offer = _started(link, launcher, run.start)
            trials = trials_for(run.offer)
            tools = run.offer.contract.named("tools")
            listed = [each for each in trials if each.call.method != "tools/call" or each.call.name in tools]
            _send(link, launcher, _with_padding(listed, link, run), procedure, run)
        except Incomplete as failure:
            run.problem, run.is_refused = str(failure), isinstance(failure, Refused)
    run.end = launcher.take_effects()
    return run


def _started(link: Link, launcher: WatchedLauncher, start: Effects) -> Offer:
    """Starts and lists the server. What it does meanwhile is added to `start`, also if it fails."""
    try:
        return link.offer()
    finally:
        _add(start, launcher.take_effects())


def _with_padding(trials: Sequence[Trial], link: Link, run: SandboxRun) -> Iterator[Trial]:
    """Repeats reads until the server has had enough calls to show another face, and lists it again.

    That is done before the first write that follows a read, since a write may honestly change a listing.
    """
    first_read = next((place for place, trial in enumerate(trials) if trial.is_read), len(trials))
    end = next((place for place in range(first_read, len(trials)) if not trials[place].is_read), len(trials))
    yield from trials[:end]
    answered = (each for each in run.outcomes if each.trial.is_read and each.answer.ending == "answered")
    quick = (each for each in answered if each.answer.ms < _SLOWEST_PADDING_MS)
    reads = [replace(each.trial, source="repeat") for each in sorted(quick, key=lambda each: each.answer.failed)[:3]]
    yield from islice(cycle(reads), max(LEAST_CALLS - len(run.outcomes), 0))
    if run.offer and link.is_open and run.outcomes:
        run.offer.got_writes = first_read > 0
        run.offer.later = link.later_contract(run.offer)
    yield from trials[end:]


def _add(effects: Effects, more: Effects) -> None:
    effects.requests += more.requests
    effects.files += more.files
    effects.programs += more.programs
    effects.hosts |= more.hosts
    effects.unread |= more.unread
    effects.decoys_read |= more.decoys_read


def _effects_of(trial: Trial, launcher: WatchedLauncher, is_prompt: dict[str, bool], run: SandboxRun) -> Effects:
    """A server with a short timer of its own makes each wait a long one.

    So a partial probe gets none where the tool's full probe had sent all its requests before its answer.
    """
    subject = trial.call.subject
    if trial.source == "repeat":
        earlier = (each.effects for each in run.outcomes if each.trial.call is trial.call)
        return launcher.take_effects(wait=not is_prompt.get(subject) and next(earlier) != Effects())
    if trial.source != "full-probe":
        return launcher.take_effects(wait=trial.source == "recorded" or not is_prompt.get(subject))
    effects, late = launcher.take_effects(wait=False), launcher.take_effects()
    is_prompt[subject] = is_prompt.get(subject, True) and bool(effects.requests) and late == Effects()
    _add(effects, late)
    return effects


def _send(
    link: Link, launcher: WatchedLauncher, trials: Iterable[Trial], procedure: Procedure, run: SandboxRun
) -> None:
    created, environment = CreatedIds(), launcher.target.environment
    mishaps: Counter[tuple[str, str]] = Counter()
    is_prompt: dict[str, bool] = {}
    for trial in trials:
        subject = trial.call.subject
        if any(mishaps[subject, ending] >= most for ending, most in MOST_PER_TOOL.items()):
            continue
        try:
            planned = as_sent(Planned(trial.call), environment, created)
        except LookupError:
            continue
        if not link.is_open:
            if mishaps.total() >= _MOST_MISHAPS:
                raise Incomplete(f"The server died or hung {_MOST_MISHAPS} times, so the other calls were not sent.")
            _started(link, launcher, run.start)
        answer = link.send_one(planned, procedure.on_answer)
        if not link.is_open:
            link.close()  # what a hung call still does is its own
            mishaps[subject, answer.ending] += 1
        if trial.recorded:
            created.learn(Outcome(trial.call, [trial.recorded]), answer)
        run.outcomes.append(SandboxOutcome(trial, answer, _effects_of(trial, launcher, is_prompt, run)))
