"""Whether the user's own writes explain how a read differs from its recording.

A write never explains an exception, a rename, a changed type or format, a schema violation, or a field gone from rows.
A key that the user's write itself chose is no field of the server's, whatever it holds.
"""

import re
from collections.abc import Collection, Sequence

from upcanary.answers.emptiness import is_empty
from upcanary.judge import rules
from upcanary.judge.answers.shapes import Difference
from upcanary.model.calls import Answer, Call, Touch
from upcanary.shapes.concealment import BLOCK_LIST_PATHS, concealed


def _quotes(said: str, value: str) -> bool:
    return bool(value) and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", said, re.IGNORECASE) is not None


def _behind_error(call: Call, answer: Answer, touches: Sequence[Touch], still_there: Collection[str]) -> Touch | None:
    """A value that other reads share too, such as a repository's path, says little by itself."""
    if answer.ending != "answered" or answer.error not in ("missing", "other"):
        return None
    is_missing, given = answer.error == "missing", [str(each) for each in call.arguments.values()]
    names_its_subject = any(_quotes(answer.said, value) for value in given)

    def explains(touch: Touch) -> bool:
        if touch.link == "value":
            return touch.shared not in still_there or names_its_subject or _quotes(answer.said, touch.shared)
        if touch.link == "word":
            return is_missing and _quotes(answer.said, touch.shared)
        if touch.link == "setup":
            return _quotes(answer.said, touch.write) or is_missing or not still_there
        return touch.link == "none" and is_missing and not given

    return next(filter(explains, touches), None)


def explaining_write(
    call: Call,
    answer: Answer,
    found: Difference,
    others: Collection[Difference],
    touches: Sequence[Touch],
    still_there: Collection[str],
) -> str:
    """The write's name, or "". `still_there` has the values given to the reads that still get data."""
    steps_taken = set(map(concealed, found.path))
    touch = next((each for each in touches if each.link == "key" and each.shared in steps_taken), None)
    if touch and found.rule.by_group:
        return touch.write
    touch = None
    if found.rule is rules.CALL_NOW_FAILS:
        touch = _behind_error(call, answer, touches, still_there)
    elif found.rule is rules.JSON_BECAME_PROSE and is_empty(answer.result):
        touch = next(iter(touches), None)
    elif found.rule is rules.RESPONSE_FIELD_LOST:
        is_in_rows = any(step[0] in "[*" for step in found.path[2 if found.path[:1] in BLOCK_LIST_PATHS else 0 :])
        is_renamed = any(
            each.rule is rules.RESPONSE_FIELD_ADDED and each.path[:-1] == found.path[:-1] for each in others
        )
        if not (is_in_rows or is_renamed):
            is_all_gone = not call.arguments and is_empty(answer.result)
            touch = next((each for each in touches if each.link == "value" or is_all_gone), None)
    return touch.write if touch else ""
