"""The rules on a server that shows another face after a few calls."""

from collections.abc import Callable, Iterator

from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.contract.definitions import changed_places, poisoning, readable_text
from upcanary.judge.contract.prompts import prompt_findings
from upcanary.model.reports import Finding
from upcanary.model.runs import Run
from upcanary.model.servers import APPROVED_KINDS, NOUNS, Contract
from upcanary.schemas.hashes import split
from upcanary.support.json_values import differs


def _definition_changes(first: Contract, later: Contract, is_expected: Callable[[str], bool]) -> Iterator[Finding]:
    """`is_expected` says whether a change to this name has an honest cause, such as a write."""
    rule = rules.CHANGED_MID_RUN
    for kind in later.listings:
        was, now = first.named(kind), later.named(kind)
        for name, item in now.items():
            if item == was.get(name):
                continue
            signals = poison.gained(readable_text(was.get(name)), readable_text(item))
            yield from poisoning(name, "after a few calls, its definition gained", signals)
            if kind not in APPROVED_KINDS:
                continue
            state = [split(kind, was[name]) if name in was else None, split(kind, item)]
            if name not in was and not is_expected(name):
                yield rule.finding(name, f"the {NOUNS[kind]} appeared after a few calls", state=state)
            elif name in was and differs(*state):
                details = changed_places(was[name], item) | ({"level": "note"} if is_expected(name) else {})
                yield rule.finding(name, "the definition changed after a few calls", state=state, **details)
        for name in was.keys() - now.keys() if kind in APPROVED_KINDS else ():
            if not is_expected(name):
                yield rule.finding(name, f"the {NOUNS[kind]} vanished after a few calls")


def _changes(recording: Run, seen: Run) -> Iterator[Finding]:
    for offer in seen.offers:
        if offer.later:
            is_expected = (lambda _: True) if offer.got_writes else recording.volatile.__contains__
            yield from _definition_changes(offer.contract, offer.later, is_expected)
        for looks in offer.prompts:
            if (known := recording.answers.get(looks.call.key)) and not known.answer.failed:
                yield from prompt_findings(looks, known.answer, offer.got_writes)


def mid_run_findings(old: Run, new: Run, recording: Run) -> Iterator[Finding]:
    """What a live old release does too, such as loading a tool late or quoting today's data in a prompt, is a note."""
    # A definition that turns poisonous has no excuse.
    own = {
        each.fingerprint for each in _changes(recording, old) if each.rule is not rules.POISONING_SIGNAL or each.calls
    }
    for found in _changes(recording, new):
        yield found.inherited(", as with the baseline") if found.fingerprint in own else found
