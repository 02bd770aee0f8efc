"""Lines up each call's answers from the sandbox's three runs, as long as those runs have the same state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upcanary.answers.created_ids import ids_created, values_given
from upcanary.model.calls import Answer, Outcome
from upcanary.model.effects import Effects, SandboxOutcome, SandboxRun, Trial
from upcanary.support import codec

_SHORTEST_NAME = 3


@dataclass
class Trio:
    """One call in each of the three runs."""

    old: SandboxOutcome
    again: SandboxOutcome
    new: SandboxOutcome
    old_answers: list[Answer]  # of both runs, with those to its repeats
    new_answers: list[Answer]

    @property
    def trial(self) -> Trial:
        return self.old.trial

    @property
    def worked_before(self) -> bool:
        return not any(answer.failed for answer in self.old_answers)

    @property
    def works_now(self) -> bool:
        return not all(answer.failed for answer in self.new_answers)

    @property
    def new_answer(self) -> Answer:
        """The last that worked, since one failure may be chance."""
        return next((answer for answer in reversed(self.new_answers) if not answer.failed), self.new.answer)

    @property
    def has_written(self) -> bool:
        sides = (self.old.effects, self.new.effects)
        return not self.trial.is_read and any(effects.files or effects.requests for effects in sides)

    @property
    def got_the_same(self) -> bool:
        """Whether the stub gave both releases the same to work with."""
        return _asked_for(self.old.effects) == _asked_for(self.new.effects)


def _asked_for(effects: Effects) -> set[tuple[str, ...]]:
    routes = {(request.method, request.host, request.path.partition("?")[0]) for request in effects.requests}
    return {*routes, *((host,) for host in effects.hosts | effects.unread)}


def asks_for_more(old: SandboxRun, new: SandboxRun) -> bool:
    """Whether the candidate's start wants something of the network that the old release's does not."""
    return not _asked_for(new.start) <= _asked_for(old.start)


def _answers_by_key(run: SandboxRun) -> dict[bytes, tuple[SandboxOutcome, list[Answer]]]:
    found: dict[bytes, tuple[SandboxOutcome, list[Answer]]] = {}
    for outcome in run.outcomes:
        key = outcome.trial.call.key
        if key not in found or outcome.trial.source == "repeat":
            found.setdefault(key, (outcome, []))[1].append(outcome.answer)
    return found


def trios_of(runs: Sequence[SandboxRun]) -> Iterator[Trio]:
    """The calls that all three runs got, less those about a thing that one side wrote and the other did not."""
    old, again, new = map(_answers_by_key, runs)
    uneven: set[str] = set()  # the names and values of such things
    for key, (first, answers) in old.items():
        sides = [side[key] for side in (old, again, new) if key in side]
        call, outcomes = first.trial.call, [outcome for outcome, _ in sides]
        texts = [codec.readable([call.params, outcome.answer.result]) for outcome in outcomes] if uneven else []
        if len(sides) == len(runs) and not any(value in text for text in texts for value in uneven):
            yield Trio(first, again[key][0], new[key][0], answers + again[key][1], new[key][1])
        worked = [outcome for outcome in outcomes if not outcome.answer.failed]
        is_local = any(outcome.effects.files or not outcome.used_the_network for outcome in worked)
        if is_local and len(worked) < len(runs) and not first.trial.is_read:
            names = values_given(call).union(*(ids_created(Outcome(call, [done.answer])) for done in worked))
            names = {codec.readable(name)[1:-1] for name in names if len(name) >= _SHORTEST_NAME}
            if not names and any(outcome.effects.files for outcome in worked):
                return  # it may have changed anything
            uneven |= names
