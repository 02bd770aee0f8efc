"""The signed hash chain of receipts. Nothing else knows the form of its lines.

Each line has its number and the hash of the line before it, and is signed together with the server's name. So a line
can be told genuine on its own, and a genuine line vouches for all that it links back to.
"""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import BinaryIO

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from upcanary.support import codec
from upcanary.support.errors import Problem
from upcanary.support.json_values import JsonObject

_LONGEST_LINE = 1024
_START = b'{"n":'
_LINE = re.compile(rb'(\{"n":(\d{1,15}),[^{}]*,"prev":"([0-9a-f]{64})"),"sig":"([0-9a-f]{128})"\}')


class Broken(Problem):
    exit_code = 1

    def __init__(self, entry: int, what: str) -> None:
        super().__init__(f"entry {entry} {what}")
        self.entry = entry


class Torn(Broken):
    """The file ends in the middle of a line, as after a crash. All before that line is intact."""

    def __init__(self, entry: int, fragment: bytes) -> None:
        super().__init__(entry, "is cut short, as after a crash. The entries before it are intact")
        self.fragment = fragment


@dataclass(frozen=True)
class End:
    """Where a chain stands."""

    entries: int = 0
    head: str = "0" * 64

    def after(self, line: bytes) -> "End":
        return End(self.entries + 1, sha256(line).hexdigest())


def fingerprint(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()


def _message(name: str, start_of_line: bytes) -> bytes:
    return b"upcanary receipt\n" + name.encode(errors="surrogateescape") + b"\n" + start_of_line


def signed_line(key: Ed25519PrivateKey, name: str, end: End, entry: JsonObject) -> bytes:
    start = codec.dumps({"n": end.entries + 1} | entry | {"prev": end.head}).removesuffix(b"}")
    return b'%s,"sig":"%s"}' % (start, key.sign(_message(name, start)).hex().encode())


@dataclass(frozen=True)
class Chain:
    """An open file of receipts, with the name and the key that it must have been signed with."""

    file: BinaryIO
    name: str
    key: Ed25519PublicKey

    def lines(self) -> Iterator[bytes]:
        """From the start, without what git or an editor may add."""
        self.file.seek(0)
        if self.file.read(len(BOM_UTF8)) != BOM_UTF8:
            self.file.seek(0)
        for line in iter(partial(self.file.readline, _LONGEST_LINE), b""):
            if line.strip(b" \t\r\n"):
                yield line.rstrip(b"\r\n")

    def entries(self, end: End) -> Iterator[JsonObject]:
        """Only for a chain that was verified up to `end`."""
        return map(codec.loads, islice(self.lines(), end.entries))

    def last_bytes(self, most: int) -> bytes:
        self.file.seek(max(self.file.seek(0, os.SEEK_END) - most, 0))
        return self.file.read()

    def _number(self, line: bytes, *wanted: int) -> int | None:
        """The number of a genuine line. With `wanted`, no time is spent on the signatures of other numbers."""
        if not (found := _LINE.fullmatch(line)) or (wanted and int(found[2]) not in wanted):
            return None
        try:
            self.key.verify(bytes.fromhex(found[4].decode()), _message(self.name, found[1]))
        except InvalidSignature:
            return None
        return int(found[2])

    def _fault(self, place: int) -> Broken:
        """What happened at the first place that does not hold its entry."""
        rest = islice(self.lines(), place - 1, None)
        line = next(rest)
        number = self._number(line)
        if number is not None and number <= place:
            origin = f"is a copy of entry {number}" if number < place else "comes from another chain"
            return Broken(place, f"was added: it {origin}")
        later = {self._number(each, place, number or place) for each in rest}
        if place in later:
            is_swapped = number is not None and number not in later
            return Broken(place, f"was moved: entry {number} stands in its place" if is_swapped else "was added")
        if number is not None:
            return Broken(place, f"was removed: entry {number} stands in its place")
        is_a_start = line.startswith(_START[: len(line)]) and b"}" not in line
        if not later and is_a_start and self.last_bytes(len(line)) == line:
            return Torn(place, line)
        if place == 1 and _LINE.fullmatch(line) and not any(map(self._number, islice(self.lines(), 1, 3))):
            whose = "for another name" if fingerprint(self.key).encode() in line else "with another key"
            return Broken(place, f"was edited, or the whole chain was signed {whose}")
        return Broken(place, "was edited" if later else "was edited, or added at the end")

    def _linked(self, *, each_signature: bool) -> tuple[End, bytes, bool]:
        """How far the links hold, the last line that they reach, and whether that is the last of all."""
        end, last = End(), b""
        for line in self.lines():
            found = _LINE.fullmatch(line)
            if not found or found[3].decode() != end.head or (each_signature and not self._number(line)):
                return end, last, False
            end, last = end.after(line), line
        return end, last, True

    def verify(self) -> End:
        """Raises Broken for the first entry that is wrong."""
        end, last, is_whole = self._linked(each_signature=False)
        if last and not self._number(last):  # the forgery may reach back any distance
            end, last, is_whole = self._linked(each_signature=True)
        if not is_whole:
            raise self._fault(end.entries + 1)
        return end

    def check_reaches(self, head: str, end: End) -> None:
        """A head from before the last signing holds too, since the chain only grows."""
        if not any(sha256(line).hexdigest() == head for line in islice(self.lines(), end.entries)):
            raise Broken(end.entries + 1, "was removed, or the tail was signed anew: no entry has the given head")
