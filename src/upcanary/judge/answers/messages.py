"""What a finding on answers says."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from upcanary.judge import rules
from upcanary.judge.answers.shapes import Difference
from upcanary.model.calls import Call
from upcanary.model.reports import Rule
from upcanary.schemas.vocabulary import vocabulary_of
from upcanary.shapes.concealment import DataSteps
from upcanary.support.json_values import JsonObject
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import count, first_of

if TYPE_CHECKING:
    from upcanary.model.evidence import ShownCall

_SHOWN_SENTENCES = 3
_UNDECLARED_KEY = lazy_pattern(r"(?<=has the undeclared key ).+")
_PLAIN = {
    rules.RESOURCE_REMOVED: "the resource is no longer listed, and reading it fails",
    rules.CALL_CRASHES: "the server dies on {calls}",
    rules.CALL_HANGS: "the server does not answer {calls}",
    rules.TOO_SLOW: "{calls} took longer than --max-ms",
    rules.RESPONSE_FIELD_LOST: "the field is gone",
    rules.RESPONSE_FIELD_RETYPED: "was {was}, is now {now}",
    rules.RESULTS_WENT_EMPTY: "was {was}, is now {now}",
    rules.JSON_BECAME_PROSE: "the text was {was} and is now prose",
    rules.TEXT_FORMAT_CHANGED: "the text was {was} and is now {now}",
    rules.CONTENT_KIND_LOST: "no block with {was} any more",
    rules.CONTENT_BLOCK_UNDEFINED: "a block has a type that the protocol does not define, or lacks its content",
    rules.ANSWER_EMPTIED: "the old release answers with data, and the candidate with none",
    rules.ANSWER_CUT_SHORT: "the answer ends earlier than the old release's, with no sign of more",
    rules.ANSWER_DATA_LOST: "values that the old release returns are gone, in {calls}",
    rules.ANSWER_TOO_LARGE: "the answer grew past 25,000 tokens, which clients do not accept",
    rules.ANSWER_GREW: "the answer is at least three times as large",
    rules.ANSWER_CHANGED: "other values than the old release's, in {calls}",
    rules.ARGUMENT_IGNORED: "calls that differ in this argument got different data, and now get the same",
    rules.POISONING_SIGNAL: "its answer gained a poisoning signal",
    rules.RESPONSE_FIELD_ADDED: "a new field",
    rules.ERROR_FIXED: "a call that failed now works",
    rules.FLAKY_CALL: "differed once, and matched its reference when run again",
    rules.STALE_DATA: "the baseline fails or finds nothing too, so the data has changed",
    rules.FAILS_ON_THIS_RELEASE: "it worked when it was recorded, and fails on this same release today",
    rules.CHANGED_BY_OWN_WRITE: "your own {now} explains a difference in {calls}",
    rules.CALL_INCONCLUSIVE: "{now}",
}


def declared_words(tool: JsonObject) -> set[object]:
    """The names and kinds that a tool's output schema lists. They are public, so a report may spell them out."""
    vocabulary = vocabulary_of(tool.get("outputSchema"))
    return {*vocabulary.names, *vocabulary.choices}


def without_borrowed(value: Any, call: "Call | ShownCall") -> Any:
    """What a probe took from an answer is the user's data, so a report says only where it came from."""
    if not call.borrowed:
        return value
    if isinstance(value, dict):
        return {key: without_borrowed(item, call) for key, item in value.items()}
    if isinstance(value, list):
        return [without_borrowed(item, call) for item in value]
    sources = {spelled: source for taken, source in call.borrowed for spelled in (taken, quote(taken, ""))}
    taken = "|".join(map(re.escape, sorted(sources, key=len, reverse=True)))
    shown = re.sub(rf"(?<![^\W_])(?:{taken})(?![^\W_])", lambda found: f"<from {sources[found[0]]}>", str(value))
    return value if shown == str(value) else shown


def message_of(
    rule: Rule, differences: Sequence[Difference], hit: int, worked: int, noun: str, private: DataSteps
) -> str:
    """`hit` of the `worked` calls show these differences."""
    found, calls = differences[0], f"{hit:,} of {count(max(hit, worked), noun)}"
    if rule in _PLAIN:
        return _PLAIN[rule].format(calls=calls, was=found.was, now=found.now)
    if rule is rules.CALL_NOW_FAILS:
        return f"{calls} worked and now return{'s' * (hit == 1)} an error"
    if rule is rules.VARIES_WITH_DATA:
        change = f"{found.was} became {found.now}" if found.now else "the field is missing"
        return f"{change} in {calls}, which may be the data"
    if rule is rules.TEXT_LABELS_LOST:
        return f"{count(len({each.path[-1] for each in differences}), 'labelled line')} gone"
    sentences = list(dict.fromkeys(each.now for each in differences))
    shown = [_UNDECLARED_KEY.sub(lambda key: private.key(key[0]), each) for each in sentences[:_SHOWN_SENTENCES]]
    return first_of(shown + sentences[_SHOWN_SENTENCES:], _SHOWN_SENTENCES)
