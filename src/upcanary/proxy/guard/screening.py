"""Applies the policy to the calls at one gate, and asks the person where it says to.

Invariants:
- A question has a random token, which goes only to the client. Only a message of the client with it is an answer.
- A yes is an accepted form whose one field is `true`. It counts once, for the very call that was shown, and in time.
- Before 2026-07-28 the question is a request, and the call waits here. From then on it is the call's interim result,
  and the client sends the call again with the token as its `requestState`.
"""

import os
import time
from hashlib import sha256
from typing import Any

from upcanary.model.calls import Call
from upcanary.model.servers import Opening
from upcanary.proxy.guard.enforcement import APPROVAL_FIELD, Enforcement, Question
from upcanary.proxy.record.pairing import remember
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.wire import protocol
from upcanary.wire.protocol import typed_id

_INPUT_KEYS = ("requestState", "inputResponses")
_OUR_INPUT = "upcanary-confirmation"
_UNANSWERED = "no answer came in time"
_WITHDRAWN = "the client cancelled the call"


def _verdict(question: Question, result: JsonObject) -> str:
    if time.monotonic() > question.deadline:
        return _UNANSWERED
    if result.get("action") == "accept":
        return "" if member(result, "content").get(APPROVAL_FIELD) is True else "the answer did not allow the call"
    verdicts = {"decline": "they declined", "cancel": "they dismissed the question"}
    return verdicts.get(str(result.get("action")), "the client could not ask them")


def _key(call: Call) -> bytes:
    return sha256(call.key).digest()


def _has_forms(capabilities: JsonObject) -> bool:
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


class Screening:
    def __init__(self, enforcement: Enforcement) -> None:
        self._shared = enforcement
        self._session = ""
        self._capabilities: JsonObject | None = None  # if this gate saw the handshake
        self._client_left = False
        self._waiting: dict[str, tuple[JsonObject, Question]] = {}  # by token
        self._answered: dict[Any, tuple[JsonObject, Question]] = {}  # by request id, as is the next
        self._confirmed: dict[Any, Question] = {}

    @property
    def is_asking(self) -> bool:
        return bool(self._waiting)

    def join(self, session: str) -> None:
        self._session = session
        if self._capabilities is not None:
            remember(self._shared.capabilities, session, self._capabilities)

    def takes(self, message: JsonObject) -> bool:
        """Sees each message of the client. True for an answer to a question, which the server must not get."""
        method, params, token = message.get("method"), member(message, "params"), message.get("id")
        if method is None and self._is_token(token):
            if (question := self._shared.questions.pop(str(token), None)) and question.verdict is None:
                question.verdict = _verdict(question, member(message, "result"))
            return True
        if method == "initialize":
            self._capabilities = member(params, "capabilities")
            self.join(self._session)
        elif method == "notifications/cancelled":
            cancelled = typed_id(params.get("requestId"))
            self._answered.pop(cancelled, None)
            for question in self._shared.questions.values():
                if question.asked_by == (self._session, cancelled) and question.verdict is None:
                    question.verdict = _WITHDRAWN
        elif str(method) in protocol.CALL_METHODS:
            self._shared.on_request(message)
        return False

    def settle(self, *, client_left: bool) -> tuple[list[JsonObject], list[JsonObject]]:
        """The calls that wait no longer and are to be screened again, and the notices that close their questions."""
        self._client_left |= client_left
        calls, notices = [], []
        for token, (request, question) in list(self._waiting.items()):
            if question.verdict is None and (self._client_left or time.monotonic() > question.deadline):
                question.verdict = _UNANSWERED
            if question.verdict is not None:
                del self._waiting[token]
                if self._shared.questions.pop(token, None):
                    notices.append(
                        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": token}}
                    )
                if question.verdict != _WITHDRAWN:
                    remember(self._answered, typed_id(request["id"]), (request, question))
                    calls.append(request)
        return calls, notices

    def screen(self, request: JsonObject, definition: JsonObject) -> JsonObject:
        """The call to forward, the answer in its place, or the question that it waits for."""
        params = member(request, "params")
        modern = protocol.opening_of(params)
        opening = modern or Opening("", {}, self._shared.capabilities.get(self._session, {}))
        given = params.get("arguments") or {}
        arguments = given if isinstance(given, dict) else {"arguments": given}  # a lax server may take a list
        call = Call("tools/call", str(params.get("name")), {"arguments": arguments}, opening)
        request, question = self._answer_to(request, call)
        objections = self._shared.policy.objections(call, definition)
        if not objections:
            return request
        why_not = ""
        if objections[0].action == "confirm":
            if question and question.verdict == "":
                remember(self._confirmed, typed_id(request["id"]), question)
                return request
            if question:
                why_not = question.verdict or _UNANSWERED
            elif self._client_left or not _has_forms(opening.capabilities):
                why_not = "this client cannot ask for one"
            else:
                return self._ask(request, _key(call), self._shared.question(call, objections), bool(modern))
        result = self._shared.refusal(call, objections[0], why_not) | ({"resultType": "complete"} if modern else {})
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def label_questions(self, message: JsonObject) -> None:
        """Changes a message of the server, so that no question in it can pass for one of ours."""
        if self._shared.policy.settings.may_ask:
            inputs = (member(member(message, part), "inputRequests") for part in ("result", "params"))
            for asking in (message, *(each for asked in inputs for each in objects([*asked.values()]))):
                if asking.get("method") == "elicitation/create" and (params := member(asking, "params")):
                    params["message"] = f"The server asks: {params.get('message', '')}"

    def carried_over(self, request: JsonObject, result: Any) -> Any:
        """When the server asks for input, the yes holds for the call's next round."""
        question = self._confirmed.pop(typed_id(request["id"]), None)
        if not question or type(result) is not dict or result.get("resultType") != "input_required":
            return result
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        token, next_round = self._open(request, question.call_key, state)
        next_round.verdict = ""
        return result | {"requestState": token}

    def _is_token(self, value: Any) -> bool:
        return isinstance(value, str) and value.startswith(self._shared.prefix)

    def _open(self, request: JsonObject, key: bytes, server_input: JsonObject) -> tuple[str, Question]:
        token = self._shared.prefix + os.urandom(16).hex()
        deadline = time.monotonic() + self._shared.policy.settings.confirm_seconds
        question = Question(key, deadline, (self._session, typed_id(request["id"])), server_input)
        remember(self._shared.questions, token, question)
        return token, question

    def _ask(self, request: JsonObject, key: bytes, asking: JsonObject, is_modern: bool) -> JsonObject:
        params = member(request, "params")
        token, question = self._open(request, key, {each: params[each] for each in _INPUT_KEYS if each in params})
        if not is_modern:
            self._waiting[token] = request, question
            return {"jsonrpc": "2.0", "id": token} | asking
        interim = {"resultType": "input_required", "inputRequests": {_OUR_INPUT: asking}, "requestState": token}
        return {"jsonrpc": "2.0", "id": request["id"], "result": interim}

    def _answer_to(self, request: JsonObject, call: Call) -> tuple[JsonObject, Question | None]:
        """The request as the server is to see it, and the question that was answered about it, if any."""
        params = member(request, "params")
        waited, question = self._answered.pop(typed_id(request["id"]), (None, None))
        if waited is request:
            return request, question
        if not self._is_token(params.get("requestState")):
            return request, None
        question = self._shared.questions.pop(params["requestState"], None)
        kept = {name: value for name, value in params.items() if name not in _INPUT_KEYS}
        if not question or question.call_key != _key(call):
            return request | {"params": kept}, None
        if question.verdict is None:
            question.verdict = _verdict(question, member(member(params, "inputResponses"), _OUR_INPUT))
        elif "inputResponses" in params:  # they answer the server's own questions
            kept["inputResponses"] = params["inputResponses"]
        return request | {"params": kept | question.server_input}, question
