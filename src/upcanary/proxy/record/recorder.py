"""Turns the traffic behind a tap into redacted trace lines."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.answers.abridging import abridged
from upcanary.classify.errors import error_of
from upcanary.model.calls import Answer, Call, Facts, call_key
from upcanary.model.servers import APPROVED_KINDS, Opening, Origin
from upcanary.proxy.record.pairing import Called, Event, Greeted, Listed, Pairer, RootsGiven
from upcanary.proxy.record.tap import say
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.schemas.vocabulary import blanked
from upcanary.store.trace_writer import TraceWriter
from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_text import forget_long_texts
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import framing, protocol

if TYPE_CHECKING:
    from upcanary.answers.reading import AnswerReader
    from upcanary.proxy.guard.lock_check import LockCheck

_MOST_CLIENTS = 32
LOOP_CALLS = 10


class LoopWatch:
    """Tells once of a call that comes again and again with no other in between."""

    def __init__(self, on_loop: Callable[[str], None]) -> None:
        self._on_loop, self._last, self._repeats = on_loop, 0, 0

    def see(self, message: JsonObject) -> None:
        method, params = str(message.get("method")), member(message, "params")
        if method not in protocol.CALL_METHODS or "requestState" in params or "inputResponses" in params:
            return  # a further round is part of the call before it
        subject = str(params.get(protocol.CALL_METHODS[method]))
        call = hash(call_key(method, subject, member(params, "arguments")))
        self._last, self._repeats = call, self._repeats + 1 if call == self._last else 1
        if self._repeats == LOOP_CALLS:
            self._on_loop(subject)


class Recorder:
    def __init__(
        self, folder: Path, origin: Origin, redactor: Redactor, lock_check: "LockCheck | None", loops: LoopWatch | None
    ) -> None:
        self._folder, self._redactor, self._lock_check, self._loops = folder, redactor, lock_check, loops
        self._origin, self._pairer = origin, Pairer()
        self._framers = {"client": framing.Framer(), "server": framing.Framer()}
        self._writers: list[TraceWriter] = []  # one for each opening; only a listening proxy sees several clients
        self._saw_stray_output = False
        self._told_of_limit = False
        self._last_reader: tuple[list[JsonObject], AnswerReader] | None = None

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
                    if self._loops:
                        self._loops.see(message)
                    events = self._pairer.from_client(message, at, exchange, session, len(line) // len(messages))
                else:
                    events = self._pairer.from_server(message, at, exchange, session)
                for event in events:
                    self._record(event, len(line))
        if framer.oversized:
            self._tell_of_limit(framing.TOO_LARGE)

    def finish(self) -> None:
        """Records what still waited for the client's next move."""
        for event in self._pairer.finish():
            self._record(event, 0)
        self.flush()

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
            writer = TraceWriter(self._folder, self._redactor.shown_target(), self._origin, opening)
            self._writers.append(writer)
        if server and not writer.server:
            writer.name_server(self._redactor.definitions(server))
        return writer

    def _record(self, event: Event, size: int) -> None:
        """Leaves out an event that a pattern cannot finish. The pattern itself tells the user."""
        try:
            self._write(event, size)
        except SlowPattern:
            if isinstance(event, Called):
                self._redactor.learn_from(event.request.call.params)
            forget_long_texts()

    def _write(self, event: Event, size: int) -> None:
        match event:
            case Called():
                server = protocol.server_of(member(event.response, "result"))
                self._add_call(self._writer(event.request.opening, server), event, size)
                if self._lock_check and event.request.method == "prompts/get" and member(event.response, "result"):
                    params = event.request.params
                    name, arguments = str(params.get("name")), member(params, "arguments")
                    self._lock_check.prompt_objection(name, arguments, event.response["result"])
            case Greeted(opening, result):
                writer = self._writer(opening, protocol.server_of(result))
                writer.state({"type": "offers", "kinds": protocol.offered_kinds(result)})
                writer.add_contract("instructions", self._redactor.definitions(str(result.get("instructions") or "")))
                if self._lock_check:
                    self._lock_check.approved_greeting(result)
            case Listed(opening, kind, items, server, is_paged):
                self._writer(opening, server).add_contract(kind, self._redactor.definitions(items), is_paged)
                if self._lock_check and kind in APPROVED_KINDS:
                    self._lock_check.approved_items(kind, items)
                    self._lock_check.note_absent(kind, items, opening)
            case RootsGiven(opening, roots):
                self._writer(opening, {}).state({"type": "roots", "roots": self._redactor.data(roots)[0]})

    def _add_call(self, writer: TraceWriter, event: Called, size: int) -> None:
        request, raw, redactor = event.request, event.response, self._redactor
        call = request.call
        if request.size > limits.STORED_ARGUMENT_BYTES:
            call = blanked(call, None)
        else:
            call.params, call.marks = redactor.data(call.params)
        ms = (event.at - request.at) * 1000
        answer = Answer(error=error_of(raw, call.params), ms=ms, asked_for_input=request.interactive)
        answer.is_abridged = size > limits.STORED_RESPONSE_BYTES
        answer.body, marks = redactor.data(abridged(raw) if answer.is_abridged else raw)
        answer.secret_paths = [mark["path"] for mark in marks]
        if (answer.is_abridged or marks) and not answer.failed:
            answer.facts = self._facts(writer, call, raw)
        writer.add_call(call, answer)
        forget_long_texts()

    def _facts(self, writer: TraceWriter, call: Call, raw: JsonObject) -> Facts:
        """Only for a body that loses something: any other gives its facts when it is read, and costs nothing now."""
        from upcanary.answers.reading import AnswerReader
        from upcanary.answers.storing import storable

        tools = [tool for tool in writer.last_contracts.get("tools", ()) if tool.get("name") == call.name]
        if self._last_reader is None or self._last_reader[0] != tools:
            self._last_reader = tools, AnswerReader({call.name: tools[0]} if tools else {}, self._redactor)
        facts = storable(self._last_reader[1].answer(call, raw).facts, self._redactor)
        return replace(facts, may_lack_violations=facts.may_lack_violations or not tools)
