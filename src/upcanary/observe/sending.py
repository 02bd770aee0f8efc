"""Sends one client's calls, and tries a doubtful one again before it counts.

Reads run together and writes alone, in recorded order. A write is sent once and never again.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, groupby

from upcanary.answers.created_ids import CreatedIds
from upcanary.answers.cursors import next_cursor
from upcanary.model.calls import Answer, Call, Outcome, Planned, Skip
from upcanary.model.runs import Run
from upcanary.observe.link import Link
from upcanary.observe.procedure import Procedure
from upcanary.redaction.redactor import refilled
from upcanary.wire.protocol import delivery_failure

_TRIES_ALONE = 3
# After so many, a tool's other calls would only cost a restart or a timeout each.
MOST_PER_TOOL = {"died": 3, "timed-out": 1}
_PASSING_FAILURES = (None, "unavailable", "interrupted")


def as_sent(planned: Planned, environment: Mapping[str, str], created: CreatedIds) -> Planned:
    """With its secrets back, and with the ids that this run's writes created. Raises as `refilled` does."""
    call = planned.call
    params = refilled(call.params, call.marks, environment) if call.marks else call.params
    params = created.put_into(params, call.name)
    return planned if params is call.params else replace(planned, call=replace(call, params=params))


class Sender:
    def __init__(self, link: Link, procedure: Procedure, environment: Mapping[str, str], into: Run) -> None:
        self._link, self._procedure, self._environment, self._into = link, procedure, environment, into
        self._width = procedure.concurrency
        self._created = CreatedIds()
        self._endings: Counter[tuple[str, str]] = Counter()  # of the calls that were tried alone, by subject

    def _as_sent(self, planned: Planned) -> Planned:
        if planned.call.cursor:
            planned = self._with_own_cursor(planned) or planned
        return as_sent(planned, self._environment, self._created)

    def _with_own_cursor(self, planned: Planned) -> Planned | None:
        """A cursor means something only to the process that made it. None if there is no second page."""
        call = planned.call
        others = {name: value for name, value in call.arguments.items() if name != call.cursor}
        first = self._send_one(Planned(replace(call, params={"arguments": others}, cursor="")))
        cursor = next_cursor(first.result)
        return Planned(replace(call, params={"arguments": others | {call.cursor: cursor}})) if cursor else None

    def _has_its_page(self, planned: Planned) -> bool:
        if planned.call.cursor and not self._with_own_cursor(planned):
            self._into.skipped[planned.call.key] = planned.call, Skip("there is no second page", "left-over")
        return planned.call.key not in self._into.skipped

    def lifespan(self, calls: Sequence[Planned]) -> int | None:
        """How many of these calls a fresh process answers, one at a time, before it dies. None if it does not."""
        self._link.close()
        answers = self.send(calls, width=1, is_padding=True)
        return next((served for served, each in enumerate(answers) if each and each.ending == "died"), None)

    def send(
        self,
        calls: Sequence[Planned],
        on_answer: Callable[[], None] | None = None,
        *,
        width: int = 0,
        is_padding: bool = False,
    ) -> list[Answer | None]:
        """Every live call goes through here, and is counted."""
        answers = self._link.send([self._as_sent(each) for each in calls], width or self._width, on_answer)
        for planned in compress(calls, answers):
            self._procedure.budget.spend(planned.call, is_padding=is_padding)
        return answers

    def _send_one(self, planned: Planned, on_answer: Callable[[], None] | None = None) -> Answer:
        [answer] = self.send([planned], on_answer, width=1)
        assert answer  # the first call of a batch never waits
        return answer

    def _is_affordable(self, call: Call) -> bool:
        return self._procedure.budget.allows(call, self._procedure.most_sends)

    def run(self, calls: Sequence[Planned]) -> None:
        for are_reads, group in groupby(calls, lambda planned: planned.is_read):
            stretch = [each for each in group if not each.call.cursor or self._has_its_page(each)]
            for _ in range(self._procedure.passes if are_reads else 0):
                self._reads(stretch)
            for write in () if are_reads else stretch:
                answer = self._send_one(write, self._procedure.on_answer)
                self._created.learn(write.recorded, answer)
                if not write.is_repeat:
                    self._keep(write.call, [answer])

    def answers_to(self, reads: Sequence[Call]) -> list[Answer | None]:
        """They are handed over and not kept. None is for a read that was not sent."""
        self._reads([Planned(call) for call in reads])
        seen = {key: each.answer for key, each in self._into.answers.items()}
        self._into.answers.clear()
        return [seen.get(call.key) for call in reads]

    def _keep(self, call: Call, tries: list[Answer]) -> None:
        earlier = self._into.answers.get(call.key)
        self._into.answers[call.key] = Outcome(call, [*earlier.tries, *tries] if earlier else tries, is_live=True)

    def _is_hopeless(self, call: Call) -> bool:
        hopeless = any(self._endings[call.subject, ending] >= most for ending, most in MOST_PER_TOOL.items())
        if hopeless and call.key not in self._into.answers:
            self._into.skipped[call.key] = call, Skip("other calls to it crash or hang", "left-over")
        return hopeless

    def _needs_another_try(self, call: Call, answer: Answer) -> bool:
        if answer.ending == "unreached":
            return delivery_failure(dict(answer.body or {})).get("cause") in _PASSING_FAILURES
        max_ms = self._procedure.max_ms
        return (max_ms is not None and answer.ms > max_ms) or self._procedure.is_doubtful(call, answer)

    def _reads(self, pending: list[Planned]) -> None:
        pending = [each for each in pending if self._is_affordable(each.call)]
        while pending := [each for each in pending if not (self._endings and self._is_hopeless(each.call))]:
            answers = self.send(pending, self._procedure.on_answer)
            start, endings_alone = self._link.starts, set()
            for planned, answer in zip(pending, answers, strict=True):
                if answer and not self._needs_another_try(planned.call, answer):
                    self._keep(planned.call, [answer])
                elif answer and (answer.ending == "answered" or not self._is_hopeless(planned.call)):
                    endings_alone.add(self._try_alone(planned, answer, start).ending)
            interruption = next((each for each in answers if each and each.ending in MOST_PER_TOOL), None)
            if interruption and interruption.ending not in endings_alone:
                self._width = 1  # it may be the concurrency that it cannot take
                self._into.mishap = self._into.mishap or interruption
            pending = [planned for planned, answer in zip(pending, answers, strict=True) if answer is None]

    def _try_alone(self, planned: Planned, first: Answer, start: int) -> Answer:
        """Sends a call alone until it is no longer doubtful, or ends in the same way twice in a row."""
        tries, link, answer = [first], self._link, first
        while len(tries) <= _TRIES_ALONE and self._is_affordable(planned.call):
            previous_start, is_fresh = start, not link.is_open
            tries.append(answer := self._send_one(planned))
            start = link.starts
            # A death may be the late work of the call before, and a first answer may be a warm-up.
            is_telling = {"died": is_fresh, "answered": start == previous_start}.get(answer.ending, True)
            if (answer.ending == tries[-2].ending and is_telling) or not self._procedure.is_doubtful(
                planned.call, answer
            ):
                break
        # A call that failed in the recording too is only a warning, so the tool's other calls must still be tried.
        if not (planned.recorded and planned.recorded.doubt == "failed-too"):
            self._endings[planned.call.subject, answer.ending] += 1
        self._keep(planned.call, tries)
        return answer
