"""The one comparison of two contracts, for `replay`, `diff`, `pin` and `history` alike."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from upcanary.answers.prompts import label_of
from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.contract.definitions import changed_places, compare_parts, poisoning, readable_text
from upcanary.model.calls import CALLED_KINDS, Call
from upcanary.model.reports import Finding
from upcanary.model.runs import Usage
from upcanary.model.servers import NOUNS, OTHER_RESOURCES, Contract, bare_resource
from upcanary.schemas.hashes import split
from upcanary.schemas.likeness import undated
from upcanary.schemas.parameters import parameters
from upcanary.schemas.renames import has_the_same_words, is_respelled, sure_renames
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, differs, member

if TYPE_CHECKING:
    from upcanary.judge.contract.inputs import InputChange

_LITERAL_SIGNALS = ("invisible characters", "a hidden comment", "a credential path")  # the others are phrases


def became_destructive(old: JsonObject | None, new: JsonObject | None) -> bool:
    was, now = (member(definition, "annotations") for definition in (old, new))
    return (
        was.get("readOnlyHint") is True
        and was.get("destructiveHint") is not True
        and now.get("destructiveHint") is True
    )


def _beyond(labels: Collection[str], text: str) -> Iterator[poison.Signal]:
    """The signals that a text has gained, where only labels are left of the old one. A phrase may be reworded."""
    signals = {label_of(signal): signal for signal in poison.signals(text)}
    reworded = Counter(label.rpartition(": ")[0] for label in labels if label not in signals)
    for signal in (signal for label, signal in signals.items() if label not in labels):
        reworded[signal.kind] -= 1
        if reworded[signal.kind] < 0 or signal.kind in _LITERAL_SIGNALS:
            yield signal


def _renames(removed: dict[str, JsonObject], added: dict[str, JsonObject]) -> dict[str, str]:
    def is_described_alike(old: str, new: str) -> bool:
        description = removed[old].get("description")
        return bool(description) and description == added[new].get("description")

    def is_reworded(old: str, new: str) -> bool:
        if not has_the_same_words(old, new):
            return False
        was, now = parameters(removed[old]).keys(), parameters(added[new]).keys()
        return 2 * len(was & now) >= len(was | now)

    return sure_renames(removed, added, is_respelled, is_described_alike, is_reworded)


class ContractChange:
    """How one contract differs from another. Put the calls through `still_fits`, then ask for the findings."""

    def __init__(
        self, server: str, old: Contract, new: Contract, usage: Usage | None = None, *, for_review: bool = False
    ) -> None:
        """`for_review` adds the full text of what is new or changed, for a person who is to approve it."""
        self._live, new = new, old.comparable(new)
        self._server, self._old, self._new, self._for_review = server, old, new, for_review
        self._used = (usage or Usage()).distinct
        self._changed: dict[tuple[str, str], tuple[JsonObject, JsonObject]] = {}
        self._inputs: dict[tuple[str, str], InputChange] = {}
        self.uncompared: dict[str, str] = {}  # why, for each name with a schema that could not be compared
        self._named = {kind: (old.named(kind), new.named(kind)) for kind in old.listings if kind in new.listings}
        for kind, (was, now) in self._named.items():
            for name in was.keys() & now.keys():
                if differs(was[name], now[name]):
                    self._note_change(kind, name, split(kind, was[name]), split(kind, now[name]))

    def _note_change(self, kind: str, name: str, old: JsonObject, new: JsonObject) -> None:
        self._changed[kind, name] = old, new
        if differs(old["schema"], new["schema"]):
            from upcanary.judge.contract.inputs import InputChange

            with self._within_limits(kind, name):
                self._inputs[kind, name] = InputChange(name, old["schema"], new["schema"])

    @contextmanager
    def _within_limits(self, kind: str, name: str) -> Iterator[None]:
        """One schema that is too much work must not hide the findings on the others."""
        try:
            yield
        except LimitExceeded as error:
            self.uncompared[name] = str(error)
            self._inputs.pop((kind, name), None)

    @property
    def changes_inputs(self) -> bool:
        return bool(self._inputs)

    def still_fits(self, call: Call) -> bool:
        """Checks a call that worked against a changed input schema, and counts it for the findings."""
        if (change := self._inputs.get((CALLED_KINDS[call.method], call.name))) is None:
            return True
        rejected = change.rejected
        with self._within_limits(CALLED_KINDS[call.method], call.name):
            change.see(call.arguments, [tuple(mark["path"][1:]) for mark in call.marks])
        return change.rejected == rejected

    def findings(self, unreadable: Collection[str] = ()) -> Iterator[Finding]:
        """`unreadable` has the resources whose reads fail now, which have a finding already."""
        yield from self._instructions()
        yield from self._poison_in_withheld()
        unreadable = {*unreadable, OTHER_RESOURCES}
        for kind, (was, now) in self._named.items():
            removed = {name: item for name, item in was.items() if name not in now and name not in unreadable}
            added = {name: item for name, item in now.items() if name not in was}
            renames = _renames(removed, added) if removed and added else {}
            successors = set(renames.values())
            yield from (self._removal(kind, name, item, renames.get(name)) for name, item in removed.items())
            for name, item in added.items():
                yield from self._addition(kind, name, item, name in successors)
        for (kind, name), (old, new) in self._changed.items():
            was, now = self._named[kind]
            yield from poisoning(
                name, "its definition gained", poison.gained(readable_text(was[name]), readable_text(now[name]))
            )
            with self._within_limits(kind, name):
                yield from self._change(kind, name, old, new)
        for name, why in self.uncompared.items():
            yield rules.SCHEMA_UNCLASSIFIED.finding(name, f"a schema changed, and could not be compared: {why}")
        for kind in self._new.listings.keys() - self._named.keys():
            for name, item in self._new.named(kind).items():
                signals = poison.signals(readable_text(item))
                yield from poisoning(name, "its definition, which was never recorded, has", signals, level="warning")

    def _instructions(self) -> Iterator[Finding]:
        was, now = self._old.instructions, self._new.instructions or ""
        rule, withheld = rules.PROSE_CHANGED, self._old.withheld
        # The old text is no part of the state, so that one acceptance holds with traces and with a suite alone.
        found = rule.finding(self._server, "the instructions changed", path="instructions", state=now, now=now)
        if was is not None and was != now and (self._for_review or undated(was) != undated(now)):
            yield replace(found, was=was, former_fingerprint=rule.fingerprint(self._server, found.path, [was, now]))
            yield from poisoning(self._server, "the instructions gained", poison.gained(was, now))
        elif (
            was is None and withheld and withheld.instructions and withheld.hash_text(now) not in withheld.instructions
        ):
            doubt = ", or a [redact] pattern did; freeze again to tell"
            yield found.lowered("note", doubt) if withheld.is_outdated else found
            yield from poisoning(self._server, "the instructions gained", _beyond(withheld.instruction_signals, now))

    def _poison_in_withheld(self) -> Iterator[Finding]:
        """What a suite does not hold cannot be compared, but it can still turn poisonous."""
        for kind in self._named if self._old.withheld else ():
            for name, item in self._live.named(kind).items():
                if item != self._named[kind][1].get(name):
                    yield from poisoning(name, f"the {NOUNS[kind]} has", self._new_signals(item))

    def _new_signals(self, item: JsonObject) -> list[poison.Signal]:
        return [each for each in poison.signals(readable_text(item)) if label_of(each) not in self._old_labels]

    def _removal(self, kind: str, name: str, item: JsonObject, successor: str | None) -> Finding:
        calls = self._used[kind, name]
        rule = rules.UNUSED_RESOURCE_REMOVED
        if kind in ("tools", "prompts"):
            rule = (
                rules.TOOL_REMOVED
                if kind == "tools"
                else rules.PROMPT_REMOVED
                if calls
                else rules.UNUSED_PROMPT_REMOVED
            )
        message = f"the {NOUNS[kind]} is no longer listed" + (f"; renamed to {successor}?" if successor else "")
        # A suite has only the bare resource, and one acceptance is to hold with it and with traces.
        state = split(kind, bare_resource(item) if kind == "resources" else item)
        former = rule.fingerprint(name, "", split(kind, item)) if kind == "resources" else ""
        return rule.finding(name, message, state=state, calls=calls, former_fingerprint=former)

    @cached_property
    def _old_labels(self) -> set[str]:
        withheld = self._old.withheld.listing_signals if self._old.withheld else ()
        return {*map(label_of, poison.signals(readable_text(self._old.listings))), *withheld}

    def _addition(self, kind: str, name: str, item: JsonObject, is_renamed: bool) -> Iterator[Finding]:
        shown = changed_places({}, item) if self._for_review else {}
        rule = rules.TOOL_ADDED if kind == "tools" else rules.ITEM_ADDED
        if self._for_review or not is_renamed:
            yield rule.finding(name, f"a new {NOUNS[kind]}", state=split(kind, item), **shown)
        yield from poisoning(name, f"the new {NOUNS[kind]} has", self._new_signals(item))

    def _change(self, kind: str, name: str, old: JsonObject, new: JsonObject) -> Iterator[Finding]:
        was, now = (named[name] for named in self._named[kind])
        calls = self._used[kind, name]
        if destructive := calls and became_destructive(was, now):
            message, state = "it was read-only and is now marked destructive", [old["annotations"], new["annotations"]]
            yield rules.READ_BECAME_DESTRUCTIVE.finding(name, message, state=state, calls=calls)
        for found in compare_parts(name, old, new, exact=self._for_review):
            if found.path == "outputSchema" and self._for_review:
                yield replace(found, **changed_places(old["output"], new["output"]))
            elif found.rule is not rules.ANNOTATIONS_CHANGED:
                yield found
            elif not destructive:
                stated = {hint: value for hint, value in member(was, "annotations").items() if hint != "title"}
                only_added = all(value in (None, new["annotations"].get(hint)) for hint, value in stated.items())
                yield replace(found, level="note") if only_added else found
        if change := self._inputs.get((kind, name)):
            first, *others = change.findings()
            shown = changed_places(old["schema"], new["schema"]) if self._for_review else {}
            yield from (replace(first, **shown), *others)
