"""Finds the secrets in a variable or an argument, and spares the settings that only have a secret's name."""

import os
import re

from upcanary.launch.sandbox.unset_variables import names_a_secret
from upcanary.redaction.patterns import Span
from upcanary.redaction.public_values import public_value
from upcanary.redaction.redactor import MASK
from upcanary.redaction.texts import secret_spans
from upcanary.support.words import word_set, words_of

_SWITCHES = word_set("true false yes no on off 0 1 none")
_MODES = word_set("basic bearer oauth oauth2 token apikey api_key api-key password header cookie default disabled")
_PASSWORDS = word_set("password passwd pass pwd pw passphrase pin")
_CREDENTIALS = _PASSWORDS | word_set("secret token apikey")
_PUBLIC_IDS = word_set("id ids ref rev sha commit revision version name model bucket")
_SHORTEST_KEY = 6
_KEY_FILE = r"[~.]{0,2}/[\w./ -]*\.\w{2,5}|[\w./-]+\.(?:json|pem|key)"
_ORIGIN = r"[a-z][\w+]*://(?:([^/:@]+)@|[^/]*@)?[^/?]*"
_SCHEME = r"(?i)(?:bearer|basic|token|bot) +"
_BARE_KEY = r"(?=.*?\d)(?:[a-z]{2,8}[_-]){0,3}(?:[A-Za-z\d]{20,}|[\da-f-]{36}|(?=.*?[A-Z])[\w+-]{24,}=*)"
_LONG_WORD = r"(?<![\w+/=.@%-])[\w+/=-]{20,}(?![\w+/=.@%-])"


def is_password(name: str) -> bool:
    return not _PASSWORDS.isdisjoint(words_of(name)[-1:])


def secret_places(name: str, value: str) -> list[Span]:
    """`name` is that of a variable or an option, or empty. The word "Bearer" is no part of a secret."""
    scheme = re.compile(_SCHEME)
    return [(lead.end() if (lead := scheme.match(value, *span)) else span[0], span[1]) for span in _spans(name, value)]


def _spans(name: str, value: str) -> list[Span]:
    spans = secret_spans(value)
    if value.lower() in _SWITCHES:
        return spans
    if not (name and names_a_secret(name)):
        is_public = not _PUBLIC_IDS.isdisjoint(words_of(name)[-1:]) or os.path.exists(value)
        return spans if is_public or not re.fullmatch(_BARE_KEY, value) else spans + _random_words(value)
    if origin := re.match(_ORIGIN, value):  # where a secret is sent is no part of it
        later = re.compile(r"[\w-]{12,}").finditer(value, origin.end())
        return spans + [word.span() for word in later] + ([origin.span(1)] if origin[1] else [])
    if re.fullmatch(r"(?s)\s*[{\[].*\".*[}\]]\s*", value):
        return spans + _random_words(value) or [each.span(1) for each in re.finditer(r':\s*"([^"\\]+)"', value)]
    if "PRIVATE KEY-----" in value and spans:
        return spans
    return [] if _is_setting(name, value) else [(0, len(value))]


def _random_words(value: str) -> list[Span]:
    return [word.span() for word in re.finditer(_LONG_WORD, value) if public_value("", word[0]) == MASK]


def _is_setting(name: str, value: str) -> bool:
    """As in `GOOGLE_APPLICATION_CREDENTIALS=key.json`, `MCP_AUTH=oauth` and `JIRA_PROJECT_KEY=OPS`."""
    if re.fullmatch(_KEY_FILE, value) or ("/" in value and os.path.exists(value)):
        return True
    words = words_of(name)
    is_credential = not _CREDENTIALS.isdisjoint(words[-1:]) or words[-2:] == ["api", "key"]
    is_credential = is_credential or not (value.isdigit() or _PASSWORDS.isdisjoint(words))
    return not is_credential and (len(value) < _SHORTEST_KEY or value.lower() in _MODES)
