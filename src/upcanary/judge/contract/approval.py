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
from upcanary.wire.extensions import digest_of_file, grants_of

_PART_NAMES = {
    "schema": "input schema",
    "output": "output schema",
    "prose": "descriptions",
    "annotations": "annotations",
    "metadata": "metadata",
}


def prompt_findings(view: Approval, name: str, arguments: JsonObject, results: Sequence[Any]) -> list[Finding]:
    approved, labels = view.prompt_texts.get(name), view.prompt_signals.get(name)
    is_exact = labels is None and not arguments
    reworded = next((each for each in results if is_exact and content_of(each) != approved), None)
    call = Call("prompts/get", name, {"arguments": arguments}, view.opening)
    return list(text_changes(call, approved, labels or (), results, reworded))


class ApprovalCheck:
    """Each `drift` method gives the reason why something is as in none of the approved views, or None."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval
        self._approved = {kind: [view.contract.named(kind) for view in approval.views] for kind in APPROVED_KINDS}

    def _definitions(self, kind: str, name: str) -> list[JsonObject]:
        return [named[name] for named in self._approved[kind] if name in named]

    def knows(self, kind: str, name: str) -> bool:
        return bool(self._definitions(kind, name))

    def definition_drift(self, kind: str, live: JsonObject) -> str | None:
        approved = self._definitions(kind, str(live.get(NAME_KEYS[kind])))
        if not approved:
            return "it was never approved"
        if live in approved:
            return None
        now, earlier = hashes(kind, live), [hashes(kind, each) for each in approved]
        changes = ([name for part, name in _PART_NAMES.items() if was[part] != now[part]] for was in earlier)
        changed = min(changes, key=len)
        return f"its {', '.join(changed)} changed since it was approved" if changed else None

    def instructions_drift(self, live: object) -> str | None:
        approved = [view.contract.instructions or None for view in self.approval.views]
        return None if (live or None) in approved else "they changed"

    def prompt_drift(self, name: str, arguments: JsonObject, result: JsonObject) -> str | None:
        views = [view for view in self.approval.views if name in view.prompt_texts or name in view.prompt_signals]
        for found in min((prompt_findings(view, name, arguments, [result]) for view in views), key=len, default=[]):
            is_reworded = found.rule is rules.PROMPT_TEXT_CHANGED
            return "its text changed since it was approved" if is_reworded else "its text gained a poisoning signal"
        return None

    def skill_drift(self, live: JsonObject) -> str | None:
        uri = str(live.get("uri"))
        if not (approved := [view.skills[uri]["definition"] for view in self.approval.views if uri in view.skills]):
            return "it was never approved"
        return None if live in approved else "it changed since it was approved"

    def resource_drift(self, uri: str, contents: list[JsonObject]) -> str | None:
        """For the file of a skill, or an app. Any other resource is data."""
        skills = {address: skill for view in self.approval.views for address, skill in view.skills.items()}
        files = (skill["files"] for view in self.approval.views for skill in view.skills.values())
        if digests := [own[uri]["digest"] for own in files if uri in own]:
            return None if digest_of_file(contents) in digests else "the skill's file changed since it was approved"
        folders = tuple(address.removesuffix("SKILL.md") for address in skills if address.endswith("/SKILL.md"))
        if uri.startswith(folders) or (skills and uri.startswith("skill://") and uri.endswith("/SKILL.md")):
            return "it is a file of a skill, and was never approved"
        approved = [view.apps[uri] for view in self.approval.views if uri in view.apps]
        if approved and set(grants_of(*contents)).difference(*approved):
            return "the app asks for a host or a device that was never approved"
        return None
