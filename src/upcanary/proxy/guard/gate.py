"""The guard's protocol logic: lines in, lines out, no I/O.

Invariants:
- No listed definition, instructions, pinned prompt or skill reaches the client unchecked.
- A call goes out only after a listing that began after the last answer to a call, and after any `list_changed`.
- A tool call goes out only if the policy lets it, and never without an id.
- The client gets only answers to requests that were forwarded, written anew from what was checked.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS
from upcanary.proxy.guard.lock_check import LockCheck
from upcanary.proxy.guard.screening import Screening
from upcanary.support import codec, limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.wire import framing, protocol
from upcanary.wire.paging import Pages
from upcanary.wire.protocol import typed_id

_GUARDED_CALLS = {"tools/call": "tools", "prompts/get": "prompts"}
_CHANGE_NOTICES = {"notifications/tools/list_changed": "tools", "notifications/prompts/list_changed": "prompts"}
_PAGE_KEYS = ("nextCursor", "resultType", "ttlMs", "cacheScope", "_meta")


@dataclass
class Routed:
    """Lines without their newline."""

    to_server: list[bytes] = field(default_factory=list)
    to_client: list[bytes] = field(default_factory=list)


@dataclass
class _Batch:
    due: int
    answers: list[JsonObject] = field(default_factory=list)


class Gate:
    def __init__(self, lock_check: LockCheck, screening: Screening, *, lists_ahead: bool = True) -> None:
        """With `lists_ahead`, it lists right after each call, so that the next one need not wait."""
        self._lock_check, self.screening = lock_check, screening
        self._lists_ahead = lists_ahead
        self._forwarded: dict[Any, JsonObject] = {}
        self._held: list[JsonObject] = []
        self._batches: dict[Any, _Batch] = {}
        self._own_listings: dict[str, Pages] = {}  # by the id of the request for their next page
        self._stale = set(_GUARDED_CALLS.values())
        self._listed: dict[str, dict[str, JsonObject]] = {}
        self._envelope: JsonObject | None = None  # None until the connection is open
        self._out = Routed()

    @property
    def holds_calls(self) -> bool:
        return bool(self._held)

    def answers_are_due(self) -> bool:
        return any(request["method"] != "subscriptions/listen" for request in [*self._forwarded.values(), *self._held])

    def from_client(self, line: bytes) -> Routed:
        return self._route(line, self._take_from_client, is_request=True)

    def from_server(self, line: bytes) -> Routed:
        return self._route(line, self._take_from_server, is_request=False)

    def settle_questions(self, *, client_left: bool = False) -> Routed:
        """Call it now and then while `screening.is_asking`: an answer may come through another gate, or never."""
        calls, notices = self.screening.settle(client_left=client_left)
        self._out.to_client += map(codec.dumps, notices)
        if calls:
            self._held += calls
            self._stale.add("tools")  # the person may have taken minutes
            self._release("tools")
        return self._routed()

    def refuse_all(self, cause: str) -> Routed:
        """For a message that could not be read: it may have been the answer to anything that is open."""
        for request in [*self._forwarded.values(), *self._held]:
            self._answer(protocol.error(request["id"], protocol.INTERNAL_ERROR, f"upcanary guard: {cause}."))
        self._forwarded, self._held, self._own_listings = {}, [], {}
        self._stale = set(_GUARDED_CALLS.values())
        return self._routed()

    def _route(self, line: bytes, take: Callable[[JsonObject], None], *, is_request: bool) -> Routed:
        try:
            messages = framing.messages(line)
        except LimitExceeded as error:
            if not is_request:
                return self.refuse_all(str(error))
            messages = []
        if is_request and not messages and line.strip():
            self._answer(protocol.error(None, protocol.INVALID_REQUEST, "upcanary guard cannot read this message."))
        if is_request and line.lstrip().startswith(b"["):
            ids = {typed_id(message["id"]) for message in messages if "id" in message and "method" in message}
            self._batches |= dict.fromkeys(ids, _Batch(len(ids)))
        for message in messages:
            take(message)
        return self._routed()

    def _routed(self) -> Routed:
        routed, self._out = self._out, Routed()
        return routed

    def _take_from_client(self, message: JsonObject) -> None:
        if self.screening.takes(message):
            return
        method, params = str(message.get("method")), member(message, "params")
        if opening := protocol.opening_of(params):
            self._envelope = {"_meta": protocol.envelope(opening)}
        elif "method" in message and method != "initialize":
            self._envelope = {}
        if method == "notifications/cancelled":
            cancelled = typed_id(params.get("requestId"))
            self._held = [held for held in self._held if typed_id(held["id"]) != cancelled]
            self._forwarded.pop(cancelled, None)
            self._stale.update(_GUARDED_CALLS.values())
        if method not in _GUARDED_CALLS:
            self._forward(message)
        elif "id" in message:
            self._held.append(message)
            self._release(_GUARDED_CALLS[method])

    def _forward(self, message: JsonObject) -> None:
        if "id" in message and "method" in message:
            self._forwarded[typed_id(message["id"])] = message
            if len(self._forwarded) > limits.UNANSWERED_REQUESTS:
                del self._forwarded[next(iter(self._forwarded))]
        self._out.to_server.append(codec.dumps(message))

    def _answer(self, answer: JsonObject) -> None:
        batch = self._batches.pop(typed_id(answer.get("id")), None)
        if batch is None:
            self._out.to_client.append(codec.dumps(answer))
            return
        batch.answers.append(answer)
        if len(batch.answers) == batch.due:
            self._out.to_client.append(codec.dumps(batch.answers))

    def _take_held(self, kind: str) -> list[JsonObject]:
        taken = [call for call in self._held if _GUARDED_CALLS[call["method"]] == kind]
        self._held = [call for call in self._held if _GUARDED_CALLS[call["method"]] != kind]
        return taken

    def _release(self, kind: str) -> None:
        """Decides on the held calls if the listing is fresh, and otherwise sees to it that a fresh one comes."""
        if any(pages.kind == kind for pages in self._own_listings.values()):
            return
        if kind in self._stale:
            self._stale.remove(kind)
            self._ask(Pages(kind), {})
            return
        for call in self._take_held(kind):
            name = str(member(call, "params").get("name"))
            if reason := self._lock_check.objection(kind, name, name in self._listed[kind]):
                self._refuse(call, reason)
            elif kind != "tools":
                self._forward(call)
            elif "method" not in (screened := self.screening.screen(call, self._listed[kind][name])):
                self._answer(screened)
            elif screened["method"] == call["method"]:
                self._forward(screened)
            else:
                self._out.to_client.append(codec.dumps(screened))

    def _refuse(self, call: JsonObject, reason: str) -> None:
        name = str(member(call, "params").get("name") or member(call, "params").get("uri"))
        self._answer(protocol.error(call["id"], protocol.INVALID_REQUEST, self._lock_check.refusal(name, reason)))

    def _ask(self, pages: Pages, params: JsonObject) -> None:
        request_id = os.urandom(16).hex()  # no client can have used it
        self._own_listings[request_id] = pages
        request = protocol.request(request_id, protocol.LIST_METHODS[pages.kind], params | (self._envelope or {}))
        self._out.to_server.append(codec.dumps(request))

    def _take_from_server(self, message: JsonObject) -> None:
        self.screening.label_questions(message)
        if "method" in message:
            if "result" not in message and "error" not in message:  # a lax client would take it for an answer
                self._out.to_client.append(codec.dumps(message))
                if kind := _CHANGE_NOTICES.get(str(message["method"])):
                    self._list_again(kind)
        elif pages := self._own_listings.pop(typed_id(message.get("id")), None):
            self._take_page(pages, message)
        elif request := self._forwarded.pop(typed_id(message.get("id")), None):
            self._take_answer(request, message)
        elif message.get("id") is None and "result" not in message:
            self._answer(message)

    def _list_again(self, kind: str) -> None:
        self._stale.add(kind)
        if self._lists_ahead and self._envelope is not None:
            self._release(kind)

    def _take_page(self, pages: Pages, answer: JsonObject) -> None:
        try:
            is_page = pages.add(answer)
        except LimitExceeded:
            is_page = False
        if not is_page:
            self._stale.add(pages.kind)
            reason = f"the server's listing failed or has more than {limits.LISTING_PAGES} pages, so it is unchecked"
            for call in self._take_held(pages.kind):
                if protocol.delivery_failure(answer) or protocol.needs_authorisation(answer):
                    self._answer(answer | {"id": call["id"]})
                else:
                    self._refuse(call, reason)
        elif pages.cursor is not None:
            self._ask(pages, {"cursor": pages.cursor})
        else:
            approved = self._lock_check.approved_items(pages.kind, pages.items)
            self._listed[pages.kind] = {str(item.get(NAME_KEYS[pages.kind])): item for item in approved}
            self._release(pages.kind)

    def _take_answer(self, request: JsonObject, answer: JsonObject) -> None:
        method, params, result = str(request["method"]), member(request, "params"), member(answer, "result")
        kind = protocol.LISTED_KINDS.get(method)
        reason, own_result = None, self.screening.carried_over(request, answer.get("result"))
        if "result" not in answer:
            answer = {"error": answer.get("error")}
        elif kind in APPROVED_KINDS:
            page = {key: result[key] for key in _PAGE_KEYS if key in result}
            answer = {"result": page | {kind: self._lock_check.approved_items(kind, result.get(kind))}}
        elif method == "skills/list":
            page = {key: result[key] for key in _PAGE_KEYS if key in result}
            skills = [each for each in objects(result.get("skills")) if not self._lock_check.skill_objection(each)]
            answer = {"result": page | {"skills": skills}}
        elif method in protocol.HANDSHAKES:
            answer = {"result": self._lock_check.approved_greeting(result)}
        else:
            answer = {"result": own_result}
            if method == "prompts/get" and (result.get("resultType") != "input_required" or "messages" in result):
                reason = self._lock_check.prompt_objection(str(params.get("name")), member(params, "arguments"), result)
            elif method == "skills/get":
                reason = self._lock_check.skill_objection(member(result, "skill"))
            elif method == "resources/read" and "contents" in result:
                reason = self._lock_check.resource_objection(str(params.get("uri")), result)
        if reason:
            self._refuse(request, reason)
        else:
            self._answer({"jsonrpc": "2.0", "id": request["id"]} | answer)
        if method in protocol.CALL_METHODS or method.startswith("tasks/"):
            self._stale.update(_GUARDED_CALLS.values())
            if method in _GUARDED_CALLS:
                self._list_again(_GUARDED_CALLS[method])
