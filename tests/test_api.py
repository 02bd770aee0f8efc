"""`upcanary.compare` and `upcanary.replay`."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pytest
from harness import SHOP, text

import upcanary
from upcanary.api import CompareArguments, ReplayArguments
from upcanary.cli import checks

LOST = SHOP | {"answers": {"get_order": text({"id": 1, "lines": [{"sku": "tea"}]})}}


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.root)


def test_replay_gives_what_the_command_reports_and_leaves_no_mark(project, capfd):
    def state():
        return dict(os.environ), os.getcwd(), [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]

    project.record()
    before = state()
    report = upcanary.replay("shop", list(map(Path, project.server(LOST, "new"))), store=project.store, exclude="no_*")
    assert (state(), tuple(capfd.readouterr())) == (before, ("", ""))
    expected = project.replay(LOST).report
    assert [asdict(each) | {"named_in": []} for each in report.findings] == expected["findings"]
    assert (report.exit_code, report.verdict, report.semver, bool(report)) == (1, "do-not-upgrade", "major", False)
    assert json.loads(report.render("json"))["findings"] == expected["findings"]
    assert "breaking response-field-lost get_order" in repr(report)
    assert "DO NOT UPGRADE" in str(report)


def test_checks_run_side_by_side_and_inside_an_event_loop(project):
    old, same, new = (project.server(*each) for each in ((SHOP, "old"), (SHOP, "same"), (LOST, "a new one")))

    async def in_a_loop():
        return upcanary.compare(old, new).exit_code

    with ThreadPoolExecutor() as pool:
        codes = pool.map(lambda side: upcanary.compare(old, side, sandbox=False).exit_code, (same, new))
        assert [asyncio.run(in_a_loop()), *codes] == [1, 0, 1]


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (lambda: upcanary.replay("nobody"), "No configured server"),
        (lambda: upcanary.replay("shop", "'open"), "not a command"),
        (lambda: upcanary.replay("shop", ["x"], concurrency=0), "at least 1"),
        (lambda: upcanary.replay("shop", ["x"], no_baseline=True, probe=True), "excludes"),
        (lambda: upcanary.compare([], [sys.executable]), "empty"),
        (lambda: upcanary.compare("x", "y", offline=True, sandbox=False), "excludes"),
        (lambda: upcanary.compare("x", "y", env_file=Path("none.env")), "none.env"),
    ],
)
def test_bad_usage_is_a_report(check, said):
    report = check()
    assert (report.exit_code, report.verdict, report.semver) == (2, "unknown", None)
    assert said in repr(report)


def test_an_unknown_keyword_raises():
    with pytest.raises(TypeError, match="'stritc'"):
        upcanary.compare("x", "y", stritc=True)


@pytest.mark.parametrize(("command", "known"), [(checks.compare, CompareArguments), (checks.replay, ReplayArguments)])
def test_the_api_takes_what_the_command_takes(command, known):
    positional = {"old", "new", "arguments", "command", "names", "words"}
    of_a_terminal = {"formats", "outputs", "verbose", "dry_run"}
    assert inspect.signature(command).parameters.keys() - positional - of_a_terminal == known.__optional_keys__


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import upcanary; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["upcanary"]


def test_the_example_passes():
    example = Path(__file__).parents[1] / "examples/test_my_server.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", example]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "2 passed" in done.stdout, done.stdout
