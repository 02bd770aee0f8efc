"""A verdict with nothing recorded, seen from the command line. The sandbox has tests of its own."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
from harness import ORDER, SHOP, failure, text, tool
from install.local_registry import TIMES, needs
from systems import IS_WINDOWS, needs_sh

ID = {"order_id": {"type": "string"}}
STORE = {
    "tools": [tool("list_orders", {"x": {}}), tool("get_order", ID, ID), tool("cancel_order", ID, ID)],
    "answers": {
        "list_orders": text([{"id": "ord-77"}]),
        'get_order {"order_id": "ord-77"}': text(ORDER),
        "cancel_order": text("Done."),
    },
}


def answering(answer, script=STORE):
    return script | {"answers": script["answers"] | {'get_order {"order_id": "ord-77"}': answer}}


BROKEN = answering(failure("Cannot load ord-77: no column total"))


def typed(command):
    return subprocess.list2cmdline(command) if IS_WINDOWS else shlex.join(command)


def sides(project, old, new):
    return typed(project.server(old, "old")), typed(project.server(new, "new"))


def compare(project, old, new, *options, **run):
    return project.verdict("compare", *sides(project, old, new), "--no-sandbox", *options, **run)


def test_a_break_behind_a_listing_is_found_and_no_write_is_sent(project):
    verdict = compare(project, STORE, BROKEN)
    assert (verdict.exit_code, verdict.failing) == (1, {("call-now-fails", "get_order")})
    coverage = verdict.report["coverage"]
    assert [coverage[key] for key in ("recorded", "generated", "tools_replayed", "tools_unchecked")] == [
        0,
        2,
        2,
        ["cancel_order"],
    ]
    assert {name for side in ("old", "new") for name, _ in project.received(side)} == {"list_orders", "get_order"}


def test_a_report_says_where_a_value_came_from_and_not_what_it_is(project):
    verdict = compare(project, STORE, BROKEN)
    assert json.loads(verdict.only("call-now-fails")["example"]) == {"order_id": "<from list_orders>"}
    assert "ord-77" not in json.dumps(verdict.report)


def test_the_same_inputs_give_the_same_report_and_other_values_pass(project):
    other = answering(text(ORDER | {"total": 1.5}))
    first, second = (compare(project, STORE, other) for _ in range(2))
    assert (first.exit_code, first.findings) == (0, second.findings)


def test_a_finding_can_be_accepted_with_no_store(project):
    project.store.rmdir()
    name = compare(project, STORE, BROKEN).report["name"]
    project.succeed("accept", "--name", name, "--reason", "Unused.", "--yes")
    assert (compare(project, STORE, BROKEN).exit_code, project.store.exists()) == (0, False)


def test_the_report_names_the_parameter_that_lacked_a_value_until_the_settings_give_one(project):
    old, new = (script | {"tools": script["tools"][1:]} for script in (STORE, BROKEN))
    shown = project.succeed("compare", *sides(project, old, new), "--name", "shop", "--no-sandbox", "--verbose")
    assert "get_order (order_id)" in shown and "[servers.shop.probes.values]" in shown and "contract only" in shown
    for settings in (
        '[servers.shop.probes.values]\nOrderId = "ord-77"',
        '[[servers.shop.probes.calls]]\ntool = "get_order"\narguments = { order_id = "ord-77" }',
    ):
        project.settings(settings)
        assert compare(project, old, new, "--name", "shop").failing == {("call-now-fails", "get_order")}
    assert "To use the settings of shop" in " ".join(compare(project, old, new).report["remarks"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[servers.shop.probes]\nvalue = {}", "Did you mean 'values'?"),
        ("[servers.shop.probes]\nvalues = [1]", "must be a table"),
        ("[[servers.shop.probes.calls]]\narguments = {}", "the tool is missing"),
        ("[servers.shop.probes.calls]\ntool = 'a'", "[[servers.shop.probes.calls]]"),
        ("[servers.shop.probes.values]\nx = nan", "nan or inf"),
    ],
)
def test_a_mistake_in_the_probe_settings_is_named(project, settings, words):
    project.settings(settings)
    verdict = compare(project, STORE, STORE, "--name", "shop")
    assert (verdict.exit_code, words in verdict.report["problem"]) == (2, True), verdict.report["problem"]


def test_recordings_count_only_with_a_name_and_their_tools_are_not_probed(project):
    old = STORE | {"answers": STORE["answers"] | {'get_order {"order_id": "ord-1"}': text(ORDER)}}
    project.record(old, [("get_order", {"order_id": "ord-1"})], label="recorded")
    assert compare(project, old, STORE).exit_code == 0
    verdict = compare(project, old, STORE, "--name", "shop")
    assert (verdict.exit_code, verdict.report["coverage"]["generated"]) == (1, 1)
    assert ("get_order", {"order_id": "ord-77"}) not in project.received("old")


@pytest.mark.parametrize(
    ("old", "new", "exit_code", "words"),
    [
        (STORE | {"dies": "no tea"}, STORE, 3, "no tea"),
        (STORE, STORE | {"dies": "no tea"}, 1, "start-fails"),
        (STORE | {"modern": True}, BROKEN | {"modern": True}, 1, "call-now-fails"),
        (STORE | {"revision": "2024-11-05"}, STORE | {"revision": "2024-11-05"}, 0, '"findings": []'),
        (STORE | {"answers": {"list_orders": failure("401 Unauthorized: bad API key")}}, STORE, 3, "credentials"),
        (answering("crash"), answering("crash"), 0, "crashed"),
        (answering([text(ORDER), failure("used up")]), BROKEN, 0, "twice"),
    ],
)
def test_how_a_side_starts_and_lasts_decides_the_exit_status(project, old, new, exit_code, words):
    verdict = compare(project, old, new)
    assert (verdict.exit_code, words in json.dumps(verdict.report)) == (exit_code, True), verdict.report


@pytest.mark.parametrize(("argument", "value", "exit_code"), [("limit", 2, 1), ("since", "2001-01-01", 0)])
def test_an_ignored_argument_fails_unless_the_probe_gave_one_that_lets_all_through(project, argument, value, exit_code):
    listing = tool("list_orders", {argument: {"type": "integer" if value == 2 else "string"}})
    new = {"tools": [listing], "answers": {"list_orders": text([{"id": 1}, {"id": 2}, {"id": 3}])}}
    narrowed = {f"list_orders {json.dumps({argument: value})}": text([{"id": 1}, {"id": 2}])}
    assert compare(project, new | {"answers": new["answers"] | narrowed}, new).exit_code == exit_code


def paged(cursor, second_page):
    first = {"orders": [{"id": 1}], "next_cursor": cursor}
    answers = {"list_orders {}": text(first), f"list_orders {json.dumps({'cursor': cursor})}": second_page}
    return {"tools": [tool("list_orders", {"cursor": {"type": "string"}})], "answers": answers}


@pytest.mark.parametrize(
    ("cursor", "second_page", "exit_code"),
    [("page-2", failure("bad offset"), 1), ("b2Zmc2V0", text({"orders": [{"id": 2}]}), 0), (None, None, 0)],
)
def test_a_second_page_is_asked_for_with_each_releases_own_cursor(project, cursor, second_page, exit_code):
    verdict = compare(project, paged("page-2", text({"orders": [{"id": 2}]})), paged(cursor, second_page))
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"]) == (exit_code, 2 if cursor else 1)


def test_a_resource_that_only_a_probe_read_may_go_and_one_that_stays_must_work(project):
    def contents(value):
        return {"result": {"contents": [{"uri": "shop://a", "text": "Tea.", **value}]}}

    resources = [{"uri": "shop://a", "name": "a"}, {"uri": "shop://b", "name": "b"}]
    old = SHOP | {"resources": resources, "answers": {"shop://a": contents({"name": "a"}), "shop://b": contents({})}}
    thinner = old | {"resources": resources[:1], "answers": {"shop://a": contents({})}}
    verdict = compare(project, old, thinner)
    assert (verdict.exit_code, verdict.only("response-field-lost")["level"]) == (0, "warning")
    assert compare(project, old, thinner | {"answers": {}}).failing == {("call-now-fails", "shop://a")}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["shop@1.0.0", "shop@2.0.0"], "npm:shop@"),
        (["pyhton3 a.py", "pyhton3 b.py"], "no program 'pyhton3'"),
        (["a", "b", "--only-used"], "--name"),
        (["a", "b", "--offline", "--no-sandbox"], "excludes"),
        (["a", "b", "--dry-run", "--output", "r.json"], "--dry-run"),
    ],
)
def test_bad_usage_exits_2(project, arguments, words):
    done = project.run("compare", *arguments)
    assert (done.returncode, words in done.stdout + done.stderr) == (2, True)


def test_a_misspelled_exclude_stops_the_run_before_any_probe(project):
    verdict = compare(project, STORE, STORE, "--exclude", "get_ordr")
    assert (verdict.exit_code, project.received("old")) == (2, [])


def test_a_dry_run_lists_the_calls_and_sends_none(project):
    shown = project.succeed("compare", *sides(project, STORE, STORE), "--dry-run")
    assert "probe     list_orders {}" in shown and "get_order lacks a value for order_id" in shown
    assert ("cancel_order" in shown, project.received("old"), project.received("new")) == (False, [], [])
    project.record(STORE, [("list_orders", {}), ("cancel_order", {"order_id": "1"})])
    done = project.succeed(
        "replay", "--name", "shop", "--dry-run", "--format", "json", "--", *project.server(STORE, "new")
    )
    [server] = json.loads(done)["servers"]
    assert [(each["source"], each["name"]) for each in server["calls"]] == [("recorded", "list_orders")]
    assert ("Not sent: cancel_order" in server["remarks"][0], project.received("new")) == (True, [])


def test_replay_probes_when_asked_or_when_it_has_a_baseline(project):
    baseline = ["--baseline", sides(project, STORE, BROKEN)[0]]
    unrecorded = project.replay(BROKEN)
    assert (unrecorded.exit_code, "upcanary compare" in unrecorded.report["problem"]) == (2, True)
    assert project.replay(BROKEN, *baseline).exit_code == 1
    project.record(STORE, [("list_orders", {})])
    assert [project.replay(BROKEN, *baseline, *more).exit_code for more in (["--no-probe"], [])] == [0, 1]
    lenient = project.replay(BROKEN, *baseline, "--probe", "--only-used")
    assert (lenient.exit_code, lenient.only("call-now-fails")["level"]) == (0, "warning")
    assert "no probe was sent" in " ".join(project.replay(BROKEN, "--probe").report["remarks"])


def test_among_all_servers_only_a_changed_entry_is_probed(project):
    idle = project.server(STORE, "idle")
    project.configure(shop=project.server(STORE, "old"), idle=idle, unset=["server", "${NOT_SET}"])
    for step in ("init -q", "add .mcp.json", "commit -qm Pin"):
        project.git(*step.split())
    project.configure(shop=project.server(BROKEN, "new"), idle=idle, unset=["server", "${NOT_SET}"])
    verdict = project.verdict("replay", "--baseline-ref", "HEAD")
    assert {each["name"]: each["exit_code"] for each in verdict.report["servers"]} == {"idle": 0, "shop": 1, "unset": 0}
    assert project.received("idle") == []


@needs_sh
def test_bump_probes_and_moves_the_pin_with_nothing_recorded(project, shop_on_npm):
    shop_on_npm({"1.0.0": STORE, "1.1.0": STORE, "2.0.0": BROKEN})
    project.configure(shop=["npx", "-y", "shop@1.0.0"])
    verdict = project.verdict("bump", "--name", "shop", "2.0.0", "--pass-env", "SCRIPTED_LOGS")
    assert verdict.failing == {("call-now-fails", "get_order")}
    assert len([each for each in verdict.report["remarks"] if each.startswith("The sandbox did not run")]) == 1
    project.succeed("bump", "--name", "shop", "1.1.0", "--write", "--yes")
    assert "shop@1.1.0" in (project.root / ".mcp.json").read_text()


@needs("npm")
def test_a_package_gets_a_minimal_environment_and_your_own_command_the_shells(project, registry):
    needy, shell = STORE | {"needs": "SHOP_REGION"}, {"SHOP_REGION": "north", "npm_config_ignore_scripts": "true"}
    assert compare(project, needy, needy, env=shell).exit_code == 0
    for version, script in (("2.0.0", needy), ("2.1.0", BROKEN)):
        server = project.server(script, version + ".v")
    packages = ["compare", "npm:shop@2.0.0", "npm:shop@2.1.0", "--no-sandbox"]
    program = shutil.copy(server[2], project.root / "serve")  # given a source file, a package is only its runner
    arguments = ["--", *server[:2], program, project.root / "{v}.v.json"]
    withheld = project.verdict(*packages, *arguments, env=shell)
    assert (withheld.exit_code, "--pass-env" in withheld.report["problem"]) == (3, True)
    report = project.verdict(*packages, "--pass-env", "SHOP_REGION", *arguments, env=shell).report
    assert [report[key] for key in ("reference", "candidate", "exit_code")] == ["2.0.0", "2.1.0", 1]
    assert "dependencies as of 2024-06-02" in report["baseline"]


@needs("npm")
def test_a_check_that_passes_does_not_blame_the_environment(project, registry):
    picky = STORE | {"tools": [*STORE["tools"], tool("get_invoice", ID, ID)]}
    picky["answers"] = STORE["answers"] | {"get_invoice": [text(ORDER), failure("No such invoice")]}
    server = project.server(picky, "picky")
    arguments = ["--", *server[:2], shutil.copy(server[2], project.root / "serve"), *server[3:]]
    options = ["--no-sandbox", "--pass-env", "SCRIPTED_LOGS", *arguments]
    shell = {"npm_config_ignore_scripts": "true"}
    report = project.verdict("compare", "npm:shop@2.0.0", "npm:shop@2.1.0", *options, env=shell).report
    assert (report["problem"], report["coverage"]["tools_unchecked"]) == ("", ["cancel_order", "get_invoice"])
    assert "--pass-env" not in str(report["remarks"])


@needs("npm")
def test_history_finds_a_break_in_behaviour_with_nothing_recorded(project, registry):
    for version, script in zip(TIMES, (STORE, STORE, BROKEN), strict=True):
        server = project.server(script, version + ".v")
    shown = project.succeed("history", "npm:shop", "--", *server[:-1], project.root / "{v}.v.json")
    assert [line.split()[-1] for line in shown.splitlines() if line.startswith("2024")] == ["tools", "break", "BREAKS"]
    assert "breaking call-now-fails: get_order" in shown and "break the one before: 2.1.0" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="only a view is made by a fork")
def test_a_ctrl_c_that_arrives_during_a_fork_still_ends_the_run(project):
    code = (
        "import os, signal; from upcanary.cli import main\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT) or None); main()"
    )
    hanging = typed(project.server(answering("hang"), "old"))
    done = subprocess.run([sys.executable, "-c", code, "compare", hanging, hanging, "--no-sandbox"], cwd=project.root)
    assert done.returncode == 130
