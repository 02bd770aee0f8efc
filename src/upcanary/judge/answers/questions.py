"""Finds the questions to the user that the old release asks and the candidate does not."""

from collections.abc import Iterator, Sequence

from upcanary.judge import rules
from upcanary.judge.answers.results import Result
from upcanary.model.reports import Finding


def dropped_questions(server: str, results: Sequence[Result]) -> Iterator[Finding]:
    """A call that fails has not gone ahead. Where it is not known which call asked, the server is the subject."""
    still_asking = {result.call.name for result in results if result.asks}
    unasked = [result for result in results if result.old_asked != "no" and not result.answer.failed]
    subjects = {result.call.name for result in unasked if result.old_asked == "yes"} - still_asking
    if unasked and not (subjects or still_asking):
        names = {result.call.name for result in results if result.old_asked != "no"}
        subjects = names if len(names) == 1 else {server}
    for subject in sorted(subjects):
        yield rules.QUESTION_DROPPED.finding(subject, "it asked the user a question, and no longer does")
