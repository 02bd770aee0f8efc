"""Whether a list or a long text was cut short with no sign that there is more."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from operator import ne
from typing import Any

from upcanary.answers.parts import SIDE_LIST, is_heading, name_of, parts_of, texts_of, value_in
from upcanary.classify.error_causes import argument_values
from upcanary.support import codec
from upcanary.support.json_text import find_json
from upcanary.support.json_values import JsonObject, member, strings
from upcanary.support.lazy_patterns import lazy_pattern

Cut = tuple[int, int]

_MORE_KEY = lazy_pattern(r"cursor|next|more|truncat|continu|partial|incomplete|remaining|omitted|capped|limited|_token")
_TOTAL_KEY = lazy_pattern(r"total|count|found|matched|available")
_MORE_WORDS = lazy_pattern(
    r"(?i)truncat|\bmore\b|next page|cursor|offset|omitted|limited to|limit (?:of|reached)|capped|remaining|partial"
    r"|\b(?:first|top|last|latest) \d|\d (?:out )?of \d|\d/\d+ |(?:\.\.\.|…)\W{0,3}$"
)
_COUNT_LINE = lazy_pattern(
    r"(?i)\W{0,4}(?:(?:found|total|showing|count)\W{1,3}\d+\b.{0,80}|\d+ (?:rows|results)\W{0,3})"
)
_SHORTEST_TEXT = 500
_DEEPEST = 8


def _is_round(number: int) -> bool:
    """Whether somebody would choose this number as a cap."""
    return number >= 10 and (number % 10 == 0 or number % 25 == 0 or number.bit_count() == 1)


def _same_item(old: Any, new: Any) -> bool:
    """A row stays the same row when it gains or loses fields."""
    if isinstance(old, dict) and isinstance(new, dict) and (shared := old.keys() & new.keys()):
        return all(old[key] == new[key] for key in shared)
    return bool(old == new)


def _traits(item: Any) -> set[str]:
    if isinstance(item, dict):
        return {f"{key}={value}" for key, value in item.items()}
    return set(re.findall(r"[^\W\d]+|^\W", str(item)))


def _share_a_trait(these: list[set[str]], others: list[set[str]]) -> bool:
    return bool(set.intersection(*these).difference(*others))


def _looks_filtered(kept: list[Any], dropped: list[Any]) -> bool:
    """Whether something other than their place sets the dropped items apart, such as being archived."""
    stay, go = [_traits(item) for item in kept], [_traits(item) for item in dropped]
    return _share_a_trait(go, stay) or (len(kept) > 2 and _share_a_trait(stay, go))


def _obeys_an_argument(kept: list[Any], dropped: list[Any], given: set[str]) -> bool:
    """Whether a filter that was ignored now works: a value of the call is in each kept item and in no dropped one."""

    def values(item: Any) -> set[str]:
        return given.intersection(re.findall(r"[\w.@-]+", " ".join(strings(item)).lower()))

    return bool(given) and _share_a_trait(list(map(values, kept)), list(map(values, dropped)))


def _is_cut_list(old: list[Any], new: list[Any], given: set[str]) -> bool:
    size = len(new)
    if not 0 < size < len(old) or {codec.dumps(item) for item in old} <= {codec.dumps(item) for item in new}:
        return False
    if all(map(_same_item, old, new)):
        if _obeys_an_argument(old[:size], old[size:], given):
            return False
        return _is_round(size) or (len(old) - size > 1 and not _looks_filtered(old[:size], old[size:]))
    is_the_end = _is_round(size) and all(map(_same_item, old[-size:], new))
    return is_the_end and not _looks_filtered(old[-size:], old[:-size])


def _line_start(line: str) -> str:
    """How a line starts, which the lines of one list have in common, unlike a footer or the fields of a record."""
    if label := re.match(r"[A-Za-z_ ]{1,30}: ", line):
        return label[0]
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", line[:60]))[:2]


def _listed_lines(text: str) -> list[str]:
    lines = [line for line in text.strip().splitlines() if not _COUNT_LINE.fullmatch(line)]
    return "\n".join(lines[1:] if lines and is_heading(lines[0]) else lines).strip("\n").splitlines()


def _is_cut_text(old: str, new: str) -> bool:
    if len(old) < _SHORTEST_TEXT or not 100 <= len(new) <= 0.9 * len(old) or not old.startswith(new):
        return False
    ends_a_sentence = old[len(new)] in "\r\n" or new.endswith(("\n", ".", ". "))
    return not ends_a_sentence or len(new) % 100 == 0 or len(new) % 1024 == 0


def _cut_in_lines(old: str, new: str, given: set[str]) -> Cut | None:
    before, after = _listed_lines(old), _listed_lines(new)
    if len(after) < 2 or len(before) <= len(after):
        return None
    if not before[len(after)] and "" not in after:  # a footer, set off from the list
        return None
    before, after = list(filter(None, before)), list(filter(None, after))
    starts, dropped = set(map(_line_start, after)), before[len(after) :]
    is_alike = 2 * sum(_line_start(line) in starts for line in dropped) > len(dropped)
    is_much = len(dropped) > 2 and (_is_round(len(after)) or 3 * len(dropped) >= len(before))
    return (len(before), len(after)) if is_alike and is_much and _is_cut_list(before, after, given) else None


def _cuts(old: Any, new: Any, given: set[str], depth: int = 0) -> Iterator[Cut]:
    if depth > _DEEPEST or old == new:
        return
    if isinstance(old, str) and isinstance(new, str):
        before, after = value_in(old), value_in(new)
        if before is not old and after is not new:
            yield from _cuts(before, after, given, depth + 1)
        elif _is_cut_text(old, new):
            yield len(old), len(new)
        elif cut := _cut_in_lines(old, new, given):
            yield cut
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new and not SIDE_LIST.fullmatch(name_of(key)):
                yield from _cuts(old[key], new[key], given, depth + 1)
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) == len(new):
            for was, now in compress(zip(old, new, strict=True), map(ne, old, new)):
                yield from _cuts(was, now, given, depth + 1)
        elif _is_cut_list(old, new, given):
            yield len(old), len(new)


def _fields_tell_of_more(value: Any, size: int, depth: int = 0) -> bool:
    if isinstance(value, list):
        return len(value) != size and any(_fields_tell_of_more(item, size, depth + 1) for item in value)
    if isinstance(value, str):
        return len(value) < 300 and _MORE_WORDS.search(value) is not None
    if not isinstance(value, dict) or depth > _DEEPEST:
        return False
    for key, item in value.items():
        name = name_of(key)
        least = 1 if name.endswith(("pages", "page_count", "last_page")) else size if _TOTAL_KEY.search(name) else None
        if (
            (_MORE_KEY.search(name) and item and not isinstance(item, dict))
            or (name in ("is_last", "complete", "done") and item is False)
            or (least and re.fullmatch(r"\d{1,18}", str(item)) and int(item) > least)
            or _fields_tell_of_more(item, size, depth + 1)
        ):
            return True
    return False


def _words_tell_of_more(text: str, old_lines: set[str], size: int) -> bool:
    json = find_json(text)
    for line in (json.before if json else text).splitlines():
        total = re.search(r"\d{1,18}", line) if _COUNT_LINE.fullmatch(line) else None
        if (total and int(total[0]) > size) or (line not in old_lines and _fields_tell_of_more(line, size)):
            return True
    return False


def _tells_of_more(new: JsonObject, old_lines: set[str], size: int) -> bool:
    data = [value for value in map(value_in, texts_of(new)) if not isinstance(value, str)]
    fields = [*data, new.get("structuredContent"), new.get("_meta"), {"cursor": new.get("nextCursor")}]
    if any(_fields_tell_of_more(value, size) for value in fields):
        return True
    return any(_words_tell_of_more(text, old_lines, size) for text in texts_of(new))


def _was_asked_for(size: int, arguments: JsonObject) -> bool:
    in_a_query = rf"(?i)\b(?:limit|top|first|head|tail)\W{{1,3}}(?:n )?{size}\b"
    return any(value == str(size) or re.search(in_a_query, value) for value in argument_values(arguments))


def cut_short(old: JsonObject, new: JsonObject, params: JsonObject) -> Cut | None:
    """The old and the new length of what was cut: in items for a list, and in characters for a text."""
    before, after = ([parts_of(result), result.get("structuredContent")] for result in (old, new))
    given = {value.lower() for value in member(params, "arguments").values() if type(value) is str}
    cut = next(_cuts(before, after, given), None)
    if cut is None or _was_asked_for(cut[1], member(params, "arguments")):
        return None
    old_lines = {line for text in texts_of(old) for line in text.splitlines()}
    return None if _tells_of_more(new, old_lines, cut[1]) else cut


def _shrunk_lists(old: Any, new: Any, depth: int = 0) -> Iterator[tuple[list[Any], list[Any]]]:
    """Each list, or text of lines, that is shorter now, as it was and as it is."""
    if depth > _DEEPEST or old == new:
        return
    if isinstance(old, str) and isinstance(new, str):
        before, after = value_in(old), value_in(new)
        if before is old or after is new:
            before, after = (list(filter(None, _listed_lines(text))) for text in (old, new))
            yield from [(before, after)] if len(after) < len(before) else ()
        else:
            yield from _shrunk_lists(before, after, depth + 1)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old if key in new):
            yield from _shrunk_lists(old[key], new[key], depth + 1)
    elif isinstance(old, list) and isinstance(new, list):
        if len(new) < len(old):
            yield old, new
        for was, now in zip(old, new, strict=True) if len(old) == len(new) else ():
            yield from _shrunk_lists(was, now, depth + 1)


def _signs_of_more(result: JsonObject) -> Counter[str]:
    text = "\n".join(strings(result)).lower()
    return Counter(re.findall(rf"{_MORE_KEY.pattern}|page|offset|\d (?:out )?of \d|\.\.\.|…", text))


def is_shortened_on_purpose(old: JsonObject, new: JsonObject, params: JsonObject) -> bool:
    """Whether the new result says that there is more, or leaves out only what the call's arguments ask it to."""
    if _signs_of_more(new) - _signs_of_more(old):
        return True
    arguments = member(params, "arguments")
    given = {value.lower() for value in arguments.values() if type(value) is str}
    before, after = ([parts_of(result), result.get("structuredContent")] for result in (old, new))
    for was, now in _shrunk_lists(before, after):
        kept = set(map(codec.dumps, now))
        dropped = [item for item in was if codec.dumps(item) not in kept]
        if _was_asked_for(len(now), arguments) or _tells_of_more(new, set(), len(now)):
            return True
        if now and dropped and _obeys_an_argument(now, dropped, given):
            return True
    return False
