"""Applies today's [redact] patterns to what was stored before them, as a recorder or a replay would now."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from upcanary.install.naming import words_of_target
from upcanary.model.servers import Contract, Target
from upcanary.redaction.redactor import Redactor
from upcanary.support.json_values import digest, strings

SHORTENED = " …"  # ends a command whose other words were left out


def _is_seam(match: re.Match[str]) -> bool:
    """Where `key:\\s*(\\S+)` has taken a word out before, two spaces meet, and it would now take the next word."""
    start = match.start(match.lastindex or 0)
    return re.search(r"\S\s\s\Z", match.string[max(match.start(), start - 3) : start]) is not None


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings(item) if key == "name" else _names(item)


class LaterPatterns:
    def __init__(self, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self._patterns = patterns
        self._redactors: dict[tuple[re.Pattern[str], ...], Redactor] = {}
        self.id = digest(sorted(each.pattern for each in patterns))[:8] if patterns else ""

    def found_in(self, texts: Iterable[str]) -> tuple[re.Pattern[str], ...]:
        texts = list(texts) if self._patterns else []
        return tuple(
            pattern
            for pattern in self._patterns
            if any(match[match.lastindex or 0] and not _is_seam(match) for t in texts for match in pattern.finditer(t))
        )

    def match_a_name(self, value: Any) -> bool:
        """Redaction leaves keys and names alone, since a definition or a call would be another one without them."""
        return bool(self.found_in(_names(value)))

    def definition(self, value: Any) -> Any:
        if not (found := self.found_in(strings(value))):
            return value
        if found not in self._redactors:
            self._redactors[found] = Redactor(Target(), found)
        return self._redactors[found].definitions(value)

    def contract(self, stored: Contract) -> Contract:
        listings = {kind: list(map(self.definition, items)) for kind, items in stored.listings.items()}
        server, instructions = map(self.definition, (stored.server, stored.instructions))
        return replace(stored, server=server, instructions=instructions, listings=listings)

    def command(self, target: str) -> str:
        """`target` is a command or a URL as reports show it."""
        shown = target.removesuffix(SHORTENED)
        is_url = shown.startswith(("http://", "https://"))
        words = [shown] if is_url else words_of_target(shown)
        if not (found := self.found_in(words)):
            return target
        masked = list(map(Redactor(Target(), found).masked, words))
        return (masked[0] if is_url else shlex.join(masked)) + target[len(shown) :]
