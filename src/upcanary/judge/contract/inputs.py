"""Judges a changed input schema, and counts the recorded calls that each change hits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from upcanary.judge import rules
from upcanary.model.reports import Finding
from upcanary.schemas.compare import Change, comparison_of
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Schemas, fits_tags
from upcanary.schemas.parameters import defaults_of
from upcanary.support import codec
from upcanary.support.json_values import JsonPath, digest
from upcanary.support.words import first_of

if TYPE_CHECKING:
    from upcanary.schemas.validation import Checker, Misfit

_RULES = {"narrowed": rules.INPUT_NARROWED, "widened": rules.INPUT_WIDENED, "unclassified": rules.SCHEMA_UNCLASSIFIED}
# These look at all that lies below their place, so one hidden value is enough to mislead them.
_DEEP_KEYWORDS = ("contains", "enum", "maxContains", "minContains", "not", "oneOf", "uniqueItems")


@dataclass
class _Hits:
    """The calls that one change hits, with the shortest as the example."""

    calls: int = 0
    smallest: tuple[int, bytes] | None = None
    example: str = ""
    message: str = ""

    def add(self, arguments: Any, message: str = "") -> None:
        self.calls += 1
        text = codec.dumps(arguments, sort=True)
        if self.smallest is None or (len(text), text) < self.smallest:
            self.smallest, self.example, self.message = (len(text), text), codec.readable(arguments), message


class _Side:
    """One version's schema, as its server applies it: with defaults filled in."""

    def __init__(self, schema: Any) -> None:
        self._schema = schema

    @cached_property
    def checker(self) -> "Checker":
        from upcanary.schemas.validation import checker_for

        return checker_for(self._schema)

    @cached_property
    def _document(self) -> Document:
        return Document(self._schema)

    def misfits(self, arguments: Any, hidden: Sequence[JsonPath]) -> list["Misfit"]:
        blanks = set(map(tuple, hidden))
        above_blanks = {path[:length] for path in blanks for length in range(len(path))}

        def excused(misfit: "Misfit") -> bool:
            where = misfit.where
            if where in blanks:
                return misfit.keyword != "type"
            return (
                any(where[:length] in blanks for length in range(len(where)))
                or (where in above_blanks and misfit.keyword in _DEEP_KEYWORDS)
                or (misfit.keyword == "required" and self._has_default(arguments, _place(misfit)))
            )

        return self.checker.misfits(arguments, excused)

    def _has_default(self, value: Any, place: JsonPath) -> bool:
        document = self._document
        options: list[Schemas] = [(document.root,)]
        for step in place:
            forms = dict.fromkeys(form for schemas in options for form in document.forms(schemas))
            if isinstance(step, int):
                arrays = [form for form in forms if form.type == "array"]
                options = [form.prefix[step] if step < len(form.prefix) else form.rest for form in arrays]
                value = value[step]
            else:
                objects = [form for form in forms if form.type == "object"]
                meant = [form for form in objects if len(objects) == 1 or fits_tags(value, document.tags(form))]
                options = [form.properties.get(step, form.rest) for form in meant]
                value = value.get(step, {})
        return any(map(document.default, options))


def _place(misfit: "Misfit") -> JsonPath:
    return misfit.where if misfit.key is None else (*misfit.where, misfit.key)


class InputChange:
    """The change to the input schema of one tool or prompt. Raises LimitExceeded for a schema out of bounds."""

    def __init__(self, subject: str, old_schema: Any, new_schema: Any) -> None:
        self.rejected = 0  # the calls seen that no longer fit
        self._subject = subject
        self._schemas = (old_schema, new_schema)
        self._sides = _Side(old_schema), _Side(new_schema)
        self._seen = 0
        self._changes: dict[tuple[str, str], list[Change]] = {}
        self._comparison = comparison_of(old_schema, new_schema)
        for change in self._comparison.changes:
            self._changes.setdefault((change.kind, change.path), []).append(change)
        self._narrowings = {path: _Hits() for kind, path in self._changes if kind == "narrowed"}
        self._rejections: dict[str, _Hits] = {}
        was, now = map(defaults_of, self._schemas)
        self._moved_defaults = {name: _Hits() for name in was.keys() & now.keys() if was[name] != now[name]}

    def see(self, arguments: Any, hidden: Sequence[JsonPath] = ()) -> None:
        """Takes one distinct successful call. Of the values at `hidden`, only presence and type are judged."""
        self._seen += 1
        arguments = {} if arguments is None else arguments
        for name, hits in self._moved_defaults.items():
            if name not in arguments:
                hits.add(arguments)
        old, new = self._sides
        now = new.misfits(arguments, hidden)
        before = {(_place(found), found.keyword) for found in old.misfits(arguments, hidden)} if now else set()
        fresh = [found for found in now if (_place(found), found.keyword) not in before]
        hit, explained = self._narrowings_hit(arguments, set(map(_place, fresh)))
        for path in hit:
            self._narrowings[path].add(arguments)
        was_valid = fresh and not before and not old.checker.problem
        rejections: dict[str, list[str]] = {}
        for found in fresh if was_valid else ():
            if _place(found) not in explained:
                path = ".".join(filter(None, (found.path, found.key)))
                rejections.setdefault(path, []).append(f"{found.path or 'the input'} {found.text}")
        for path, messages in rejections.items():
            self._rejections.setdefault(path, _Hits()).add(arguments, min(messages))
        self.rejected += bool(hit or rejections)

    def _narrowings_hit(self, arguments: Any, misfits: set[JsonPath]) -> tuple[set[str], set[JsonPath]]:
        """The paths of the narrowings that hit a call, and the misfits that they account for."""
        below: dict[JsonPath, set[JsonPath]] = {}
        for place in misfits:
            for length in range(len(place) + 1):
                below.setdefault(place[:length], set()).add(place)
        hit, explained = set(), set()
        for found in self._comparison.occurrences(arguments):
            own = misfits & {found.where} if found.reach == "place" else below.get(found.where, set())
            if own or (found.reach == "presence" and found.present):
                hit.add(found.path)
                explained |= own
        return hit, explained

    def findings(self) -> list[Finding]:
        problem = self._sides[1].checker.problem if self._seen else ""
        found = [self._finding(changes, bool(problem)) for changes in self._changes.values()]
        state = digest(self._schemas)
        for path, hits in sorted(self._rejections.items()):
            message = f"arguments that fitted no longer do: {hits.message}{self._affected(hits.calls)}"
            details: dict[str, Any] = {"path": path, "state": state, "calls": hits.calls, "example": hits.example}
            found.append(rules.ARGUMENTS_REJECTED.finding(self._subject, message, **details))
        if problem and (found or not self._sides[0].checker.problem):
            message = f"your calls could not be checked against the new schema: {problem}"
            found.append(rules.SCHEMA_UNCLASSIFIED.finding(self._subject, message, state=state))
        respelled = "the input schema is written differently and means the same"
        return found or [rules.SCHEMA_RESPELLED.finding(self._subject, respelled, state=state)]

    def _finding(self, changes: list[Change], unchecked: bool) -> Finding:
        kind, path = changes[0].kind, changes[0].path
        message = first_of(list(dict.fromkeys(change.message for change in changes)))
        hits = self._narrowings[path] if kind == "narrowed" else self._moved_defaults.get(path, _Hits())
        calls = hits.calls
        if kind == "narrowed" and unchecked:
            # A count of none would let --only-used pass what nobody has checked.
            calls, message = self._seen, f"{message}; any of your calls may be affected"
        elif kind == "narrowed" or calls:
            message += self._affected(calls)
        state = sorted(digest(change.state) for change in changes)
        return _RULES[kind].finding(self._subject, message, path=path, state=state, calls=calls, example=hits.example)

    def _affected(self, calls: int) -> str:
        if self._seen == 0:
            return ""
        if self._seen == 1:
            return f"; your 1 call is {'affected' if calls else 'not affected'}"
        return f"; {calls or 'none'} of your {self._seen} calls {'are' if calls > 1 else 'is'} affected"
