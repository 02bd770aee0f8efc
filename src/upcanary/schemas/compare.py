"""What a change to a schema means for the values that it accepts."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from upcanary.schemas.constraints import Difference, Kind, Reach, listed
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Schemas, value_key
from upcanary.schemas.keywords import assertions, ignores_ref_siblings
from upcanary.schemas.pairing import Pairing, SchemaPair
from upcanary.schemas.paths import ABSENT, Steps, Variant, display, select
from upcanary.schemas.references import too_deep
from upcanary.support import limits
from upcanary.support.caching import cached_by_content
from upcanary.support.json_values import JsonPath

_GRAVITY = {"widened": 1, "unclassified": 2, "narrowed": 3}
_OBJECT = {"type": "object"}
# A shared definition can be reached in exponentially many ways. Its changes are reported at the nearest few.
_PLACES_PER_DEFINITION = 10


@dataclass(frozen=True)
class Change:
    kind: Kind
    path: str
    message: str
    state: Any


@dataclass(frozen=True)
class Occurrence:
    """A place in a value that a narrowing is about."""

    path: str  # of the change
    reach: Reach
    where: JsonPath
    present: bool


def compare(old: Any, new: Any, *, output: bool = False) -> list[Change]:
    """The changes, gravest first. There are none if the schema was merely respelled."""
    return comparison_of(old, new, output=output).changes


class Comparison:
    def __init__(self, old: Any, new: Any, *, output: bool = False) -> None:
        old, new = (True if schema is None else schema for schema in (old, new))
        roots = [(schema,) if output else _as_object(schema) for schema in (old, new)]
        self._root = Pairing(Document(old), Document(new)).graph(*roots)
        self._gravity = _gravities(self._root)
        self._paths: dict[Difference, list[str]] = {}  # where each narrowing is reported, nearest first
        states: dict[tuple[Kind, str, str], list[Any]] = {}
        for steps, keys, difference in self._reachable():
            path = display(steps)
            message = _message(steps, keys, difference, output)
            states.setdefault((difference.kind, path, message), []).append([_conditions(steps), difference.state])
            if difference.kind == "narrowed":
                self._paths.setdefault(difference, []).append(path)
        order = sorted(states, key=lambda key: (-_GRAVITY[key[0]], key))
        self.changes = [Change(*key, sorted(states[key], key=value_key)) for key in order]
        if (
            states
            and not output
            and (old is True or (isinstance(old, dict) and not assertions(old, ignores_ref_siblings(old))))
        ):
            message = "the old schema declared nothing, so the new one cannot be compared with it"
            state = [[change.path, change.state] for change in self.changes]
            self.changes, self._paths = [Change("unclassified", "", message, state)], {}

    def occurrences(self, value: Any) -> Iterator[Occurrence]:
        """Deep in a recursive value, a narrowing counts under the nearest path at which it is reported."""
        seen: set[tuple[SchemaPair, JsonPath]] = set()
        pending: list[tuple[SchemaPair, Steps, JsonPath, Any]] = [(self._root, (), (), value)]
        while pending:
            pair, steps, where, value = pending.pop()
            if value is ABSENT or (pair, where) in seen or self._gravity[pair] < _GRAVITY["narrowed"]:
                continue
            seen.add((pair, where))
            for difference in filter(self._paths.__contains__, pair.differences):
                paths, path = self._paths[difference], display(steps + difference.steps)
                for below, found in select(value, difference.steps):
                    reported = path if path in paths else paths[0]
                    yield Occurrence(reported, difference.reach, where + below, found is not ABSENT)
            for more, child in self._children(pair):
                pending += [(child, steps + more, where + below, found) for below, found in select(value, more)]

    def _children(self, pair: SchemaPair) -> list[tuple[Steps, SchemaPair]]:
        return [min(pair.children, key=lambda child: self._gravity[child[1]])] if pair.choice else pair.children

    def _reachable(self) -> Iterator[tuple[Steps, bool, Difference]]:
        visits: Counter[SchemaPair] = Counter()
        pending: deque[tuple[SchemaPair, Steps, tuple[SchemaPair, ...]]] = deque([(self._root, (), ())])
        while pending:
            pair, steps, above = pending.popleft()
            if len(steps) > limits.NESTING:
                raise too_deep()
            for difference in pair.differences:
                yield steps + difference.steps, any(parent.keys for parent in above), difference
            above = (*above, pair)
            for more, child in self._children(pair):
                if self._gravity[child] and visits[child] < _PLACES_PER_DEFINITION and child not in above:
                    visits[child] += 1
                    pending.append((child, steps + more, above))


# Tools often share a schema, and each client's listing is compared on its own.
comparison_of = cached_by_content(Comparison)


def _as_object(schema: Any) -> Schemas:
    """Arguments are an object, whether or not their schema says so."""
    return (schema,) if isinstance(schema, dict) and schema.get("type") == "object" else (_OBJECT, schema)


def _gravities(root: SchemaPair) -> dict[SchemaPair, int]:
    """The gravest change at or below each pair. Values only ever rise, so recursion settles."""
    parents: dict[SchemaPair, list[SchemaPair]] = {root: []}
    pairs = [root]
    for pair in pairs:
        for _, child in pair.children:
            if child not in parents:
                pairs.append(child)
            parents.setdefault(child, []).append(pair)
    gravity = {pair: max((_GRAVITY[found.kind] for found in pair.differences), default=0) for pair in pairs}
    risen = [pair for pair in pairs if gravity[pair]]
    while risen:
        pair = risen.pop()
        for parent in parents[pair]:
            level = min(gravity[option] for _, option in parent.children) if parent.choice else gravity[pair]
            if level > gravity[parent]:
                gravity[parent] = level
                risen.append(parent)
    return gravity


def _conditions(steps: Steps) -> list[str]:
    """What tells the branches on this path from their siblings."""
    tags = [tag for step in steps if isinstance(step, Variant) for tag in step.tags.items()]
    return [f"{name} is {listed(values.values())}" for name, values in tags if len(values) == 1]


def _message(steps: Steps, keys: bool, difference: Difference, output: bool) -> str:
    subject = display(steps) or ("the result" if output else "the input")
    if keys:
        subject = f"a key of {subject}"
    elif difference.reach == "presence":
        subject = f"{'field' if output else 'parameter'} {subject}"
    conditions = " and ".join(_conditions(steps[:-1] if difference.reach == "below" else steps))
    return (f"where {conditions}, " if conditions else "") + f"{subject} {difference.text}"
