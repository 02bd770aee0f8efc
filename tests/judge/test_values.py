"""Lost data and other steady changes, told from rewording and from noise."""

import json
import random
import shlex
import sys
import uuid

import pytest
from harness import structured, text

from upcanary.answers.reading import AnswerReader
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.results import results_of
from upcanary.model.calls import Call, Outcome
from upcanary.model.runs import Noise, Offer, Run
from upcanary.wire.connection import OWN_OPENING

CODE = "get_order: shipped by, was sent with, carrier, thank you for shopping, total, weight, status, results, found"
LOST, CHANGED = {"answer-data-lost"}, {"answer-changed"}
NAMES = ["Kestrel", "Osprey", "Merlin", "Harrier", "Goshawk", "Buzzard"]
ROWS = [{"id": number, "carrier": name} for number, name in enumerate(NAMES)]


def in_code(words):
    return {word for word in words if word in CODE}


def found(old, new, arguments=None, *, is_write=False, own_words=in_code, **noise):
    """`old` is one answer, or a tuple with one for each try."""
    call = Call("tools/call", "get_order", {"arguments": arguments or {}}, OWN_OPENING)

    def run(version, *values):
        responses = (value if isinstance(value, dict) and "result" in value else text(value) for value in values)
        tries = [AnswerReader({}).answer(call, response) for response in responses]
        return Run(offers=[Offer(OWN_OPENING)], answers={call.key: Outcome(call, tries, is_live=True)}, version=version)

    tries = old if isinstance(old, tuple) else (old, old)
    noise = Noise(own_words=own_words, writes={call.key} if is_write else (), **noise)
    [result] = results_of(Assessor({}), run("1.4.0", *tries), run("1.5.0", new), noise)
    return {difference.rule.id for difference in result.assessment.differences}


def table(rows):
    return "| id | carrier |\n|---|---|\n" + "\n".join(f"| {row['id']} | {row['carrier']} |" for row in rows)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Order 7 shipped by Kestrel", "Order 7 shipped"),
        ("Order 7 shipped by Kestrel", "Order 7 was sent"),
        ("Order 7 shipped by Kestrel", "Order 7 shipped by undefined"),
        ("Order 7 shipped by Kestrel", "Order 7 shipped. Thank you for shopping"),
        ("Order 7, total 48.75", "Order 7"),
        ("Order 7 shipped by 顺丰速运", "Order 7 shipped"),
        ({"from": "Kestrel", "to": "Osprey"}, {"from": "Kestrel", "to": "Kestrel"}),
        (ROWS, ROWS[1:]),
        (structured({"rows": ROWS}), structured({"rows": ROWS[::2]})),
        (table(ROWS), table(ROWS[:-1])),
        (("Kestrel, Osprey at 10:00:01", "Kestrel, Osprey at 10:00:02"), "Kestrel at 10:00:03"),
        (tuple(f"Kestrel, Osprey {uuid.UUID(int=7**n)}" for n in (44, 45)), f"Kestrel {uuid.UUID(int=7**43)}"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_data_that_is_gone_is_lost(old, new):
    assert found(old, new) == LOST


@pytest.mark.parametrize(
    ("old", "new", "arguments"),
    [
        ("Order 7 shipped by Kestrel. Thank you for shopping", "Order 7 was sent with Kestrel", {}),
        ("Shipped by Kestrel", "Shipped by Kestrel and Osprey", {}),
        ("Shipped by Kestrel", "Shipped by Osprey", {}),
        ("Results for Osprey: Kestrel", "Results: Kestrel", {"query": "osprey"}),
        ({"total": 48.75}, {"total": 4875}, {}),
        ({"total": 48.75}, {"total": 49}, {}),
        ("Total 1234567", "Total 1,234,567", {}),
        ("Shipped 2024-03-09T10:00:00Z", "Shipped 9/3/24", {}),
        ("Shipped Saturday, 9 March 2024", "Shipped 2024-03-09", {}),
        ({"status": "in_transit"}, {"status": "inTransit"}, {}),
        ("<p class='note'>Kestrel &amp; Osprey</p>", "Kestrel & Osprey", {}),
        ("Found /srv/depot/kestrel.txt", "Found kestrel.txt", {}),
        ("Due 2024-03-09T10:00:00", "Due 2024-03-09T11:00:00", {}),
        (ROWS, ROWS[::-1], {}),
        (ROWS, ROWS[:2], {"limit": 2}),
        (ROWS, ROWS[1:2], {"carrier": "osprey"}),
        ({"rows": ROWS, "total": 6}, {"rows": ROWS[:3], "total": 6}, {}),
        ("\n".join(NAMES), "Kestrel\nOsprey\nUse page=2 for the rest", {}),
        ("Kestrel and Osprey and Merlin", "Kestrel and…", {}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_other_words_values_and_pages_only_change_an_answer(old, new, arguments):
    assert found(old, new, arguments) == CHANGED


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Found 3 at 2024-03-09T10:00:59Z", "Found 3 at 2024-03-09T10:01:00Z"),
        ("Saved as order-20240309-100059.txt", "Saved as order-20240309-100100.txt"),
        ({"at": 1709978459000}, {"at": 1709978460123}),
        ("Found 3 in 0ms", "Found 3 in 12.5 ms"),
        ({"total": 3, "elapsedMs": 0}, {"total": 3, "elapsedMs": 140}),
        ("shop 1.4.0 is up", "shop 1.5.0 is up"),
        ({"version": "7"}, {"version": "8"}),
        ("Loaded from /opt/kestrel", "Loaded from /opt/osprey"),
        ({"a": 1, "b": 2.0}, json.dumps({"b": 2, "a": 1}, indent=2)),
        (("Kestrel", "Osprey"), "Merlin"),
        (("Kestrel, Osprey", "Kestrel"), "Kestrel"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_noise_is_no_change(old, new):
    assert found(old, new, install_paths={"/opt/kestrel", "/opt/osprey"}) == set()


def test_a_change_is_seen_beside_noise_and_beside_a_new_field():
    old = tuple({"total": 48.75, "at": f"10:00:0{second}"} for second in (1, 2))
    assert found(old, {"total": 4875, "at": "10:00:03"}) == CHANGED
    assert found({"total": 48.75}, {"total": 4875, "unit": "cent"}) == {"response-field-added", *CHANGED}
    assert found({"total": 48.75}, {"total": 48.75, "unit": "dollar"}) == {"response-field-added"}


def test_a_loss_that_another_rule_tells_is_not_repeated():
    assert found(ROWS[0], {"id": 0}) == {"response-field-lost"}
    assert found("Kestrel\nOsprey", "No results found") == {"answer-emptied"}
    assert found(ROWS, ROWS[:3]) == {"answer-cut-short"}


@pytest.mark.parametrize("own_words", [None, lambda words: None, lambda words: set()], ids=["url", "large", "wrapper"])
def test_without_the_code_only_an_id_is_known_to_be_data(own_words):
    assert found("Shipped by Kestrel", "Shipped", own_words=own_words) == CHANGED
    assert found("Shipped as upc1a2b3c", "Shipped", own_words=own_words) == LOST
    assert found("Shipped as upc1a2b3c", "Shipped as Kestrel", own_words=own_words) == CHANGED


def test_a_write_is_judged_by_its_shape_and_never_by_the_ids_that_it_made():
    assert found("Committed 3f2a9c1", "Committed 77b0e4d", is_write=True) == set()
    assert found("Shipped by Kestrel", "Shipped", is_write=True) == CHANGED
    assert found("Kestrel\nOsprey", "", is_write=True) <= {"results-went-empty", *CHANGED}
    assert found(ROWS[0], {"id": 0}, is_write=True) == {"response-field-lost"}


def test_the_code_is_read_only_when_a_word_is_gone():
    assert found("Kestrel", "Kestrel, Osprey", own_words=lambda words: pytest.fail("it was read")) == CHANGED


@pytest.mark.parametrize("seed", range(20))
def test_reordering_and_adding_lose_nothing_and_dropping_a_name_does(seed):
    chance = random.Random(seed)
    names = chance.sample(NAMES, 4)
    line = chance.choice([", ", " and ", " | "]).join
    assert LOST.isdisjoint(found(line(names), line(chance.sample(NAMES, 6))))
    assert found(line(names), line(chance.sample(names, 3))) == LOST


SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    order = json.load(open(sys.argv[1]))
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "get_order", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "%s".format(file=__file__, **order)}]},
    }.get(request["method"])
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result or {}}), flush=True)
"""


@pytest.mark.parametrize(
    ("sentence", "rules"),
    [
        ("{buyer} gets it from {carrier}, says {file}", set()),
        ("{carrier} delivers to {buyer}", CHANGED),
        ("A courier delivers to {buyer}", LOST),
    ],
)
def test_a_real_server_s_code_tells_its_wording_from_the_user_s_data(project, sentence, rules):
    data, sides = project.root / "order.json", []
    data.write_text(json.dumps({"buyer": "Wilhelmina", "carrier": "Kestrel"}))
    for name, template in (("before", "{buyer} gets it from {carrier}, says {file}"), ("after", sentence)):
        (project.root / name).mkdir()
        (script := project.root / name / "server.py").write_text(SERVER % template)
        sides.append(shlex.join([sys.executable, "-S", str(script), str(data)]))
    verdict = project.verdict("compare", *sides, "--no-sandbox")
    assert (verdict.rules, verdict.exit_code) == (rules, int(rules == LOST))
    assert not any(value in json.dumps(verdict.report) for value in ("Wilhelmina", "Kestrel"))
