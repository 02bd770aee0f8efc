"""Sends planned calls, and confirms whatever differs before it counts.

Reads run together and writes alone, in recorded order. A write is sent once and never again.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from upcanary.classify.errors import error_text, is_error, outside_cause
from upcanary.experiment.connection import Connection
from upcanary.experiment.created_ids import CreatedIds
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.plan import Planned, subject_of
from upcanary.judge.answers.differences import AnswerJudge, Assessment
from upcanary.judge.answers.findings import Replayed
from upcanary.model.calls import Call, Outcome
from upcanary.support.errors import Incomplete
from upcanary.wire.protocol import delivery_failure

CALL_SECONDS = 15.0
_LONGEST_CALL_SECONDS = 600.0
_ATTEMPTS_ALONE = 3
# After so many, a tool's other calls would only cost a restart or a timeout each.
_MOST_PER_TOOL = {"died": 3, "timed-out": 1}


class Runner:
    def __init__(
        self, connection: Connection, judge: AnswerJudge, options: ReplayOptions, on_answer: Callable[[], None] | None
    ) -> None:
        self.given_up: list[Call] = []
        self.mishap: Outcome | None = None  # the first death, hang or error that no call causes on its own
        self.confirmed: dict[int, Planned] = {}  # by the id of the call, with minted ids put in
        self.connection, self._judge, self._options, self._on_answer = connection, judge, options, on_answer
        self._width = options.concurrency
        self._endings: Counter[tuple[str, str]] = Counter()  # of confirmed calls, by subject

    def send(self, calls: Sequence[Planned], on_answer: Callable[[], None] | None = None) -> list[Outcome]:
        try:
            channel = self.connection.session().channel
        except Incomplete as failure:
            return [Outcome("unsent", {}, detail=f"the server did not start again. {failure}")] * len(calls)
        slowest = max(planned.call.ms for planned in calls) / 1000
        timeout = self._options.timeout or min(max(CALL_SECONDS, 5 * slowest), _LONGEST_CALL_SECONDS)
        self.connection.tool_calls += sum(planned.call.method == "tools/call" for planned in calls)
        return channel.run([planned.step for planned in calls], self._width, timeout, on_answer)

    def run(self, calls: Sequence[Planned]) -> Iterator[Replayed]:
        minted = CreatedIds()
        for are_reads, stretch in groupby(calls, lambda planned: planned.is_read):
            if are_reads:
                yield from self._reads([minted.applied(planned) for planned in stretch])
                continue
            for write in map(minted.applied, stretch):
                [outcome] = self.send([write], self._on_answer)
                minted.learn(write, outcome.response)
                if not write.is_repeat:
                    assessment = self._judge.assess(write.call, outcome)
                    yield Replayed(write.call, outcome, assessment, too_slow=self._is_slow(outcome))

    def repeat(self, calls: Sequence[Planned]) -> None:
        """Sends calls that have worked once more."""
        for outcome in self.send(calls):
            response = outcome.response
            has_failed = is_error(response) and outcome.ending != "unsent"
            if has_failed and not (delivery_failure(response) or outside_cause(error_text(response), {})):
                self.mishap = self.mishap or outcome

    def _is_slow(self, outcome: Outcome) -> bool:
        return self._options.max_ms is not None and outcome.ending == "answered" and outcome.ms > self._options.max_ms

    def _is_hopeless(self, planned: Planned) -> bool:
        subject = subject_of(planned.call)
        if hopeless := any(self._endings[subject, ending] >= most for ending, most in _MOST_PER_TOOL.items()):
            self.given_up.append(planned.call)
        return hopeless

    def _reads(self, pending: list[Planned]) -> Iterator[Replayed]:
        while pending:
            outcomes = self.send(pending, self._on_answer)
            start, doubtful, unsent = self.connection.starts, [], []
            for planned, outcome in zip(pending, outcomes, strict=True):
                if outcome.ending == "unsent" and not outcome.detail:
                    unsent.append(planned)
                    continue
                assessment = self._judge.assess(planned.call, outcome)
                may_pass = delivery_failure(outcome.response).get("cause") in (None, "unavailable", "interrupted")
                if self._is_slow(outcome) or (assessment.matters and may_pass):
                    doubtful.append((planned, outcome, assessment))
                else:
                    yield Replayed(planned.call, outcome, assessment)
            confirmed = []
            for planned, outcome, assessment in doubtful:
                if outcome.ending == "answered" or not self._is_hopeless(planned):
                    confirmed.append(self._confirm(planned, outcome, assessment, start))
            self._account_for_interruption([outcome for _, outcome, _ in doubtful], confirmed)
            yield from confirmed
            pending = [planned for planned in unsent if not self._is_hopeless(planned)]

    def _account_for_interruption(self, first: list[Outcome], confirmed: list[Replayed]) -> None:
        interruption = next((outcome for outcome in first if outcome.ending in _MOST_PER_TOOL), None)
        if interruption and not any(result.outcome.ending == interruption.ending for result in confirmed):
            self._width = 1  # it may be the concurrency that it cannot take
            self.mishap = self.mishap or interruption

    def _confirm(self, planned: Planned, outcome: Outcome, assessment: Assessment, start: int) -> Replayed:
        """Runs a call alone until it matches its recording, or ends in the same way twice in a row."""
        self.confirmed[id(planned.call)] = planned
        differed = assessment.matters and outcome.ending == "answered"
        for _ in range(_ATTEMPTS_ALONE):
            previous, previous_start, is_fresh = outcome, start, not self.connection.is_open
            [outcome] = self.send([planned])
            assessment, start = self._judge.assess(planned.call, outcome), self.connection.starts
            if not assessment.matters:
                return Replayed(planned.call, outcome, assessment, differed, too_slow=self._is_slow(outcome))
            # A death may be the late work of the call before, and a first answer may be a warm-up.
            is_telling = {"died": is_fresh, "answered": start == previous_start}.get(outcome.ending, True)
            if outcome.ending == previous.ending and is_telling:
                break
        if not planned.call.failed_since:  # that is only a warning, so the tool's other calls must still be tried
            self._endings[subject_of(planned.call), outcome.ending] += 1
        return Replayed(planned.call, outcome, assessment, too_slow=self._is_slow(outcome))
