"""What a report says that it has checked."""

import pytest
from harness import CALLS, ORDER, SHOP, failure, structured, text
from in_process import counts, from_traces_and_from_a_suite

from examples import answering, rows

BOOM = failure("boom")


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("answer", "compared"),
    [
        pytest.param(text(ORDER), 2, id="JSON"),
        pytest.param(structured(ORDER), 2, id="structured"),
        pytest.param(text(repr(rows(2))), 2, id="Python"),
        pytest.param(text("| id | sku |\n|---|---|\n| 1 | tea |"), 2, id="a table"),
        pytest.param(text("Your order is on its way."), 0, id="prose"),
        pytest.param(structured({"result": "Your order is on its way."}), 0, id="wrapped prose"),
    ],
)
def test_prose_is_checked_only_for_an_error_unless_a_baseline_runs(bench, source, answer, compared):
    bench.record(script := SHOP | answering(answer))
    assert counts(bench.replay_stored(source, script), "compared", "errors_only") == (compared, 2 - compared)
    assert counts(bench.replay_stored(source, script, baseline=script), "compared", "errors_only") == (2, 0)


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize(
    ("now", "rules"),
    [
        (BOOM, set()),
        (failure("another error"), set()),
        (text("null"), set()),
        (text(""), set()),
        (text([]), set()),
        ({"result": {"content": []}}, set()),
        (text(ORDER), {"error-fixed"}),
    ],
)
def test_a_call_that_only_ever_failed_covers_nothing_and_only_data_fixes_it(bench, has_baseline, now, rules):
    bench.record(old := SHOP | answering(BOOM))
    verdict = bench.replay(SHOP | answering(now), baseline=old if has_baseline else None)
    assert verdict.rules == rules
    assert counts(verdict, "compared", "errors_only", "tools_replayed", "tools_unchecked") == (0, 0, 0, ["get_order"])


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("now", "fails"),
    [
        ("Failed to run the query", True),
        ('Traceback (most recent call last):\n  File "a.py", line 1, in run\nValueError: bad', True),
        ({"success": False, "error": "no database"}, True),
        ("Invalid token: '.'", True),
        ("The log has 3 lines with an error in them.", False),
        ("Fix error handling in the parser (#12)", False),
    ],
)
def test_an_error_in_words_is_told_from_data_that_mentions_one(bench, source, now, fails):
    bench.record(SHOP | answering(text("Your order is on its way.")), CALLS)
    verdict = bench.replay_stored(source, SHOP | answering(text(now)))
    assert (verdict.rules, verdict.exit_code) == (({"call-now-fails"}, 1) if fails else (set(), 0))
