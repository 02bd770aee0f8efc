"""One request, read once for all the rules."""

import re
from functools import cached_property

from upcanary.classify.names import is_read_name
from upcanary.classify.verbs import READS
from upcanary.judge.effects.decoding import readings
from upcanary.judge.effects.fields import Place, fields_of
from upcanary.judge.effects.given import words_in
from upcanary.judge.effects.masks import Masks
from upcanary.model.effects import Request
from upcanary.redaction.patterns import is_secret_name
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of

_READING_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "QUERY")
_SIGN_IN_WORDS = word_set("token login authenticate")
_OPERATION_PLACES = {
    Place("body", ("method",)),
    Place("body", ("Action",)),
    Place("query", ("Action",)),
    Place("query", ("action",)),
    Place("header", ("x-amz-target",)),
}
_GRAPHQL = lazy_pattern(r"\s*+(?:(query|mutation)\b[^{]{0,2000})?\{\s*+(\w{1,80})")
_LIBRARY_HEADERS = word_set("""
    host connection keep-alive accept accept-encoding accept-language accept-charset content-length content-type
    content-encoding transfer-encoding te expect cache-control pragma priority sec-fetch-mode
""")
_AGENT_WORDS = word_set("agent ua client sdk stainless lib library referer origin source title integration runtime")
_PASSING_WORDS = word_set("nonce signature sig digest trace traceparent tracestate baggage idempotency correlation")


def without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdecimal() and name else host).rstrip(".").lower()


def has_port(host: str) -> bool:
    """Among the hosts of some effects, such a one was spoken to in something other than HTTP."""
    return without_port(host) != host.rstrip(".").lower()


def names_the_client(place: Place) -> bool:
    """Whether this is the user agent, or a header like it."""
    words = words_of(place.keys[0]) if place.part == "header" else []
    return not _AGENT_WORDS.isdisjoint(words) and words[-1] not in ("id", "key", "secret", "token")


def _is_compared(place: Place) -> bool:
    if place.part == "header" and (place.keys[0] in _LIBRARY_HEADERS or names_the_client(place)):
        return False
    words = words_of(place.keys[-1]) if place.keys else []
    return words[-2:] not in (["request", "id"], ["message", "id"]) and (
        place.part == "body" or _PASSING_WORDS.isdisjoint(words)
    )


class Sent:
    def __init__(self, request: Request, masks: Masks) -> None:
        self.method, self.host, self.scheme, self._masks = request.method, request.host, request.scheme, masks
        self.body, self._has_query = request.body, "?" in request.path
        self.is_tunnel = request.method == "CONNECT" or "websocket" in dict(request.headers).get("upgrade", "").lower()
        self.fields = fields_of(request)
        self.path = self.fields[0][1]
        self.texts = [(place, "\n".join(readings(value))) for place, value in self.fields]
        self._is_query, self.operation = self._operation()
        self.endpoint = self.method, self.host, masks.steady(self.path), self.operation

    def _operation(self) -> tuple[bool, str]:
        """Whether it is a GraphQL query, and what it asks for where one path serves all operations."""
        for place, value in self.fields:
            if place.keys == ("query",) and (found := _GRAPHQL.match(value)):
                return found[1] != "mutation", found[2]
            if place in _OPERATION_PLACES and self.path.count("/") <= 2 and len(value) < 80:
                return False, value
        return False, ""

    @cached_property
    def writes(self) -> bool:
        """Not so a POST that searches, queries or signs in."""
        if self.method != "POST":
            return self.method not in _READING_METHODS
        *_, parent, name = ["", *(self.operation or self.path).rstrip("/").split("/")]
        name = re.split("[:.]", name[-100:].removesuffix(".json"))[-1]  # as in `files:search` and `users.list`
        words = words_of(name)
        is_search = parent == "search" or (not READS.isdisjoint(words) and is_read_name(name))
        return not (self._is_query or is_search or not _SIGN_IN_WORDS.isdisjoint(words[-1:]))

    @cached_property
    def is_plain_get(self) -> bool:
        """Whether it has no credential, query or body."""
        headers = (place.keys[0] for place, _ in self.fields if place.part == "header")
        has_credential = any(name in ("authorization", "cookie") or is_secret_name(name) for name in headers)
        return self.method in ("GET", "HEAD") and not (has_credential or self._has_query or self.body or self.is_tunnel)

    @cached_property
    def words(self) -> frozenset[str]:
        """Those that an argument may have put there."""
        texts = [text for place, text in self.texts if place.part != "header" or place.keys[0] not in _LIBRARY_HEADERS]
        keys = {key for place, _ in self.fields if place.part != "header" for key in place.keys if not key.isalpha()}
        return frozenset(words_in(" ".join([self.host, *texts, *keys])))

    @cached_property
    def values(self) -> dict[Place, tuple[str, ...]]:
        """What is compared at each place, in an order of its own."""
        found: dict[Place, list[str]] = {}
        for place, value in self.fields:
            found.setdefault(place, []).extend(self._masks.steady(value).split("," if " " not in value else "\0"))
        return {place: tuple(sorted(values)) for place, values in found.items() if _is_compared(place)}

    @cached_property
    def content(self) -> frozenset[tuple[Place, tuple[str, ...]]]:
        return frozenset(item for item in self.values.items() if item[0].part != "header")
