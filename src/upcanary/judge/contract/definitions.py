"""Compares two definitions of one tool, prompt or resource. The input schema has a module of its own."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.model.reports import Finding
from upcanary.schemas.likeness import undated
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, differs, strings
from upcanary.support.words import first_of

_BREAKS_A_READER = r"was removed|must now be .*, not (?!null$)"


def readable_text(definition: Any) -> str:
    """Poison has been hidden in names, defaults and enum values as well as in descriptions."""
    return "\n".join(strings(definition))


def poisoning(subject: str, where: str, signals: Iterable[poison.Signal], **details: Any) -> Iterator[Finding]:
    by_kind: dict[str, list[str]] = {}
    for signal in signals:
        by_kind.setdefault(signal.kind, []).append(signal.evidence)
    for kind, evidence in by_kind.items():
        now = "\n".join(evidence[:5])
        yield rules.POISONING_SIGNAL.finding(subject, f"{where} {kind}", path=kind, state=evidence, now=now, **details)


def changed_places(old: Any, new: Any) -> dict[str, Any]:
    """`was` and `now` for two JSON values: only the places that differ, one a line."""
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    tree = DeepDiff(old, new, view="tree", zip_ordered_iterables=True, threshold_to_diff_deeper=0)
    places = sorted(
        (".".join(map(str, c.path(output_format="list"))), c.t1, c.t2) for found in tree.values() for c in found
    )

    def side(index: int) -> str:
        present = [place for place in places if place[index] is not notpresent]
        return "\n".join(f"{place[0] or 'all'}: {codec.dumps(place[index], sort=True).decode()}" for place in present)

    return {"was": side(1), "now": side(2)}


def _prose(subject: str, old: JsonObject, new: JsonObject, exact: bool) -> Iterator[Finding]:
    was, now = old["prose"], new["prose"]
    restructured = (old["schema"], old["output"]) != (new["schema"], new["output"])
    on_both_sides = set(was.values()) & set(now.values())
    for path in sorted(was.keys() | now.keys()):
        before, after = was.get(path, ""), now.get(path, "")
        # Prose that comes, goes or moves with a part of a schema belongs to that change.
        incidental = restructured and "." in path and path != "annotations.title" and not (before and after)
        if (before == after or (not exact and undated(before) == undated(after))) and (path in was) == (path in now):
            continue
        if incidental and (before or after) in on_both_sides:
            continue
        verb = "reworded" if before and after else "added" if after else "removed"
        level = {"level": "note"} if incidental else {}
        message = f"the {path.rpartition('.')[2]} was {verb}"
        yield rules.PROSE_CHANGED.finding(
            subject, message, path=path, state=[before, after], was=before, now=after, **level
        )


def _output(subject: str, old: Any, new: Any) -> Finding:
    from upcanary.schemas.compare import compare

    details: dict[str, Any] = {"path": "outputSchema", "state": [old, new]}
    if old is None or new is None:
        details |= {"level": "note"} if old is None else {"breaks": True}
        return rules.OUTPUT_SCHEMA_CHANGED.finding(
            subject, f"the outputSchema was {'removed' if new is None else 'added'}", **details
        )
    messages = list(dict.fromkeys(change.message for change in compare(old, new, output=True)))
    if not messages:
        return rules.SCHEMA_RESPELLED.finding(
            subject, "the outputSchema is written differently and means the same", **details
        )
    breaks = any(re.search(_BREAKS_A_READER, message) for message in messages)
    return rules.OUTPUT_SCHEMA_CHANGED.finding(subject, first_of(messages), breaks=breaks, **details)


def _annotations(subject: str, old: JsonObject, new: JsonObject) -> Finding:
    changed = [hint for hint in sorted(old.keys() | new.keys()) if differs(old.get(hint), new.get(hint))]
    # The specification gives these two no meaning on a tool that only reads.
    moot = ("destructiveHint", "idempotentHint") if new["readOnlyHint"] is True else ()
    telling = [hint for hint in changed if hint not in moot]
    flips = ", ".join(f"{hint} {codec.brief(old.get(hint))} → {codec.brief(new.get(hint))}" for hint in telling)
    message = flips or f"{' and '.join(changed)} changed, on a read-only tool"
    return rules.ANNOTATIONS_CHANGED.finding(subject, message, state=[old, new])


def compare_parts(subject: str, old: JsonObject, new: JsonObject, *, exact: bool) -> Iterator[Finding]:
    """`old` and `new` are as `hashes.split` gives them. Unless `exact`, prose may hold today's date."""
    if old["prose"] != new["prose"]:
        yield from _prose(subject, old, new, exact)
    if differs(old["output"], new["output"]):
        yield _output(subject, old["output"], new["output"])
    if differs(old["annotations"], new["annotations"]):
        yield _annotations(subject, old["annotations"], new["annotations"])
    if differs(old["metadata"], new["metadata"]):
        was, now = old["metadata"], new["metadata"]
        keys = ", ".join(key for key in sorted(was.keys() | now.keys()) if differs(was.get(key), now.get(key)))
        yield rules.METADATA_CHANGED.finding(subject, f"{keys} changed", state=[was, now], **changed_places(was, now))
