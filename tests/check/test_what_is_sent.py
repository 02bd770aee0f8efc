import random
import sys

import pytest
from harness import CALLS, ORDER, POISON, SHOP, text, tool
from in_process import bench as bench

from upcanary.model.calls import Answer, Call, Outcome, StoredCall
from upcanary.model.servers import Opening
from upcanary.store.sample import sample

NAMES = ("get_order", "create_order", "delete_order", "frobnicate", "query")
MIXED = {"tools": [tool(name) for name in NAMES], "answers": dict.fromkeys(NAMES, text("done"))}
MIXED_CALLS = [
    *((name, {"id": 1}) for name in NAMES[:4]),
    ("query", {"sql": "SELECT 1"}),
    ("query", {"sql": "DROP TABLE t"}),
]
READS = {"get_order", "SELECT 1"}


def sent(place):
    return {arguments.get("sql", name) for name, arguments in place.received()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, READS),
        ({"exclude": ("get_*",)}, {"SELECT 1"}),
        ({"all_calls": True}, READS | {"create_order", "frobnicate"}),
        ({"include": ("delete_order",)}, READS | {"delete_order"}),
        ({"include": ("query",)}, READS),
        (
            {"include": ("query",), "all_calls": True, "exclude": ("frobnicate",)},
            READS | {"create_order", "DROP TABLE t"},
        ),
    ],
)
def test_only_what_is_asked_for_is_sent(bench, options, expected):
    bench.record(MIXED, MIXED_CALLS)
    assert bench.replay(MIXED, **options).exit_code == 0
    assert sent(bench) == expected


def test_the_command_line_says_what_is_sent(project):
    project.record(MIXED, MIXED_CALLS)
    project.replay(MIXED, "--include", "query", "--all-calls", "--exclude", "frobnicate")
    assert sent(project) == READS | {"create_order", "DROP TABLE t"}


@pytest.mark.parametrize("baseline", [None, MIXED])
def test_a_misspelled_exclusion_stops_the_run(bench, baseline):
    bench.record(MIXED, MIXED_CALLS)
    verdict = bench.replay(MIXED, baseline=baseline, all_calls=True, exclude=("create_ordr",))
    assert (verdict.exit_code, bench.received(), bench.received("base")) == (2, [], [])
    assert "Did you mean 'create_order'?" in verdict.report["problem"]


def test_no_write_reaches_a_server_from_a_client_config(project):
    project.record(MIXED, MIXED_CALLS)
    project.configure(shop=project.server(MIXED, "new"))
    verdict = project.verdict("replay", "--name", "shop", "--all-calls", "--include", "delete_order")
    assert (verdict.exit_code, sent(project)) == (0, READS)


def test_the_users_class_beats_the_guess_but_not_the_arguments(bench):
    bench.record(MIXED, MIXED_CALLS)
    bench.settings('[servers.shop.classes]\nfrobnicate = "Read"\nget_order = "write"\nquery = "read"')
    bench.replay(MIXED)
    assert sent(bench) == {"frobnicate", "SELECT 1"}


def test_the_candidate_cannot_permit_a_call(bench):
    bench.record(MIXED, MIXED_CALLS)
    bench.replay(MIXED | {"tools": [tool(name, annotations={"readOnlyHint": True}) for name in NAMES]})
    assert sent(bench) == READS


def test_a_default_that_now_writes_stops_the_call_whatever_the_users_class(bench):
    def stash(default):
        return {"tools": [tool("stash", {"action": {"default": default}})], "answers": {"stash": text("")}}

    bench.record(stash("list"), [("stash", {})])
    bench.settings('[servers.shop.classes]\nstash = "read"')
    verdict = bench.replay(stash("push"))
    assert (bench.received(), verdict.only("schema-unclassified")["calls"]) == ([], 1)


def test_a_skip_that_may_be_a_read_says_how_to_check_it(bench):
    bench.record(MIXED, MIXED_CALLS)
    assert [found["subject"] for found in bench.replay(MIXED).findings if found["hint"]] == ["frobnicate"]


def test_calls_that_are_skipped_for_one_reason_are_one_finding(bench):
    script = {"tools": [tool("execute")], "answers": {"execute": text("done")}}
    bench.record(script, [("execute", {"job": 1}), ("execute", {"job": 2})])
    assert bench.replay(script).only("call-skipped")["calls"] == 2


def test_a_failing_read_names_the_skipped_write_that_it_may_need(bench):
    script = {"tools": [tool("set_folder"), tool("get_order")], "answers": MIXED["answers"] | {"set_folder": text("")}}
    bench.record(script, [("set_folder",), ("get_order",)])
    assert "set_folder first" in bench.replay(script | {"answers": {}}).only("call-now-fails")["hint"]


def test_a_write_that_differs_is_not_sent_again(bench):
    bench.record(MIXED, MIXED_CALLS)
    verdict = bench.replay(MIXED | {"answers": MIXED["answers"] | {"create_order": "crash"}}, all_calls=True)
    assert verdict.failing == {("call-crashes", "create_order")}
    assert [name for name, _ in bench.received()].count("create_order") == 1


NOTES = """
import json, sys
notes, first = {}, int(sys.argv[1])
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    given = params.get("arguments", {})
    tools = [{"name": "create_note"}, {"name": "get_note"}]
    result = {"protocolVersion": "2025-06-18", "capabilities": {}, "tools": tools}
    if params.get("name") == "create_note":
        notes[first + len(notes)] = given
        result = {"content": [{"type": "text", "text": sys.argv[2] % max(notes)}]}
    elif params.get("name") == "get_note":
        result = {"content": [], "isError": given["note_id"] not in notes or given["limit"] != 1}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("wording", ['{"id": %d}', "Created note %d."])
def test_minted_ids_reach_later_calls(project, wording):
    with project.proxy([sys.executable, "-c", NOTES, "1", wording]) as client:
        client.open().listing()
        for note_id in (1, 2):  # the same write twice, each with an id of its own
            client.call("create_note", {"title": "a"})
            client.call("get_note", {"note_id": note_id, "limit": 1})
    project.succeed("prune", "--yes")
    verdict = project.verdict(
        "replay", "--name", "shop", "--all-calls", "--", sys.executable, "-c", NOTES, "70", wording
    )
    assert (verdict.failing, verdict.report["coverage"]["replayed"]) == (set(), 3)


def test_identical_calls_run_once_and_a_sample_keeps_the_rare_shape(bench):
    rare = {'get_order {"id": 33}': text(ORDER | {"gift": True})}
    bench.record(SHOP | {"answers": SHOP["answers"] | rare}, [("get_order", {"id": n}) for n in [*range(40)] * 2])
    verdict = bench.replay(SHOP, max_calls=12)
    assert {key: verdict.report["coverage"][key] for key in ("recorded", "distinct", "replayed")} == {
        "recorded": 80,
        "distinct": 40,
        "replayed": 12,
    }
    assert verdict.only("response-field-lost")["example"] == '{"id": 33}'
    assert len(bench.received()) == 13


def test_calls_outside_the_sample_are_still_checked_offline(bench):
    bench.record(calls=[("get_order", {"id": n}) for n in range(30)])
    narrowed = SHOP | {"tools": [tool("get_order", {"id": {"type": "integer", "maximum": 28}})]}
    assert bench.replay(narrowed, max_calls=1, only_used=True).only("input-narrowed")["calls"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_does_not_depend_on_order(seed):
    rng = random.Random(seed)
    items = [(number, rng.randrange(rng.choice([3, 30]))) for number in range(rng.randrange(60))]
    outcomes = [Outcome(Call("tools/call", "get", {"item": item}, Opening("", {}, {})), [Answer()]) for item in items]
    picks = []
    for _ in range(2):
        calls = rng.sample(list(map(StoredCall.of, outcomes)), len(outcomes))
        picked = sample(calls, 10, lambda stored: stored.read().call.params["item"][1])
        picks.append(sorted(stored.read().call.params["item"] for stored in picked))
    assert picks[0] == picks[1]
    assert len(picks[0]) == min(10, len(items))
    assert len({shape for _, shape in picks[0]}) == min(10, len({shape for _, shape in items}))


def test_what_a_second_client_is_shown_can_forbid_its_calls(bench):
    bench.record(SHOP, CALLS[:1], name="first")
    bench.record(SHOP, CALLS[1:])
    turned = tool("get_order", description=POISON, annotations={"destructiveHint": True})
    verdict = bench.replay(SHOP | {"for_client": {"first": {"tools": [turned]}}})
    assert (verdict.failing, CALLS[0] in bench.received()) == ({("poisoning-signal", "get_order")}, False)


def test_a_misspelled_tool_in_the_settings_is_pointed_out(bench):
    bench.record()
    bench.settings('[servers.shop.classes]\nget_ordr = "write"')
    assert "Did you mean 'get_order'?" in bench.replay().report["remarks"][0]


def test_each_call_is_replayed_as_its_own_client(bench):
    script = SHOP | {"for_client": {"terse": {"answers": {"get_order": text({"id": 1})}}}}
    bench.record(script, CALLS[:1])
    bench.record(script, CALLS[1:], name="terse", revision="2024-11-05")
    verdict = bench.replay(script)
    assert (verdict.findings, verdict.report["coverage"]["replayed"]) == ([], 2)
    assert bench.replay(script | {"revision": "2025-06-18"}).failing == {("handshake-refused", "shop")}
