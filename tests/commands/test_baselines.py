"""Which old release a replay runs as its control, seen from the command line."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from harness import CALLS, ORDER, SHOP, failure, text, tool
from install.local_registry import needs
from systems import needs_sh

BROKEN = SHOP | {"answers": {"get_order": failure("no such column: total")}}


def npx(version):
    return ["npx", "-y", f"shop@{version}"]


def record(project, command, calls=CALLS, **env):
    with project.proxy(command, env=env) as client:
        client.open()
        for call in calls:
            client.call(*call)


def replay(project, command, *options):
    return project.verdict("replay", "--name", "shop", *options, "--", *command)


def remarks(verdict):
    return " ".join(verdict.report["remarks"])


def test_the_baseline_is_the_given_one_then_that_from_git_then_the_recorded_one(project, shop_on_npm):
    older = SHOP | {"tools": [tool("get_order", description="An older text.")]}
    shop_on_npm({"0.9.0": older, "1.0.0": SHOP, "2.0.0": BROKEN})
    record(project, npx("1.0.0"))
    project.configure(shop=npx("0.9.0"))
    for step in ("init -q", "add .mcp.json", "commit -qm Pin"):
        project.git(*step.split())
    project.configure(shop=npx("2.0.0"))
    given = shlex.join(project.server(SHOP, "given"))
    for options, baseline in [
        (["--baseline", given], given),
        (["--baseline-ref", "HEAD"], "npx -y shop@0.9.0"),
        (["--no-baseline"], ""),
    ]:
        verdict = project.verdict("replay", "--name", "shop", *options)
        assert (verdict.report["baseline"].partition(" (dep")[0], verdict.failing) == (
            baseline,
            {("call-now-fails", "get_order")},
        )
        assert ("No baseline" in remarks(verdict)) == (not baseline)
        assert not project.received("1.0.0.v")[len(CALLS) :]
    verdict = project.verdict("replay", "--name", "shop")
    assert (verdict.report["baseline"].partition(" (dep")[0], verdict.exit_code) == ("npx -y shop@1.0.0", 1)
    assert project.received("1.0.0.v")[len(CALLS) :]


def test_a_version_that_does_not_exist_gives_no_verdict(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP})
    record(project, npx("1.0.0"))
    verdict = replay(project, npx("7.0.0"))
    assert (verdict.exit_code, verdict.failing) == (3, set())
    assert "no release 7.0.0 of shop" in verdict.report["problem"]


def test_a_baseline_with_another_contract_is_not_used_and_that_is_said(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP})
    record(project, npx("1.0.0"))
    shop_on_npm({"1.0.0": SHOP | {"tools": [tool("get_invoice")]}, "2.0.0": SHOP})
    verdict = replay(project, npx("2.0.0"))
    assert (verdict.exit_code, verdict.report["baseline"], project.received("1.0.0.v")) == (0, "", [])
    assert "No baseline was used. The baseline's contract is not the recorded one" in remarks(verdict)


@needs_sh
@needs("uvx")
@pytest.mark.parametrize(
    ("spec", "versions", "hint"),
    [("shop==2.0.0", ("2.0.0", "2.0.0"), "gear 1.5.0 → 2.0.0"), ("shop<3", ("2.0.0", "2.1.0"), "")],
    ids=["pinned", "floating"],
)
def test_the_baseline_has_the_packages_of_the_recorded_day(project, registry, monkeypatch, spec, versions, hint):
    """The server breaks with the second major version of `gear`."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    old, new = (shlex.join(project.server(script, label)) for script, label in ((SHOP, "old"), (BROKEN, "new")))
    script = f"case $(gear-server) in 1.*) exec {old};; 2.*) exec {new};; esac"
    command = ["uvx", "--from", spec, "sh", "-c", script]
    record(project, command, UV_EXCLUDE_NEWER="2024-08-01")
    verdict = replay(project, command)
    assert (verdict.report["reference"], verdict.report["candidate"]) == versions
    assert verdict.failing == {("call-now-fails", "get_order")}
    assert verdict.only("call-now-fails")["hint"].rpartition("moved: ")[2] == hint


@needs("node")
def test_an_install_is_named_by_its_version_and_an_upgrade_in_place_is_another_release(project):
    (folder := project.root / "node_modules/shop").mkdir(parents=True)
    program, *arguments = project.server(SHOP, "installed")
    (folder / "index.js").write_text(
        f'require("child_process").spawnSync({program!r}, {arguments}, {{stdio: "inherit"}})'
    )
    command = ["node", "node_modules/shop/index.js"]
    for version, script in (("3.1.0", SHOP), ("3.2.0", BROKEN)):
        (folder / "package.json").write_text(json.dumps({"name": "shop", "version": version, "private": True}))
        project.server(script, "installed")
        record(project, command)
    verdict = replay(project, command)
    assert (verdict.report["reference"], verdict.report["candidate"], verdict.exit_code) == ("3.1.0", "3.2.0", 1)
    assert "No baseline was used. shop was not installed from a registry" in remarks(verdict)


def test_after_a_bump_that_left_a_tool_out_the_new_release_passes_against_itself(project, shop_on_npm):
    old = {"tools": [tool("get_order"), tool("get_stock")], "answers": {"get_order": text(ORDER)}}
    new = old | {"answers": old["answers"] | {"get_stock": text({"left": 3})}}
    shop_on_npm({"1.0.0": old | {"answers": old["answers"] | {"get_stock": text({"count": 3})}}, "2.0.0": new})
    project.configure(shop=npx("1.0.0"))
    record(project, npx("1.0.0"), [*CALLS, ("get_stock", {"id": 1})])
    project.succeed("freeze", "--name", "shop", "--yes")
    project.succeed("bump", "--name", "shop", "2.0.0", "--exclude", "get_stock", "--write", "--yes")
    for options in ([], ["--no-baseline"]):
        verdict = project.verdict("replay", "--name", "shop", *options)
        assert (verdict.exit_code, verdict.report["reference"]) == (0, "2.0.0"), verdict.failing


def test_a_recorded_tool_that_the_base_has_lost_already_is_named(project, shop_on_npm):
    without = SHOP | {"tools": [tool("get_invoice")]}
    shop_on_npm({"1.0.0": SHOP, "2.0.0": without, "3.0.0": without})
    record(project, npx("1.0.0"))
    project.configure(shop=npx("2.0.0"))
    for step in ("init -q", "add .mcp.json", "commit -qm Pin"):
        project.git(*step.split())
    project.configure(shop=npx("3.0.0"))
    verdict = project.verdict("replay", "--name", "shop", "--baseline-ref", "HEAD")
    skipped = verdict.only("call-skipped")
    assert (verdict.exit_code, skipped["subject"]) == (0, "get_order")
    assert skipped["message"] == "it is no longer listed, nor does the old release list it"
