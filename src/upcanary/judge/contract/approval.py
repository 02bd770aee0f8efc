"""Tells whether what a live server shows is what was approved. The reasons hold none of the server's text."""

from upcanary.judge import prompts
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

    def prompt_drift(self, name: str, arguments: JsonObject, result: JsonObject) -> str | None:
        pinned, labels = self.approval.prompt_texts.get(name), self.approval.prompt_signals.get(name)
        if pinned is not None and not arguments:
            return None if prompts.content_of(result) == pinned else "its text changed since it was approved"
        was_seen = pinned is not None or labels is not None
        if was_seen and prompts.gained_signals(result, pinned, labels or (), arguments):
            return "its text gained a poisoning signal"
        return None
