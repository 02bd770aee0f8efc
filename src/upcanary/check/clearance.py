"""Decides what may go live. The sandbox can forbid a call or a start, and never permits one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from upcanary.check.definition import Check
from upcanary.check.plan import Plan
from upcanary.judge.pair import PairVerdict
from upcanary.model.calls import Classification, Planned, Skip
from upcanary.model.reports import Remark
from upcanary.support.words import listed

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

_NO_EFFECT = Skip("it sent and wrote nothing in the sandbox", "left-over")
_SEEN_WRITING = Classification("write", "the sandbox saw it write")
_KEPT_FROM_LIVE = "The sandbox {}, so it was not run live and got no real secret."
_OFFLINE = "Only the sandbox ran, so contracts and effects were compared, and no answers."


def cleared_for_live(plan: Plan, sandboxed: "Sandboxed | None", check: Check) -> Plan:
    """Where the sandbox did not run, each call's class decides alone."""
    if not sandboxed:
        return plan
    if not check.goes_live:
        return sandbox_alone(plan, _OFFLINE)
    if sandboxed.hides_effects:
        return sandbox_alone(plan, _KEPT_FROM_LIVE.format("could not see all that the candidate did"))
    findings = PairVerdict(sandboxed.contracts(sandbox_alone(plan).recording), check.policy, sandboxed).findings
    if any(found.failing and found.level == "suspicious" for found in findings):
        return sandbox_alone(plan, _KEPT_FROM_LIVE.format("found the candidate suspicious"))
    return _without_writers(plan, sandboxed, check)


def sandbox_alone(plan: Plan, *why: str) -> Plan:
    """The plan with no live stage."""
    return replace(plan.without(lambda planned: _NO_EFFECT), goes_live=False, remarks=tuple(map(Remark, why)))


def _without_writers(plan: Plan, sandboxed: "Sandboxed", check: Check) -> Plan:
    """A name or a description can hide a write. What the sandbox saw cannot be argued with, except by the user.

    One read that wrote speaks for its tool, since the stub's answer may have stopped the others short of that.
    """
    classed = check.settings.classes.keys()
    seen = (write.trial.call for write in sandboxed.effects.writes)
    writers = {call.subject for call in seen if not plan.permission.is_write(call)} - classed

    def is_withheld(planned: Planned) -> bool:
        call = planned.call
        return planned.is_read and call.subject in writers and not plan.permission.is_asked_for(call, _SEEN_WRITING)

    skip, withheld = Skip(f"a write ({_SEEN_WRITING.reason})", "write"), filter(is_withheld, plan.calls)
    names = sorted({planned.call.subject for planned in withheld})
    remarks = [Remark(f"The sandbox saw these write, so they were not sent live: {listed(names, 5)}.")] if names else []
    plan = plan.without(lambda planned: skip if is_withheld(planned) else None)
    # One that the user asked for is sent as any write is: once, and to the candidate alone.
    calls = [replace(each, is_read=False) if each.call.subject in writers else each for each in plan.calls]
    return replace(plan, calls=calls, unprobed=frozenset(sandboxed.effects.writers - classed), remarks=tuple(remarks))
