"""Pairs each part of an old schema with its counterpart in a new one, and notes how each pair differs.

The result is a graph with one node for each pair, however often and however recursively it is used.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from upcanary.schemas import constraints
from upcanary.schemas.constraints import Difference, Kind, listed, type_name, type_names
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Form, Schemas, Tags, value_key
from upcanary.schemas.paths import Items, Others, Step, Steps, Variant
from upcanary.schemas.renames import renamed_parameters

_STRING = {"type": "string"}
_NOTHING = (False,)


@dataclass(eq=False)
class SchemaPair:
    differences: list[Difference] = field(default_factory=list)
    children: list[tuple[Steps, "SchemaPair"]] = field(default_factory=list)
    choice: bool = False  # the children are rival counterparts, and only the best one counts
    keys: bool = False  # the children are about an object's keys

    def note(self, kind: Kind, text: str, state: Any, *steps: Step) -> None:
        self.differences.append(Difference(kind, text, state, steps))


def _gist(forms: list[Form]) -> list[Any]:
    return sorted([type_name(form), sorted(key.decode() for key in form.values or ())] for form in forms)


def _accepts_anything(forms: list[Form], document: Document) -> bool:
    return forms is document.forms(())


def _variant_text(form: Form, tags: Tags) -> str:
    if tags:
        name = min(tags, key=lambda name: len(tags[name]))
        return f"an object whose {name} is {listed(tags[name].values())}"
    return f"an object with {listed(form.properties)}" if form.properties else f"another kind of {form.type}"


class Pairing:
    def __init__(self, old: Document, new: Document) -> None:
        self._old, self._new = old, new
        self._pairs: dict[tuple[Any, ...], SchemaPair] = {}
        self._pending: list[Callable[[], None]] = []
        self._shares: list[Form] = []  # kept alive, because pairs go by identity

    def graph(self, old: Schemas, new: Schemas) -> SchemaPair:
        root = self._schemas(old, new)
        while self._pending:
            self._pending.pop()()
        return root

    def _pair(self, fill: Callable[..., None], old: Any, new: Any, *options: bool) -> SchemaPair:
        key = (id(old), id(new), *options)
        if key not in self._pairs:
            self._old.spend(1)
            pair = self._pairs[key] = SchemaPair()
            self._pending.append(lambda: fill(pair, old, new, *options))
        return self._pairs[key]

    def _schemas(self, old: Schemas, new: Schemas, ignore_null: bool = False) -> SchemaPair:
        return self._pair(self._unions, self._old.forms(old), self._new.forms(new), ignore_null)

    def _unions(self, pair: SchemaPair, old: list[Form], new: list[Form], ignore_null: bool) -> None:
        self._old.weigh(old + new)
        if ignore_null:
            old, new = ([form for form in forms if form.type != "null"] for forms in (old, new))
        old_types, new_types = ({form.type for form in forms} for forms in (old, new))
        lost = [form for form in old if form.type not in new_types]
        gained = [form for form in new if form.type not in old_types]
        state = [_gist(old), _gist(new)]
        if lost and all(form.incidental for form in lost):
            pair.note("unclassified", f"now states that it must be {type_names(new)}", state)
        elif lost and new:
            was = "" if len(lost) > 3 else f", not {type_names(lost)}"
            pair.note("narrowed", f"must now be {type_names(new)}{was}", state)
        elif lost:
            pair.note("narrowed", "is no longer allowed", state)
        elif gained:
            pair.note("widened", f"may now also be {type_names(gained)}", state)
        for kind in sorted(old_types & new_types):
            was_forms, now_forms = ([form for form in forms if form.type == kind] for forms in (old, new))
            self._values(pair, was_forms, now_forms)
            self._branches(pair, was_forms, now_forms)

    def _values(self, pair: SchemaPair, old: list[Form], new: list[Form]) -> None:
        """Compares the forms that list their values."""
        self._old.spend(sum(form.values is not None for form in old + new) * (len(old) + len(new) - 2))
        lost = {}
        for form in (form for form in old if form.values):
            heirs = {}
            alike = [other for other in new if (other.patterns, other.opaque) == (form.patterns, form.opaque)]
            for key, value in (form.values or {}).items():
                if heir := next((other for other in alike + new if other.admits(value)), None):
                    heirs[id(heir)] = heir
                else:
                    lost[key] = value
            for heir in heirs.values():
                if form.type in ("array", "object"):
                    pair.children.append(((), self._pair(self._forms, form, heir)))
                else:
                    pair.differences += constraints.undecidable(form, heir)
        gained = {
            key: value
            for form in new
            for key, value in (form.values or {}).items()
            if not any(other.admits(value) for other in old)
        }
        if lost:
            pair.note("narrowed", f"no longer accepts {listed(lost.values())}", sorted(map(bytes.decode, lost)))
        if gained:
            pair.note("widened", f"now also accepts {listed(gained.values())}", sorted(map(bytes.decode, gained)))

    def _branches(self, pair: SchemaPair, every_old: list[Form], every_new: list[Form]) -> None:
        """Compares the forms that do not list their values."""
        old, new = ([form for form in forms if form.values is None] for forms in (every_old, every_new))
        if old and not new:
            values = {key: value for form in every_new for key, value in (form.values or {}).items()}
            if not all(_is_listed_range(form, values) for form in old):
                pair.note("narrowed", f"must now be one of {listed(values.values())}", _gist(every_new))
        elif new and not old:
            values = {key: value for form in every_old for key, value in (form.values or {}).items()}
            if not all(_is_listed_range(form, values) for form in new):
                pair.note("widened", f"is no longer limited to {listed(values.values())}", _gist(every_old))
        elif len(old) == len(new) == 1:
            pair.children.append(((), self._pair(self._forms, old[0], new[0])))
        elif old:
            self._match(pair, old, new)

    def _match(self, pair: SchemaPair, old: list[Form], new: list[Form]) -> None:
        new_tags = {form: self._new.tags(form) for form in new}
        twins: dict[Any, list[Form]] = {}
        for form, tags in new_tags.items():
            twins.setdefault(_look(form, tags), []).append(form)
        matched: set[Form] = set()
        expected = len(old)
        for form in old:
            tags = self._old.tags(form)
            rivals = twins.get(_look(form, tags)) or self._relatives(form, tags, new_tags)
            matched.update(rivals)
            self._old.spend(len(rivals) ** 2 // 100)
            steps: Steps = (Variant(tags),) if tags and len(old) > 1 else ()
            if name := _discriminator(tags, [new_tags[rival] for rival in rivals]):
                expected += len(rivals) - 1
                self._split(pair, form, name, tags[name], {rival: new_tags[rival][name] for rival in rivals})
            elif rivals:
                options = [(steps, self._pair(self._forms, form, rival)) for rival in rivals]
                pair.children.append(((), SchemaPair(children=options, choice=True)))
            else:
                text = f"may no longer be {_variant_text(form, tags)}"
                pair.differences.append(Difference("narrowed", text, _look_state(form, tags), steps, "below"))
        unmatched = [form for form in new if form not in matched]
        for form in unmatched:
            tags = new_tags[form]
            pair.note("widened", f"may now also be {_variant_text(form, tags)}", _look_state(form, tags))
        if len(new) > expected and not unmatched:
            pair.note("widened", f"may now also be another kind of {new[0].type}", [len(old), len(new)])

    def _split(
        self, pair: SchemaPair, form: Form, name: str, values: dict[bytes, Any], heirs: dict[Form, dict[bytes, Any]]
    ) -> None:
        """One object became a union. Each branch answers for its own values of the discriminator."""
        pair.note("unclassified", f"is now split into variants by {name}", [sorted(heir.properties) for heir in heirs])
        if lost := sorted(set(values).difference(*heirs.values())):
            text = f"no longer accepts {listed(values[key] for key in lost)}"
            pair.note("narrowed", text, [key.decode() for key in lost], name)
        moved = {other for heir in heirs for other in heir.properties}
        for heir, taken in heirs.items():
            mine = {key: value for key, value in taken.items() if key in values}
            kept = {key: value for key, value in form.properties.items() if key in heir.properties or key not in moved}
            self._shares.append(replace(form, properties=kept | {name: ({"enum": list(mine.values())},)}))
            pair.children.append(((Variant({name: mine}),), self._pair(self._forms, self._shares[-1], heir)))

    def _relatives(self, form: Form, tags: Tags, new_tags: dict[Form, Tags]) -> list[Form]:
        """The branches that no discriminator rules out, the most alike first."""
        self._old.spend(len(new_tags) // 10)
        possible = [
            other
            for other, others in new_tags.items()
            if not any(tags[name].keys().isdisjoint(others[name]) for name in tags.keys() & others.keys())
        ]
        return sorted(possible, key=lambda other: len(form.properties.keys() ^ other.properties.keys()))

    def _forms(self, pair: SchemaPair, old: Form, new: Form) -> None:
        self._old.weigh((old, new))
        pair.differences += constraints.differences(old, new)
        if old.type == "array":
            self._items(pair, old, new)
        elif old.type == "object":
            self._properties(pair, old, new)
            self._undeclared(pair, old, new)

    def _items(self, pair: SchemaPair, old: Form, new: Form) -> None:
        fixed = max(len(old.prefix), len(new.prefix))
        for index in range(fixed + 1):
            if index < min(old.high[0], new.high[0]):
                was, now = (form.prefix[index] if index < len(form.prefix) else form.rest for form in (old, new))
                pair.children.append(((index if index < fixed else Items(fixed),), self._schemas(was, now)))

    def _undeclared(self, pair: SchemaPair, old: Form, new: Form) -> None:
        if old.names or new.names:
            names = self._schemas((_STRING, *old.names), (_STRING, *new.names))
            pair.children.append(((), SchemaPair(children=[((), names)], keys=True)))
        if _is_map(old, self._old) or _is_map(new, self._new):
            was, now = (_NOTHING if form.closed else form.rest for form in (old, new))
            pair.children.append(((Others(frozenset(old.properties | new.properties)),), self._schemas(was, now)))

    def _properties(self, pair: SchemaPair, old: Form, new: Form) -> None:
        was_needed, now_needed = self._old.needed(old), self._new.needed(new)
        removed = sorted(old.properties.keys() - new.properties.keys())
        added = sorted(new.properties.keys() - old.properties.keys())
        renames = renamed_parameters(removed, added, (self._old, old), (self._new, new))
        heirs = set()  # a rename is one change
        for name in removed:
            if was := self._old.forms(old.properties[name]):
                heir = renames.get(name)
                heirs.add(heir)
                text = f"was removed; renamed to {heir}?" if heir else "was removed"
                pair.differences.append(Difference("narrowed", text, ["removed", _gist(was)], (name,), "presence"))
        for name in sorted(now_needed - was_needed - (heirs if was_needed.issuperset(removed) else set())):
            text = "is now required" if name in old.properties or name not in new.properties else "is new and required"
            pair.note("narrowed", text, "required", name)
        for name in sorted(was_needed - now_needed - set(removed)):
            pair.note("widened", "is no longer required", "required", name)
        for name, now in sorted(new.properties.items()):
            if name in old.properties:
                self._property(pair, name, old.properties[name], now, name in was_needed, name in now_needed)
            elif name in old.required or _is_map(old, self._old):
                pair.children.append(((name,), self._schemas(old.rest, now)))
            elif name not in now_needed and name not in heirs:
                pair.note("widened", "is new and optional", _gist(self._new.forms(now)), name)

    def _property(
        self, pair: SchemaPair, name: str, old: Schemas, new: Schemas, was_needed: bool, needed: bool
    ) -> None:
        took_null = any(form.type == "null" for form in self._old.forms(old))
        ignore_null = not was_needed or not (needed or took_null)
        pair.children.append(((name,), self._schemas(old, new, ignore_null)))
        # A default of null is how some generators say that there is none.
        (was,), (now,) = self._old.default(old) or (None,), self._new.default(new) or (None,)
        if value_key(was) != value_key(now) and not was_needed and not needed:
            before = "" if was is None else f" instead of {listed([was])}"
            text = (
                f"no longer defaults to {listed([was])}" if now is None else f"now defaults to {listed([now])}{before}"
            )
            pair.note("unclassified", text, ["default", was, now], name)


def _discriminator(tags: Tags, branches: list[Tags]) -> str | None:
    """A tag whose old values are shared out among several new branches, none of which has them all."""
    for name in tags if len(branches) > 1 else ():
        shares = [key for branch in branches for key in branch.get(name, ()) if key in tags[name]]
        if all(name in branch for branch in branches) and len(shares) == len(set(shares)):
            return name
    return None


def _is_map(form: Form, document: Document) -> bool:
    return not form.closed and not _accepts_anything(document.forms(form.rest), document)


def _is_listed_range(form: Form, values: dict[bytes, Any]) -> bool:
    low, high = form.low[0], form.high[0]
    if not (form.integer and isinstance(low, int) and isinstance(high, int) and high - low < len(values)):
        return False
    return all(value_key(number) in values for number in range(low, high + 1))


def _look_state(form: Form, tags: Tags) -> list[Any]:
    return [sorted(form.properties), {name: sorted(map(bytes.decode, values)) for name, values in tags.items()}]


def _look(form: Form, tags: Tags) -> Any:
    """What a branch that was left alone has in common with its old self."""
    return (
        value_key(_look_state(form, tags)),
        form.low,
        form.high,
        form.patterns,
        form.formats,
        form.multiples,
        form.required,
    )
