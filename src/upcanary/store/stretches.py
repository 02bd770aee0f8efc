"""Sums up a stretch of a trace as a row of numbers for each call. A row holds no text and no value."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from upcanary.answers.reading import AnswerReader
from upcanary.model.call_groups import call_id
from upcanary.model.servers import Opening
from upcanary.store.call_traits import Traits
from upcanary.store.traces import calls_at, calls_in
from upcanary.support.json_values import JsonObject

# The cells of a row. RANK is the time in microseconds, plus WORKED for a call that did not fail.
WIDTH = 6
ID, RANK, OFFSET, LENGTH, TREATMENT, FORM = range(WIDTH)
WORKED = 1 << 62

STRETCH_BYTES = 4_000_000  # and the rest of the last line
_CHUNK_BYTES = 1 << 18  # fits the processor's cache
_ANY_OPENING = Opening("", {}, {})


def microseconds(at: float) -> int:
    return int(at * 1e6)


@dataclass
class Stretch:
    start: int
    end: int
    checksum: int = 0
    lines: int = 0
    damaged_lines: list[int] = field(default_factory=list)  # counted from its own first line
    cells: "array[int]" = field(default_factory=lambda: array("Q"))

    def is_still_in(self, file: BinaryIO, size: int) -> bool:
        """By its bytes, since an edit can keep a file's size and times. A line that was not whole may have grown."""
        file.seek(self.start)
        checksum, chunk = 0, b""
        for start in range(self.start, self.end, _CHUNK_BYTES):
            checksum = crc32(chunk := file.read(min(_CHUNK_BYTES, self.end - start)), checksum)
        return checksum == self.checksum and (self.end == size or (self.end < size and chunk.endswith(b"\n")))


def cut(file: BinaryIO, start: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and the end of each stretch in the rest of a file."""
    while start < size:
        end = size
        if start + STRETCH_BYTES < size:
            end = min(size, file.seek(start + STRETCH_BYTES) + len(file.readline()))
        yield start, end
        start = end


def scan(tools: Mapping[str, JsonObject], with_forms: bool, places: Sequence[tuple[Path, int, int]]) -> list[Stretch]:
    """The stretch at each place. A form costs most, and is left at 0 for a call that a later stretch repeats."""
    reader, traits, stretches, formed = AnswerReader({}), Traits(tools), [], set[int]()
    for path, start, end in reversed(places):
        with path.open("rb") as file:
            file.seek(start)
            data = file.read(end - start)
        lines, damaged, cells = BytesIO(data).readlines(), set[int](), list[int]()
        for offset, length, observed in calls_in(lines, _ANY_OPENING, reader, damaged):
            number, rank, form = call_id(observed.call.key), microseconds(observed.call.at), 0
            if not observed.answer.failed:
                rank |= WORKED
                if with_forms and number not in formed:
                    formed.add(number)
                    form = traits.form(observed)
            cells += number, rank, start + offset, length, traits.treatment(observed), form
        stretches.append(Stretch(start, end, crc32(data), len(lines), sorted(damaged), array("Q", cells)))
    return stretches[::-1]


def find_forms(tools: Mapping[str, JsonObject], places: Sequence[tuple[Path, Sequence[int]]]) -> list["array[int]"]:
    """The forms of the calls at these offsets of each file."""
    reader, form = AnswerReader({}), Traits(tools).form
    return [array("Q", map(form, calls_at(path, offsets, _ANY_OPENING, reader))) for path, offsets in places]
