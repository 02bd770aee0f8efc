import itertools

import pytest

from upcanary.model.servers import Opening
from upcanary.wire import protocol
from upcanary.wire.in_flight import InFlight
from upcanary.wire.rounds import Rounds, Step

MODERN = Opening("2026-07-28", {}, {}, [{"uri": "file:///tea"}])
CALL = Step("tools/call", {"name": "get_order"})


def asking(method, **more):
    return {"result": {"resultType": "input_required", "inputRequests": {"q": {"method": method}}, **more}}


def test_each_round_echoes_the_servers_own_state_and_no_older_one():
    rounds = Rounds(CALL, MODERN)
    first = rounds.after(asking("roots/list", requestState="fresh"))
    assert first.params == CALL.params | {"requestState": "fresh", "inputResponses": {"q": {"roots": MODERN.roots}}}
    assert not rounds.declined
    second = rounds.after(asking("elicitation/create"))
    assert (second.params, rounds.declined) == (CALL.params | {"inputResponses": {"q": {"action": "decline"}}}, True)


def test_rounds_end_at_the_limit():
    rounds = Rounds(CALL, MODERN)
    assert [isinstance(rounds.after(asking("roots/list")), Step) for _ in range(11)] == [True] * 10 + [False]


def test_a_task_that_needs_input_is_answered_once_and_polled():
    rounds = Rounds(CALL, MODERN)
    waiting = {"result": {"status": "input_required", "inputRequests": {"q": {"method": "roots/list"}}}}
    answers = [{"result": {"resultType": "task", "taskId": "t"}}, waiting, {"result": {}}, waiting]
    assert [rounds.after(answer).method for answer in answers] == [
        "tasks/get",
        "tasks/update",
        "tasks/get",
        "tasks/get",
    ]
    assert rounds.after({"result": {"status": "failed", "error": {"code": 1}}}) == {"error": {"code": 1}}


def test_a_task_of_the_older_era_is_asked_for_its_result():
    step = Rounds(CALL, Opening("2025-11-25", {}, {})).after({"result": {"task": {"taskId": "t"}}})
    assert (step.method, step.params) == ("tasks/result", {"taskId": "t"})


def test_a_rate_limit_pauses_the_batch_and_halves_its_width():
    in_flight, ids = InFlight([CALL] * 20, MODERN, 8, 600, None), itertools.count(1)
    assert len(list(in_flight.launch(ids))) == 8
    in_flight.tick([protocol.undelivered(1, "rate-limited", "", 50), *({"id": n, "result": {}} for n in range(2, 9))])
    assert (in_flight.width, list(in_flight.launch(ids)), in_flight.patience) == (4, [], pytest.approx(50))
