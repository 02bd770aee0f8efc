"""One change is one finding, with a fingerprint that is its own."""

import pytest
from harness import ORDER, SHOP, failure, structured, text, tool
from in_process import fingerprints, from_traces_and_from_a_suite, levels

from examples import TOTAL, answering, defined

LINES = ORDER["lines"]


def orders(*ids):
    return [("get_order", {"id": n}) for n in ids]


def failing_with(words):
    return SHOP | {"answers": {f'get_order {{"id": {n}}}': failure(words.format(n)) for n in range(100, 110)}}


def accept(bench, found):
    bench.settings(f'[[accept]]\nrule = "{found["rule"]}"\nfingerprint = "{found["fingerprint"]}"\nreason = "known"')


@pytest.mark.parametrize(
    "new",
    [
        pytest.param(failing_with("Order {} is locked"), id="an error"),
        pytest.param(SHOP | answering("crash"), id="a crash"),
        pytest.param(SHOP | answering(text({"id": 1, "lines": LINES})), id="a lost field"),
        pytest.param(SHOP | answering(text(ORDER | {"total": "9.5"})), id="a type"),
        pytest.param(SHOP | defined(properties={"id": {"type": "integer", "maximum": 9}}), id="an input"),
    ],
)
def test_an_acceptance_covers_one_change_however_many_calls_show_it(bench, new):
    bench.record(calls=orders(100))
    [one] = bench.replay(new).findings
    accept(bench, one)
    bench.record(calls=orders(101, 102))
    verdict = bench.replay(new)
    [three] = verdict.findings
    assert (verdict.exit_code, three["fingerprint"], three["calls"]) == (0, one["fingerprint"], 3)


@pytest.mark.parametrize(
    ("accepted", "later", "exit_code"),
    [
        ("Order {} is locked", "Permission to read {} was denied by policy", 1),
        ("Unknown column 'total'", "Unknown column 'price'", 1),
        ("TypeError: x is not a function", "RangeError: Invalid time value", 1),
        ("Upstream returned HTTP 404", "Upstream returned HTTP 400", 1),
        ("Locked at 2026-05-01T10:00:00Z", "Locked at 2026-06-02T11:30:07Z", 0),
        ("Bad request 7f3c9a1e-0b2d-4c5e-8f60-123456789abc", "Bad request 01a2b3c4-d5e6-4f70-8192-a3b4c5d6e7f8", 0),
    ],
)
def test_an_acceptance_never_covers_another_error(bench, accepted, later, exit_code):
    bench.record(calls=orders(100, 101))
    accept(bench, bench.replay(failing_with(accepted)).only("call-now-fails"))
    assert bench.replay(failing_with(later)).exit_code == exit_code


def test_two_errors_of_one_tool_are_two_findings(bench):
    bench.record(calls=orders(100, 101, 5))
    verdict = bench.replay(
        SHOP | {"answers": failing_with("Order {} is locked")["answers"] | {"get_order": failure("boom")}}
    )
    assert (sorted(found["calls"] for found in verdict.findings), len(set(fingerprints(verdict)))) == ([1, 2], 2)


def test_another_type_is_another_change(bench):
    bench.record()
    accept(bench, bench.replay(SHOP | answering(text(ORDER | {"total": "9.5"}))).only("response-field-retyped"))
    assert bench.replay(SHOP | answering(text(ORDER | {"total": [9.5]}))).exit_code == 1


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("new", "rule", "successor"),
    [
        ({"tools": [tool("fetch_order")]}, "tool-removed", "fetch_order"),
        (answering(text({"id": 1, "totals": 9.5, "lines": LINES})), "response-field-lost", "totals"),
        (answering(text(ORDER | {"lines": [{"item_sku": "tea"}]})), "response-field-lost", "item_sku"),
        (defined(properties={"order_id": {"type": "integer"}}), "input-narrowed", "order_id"),
    ],
)
def test_a_rename_is_one_finding(bench, source, new, rule, successor):
    bench.record()
    [found] = bench.replay_stored(source, SHOP | new).findings
    assert (found["rule"], found["failing"], successor in found["message"]) == (rule, True, True)


@pytest.mark.parametrize(
    ("new", "rules"),
    [
        (
            {"tools": [tool("send_mail", {"to": {"type": "string"}}, description="Sends mail.")]},
            {"tool-removed", "tool-added"},
        ),
        (
            answering(text({"id": 1, "lines": [{"sku": "tea", "sum": 1}]})),
            {"response-field-lost", "response-field-added"},
        ),
    ],
)
def test_an_unrelated_addition_is_no_rename(bench, new, rules):
    bench.record()
    verdict = bench.replay(SHOP | new)
    assert (verdict.rules, any("renamed" in found["message"] for found in verdict.findings)) == (rules, False)


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({}, {"annotations": {"readOnlyHint": True}}, ("annotations-changed", "note")),
        (
            {"annotations": {"openWorldHint": False}},
            {"annotations": {"openWorldHint": True}},
            ("annotations-changed", "warning"),
        ),
        ({}, {"outputSchema": TOTAL}, ("output-schema-changed", "note")),
        ({"outputSchema": TOTAL}, {}, ("output-schema-changed", "warning")),
    ],
)
def test_what_was_merely_added_is_a_note(bench, was, now, expected):
    script = SHOP | answering(structured(ORDER))
    bench.record(script | defined(**was))
    assert levels(bench.replay(script | defined(**now))) == [expected]
