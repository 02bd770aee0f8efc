"""Holds one tool call against the policy. No I/O, and no objection quotes a value."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from upcanary.classify.calls import Classes
from upcanary.classify.shell_arguments import shell_danger
from upcanary.model.calls import Call
from upcanary.model.servers import Target
from upcanary.redaction.personal import has_personal_number
from upcanary.redaction.texts import credentials_in
from upcanary.store.policy_settings import ACTIONS, Action, OwnRule, PolicySettings
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, strings
from upcanary.support.words import matches

_LONGEST_PATH = 200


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


def _breaks(rule: OwnRule, name: str, arguments: JsonObject) -> bool:
    if not matches(rule.tool, name):
        return False
    texts = _texts(arguments, rule.argument or "*")
    return not (rule.argument or rule.pattern) or any(not rule.pattern or rule.pattern.search(text) for text in texts)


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
        broken = (rule for rule in self.settings.rules if _breaks(rule, call.name, call.arguments))
        found += (Objection(rule.name, rule.action, "the call matches it") for rule in broken)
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
