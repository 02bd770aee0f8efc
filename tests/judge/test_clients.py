"""What clients are shown, and what they refuse."""

import pytest
from harness import CALLS, ORDER, SHOP, failure, structured, text, tool
from in_process import counts, from_traces_and_from_a_suite, levels

from examples import answering, defined

TWO_TOOLS = SHOP | {"tools": [*SHOP["tools"], tool("get_user")]}
LOST = answering(text({"id": 1, "lines": ORDER["lines"]}))
NO_ITEMS = defined(properties={"id": {"type": "integer"}, "tags": {"type": "array"}})
UNDEFINED = answering({"result": {"content": [{"type": "json", "json": ORDER}]}})


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({}, {"page_size": 1}, [("listing-paged", "warning")]),
        ({}, {"page_size": 2}, []),
        ({"page_size": 1}, {"page_size": 1}, []),
        ({"page_size": 1}, {}, []),
    ],
)
def test_only_a_listing_that_becomes_paged_warns(bench, source, was, now, expected):
    bench.record(TWO_TOOLS | was)
    assert levels(bench.replay_stored(source, TWO_TOOLS | now)) == expected


@from_traces_and_from_a_suite
@pytest.mark.parametrize("flaw", [NO_ITEMS, UNDEFINED])
def test_what_clients_refuse_does_not_fail_when_it_is_old(bench, source, flaw):
    bench.record(SHOP | flaw)
    assert bench.replay_stored(source, SHOP | flaw, strict=True).exit_code == 0


def test_a_server_that_kept_dying_before_does_not_fail_for_it(bench):
    bench.record()
    frail = SHOP | {"later": {"after": 5} | answering("crash")}
    assert levels(bench.replay(frail, baseline=frail)) == [("server-unstable", "note")]


@pytest.mark.parametrize("part", ["inputSchema", "outputSchema"])
def test_a_schema_past_the_limits_hides_no_other_finding(bench, part):
    definitions = {f"d{n}": {"allOf": [{"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2}] * 2} for n in range(40)}
    bomb = {"type": "object", "properties": {"id": {"$ref": "#/$defs/d0"}}, "$defs": definitions | {"d40": {}}}
    others = [tool("get_user"), tool("get_tax")]
    answers = {"answers": SHOP["answers"] | {"get_bill": structured({"id": 1})}}
    bench.record({"tools": [tool("get_bill"), *SHOP["tools"], *others]} | answers, [("get_bill", {"id": 1}), *CALLS])
    tools = [tool("get_bill", **{part: bomb}), *SHOP["tools"], tool("get_user", required=["id"])]
    verdict = bench.replay({"tools": tools, "answers": answers["answers"] | LOST["answers"]})
    assert verdict.failing == {
        ("response-field-lost", "get_order"),
        ("input-narrowed", "get_user"),
        ("tool-removed", "get_tax"),
    }
    assert any(found["subject"] == "get_bill" and "100,000" in found["message"] for found in verdict.findings)


def dated(day):
    return SHOP | defined(description=f"Finds an order. Today is {day}.")


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    "days",
    [
        ("2026-03-01", "2026-03-02", "2027-01-15"),
        ("Monday, March 2, 2026", "Tuesday, March 3, 2026", "Friday, 1 May 2026"),
        ("2026-03-01T09:15:00Z", "2026-03-01T09:16:30Z", "2026-04-01T00:00:00Z"),
    ],
)
def test_a_date_in_a_description_makes_no_other_release(bench, source, days):
    for day, call in zip(days, CALLS, strict=False):
        bench.record(dated(day), [call])
    for baseline in (None, dated(days[2])):
        verdict = bench.replay_stored(source, dated(days[2]), baseline=baseline, strict=True)
        assert (verdict.findings, counts(verdict, "replayed", "other_releases")) == ([], (2, 0))


def test_other_words_in_a_description_do(bench):
    for day, call in zip(("a holiday", "a workday"), CALLS, strict=True):
        bench.record(dated(day), [call])
    assert counts(bench.replay(dated("a workday")), "replayed", "other_releases") == (1, 1)


@from_traces_and_from_a_suite
@pytest.mark.parametrize("clients", [("plain", "rich"), ("rich", "plain")])
def test_clients_that_are_shown_other_tools_share_one_release(bench, source, clients):
    plain = SHOP | {"answers": SHOP["answers"] | {"get_user": text({"name": "Ann"})}}
    script = plain | {"for_client": {"rich": {"tools": TWO_TOOLS["tools"]}}}
    for name in clients:
        bench.record(script, {"plain": CALLS, "rich": [("get_user", {"id": 1})]}[name], name=name)
    for baseline in (None, script):
        verdict = bench.replay_stored(source, script, baseline=baseline, strict=True)
        assert (verdict.findings, counts(verdict, "replayed", "other_releases")) == ([], (3, 0))
    assert bench.replay_stored(source, plain).failing == {("tool-removed", "get_user")}


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("modern", "baseline", "rules"),
    [
        pytest.param({}, None, set(), id="alike"),
        pytest.param(LOST, None, {"response-field-lost"}, id="a lost field"),
        pytest.param({"tools": []}, None, {"tool-removed"}, id="a lost tool"),
        pytest.param(answering(failure("boom")), SHOP, {"call-now-fails"}, id="an error"),
        pytest.param(LOST, SHOP | {"for_modern": {}}, {"response-field-lost"}, id="the old release was right there"),
        pytest.param(LOST, SHOP | {"for_modern": LOST}, set(), id="the old release was no better there"),
    ],
)
def test_a_newly_offered_revision_is_tried_too(bench, source, modern, baseline, rules):
    bench.record()
    verdict = bench.replay_stored(source, SHOP | {"for_modern": modern}, baseline=baseline)
    assert (verdict.rules, verdict.exit_code) == (rules, int(bool(rules)))
    assert all("over revision 2026-07-28" in found["message"] for found in verdict.findings)
    assert any("offers revision 2026-07-28" in remark for remark in verdict.report["remarks"])


def test_a_break_in_both_revisions_is_one_finding(bench):
    bench.record()
    assert levels(bench.replay(SHOP | LOST | {"for_modern": {}})) == [("response-field-lost", "breaking")]


@pytest.mark.parametrize("reply", ["hang", "crash", {"error": {"code": -32601, "message": "Method not found"}}])
def test_a_server_that_does_not_know_the_newer_revision_is_not_blamed(bench, reply):
    bench.record()
    methods = dict.fromkeys(("server/discover", "tools/list"), reply)
    verdict = bench.replay(SHOP | {"for_modern": {"methods": methods}}, strict=True)
    assert (verdict.exit_code, verdict.findings) == (0, [])
    assert not any("2026-07-28" in remark for remark in verdict.report["remarks"])
