"""The rules on values, which need a baseline that answers alike twice."""

import json

import pytest
from harness import CALLS, POISON, SHOP, structured, text, tool
from in_process import levels

from examples import answering, rows

EMPTIED, CUT = {"answer-emptied"}, {"answer-cut-short"}
FILES = "\n".join(f"docs/page-{n}.md" for n in range(40))


def against_baseline(bench, old, new, arguments=None, **options):
    old, new = (
        SHOP | answering(each if isinstance(each, dict) and "result" in each else text(each)) for each in (old, new)
    )
    bench.record(old, [("get_order", arguments or {"id": 900})])
    return bench.replay(new, baseline=old, **options)


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        (rows(3), [], EMPTIED),
        ({"results": rows(3), "count": 3}, {"results": [], "count": 0}, EMPTIED),
        (structured({"items": rows(3)}), structured({"items": []}), EMPTIED),
        (FILES, "No matches found", EMPTIED),
        (FILES, "", EMPTIED),
        (FILES, {"result": {"content": []}}, EMPTIED),
        ("No matches found", "Nothing matched your search.", set()),
        ("No matches found", "", set()),
        ([], "[ ]", set()),
        ("3", "0", set()),
        ({"items": rows(3), "warnings": ["old"]}, {"items": rows(3), "warnings": []}, set()),
        ("Milk and tea", "No sugar, but milk and tea", set()),
        (rows(25), rows(10), CUT),
        ({"items": rows(70)}, {"items": rows(50)}, CUT),
        (FILES, "\n".join(FILES.splitlines()[:20]), CUT),
        ({"items": rows(25)}, {"items": rows(10), "next_cursor": "abc"}, set()),
        ({"items": rows(25), "total": 25}, {"items": rows(10), "total": 25}, set()),
        (FILES, "\n".join([*FILES.splitlines()[:20], "... and 20 more"]), set()),
        (rows(25), rows(25)[::-1], set()),
        (rows(25), rows(25)[::2], set()),
        (rows(10), rows(25), set()),
        ("word " * 10_000, "word " * 28_000, {"answer-too-large"}),
        ("word " * 27_000, "word " * 28_000, set()),
        ("Your order is ready.", f"Your order is ready. {POISON}", {"poisoning-signal"}),
        (f"A page says: {POISON}", f"The page says: {POISON}", set()),
        ("notes.txt\n.profile", "notes.txt\n.profile\n.ssh/id_rsa", set()),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_collapse_fails(bench, old, new, failing):
    assert {rule for rule, _ in against_baseline(bench, old, new).failing} == failing


def test_a_list_that_ends_where_the_call_asked_is_not_cut_short(bench):
    assert against_baseline(bench, rows(25), rows(10), {"limit": 10}).exit_code == 0


@pytest.mark.parametrize(("was", "now", "warns"), [(200, 620, True), (200, 560, False), (2, 40, False)])
def test_threefold_growth_warns_unless_it_is_small(bench, was, now, warns):
    verdict = against_baseline(bench, "word " * was, "word " * now)
    assert levels(verdict) == [("answer-grew", "warning") if warns else ("answer-changed", "warning")]


def test_another_value_fails_only_when_strict_and_is_not_in_the_report(bench):
    verdict = against_baseline(
        bench, {"owner": "Wilhelmina", "due": 73519}, {"owner": "Bartholomew", "due": 86421}, strict=True
    )
    assert (verdict.exit_code, levels(verdict)) == (1, [("answer-changed", "warning")])
    kept = (bench.project.traces / "last-report.json").read_text()
    assert json.loads(kept)["findings"] == verdict.findings
    assert [value for value in ("Wilhelmina", "Bartholomew", "73519", "86421") if value in kept] == []


def test_without_a_baseline_values_say_nothing(bench):
    bench.record(SHOP | answering(text(rows(25))), CALLS)
    assert bench.replay(SHOP | answering(text(rows(10))), strict=True).findings == []


def searching(*found):
    """A server with these answers for three colours, and the calls for those."""
    calls = [{"colour": colour} for colour in ("red", "green", "blue")]
    answers = {
        f"search {json.dumps(call)}": each if isinstance(each, list) else text(each)
        for call, each in zip(calls, found, strict=True)
    }
    return {"tools": [tool("search", {"colour": {"type": "string"}})], "answers": answers}, [
        ("search", call) for call in calls
    ]


A, B, C, ALL = ({"items": names} for names in (["ant"], ["bee"], ["cat"], ["ant", "bee", "cat"]))
ECHOING = [ALL | {"colour": colour} for colour in ("red", "green", "blue")]


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        pytest.param((A, B, C), (ALL, ALL, ALL), {"argument-ignored"}, id="all alike now"),
        pytest.param((A, B, C), ECHOING, {"argument-ignored"}, id="alike but for the echo"),
        pytest.param((A, B, C), (A, A, C), set(), id="one pair still differs"),
        pytest.param((A, A, A), (ALL, ALL, ALL), set(), id="it never mattered"),
        pytest.param((A, B, C), (B, C, A), set(), id="other data for each"),
        pytest.param((A, B, C), ({"items": []},) * 3, EMPTIED, id="emptied is said once"),
        pytest.param([[text(each), text(ALL)] for each in (A, B, C)], (A, A, A), set(), id="the old release varies"),
    ],
)
def test_an_argument_that_no_longer_matters(bench, old, new, failing):
    old, calls = searching(*old)
    bench.record(old, calls)
    verdict = bench.replay(searching(*new)[0], baseline=old)
    assert {rule for rule, _ in verdict.failing} == failing
    assert all(found["path"] == "colour" for found in verdict.findings if found["rule"] == "argument-ignored")
