"""Teammates freeze apart, and git puts their suites together."""

import json
import random
import shutil
import subprocess

import pytest
from harness import CALLS, SHOP, text, tool
from in_process import Bench, counts, levels
from systems import skip_without

from upcanary.store.suites import read_suite
from upcanary.support.errors import UsageError

OWN_TOOLS = {name: {"tools": [*SHOP["tools"], tool(f"get_{name}"), tool(f"delete_{name}")]} for name in ("ann", "bob")}
ANSWERS = SHOP["answers"] | {f"{verb}_{name}": text({name: 1}) for name in OWN_TOOLS for verb in ("get", "delete")}
TEAM = SHOP | {"for_client": OWN_TOOLS, "answers": ANSWERS}


def path_of(bench):
    return bench.store / "suites/shop.jsonl"


def teammate(bench, name, calls, script=TEAM, label="old", client=None):
    other = Bench(bench.store.parent.with_name(name), bench.clock)
    if path_of(bench).exists():
        shutil.copytree(bench.store / "suites", other.store / "suites")
    other.record(script, calls, label, name=client or name)
    other.freeze()
    return other


def merge(bench, ours, theirs):
    """Where there is a conflict, both sides are kept."""
    skip_without("git")
    path_of(bench).parent.mkdir(parents=True, exist_ok=True)
    path_of(bench).touch()
    command = ["git", "merge-file", "--union", "--stdout", *map(path_of, (ours, bench, theirs))]
    path_of(bench).write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)


def owners(bench):
    calls = (each.call for each in read_suite(bench.store, "shop").calls)
    return sorted((call.name, call.arguments.get("id"), call.opening.client["name"]) for call in calls)


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("bobs_label", ["old", "started otherwise"])
def test_every_call_stays_with_its_client_in_any_order_of_lines(bench, has_base, bobs_label):
    if has_base:
        bench.record(TEAM, CALLS[:1])
        bench.freeze()
    ann = teammate(bench, "ann", [("get_ann", {"id": 5}), ("get_order", {"id": 7})])
    bob = teammate(bench, "bob", [("get_bob", {"id": 6}), ("get_order", {"id": 7})], label=bobs_label)
    merge(bench, ann, bob)
    expected, lines = owners(bench), path_of(bench).read_text().splitlines()
    assert expected[:2] == [("get_ann", 5, "ann"), ("get_bob", 6, "bob")]
    assert len(expected) == 3 + has_base
    chance = random.Random(0)
    for _ in range(3):
        verdict = bench.replay(TEAM, suite_only=True, strict=True)
        assert (verdict.findings, counts(verdict, "replayed"), owners(bench)) == ([], (len(expected),), expected)
        mixed = [*lines, *chance.sample(lines, 5)]
        path_of(bench).write_text("\n".join(chance.sample(mixed, len(mixed))))
    bench.freeze()
    assert owners(bench) == expected
    tidied = path_of(bench).read_text().splitlines()
    assert len(set(tidied)) == len(tidied)


def test_calls_frozen_on_the_old_release_only_warn_after_a_merge_with_the_new(bench):
    bench.record(TEAM, CALLS[:1])
    bench.freeze()
    upgraded = TEAM | {"version": "2.0", "answers": {"get_order": text({"id": 1})}}
    ann = teammate(bench, "ann", CALLS[:1], upgraded, client="test-client")
    merge(bench, ann, teammate(bench, "bob", CALLS[1:], client="test-client"))
    verdict = bench.replay(upgraded, suite_only=True)
    assert (verdict.exit_code, set(levels(verdict))) == (0, {("response-field-lost", "warning")})


def test_the_suites_of_two_releases_are_not_mixed(bench):
    merge(bench, teammate(bench, "ann", CALLS), teammate(bench, "bob", CALLS, TEAM | {"version": "2.0"}))
    with pytest.raises(UsageError, match=r"two releases, 1\.0 and 2\.0"):
        owners(bench)


@pytest.mark.parametrize(("change", "label"), [({}, "old"), ({}, "otherwise"), ({"version": "2.0"}, "old")])
def test_freeze_keeps_the_tools_that_only_a_teammate_is_shown(bench, change, label):
    bench.record(TEAM, CALLS)
    bench.freeze()
    ann = teammate(bench, "ann", [("get_ann", {"id": 5}), ("delete_ann", {"id": 5})])
    bob = teammate(ann, "bob", CALLS, TEAM | change, label)
    assert {("get_ann", 5, "ann"), ("delete_ann", 0, "ann")} < set(owners(bob))
    assert bob.replay(TEAM | change, suite_only=True, strict=True).exit_code == 0
    lost = TEAM | change | {"for_client": {"bob": OWN_TOOLS["bob"]}}
    assert ("tool-removed", "get_ann") in bob.replay(lost, suite_only=True).failing


def test_a_tool_that_is_gone_for_me_is_gone_for_my_teammates_too(bench):
    script = TEAM | OWN_TOOLS["ann"] | {"for_client": {}}
    bench.record(script, CALLS)
    bench.freeze()
    bob = teammate(teammate(bench, "ann", [("get_ann", {"id": 5})], script), "bob", CALLS, SHOP | {"version": "2.0"})
    assert bob.replay(SHOP | {"version": "2.0"}, suite_only=True, strict=True).findings == []


def numbered_suite(bench, clients, calls):
    header = {"type": "suite", "format": 1, "target": "x", "server": {}, "since": 1, "listed": []}
    opening = {"type": "opening", "revision": "2025-06-18", "capabilities": {}, "roots": [], "agreed": ""}
    call = {"type": "call", "method": "tools/call", "name": "get_order", "derived": {"shape": "object"}}
    lines = [header | {"stray_stdout": False, "volatile": []}, *(opening | {"client": {"name": n}} for n in clients)]
    lines += [call | {"params": {"arguments": {"id": place}}} | own for place, own in enumerate(calls)]
    path_of(bench).parent.mkdir(parents=True, exist_ok=True)
    path_of(bench).write_text("\n".join(map(json.dumps, lines)))


def test_numbered_clients_are_read_unless_a_merge_has_confused_them(bench):
    calls = [{}, {"opening": 1}, {"opening": 1}]
    numbered_suite(bench, ["main", "ann", "ann"], calls)
    assert [client for *_, client in owners(bench)] == ["main", "ann", "ann"]
    numbered_suite(bench, ["main", "ann", "bob"], [*calls, {"outline": True}])
    assert "same number" in read_suite(bench.store, "shop").remarks[0]
    numbered_suite(bench, ["main", "ann", "bob"], calls)
    with pytest.raises(UsageError, match="a merge gave two clients the same number"):
        owners(bench)
