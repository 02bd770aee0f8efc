"""What a live server shows now, in the form that the lock keeps, and how that differs from an approval."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from upcanary.classify.errors import is_error
from upcanary.judge import prompts, rules
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.definitions import poisoning
from upcanary.model.reports import Finding
from upcanary.model.servers import APPROVED_KINDS, Approval, Contract, Opening, Target
from upcanary.redaction.redactor import Redactor
from upcanary.store.traces import identity
from upcanary.support.errors import Incomplete, Problem
from upcanary.support.json_values import JsonObject
from upcanary.support.words import shortened
from upcanary.wire.connection import Session, open_in_either_era
from upcanary.wire.protocol import LIST_METHODS
from upcanary.wire.rounds import Step

_PROMPTS_AT_ONCE = 16
_PROMPT_SECONDS = 15.0


@dataclass(frozen=True)
class Snapshot:
    opening: Opening
    contract: Contract
    prompts: dict[str, list[JsonObject]]  # two answers of each prompt that needs no arguments

    def approval(self, target: str, redactor: Redactor) -> Approval:
        """A text that varies, or that holds a secret, is approved by its poisoning signals alone."""
        steady = {name: a for name, (a, b) in self.prompts.items() if a == b and not redactor.data(a)[1]}
        others = {name: prompts.signal_labels(a) for name, (a, _) in self.prompts.items() if name not in steady}
        return Approval(target, self.opening, self.contract, steady, others)


def _needs_no_arguments(prompt: JsonObject) -> bool:
    arguments = prompt.get("arguments") or []
    return isinstance(arguments, list) and not any(
        isinstance(each, dict) and each.get("required") for each in arguments
    )


def _prompt_answers(session: Session, contract: Contract, timeout: float | None) -> dict[str, list[JsonObject]]:
    names = [name for name, prompt in contract.named("prompts").items() if _needs_no_arguments(prompt)]
    steps = [Step("prompts/get", {"name": name}) for name in names]
    rounds = []
    for _ in range(2):
        outcomes = session.channel.run(steps, _PROMPTS_AT_ONCE, timeout or _PROMPT_SECONDS)
        rounds.append([session.answer_of(outcome, "on prompts/get") for outcome in outcomes])
    return {
        name: [prompts.content_of(answer["result"]) for answer in answers]
        for name, *answers in zip(names, *rounds, strict=True)
        if not any(map(is_error, answers))
    }


def take_snapshot(target: Target, opening: Opening, timeout: float | None, redactor: Redactor) -> Snapshot:
    try:
        with closing(open_in_either_era(target, opening, timeout)) as session:
            live = redactor.contract(session.contract())
            for kind, error in session.listing_errors.items():
                if kind in ("tools", "prompts"):  # many servers offer resources and have no template listing
                    raise Incomplete(f"{LIST_METHODS[kind]} failed: {shortened(error, 300)}")
            listings = {kind: live.listings[kind] for kind in APPROVED_KINDS}
            contract = replace(live, server=identity(live.server), listings=listings)
            return Snapshot(
                session.opening, contract, redactor.definitions(_prompt_answers(session, contract, timeout))
            )
    except Problem as problem:
        raise Incomplete(redactor.shown(str(problem))) from None


def drift(name: str, approved: Approval, live: Snapshot) -> Iterator[Finding]:
    yield from ContractChange(name, approved.contract, live.contract, for_review=True).findings()
    for prompt in approved.prompt_texts.keys() & live.contract.named("prompts").keys() - live.prompts.keys():
        yield rules.PROMPT_TEXT_CHANGED.finding(prompt, "it no longer answers without arguments", path="text")
    for prompt, answers in live.prompts.items():
        pinned, labels = approved.prompt_texts.get(prompt), approved.prompt_signals.get(prompt)
        now = next((answer for answer in answers if answer != pinned), None)
        if now is None:
            continue
        if labels is None:
            texts: JsonObject = {"was": prompts.text_of(pinned), "now": prompts.text_of(now)}
            message = "the text changed" if pinned else "a text that was not approved"
            yield rules.PROMPT_TEXT_CHANGED.finding(prompt, message, path="text", state=texts, **texts)
        yield from poisoning(prompt, "its text gained", prompts.gained_signals(now, pinned, labels or (), {}))
