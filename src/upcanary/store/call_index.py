"""Finds the recording to use for each distinct call of a release, and reads only the lines that are asked for."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress

from upcanary.answers.reading import AnswerReader
from upcanary.model.call_groups import Group, call_id
from upcanary.model.calls import Call, Outcome
from upcanary.store.call_table import CallTable
from upcanary.store.stretches import ID, OFFSET, RANK, TREATMENT, WORKED
from upcanary.store.traces import Trace, calls_at
from upcanary.support.json_values import JsonObject


def _alike(rows: Iterable[int], column: Sequence[int]) -> Iterable[list[int]]:
    alike = defaultdict[int, list[int]](list)
    for row in rows:
        alike[column[row]].append(row)
    return alike.values()


class CallIndex:
    """For each distinct call its newest success, else its newest failure."""

    def __init__(self, runs: Sequence[Trace], tools: Mapping[str, JsonObject], *, to_sample: bool = False) -> None:
        self.table, self._reader = CallTable(runs, tools, to_sample), AnswerReader(tools)
        self._ids, self._ranks = ids, ranks = self.table.column(ID), self.table.column(RANK)
        ranked = sorted(range(len(ids)), key=ranks.__getitem__)  # the failures, then the successes
        failures = ranked[: bisect_left(ranked, WORKED, key=ranks.__getitem__)]
        self._best = dict(zip(map(ids.__getitem__, ranked), ranked, strict=True))
        self._last_failure = {ids[row]: row for row in failures}
        # The row of each success that a failure followed, with the row of that failure.
        self._later_failures = {
            best: row
            for key, row in self._last_failure.items()
            if ranks[best := self._best[key]] >= WORKED and (ranks[row] | WORKED, row) > (ranks[best], best)
        }

    def has_success(self, call: Call) -> bool:
        row = self._best.get(call_id(call.key))
        return row is not None and self._ranks[row] >= WORKED

    def has_failure(self, call: Call) -> bool:
        return call_id(call.key) in self._last_failure

    def needed_rows(self) -> set[int]:
        """Those of the recordings that a replay depends on."""
        return {*self._best.values(), *self._later_failures.values()}

    def rows_of(self, wanted: Callable[[Call], bool]) -> list[int]:
        """Repeats too. `wanted` is asked about one call of each treatment."""
        treatments = self.table.column(TREATMENT)
        examples = sorted(dict(zip(treatments, range(len(treatments)), strict=True)).values())
        chosen = {treatments[row] for row, each in zip(examples, self.at(examples), strict=True) if wanted(each.call)}
        return list(compress(range(len(treatments)), map(chosen.__contains__, treatments))) if chosen else []

    def at(self, rows: Iterable[int]) -> Iterator[Outcome]:
        for run, offsets in self.table.values(rows, OFFSET):
            yield from calls_at(run.path, offsets, run.opening, self._reader)

    def _references(self, rows: Sequence[int]) -> Iterator[Outcome]:
        for row, observed in zip(rows, self.at(rows), strict=True):
            observed.doubt = "failed-too" if row in self._later_failures else ""
            yield observed

    def __iter__(self) -> Iterator[Outcome]:
        return self._references(sorted(self._best.values()))

    def _read(self, ids: Sequence[int]) -> Iterator[Outcome]:
        return self._references(sorted(map(self._best.__getitem__, ids)))

    def _groups(self, members: Iterable[list[int]]) -> Iterator[Group]:
        members = sorted(members)
        for rows, example in zip(members, self._references([rows[0] for rows in members]), strict=True):
            ids = array("Q", map(self._ids.__getitem__, rows))
            yield Group(example, ids, self._read) if len(ids) > 1 else Group.of(example)

    def groups(self, apart: Collection[bytes] = ()) -> Iterator[Group]:
        """The calls whose keys are `apart` are each alone."""
        alone = {self._best[key] for key in map(call_id, apart) if key in self._best}
        rest = (row for row in self._best.values() if row not in alone) if alone else self._best.values()
        return self._groups([*([row] for row in alone), *_alike(sorted(rest), self.table.column(TREATMENT))])

    def by_form(self, groups: Iterable[Group]) -> Iterator[Group]:
        """A group of one call passes through, wherever it is from."""
        members = []
        for group in groups:
            if len(group.ids) == 1:
                yield group
            else:
                members.append(list(map(self._best.__getitem__, group.ids)))
        if members:
            forms = self.table.forms(row for rows in members for row in rows)
            yield from self._groups(alike for rows in members for alike in _alike(rows, forms))
