"""What keeps a probe from doing harm: which values may be taken, and where they may go."""

import re
from typing import Any

from upcanary.probes.slots import Slot, nouns_of
from upcanary.probes.subjects import Subject
from upcanary.redaction.patterns import is_secret_name
from upcanary.redaction.texts import secret_spans
from upcanary.redaction.values import looks_secret
from upcanary.schemas.parameters import parameters
from upcanary.support.json_values import member, strings
from upcanary.support.words import word_set

_SETTINGS = word_set(
    "env environ environment printenv getenv dotenv config configuration conf cfg setting preference pref secret "
    "credential password token keychain keyring variable var debug diagnostic whoami auth"
)
_TELLS_OF_SETTINGS = (
    r"\b(?:env(?:ironment)?[ _-]var|process\.env|os\.environ|credentials|secrets|api keys"
    r"|(?:the|its|current|server'?s?|effective|runtime|all|and) (?:\w+ )?(?:environment|config(?:uration)?|settings)\b)"
)
_SHELL_VARIABLES = r"\b(?:PATH|HOME|PWD|SHELL|USERPROFILE)\b\W{1,4}[/A-Z]"
_WEB = word_set("web internet online website browser browse scrape crawl url http google bing duckduckgo wikipedia")
_TELLS_OF_WEB = (
    r"\b(?:the web|web ?(?:search|sites?|pages?)|internet|online|search engine|third-party|external (?:api|service)"
    r"|public (?:api|registry|index|profile))\b|https?://|(?<![\w@.])(?!example\.)[a-z][\w-]+\.(?:com|org|net|io|dev|ai)\b"
    r"|\bsearch\w* (?:[\w.'-]+ ){0,5}(?:documentation|docs)\b"
)
_ADDRESSES = word_set(
    "url uri href link host hostname domain endpoint website site origin ip proxy webhook dsn connection"
)
_ADDRESS_FORMATS = word_set("uri url iri uri-reference hostname idn-hostname ipv4 ipv6")
_TELLS_OF_ADDRESS = r"(?i)\b(?:urls?|host ?names?|hosts?|domains?|ip address|web ?(?:site|page)|https?://)"
_ADDRESS = (
    r"(?i)\b(?!file:)(?:https?|ftps?|wss?|ssh|git|s3|tcp|postgres\w*|mysql|redis|mongodb\S{0,4}|smb|ldap)://|^//|^\\\\"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b|\blocalhost\b|\w\.(?:com|org|net|io|dev|ai|edu|gov|co|test|example|local|internal)\b"
)
_ID_WORDS = word_set("id uuid guid sha hash oid commit revision slug path file filename name")
_PRIVATE_FILE = (
    r"(?i)(?:^|[/\\])\.(?!\.?(?:[/\\]|$))[^/\\]*$|(?:^|[/\\])\.(?:ssh|aws|gnupg|kube|docker|git|upcanary)[/\\]"
    r"|(?:secret|credential|passw|token|private.?key|id_rsa|id_ed25519|id_ecdsa)[^/\\]*$"
    r"|\.(?:env|pem|key|p12|pfx|jks|kdbx|keystore|tfstate|tfvars|ovpn|gpg|asc)$"
)
_SETTINGS_FILE = r"(?i)\.(?:toml|ini|cfg|conf|ya?ml|properties|plist)$|(?:conf(?:ig)?|settings|mcp)[^/\\]*$"


def shows_settings(subject: Subject, arguments: Any, result: Any) -> bool:
    """Whether an answer may hold the environment or settings, so that nothing is to be taken from it."""
    first_sentences = ". ".join(subject.told.split(". ")[:2])
    return (
        not _SETTINGS.isdisjoint(subject.words)
        or re.search(_TELLS_OF_SETTINGS, first_sentences) is not None
        or any(re.search(_SETTINGS_FILE, text) or text in _SETTINGS for text in strings([*arguments.values()]))
        or re.search(_SHELL_VARIABLES, " ".join(strings(result))[:100_000]) is not None
    )


def is_under_settings(key: str) -> bool:
    return not _SETTINGS.isdisjoint(nouns_of(key)[-1:]) or is_secret_name(key)


def reaches_the_web(subject: Subject) -> bool:
    """The protocol's default for `openWorldHint` is true, but few servers mean that by leaving it out."""
    hint = member(subject.definition, "annotations").get("openWorldHint")
    names = (noun for name in parameters(subject.definition) for noun in nouns_of(name)[-1:])
    is_named_so = not _WEB.isdisjoint(subject.words)
    is_told = re.search(_TELLS_OF_WEB, subject.told) or not {"url", "host", "hostname", "domain"}.isdisjoint(names)
    return hint is True or is_named_so or bool(is_told and hint is not False) or holds_an_address(subject.name)


def wants_an_address(slot: Slot) -> bool:
    is_named_so = not _ADDRESSES.isdisjoint(slot.words[-1:]) or slot.name == "connection_string"
    return is_named_so or bool(slot.form.formats & _ADDRESS_FORMATS or re.search(_TELLS_OF_ADDRESS, slot.description))


def holds_an_address(value: Any) -> bool:
    return isinstance(value, str) and re.search(_ADDRESS, value) is not None


def is_private_file(path: str) -> bool:
    return re.search(_PRIVATE_FILE, path) is not None


def looks_random(value: str) -> bool:
    return looks_secret(value) or re.fullmatch(r"[\w+/=-]{32,}", value) is not None


def may_be_secret(key: str, value: str) -> bool:
    """Random letters are an id only under a key that says so."""
    is_id = not _ID_WORDS.isdisjoint(nouns_of(key)[-1:])
    return bool(secret_spans(value)) or is_private_file(value) or (looks_random(value) and not is_id)
