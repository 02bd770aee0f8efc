"""The part of a variable's value that may be committed.

Only the config's own text decides, never this machine's variables or files, so that every machine gets the same.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from upcanary.redaction.patterns import Span, is_secret_name
from upcanary.redaction.redactor import MASK
from upcanary.redaction.texts import secret_spans
from upcanary.support.words import word_set, words_of

PLACEHOLDER = "\0"  # stands in a value where the client will fill something in, and is never masked

_SECRET_LAST_WORDS = word_set("pin salt pepper seed signature sig license licence login creds keys hash")
_SWITCH_OR_FILE = r"(?i:true|false|yes|no|on|off|[01])|[\w\0~.: -]*+(?:[/\\][\w\0. -]++)++(?<=\.json|.\.pem|.\.key)"
_ORIGIN = r"([a-z][\w+]*+://)(?:[^/]*@)?([\w.:-]++)(?![^@]*+@)"
_WORD = r"""[^\s"',;]++"""
_CHANGE_OF_KIND = r"\d(?=[a-zA-Z])|[a-zA-Z](?=\d)|[a-z](?=[A-Z])"
_PASSWORD = r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\s/\\:\0]{8,}"


def _names_a_secret(name: str) -> bool:
    # With a word in front, a bare KEY or PASS counts as it does at the end of a longer name.
    is_secret = is_secret_name(name) or is_secret_name(f"A_{name.upper()}")
    return is_secret or not _SECRET_LAST_WORDS.isdisjoint(words_of(name)[-1:])


def _looks_random(run: str) -> bool:
    changes = len(re.findall(_CHANGE_OF_KIND, run))
    return changes >= max(3, len(run) / 7) or re.search(r"[a-zA-Z\d]{20}|\d{12}", run) is not None


def _random_spans(value: str) -> Iterator[Span]:
    """Keys of no known form. A path keeps its odd folder names, since it may say which code is loaded."""
    for word in re.finditer(_WORD, value):
        text = word[0].rstrip("=").rpartition("=")[2]
        is_base64 = re.fullmatch(r"[a-zA-Z\d+/]{20,}", text) and sum(map(str.isupper, text)) >= len(text) / 5
        is_path = re.search(r"[/\\]", word[0]) and not re.search(r"://[^/]|@[\w.-]++[:/]", word[0])
        if is_base64:
            yield word.start() + word[0].rindex(text), word.end()
        elif not is_path:
            runs = re.compile(r"[\w+~-]{12,}").finditer(value, *word.span())
            yield from (run.span() for run in runs if _looks_random(run[0]))


def _secret_parts(name: str, value: str) -> Iterator[Span]:
    yield from secret_spans(value)
    yield from _random_spans(value)
    if _names_a_secret(name):
        if origin := re.match(_ORIGIN, value):  # where a secret is sent is no part of it
            yield from ((origin.end(1), max(origin.end(1), origin.start(2) - 1)), (origin.end(), len(value)))
        elif not re.fullmatch(_SWITCH_OR_FILE, value):
            yield 0, len(value)
    elif not value.startswith("-") and re.fullmatch(_PASSWORD, value):
        yield 0, len(value)


def _masked(value: str, spans: Iterable[Span]) -> str:
    hidden = {at for start, end in spans for at in range(start, end) if value[at] != PLACEHOLDER}
    return "".join(sign if at not in hidden else "" if at - 1 in hidden else MASK for at, sign in enumerate(value))


def _matches(value: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[Span]:
    return (match.span(match.lastindex or 0) for pattern in patterns for match in pattern.finditer(value))


def without_matches(value: str, patterns: Sequence[re.Pattern[str]]) -> str:
    return _masked(value, _matches(value, patterns))


def public_value(name: str, value: str, patterns: Sequence[re.Pattern[str]] = ()) -> str:
    """The value with a mask for each secret, which tells neither its length nor whether it has changed."""
    return _masked(value, (*_secret_parts(name, value), *_matches(value, patterns)))


def repeats_of_secrets(variables: dict[str, str]) -> list[re.Pattern[str]]:
    """Finds the value of a secret variable in the others. An ordinary word, such as "postgres", is left there."""
    secrets = (value for name, value in variables.items() if public_value(name, value) == MASK)
    return [re.compile(re.escape(each)) for each in secrets if len(each) >= (16 if each.isalpha() else 6)]
