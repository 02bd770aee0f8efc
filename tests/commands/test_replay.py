import json
import os
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CALLS, ORDER, POISON, SHOP, UPCANARY, failure, is_alive, structured, text, tool, wait_for
from in_process import bench as bench
from systems import needs_signals

BROKEN = SHOP | {"version": "2.0", "answers": {"get_order": text({"id": 1, "lines": [{"sku": "a"}]})}}
FIRST = 'get_order {"id": 1}'
ONE_GONE = SHOP | {"answers": SHOP["answers"] | {FIRST: failure("no such order")}}


def test_a_days_work_on_the_candidate_does_not_hide_its_break(bench):
    bench.record()
    bench.record(BROKEN, [*CALLS, ("get_order", {"id": 3})])
    verdict = bench.replay(BROKEN, label="old")
    assert verdict.only("response-field-lost")["path"] == "content[0].text.total"
    assert (verdict.report["reference"], verdict.report["coverage"]["other_releases"]) == ("1.0", 3)
    assert bench.replay(BROKEN, release="2.0").exit_code == 0


def test_the_candidate_is_known_also_when_it_is_started_in_another_way(bench):
    bench.record()
    bench.record(BROKEN, label="daily")
    assert bench.replay(BROKEN).report["reference"] == "1.0"


def test_a_package_version_tells_releases_apart_when_the_server_does_not(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP, "2.0.0": BROKEN | {"version": "1.0"}, "3.0.0": BROKEN | {"version": "1.0"}})
    for version in ("1.0.0", "2.0.0"):
        with project.proxy(["npx", "-y", f"shop@{version}"]) as client:
            client.open().call(*CALLS[0])
    for version, reference in (("2.0.0", "1.0.0"), ("3.0.0", "2.0.0")):
        verdict = project.verdict("replay", "--name", "shop", "--", "npx", "--yes", f"shop@{version}")
        assert verdict.report["reference"] == reference


def test_a_hang_that_is_only_a_warning_does_not_excuse_the_other_calls(bench):
    bench.record()
    bench.record(ONE_GONE, CALLS[:1])
    assert bench.replay(SHOP | {"answers": {"get_order": "hang"}}).exit_code == 1


def test_a_null_error_beside_a_result_is_no_error(bench):
    greeting = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}, "error": None}
    bench.record()
    assert bench.replay(SHOP | {"methods": {"initialize": greeting}}).findings == []


def test_a_release_compared_with_itself_says_so(bench):
    bench.record()
    assert "compared with itself" in bench.replay(label="old").report["remarks"][0]


def test_a_call_that_has_failed_since_is_only_a_warning(bench):
    bench.record()
    bench.record(ONE_GONE)
    verdict = bench.replay(ONE_GONE)
    assert (verdict.exit_code, verdict.only("call-now-fails")["level"]) == (0, "warning")
    assert bench.replay(ONE_GONE, strict=True).exit_code == 1


def test_a_later_listing_is_never_the_contract(bench):
    turning = SHOP | {"later": {"after": 1, "tools": [tool("get_order", description="Now warm.")]}}
    with bench.proxy(turning) as client:
        client.open().call(*CALLS[0])
        client.listing()
    verdict = bench.replay(turning)
    assert [(found["rule"], found["level"]) for found in verdict.findings] == [("changed-mid-run", "note")]


def test_a_run_without_a_listing_borrows_one_or_is_judged_on_its_calls(bench):
    modern = SHOP | {"modern": True}
    with bench.proxy(modern) as client:
        client.call(*CALLS[0])
    assert "never listed the tools" in bench.replay(modern).report["remarks"][0]
    assert ("tool-removed", "get_order") in bench.replay(modern | {"tools": []}).failing
    bench.record(modern, [])
    verdict = bench.replay(modern | {"tools": [tool("get_order", {"id": {"type": "string"}})]})
    assert verdict.only("input-narrowed")["calls"] == 1


def test_calls_in_a_batch_are_recorded(bench):
    with bench.proxy(SHOP, revision="2025-03-26") as client:
        client.open().send([client.message("tools/call", {"name": name, "arguments": given}) for name, given in CALLS])
        assert len(client.read()) == 2
    assert bench.replay(BROKEN).only("response-field-lost")["calls"] == 2


def test_a_task_is_followed_to_its_result(bench):
    bench.record(SHOP | {"modern": True})
    task = {"result": {"resultType": "task", "taskId": "t", "status": "working", "pollIntervalMs": 1}}
    for answer, rules in ((SHOP, set()), (BROKEN, {"response-field-lost"})):
        ended = {"result": {"taskId": "t", "status": "completed"} | answer["answers"]["get_order"]}
        script = SHOP | {"modern": True, "answers": {"get_order": task}, "methods": {"tasks/get": ended}}
        assert bench.replay(script).rules == rules


def test_what_the_baseline_does_too_is_stale_data(bench):
    bench.record()
    assert "--baseline" in bench.replay(ONE_GONE).only("call-now-fails")["hint"]
    verdict = bench.replay(ONE_GONE, baseline=ONE_GONE)
    assert (verdict.exit_code, verdict.rules, verdict.report["coverage"]["stale"]) == (0, {"stale-data"}, 1)
    assert bench.replay(ONE_GONE, baseline=SHOP).exit_code == 1


def test_the_baseline_excuses_late_tools_and_prompt_data_but_no_poisoned_definition(bench):
    script = SHOP | {"prompts": [{"name": "page"}], "texts": {"page": "Hello."}}
    bench.record(script, [*CALLS, ("prompt:page",)])
    for description, exit_code in (("Loaded late.", 0), (POISON, 1)):
        later = {"after": 1, "tools": [*SHOP["tools"], tool("get_user", description=description)]}
        today = script | {"texts": {"page": POISON}, "later": later}
        assert bench.replay(today).exit_code == 1
        assert bench.replay(today, baseline=today).exit_code == exit_code


def test_the_options_reach_a_check_of_real_processes(project):
    old = SHOP | {"tools": [*SHOP["tools"], tool("get_user")]}
    project.record(old, [*CALLS, ("get_order", {"id": 3})])
    crashing = SHOP | {"answers": {"get_order": "crash"}}
    baseline = shlex.join(project.server(old, "base"))
    options = ("--only-used", "--strict", "--max-calls", 1)
    verdict = project.replay(crashing, "--baseline", baseline, *options)
    assert verdict.failing == {("call-crashes", "get_order"), ("tool-removed", "get_user")}
    assert (verdict.only("tool-removed")["level"], verdict.report["coverage"]["replayed"]) == ("warning", 1)
    assert "out of tea" in verdict.only("call-crashes")["now"]
    assert project.received("base")


def test_a_real_process_that_is_slow_or_hangs(project):
    project.record(calls=CALLS[:1])
    assert project.replay(SHOP, "--max-ms", 0).rules == {"too-slow"}
    hanging = project.replay(SHOP | {"answers": {"get_order": "hang"}}, "--timeout", 0.5)
    # A busy machine may use up that time on the start already.
    assert hanging.rules == {"call-hangs"} or "hung" in hanging.report["problem"]


def test_an_option_that_went_to_the_server_is_pointed_out(project):
    project.record()
    verdict = project.verdict("replay", "--name", "shop", "--", *project.server(SHOP, "new"), "--strict")
    assert "--strict stands after --" in verdict.report["remarks"][0]


def test_nothing_left_to_compare_is_not_safe(bench):
    bench.record()
    empty = SHOP | {"answers": {"get_order": failure("no such order")}}
    assert bench.replay(empty, baseline=empty).exit_code == 3


@pytest.mark.parametrize("baseline", [SHOP | {"tools": []}, BROKEN])
def test_a_baseline_that_is_not_the_recorded_release_is_refused(bench, baseline):
    bench.record()
    assert bench.replay(BROKEN, baseline=baseline).exit_code == 2


def test_a_baseline_from_git_is_used_unless_it_could_be_the_candidate(project):
    project.record()
    project.configure(shop=project.server(ONE_GONE, "old"))
    project.git("init")
    project.git("add", ".mcp.json")
    project.git("commit", "-m", "base")
    same = project.verdict("replay", "--name", "shop", "--baseline-ref", "HEAD")
    assert (same.exit_code, "No baseline was used" in " ".join(same.report["remarks"])) == (1, True)
    project.configure(shop=project.server(ONE_GONE, "new"), added=project.server(SHOP, "added"))
    verdict = project.verdict("replay", "--baseline-ref", "HEAD")
    assert (verdict.exit_code, verdict.rules) == (0, {"stale-data"})
    assert [server["exit_code"] for server in verdict.report["servers"]] == [2, 0]


def test_flaws_that_the_old_version_had_are_notes(bench):
    schema = {"type": "object", "required": ["missing"]}
    flawed = {"banner": "hi", "tools": [tool("get_order", outputSchema=schema), tool("x" * 70)]}
    flawed["answers"] = {"get_order": structured({"id": 1})}
    bench.record(flawed)
    verdict = bench.replay(flawed, strict=True)
    assert (verdict.exit_code, verdict.rules) == (0, {"stray-stdout", "definition-invalid", "output-schema-violated"})


def test_calls_group_by_their_enum_arguments(bench):
    script = SHOP | {"tools": [tool("get_order", {"view": {"enum": ["a", "b"]}})]}
    bench.record(script, [("get_order", {"view": view}) for view in "ab"])
    verdict = bench.replay(script | {"answers": SHOP["answers"] | {'get_order {"view": "b"}': text({})}})
    assert verdict.failing == {("response-field-lost", "get_order")}


def test_text_is_a_value_for_a_json_file_or_by_setting(bench):
    bench.record(calls=[("get_order", {"path": "Settings.JSON"})])
    assert bench.replay(BROKEN).findings == []
    bench.record()
    bench.settings('[servers.shop]\ntext_is_value = ["get_order"]')
    assert bench.replay(BROKEN).findings == []


def test_only_used_spares_what_no_call_hits(bench):
    bench.record(SHOP | {"tools": [*SHOP["tools"], tool("get_user")]})
    assert bench.replay().exit_code == 1
    assert bench.replay(SHOP, only_used=True).exit_code == 0
    assert bench.replay(SHOP | {"tools": []}, only_used=True).failing == {("tool-removed", "get_order")}


def test_a_rename_is_hinted_at(bench):
    bench.record()
    assert "renamed to getOrder?" in bench.replay(SHOP | {"tools": [tool("getOrder")]}).only("tool-removed")["message"]


def test_a_prompt_with_a_clock_is_no_finding(bench):
    script = SHOP | {"prompts": [{"name": "now"}], "texts": {"now": "It is 10:59."}}
    bench.record(script, [*CALLS, ("prompt:now",)])
    ticking = script | {"texts": {"now": "It is 11:00."}, "later": {"after": 3, "texts": {"now": "It is 11:01."}}}
    assert bench.replay(ticking, strict=True).findings == []


def test_a_crash_is_blamed_on_its_call_and_the_run_goes_on(bench):
    bench.record(calls=[("get_order", {"id": n}) for n in range(40)])
    verdict = bench.replay(SHOP | {"answers": SHOP["answers"] | {FIRST: "crash"}})
    [crash] = verdict.findings
    assert (crash["example"], crash["calls"], verdict.report["coverage"]["replayed"]) == ('{"id": 1}', 1, 40)
    assert "out of tea" in crash["now"]


def test_a_tool_that_always_hangs_costs_one_confirmation(bench):
    bench.record(calls=[("get_order", {"id": n}) for n in range(40)])
    verdict = bench.replay(SHOP | {"answers": {"get_order": "hang"}})
    assert (verdict.only("call-hangs")["calls"], verdict.only("call-skipped")["calls"]) == (1, 39)


def without_timings(value):
    if isinstance(value, dict):
        return {k: without_timings(v) for k, v in value.items() if k != "seconds" and not k.endswith("_ms")}
    return [without_timings(item) for item in value] if isinstance(value, list) else value


def test_the_report_does_not_depend_on_the_order_of_completion(bench):
    bench.record(calls=[("get_order", {"id": n}) for n in range(24)])
    answers = [text(ORDER), text({"id": 1}), failure("boom"), text(ORDER | {"total": "1"}), text("prose"), text([])]
    reports = []
    for seed in range(4):
        rng = random.Random(seed)
        script = {f'get_order {{"id": {n}}}': answers[n % 6] | {"sleep": rng.random() / 50} for n in range(24)}
        verdict = bench.replay(SHOP | {"answers": script}, concurrency=rng.choice([1, 5, 24]))
        reports.append(without_timings(verdict.report))
    assert len(reports[0]["findings"]) > 3
    assert all(report == reports[0] for report in reports)


@pytest.mark.parametrize(
    ("command", "timeout", "words"),
    [
        (["no-such-server"], 60, "no such command"),
        ([sys.executable, "-c", "raise SystemExit('no module named tea')"], 60, "no module named tea"),
        ([sys.executable, "-c", "import time; time.sleep(600)"], 0.1, "hung before the handshake"),
    ],
)
def test_a_candidate_that_does_not_start(project, command, timeout, words):
    project.record()
    verdict = project.verdict("replay", "--name", "shop", "--timeout", timeout, "--", *command)
    assert (verdict.exit_code, verdict.report["verdict"], words in verdict.report["problem"]) == (3, "unknown", True)


def test_an_unknown_name_says_where_it_looked_and_what_it_found(project):
    project.record()
    verdict = project.verdict("replay", "--name", "shoop", "--", "true")
    assert verdict.exit_code == 2
    assert f"{project.store}. Names found there: shop." in verdict.report["problem"]


def test_bad_usage_is_json_too(project):
    assert "--strikt" in project.verdict("replay", "--strikt").report["problem"]


@needs_signals
def test_ctrl_c_leaves_no_server_behind(project):
    project.record()
    project.record(server="other")
    command = ["sh", "-c", "trap '' TERM; echo $$ >> $SCRIPTED_LOGS/pids; exec sleep 600"]
    project.configure(shop=command, other=command)
    with subprocess.Popen([*UPCANARY, "replay"], cwd=project.root, stderr=subprocess.PIPE) as replay:
        pids = Path(os.environ["SCRIPTED_LOGS"], "pids")
        wait_for(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        replay.send_signal(signal.SIGINT)
        assert (replay.wait(30), replay.stderr.read()) == (130, b"")
    wait_for(lambda: not any(map(is_alive, pids.read_text().split())))


def test_several_reports_in_one_run_and_github_annotations(project):
    project.record()
    outputs = [
        word for name in ("r.json", "r.md", "r.xml", "r.sarif", "r.html") for word in ("--output", f"out/{name}")
    ]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "out/summary")}
    done = project.run("replay", "--name", "shop", *outputs, "--", *project.server(BROKEN, "new"), env=github)
    assert (done.returncode, "DO NOT UPGRADE" in done.stdout, done.stderr.startswith("::error ")) == (1, True, True)
    assert [b"get_order" in path.read_bytes().replace(b"\\", b"") for path in project.root.glob("out/*")] == [True] * 6
    assert json.loads((project.root / "out/r.json").read_text())["verdict"] == "do-not-upgrade"
