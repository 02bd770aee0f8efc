"""Decides what may go live. The sandbox can forbid a call or a start, and never permits one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from upcanary.check.definition import Check
from upcanary.check.plan import Plan
from upcanary.check.risks import Risk, allowed, consent_to, refusal, risks_of_starting, shows_network_use
from upcanary.classify.calls import Classes
from upcanary.judge.pair import PairVerdict
from upcanary.model.calls import Classification, Planned, Skip
from upcanary.model.releases import Release
from upcanary.model.reports import Remark
from upcanary.observe.budget import NetworkUse
from upcanary.support.errors import Incomplete
from upcanary.support.json_values import member
from upcanary.support.words import listed

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

_NO_EFFECT = Skip("it had no effect and no data to compare in the sandbox", "left-over")
_SEEN_WRITING = Classification("write", "the sandbox saw it write")
_KEPT_FROM_LIVE = "The sandbox {}, so it was not run live and got no real secret."
_MAY_WRITE = "the sandbox saw a request that may write"
_CUT_SHORT = "it stopped short in the sandbox, and is not marked read-only"
_OFFLINE = "Only the sandbox ran, so no answer of a real service was compared."


def cleared_for_live(plan: Plan, seen: "Sandboxed | None", releases: Sequence[Release], check: Check) -> Plan:
    """The candidate is the last of `releases`. Where the sandbox compared nothing, each call's class decides alone."""
    sandboxed = seen if seen and seen.has_control else None
    if not check.goes_live:
        return sandbox_alone(plan, _OFFLINE)
    if sandboxed and sandboxed.hides_effects:
        return sandbox_alone(plan, _KEPT_FROM_LIVE.format("could not see all that the candidate did"))
    if sandboxed and _is_suspicious(plan, sandboxed, check):
        return sandbox_alone(plan, _KEPT_FROM_LIVE.format("found the candidate suspicious"))

    plan = replace(plan, network=_network_use(check, sandboxed), is_padded=bool(sandboxed and sandboxed.has_judged))
    plan = _without_writers(plan, sandboxed, check) if sandboxed else plan
    unknown = _cut_short(plan, sandboxed, check) if sandboxed else set()
    cautious = replace(plan, unprobed=dict.fromkeys(unknown, _CUT_SHORT) | dict(plan.unprobed))
    if not (check.needs_consent or check.standing_consent):
        plan, unknown = cautious, set()

    of_the_start = risks_of_starting(check, releases, seen)
    risks = [*of_the_start, *(_risk_of_probing(unknown, sandboxed, check) if sandboxed else ())]
    if not risks:
        return plan if check.standing_consent else cautious
    if consent := consent_to(risks, check):
        return replace(plan, remarks=(*plan.remarks, allowed(risks, consent)))
    return replace(sandbox_alone(plan) if of_the_start else cautious, lacks_consent=refusal(risks, check))


def cleared_to_list(check: Check, release: Release) -> tuple[bool, list[Remark]]:
    """For a start outside the sandbox that only lists. Returns whether it may have its real secrets, and what to say.

    Raises Incomplete for any other risk that lacks consent.
    """
    risks = risks_of_starting(check, [release], None)
    asked = risks if check.standing_consent else [risk for risk in risks if risk.kind != "secret"]
    if asked and not (consent := consent_to(risks, check)):
        raise Incomplete(refusal(risks, check))
    return bool(asked or not risks), [allowed(risks, consent)] if asked else []


def _is_suspicious(plan: Plan, sandboxed: "Sandboxed", check: Check) -> bool:
    findings = PairVerdict(sandboxed.contracts(sandbox_alone(plan).recording), check.policy, sandboxed).findings
    return any(found.failing and found.level == "suspicious" for found in findings)


def _network_use(check: Check, sandboxed: "Sandboxed | None") -> NetworkUse:
    is_likely = shows_network_use(check.candidate.target)
    if not sandboxed:
        return NetworkUse(is_likely=is_likely)
    effects = sandboxed.effects
    return NetworkUse(
        effects.on_the_network, effects.local, is_likely or bool(effects.on_the_network or effects.services)
    )


def _cut_short(plan: Plan, sandboxed: "Sandboxed", check: Check) -> set[str]:
    """The tools that would be probed, though the stub's answer may have kept a write of theirs from showing."""
    if not check.probes_for(plan.corpus):
        return set()
    tools = sandboxed.old.tools
    marked = {name for name, tool in tools.items() if member(tool, "annotations").get("readOnlyHint") is True}
    recorded = {planned.call.name for planned in plan.calls if planned.recorded and not planned.recorded.answer.failed}
    return (sandboxed.effects.cut_short & tools.keys()) - {*marked, *recorded, *check.settings.classes, *plan.unprobed}


def _risk_of_probing(tools: Iterable[str], sandboxed: "Sandboxed", check: Check) -> list[Risk]:
    classes = Classes(sandboxed.old.tools, {})
    if not (reads := sorted(name for name in tools if classes.of_tool(name).effect == "read")):
        return []
    return [Risk("probes", f"send made-up calls to {listed(reads, 3)}, which the sandbox could not show to only read")]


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
    unprobed = dict.fromkeys(sandboxed.effects.writers - classed, _MAY_WRITE)
    return replace(plan, calls=calls, unprobed=unprobed, remarks=tuple(remarks))
