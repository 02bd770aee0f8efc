"""Sends trials to one release in the sandbox, and notes what it does at each."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from typing import Protocol

from upcanary.answers.created_ids import CreatedIds
from upcanary.launch.launcher import Launcher
from upcanary.model.calls import Outcome, Planned
from upcanary.model.effects import Bait, Effects, SandboxOutcome, SandboxRun, SendTrial, Trial
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.observe.delays import DelayedWrites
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

    def has_timer(self, seconds: float) -> bool:
        """Whether the server is due to wake within that time."""


def _send_each(offer: Offer, trials: Sequence[Trial], send: SendTrial) -> None:
    for trial in trials:
        send(trial)


def observe_effects(
    launcher: WatchedLauncher,
    trials_for: Callable[[Offer], Sequence[Trial]],
    opening: Opening,
    procedure: Procedure,
    bait: Bait,
    send_all: Callable[[Offer, Sequence[Trial], SendTrial], None] = _send_each,
) -> SandboxRun:
    """Sends each trial alone. `send_all` puts them in order, and may add others as it sees what they do."""
    run, redactor = SandboxRun(bait), Redactor(launcher.target, procedure.patterns)
    with closing(Link(launcher, opening, procedure, redactor)) as link:
        try:
            run.offer = _started(link, launcher, run.start)
            sender = _Sender(link, launcher, procedure, run, run.offer)
            send_all(run.offer, trials_for(run.offer), sender.send)
            sender.pad_and_list_again()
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
    if trial.source == "read-back":
        return launcher.take_effects(wait=False)
    if trial.source != "full-probe":
        return launcher.take_effects(wait=trial.source == "recorded" or not is_prompt.get(subject))
    effects, late = launcher.take_effects(wait=False), launcher.take_effects()
    is_prompt[subject] = is_prompt.get(subject, True) and bool(effects.requests) and late == Effects()
    _add(effects, late)
    return effects


class _Sender:
    """Sends trials to one release, starts it again after a crash, and notes each outcome in the run."""

    def __init__(
        self, link: Link, launcher: WatchedLauncher, procedure: Procedure, run: SandboxRun, offer: Offer
    ) -> None:
        self._link, self._launcher, self._procedure, self._run, self._offer = link, launcher, procedure, run, offer
        self._tools = offer.contract.named("tools")
        self._created, self._delayed = CreatedIds(), DelayedWrites(launcher.has_timer, launcher.take_effects)
        self._mishaps: Counter[tuple[str, str]] = Counter()
        self._is_prompt: dict[str, bool] = {}
        self._has_read = self._is_padded = False

    def send(self, trial: Trial) -> SandboxOutcome | None:
        if trial.call.method == "tools/call" and trial.call.name not in self._tools:
            return None
        if self._has_read and not trial.is_read:
            self.pad_and_list_again()
        self._has_read |= trial.is_read
        outcome = self._send(trial)
        has_worked_before = trial.recorded and not trial.recorded.failed
        if outcome and outcome.answer.failed and trial.is_read and has_worked_before and not outcome.used_the_network:
            self._send(replace(trial, source="repeat"))  # it may have been chance
        return outcome

    def pad_and_list_again(self) -> None:
        """Repeats reads until the server has had enough calls to show another face, and lists it again.

        That is done before the first write that follows a read, since a write may honestly change a listing.
        """
        if self._is_padded:
            return
        self._is_padded, outcomes = True, self._run.outcomes
        answered = (done for done in outcomes if done.trial.is_read and done.answer.ending == "answered")
        quick = sorted(
            (done for done in answered if done.answer.ms < _SLOWEST_PADDING_MS), key=lambda done: done.answer.failed
        )
        reads = [replace(done.trial, source="repeat") for done in quick[:3]]
        for read in islice(cycle(reads), max(LEAST_CALLS - len(outcomes), 0)):
            self._send(read)
        if self._link.is_open and outcomes:
            self._offer.got_writes = not outcomes[0].trial.is_read
            self._offer.later = self._link.later_contract(self._offer)

    def _send(self, trial: Trial) -> SandboxOutcome | None:
        link, launcher, run, subject = self._link, self._launcher, self._run, trial.call.subject
        if any(self._mishaps[subject, ending] >= most for ending, most in MOST_PER_TOOL.items()):
            return None
        try:
            planned = as_sent(Planned(trial.call), launcher.target.environment, self._created)
        except LookupError:
            return None
        if not link.is_open:
            if self._mishaps.total() >= _MOST_MISHAPS:
                raise Incomplete(f"The server died or hung {_MOST_MISHAPS} times, so the other calls were not sent.")
            _started(link, launcher, run.start)
        is_counted = trial.source in ("recorded", "full-probe", "probe")
        answer = link.send_one(planned, self._procedure.on_answer if is_counted else None)
        if not link.is_open:
            link.close()  # what a hung call still does is its own
            self._mishaps[subject, answer.ending] += 1
        if trial.recorded and (trial.source == "recorded" or not trial.is_read):
            self._created.learn(Outcome(trial.call, [trial.recorded]), answer)
        if trial.call.is_probe and planned.call.params != trial.call.params:
            trial = replace(trial, is_made_up=True)  # which id stands for which is a guess
        run.outcomes.append(SandboxOutcome(trial, answer, _effects_of(trial, launcher, self._is_prompt, run)))
        for late in self._delayed.after(run.outcomes[-1]):
            _add(run.outcomes[-1].effects, late)
        return run.outcomes[-1]
