"""`observe` by itself: what it sends, in what order, and which call it blames."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ORDER, SHOP, failure, text
from in_process import MemoryLauncher

from upcanary.judge.policy import Policy
from upcanary.judge.upgrade import CheckRuns, judge
from upcanary.model.calls import Call, Planned
from upcanary.model.runs import Pair
from upcanary.model.servers import Opening
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe

OPENING = Opening("2025-06-18", {"name": "test-client"}, {})


def read(number, opening=OPENING):
    return Call("tools/call", "get_order", {"arguments": {"id": number}}, opening)


def write(number):
    return Planned(read(number), is_read=False)


def shop(**changes):
    """`_3=answer` is for the order with that id."""
    return SHOP | {"answers": SHOP["answers"] | {f'get_order {{"id": {n[1:]}}}': each for n, each in changes.items()}}


def observed(bench, script, calls, **procedure):
    launcher = MemoryLauncher(script, bench.clock)
    seen = observe(launcher, calls, Procedure(**procedure))
    assert all(peer.has_ended for peer in launcher.peers)
    return seen, [arguments["id"] for _, arguments in launcher.received]


def endings(seen):
    return {each.call.arguments["id"]: each.answer.ending for each in seen.answers.values()}


@pytest.mark.parametrize(
    ("script", "calls", "passes", "expected"),
    [
        pytest.param(SHOP, [*map(read, range(12))], 1, [*range(12)], id="each once"),
        pytest.param(SHOP, [*map(read, range(6))], 2, [*range(6)] * 2, id="two passes"),
        pytest.param(SHOP, [read(1)], 1, [1] * 10, id="at least ten"),
        pytest.param(shop(_3=failure("boom")), [*map(read, range(12))], 1, [*range(12), 3], id="a doubt, again"),
        pytest.param(SHOP, [read(1), write(2), read(3)], 2, [1, 1, 2, 3, 3, 1, 3, 1, 3, 1], id="around a write"),
        pytest.param(SHOP, [write(1), write(2)], 2, [1, 2], id="writes alone"),
    ],
)
def test_the_order_of_calls(bench, script, calls, passes, expected):
    assert observed(bench, script, calls, passes=passes)[1] == expected


@pytest.mark.parametrize(
    ("answer", "ending"),
    [(text("Done"), "answered"), (failure("boom"), "answered"), ("crash", "died"), ("hang", "timed-out")],
)
def test_a_write_is_sent_once_whatever_comes_of_it(bench, answer, ending):
    seen, sent = observed(bench, shop(_2=answer), [read(1), write(2), read(3)], passes=2, max_ms=0)
    assert (sent.count(2), endings(seen)) == (1, {1: "answered", 2: ending, 3: "answered"})


@pytest.mark.parametrize("concurrency", [1, 4, 16])
@pytest.mark.parametrize(("answer", "ending"), [("crash", "died"), ("hang", "timed-out")])
def test_only_the_call_that_does_it_alone_is_blamed(bench, concurrency, answer, ending):
    calls = [*map(read, range(20))]
    seen, _ = observed(bench, shop(_5=answer), calls, concurrency=concurrency)
    assert {number: each for number, each in endings(seen).items() if each != "answered"} == {5: ending}
    assert (len(seen.answers) + len(seen.skipped), seen.mishap) == (20, None)
    assert ending == "timed-out" or not seen.skipped


def test_a_death_that_no_call_causes_alone_blames_none(bench):
    seen, _ = observed(bench, SHOP | {"later": {"after": 4, "answers": {"get_order": "crash"}}}, [*map(read, range(9))])
    assert (set(endings(seen).values()), seen.mishap.ending, seen.lifespans) == ({"answered"}, "died", (4, 4))


def test_a_slow_call_is_timed_again_alone(bench):
    slow = text(ORDER) | {"sleep": 9}
    seen, _ = observed(bench, shop(_1=[slow, text(ORDER)], _2=slow), [read(1), read(2), read(3)], max_ms=5000)
    assert [[each.ms > 5000 for each in own.tries] for own in seen.answers.values()] == [
        [True, False],
        [True, True],
        [False],
    ]


def test_a_server_that_does_not_start_is_a_result_and_no_exception(bench):
    seen, sent = observed(bench, SHOP | {"dies": "no module named tea"}, [read(1)])
    assert (seen.failed_to_start, "no module named tea" in seen.problem, sent) == (True, True, [])


def test_each_client_gets_a_process_and_an_offer_of_its_own(bench):
    other = Opening("2024-11-05", {"name": "terse"}, {})
    seen, _ = observed(
        bench, SHOP | {"for_client": {"terse": {"instructions": "Be brief."}}}, [read(1), read(2, other)]
    )
    assert [(offer.opening, offer.contract.instructions) for offer in seen.offers] == [
        (OPENING, ""),
        (other, "Be brief."),
    ]


def test_two_checks_in_one_process_share_nothing(bench):
    both_have_started = threading.Barrier(2, timeout=60)

    class Meeting(MemoryLauncher):
        def start(self):
            if not self.peers:
                both_have_started.wait()
            return super().start()

    def check(candidate):
        calls = [*map(read, range(12))]
        old, new = (observe(Meeting(script, bench.clock), calls) for script in (SHOP, candidate))
        report = judge(CheckRuns(pair=Pair(old, new)), Policy())
        assert judge(CheckRuns(pair=Pair(old, new)), Policy()) == report
        return [found.rule.id for found in report.findings]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(check, [shop(_4="crash"), SHOP])) == [["call-crashes"], []]
    assert observed(bench, SHOP, [read(4)])[0].mishap is None
