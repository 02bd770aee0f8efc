"""Keeps the sandbox from telling again what the rules on contracts have told."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from upcanary.judge.effects import rules
from upcanary.judge.effects.stops import REFUSES
from upcanary.judge.rules import INPUT_NARROWED
from upcanary.model.reports import Finding


def beyond_the_contract(findings: Iterable[Finding], told: Iterable[Finding]) -> Iterator[Finding]:
    """A parameter that is gone cannot be dropped too, and the refusal of a narrower schema needs no quote."""
    narrowings = [each for each in told if each.rule is INPUT_NARROWED]
    narrowed = {each.subject for each in narrowings}
    removed = {(each.subject, each.path.replace("[]", "")) for each in narrowings if " was removed" in each.message}
    for found in findings:
        steps = found.path.split(".")
        holders = ((found.subject, ".".join(steps[: length + 1])) for length in range(len(steps)))
        if found.rule is rules.STOPS_IN_SANDBOX and found.subject in narrowed and found.message.startswith(REFUSES):
            yield replace(found, message=f"{REFUSES}, now that its input is narrower", now="")
        elif found.rule is not rules.ARGUMENT_DROPPED or removed.isdisjoint(holders):
            yield found
