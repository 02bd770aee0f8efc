"""Compares the shape of one answer with the shape of its recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from upcanary.judge import rules
from upcanary.model.reports import Rule
from upcanary.shapes.builder import LIKELY_MAP, MAYBE_MAP, TYPES, Shape, steps, union
from upcanary.shapes.concealment import BLOCK_LIST_PATHS, ShapePath, map_mark, revealed, types_of
from upcanary.shapes.data_keys import is_paging_key


@dataclass(frozen=True)
class Difference:
    """One way in which one answer differs from its reference."""

    rule: Rule
    path: ShapePath = ()
    was: str = ""
    now: str = ""


@dataclass
class Comparison:
    differences: set[Difference] = field(default_factory=set)
    # For each rule, the places where it could have fired and did not: evidence that a change elsewhere is data.
    held: set[tuple[Rule, ShapePath]] = field(default_factory=set)


def _is_paging(step: str, node: Shape) -> bool:
    """A paging key, or an object that holds nothing else."""
    fields = steps(node, ".")
    return is_paging_key(step[1:]) or (bool(fields) and all(_is_paging(field, node[field]) for field in fields))


def _named(types: set[str]) -> str:
    return " or ".join(sorted(types))


class _Walk:
    def __init__(self) -> None:
        self.result = Comparison()

    def note(self, rule: Rule, path: ShapePath, sure: bool = True, was: str = "", now: str = "") -> None:
        if not sure and rule.by_group and rule.level == "breaking":
            rule = rules.VARIES_WITH_DATA
        self.result.differences.add(Difference(rule, path, was, now))

    def node(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        old_types, new_types = types_of(old), types_of(new)
        if not old_types:
            return
        if not new_types:
            self.note(rules.RESULTS_WENT_EMPTY, path, was=_named(old_types), now="null")
            return
        if new_types <= old_types:
            self.result.held.add((rules.RESPONSE_FIELD_RETYPED, path))
        else:
            all_changed = old_types.isdisjoint(new_types)
            self.note(rules.RESPONSE_FIELD_RETYPED, path, sure and all_changed, _named(old_types), _named(new_types))
        old = revealed(old, new)
        shared = old_types & new_types
        if "object" in shared:
            self.object(old, new, path, sure)
        if "array" in shared:
            self.array(old, new, path, sure)
        if "string" in shared and len(old) > 1:
            self.text(old, new, path, sure)

    def object(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        old_fields, new_fields = steps(old, "."), steps(new, ".")
        added = [step for step in new_fields if step not in old]
        lost = [step for step in old_fields if step not in new and not _is_paging(step, old[step])]
        for step in old_fields:
            if step in new:
                self.result.held.add((rules.RESPONSE_FIELD_LOST, (*path, step)))
                self.node(old[step], new[step], (*path, step), sure)
        mark = "" if not lost else LIKELY_MAP if LIKELY_MAP in new else map_mark(old)
        mostly_replaced = added and 2 * len(lost) >= len(old_fields)
        if mark == LIKELY_MAP or (mark == MAYBE_MAP and mostly_replaced):
            self.note(rules.VARIES_WITH_DATA, path, was="some keys", now="other keys" if added else "fewer")
            if added:
                self.node(union(old[step] for step in lost), union(new[step] for step in added), (*path, "*"), sure)
            return
        for step in lost:
            self.note(rules.RESPONSE_FIELD_LOST, (*path, step), sure, _named(old[step].keys() & TYPES))
        if "*" in old and ("*" in new or (added and not old_fields)):
            self.node(old["*"], new.get("*") or union(new[step] for step in added), (*path, "*"), sure)
        elif "*" in old:
            self.note(rules.RESULTS_WENT_EMPTY, path, was="an object with keys that are data", now="without them")
        for step in added if old_fields else ():
            if not _is_paging(step, new[step]):
                self.note(rules.RESPONSE_FIELD_ADDED, (*path, step), now=_named(new[step].keys() & TYPES))

    def array(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        old_kinds, new_kinds = steps(old, "["), steps(new, "[")
        if not old_kinds:
            return
        if not new_kinds:
            self.note(rules.RESULTS_WENT_EMPTY, path, was="a list", now="empty")
            return
        shared = [kind for kind in old_kinds if kind in new]
        kept_apart = any("=" in kind and _key_of(kind) in map(_key_of, new_kinds) for kind in old_kinds)
        if kept_apart and path in BLOCK_LIST_PATHS:
            for kind in set(old_kinds).difference(shared):
                self.note(rules.CONTENT_KIND_LOST, path, was=kind[1:-1])
        elif not kept_apart or not shared:
            old_union, new_union = union(old[kind] for kind in old_kinds), union(new[kind] for kind in new_kinds)
            self.node(old_union, new_union, (*path, "[]"), sure and not kept_apart)
            return
        for kind in shared:
            self.node(old[kind], new[kind], (*path, kind), sure)

    def text(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        if len(new) == 1:  # the settings made this text a value since it was recorded
            return
        for form, successors in (("<json>", ("<json>",)), ("<embedded>", ("<embedded>", "<json>"))):
            if form in old and (inner := next((new[step] for step in successors if step in new), None)):
                self.result.held.add((rules.JSON_BECAME_PROSE, path))
                self.node(old[form], inner, (*path, "<json>"), sure)
            elif form in old and types_of(old[form]):
                self.note(rules.JSON_BECAME_PROSE, path, sure, "JSON", "prose")
        for label in steps(old, ":"):
            if label in new:
                self.result.held.add((rules.TEXT_LABELS_LOST, (*path, label)))
            elif len(steps(old, ":")) > 1:
                self.note(rules.TEXT_LABELS_LOST, (*path, label))


def _key_of(kind: str) -> str:
    return kind.partition("=")[0]


def compare_shapes(old: Shape, new: Shape) -> Comparison:
    walk = _Walk()
    walk.node(old, new, (), True)
    return walk.result


def shown_path(path: ShapePath, block_index: int = 0) -> str:
    """As in `content[0].text.items[type=gift].note`."""

    def parts() -> Iterator[str]:
        for depth, step in enumerate(path):
            if depth == 1 and path[:1] in BLOCK_LIST_PATHS:
                yield f"[{block_index}]"
            elif step[0] not in ":<":
                yield ".*" if step == "*" else step

    return "".join(parts()).removeprefix(".")
