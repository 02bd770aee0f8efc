"""What holds for every command that checks an upgrade."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from harness import SHOP, Project, text
from install.local_registry import PROGRAM, TIMES, needs, npm_files
from launch.test_sandbox_confinement import needs_sandbox

LOST = SHOP | {"answers": {"get_order": text({"id": 1})}}


def sides(project, old=SHOP, new=LOST):
    return [shlex.join(project.server(script, label)) for script, label in ((old, "old"), (new, "new"))]


def configure_shop(project, *arguments, **env):
    entry = {"command": "npx", "args": ["-y", "shop@2.0.0", *map(str, arguments)], "env": env}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))


@pytest.mark.parametrize(("mode", "exit_code"), [("live", 1), ("contract", 0), ("skip", 0)])
def test_compare_obeys_the_servers_mode(project, mode, exit_code):
    project.settings(f'[servers.shop]\nmode = "{mode}"')
    verdict = project.verdict("compare", *sides(project), "--name", "shop", "--no-sandbox")
    assert (verdict.exit_code, bool(project.received())) == (exit_code, mode == "live")


@needs_sandbox
def test_compare_sends_nothing_for_a_server_that_is_offline(project, api):
    project.settings('[servers.shop]\nmode = "offline"')
    shutil.copy(Path(__file__).parents[1] / "servers/tickets.py", project.root)
    verdict = project.verdict("compare", "python3 tickets.py -", "python3 tickets.py - again", "--name", "shop")
    assert (verdict.exit_code, verdict.report["coverage"]["tools_with_effects"], api.requests) == (0, 1, [])


def test_diff_and_a_bare_pin_leave_a_skipped_server_alone(project):
    project.configure(shop=project.server(SHOP, "live"))
    project.succeed("pin", "shop", "--yes")
    project.settings('[servers.shop]\nmode = "skip"')
    project.configure(shop=project.server({"dies": 1}, "live"))
    assert project.verdict("diff", "shop").report["skipped"]
    assert "its mode is skip" in project.succeed("pin", "--yes")


def test_a_name_stands_before_the_command_of_pin_and_diff(project):
    project.succeed("pin", "shop", "--yes", "--", *project.server(SHOP, "live"))
    assert project.verdict("diff", "shop", "--", *project.server(SHOP | {"tools": []}, "live")).exit_code == 1


def test_a_check_from_before_init_can_be_shown_and_accepted(project):
    project.store.rmdir()
    check = "compare", *sides(project), "--name", "shop", "--no-sandbox"
    assert project.verdict(*check).exit_code == 1
    project.succeed("init")
    assert "total" in project.succeed("show", "shop", "get_order")
    project.succeed("accept", "shop", "--reason", "Unused.", "--yes")
    assert project.verdict(*check).exit_code == 0


def test_another_projects_check_is_neither_shown_nor_accepted(project, tmp_path):
    project.store.rmdir()
    assert project.verdict("compare", *sides(project), "--name", "shop", "--no-sandbox").exit_code == 1
    other = Project(tmp_path / "other")
    assert other.run("show", "shop").returncode == other.run("accept", "shop", "--reason", "x", "--yes").returncode == 2


def test_a_revision_that_both_releases_lower_is_no_finding_in_the_mode_contract(project):
    older = SHOP | {"revision": "2025-03-26"}
    assert project.verdict("compare", *sides(project, older, older), "--mode", "contract", "--strict").findings == []


def test_compare_points_a_servers_name_to_bump(project):
    project.configure(shop=project.server(SHOP, "live"))
    assert "upcanary bump shop" in project.verdict("compare", "shop", "npm:shop@2.0.0").report["problem"]


@needs("npm")
def test_history_takes_a_servers_name_writes_reports_and_keeps_the_first_break(project, registry):
    for version, script in zip(TIMES, (SHOP, LOST, LOST), strict=True):
        server = project.server(script, version + ".v")
    configure_shop(project, *server[:-1], project.root / "{v}.v.json", SCRIPTED_LOGS=os.environ["SCRIPTED_LOGS"])
    verdict = project.verdict("history", "shop", "--no-sandbox", "--output", "r.md", "--output", "r.html")
    steps = [(each["reference"], each["candidate"], each["exit_code"]) for each in verdict.report["servers"]]
    assert (verdict.exit_code, steps) == (0, [("9.0.0", "2.0.0", 1), ("2.0.0", "2.1.0", 0)])
    assert "response-field-lost" in (project.root / "r.md").read_text("utf-8")
    assert "9.0.0 → 2.0.0" in project.succeed("show", "shop", "get_order")


@pytest.mark.parametrize("words", [["history", "shop"], ["bump", "shop"]])
def test_no_registry_is_asked_with_the_variables_of_an_entry_that_the_lock_lacks(project, registry, words):
    project.succeed("pin", "other", "--yes", "--", *project.server(SHOP, "live"))
    configure_shop(project)
    done = project.run(*words)
    assert (done.returncode in (1, 2), "not in the lock" in done.stdout + done.stderr, registry.asked) == (
        True,
        True,
        [],
    )


# The server starts only once its install script has made a file beside it.
BUILT = {"install": "echo made > built"}
NEEDS_ITS_BUILD = PROGRAM.replace("const [", 'require("fs").readFileSync(__dirname + "/built");\nconst [')


@needs("npm")
@pytest.mark.parametrize("options", [[], ["--no-isolation"]])
def test_each_release_is_installed_once_and_its_scripts_never_change_that_install(project, registry, options):
    programs = {version: NEEDS_ITS_BUILD.replace("VERSION", version) for version in TIMES}
    registry.served |= npm_files(registry, "shop", TIMES, [], programs, scripts=BUILT)
    command = project.server(SHOP, "any")
    both = "npm:shop@2.0.0", "npm:shop@2.1.0"
    verdict = project.verdict("compare", *both, "--pass-env", "SCRIPTED_LOGS", *options, "--", *command)
    assert (verdict.exit_code, verdict.findings, verdict.report["coverage"]["tools_replayed"]) == (0, [], 1)
    files = [path.name for path in (*Path.home().rglob("shop/*"), *project.root.parent.glob("npm/_npx/*"))]
    assert (files.count("a.js"), "built" in files) == (2, False)


@needs("npm")
def test_a_candidate_whose_install_script_fails_does_not_start(project, registry):
    failing = npm_files(registry, "shop", TIMES, ["gear"], scripts={"install": "echo No binary for you && exit 1"})
    registry.served["/shop/-/2.1.0.tgz"] = failing["/shop/-/2.1.0.tgz"]
    configure_shop(project, *project.server(SHOP, "any"), SCRIPTED_LOGS=os.environ["SCRIPTED_LOGS"])
    old, new = (f"npm:shop@{version}" for version in ("2.0.0", "2.1.0"))
    verdict = project.verdict("compare", old, new, "--name", "shop", "--no-sandbox")
    assert "No binary for you" in verdict.only("start-fails")["now"]
