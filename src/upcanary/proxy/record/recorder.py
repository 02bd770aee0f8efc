"""Turns the traffic behind a tap into redacted trace lines."""

from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.answers.abridging import abridged
from upcanary.classify.errors import is_error
from upcanary.model.servers import APPROVED_KINDS, Opening
from upcanary.proxy.record.pairing import Called, Event, Greeted, Listed, Pairer, RootsGiven
from upcanary.proxy.record.tap import say
from upcanary.redaction.redactor import Redactor
from upcanary.schemas.vocabulary import blanked
from upcanary.store.trace_writer import TraceWriter
from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import framing, protocol

if TYPE_CHECKING:
    from upcanary.proxy.guard.lock_check import LockCheck

_MOST_CLIENTS = 32


class Recorder:
    def __init__(self, folder: Path, redactor: Redactor, lock_check: "LockCheck | None") -> None:
        self._folder, self._redactor, self._lock_check = folder, redactor, lock_check
        self._pairer = Pairer()
        self._framers = {"client": framing.Framer(), "server": framing.Framer()}
        self._writers: list[TraceWriter] = []  # one for each opening; only a listening proxy sees several clients
        self._saw_stray_output = False
        self._told_of_limit = False

    def answers_are_due(self) -> bool:
        return bool(self._pairer.unanswered)

    def take(self, side: str, data: bytes, at: float, exchange: int, session: str) -> None:
        framer = self._framers[side]
        for line in framer.feed(data):
            try:
                messages = framing.messages(line)
            except LimitExceeded as error:
                self._tell_of_limit(str(error))
                continue
            if not messages and side == "server" and line.strip():
                self._saw_stray_output = True
            for message in messages:
                if side == "client":
                    events = self._pairer.from_client(message, at, exchange, session, len(line) // len(messages))
                else:
                    events = self._pairer.from_server(message, at, exchange, session)
                for event in events:
                    self._record(event, len(line))
        if framer.oversized:
            self._tell_of_limit(framing.TOO_LARGE)

    def flush(self) -> None:
        for writer in self._writers:
            if self._saw_stray_output:
                writer.state({"type": "stray-stdout"})
            writer.flush()

    def _tell_of_limit(self, cause: str) -> None:
        if not self._told_of_limit:
            self._told_of_limit = True
            say(f"forwarded without recording: {cause}")

    def _writer(self, opening: Opening, server: JsonObject) -> TraceWriter:
        for writer in self._writers:
            if writer.opening is opening or writer.opening == opening:
                break
        else:
            if len(self._writers) == _MOST_CLIENTS:
                self._writers.pop(0).close()
            writer = TraceWriter(self._folder, self._redactor.shown_target(), opening)
            self._writers.append(writer)
        if server and not writer.server:
            writer.name_server(self._redactor.definitions(server))
        return writer

    def _record(self, event: Event, size: int) -> None:
        match event:
            case Called():
                server = protocol.server_of(member(event.response, "result"))
                self._writer(event.request.opening, server).add_call(self._call_line(event, size))
                if self._lock_check and event.request.method == "prompts/get" and not is_error(event.response):
                    params = event.request.params
                    name, arguments = str(params.get("name")), member(params, "arguments")
                    self._lock_check.prompt_objection(name, arguments, event.response["result"])
            case Greeted(opening, result):
                writer = self._writer(opening, protocol.server_of(result))
                writer.state({"type": "offers", "kinds": protocol.offered_kinds(result)})
                writer.add_contract("instructions", self._redactor.definitions(str(result.get("instructions") or "")))
                if self._lock_check:
                    self._lock_check.approved_greeting(result)
            case Listed(opening, kind, items, server):
                self._writer(opening, server).add_contract(kind, self._redactor.definitions(items))
                if self._lock_check and kind in APPROVED_KINDS:
                    self._lock_check.approved_items(kind, items)
                    self._lock_check.note_absent(kind, items, opening)
            case RootsGiven(opening, roots):
                self._writer(opening, {}).state({"type": "roots", "roots": self._redactor.data(roots)[0]})

    def _call_line(self, event: Called, response_size: int) -> JsonObject:
        request, response = event.request, event.response
        sent = {key: request.params[key] for key in ("arguments", "uri", "task") if key in request.params}
        line: JsonObject = {"type": "call", "method": request.method}
        if request.method != "resources/read":
            line["name"] = str(request.params.get("name"))
        if request.size > limits.STORED_ARGUMENT_BYTES:
            line["params"], line["redacted"] = blanked(member(sent, "arguments"), None)
            line["outline"] = True
        else:
            line["params"], marks = self._redactor.data(sent)
            if marks:
                line["redacted"] = marks
        if is_error(response):
            line["failed"] = True
        if request.interactive:
            line["interactive"] = True
        response = abridged(response, response_size)
        if response is not event.response:
            line["pruned"] = True
        line["at"], line["ms"] = round(request.at, 6), round((event.at - request.at) * 1000, 2)
        line["response"], marks = self._redactor.data(response)
        if marks:
            line["response_redacted"] = [mark["path"] for mark in marks]
        return line
