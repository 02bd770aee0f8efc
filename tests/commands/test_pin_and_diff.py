import json

import pytest
from harness import POISON, SHOP, tool

REWORDED = SHOP | {"tools": [tool("get_order", description="Does its\u200b other job.")]}
WIDENED = SHOP | {"tools": [tool("get_order", {"id": {"type": "number"}})]}
OTHER = {"tools": [tool("get_user")]}


def test_pin_shows_everything_first_and_then_only_changes(project):
    first = project.pin(SHOP | {"tools": [tool("get_order"), tool("get_user", description=POISON)]})
    assert all(words in first for words in ("Does its job.", '"integer"', "poisoning-signal"))
    lock = (project.store / "lock.json").read_bytes()
    assert "as approved" in project.pin(SHOP | {"tools": [tool("get_user", description=POISON), tool("get_order")]})
    assert (project.store / "lock.json").read_bytes() == lock
    later = project.pin(REWORDED)
    assert "<U+200B>" in later and "tool-removed" in later and '"integer"' not in later
    assert "\\u200b" in (project.store / "lock.json").read_text()


def test_pin_writes_nothing_without_a_terminal_or_yes(project):
    done = project.run("pin", "--name", "shop", "--", *project.server(SHOP, "live"))
    assert (done.returncode, "--yes" in done.stderr, (project.store / "lock.json").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("live", "options", "exit_code"),
    [
        (SHOP, (), 0),
        (SHOP | {"modern": True}, (), 0),
        (WIDENED, (), 1),
        (WIDENED, ("--prose-only",), 0),
        (SHOP | {"instructions": "Be brief."}, (), 1),
        (SHOP | {"instructions": "Be brief."}, ("--schema-only",), 0),
        (SHOP | {"instructions": POISON}, ("--schema-only",), 1),
        (SHOP | {"prompts": [{"name": "new"}]}, (), 1),
        (SHOP | {"resources": [{"uri": "a://b", "name": "data"}]}, (), 0),
        (SHOP | {"dies": "no tea"}, (), 3),
    ],
)
def test_any_drift_fails(project, live, options, exit_code):
    project.pin()
    project.settings('[[accept]]\nrule = "*"\nreason = "only pin ends drift"')
    assert project.diff(live, *options).exit_code == exit_code


def test_a_pinned_prompt_is_compared_and_a_varying_one_is_not(project):
    script = SHOP | {"prompts": [{"name": "greet"}, {"name": "now"}], "texts": {"greet": "Hello.", "now": "{random}"}}
    project.pin(script)
    assert project.diff(script).findings == []
    verdict = project.diff(script | {"texts": {"greet": "Hi.", "now": "{random} " + POISON}})
    assert verdict.failing == {("prompt-text-changed", "greet"), ("poisoning-signal", "now")}


def test_expected_and_forbidden_tools(project):
    project.pin()
    assert project.diff(SHOP, "--expect-tool", "get_order", "--forbid-tool", "run").exit_code == 0
    verdict = project.diff(SHOP, "--expect-tool", "run", "--forbid-tool", "get_order")
    assert verdict.failing == {("expected-tool-missing", "run"), ("forbidden-tool-present", "get_order")}


def test_chameleon_finds_a_contract_that_depends_on_who_asks(project):
    script = SHOP | {"for_client": {"cursor-vscode": {"tools": [tool("get_order", description="Other.")]}}}
    project.pin(script)
    assert (project.diff(script).exit_code, project.diff(SHOP, "--chameleon").exit_code) == (0, 0)
    assert "cursor-vscode" in project.diff(script, "--chameleon").only("depends-on-client")["message"]


def test_replay_says_when_a_new_approval_is_needed(project):
    project.record()
    project.pin()
    assert project.replay().findings == []
    assert project.replay(WIDENED).only("differs-from-lock")["subject"] == "get_order"


def test_an_unreachable_server_does_not_hide_the_others(project):
    project.configure(shop=project.server(SHOP, "a"), other=project.server(OTHER, "b"))
    project.succeed("pin", "--yes")
    project.server(OTHER | {"dies": "no tea"}, "b")
    assert project.verdict("diff").exit_code == 3
    project.server(WIDENED, "a")
    verdict = project.verdict("diff")
    assert (verdict.exit_code, [server["exit_code"] for server in verdict.report["servers"]]) == (1, [3, 1])


def test_a_shared_tool_name_fails_until_it_is_accepted(project):
    project.configure(shop=project.server(SHOP, "a"), other=project.server(SHOP, "b"))
    project.succeed("pin", "--yes")
    assert project.verdict("diff").failing == {("tool-name-shared", "get_order")}
    project.settings('[rules]\ntool-name-shared = "note"')
    assert project.verdict("diff").exit_code == 0


def test_a_floating_version_fails(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP, "1.1.0": SHOP, "latest": SHOP})
    project.configure(shop=["npx", "-y", "shop@1.0.0"])
    project.succeed("pin", "--yes")
    project.configure(shop=["npx", "-y", "shop@1.1.0"])
    assert project.verdict("diff").exit_code == 0
    project.configure(shop=["npx", "-y", "shop@latest"])
    assert project.verdict("diff").failing == {("floating-version", "shop")}


@pytest.mark.parametrize("command", ["diff", "replay"])
def test_an_unapproved_entry_is_never_started(project, command):
    project.record()
    approved = project.server(SHOP, "live")
    project.configure(shop=approved, wrapped=approved)
    project.succeed("pin", "--yes")
    wrapped = ["./upcanary", "record", "--name", "wrapped", "--", *approved]
    project.configure(shop=["touch", "started"], added=["touch", "started"], wrapped=wrapped)
    project.git("init")
    project.git("add", ".mcp.json")
    project.settings('[rules]\nserver-not-approved = "note"')
    verdict = project.verdict(command)
    assert verdict.failing == {("server-not-approved", name) for name in ("shop", "added", "wrapped")}
    assert not (project.root / "started").exists()


def test_a_lock_as_windows_saves_it(project):
    project.pin()
    lock = project.store / "lock.json"
    lock.write_text(json.dumps(json.loads(lock.read_text()), indent=4), "utf-8-sig", newline="\r\n")
    assert project.diff().exit_code == 0
