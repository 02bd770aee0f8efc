"""`outdated`, with the real npm and uv against a registry on loopback. Each release of `shop` is a scripted server."""

import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from harness import ORDER, SHOP, text, tool
from install.local_registry import needs
from launch.test_sandbox_confinement import needs_sandbox

from upcanary.check.definition import OldRecorded, make_check
from upcanary.check.kept_verdicts import verdict_file
from upcanary.check.options import Onlooker, Options
from upcanary.commands import outdated as command
from upcanary.judge import rules
from upcanary.model.reports import Coverage, Report, ToolCoverage, Unreached
from upcanary.report import FORMATS, render
from upcanary.servers.selection import Selection, select
from upcanary.store.verdict_cache import keep_verdict, read_verdict
from upcanary.support.console import Console

pytestmark = needs("uv")
OLD = SHOP | {"tools": [*SHOP["tools"], tool("get_user")]}
ENTRY = {"command": "uvx", "args": ["shop@2.0.0"], "env": {"API_TOKEN": "${SHOP_TOKEN}"}}


def configure(project, **entries):
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": entries}))


@pytest.fixture
def publish(shop_on_pypi):
    return lambda old, new: shop_on_pypi({"2.0.0": old, "2.1.0": new})


@needs_sandbox
def test_a_failing_upgrade_is_kept_until_it_is_accepted(project, publish):
    publish(OLD, SHOP)
    configure(project, shop=ENTRY, gone={"command": "uvx", "args": ["gone@1.0"]})
    first = project.run("outdated", "--output", "r.json", "--output", "first.atom")
    assert (first.returncode, first.stderr) == (1, "Checking shop 2.0.0 → 2.1.0\n"), first.stdout
    assert first.stdout.splitlines()[1:3] == [
        "gone    1.0     -              -       NOT CHECKED     -",
        "shop    2.0.0   starts         2.1.0   DO NOT UPGRADE  upcanary history shop",
    ]
    again = project.run("outdated", "--format", "atom")
    assert (again.returncode, again.stderr, again.stdout) == (1, "", (project.root / "first.atom").read_text("utf-8"))
    removed = project.verdict("outdated", "shop").only("tool-removed")["subject"]
    assert f'"name": "{removed}"' in project.succeed("show", "shop", removed)
    shutil.rmtree(project.traces)
    assert project.run("outdated").stderr == ""
    assert "kept from an earlier run" in project.succeed("show", "shop", removed)
    project.succeed("accept", "shop", "--reason", "Unused.", "--yes")
    accepted = project.run("outdated")
    assert accepted.returncode == 3 and "passes in the sandbox" in accepted.stdout


@needs_sandbox
def test_only_run_needs_the_secrets_and_an_incomplete_check_is_not_kept(project, publish):
    publish(SHOP, SHOP | {"answers": {"get_order": text({"id": ORDER["id"]})}})
    configure(project, shop=ENTRY)
    project.settings("format = 1\n[servers.shop]\nmin_coverage = 0.5")
    assert project.verdict("outdated").failing == {("response-field-lost", "get_order")}
    for _ in range(2):
        done = project.run("outdated", "--run")
        assert done.returncode == 3 and "SHOP_TOKEN" in done.stdout
    live = project.verdict("outdated", "--run", env={"SHOP_TOKEN": "made-up-4f9a8b7c6d5e"})
    assert live.failing == {("response-field-lost", "get_order")}


@needs_sandbox
@pytest.mark.parametrize(("mode", "exit_code"), [("skip", 0), ("offline", 1), ("contract", 1)])
def test_a_servers_mode_holds_also_with_run(project, publish, mode, exit_code):
    publish(OLD, SHOP)
    configure(project, shop=ENTRY)
    project.settings(f"format = 1\n[servers.shop]\nmode = '{mode}'")
    assert project.verdict("outdated", "--run").exit_code == exit_code
    again = project.run("outdated", "--run")
    assert (again.returncode, again.stderr) == (exit_code, "")


@needs("npm")
def test_each_kind_of_entry_has_a_row_and_nothing_starts_without_a_sandbox(project, registry, monkeypatch):
    commands = {
        "a": ("npx shop@2.0.0", "behind", "2.0.0", "2.1.0"),
        "b": ("npx shop", "current", "2.1.0", "2.1.0"),
        "c": ("npx gear@^1.0.0", "behind", "1.5.0", "2.0.0"),
        "d": ("uvx gear==2.0", "current", "2.0", "2.0"),
        "e": ("uvx gear@3.0.0rc1", "ahead", "3.0.0rc1", "2.0.0"),
        "f": ("npx missing@1.0.0", "unknown", "1.0.0", ""),
        "g": ("docker run -i shop:1.2.3", "image", "1.2.3", ""),
        "h": ("npx github:someone/shop#v1.0.0", "git", "v1.0.0", ""),
        "i": ("python server.py", "local", "", ""),
    }
    entries = {name: {"command": row[0].split()[0], "args": row[0].split()[1:]} for name, row in commands.items()}
    configure(project, **entries, j={"type": "http", "url": "${UNSET_URL}"})
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(command, "why_no_sandbox", lambda target: "The sandbox needs Linux.")
    monkeypatch.setattr(command, "run_check", pytest.fail)
    summary = command.outdated([], Options(store=project.store, offline=True), Onlooker(), Console())
    rows = [(row.state, row.in_use, row.latest) for row in summary.standings]
    assert rows == [*(row[1:] for row in commands.values()), ("remote", "", "")]
    assert (summary.exit_code, ["--run" in report.problem for report in summary.reports]) == (3, [True, True, False])
    for format in ("terminal", "markdown", "html"):
        assert "1.5.0 (as ^1.0.0)" in render(summary, format)
    current = replace(summary, reports=(), standings=summary.standings[3:4])
    assert current.exit_code == 0 and all(render(current, format) for format in (*FORMATS, "atom"))
    assert 'tests="1"' in render(current, "junit")


@needs("npm")
def test_a_registry_that_is_down_is_not_answered_from_a_cache(project, registry):
    project.configure(shop=["npx", "shop@2.1.0"])
    assert project.verdict("outdated").report["versions"][0]["state"] == "current"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"npm_config_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "", "no_proxy": ""}
        assert project.verdict("outdated", env=proxy).report["versions"][0]["state"] == "unknown"


def test_the_registry_is_not_asked_for_an_entry_that_the_lock_lacks(project, registry):
    project.pin()
    project.configure(shop=["uvx", "shop@2.0.0"])
    verdict = project.verdict("outdated")
    assert (verdict.exit_code, verdict.report["versions"][0]["state"], registry.asked) == (3, "unapproved", [])


def test_a_verdict_is_kept_under_all_that_it_depends_on_and_no_secret(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def place(entry=ENTRY, token="tok-4f9a8b7c6d5e4f3a", **options):
        configure(project, shop=entry)
        [server], _ = select(Selection(project.store, env={"SHOP_TOKEN": token}))
        return verdict_file(make_check(server, Options(**options), Onlooker(), old=OldRecorded()))

    assert place() == place(token="tok-0a1b2c3d4e5f6a7b")
    places = [place(), place(offline=True), place(strict=True), place(ENTRY | {"env": {"REGION": "eu"}})]
    places.append(place(ENTRY | {"args": ["shop@2.1.0"]}))
    for change in (
        lambda: project.settings("format = 1"),
        project.record,
        lambda: project.succeed("freeze", "--name", "shop", "--yes"),
    ):
        change()
        places.append(place())
    assert len(set(places)) == len(places)


def test_a_kept_verdict_opens_whole_or_not_at_all(tmp_path):
    found = rules.TOOL_REMOVED.finding("get_\ud800user", "it is gone", failing=True)
    seen = Coverage(subjects=(ToolCoverage("a", 1, 1, 0.5),), unreached=(Unreached("b", ("id",), "why"),))
    report, path = Report("replay", "shop", findings=(found,), coverage=seen, remarks=("one",)), tmp_path / "a"
    keep_verdict(path, report)
    assert read_verdict(path) == report and read_verdict(Path(shutil.copy(path, tmp_path / "b"))) is None
    whole = path.read_bytes()
    for damaged in (b"", b"\xff\n[]", whole[:-1], whole.replace(b"true", b"false")):
        path.write_bytes(damaged)
        assert read_verdict(path) is None


@needs_sandbox
def test_other_bytes_under_the_latest_version_are_fetched_and_checked(project, publish):
    publish(OLD, OLD)
    configure(project, shop=ENTRY)
    assert project.run("outdated").returncode == 0
    assert "kept from an earlier run" in project.run("outdated").stdout
    publish(OLD, SHOP)
    assert project.run("outdated").returncode == 1


def test_a_pin_that_has_no_recording_gets_the_dependencies_of_when_it_was_merged(project, publish, monkeypatch):
    publish(SHOP, SHOP)
    configure(project, shop={"command": "uvx", "args": ["shop@2.1.0"]})
    project.git("init", "-q")
    project.git("add", ".mcp.json")
    for day in ("2024-09-10", "2024-12-01"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00Z")
        project.git("commit", "-qm", "Merge", "--allow-empty")

    def baseline():
        return project.verdict("replay", "shop", "--baseline-ref", "HEAD").report["baseline"]

    assert baseline().endswith("as of 2024-09-10)")
    project.git("clone", "-q", "--depth=1", "--bare", project.root.as_uri(), "shallow")
    shutil.rmtree(project.root / ".git")
    (project.root / "shallow").rename(project.root / ".git")
    project.git("config", "core.bare", "false")
    assert baseline().endswith("as of 2024-09-02)")  # the day after it was published
