import random

import pytest

from upcanary.proxy.record.pairing import Called, Listed, Pairer
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.wire.framing import Framer, messages


def call(request_id, name="a", **params):
    return {"id": request_id, "method": "tools/call", "params": {"name": name, **params}}


def result(request_id, **fields):
    return {"id": request_id, "result": fields}


def events(*traffic):
    """Each item is a side (">" from the client), a message, and optionally an exchange and a session."""
    pairer, found = Pairer(), []
    for side, message, exchange, session in ((*item, 0, "")[:4] if len(item) == 2 else item for item in traffic):
        take = pairer.from_client if side == ">" else pairer.from_server
        found += take(message, 0.0, exchange, session, *([1] if side == ">" else []))
    return found


def calls(*traffic):
    return [(e.request.params["name"], e.response) for e in events(*traffic) if isinstance(e, Called)]


def test_ids_pair_by_type():
    traffic = (">", call(7, "number")), (">", call("7", "string")), ("<", result("7", n=1)), ("<", result(7, n=2))
    assert calls(*traffic) == [("string", {"result": {"n": 1}}), ("number", {"result": {"n": 2}})]


def test_a_servers_request_may_reuse_a_clients_id():
    asking = ("<", {"id": 1, "method": "elicitation/create"}), (">", result(1, action="accept"))
    [event] = events((">", call(1)), *asking, ("<", result(1, n=1)))
    assert (event.response, event.request.interactive) == ({"result": {"n": 1}}, True)


def test_over_http_one_id_pairs_by_exchange_and_a_resumed_stream_by_session():
    requests = (">", call(1, "first"), 1, "s"), (">", call(1, "second"), 2, "s"), (">", call(1, "other"), 3, "t")
    answers = ("<", result(1, n=2), 2, "s"), ("<", result(1, n=3), 9, "t"), ("<", result(1, n=1), 1, "s")
    assert [(name, answer["result"]["n"]) for name, answer in calls(*requests, *answers)] == [
        ("second", 2),
        ("other", 3),
        ("first", 1),
    ]


def test_input_rounds_are_one_call():
    interim = result(1, resultType="input_required", inputRequests={"q": {"method": "elicitation/create"}})
    [event] = events((">", call(1)), ("<", interim), (">", call(2, requestState="s")), ("<", result(2, n=1)))
    assert (event.response, event.request.interactive) == ({"result": {"n": 1}}, True)


@pytest.mark.parametrize(
    "rest",
    [
        [
            ("<", result(1, resultType="task", taskId="t", status="working")),
            (">", {"id": 2, "method": "tasks/get", "params": {"taskId": "t"}}),
            ("<", result(2, taskId="t", status="completed", result={"n": 1})),
        ],
        [
            ("<", result(1, task={"taskId": "t"})),
            (">", {"id": 2, "method": "tasks/result", "params": {"taskId": "t"}}),
            ("<", result(2, n=1)),
        ],
    ],
)
def test_a_task_ends_with_its_result(rest):
    assert calls((">", call(1)), *rest) == [("a", {"result": {"n": 1}})]


def test_a_cancelled_call_is_not_recorded():
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
    assert calls((">", call(1)), (">", cancel), ("<", {"id": 1, "error": {"code": 0}})) == []


def test_only_a_listing_from_its_first_page_to_its_last_counts():
    def page(request_id, cursor, following):
        params = {"cursor": cursor} if cursor else {}
        answer = result(request_id, tools=[{"name": str(request_id)}], nextCursor=following)
        return (">", {"id": request_id, "method": "tools/list", "params": params}), ("<", answer)

    found = events(*page(1, "stray", None), *page(2, None, "next"), *page(3, "next", None), *page(4, None, "more"))
    assert [[tool["name"] for tool in event.items] for event in found if isinstance(event, Listed)] == [["2", "3"]]


@pytest.mark.parametrize(
    ("second", "names"),
    [(None, ["a"]), ({"error": {"code": -32602}}, ["a"]), ({"result": {"tools": [{"name": "b"}]}}, ["a", "b"])],
)
def test_a_listing_with_an_empty_cursor_is_recorded_once(second, names):
    steps = [(">", {"id": 1, "method": "tools/list"}), ("<", result(1, tools=[{"name": "a"}], nextCursor=""))]
    if second:
        steps += [(">", {"id": 2, "method": "tools/list", "params": {"cursor": ""}}), ("<", {"id": 2} | second)]
    found = events(*steps, (">", call(3)))
    assert [[tool["name"] for tool in event.items] for event in found] == [names]


@pytest.mark.parametrize("seed", range(50))
def test_framing_does_not_depend_on_how_the_stream_is_cut(seed):
    rng = random.Random(seed)
    lines = [rng.randbytes(rng.randrange(40)).replace(b"\n", b"") for _ in range(30)]
    stream, framer, found = b"\n".join([*lines, b"torn"]), Framer(limit=25), []
    while stream:
        size = rng.randrange(1, 90)
        found += framer.feed(stream[:size])
        stream = stream[size:]
    assert found == [line for line in lines if len(line) <= 25]
    assert framer.oversized == len(lines) - len(found)


def test_a_batch_is_several_messages_and_other_json_is_none():
    assert len(messages(b'[{"jsonrpc":"2.0","id":1},{"jsonrpc":"2.0","id":2},3]\r')) == 2
    assert messages(b'{"level":"info"}') == messages(b"7") == messages(b"\xff") == []


@pytest.mark.parametrize(
    "text", [b'{"a":123456789012345678901234567890}', b"[NaN,1e999,0.10000000000000000001]", b'"\\ud800"']
)
def test_json_survives_exactly(text):
    assert codec.dumps(codec.loads(text)) == text


@pytest.mark.parametrize("depth", [201, 2000, 200_000])
def test_deep_nesting_is_refused(depth):
    assert codec.loads(b"[" * 200 + b" " * 10 + b"]" * 200)
    with pytest.raises(LimitExceeded):
        codec.loads(b"[" * depth + b"]" * depth)
