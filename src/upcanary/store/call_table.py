"""A row of numbers for every call of some runs. Rows come from the index file as far as it still fits the traces."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, groupby, takewhile
from pathlib import Path

from upcanary.store.index_file import IndexFile, drop_unused
from upcanary.store.stretches import FORM, OFFSET, WIDTH, Stretch, cut, find_forms, scan
from upcanary.store.traces import Trace
from upcanary.support.json_values import JsonObject
from upcanary.support.workers import spread

LEAST_INDEXED_BYTES = 1_000_000
# What takes about as long as starting a worker.
BYTES_A_START, FORMS_A_START = 10_000_000, 5_000
_LEAST_STARTS_FOR_FORMS = 2  # less may well fit into the samples whole


class CallTable:
    """Rows are numbered in the order of the runs and their lines. Damaged lines are noted on their run."""

    def __init__(self, runs: Sequence[Trace], tools: Mapping[str, JsonObject], to_sample: bool) -> None:
        """`to_sample` says that most forms will be needed, so that a large store is not read twice."""
        self._runs = runs = [run for run in runs if run.calls]
        self._tools = tools
        sizes = {run.path: run.path.stat().st_size for run in runs}
        is_large = runs and sum(sizes.values()) >= LEAST_INDEXED_BYTES
        self._file = IndexFile(runs[0].path, tools) if is_large else None
        if runs:
            drop_unused(runs[0].path.parent, None if is_large else runs[0].path)
        self._by_trace = self._file.read() if self._file else {}
        self._update(sizes, to_sample)
        self._stretches = [(run, stretch) for run in runs for stretch in self._by_trace[run.path.name]]
        self._first_rows = [0, *accumulate(len(stretch.cells) // WIDTH for _, stretch in self._stretches)]
        for run in runs:
            lines = 0
            for stretch in self._by_trace[run.path.name]:
                run.damaged_lines.update(lines + number for number in stretch.damaged_lines)
                lines += stretch.lines

    def _update(self, sizes: Mapping[Path, int], to_sample: bool) -> None:
        known, self._by_trace = self._by_trace, {}
        missing: list[tuple[Path, int, int]] = []
        for path, size in sizes.items():
            with path.open("rb") as file:
                own = list(takewhile(partial(Stretch.is_still_in, file=file, size=size), known.pop(path.name, ())))
                missing += ((path, *place) for place in cut(file, own[-1].end if own else 0, size))
            self._by_trace[path.name] = own
        costs = [(end - start) / BYTES_A_START for _, start, end in missing]
        scanned = spread(
            partial(scan, self._tools, to_sample and sum(costs) >= _LEAST_STARTS_FOR_FORMS), missing, costs
        )
        for (path, _, _), stretch in zip(missing, scanned, strict=True):
            self._by_trace[path.name].append(stretch)
        if self._file and (missing or known):
            self._file.write(self._by_trace)

    def __len__(self) -> int:
        return self._first_rows[-1]

    def column(self, cell: int) -> "array[int]":
        column = array("Q")
        for _, stretch in self._stretches:
            column += stretch.cells[cell::WIDTH]
        return column

    def rows_by_run(self) -> Iterator[tuple[Trace, range]]:
        first = 0
        for run in self._runs:
            rows = sum(len(stretch.cells) for stretch in self._by_trace[run.path.name]) // WIDTH
            yield run, range(first, first := first + rows)

    def _places(self, rows: Iterable[int]) -> Iterator[tuple[Trace, "array[int]", list[int]]]:
        """For each stretch that has some of these rows: its run, its cells, and where those rows start in them."""
        for after, own in groupby(rows, partial(bisect_right, self._first_rows)):
            (run, stretch), first = self._stretches[after - 1], self._first_rows[after - 1]
            yield run, stretch.cells, [(row - first) * WIDTH for row in own]

    def values(self, rows: Iterable[int], cell: int) -> Iterator[tuple[Trace, list[int]]]:
        """One cell of each row, in batches that are of one run."""
        return ((run, [cells[start + cell] for start in starts]) for run, cells, starts in self._places(rows))

    def forms(self, rows: Iterable[int]) -> "array[int]":
        """The column of forms, in which at least these rows have theirs."""
        column = self.column(FORM)
        if not (unknown := sorted(row for row in rows if not column[row])):
            return column
        jobs = [(run.path, array("Q", offsets)) for run, offsets in self.values(unknown, OFFSET)]
        found = spread(partial(find_forms, self._tools), jobs, [len(offsets) / FORMS_A_START for _, offsets in jobs])
        for (_, cells, starts), forms in zip(self._places(unknown), found, strict=True):
            for start, form in zip(starts, forms, strict=True):
                cells[start + FORM] = form
        if self._file:
            self._file.write(self._by_trace)
        return self.column(FORM)
