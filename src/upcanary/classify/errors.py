"""Whether an answer is an error, flagged or not, and of which class.

This runs on every recorded call, so data is let through after a few string tests.
"""

from typing import Any

from upcanary.classify.error_causes import cause_of, outside_cause
from upcanary.classify.error_envelopes import envelope_in, may_be_envelope, parsed, words_in
from upcanary.classify.error_kinds import error_kind
from upcanary.classify.error_wording import asked_documents, names_one, reports_failure
from upcanary.model.calls import ErrorClass
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, member
from upcanary.wire.protocol import METHOD_NOT_FOUND, delivery_failure, texts

__all__ = ["ErrorClass", "error_kind", "error_of", "error_text", "outside_cause"]

_CLASSES_BY_CODE: dict[str, ErrorClass] = {"-32042": "authorisation", str(METHOD_NOT_FOUND): "exception"}
_CLASSES_BY_DELIVERY: dict[str, ErrorClass] = {
    "unauthorized": "credentials",
    "forbidden": "credentials",
    "rate-limited": "rate-limit",
    "unavailable": "unreachable",
    "tls": "unreachable",
    "unreachable": "unreachable",
}
_SERIALISED = ("{", "[{", "[\n", '["', "['", '"', "```json")


def _failure_in(value: Any, arguments: JsonObject, depth: int = 4) -> str | None:
    """The words of the failure that a text or a parsed value reports."""
    if type(value) is str:
        if not value.startswith(_SERIALISED):
            return value if reports_failure(value, arguments) else None
        return _failure_in(parsed(value), arguments, depth - 1) if depth > 0 and may_be_envelope(value) else None
    if type(value) is dict and len(value) == 1 and ("result" in value or "message" in value):
        return _failure_in(next(iter(value.values())), arguments, depth - 1) if depth > 0 else None
    envelope = envelope_in(value, arguments)
    if envelope is None:
        return None
    words = words_in(envelope) or "\n".join(texts(envelope)) or codec.brief(envelope, 300)
    documents = asked_documents(arguments)
    if ".json" in documents.values() and not names_one(words, documents):
        return words if cause_of(words, arguments) in ("exception", "missing") else None
    return words


def _unflagged_failure(result: JsonObject, arguments: JsonObject) -> str | None:
    blocks = result.get("content")
    # Many blocks are the items of a list, and the first one does not speak for the call.
    if type(blocks) is list and 0 < len(blocks) < 3 and type(blocks[0]) is dict:
        text = blocks[0].get("text")
        if type(text) is str and (words := _failure_in(text.lstrip(), arguments)):
            return words
    return _failure_in(result["structuredContent"], arguments) if "structuredContent" in result else None


def error_of(response: JsonObject, params: JsonObject) -> ErrorClass | None:
    """The class of the error that a call was answered with, or None for data."""
    result, arguments = response.get("result"), member(params, "arguments")
    if type(result) is dict and result.get("isError") is not True:
        words = _unflagged_failure(result, arguments)
        return cause_of(words, arguments) if words else None
    if undelivered := delivery_failure(response):
        return _CLASSES_BY_DELIVERY.get(str(undelivered.get("cause")), "other")
    code = str(member(response, "error").get("code"))
    return _CLASSES_BY_CODE.get(code) or cause_of(error_text(response), arguments)


def error_text(response: JsonObject) -> str:
    """What an error says, taken out of its envelope if it has one."""
    error, result = response.get("error"), response.get("result")
    if isinstance(error, dict):
        return str(error.get("message", "")) + (f" ({error['data']})" if error.get("data") else "")
    if not isinstance(result, dict):
        return "the answer has no result object"
    text = "\n".join(texts(result))
    value = parsed(text) if text.lstrip().startswith(_SERIALISED) else None
    unwrapped = _failure_in(value, {}) or (words_in(value) if type(value) is dict else "")
    if unwrapped or (text and (result.get("isError") is True or reports_failure(text, {}))):
        return unwrapped or text
    return _failure_in(result.get("structuredContent"), {}) or words_in(result.get("structuredContent")) or text
