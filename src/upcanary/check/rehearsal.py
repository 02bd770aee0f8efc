"""What a check would send, for --dry-run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from upcanary.check.plan import Plan
from upcanary.check.probing import Probing
from upcanary.judge.answers.messages import without_borrowed
from upcanary.model.calls import Call
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.support import codec
from upcanary.support.json_values import JsonObject
from upcanary.support.words import count

_MORE_PROBES = (
    "A tool's probes stop at the first that gives data. Then come a few more, each optional parameter alone, and a "
    "nonsense value as a control. Values from earlier answers go before blind guesses."
)


@dataclass(frozen=True)
class Intent:
    """One call that would be sent, without its secrets."""

    source: Literal["recorded", "probe"]
    method: str
    name: str
    params: JsonObject


@dataclass(frozen=True)
class Rehearsal:
    name: str
    calls: tuple[Intent, ...] = ()
    remarks: tuple[str, ...] = ()
    problem: str = ""
    exit_code: int = 0

    def lines(self) -> Iterator[str]:
        outcome = self.problem or f"{count(len(self.calls), 'call')} would be sent. None was."
        yield from f"{self.name}: {outcome}".splitlines()
        for each in self.calls:
            said = each.params.get("uri") or f"{each.name} {codec.readable(each.params.get('arguments', {}))}"
            yield f"  {each.source:<9} {'prompt ' * (each.method == 'prompts/get')}{said}"
        yield from self.remarks


def rehearsal_of(name: str, plan: Plan, probing: Probing, redactor: Redactor) -> Rehearsal:
    def intent(call: Call) -> Intent:
        params = redactor.data(without_borrowed(call.params, call), mask=MASK)[0]
        return Intent("probe" if call.is_probe else "recorded", call.method, redactor.shown(call.name), params)

    probes = sorted(probing.tried, key=lambda call: (call.method != "tools/call", call.name))
    skipped = plan.recording.usage.skipped.items() if plan.recording.usage else ()
    remarks = [
        *(f"Not sent: {subject} ({count(number, 'call')}), {skip.reason}." for (subject, skip), number in skipped),
        *(
            f"{each.tool} lacks a value for {', '.join(each.parameters)}, unless an earlier answer gives a safe one."
            for each in probing.unreached
            if each.parameters
        ),
        *[_MORE_PROBES] * bool(probes),
    ]
    return Rehearsal(name, tuple(map(intent, (*probes, *(each.call for each in plan.calls)))), tuple(remarks))
