"""Holds one tool call against the policy. No I/O, and no objection quotes a value."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from upcanary.classify.calls import Classes
from upcanary.classify.shell_arguments import shell_danger
from upcanary.model.calls import Call
from upcanary.model.servers import Target
from upcanary.redaction.personal import has_personal_number
from upcanary.redaction.texts import credentials_in
from upcanary.redaction.timed_patterns import interruptible
from upcanary.store.policy_settings import ACTIONS, Action, OwnRule, PolicySettings
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, strings
from upcanary.support.words import matches

_LONGEST_PATH = 200
PATTERN_SECONDS = 2.0  # for one rule on one call
_MATCHES, _TOO_SLOW = "the call matches it", "its pattern could not check this call in time"


class Objection(NamedTuple):
    rule: str
    action: Action
    reason: str


def _texts(value: Any, wanted: str = "*", path: str = "", is_within: bool = False) -> Iterator[str]:
    """The values at and below the wanted argument, as text. It is named by its key or its dotted path."""
    if isinstance(value, dict):
        for key, item in value.items():
            below = f"{path}.{key}"[-_LONGEST_PATH:] if path else key[-_LONGEST_PATH:]
            is_wanted = is_within or matches(wanted, key[-_LONGEST_PATH:]) or matches(wanted, below)
            yield from _texts(item, wanted, below, is_wanted)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, wanted, path, is_within)
    if not is_within:
        return
    if isinstance(value, list) and value[1:] and all(isinstance(item, str) for item in value):
        yield " ".join(value)  # so that one pattern serves a command line and an argv list
    elif not isinstance(value, dict | list) or not value:
        yield value if isinstance(value, str) else codec.readable(value)


def _searched(pattern: re.Pattern[str], texts: Iterable[str]) -> str | None:
    """A call that cannot be checked in time counts as a match."""
    deadline = time.monotonic() + PATTERN_SECONDS
    try:
        search = interruptible(pattern.pattern).search
        found = any(search(text, timeout=max(deadline - time.monotonic(), 0), concurrent=True) for text in texts)
    except (TimeoutError, MemoryError, re.error):
        return _TOO_SLOW
    return _MATCHES if found else None


def _why_broken(rule: OwnRule, name: str, arguments: JsonObject) -> str | None:
    if not matches(rule.tool, name):
        return None
    texts = _texts(arguments, rule.argument or "*")
    if rule.pattern:
        return _searched(rule.pattern, texts)
    return _MATCHES if not rule.argument or next(texts, None) is not None else None


class Policy:
    def __init__(self, settings: PolicySettings, target: Target) -> None:
        self.settings = settings
        # A local server has its whole environment already. A remote one has only what is sent to it.
        variables = target.environment.values() if target.command else ()
        self._own = "\0".join((*target.command, target.url, *target.headers.values(), *variables))

    def objections(self, call: Call, definition: JsonObject | None) -> list[Objection]:
        """Those that deny come first."""
        found = [
            Objection(check, action, reason)
            for check, action in self.settings.checks.items()
            if (reason := self._reason(check, call, definition))
        ]
        reasons = ((rule, _why_broken(rule, call.name, call.arguments)) for rule in self.settings.rules)
        found += (Objection(rule.name, rule.action, reason) for rule, reason in reasons if reason)
        return sorted(found, key=lambda objection: ACTIONS.index(objection.action))

    def _reason(self, check: str, call: Call, definition: JsonObject | None) -> str | None:
        arguments = call.arguments
        if check == "dangerous-shell":
            return shell_danger(call.name, definition, arguments)
        if check == "credentials":
            secrets = (each for text in strings(arguments) for each in credentials_in(text))
            return "an argument holds a credential" if any(each not in self._own for each in secrets) else None
        if check == "personal-data":
            is_personal = any(map(has_personal_number, _texts(arguments)))
            return "an argument holds a card, bank account or social security number" if is_personal else None
        classes = Classes({call.name: definition} if definition else {}, self.settings.classes)
        return "the call may destroy data" if classes.of_call(call).effect == "destructive" else None
