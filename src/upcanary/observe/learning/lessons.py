"""Tells from one try of a call which fields the stub's answers lack, and which have the wrong type."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from upcanary.launch.sandbox.stub.answers import Endpoint
from upcanary.launch.sandbox.stub.shapes import ITEM, Field, Path, Shape, Type, guessed
from upcanary.observe.learning.issues import DEMANDED, Issue, issues_in

TESTED, USED, TRIED = 1, 2, DEMANDED + 1  # the evidence of a type test, of a use, and of a change that helped
_DEEPEST, _MOST_FIELDS, _MOST_ANCHORS = 10, 1500, 60
_KEY = r"(?!__)[A-Za-z_$@][\w$@.:-]{0,63}|\[\]"
_KEY_ERROR = r"(?m)(?:^|: |KeyError\()'([\w-]{1,64})'\)?$"
_USES: dict[str, Type] = {"list": "list", "object": "object", "number": "number"}
_ALSO_FIELDS = ("values", "entries", "keys")  # as methods of a list they are rare


class Place(NamedTuple):
    endpoint: Endpoint
    path: Path


@dataclass(frozen=True)
class Attempt:
    """What came of one call, or one start."""

    rank: int  # from STUCK to GIVES_DATA
    said: str  # the error, if it failed
    endpoints: Sequence[Endpoint]  # those that it asked, without the user's own
    reads: Sequence[tuple[Place, str]]  # in order, each with its use

    @property
    def places(self) -> list[Place]:
        return list(dict.fromkeys(place for place, _ in self.reads))


STUCK, FAILS, LOOPS, IS_EMPTY, GIVES_DATA = range(5)  # how far a call gets. It is stuck if it hangs or kills the server


def grown(shapes: Mapping[Endpoint, Shape], attempt: Attempt, private: Collection[str]) -> dict[Endpoint, Shape]:
    """The shapes that change. No key is one of the `private` values."""
    changed = {endpoint: dict(shapes.get(endpoint, {})) for endpoint in attempt.endpoints}
    lessons = [*_from_reads(attempt), *_from_error(changed, attempt)]
    for (endpoint, path), field in lessons:
        if len(path) <= _DEEPEST and all(re.fullmatch(_KEY, step) and step not in private for step in path):
            _put(changed[endpoint], path, field)
    if all(shape == shapes.get(endpoint, {}) for endpoint, shape in changed.items()):
        for endpoint, shape in changed.items():
            if attempt.rank in (FAILS, IS_EMPTY) or (attempt.rank == GIVES_DATA and endpoint.method == "GET"):
                _fill_empty_objects(shape)
    return {endpoint: shape for endpoint, shape in changed.items() if shape != shapes.get(endpoint, {})}


def _put(shape: dict[Path, Field], path: Path, field: Field | None) -> None:
    if len(shape) >= _MOST_FIELDS and path not in shape:
        return
    if path:
        is_demanded = field is not None and field.evidence == DEMANDED
        holder: Type = "list" if path[-1] == ITEM else "object"
        if (above := shape.get(path[:-1])) is None or above.type != holder:
            _put(shape, path[:-1], Field(holder, DEMANDED if is_demanded else USED))
    known = shape.get(path)
    if field is None:
        if path and not known:
            shape[path] = guessed(path)
    elif not known or field.evidence > known.evidence:
        # A string may as well be the URL or the date that its name suggests.
        keeps_form = field.type == "text" and path and guessed(path).type != "number"
        shape[path] = field._replace(type=guessed(path).type) if keeps_form else field
    elif field.evidence == known.evidence == DEMANDED and _narrows(field, known):
        shape[path] = field


def _narrows(field: Field, known: Field) -> bool:
    """Two validators that contradict each other must not take turns."""
    if field.type == known.type:
        return bool(field.most and not known.most)
    is_string = known.type in ("text", "time", "url", "host", "email")
    return field.type in ("choice", "absent") or (is_string and field.type in ("date", "time", "url", "email", "uuid"))


def _fill_empty_objects(shape: dict[Path, Field]) -> None:
    """A server that only passes an object on, or takes an empty one for none, reads none of its keys."""
    holders = {path[:-1] for path in shape if path}
    for path, field in ({(): Field("object")} | shape).items():
        if field.type == "object" and path not in holders:
            shape.update({(*path, key): Field("text") for key in ("id", "name")})


def _from_reads(attempt: Attempt) -> Iterator[tuple[Place, Field | None]]:
    with_keys = {Place(endpoint, path[:-1]) for (endpoint, path), use in attempt.reads if path and "method" not in use}
    tests: dict[Place, set[str]] = defaultdict(set)
    for place, use in attempt.reads:
        holder = Place(place.endpoint, place.path[:-1])
        if use.endswith("?"):
            tests[place].add(use[:-1])
        elif use.endswith("method") and place.path and holder not in with_keys and place.path[-1] not in _ALSO_FIELDS:
            yield holder, Field("list" if use == "method" else "number", USED)
        elif use == "list" and place in with_keys:
            continue
        else:
            yield place, Field(_USES[use], USED) if use in _USES else None
    for place, tested in tests.items():
        # Code that tests for several types, or at every depth, takes anything.
        is_telling = len(tested) == 1 and place not in with_keys and (place.path[-1:], tested) != ((ITEM,), {"list"})
        if is_telling and (kind := _USES.get(min(tested))):
            yield place, Field(kind, TESTED)


def _from_error(shapes: Mapping[Endpoint, Shape], attempt: Attempt) -> Iterator[tuple[Place, Field | None]]:
    issues = issues_in(attempt.said)
    if not issues and not attempt.reads:  # no hook could be loaded
        issues = [Issue((key,), None) for key in re.findall(_KEY_ERROR, attempt.said)[-1:]]
    if issues and attempt.endpoints:
        endpoint, above = _validated(shapes, attempt, issues)
        yield from ((Place(endpoint, above + issue.path), issue.field) for issue in issues)


def _validated(shapes: Mapping[Endpoint, Shape], attempt: Attempt, issues: Sequence[Issue]) -> Place:
    """The part of an answer that a validator was given: where the paths of its issues fit best.

    zod's own reads are seen, and Pydantic's are not. It was likeliest given the last thing that was read.
    """
    places = attempt.places or [Place(attempt.endpoints[-1], ())]
    read = set(places)
    candidates = [Place(endpoint, (*path, ITEM)) for endpoint, path in places if _is_list(shapes[endpoint], path)]
    order = {place: position for position, place in enumerate(places)}
    holders = {Place(endpoint, path[:-1]) for endpoint, path in places}
    candidates += [*(place for place in places if place in holders)][:_MOST_ANCHORS] + places[-_MOST_ANCHORS:]

    def fit(place: Place) -> tuple[int, ...]:
        endpoint, above = place
        shape = shapes[endpoint]
        paths = [above + issue.path for issue in issues if issue.path and not _is_met(shape, above, issue)]
        seen = sum(Place(endpoint, path) in read for path in paths)
        held = sum(_can_hold(shape, path) for path in paths)
        position = order.get(place, order.get(Place(endpoint, above[:-1]), 0))
        return seen, held, -len(above) if seen else 0, position

    return max(candidates, key=fit)


def _is_list(shape: Shape, path: Path) -> bool:
    return path in shape and shape[path].type == "list"


def _is_met(shape: Shape, above: Path, issue: Issue) -> bool:
    known = shape.get(above + issue.path)
    return known is not None and (issue.field is None or (issue.field.type == known.type and not issue.field.most))


def _can_hold(shape: Shape, path: Path) -> bool:
    holder = shape.get(path[:-1], Field("text" if path[:-1] else "object"))
    return holder.type == ("list" if path[-1] == ITEM else "object")
