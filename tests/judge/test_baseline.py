"""The old release as the control: what it excuses, and what it pins on the candidate."""

import pytest
from harness import CALLS, ORDER, SHOP, failure, text, tool
from in_process import counts, levels

from examples import SECOND, answering, rows

FULL, SHORT = text(ORDER | {"note": "ring twice"}), text(ORDER)
GONE, NO_ROWS = failure("no such order"), text([])
REFUSED, DOWN = failure("401 Unauthorized"), failure("connect ECONNREFUSED 127.0.0.1:5432")
THROTTLED = failure("429 Too Many Requests")
BROKE = [("call-now-fails", "breaking")]


def shop(answer):
    return SHOP | answering(answer)


def second(answer):
    return SHOP | {"answers": SHOP["answers"] | {SECOND: answer}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(FULL, SHORT, [("response-field-lost", "breaking")], id="a steady field"),
        pytest.param([SHORT, FULL], SHORT, [], id="a field that comes"),
        pytest.param([FULL, SHORT], SHORT, [], id="a field that goes"),
        pytest.param([text(ORDER | {"id": "1"}), SHORT], text(ORDER | {"id": "1"}), [], id="a type that varies"),
        pytest.param([NO_ROWS, text(rows(3))], NO_ROWS, [], id="rows that come"),
        pytest.param([text(rows(10)), text(rows(25))], text(rows(10)), [], id="a list that grows"),
        pytest.param([text("10:01"), text("10:02")], text("10:03"), [], id="a clock"),
        pytest.param([GONE, SHORT], SHORT, [], id="a warm-up"),
        pytest.param([SHORT, GONE], GONE, [], id="a call that fails at times"),
        pytest.param(
            [SHORT, FULL],
            text({"id": 1, "lines": ORDER["lines"]}),
            [("response-field-lost", "breaking")],
            id="a loss beside noise",
        ),
    ],
)
def test_what_differs_between_the_old_releases_tries_is_noise(bench, old, new, expected):
    bench.record(shop(FULL), CALLS[:1])
    assert levels(bench.replay(shop(new), baseline=shop(old))) == expected


def test_the_baseline_gives_the_answers_and_the_recording_only_the_calls(bench):
    bench.record(shop(FULL))
    assert bench.replay(shop(SHORT)).exit_code == 1
    assert bench.replay(shop(SHORT), baseline=shop(SHORT), strict=True).findings == []


@pytest.mark.parametrize(
    ("before", "new", "after", "expected", "is_damage"),
    [
        pytest.param(FULL, GONE, FULL, BROKE, False, id="the old release still works"),
        pytest.param(FULL, GONE, GONE, BROKE, True, id="it fails since"),
        pytest.param(FULL, "crash", "crash", [("call-crashes", "breaking")], True, id="it dies since"),
        pytest.param(FULL, REFUSED, REFUSED, BROKE, True, id="it is logged out since"),
        pytest.param(FULL, SHORT, SHORT, [("response-field-lost", "breaking")], True, id="it lacks the field since"),
        pytest.param(FULL, SHORT, [SHORT, FULL], [], False, id="it lacks the field at times"),
        pytest.param(FULL, GONE, [GONE, FULL], [], False, id="it fails at times"),
        pytest.param(text("10:01"), text("10:02"), text("10:02"), [], False, id="a slow clock"),
        pytest.param(text("a.txt"), text(""), text(""), [("answer-emptied", "warning")], False, id="it is empty since"),
        pytest.param(FULL, DOWN, DOWN, [("call-inconclusive", "note")], False, id="the network went down"),
    ],
)
def test_the_old_release_is_asked_again_about_what_differs(bench, before, new, after, expected, is_damage):
    bench.record(shop(before), CALLS[:1])
    verdict = bench.replay(shop(new), baseline=[shop(before), shop(after)])
    assert levels(verdict) == expected
    assert any("does the same since the candidate ran" in found["message"] for found in verdict.findings) == is_damage


@pytest.mark.parametrize(
    "after", [pytest.param(SHOP | {"dies": "unknown schema 7"}, id="its start"), pytest.param(shop(GONE), id="a call")]
)
def test_an_old_release_that_fails_after_a_working_candidate_is_breaking(bench, after):
    bench.record()
    verdict = bench.replay(second(text(ORDER | {"total": 1})), baseline=[SHOP, after])
    assert {rule for rule, _ in verdict.failing} == {"old-release-damaged"}


def test_damage_is_seen_also_where_no_answer_differs(bench):
    bench.record()
    assert bench.replay(SHOP, baseline=[SHOP, shop(GONE)]).failing == {("old-release-damaged", "get_order")}


def test_a_write_that_the_candidate_holds_back_leaves_the_later_reads_to_the_baseline(bench):
    script = {"tools": [*SHOP["tools"], tool("add_note")], "answers": {"get_order": FULL, "add_note": text("Done")}}
    bench.record(script, [("add_note", {"id": 7}), *CALLS])
    destructive = {"tools": [*SHOP["tools"], tool("add_note", annotations={"destructiveHint": True})]}
    verdict = bench.replay(
        destructive | {"answers": {"get_order": text("No results")}}, baseline=script, all_calls=True
    )
    assert ("answer-emptied", "get_order") in verdict.failing


@pytest.mark.parametrize("source", ["traces", "suite"])
def test_data_that_is_gone_on_both_sides_covers_nothing(bench, source):
    bench.record(shop(text([ORDER])))
    verdict = bench.replay_stored(source, shop(text([])), baseline=shop(text([])))
    coverage = verdict.report["coverage"]
    assert (verdict.exit_code, verdict.rules, coverage["stale"], coverage["tools_replayed"]) == (
        0,
        {"stale-data"},
        2,
        0,
    )


def test_the_order_is_old_then_new_then_old_for_what_differs(bench):
    bench.record()
    bench.replay(second(GONE), baseline=SHOP)
    first, _, again = (side for side in bench.sides if side.received)
    assert (first.label, first.received[:4]) == ("base", CALLS * 2)
    assert (again.label, CALLS[0] in again.received, CALLS[1] in again.received) == ("base", False, True)
    bench.replay(SHOP, baseline=SHOP)
    assert [side.label for side in bench.sides if side.received] == ["base", "new", "base"]


@pytest.mark.parametrize(
    ("old", "new", "rules", "exit_code"),
    [
        pytest.param(SHOP, second(GONE), {"call-now-fails"}, 1, id="a call, on the candidate"),
        pytest.param(SHOP, shop(REFUSED), {"call-now-fails"}, 1, id="a login, on the candidate"),
        pytest.param(SHOP, shop(DOWN), {"call-now-fails"}, 1, id="a connection, on the candidate"),
        pytest.param(SHOP, SHOP | {"dies": "no module named tea"}, {"start-fails"}, 1, id="a start, on the candidate"),
        pytest.param(SHOP, shop(THROTTLED), {"call-inconclusive"}, 3, id="a rate limit, on the candidate"),
        pytest.param(second(GONE), second(GONE), {"stale-data"}, 0, id="a call, on both"),
        pytest.param(shop(GONE), shop(GONE), {"stale-data"}, 3, id="every call, on both"),
        pytest.param(shop(REFUSED), shop(REFUSED), {"call-inconclusive"}, 3, id="a login, on both"),
        pytest.param(shop(DOWN), shop(DOWN), {"call-inconclusive"}, 3, id="a connection, on both"),
        pytest.param(SHOP | {"dies": "no"}, SHOP | {"dies": "no"}, set(), 3, id="a start, on both"),
        pytest.param(second(GONE), second("crash"), {"call-crashes"}, 1, id="an error that became a crash"),
        pytest.param(second(GONE), SHOP, set(), 0, id="a call, on the baseline"),
    ],
)
def test_who_fails_decides_the_verdict(bench, old, new, rules, exit_code):
    bench.record()
    verdict = bench.replay(new, baseline=old)
    assert (verdict.rules, verdict.exit_code) == (rules, exit_code)


@pytest.mark.parametrize(("today", "covered"), [(second(GONE), 1), (shop(GONE), 0), (second("crash"), 1)])
def test_a_release_that_is_its_own_baseline_fails_no_run(bench, today, covered):
    bench.record(label="new")
    verdict = bench.replay_with_itself_as_baseline(today, strict=True)
    assert (verdict.exit_code, verdict.rules) == (0, {"fails-on-this-release"})
    assert counts(verdict, "compared", "stale") == (covered, 0)


def test_a_write_goes_once_to_the_candidate_and_the_reads_after_it_meet_the_recording(bench):
    script = {"tools": [*SHOP["tools"], tool("add_note")], "answers": {"get_order": FULL, "add_note": text("Done")}}
    write = ("add_note", {"id": 7})
    bench.record(script, [CALLS[0], write, CALLS[1]])
    today = script | {"answers": {"get_order": SHORT, "add_note": GONE}}
    verdict = bench.replay(today | {"for_modern": {}}, baseline=today, all_calls=True)
    assert bench.received().count(write) == 1
    assert write not in bench.received("base")
    assert ("call-now-fails", "add_note") in verdict.failing
    assert verdict.only("response-field-lost")["example"] == '{"id": 2}'
