"""Hides the copies: real paths become the copies' on the way to a server, and real again on the way back."""

import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from upcanary.launch.copy_plan import CopyPlan
from upcanary.support import limits
from upcanary.wire.peer import Peer

_SEPARATOR = r"(?:\\*/|\\+|%2[Ff]|%5[Cc])"  # also as JSON within JSON and URLs spell it
_LONGEST_PATH = 4096


class PathMap:
    """`spellings` are other names of the copied paths, by way of links."""

    def __init__(self, plan: CopyPlan, spellings: Iterable[Path], scratch: Path) -> None:
        self._plan, self._scratch = plan, scratch
        self._copies: dict[str, str] = {}
        for path in {*plan.roots, *spellings}:
            for spell in (str, Path.as_posix, Path.as_uri):
                self._copies[spell(path)] = spell(self.copy_of(path))
        names = "|".join(map(re.escape, sorted(self._copies, key=len, reverse=True)))
        self._real = re.compile(rf"(?:(?<![\w./\\~-])|(?<=://)|(?<=:///))(?:{names})(?=[/\\\"'`,;:?#)\s]|$)")
        first, *rest = (f"(?:{_spellings(part)})" for part in str(scratch).split(os.sep))
        drive = rf"{_SEPARATOR}(\w)" if sys.platform == "win32" else rf"((?={_SEPARATOR}[^\"]))?"
        self._copied = re.compile(os.fsencode(_SEPARATOR.join([first, *rest]) + drive))

    def copy_of(self, path: Path) -> Path:
        return self._scratch.joinpath(re.sub(r"\W", "", path.drive), *path.parts[1:])

    def inward(self, text: str) -> str:
        if (mapped := self._real.sub(lambda found: self._copies[found[0]], text)) != text:
            return mapped
        if self._may_be_a_path(text) and self._plan.covers(path := self._plan.line.around.locate(text)):
            return str(self.copy_of(path))
        return text

    def outward(self, data: bytes) -> bytes:
        if self._scratch.name.encode() not in data:
            return data
        if sys.platform == "win32":
            return self._copied.sub(rb"\1:", data)
        return self._copied.sub(lambda found: b"/" if found[1] is None else b"", data)

    def _may_be_a_path(self, text: str) -> bool:
        """A relative one needs no mapping if the server starts among the copies."""
        if not text or len(text) > _LONGEST_PATH or "\n" in text:
            return False
        if os.path.isabs(text) or text.startswith("~"):
            return True
        if self._plan.moves_directory:
            return False
        first = self._plan.line.around.cwd / re.split(r"[/\\]", text)[0]
        return first in self._plan.roots or (os.path.exists(first) and not text.isidentifier())


def _spellings(name: str) -> str:
    return "|".join(map(re.escape, {name, quote(os.fsencode(name)), json.dumps(name)[1:-1]}))


class MappedPeer:
    """A server that works on copies, and seems to work on the real files. Paths are mapped in whole lines."""

    def __init__(self, peer: Peer, paths: PathMap) -> None:
        self._peer, self._paths = peer, paths
        self._unsent, self._unread = b"", bytearray()
        self._has_ended = False

    def write(self, data: bytes) -> None:
        *lines, self._unsent = (self._unsent + data).split(b"\n")
        self._peer.write(b"".join(self._mapped_line(line) + b"\n" for line in lines))

    def read(self) -> bytes:
        end = 0
        while not (end or self._has_ended or len(self._unread) > limits.MESSAGE_BYTES):
            chunk = self._peer.read()
            self._has_ended = not chunk
            self._unread += chunk
            end = self._unread.rfind(b"\n", len(self._unread) - len(chunk)) + 1
        lines = bytes(self._unread[: end or None])
        del self._unread[: len(lines)]
        return self._paths.outward(lines)

    def close_input(self) -> None:
        self._peer.close_input()

    def wait(self, timeout: float | None) -> int | None:
        return self._peer.wait(timeout)

    def interrupt(self, signal_number: int) -> None:
        self._peer.interrupt(signal_number)

    def stop(self) -> None:
        self._peer.stop()

    def last_words(self) -> str:
        return self._paths.outward(self._peer.last_words().encode(errors="replace")).decode()

    def _mapped_line(self, line: bytes) -> bytes:
        try:
            message = json.loads(line)
            mapped = message | {key: self._mapped(message[key]) for key in ("params", "result") if key in message}
        except (ValueError, RecursionError, TypeError):
            return line
        if isinstance(params := message.get("params"), dict) and "name" in params:
            mapped["params"]["name"] = params["name"]  # a tool may be called like a folder
        return line if mapped == message else json.dumps(mapped).encode()

    def _mapped(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._mapped(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._mapped, value))
        return self._paths.inward(value) if isinstance(value, str) else value
