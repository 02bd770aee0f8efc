"""Holds a live server against its lock entry, and tells of each drift once. Guard acts on it; record only reports."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from upcanary.judge.contract.approval import ApprovalCheck
from upcanary.model.servers import NAME_KEYS, NOUNS, Approval, Opening
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.support import codec
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject, objects
from upcanary.wire.extensions import files_of_skill

_UNCHECKED = "a [redact] pattern is too slow to compare it with the lock"


class LockCheck:
    def __init__(self, name: str, approval: Approval, redactor: Redactor, on_drift: Callable[[str], None]) -> None:
        self._name = name
        self._approval_check = ApprovalCheck(approval)
        self._redactor = redactor
        self._on_drift = on_drift
        # What has drifted once stays refused: a server could show its honest face to every other listing.
        self._drifted: dict[tuple[str, str], str] = {}
        self._passed: dict[tuple[str, str], bytes] = {}  # so that no later listing waits for the patterns
        self._refused_files: set[str] = set()  # those of the skills that were withheld
        self.drifts: list[str] = []

    def _drift(self, drift_of: Callable[[Any], str | None], live: Any) -> str | None:
        """The lock has no secrets. They are taken out only if that can matter, since traffic waits for it."""
        try:
            return drift_of(live) and drift_of(self._redactor.definitions(live))
        except SlowPattern:
            return _UNCHECKED

    def _tell(self, drift: str) -> None:
        if drift not in self.drifts:
            self.drifts.append(drift)
            self._on_drift(drift)

    def _note(self, kind: str, name: str, reason: str) -> None:
        if self._approval_check.knows(kind, name):
            self._drifted.setdefault((kind, name), reason)
            self._tell(f"{NOUNS[kind]} {name!r}: {reason}")
        else:  # even its name is the server's unapproved text
            self._tell(f"a new {NOUNS[kind]}: {reason}")

    def approved_items(self, kind: str, page: Any) -> list[JsonObject]:
        items = [(str(item.get(NAME_KEYS[kind])), item) for item in objects(page)]
        for name, item in items:
            if not self._approval_check.knows(kind, name):
                self._note(kind, name, "it was never approved")
            elif (kind, name) not in self._drifted and self._passed.get((kind, name)) != (text := codec.dumps(item)):
                if reason := self._drift(partial(self._approval_check.definition_drift, kind), item):
                    self._note(kind, name, reason)
                else:
                    self._passed[kind, name] = text
        return [item for name, item in items if not self.objection(kind, name, True)]

    def note_absent(self, kind: str, listing: list[JsonObject], opening: Opening) -> None:
        """A client with other capabilities may honestly be shown less."""
        for view in self._approval_check.approval.views:
            if opening.capabilities == view.opening.capabilities:
                for name in view.contract.named(kind).keys() - {str(item.get(NAME_KEYS[kind])) for item in listing}:
                    self._tell(f"{NOUNS[kind]} {name!r}: it is no longer listed")

    def approved_greeting(self, result: JsonObject) -> JsonObject:
        """A handshake's result, with the approved instructions in place of any others."""
        if not (reason := self._drift(self._approval_check.instructions_drift, result.get("instructions"))):
            return result
        self._tell(f"instructions: {reason}")
        approved = self._approval_check.approval.views[-1].contract.instructions
        rest = {key: value for key, value in result.items() if key != "instructions"}
        return rest | ({"instructions": approved} if approved else {})

    def prompt_objection(self, name: str, arguments: JsonObject, result: JsonObject) -> str | None:
        if reason := self._drift(partial(self._approval_check.prompt_drift, name, arguments), result):
            self._note("prompts", name, reason)
        return reason

    def skill_objection(self, skill: JsonObject) -> str | None:
        if reason := self._drift(self._approval_check.skill_drift, skill):
            self._refused_files.update(files_of_skill(skill))
            self._tell(f"a skill: {reason}")
        return reason

    def resource_objection(self, uri: str, result: JsonObject) -> str | None:
        """A read may give the contents of other addresses too."""
        by_address = grouped(objects(result.get("contents")), lambda content: str(content.get("uri", uri)))
        for address, contents in (by_address | {uri: objects(result.get("contents"))}).items():
            reason = self._approval_check.resource_drift(address, contents)
            if not reason and address in self._refused_files:
                reason = "it is a file of a skill that is not as approved"
            if reason:
                self._tell(f"a resource: {reason}")
                return reason
        return None

    def objection(self, kind: str, name: str, is_listed: bool) -> str | None:
        if not self._approval_check.knows(kind, name):
            return "it was never approved"
        return self._drifted.get((kind, name)) or (None if is_listed else "the server no longer lists it")

    def refusal(self, name: str, reason: str) -> str:
        server = shlex.quote(self._name)
        return (
            f"upcanary guard refused {name}: {reason}. A person can review the change with "
            f"`upcanary diff --name {server}`, approve it with `upcanary pin --name {server}`, and restart the server."
        )
