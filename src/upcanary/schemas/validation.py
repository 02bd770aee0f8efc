"""Checks values against a schema as it is written. Formats are not asserted, and nothing is fetched."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs

from upcanary.schemas.bundle import Bundle, Unusable, plain
from upcanary.schemas.constraints import bound_text
from upcanary.schemas.keywords import SIZE_KEYWORDS, type_of
from upcanary.schemas.paths import Items, Others, display
from upcanary.schemas.references import too_deep
from upcanary.support import codec, limits
from upcanary.support.caching import cached_by_content
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonPath

MAX_MISFITS = 1_000

# Keywords that say the same thing in another spelling go by one name.
_SYNONYMS = {
    "const": "enum",
    "exclusiveMinimum": "minimum",
    "exclusiveMaximum": "maximum",
    "unevaluatedProperties": "additionalProperties",
}
_SIZED = {keyword: kind for kind, keywords in SIZE_KEYWORDS.items() for keyword in keywords}
_DATA_KEY = Others(frozenset())
_WRONG_BRANCH = ("type", "not", "falseSchema")
_TEXTS = {
    "enum": "is not one of the allowed values",
    "falseSchema": "is not allowed",
    "oneOf": "fits more than one branch of oneOf",
    "propertyNames": "has a key that is not allowed",
    "uniqueItems": "must have unique items",
}


@dataclass(frozen=True)
class Misfit:
    where: JsonPath  # of the value; for a missing or extra key, of its object
    path: str  # with [] for an index, and * for a key that the schema does not declare, which is data
    keyword: str
    text: str  # follows the name of the place
    key: str | None = None  # the missing or extra one

    @property
    def message(self) -> str:
        return f"{self.path or 'the value'} {self.text}"

    @property
    def signature(self) -> str:
        return codec.dumps([self.path, self.keyword, self.key]).decode()


Excuse = Callable[[Misfit], bool]


class Checker:
    """Checks values against one schema. Raises LimitExceeded, here or when checking, if that is too much work."""

    def __init__(self, schema: Any) -> None:
        self.problem, self.has_foreign_pattern = "", False
        try:
            self._bundle = Bundle(True if schema is None else schema)
            self._validator = jsonschema_rs.Draft202012Validator(
                self._bundle.schema,
                validate_formats=False,
                offline=True,
                pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=limits.REGEX_STEPS),
            )
        except (Unusable, ValueError, jsonschema_rs.ReferencingError) as error:
            self.problem = codec.brief(str(error).partition("\n")[0])
            self.has_foreign_pattern = isinstance(error, jsonschema_rs.ValidationError) and error.kind.name == "format"

    def misfits(self, value: Any, excused: Excuse = lambda misfit: False) -> list[Misfit]:
        """A branch of a union counts as fitting if all its misfits are excused."""
        if self.problem:
            return []
        self._bundle.check_cost(value)
        try:
            return self._misfits(value, excused)
        except ValueError:
            return self._misfits(plain(value), excused)

    def _misfits(self, value: Any, excused: Excuse) -> list[Misfit]:
        if self._validator.is_valid(value):
            return []
        try:
            try:
                self._validator.validate(value)
            except jsonschema_rs.ValidationError as first:
                self._flattened([first], excused)  # refuses a runaway pattern before it runs on every other string
            return self._flattened(self._validator.iter_errors(value), excused)
        except RecursionError:
            raise too_deep() from None

    def _flattened(self, errors: Iterable[jsonschema_rs.ValidationError], excused: Excuse) -> list[Misfit]:
        every = (misfit for error in errors for misfit in self._read(error, excused) if not excused(misfit))
        found = dict.fromkeys(islice(every, MAX_MISFITS))
        # What else is wrong with a value of the wrong type depends on how the schema is spelled.
        mistyped = {misfit.where for misfit in found if misfit.keyword == "type"}
        return [misfit for misfit in found if misfit.keyword == "type" or misfit.where not in mistyped]

    def _read(self, error: jsonschema_rs.ValidationError, excused: Excuse) -> Iterator[Misfit]:
        name, details = error.kind.name, error.kind.as_dict()
        keyword, where = _SYNONYMS.get(name, name), tuple(error.instance_path)
        path = display(
            Items() if isinstance(step, int) else step if step in self._bundle.names else _DATA_KEY for step in where
        )
        if keyword in ("anyOf", "oneOf") and all(details["context"]):
            branches = [self._flattened(branch, excused) for branch in details["context"]]
            yield from _nearest(branches, Misfit(where, path, "type", f"must not be {type_of(error.instance)}"))
        elif keyword == "required":
            key = details["property"]
            yield Misfit(where, path, keyword, f"lacks the required key {codec.brief(key, 60)}", key)
        elif keyword == "additionalProperties":
            for key in details["unexpected"]:
                yield Misfit(where, path, keyword, f"has the undeclared key {codec.brief(key, 60)}", key)
        elif keyword == "pattern" and "error" in details:
            raise LimitExceeded(f"a schema's pattern needs more than {limits.REGEX_STEPS:,} steps")
        elif keyword == "pattern":
            written = self._bundle.written_patterns.get(details["pattern"], details["pattern"])
            yield Misfit(where, path, keyword, f"must match {codec.brief(written, 60)}")
        else:
            yield Misfit(where, path, keyword, _text(name, details, error.instance))


checker_for = cached_by_content(Checker)


def _text(name: str, details: dict[str, Any], value: Any) -> str:
    keyword = _SYNONYMS.get(name, name)
    if keyword == "type":
        return f"must be {' or '.join(details['types'])}, not {type_of(value)}"
    if keyword in _SIZED or keyword in ("minimum", "maximum"):
        bound = (details["limit"], name != keyword)
        return f"must {bound_text(_SIZED.get(keyword, 'number'), bound, 1 if keyword.startswith('min') else -1)}"
    return _TEXTS.get(keyword, f"does not satisfy {keyword}")


def _nearest(branches: list[list[Misfit]], mistyped: Misfit) -> list[Misfit]:
    """The misfits of the branch that the value was meant for, so that `X | null` fails just as `X` does."""
    where = mistyped.where
    of_its_type = [
        branch for branch in branches if not any(v.where == where and v.keyword in _WRONG_BRANCH for v in branch)
    ]

    def distance(branch: list[Misfit]) -> tuple[int, int, list[str]]:
        wrong_tags = sum(v.keyword == "enum" and len(v.where) <= len(where) + 1 for v in branch)
        return wrong_tags, len(branch), sorted(misfit.signature for misfit in branch)

    return min(of_its_type, key=distance, default=[mistyped])
