"""What a client does between sending a request and having its final answer. No I/O."""

from dataclasses import dataclass, field
from typing import Any

from upcanary.model.servers import Opening
from upcanary.support import limits
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import protocol

_RATE_LIMIT_RETRIES = 4
_LONGEST_WAIT_SECONDS = 60


@dataclass(slots=True)
class Step:
    method: str
    params: JsonObject
    delay: float = 0.0
    rate_limited: bool = False


@dataclass
class Rounds:
    """The state of one request that needs more than one round trip."""

    first: Step
    opening: Opening
    declined: bool = False
    asked_the_user: bool = False
    _last: Step | None = None
    _input_rounds: int = 0
    _retries: int = 0
    _task: JsonObject = field(default_factory=dict)
    _answered: Any = None  # a poll can show the same requests again before the server has taken our answers in

    def after(self, response: JsonObject) -> Step | JsonObject:
        """The next request to make, or the final answer."""
        last = self._last or self.first
        step = self._retry(last, response) or self._follow(last, response)
        if isinstance(step, Step):
            self._last = step
        return step

    def _retry(self, last: Step, response: JsonObject) -> Step | None:
        failure = protocol.delivery_failure(response)
        asked = failure.get("retry_after")
        if (failure.get("cause") != "rate-limited" and asked is None) or self._retries == _RATE_LIMIT_RETRIES:
            return None
        delay = asked if isinstance(asked, (int, float)) else 0.5 * 2**self._retries
        self._retries += 1
        return Step(last.method, last.params, delay, True) if delay <= _LONGEST_WAIT_SECONDS else None

    def _follow(self, last: Step, response: JsonObject) -> Step | JsonObject:
        result = member(response, "result")
        if "result" not in response or last.method == "tasks/result":
            return response
        if last.method == "tasks/update":
            return self._poll(result)
        if last.method == "tasks/get":
            return self._follow_task(result)
        if result.get("resultType") == "input_required":
            state = {"requestState": result["requestState"]} if "requestState" in result else {}
            return self._give_input(self.first.method, self.first.params | state, result)
        if task := protocol.task_of(result):
            self._task = {"taskId": task.get("taskId")}
            return Step("tasks/get" if protocol.is_modern(self.opening.revision) else "tasks/result", self._task)
        return response

    def _follow_task(self, task: JsonObject) -> Step | JsonObject:
        if task.get("status") == "input_required" and task.get("inputRequests") != self._answered:
            self._answered = task.get("inputRequests")
            return self._give_input("tasks/update", self._task, task)
        if task.get("status") in ("working", "input_required"):
            return self._poll(task)
        message = f"the task ended as {task.get('status')}, with no result"
        return protocol.task_ending(task) or protocol.error(None, protocol.INTERNAL_ERROR, message)

    def _poll(self, task: JsonObject) -> Step:
        interval = task.get("pollIntervalMs")
        return Step("tasks/get", self._task, max(interval / 1000, 0.01) if isinstance(interval, (int, float)) else 0.1)

    def _give_input(self, method: str, params: JsonObject, result: JsonObject) -> Step | JsonObject:
        asked = member(result, "inputRequests")
        answers = {key: answer_for(member(asked, key).get("method"), self.opening) for key in asked}
        self.declined |= protocol.asks_a_person(result)
        self.asked_the_user |= any(member(asked, key).get("method") == protocol.ELICITATION for key in asked)
        self._input_rounds += 1
        if self._input_rounds > limits.INPUT_ROUNDS:
            return protocol.undelivered(
                None, "too-large", f"the server asks for input more than {limits.INPUT_ROUNDS} times"
            )
        if None in answers.values():
            return protocol.error(None, protocol.INTERNAL_ERROR, "the server asks for input that replay cannot give")
        return Step(method, params | ({"inputResponses": answers} if answers else {}))


def answer_for(method: Any, opening: Opening) -> JsonObject | None:
    """The result for a request from the server: the recorded roots, or a refusal where the protocol has one."""
    if method == "roots/list":
        return {"roots": opening.roots}
    if method == protocol.ELICITATION:
        return {"action": "decline"}
    return {} if method == "ping" else None


def is_final(response: JsonObject) -> bool:
    """The common case, which needs no `Rounds`."""
    result = response.get("result")
    return type(result) is dict and result.get("resultType", "complete") == "complete" and "task" not in result
