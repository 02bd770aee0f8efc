"""Whether an answer has no data, in structure or in words."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any

from upcanary.answers.parts import SIDE_LIST, TIMING, is_heading, name_of, parts_of, texts_of, value_in
from upcanary.classify.nothing_found import says_nothing_found
from upcanary.support.json_values import JsonObject, member
from upcanary.support.lazy_patterns import lazy_pattern

_COUNT = r"(?:\w+_)?(?:total|count|found|returned)(?:_\w+)?|(?:num|n|number_of)_\w+"
_METADATA = lazy_pattern(
    rf"{_COUNT}|{TIMING.pattern}|{SIDE_LIST.pattern}|(?:\w+_)?(?:page|pages|limit|offset|cursor|more|query)(?:_\w+)?"
    r"|ok|success|status|status_code|object|kind|type|api_version|meta|metadata|pagination|paging|links|next|previous"
    r"|truncated|incomplete_results|is_last|start_at|max_results|sort|order|filters?|params|timed_out"
)
_MAIN_LIST = lazy_pattern(r"(?:\w+_)?(?:results|items|rows|records|entries|hits|matches|data|values)")
_IDENTITY = lazy_pattern(r"id|name|title|key|number")
_STATUS_MESSAGE = lazy_pattern(r"(?i)\b(?:ok|success\w*|found|retrieved|returned|completed?|executed|listed)\b")
_FRAME_LINE = lazy_pattern(
    r"(?i)[\s|+=_*`-]*|```\w+|\w+: \[\]"
    r"|[\s*#]*(?:(?:query|search|pattern|filter|page|took|(?:\w+ )?time)\W*:.*|page \d+ of \d+)"
)
_ADVICE = lazy_pattern(r"(?i)\W*(?:try|tips?|hint|suggestions?|please|consider|use|check|make sure|you can|columns:)\b")
_NEGATION = lazy_pattern(r"(?i)\b(?:no|nothing|none|zero|empty|any|not found|clean|clear|up.to.date)\b|(?<![\w.:])0 ")
_COLUMN_KEYS = ("columns", "headers", "fields", "schema", "column_names", "columnNames")
_DEEPEST = 8


class _Holds(Enum):
    DATA = 1
    NOTHING = 2
    METADATA = 3  # an answer such as {"success": true}, which is neither a list of things nor an empty one


def _is_empty_prose(text: str) -> bool:
    lines = [line.strip() for line in text.splitlines() if not _FRAME_LINE.fullmatch(line)]
    if re.search(r"(?m)^\w+: \[\]$", text):  # an envelope in YAML
        lines = [line for line in lines if not _METADATA.fullmatch(name_of(line.partition(":")[0]))]
    for number, line in enumerate(lines[:3]):
        if says_nothing_found(line):
            rest = lines[number + 1 :]
            return not rest or bool(_ADVICE.match(rest[0])) or all(map(says_nothing_found, rest))
        if not is_heading(line) and line not in ("[]", "{}", "()", '""', "null"):
            return False
    is_title = len(lines) == 1 and text.startswith("#") and text.count("\n") < 2  # the first line of a document
    return len(lines) < 3 and not is_title


def _fields_hold(fields: JsonObject, echoes: list[Any], depth: int, is_row: bool) -> _Holds:
    holds = _Holds.METADATA if fields else _Holds.NOTHING
    for key, value in fields.items():
        name = name_of(key)
        is_lone_list = len(fields) == 1 and isinstance(value, list)
        if not is_lone_list and (_is_metadata(name, value) or (value and value in echoes)):
            continue
        inner = _holds(value, echoes, depth + 1)
        if inner is _Holds.DATA and not (name == "message" and _STATUS_MESSAGE.search(str(value)[:200])):
            return inner
        is_unset = value is None and not (_MAIN_LIST.fullmatch(name) or name == "result")
        if inner is _Holds.NOTHING and (value == [] or not (is_row or is_unset)):
            holds = inner
    return holds


def _is_metadata(name: str, value: Any) -> bool:
    is_list_of_things = isinstance(value, list) and not SIDE_LIST.fullmatch(name)
    return _METADATA.fullmatch(name) is not None and not is_list_of_things


def _holds(value: Any, echoes: list[Any], depth: int = 0) -> _Holds:
    if depth > _DEEPEST:
        return _Holds.DATA
    if isinstance(value, str):
        if len(value) > 2000:
            return _Holds.DATA
        if _is_empty_prose(value):
            return _Holds.NOTHING
        data = value_in(value)
        is_structure = isinstance(data, list | dict) and not _has_facts_before_list(value, data)
        return _holds(data, echoes, depth + 1) if is_structure else _Holds.DATA
    if isinstance(value, dict):
        # Column names describe the rows beside them.
        beside_rows = value.keys() & {"rows", "data", "values", "records", "results"}
        kept = {key: item for key, item in value.items() if not (beside_rows and key in _COLUMN_KEYS)}
        return _fields_hold(kept, echoes, depth, is_row=False)
    if isinstance(value, list):
        return _Holds.NOTHING if all(_is_empty_item(item, echoes, depth + 1) for item in value) else _Holds.DATA
    return _Holds.NOTHING if value is None else _Holds.DATA


def _has_facts_before_list(text: str, data: Any) -> bool:
    return not data and text.rstrip().endswith("[]") and not _is_empty_prose(text.rstrip()[:-2])


def _is_empty_item(item: Any, echoes: list[Any], depth: int) -> bool:
    if isinstance(item, dict):
        return _fields_hold(item, [], depth, is_row=True) is _Holds.NOTHING
    return isinstance(item, list) and _holds(item, echoes, depth) is _Holds.NOTHING


def _all_of(result: JsonObject) -> list[Any]:
    return parts_of(result) + ([result["structuredContent"]] if "structuredContent" in result else [])


def _result_holds(result: JsonObject, echoes: list[Any]) -> set[_Holds]:
    return {_holds(part, echoes) for part in _all_of(result)}


def is_empty(result: JsonObject) -> bool:
    """Whether a result has no data. A scalar such as 0, false or "OK" is data."""
    return _result_holds(result, []) <= {_Holds.NOTHING}


def _lists(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict) and len(path) < _DEEPEST:
        for key, item in value.items():
            if not SIDE_LIST.fullmatch(name := name_of(key)):
                yield from _lists(item, (*path, name))


def _is_substantial(value: Any) -> bool:
    """Whether a value beside an empty list is more than a label, such as the name of an index."""
    if isinstance(value, dict):
        return bool(value) and not any(_lists(value))
    return isinstance(value, str) and value.count(" ") > 3 and not says_nothing_found(value)


def _main_list_emptied(old: Any, new: Any, echoes: list[Any]) -> bool:
    """Whether an envelope lost all its rows, whatever else it says about the search."""
    if not isinstance(new, dict) or any(_IDENTITY.fullmatch(str(key)) and new[key] not in echoes for key in new):
        return False
    beside = (item for key, item in new.items() if not _is_metadata(name_of(key), item) and item not in echoes)
    if any(_is_substantial(item) for item in beside):
        return False
    had = {path for path, items in _lists(old) if items}
    has = {path: items for path, items in _lists(new) if not items or items not in echoes}
    counts_zero = any(re.fullmatch(_COUNT, name_of(key)) and value == 0 for key, value in new.items())
    if any(has.values()) or not had:
        return False
    if not has:
        return counts_zero and _holds(new, echoes) is _Holds.METADATA
    return any(path and (counts_zero or _MAIN_LIST.fullmatch(path[-1])) for path in had & has.keys())


def _may_say_nothing(result: JsonObject) -> bool:
    """Short prose with a negation may be an empty answer in words that we do not know, which was only reworded."""
    text = "\n".join(texts_of(result)).strip()
    return len(text) < 200 and text.count("\n") < 3 and bool(_NEGATION.search(text)) and value_in(text) is text


def _had_no_rows(value: Any) -> bool:
    lists = dict(_lists(value))
    return not any(lists.values()) and any(path and _MAIN_LIST.fullmatch(path[-1]) for path in lists)


def _only_the_title_is_left(old: JsonObject, new: JsonObject) -> bool:
    title, _, body = "\n".join(texts_of(old)).strip().partition("\n")
    is_list = all(re.match(r"\s*(?:[-*•]|\d+\.) |$", line) for line in body.splitlines())
    is_left = [str(part).strip() for part in parts_of(new)] == [title.strip()]
    return is_left and bool(body) and (is_heading(title) or (is_list and not re.match(r"[-*•\d]", title)))


def went_empty(old: JsonObject, new: JsonObject, params: JsonObject) -> bool:
    """Whether the old result had data, and the new result for the same call has none."""
    arguments = member(params, "arguments")
    echoes = [arguments, *arguments.values()]
    if _Holds.DATA not in _result_holds(old, echoes) or _may_say_nothing(old):
        return False
    before = value_in(_all_of(old)[0])
    if _had_no_rows(before):
        return False
    if _only_the_title_is_left(old, new):
        return True
    remaining = [part for part in _all_of(new) if _holds(part, echoes) is not _Holds.NOTHING]
    return all(_main_list_emptied(before, value_in(part), echoes) for part in remaining)
