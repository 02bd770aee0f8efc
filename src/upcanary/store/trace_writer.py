"""Appends one run to a trace file. Listings are kept beside the traces, once each, under their hash."""

import os
import time
from pathlib import Path
from typing import Any

from upcanary.model.calls import Answer, Call
from upcanary.model.servers import Opening, Origin, identity
from upcanary.schemas.hashes import contract_digest
from upcanary.store import flock, layout
from upcanary.store.call_lines import trace_line
from upcanary.support import codec, files
from upcanary.support.json_values import JsonObject
from upcanary.wire.process import write_all

_MOST_STATEMENTS = 1000  # a listing that differs every time must not grow without bound


class TraceWriter:
    def __init__(self, folder: Path, target: str, origin: Origin, opening: Opening) -> None:
        self.opening = opening
        self.server: JsonObject = {}
        self._folder = folder
        self._descriptor: int | None = None
        self._statements: dict[bytes, None] = {}  # every line but the calls, in order
        self._first_contracts: dict[str, tuple[str, Any]] = {}
        self.last_contracts: dict[str, Any] = {}
        self._unwritten_contracts: dict[str, Any] = {}
        self._unwritten: list[bytes] = []
        header = {"type": "run", "format": layout.FORMAT, "at": round(time.time(), 6), "target": target}
        self.state(header | {"opening": vars(opening), "origin": vars(origin)})

    def state(self, statement: JsonObject) -> None:
        """Adds a line, unless this run has it already."""
        line = codec.dumps(statement)
        if line not in self._statements and len(self._statements) < _MOST_STATEMENTS:
            self._statements[line] = None
            self._unwritten.append(line)

    def name_server(self, server: JsonObject) -> None:
        self.server = server
        self.state({"type": "server", "server": identity(server)})

    def add_contract(self, kind: str, content: Any, is_paged: bool = False) -> None:
        if self.last_contracts.get(kind) == content or len(self._statements) >= _MOST_STATEMENTS:
            return
        digest = contract_digest(kind, content)
        self.last_contracts[kind] = self._unwritten_contracts[digest] = content
        self._first_contracts.setdefault(kind, (digest, content))
        self.state({"type": "contract", "kind": kind, "digest": digest, "paged": is_paged})

    def add_call(self, call: Call, answer: Answer) -> None:
        self._unwritten.append(trace_line(call, answer))

    def flush(self) -> None:
        if not self._unwritten:
            return
        if self._descriptor is None or os.fstat(self._descriptor).st_nlink == 0:
            self._descriptor = self._start_file()
        for digest, content in self._unwritten_contracts.items():
            path = layout.contract_file(self._folder, digest)
            try:
                os.utime(path)  # tells `prune` that it is in use
            except FileNotFoundError:
                layout.make_private(self._folder)  # the open file may have moved away with its project
                files.replace(path, codec.dumps(content), 0o600, durable=False)
        write_all(self._descriptor, b"\n".join([*self._unwritten, b""]))
        self._unwritten, self._unwritten_contracts = [], {}

    def _start_file(self) -> int:
        """Also after the traces were deleted under a running proxy: the new file then says everything again."""
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._unwritten = [*self._statements, *(line for line in self._unwritten if line not in self._statements)]
        self._unwritten_contracts |= dict(self._first_contracts.values())
        layout.make_private(self._folder)
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}.jsonl"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
        descriptor = os.open(self._folder / name, flags, 0o600)
        flock.lock(descriptor)
        return descriptor

    def close(self) -> None:
        self.flush()
        if self._descriptor is not None:
            os.close(self._descriptor)
