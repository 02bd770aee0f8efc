"""Compares the shape of one answer with the shape of its recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from upcanary.judge import rules
from upcanary.model.reports import Rule
from upcanary.shapes.builder import (
    BLANK,
    HAS_ROWS,
    LIKELY_MAP,
    MAYBE_MAP,
    OPAQUE,
    TYPES,
    UNREAD,
    UNSURE,
    WORDS,
    Shape,
    steps,
    union,
)
from upcanary.shapes.concealment import BLOCK_LIST_PATHS, ShapePath, concealed, map_mark, revealed, types_of
from upcanary.shapes.data_keys import is_paging_key
from upcanary.shapes.text_formats import FORMAT_NAMES, TABLES
from upcanary.support.caching import cached_by_content

_JSON_FORMS = ("<json>", "<embedded>")


class Difference(NamedTuple):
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


def _nodes(node: Shape) -> Iterator[Shape]:
    pending = [node]
    while pending:
        yield (found := pending.pop())
        pending += found.values()


def _is_bare(data: Shape) -> bool:
    """Nothing but brackets and numbers, which JSON and Python print alike."""
    return all(node.keys() <= {"array", "[]", "object", "number"} for node in _nodes(data))


def _is_empty(data: Shape) -> bool:
    return data.keys() <= {"array", "object", "null", UNSURE}


def _is_same_data(old: Shape, new: Shape) -> bool:
    """Whether both hold rows or share a name. `{"message": "No rows"}` beside a table is no change of format."""
    names = [{concealed(step) for node in _nodes(data) for step in steps(node, ".")} for data in (old, new)]
    have_rows = all(UNSURE not in data and any(steps(node, "[") for node in _nodes(data)) for data in (old, new))
    return have_rows or not names[0].isdisjoint(names[1])


class _Walk:
    def __init__(self, same_data: bool) -> None:
        self._same_data = same_data
        self.result = Comparison()

    def note(self, rule: Rule, path: ShapePath, sure: bool = True, was: str = "", now: str = "") -> None:
        if not sure and rule.by_group and rule.level == "breaking":
            rule = rules.VARIES_WITH_DATA
        self.result.differences.add(Difference(rule, path, was, now))

    def node(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        old_types, new_types = types_of(old), types_of(new)
        if not old_types or (OPAQUE in new and not new_types):
            return
        if not new_types:
            self.note(rules.RESULTS_WENT_EMPTY, path, was=_named(old_types), now="null")
            return
        if new_types <= old_types:
            self.result.held.add((rules.RESPONSE_FIELD_RETYPED, path))
        else:
            is_typed = OPAQUE not in old and ("<yaml>" not in path or "string" not in old_types | new_types)
            all_changed = is_typed and old_types.isdisjoint(new_types)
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
        old_forms, new_forms = steps(old, "<"), steps(new, "<")
        if "prose" not in new and not new_forms:  # it is a value now, by the settings or by its place
            return
        if WORDS in old and BLANK in new and WORDS not in new and not (old_forms or new_forms):
            self.note(rules.RESULTS_WENT_EMPTY, path, was="text", now="empty")
        for form in old_forms:
            rule = rules.JSON_BECAME_PROSE if form in _JSON_FORMS else rules.TEXT_FORMAT_CHANGED
            if successor := _successor(form, old[form], new):
                self.result.held.add((rule, path))
                self.data(form, old[form], new[successor], path, sure)
            elif form in _JSON_FORMS:
                self.json_gone(old[form], new, path, sure)
            else:
                self.format_gone(form, old, new, path, sure)
        for label in steps(old, ":"):
            if label in new:
                self.result.held.add((rules.TEXT_LABELS_LOST, (*path, label)))
            elif len(steps(old, ":")) > 1 and "<yaml>" not in old:  # YAML's labels were judged as its keys
                self.note(rules.TEXT_LABELS_LOST, (*path, label))

    def data(self, form: str, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        """What two texts of one format hold."""
        if form in TABLES and HAS_ROWS not in new:
            if HAS_ROWS in old:
                self.note(rules.RESULTS_WENT_EMPTY, path, was="a table with rows", now="empty")
            sure = sure and self._same_data  # columns are often taken from the rows
        step = "<json>" if form in _JSON_FORMS else form
        self.node(old, new, (*path, step), sure and (self._same_data or UNSURE not in old))

    def json_gone(self, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        has_other_data = any(form not in _JSON_FORMS for form in steps(new, "<"))
        if types_of(old) and not (_is_empty(old) and has_other_data):  # `[]` stands for no rows in any format
            is_block = path[-1] == ".text" and "<json>" not in path
            is_founded = is_block or self._same_data or (has_other_data and UNSURE not in old)
            self.note(rules.JSON_BECAME_PROSE, path, sure and is_founded, "JSON", "prose")

    def format_gone(self, form: str, old: Shape, new: Shape, path: ShapePath, sure: bool) -> None:
        data, was = old[form], FORMAT_NAMES[form]
        other = next((step for step in steps(new, "<") if step not in old), None)
        had_rows = form not in TABLES or HAS_ROWS in data
        if other and not _is_empty(new[other]):
            is_founded = self._same_data or _is_same_data(data, new[other])
            self.note(rules.TEXT_FORMAT_CHANGED, path, sure and is_founded, was, FORMAT_NAMES[other])
        elif other and had_rows:
            self.note(rules.RESULTS_WENT_EMPTY, path, was=was, now="empty")
        elif had_rows and UNREAD not in new:  # "No rows" is prose, so only the same data makes this the server's doing
            self.note(rules.TEXT_FORMAT_CHANGED, path, sure and self._same_data and UNSURE not in data, was, "prose")


def _successor(form: str, data: Shape, new: Shape) -> str | None:
    """The step of `new` whose text a parser of the old form still reads."""
    if form in new:
        return form
    if form == "<embedded>" and "<json>" in new:
        return "<json>"
    if form in _JSON_FORMS and "<python>" in new and _is_bare(data):
        return "<python>"
    if form == "<python>" and (json := next((step for step in _JSON_FORMS if step in new), None)):
        return json if _is_bare(new[json]) and types_of(data) == types_of(new[json]) else None
    return None


def _key_of(kind: str) -> str:
    return kind.partition("=")[0]


@cached_by_content
def compare_shapes(old: Shape, new: Shape, *, same_data: bool = False) -> Comparison:
    """`same_data` says that both answers come from one state of the data, which then explains less inside texts."""
    walk = _Walk(same_data)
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
