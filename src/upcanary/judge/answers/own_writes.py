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
from upcanary.shapes.concealment import BLOCK_LIST_PATHS, ShapePath, concealed
from upcanary.support.words import word_set, words_of

_NAMES_A_THING = word_set("id ids key number name names path paths file filename title table slug sha uri url")
_NOT_SET_UP = (
    r"(?i)\bfirst\b|\bnot (?:connected|initiali[sz]ed|selected|set|loaded|open)"
    r"|\bno (?:active|current|open)\b|\bno (?:\w+ ){1,3}(?:selected|loaded|set)\b"
)


def _quotes(said: str, value: str) -> bool:
    return bool(value) and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", said, re.IGNORECASE) is not None


def _links_the_subject(call: Call, touches: Sequence[Touch], still_there: Collection[str]) -> bool:
    """Whether no argument names a thing that the writes never named, as a file in a repository that they share."""
    linked = {touch.shared for touch in touches if touch.link == "value"}
    named = (value for key, value in call.arguments.items() if _NAMES_A_THING.intersection(words_of(key)[-1:]))
    things = [{str(each) for each in (value if type(value) is list else [value])} for value in named]
    return all(not linked.isdisjoint(each) or each <= {".", "", *still_there} for each in things)


def _behind_error(call: Call, answer: Answer, touches: Sequence[Touch], still_there: Collection[str]) -> Touch | None:
    if answer.ending != "answered" or answer.error not in ("missing", "other"):
        return None
    is_missing, said = answer.error == "missing", answer.said
    names_an_argument = any(_quotes(said, str(value)) for value in call.arguments.values())

    def explains(touch: Touch) -> bool:
        match touch.link:
            case "value" if _links_the_subject(call, touches, still_there):
                return touch.shared not in still_there or names_an_argument
            case "word":
                return is_missing and _quotes(said, touch.shared)
            case "setup":
                return (
                    _quotes(said, touch.write) or bool(re.search(_NOT_SET_UP, said)) or (is_missing and not still_there)
                )
        return is_missing and (touch.link == "everything" or (touch.link == "none" and not call.arguments))

    return next(filter(explains, touches), None)


def explaining_write(
    call: Call,
    answer: Answer,
    found: Difference,
    grown: Collection[ShapePath],
    touches: Sequence[Touch],
    still_there: Collection[str],
) -> str:
    """The write's name, or "".

    `grown` has the objects that gained a field, and `still_there` the values given to the reads that still get data.
    """
    steps_taken = set(map(concealed, found.path))
    touch = next((each for each in touches if each.link == "key" and each.shared in steps_taken), None)
    if touch and found.rule.by_group:
        return touch.write
    touch = None
    if found.rule is rules.CALL_NOW_FAILS:
        touch = _behind_error(call, answer, touches, still_there)
    elif found.rule is rules.JSON_BECAME_PROSE and answer.read_by(is_empty):
        touch = next(iter(touches), None)
    elif found.rule is rules.RESPONSE_FIELD_LOST:
        is_in_rows = any(step[0] in "[*" for step in found.path[2 if found.path[:1] in BLOCK_LIST_PATHS else 0 :])
        is_renamed = found.path[:-1] in grown
        if not (is_in_rows or is_renamed):
            is_all_gone = not call.arguments and answer.read_by(is_empty)
            is_linked = _links_the_subject(call, touches, still_there)
            touch = next((each for each in touches if (each.link == "value" and is_linked) or is_all_gone), None)
    return touch.write if touch else ""
