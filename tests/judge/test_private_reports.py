"""A report spells out no more of an answer than a suite does, apart from the field that a finding is on."""

import json

import pytest
from harness import SHOP, failure, structured, text
from in_process import fingerprints, from_traces_and_from_a_suite

from examples import answering, defined

USERS = ("alice", "bruno", "carla", "dmitri", "erika")
OWED = {"owed": {"alice doe": {"sum": 3}}}


def replayed(bench, source, old, new, tools=None):
    bench.record(SHOP | answering(old) | (tools or {}))
    return bench.replay_stored(source, SHOP | answering(new) | (tools or {}))


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(OWED, OWED, id="no change"),
        pytest.param("| id | alice |\n|---|---|\n| 1 | 2 |", "| id | alice |\n|---|---|\n| 1 | 2 |", id="a column"),
        pytest.param(OWED, {"owed": {"alice doe": {"sum": "3"}}}, id="below a key"),
        pytest.param(OWED, {"owed": {"bruno doe": {"sum": 3}}}, id="a renamed key"),
        pytest.param(OWED, "alice doe owes 3", id="as prose"),
        pytest.param([{"type": "alice", "a": 1}], [{"type": "alice"}], id="a kind"),
        pytest.param(dict.fromkeys(USERS, 1), dict.fromkeys(USERS[1:], 1), id="a tally"),
        pytest.param({user: {"n": 1} for user in USERS}, {user: {"n": "1"} for user in USERS}, id="a map"),
        pytest.param("alice: hello\nbruno: hi\ncarla: bye", "carla: bye", id="labels"),
    ],
)
def test_data_is_not_spelled_out(bench, source, old, new):
    verdict = replayed(bench, source, text(old), text(new))
    assert bool(verdict.findings) == (old != new)
    assert [user for user in USERS if user in json.dumps(verdict.report)] == []


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        (OWED, {"owed": {"alice doe": {"other": 1, "more": 2}}}, "sum"),
        ([{"type": "gift", "note": "a"}], [{"type": "gift"}], "note"),
        ({"id": 1, "sku": "a", "Größe": 2}, {"id": 1, "sku": "a"}, "Größe"),
        ([{"Order ID": 1, "sku": "a"}], [{"sku": "a"}], "Order ID"),
        ("| id | sku | n |\n|---|---|---|\n| 1 | tea | 2 |", "| id | n |\n|---|---|\n| 1 | 2 |", "sku"),
        (
            dict.fromkeys(("total", "open", "shut", "late", "new"), 1),
            {"total": 1, "open": 1, "shut": 1, "new": 1},
            "late",
        ),
    ],
)
def test_a_finding_names_its_field(bench, old, new, name):
    assert replayed(bench, "traces", text(old), text(new)).only("response-field-lost")["path"].endswith("." + name)


def test_a_kind_that_the_schema_lists_is_public(bench):
    rows = {"items": {"properties": {"type": {"enum": ["gift"]}}}}
    tools = defined(outputSchema={"type": "object", "properties": {"rows": rows}})
    old, new = structured({"rows": [{"type": "gift", "note": "a"}]}), structured({"rows": [{"type": "gift"}]})
    assert "structuredContent.rows[type=gift].note" in [
        each["path"] for each in replayed(bench, "traces", old, new, tools).findings
    ]


@pytest.mark.parametrize(("key", "is_named"), [("discount", True), ("alice doe", False), ("alice/notes.md", False)])
def test_an_undeclared_key_is_named_unless_it_is_data(bench, key, is_named):
    tools = defined(outputSchema={"type": "object", "properties": {"id": {}}, "additionalProperties": False})
    verdict = replayed(bench, "traces", structured({"id": 1}), structured({"id": 1, key: 2}), tools)
    assert (key in verdict.only("output-schema-violated")["message"]) == is_named


def test_acceptances_hold_by_fingerprint_and_by_either_spelling_of_a_path(bench):
    new = SHOP | answering(text([{"type": "gift"}]))
    bench.record(SHOP | answering(text([{"type": "gift", "note": "a"}])))
    verdict = bench.replay(new)
    assert fingerprints(verdict) == fingerprints(bench.replay_stored("suite", new))
    for path in (verdict.findings[0]["path"], "*[type=gift].note"):
        bench.settings(f'[[accept]]\nrule = "response-field-lost"\npath = "{path}"\nreason = "known"')
        assert (verdict.exit_code, bench.replay(new).exit_code) == (1, 0)


WORDS = "no account for pat@corp.test with 4111111111111111"


@pytest.mark.parametrize(
    "candidate",
    [
        answering(failure(WORDS)),
        answering(text(WORDS)),
        {"dies": WORDS},
        {"banner": WORDS},
        {"methods": {"tools/list": {"error": {"code": 1, "message": WORDS}}}},
    ],
)
def test_quoted_words_and_arguments_lose_personal_data(bench, candidate):
    bench.record(calls=[("get_order", {"customer": "pat@corp.test"})])
    shown = json.dumps(bench.replay(SHOP | candidate).report)
    assert "no account for *** with ***" in shown and "pat@" not in shown
