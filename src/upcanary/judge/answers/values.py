"""The rules on values that need every try of the old release: lost data, and any other steady change."""

from collections.abc import Sequence
from operator import eq

from upcanary.answers.contents import tokens_of, values_in, values_of
from upcanary.answers.cuts import is_shortened_on_purpose
from upcanary.answers.losses import lost_words, without_asides
from upcanary.answers.passing import Steady, as_text, own_marks, steady, without_new_fields
from upcanary.model.calls import Answer, Call
from upcanary.model.runs import Noise, Run

_MOST_TOKENS = 250_000  # a larger answer is only compared as a whole


def _distinct(tries: Sequence[Answer]) -> list[Answer]:
    return list({answer.read_by(values_of): answer for answer in tries}.values())


def _is_too_large(*answers: Answer) -> bool:
    return any(answer.read_by(tokens_of) > _MOST_TOKENS for answer in answers)


def _agree(tries: Sequence[Steady]) -> bool:
    return all(map(tries[0].matches, tries[1:]))


class ValueRules:
    """Compares an answer with two or more successes of the old release on the same data."""

    def __init__(self, noise: Noise, *runs: Run) -> None:
        self._noise, self._commands = noise, [run.target for run in runs]
        versions = (str(version) for run in runs for version in (run.version, run.contract.server.get("version")))
        self._marks = own_marks(versions, noise.install_paths)

    def apply_to(self, call: Call, old: Sequence[Answer], new: Answer) -> bool:
        """Whether there is a difference of values to look at."""
        if len(old) < 2 or call.method == "prompts/get" or any(answer.failed for answer in (*old, new)):
            return False
        if new.read_beside(old[-1], eq, eq):
            return False
        return all(new.read_by(values_of) != answer.read_by(values_of) for answer in old)

    def has_lost_data(self, call: Call, old: Sequence[Answer], new: Answer) -> bool:
        if call.key in self._noise.writes or _is_too_large(*old, new):
            return False
        was = [steady(without_asides(values_in(answer.result)), self._marks) for answer in _distinct(old)]
        now = steady(without_asides(values_in(new.result)), self._marks)
        if not _agree(was):
            was, now = [text.without_ids() for text in was], now.without_ids()
        given, tool = as_text([call.params, self._commands]), call.name if call.method == "tools/call" else ""
        lost = lost_words([text.text for text in was], now.text, f"{given} {call.name}", tool, self._noise.own_words)
        return bool(lost) and not is_shortened_on_purpose(old[-1].result, new.result, call.params)

    def has_changed(self, old: Sequence[Answer], new: Answer, *, has_new_fields: bool) -> bool:
        """New fields have a finding of their own."""
        tries = _distinct(old)
        if _is_too_large(*tries, new):
            return len(tries) == 1 and not has_new_fields
        values = values_in(new.result)
        if has_new_fields:
            known = values_in(tries[0].result)
            values = without_new_fields(values[: len(known)], known)
        was, now = [steady(values_in(answer.result), self._marks) for answer in tries], steady(values, self._marks)
        # An id that a write made, such as a commit's hash, can depend on the second in which it ran.
        if self._noise.writes or not _agree(was):
            was, now = [text.without_ids() for text in was], now.without_ids()
        return _agree(was) and not any(map(now.matches, was))
