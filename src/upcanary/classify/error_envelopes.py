"""Finds the error in an answer such as {"success": false, "error": "..."}, and tells it from a record of a failure."""

import re
from typing import Any

from upcanary.classify.error_causes import argument_values
from upcanary.classify.nothing_found import says_nothing_found
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set

# An envelope is small, even with a stack trace in it.
_LONGEST = 16_000
_ERROR_KEYS = ("error", "errors", "err", "errormessage", "errormessages", "errormsg", "errmsg", "exception")
_WORD_KEYS = (*_ERROR_KEYS, "errordescription", "message", "msg", "detail", "details", "reason")
_CODE_KEYS = ("statuscode", "status", "code", "errorcode")
_VERDICT_KEYS = ("success", "successful", "ok")
_ENVELOPE_KEYS = frozenset(_WORD_KEYS + _CODE_KEYS + _VERDICT_KEYS) | word_set(
    "iserror object type errortype title hint hints suggestion suggestions help stack stacktrace traceback tool "
    "operation action timestamp requestid traceid documentationurl retryable retryafter meta metadata extensions "
    "context pagination page pagesize limit offset jsonrpc elapsed duration durationms took tookms executiontime"
)
_TELLING_KEYS = word_set(
    "error errors Error err errorMessage errorMessages error_message errmsg exception isError success successful ok "
    "status statusCode status_code detail code type"
)
_NO_ERROR = word_set("none null ok success false no n/a 0 -")
_RECORD_KEY = r"(?:job|run|task|build|pipeline|workflow|deployment|execution)(?:id|name)?|(?:started|finished)at"
_PYTHON_TOKEN = r"""'((?:[^'\\]|\\.)*+)'?|"((?:[^"\\]|\\.)*+)"?|True|False|None"""


def may_be_envelope(text: str) -> bool:
    """A quick look at serialised data, so that next to none of it is parsed."""
    if len(text) > 300:
        if len(text) > _LONGEST:
            return False
        text = text[:200] + text[-100:]
    return (
        "rror" in text
        or "Fail" in text
        or "fail" in text
        or "ERROR" in text
        or ("alse" in text and ("success" in text or "ok" in text))
        or (("status" in text or "code" in text) and ("message" in text or "msg" in text))
        or "ot found" in text
    )


def _as_json(token: re.Match[str]) -> str:
    inside = token[1] if token[1] is not None else token[2]
    if inside is None:
        return "null" if token[0] == "None" else token[0].lower()
    return codec.dumps(inside.replace("\\n", "\n").replace("\\'", "'")).decode()


def parsed(text: str) -> Any:
    """The value of a short text in JSON or Python's notation, or None."""
    if len(text) > _LONGEST:
        return None
    body = text.strip().removeprefix("```json").strip("`")
    try:
        try:
            return codec.loads(body.encode("utf-8", "replace"))
        except ValueError:
            return codec.loads(re.sub(_PYTHON_TOKEN, _as_json, body).encode("utf-8", "replace"))
    except (ValueError, LimitExceeded):
        return None


def _fields(value: JsonObject) -> JsonObject:
    return {key.lower().replace("_", ""): item for key, item in value.items()}


def words_in(value: Any, depth: int = 4) -> str:
    """The message and status code in an envelope, or in a part of one."""
    if isinstance(value, str):
        return "" if value.strip().lower() in _NO_ERROR else value
    if depth and isinstance(value, list):
        return "; ".join(filter(None, (words_in(item, depth - 1) for item in value[:5])))
    if not depth or not isinstance(value, dict):
        return ""
    fields = _fields(value)
    words = ": ".join(filter(None, (words_in(fields.get(key), depth - 1) for key in _WORD_KEYS)))
    code = next((fields[key] for key in _CODE_KEYS if re.fullmatch(r"[45]\d\d|\w+_\w+", str(fields.get(key)))), None)
    return f"{words} (code {code})".lstrip() if code else words


def _holds_data(value: Any, depth: int = 3) -> bool:
    if depth and isinstance(value, dict):
        return any(_holds_data(item, depth - 1) for item in value.values())
    return bool(value)


def _is_about_something_else(fields: JsonObject, words: str) -> bool:
    """Whether the object is a checker's findings, the record of a job, or a search that found nothing."""
    is_job = "status" in fields and any(re.fullmatch(_RECORD_KEY, key) for key in fields)
    return (
        not fields.keys().isdisjoint(("valid", "isvalid"))
        or (fields.keys() >= {"errors", "warnings"} and fields.keys().isdisjoint((*_VERDICT_KEYS, "data")))
        or (is_job and "not found" not in words.lower())
        or (says_nothing_found(words) and re.search(r"(?i)found|match|result", words) is not None)
    )


def _is_failure(value: JsonObject, arguments: JsonObject, is_row: bool) -> bool:
    fields, words = _fields(value), words_in(value)
    if fields.get("iserror") is True:
        return True
    if any(fields.get(key) is True for key in _VERDICT_KEYS) or _is_about_something_else(fields, words):
        return False
    given = [arguments, *arguments.values()]
    own = {key: item for key, item in fields.items() if key not in _ENVELOPE_KEYS and item not in given}
    data = [item for item in own.values() if _holds_data(item)]
    if is_row and (data or not words or any("error" in text.lower() for text in argument_values(arguments))):
        return False
    is_record = any(own.get(key) for key in ("id", "name", "key", "number")) and "jsonrpc" not in fields
    if any(fields.get(key) is False for key in _VERDICT_KEYS):
        return not data or (bool(words) and not is_record)
    status = "" if fields.get("status") in given else str(fields.get("status", fields.get("type"))).lower()
    if status in ("failed", "failure", "fail"):
        return not data and "id" not in fields and "name" not in fields
    has_error = any(fields.get(key) is True or words_in(fields.get(key)) for key in _ERROR_KEYS)
    if status == "error" or (has_error and not any(isinstance(item, dict | list) for item in data)):
        opens_with_it = next(iter(fields)) in ("error", "status" if status == "error" else "") and " " in words
        return not data or (not is_record and (opens_with_it or [] in own.values()))
    has_error_status = re.search(r".\(code [45]\d\d\)$", words) is not None
    return not data and (has_error_status or (fields.keys() == {"detail"} and "not " in words.lower()))


def envelope_in(value: Any, arguments: JsonObject) -> JsonObject | None:
    """The object that reports a failure, if the value is one, or a list of just that one."""
    is_row = type(value) is list and len(value) == 1
    value = value[0] if is_row else value
    if type(value) is not dict or _TELLING_KEYS.isdisjoint(value):
        return None
    return value if _is_failure(value, arguments, is_row) else None
