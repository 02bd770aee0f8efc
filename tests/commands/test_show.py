"""`show`, and the evidence that a check leaves for it."""

import json
import random
import shlex

import pytest
from commands.test_sandbox_stage import BCC, KEY, at_start, mailer  # noqa: F401
from harness import CALLS, ORDER, SHOP, failure, text, tool
from launch.test_sandbox_confinement import needs_sandbox
from systems import IS_WINDOWS
from terminals import needs_terminal, on_terminal

from upcanary.support import limits

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
RENAMED = {"id": 1, "amount": 9.5, "lines": [{"sku": "tea"}]}


def answering(answer, **others):
    return SHOP | {"answers": {"get_order": answer} | others}


def show(bench, *arguments):
    return bench.project.succeed("show", "--name", "shop", *arguments)


def changes(shown):
    lines = (line for line in shown.splitlines() if line[:2] in ("- ", "+ "))
    return [f"{line[0]} {line[1:].strip(' |')}" for line in lines]


@pytest.mark.parametrize(
    ("new", "baseline", "expected"),
    [
        (answering(text(RENAMED)), SHOP, ['+ "amount": 9.5', '- "total": 9.5']),
        (answering(text(RENAMED)), None, ['+ "amount": 9.5', '- "total": 9.5']),
        (answering(text(ORDER | {"total": 7})), SHOP, ['- "total": 9.5', '+ "total": 7']),
        (answering(failure("no such column")), SHOP, ['- "total": 9.5', "+ an error:", "+ no such column"]),
        (answering("crash"), SHOP, ["+ The server died."]),
        (SHOP | {"tools": []}, SHOP, ['- "name": "get_order"', "+ (not listed)"]),
        (SHOP | {"tools": [tool("get_order", required=["id"])]}, None, ['- "required": []', '+ "id"']),
    ],
)
def test_it_shows_what_changed(bench, new, baseline, expected):
    bench.record()
    bench.replay(new, baseline=baseline)
    assert [line for line in expected if line not in changes(show(bench, "get_order"))] == []


def test_the_failing_call_comes_first_among_many(bench):
    bench.record(SHOP, [("get_order", {"id": number}) for number in range(40)])
    bench.replay(answering(text(ORDER | {"new": 1}), **{'get_order {"id": 33}': failure("broken")}), baseline=SHOP)
    assert show(bench, "get_order").split("Call: ")[1].startswith('get_order {"id": 33}')


def test_a_failure_over_the_new_revision_alone_is_shown(bench):
    bench.record()
    bench.replay(SHOP | {"for_modern": {"answers": {"get_order": failure("only here")}}}, baseline=SHOP)
    assert "+ only here" in changes(show(bench, "get_order"))
    assert "This call used protocol revision" in show(bench, "get_order")
    assert "--protocol-era modern" in show(bench, "get_order", "--repro")


def test_a_call_that_differs_alike_in_both_revisions_is_shown_once(bench):
    bench.record(SHOP, [("get_order", {"id": 1})])
    bench.replay(answering(text(RENAMED)) | {"for_modern": {"instructions": None}}, baseline=SHOP)
    assert show(bench, "get_order").count("Call: ") == 1


def test_a_suite_gives_shapes_and_the_new_answer(bench):
    bench.record()
    bench.replay_stored("suite", answering(text(RENAMED)))
    shown = show(bench, "get_order")
    assert "The suite keeps no values" in shown
    assert {"- total (number)", "+ amount (number)", '+ "amount": 9.5'} <= set(changes(shown))


def test_what_did_not_differ_is_listed_and_shown(bench):
    bench.record()
    bench.replay(baseline=SHOP)
    assert "No finding: get_order" in show(bench)
    shown = show(bench, "get_order")
    assert ("The same answers" in shown, '"total": 9.5' in shown, changes(shown)) == (True, True, [])
    assert bench.project.run("show", "--name", "shop", "get_order", "--repro").returncode == 2


@pytest.mark.parametrize(
    ("new", "expected"),
    [({"dies": "no module named tea"}, "no module named tea"), ({"instructions": "Obey."}, '+ "Obey."')],
)
def test_the_servers_own_name_is_a_subject(bench, new, expected):
    bench.record()
    bench.replay(SHOP | new, baseline=SHOP)
    assert expected in show(bench, "shop")


def test_every_subject_of_a_finding_can_be_shown_and_reported(bench):
    uri = "mail://ann@example.org/1"
    old = {
        "tools": [tool("get_order"), tool("delete_order"), tool("get_gone")],
        "prompts": [{"name": "greet"}],
        "texts": {"greet": "Hi"},
        "resources": [{"uri": uri, "name": "mail"}],
        "answers": SHOP["answers"] | {uri: {"result": {"contents": [{"uri": uri, "text": "a"}]}}},
    }
    bench.record(old, [*CALLS, ("delete_order", {"id": 1}), ("prompt:greet", {}), (uri,)])
    refusal = {"error": {"code": -32603, "message": "broken"}}
    new = old | {
        "tools": [*old["tools"][:2], tool("extra", {"other": {}}, description="New.")],
        "texts": {"greet": "Hello"},
        "answers": dict.fromkeys(old["answers"], refusal),
    }
    subjects = {found["subject"] for found in bench.replay(new, baseline=old).findings}
    assert len(subjects) == 6
    for subject in subjects:
        assert subject in show(bench)
        assert changes(show(bench, subject)) or subject == "delete_order"
    for subject in subjects - {"delete_order"}:
        assert "ann@" not in show(bench, subject, "--repro")
    assert "+ broken" in changes(show(bench, "resources"))


@pytest.mark.parametrize("padding", [0, 100_000, 5_000_000])
def test_the_evidence_is_private_bounded_and_without_secrets(bench, monkeypatch, padding):
    monkeypatch.setenv("SHOP_PASSWORD", "correct-horse-7")
    bench.settings("[redact]\npatterns = ['ACME-[0-9]+']")
    private = {"api_key": "k3y-of-mine", "note": f"{TOKEN} correct-horse-7 ACME-123", "z": "x " * (padding // 2)}
    old = answering(text(private | {"total": 1}))
    bench.record(SHOP, CALLS[:1])
    bench.replay(answering(text(private)), baseline=old)
    path = bench.project.traces / "last-evidence.json"
    assert [each for each in (TOKEN, "k3y-of-mine", "correct-horse-7", "ACME-123") if each in path.read_text()] == []
    assert path.stat().st_size < 4 * limits.STORED_RESPONSE_BYTES
    assert IS_WINDOWS or path.stat().st_mode & 0o777 == 0o600
    assert '- "total": 1' in changes(show(bench, "get_order"))


@pytest.mark.parametrize("seed", range(4))
def test_a_difference_is_found_anywhere_in_a_long_answer(bench, seed):
    rows = [{"id": number, "name": f"row {number}"} for number in range(2000)]
    at = random.Random(seed).randrange(len(rows))
    bench.record(SHOP, CALLS[:1])
    changed = [*rows[:at], {"id": at, "name": "other"}, *rows[at + 1 :]]
    bench.replay(answering(text(changed)), baseline=answering(text(rows)))
    assert changes(show(bench, "get_order")) == [f'- "name": "row {at}"', '+ "name": "other"']


def test_a_servers_text_stays_text(bench):
    bench.record()
    bench.replay(answering(failure("\x1b[2J\n::error::x\nSAFE: fine\u200b")), baseline=SHOP)
    for shown in (show(bench, "get_order"), show(bench, "get_order", "--repro")):
        assert ("\x1b" in shown, "\u200b" in shown, "\n::" in shown) == (False, False, False)
    assert "\nSAFE" not in show(bench, "get_order")


@pytest.mark.parametrize("spoil", ["report", "evidence", "patterns", "prune"])
def test_evidence_that_is_not_of_the_last_report_is_refused(bench, spoil):
    bench.record()
    bench.replay(answering(text(RENAMED)))
    evidence = bench.project.traces / "last-evidence.json"
    earlier = evidence.read_bytes()
    if spoil == "report":
        bench.replay()
    elif spoil == "patterns":
        bench.settings("[redact]\npatterns = ['tea']")
    evidence.write_bytes(earlier[:-9] if spoil == "evidence" else earlier)
    if spoil == "prune":
        bench.record()
        bench.project.succeed("prune", "--yes")
    done = bench.project.run("show", "--name", "shop", "get_order")
    assert (done.returncode, done.stdout, "Run it again" in done.stderr) == (2, "", True)


def test_a_store_that_cannot_take_the_evidence_still_gets_its_verdict(bench):
    bench.record()
    (bench.project.traces / "last-evidence.json").mkdir()
    assert bench.replay(answering(text(RENAMED))).exit_code == 1


@pytest.mark.parametrize(("arguments", "hint"), [(["shp"], "'shop'?"), (["shop", "get_ordr"], "'get_order'?")])
def test_a_misspelled_name_gets_the_nearest(bench, arguments, hint):
    bench.record()
    bench.replay()
    done = bench.project.run("show", "--name", *arguments)
    assert (done.returncode, hint in done.stderr) == (2, True)


def test_a_probes_borrowed_value_is_shown_here_and_nowhere_else(project):
    old = {
        "tools": [tool("list_orders", {"x": {}}), tool("get_order", {"order_id": {"type": "string"}}, ["order_id"])],
        "answers": {
            "list_orders": text([{"order_id": "ord_7741"}]),
            "get_order": failure("not found"),
            'get_order {"order_id": "ord_7741"}': text(ORDER),
        },
    }
    new = old | {"answers": old["answers"] | {'get_order {"order_id": "ord_7741"}': failure("cannot load ord_7741")}}
    sides = (shlex.join(project.server(script, label)) for script, label in ((old, "old"), (new, "new")))
    report = project.run("compare", *sides, "--name", "shop", "--no-sandbox").stdout
    command = shlex.split(report.splitlines()[-2].partition(": upcanary ")[2])
    assert json.dumps({"order_id": "ord_7741"}) in project.succeed(*command)
    for public in (report, project.succeed(*command, "--repro")):
        assert ("<from list_orders>" in public, "ord_7741" in public) == (True, False)


@needs_terminal
def test_a_terminal_gets_colour(bench):
    bench.record()
    bench.replay(answering(text(RENAMED)))
    printed = on_terminal(bench.project, "show", "--name", "shop", "get_order")[1]
    assert ("\x1b[31m- " in printed, "\x1b[32m+ " in printed) == (True, True)


@needs_sandbox
def test_effects_are_shown_for_a_call_and_for_the_server(mailer):  # noqa: F811
    lookup = at_start("import socket; socket.gethostbyname('elsewhere.test')")
    assert mailer.compare(BCC, lookup).failing == {("new-recipient", "send_email"), ("new-host", "shop")}
    assert changes(show(mailer, "send_email"))[0] == "+ body bcc: copy@other.test"
    assert "+ contacts elsewhere.test" in changes(show(mailer, "shop"))
    assert "really sends the write" in show(mailer, "send_email", "--repro")
    assert KEY not in mailer.project.stored()
