"""Tells an answer with data from one that only says, in some words of its own, that the guess was wrong."""

import re
from typing import Any

from upcanary.answers.contents import tokens_of
from upcanary.answers.emptiness import is_empty
from upcanary.answers.parts import parts_of, value_in
from upcanary.model.calls import Answer
from upcanary.support import codec

_LARGEST_TOKENS = 250_000
_LONGEST_COMPLAINT = 600
_COMPLAINT = (
    r'(?i)"(?:message|msg|detail|reason|hint|note|error|problem|warning)"'
    r"|\b(?:false|null|no|not|unknown|missing|invalid)\b"
)


def has_data(answer: Answer) -> bool:
    return not answer.failed and not is_empty(answer.result) and tokens_of(answer.result) <= _LARGEST_TOKENS


def nonsense_like(value: Any) -> Any:
    """A value of the same kind that names nothing."""
    if not isinstance(value, str) or value.isdecimal():
        return type(value)(918_273_645)
    folder, slash, name = value.rpartition("/")
    suffix = re.search(r"(?<=.)\.\w{1,5}$", name)
    return f"{folder}{slash}zqxjkvw{suffix[0] if suffix else ''}"


def _said(answer: Answer) -> str:
    parts = parts_of(answer.result) or [answer.result.get("structuredContent")]
    return "\n".join(part if isinstance(part, str) else codec.dumps(part).decode() for part in parts)


def may_be_a_complaint(answer: Answer) -> bool:
    """Short prose, or a small object that holds a message or a denial."""
    said = _said(answer)
    if len(said) > _LONGEST_COMPLAINT:
        return False
    data = value_in(said)
    if isinstance(data, dict):
        return (
            len(data) <= 4
            and not any(type(each) is list and each for each in data.values())
            and bool(re.search(_COMPLAINT, said))
        )
    return not isinstance(data, list)


def is_said_of_nonsense(answer: Answer, value: Any, control: Answer, nonsense: Any) -> bool:
    """Whether the two answers are the same, once each has its own argument taken out."""

    def without(text: str, given: Any) -> str:
        spellings = sorted({str(given), str(given).rpartition("/")[2]} - {""}, key=len, reverse=True)
        return re.sub(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, spellings))})(?!\w)", "", text)

    if control.failed:
        return False
    said = _said(answer), _said(control)
    return said[0] == said[1] or len({without(without(text, value), nonsense) for text in said}) == 1
