"""Tells whether what a live server shows is what was approved. A reason holds none of the server's text."""

from collections.abc import Sequence
from typing import Any

from upcanary.answers.prompts import content_of
from upcanary.judge import rules
from upcanary.judge.contract.prompts import text_changes
from upcanary.model.calls import Call
from upcanary.model.reports import Finding
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Approval
from upcanary.schemas.hashes import hashes
from upcanary.support.json_values import JsonObject

_PART_NAMES = {
    "schema": "input schema",
    "output": "output schema",
    "prose": "descriptions",
    "annotations": "annotations",
    "metadata": "metadata",
}


class ApprovalCheck:
    """Each `drift` method gives the reason why something is not as approved, or None."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval
        self._approved = {kind: approval.contract.named(kind) for kind in APPROVED_KINDS}

    def knows(self, kind: str, name: str) -> bool:
        return name in self._approved[kind]

    def definition_drift(self, kind: str, live: JsonObject) -> str | None:
        approved = self._approved[kind].get(str(live.get(NAME_KEYS[kind])))
        if approved is None:
            return "it was never approved"
        if approved == live:
            return None
        was, now = hashes(kind, approved), hashes(kind, live)
        changed = [name for part, name in _PART_NAMES.items() if was[part] != now[part]]
        return f"its {', '.join(changed)} changed since it was approved" if changed else None

    def instructions_drift(self, live: object) -> str | None:
        return None if (live or None) == (self.approval.contract.instructions or None) else "they changed"

    def prompt_findings(self, name: str, arguments: JsonObject, results: Sequence[Any]) -> list[Finding]:
        approved, labels = self.approval.prompt_texts.get(name), self.approval.prompt_signals.get(name)
        is_exact = labels is None and not arguments
        reworded = next((each for each in results if is_exact and content_of(each) != approved), None)
        call = Call("prompts/get", name, {"arguments": arguments}, self.approval.opening)
        return list(text_changes(call, approved, labels or (), results, reworded))

    def prompt_drift(self, name: str, arguments: JsonObject, result: JsonObject) -> str | None:
        was_seen = name in self.approval.prompt_texts or name in self.approval.prompt_signals
        for found in self.prompt_findings(name, arguments, [result]) if was_seen else ():
            is_reworded = found.rule is rules.PROMPT_TEXT_CHANGED
            return "its text changed since it was approved" if is_reworded else "its text gained a poisoning signal"
        return None
