"""Respells what JavaScript allows in a pattern without the `u` flag, and the validator refuses or reads otherwise."""

import re

_ESCAPE = r"\\(?:[pPux]\{[^{}]{0,64}+\}|k<[^<>]{0,64}+>|u[\da-fA-F]{4}|x[\da-fA-F]{2}|c[a-zA-Z]|.)"
_COUNT = r"\{(?:\d++,?+\d*+|,\d++)\}"  # {,3} is text to JavaScript and a count to Python, so it stays unusable
_TOKEN = rf"(?s)\[(?P<negated>\^?+)(?P<members>(?:\\.|[^\]\\])*+)(?P<end>\]?)|{_ESCAPE}|{_COUNT}|[{{}}]"
_MEMBER = rf"(?s)({_ESCAPE}|.)(?:-({_ESCAPE}|.))?"
_SET = r"\\[dDwWsS]|\\[pP]\{"
# Other languages give a meaning to \A, \Z, \h and the like, so a pattern with one of those is left as it is.
_NEEDLESS_ESCAPE = r"\\[<>gijlmoqyFIJMOTY]|\\[^\x00-\x7f]"


def _literal(token: str) -> str:
    if token in ("{", "}"):
        return "\\" + token
    return token[1] if re.fullmatch(_NEEDLESS_ESCAPE, token) else token


def _member(match: re.Match[str]) -> str:
    ends = ["\\-" if end == "-" else _literal(end) for end in match.groups() if end]
    # Beside a set such as \w, a hyphen makes no range.
    return ("\\-" if any(re.match(_SET, end) for end in ends) else "-").join(ends)


def _token(match: re.Match[str]) -> str:
    if match["members"] is None:
        return _literal(match[0])
    return f"[{match['negated']}{re.sub(_MEMBER, _member, match['members'])}{match['end']}"


def strict_spelling(pattern: str) -> str:
    return re.sub(_TOKEN, _token, pattern)
