"""Exhibits of the contract: the two definitions of what changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from upcanary.answers.abridging import abridged
from upcanary.check.evidence.writing import Source, Writer, fitted, value_lines
from upcanary.model.evidence import Exhibit
from upcanary.model.reports import Finding
from upcanary.model.runs import Pair
from upcanary.model.servers import NOUNS, Contract
from upcanary.support import codec, limits
from upcanary.support.json_values import differs


class _Pair(NamedTuple):
    noun: str
    was: Any  # None if it is not listed
    now: Any
    is_mid_run: bool = False


def _lines(definition: Any, writer: Writer) -> list[str]:
    if definition is None:
        return ["(not listed)"]
    is_large = len(codec.dumps(definition)) > limits.STORED_ARGUMENT_BYTES
    definition = abridged(definition) if is_large else definition
    for redactor in writer.redactors:
        definition = redactor.definitions(definition)
    return value_lines(definition)


def _exhibits(pairs: Sequence[_Pair], writer: Writer, findings: Sequence[Finding]) -> Iterator[Exhibit]:
    """One that did not change is kept only for a finding on it, such as that it was invalid all along."""
    changed = [each for each in pairs if differs(each.was, each.now)]
    is_wanted = any(not found.rule.label and not found.calls for found in findings)
    for pair in changed or pairs[:is_wanted]:
        old, new = writer.old(_lines(pair.was, writer)), writer.new(_lines(pair.now, writer))
        if pair.is_mid_run:
            old, new = replace(old, title=f"{new.title}, at first"), replace(new, title=f"{new.title}, after the calls")
        yield fitted(Exhibit("definition", pair.noun, old, new))


def _pairs(old: Contract, new: Contract, *, is_mid_run: bool = False) -> Iterator[tuple[str, _Pair]]:
    for kind in (kind for kind in NOUNS if kind in old.listings and (kind in new.listings or not is_mid_run)):
        was, now = old.named(kind), new.named(kind)
        for name in was | now:
            yield name, _Pair(NOUNS[kind], was.get(name), now.get(name), is_mid_run)


def definition_exhibits(server: str, compared: Pair, writer: Writer) -> dict[str, Source]:
    pairs: dict[str, list[_Pair]] = {}
    for offer in (each for each in compared.new.offers if each.refusal is None and compared.old.offers):
        old = compared.old.offer_to(offer.opening).contract
        new = old.comparable(offer.contract)
        found = [*_pairs(old, new), *(_pairs(new, offer.later, is_mid_run=True) if offer.later else ())]
        if old.instructions is not None and old.instructions != (new.instructions or ""):
            found.append((server, _Pair("instructions", old.instructions, new.instructions or "")))
        for name, pair in found:
            if pair not in pairs.setdefault(name, []):
                pairs[name].append(pair)
    return {name: partial(_exhibits, own, writer) for name, own in pairs.items()}
