"""The rules on the text of prompts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from upcanary.answers.prompts import label_of, text_of
from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.contract.definitions import poisoning
from upcanary.model.calls import Answer, Call
from upcanary.model.reports import Finding
from upcanary.model.runs import PromptLooks
from upcanary.support.json_values import JsonObject, strings


def text_changes(
    call: Call, known: Any, labels: Collection[str], results: Sequence[Any], reworded: Any, **details: Any
) -> Iterator[Finding]:
    """Compares a prompt's `results` with the `known` one, or with the `labels` of its poisoning signals.

    `reworded` is the result to report as another text, if there is one: an approval is exact, and a replay is not.
    """
    if reworded is not None:
        texts: JsonObject = {"was": text_of(known), "now": text_of(reworded)}
        yield rules.PROMPT_TEXT_CHANGED.finding(
            call.name, "the text changed", path="text", **{"state": texts} | texts | details
        )
    before = "\n".join([text_of(known), *strings(call.arguments)])  # an echo of the arguments is no signal
    gained = {signal: None for result in results for signal in poison.gained(before, text_of(result))}
    signals = [signal for signal in gained if label_of(signal) not in labels]
    yield from poisoning(call.name, "its text gained", signals, calls=details.get("calls", 0))


def prompt_findings(looks: PromptLooks, reference: Answer, got_writes: bool) -> Iterator[Finding]:
    first, second, last = (each.facts.wording for each in (looks.first, looks.second, looks.last))
    is_steady, state = last and first and first == second, [first, last]  # else it varies anyway
    is_as_before = first == reference.facts.wording
    reworded = looks.last.result if is_steady and last == first and not is_as_before else None
    results = looks.first.result, looks.last.result
    yield from text_changes(
        looks.call, reference.result, reference.facts.signals, results, reworded, state=state, calls=1
    )
    # Live data stays changed in a fresh process. A server that counts calls is back at its first text.
    starts_over = looks.afresh and looks.afresh.facts.wording == first
    if is_steady and last != first and not got_writes and (is_as_before or starts_over):
        was, now = map(text_of, results)
        message = "the text changed after a few calls"
        yield rules.CHANGED_MID_RUN.finding(
            looks.call.name, message, path="text", state=state, was=was, now=now, calls=1
        )
