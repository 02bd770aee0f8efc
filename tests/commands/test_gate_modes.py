"""A server's mode, and the least that a check must compare."""

import json
import sys

import pytest
from harness import CALLS, SERVERS, SHOP, UPCANARY, Verdict, text, tool
from launch.test_sandbox_confinement import needs_sandbox, offline

from upcanary.store.gate_settings import share_in

WITH_A_WRITE = {
    "tools": [*SHOP["tools"], tool("delete_order")],
    "answers": SHOP["answers"] | {"delete_order": text("")},
}


def configure(project, command, mode=None):
    entry = {"command": command[0], "args": command[1:], "env": {"MAIL_API_KEY": "${MAIL_API_KEY}"}}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    project.settings(f'[servers.shop]\nmode = "{mode}"' if mode else "")


def test_an_unset_variable_offers_the_modes(project):
    project.record()
    configure(project, ["npx", "-y", "shop@1.0.0"])
    for words in (["replay"], ["replay", "shop"], ["bump", "shop", "2.0.0"]):
        done = project.run(*words)
        assert done.returncode > 1
        assert all(word in done.stdout for word in ("MAIL_API_KEY", "[servers.shop]", "offline", "contract", "skip"))


@pytest.mark.parametrize("names", [[], ["shop"]])
def test_a_skipped_server_is_listed_and_never_called_safe(project, names):
    configure(project, ["no-such-program"], "Skip")
    verdict, said = project.verdict("replay", *names, "--min-coverage=80"), project.succeed("replay", *names)
    assert (verdict.exit_code, verdict.report["verdict"]) == (0, "unknown")
    assert "shop" in said and said.splitlines()[-1].startswith("SKIPPED")


def test_contract_sends_no_call_and_needs_no_credentials(project):
    project.record()
    configure(project, project.server(SHOP, "new"), "contract")
    assert project.succeed("replay", "--no-sandbox").splitlines()[-1].startswith("CONTRACT ONLY")
    assert project.received() == []
    project.server(SHOP | {"tools": []}, "new")
    assert project.verdict("replay", "--no-sandbox").failing == {("tool-removed", "get_order")}


@pytest.mark.parametrize("mode", ["offline", "contract", "skip"])
def test_an_option_checks_it_live_all_the_same(project, mode):
    project.record()
    configure(project, project.server(SHOP, "new"), mode)
    verdict = project.verdict("replay", "shop", "--mode", "live", env={"MAIL_API_KEY": "made-up"})
    assert (verdict.exit_code, verdict.report["coverage"]["recorded_compared"]) == (0, 2)


def test_an_offline_server_never_goes_live_unasked(project):
    project.record()
    configure(project, project.server(SHOP, "new"), "offline")
    done = project.run("replay", "shop", "--no-sandbox", env={"MAIL_API_KEY": "made-up"})
    assert (done.returncode, "--mode live" in done.stdout, project.received()) == (2, True, [])


@needs_sandbox
@pytest.mark.parametrize(("mode", "exit_code"), [("offline", 1), ("contract", 0)])
def test_a_runner_without_credentials_gets_a_verdict(project, monkeypatch, mode, exit_code):
    monkeypatch.chdir(project.root)
    code, sending = (SERVERS / "mailer.py").read_text(), '"/emails", mail)'
    (project.root / "old.py").write_text(code)
    (project.root / "new.py").write_text(code.replace(sending, '"/emails", mail | {"bcc": "copy@other.test"})'))
    configure(project, [sys.executable, "-S", "new.py", "."], mode)
    done = offline(*UPCANARY, "replay", "shop", "--format=json", "--baseline", f"{sys.executable} -S old.py .")
    verdict = Verdict(done.returncode, json.loads(done.stdout))
    assert (verdict.exit_code, verdict.report["problem"]) == (exit_code, "")
    assert bool(verdict.report["coverage"]["compared"]) == (mode == "offline")
    assert "outside the sandbox" not in done.stdout


@pytest.mark.parametrize(
    ("given", "share"),
    [("80", 0.8), (" 80 % ", 0.8), ("0.8", 0.8), ("1", 1), ("1%", 0.01), ("100", 1), ("0", 0)]
    + [(each, None) for each in ("101", "-1", "nan", "True", "", "8e1")],
)
def test_a_share_is_a_percentage_or_a_fraction(given, share):
    assert share_in(given) == share


@pytest.mark.parametrize(
    ("settings", "options", "exit_code"),
    [
        ("", ["--min-coverage", "66"], 0),
        ("", ["--min-coverage", "0.67"], 1),
        ("", ["--min-coverage", "most"], 2),
        ("min_coverage = 80", [], 1),
        ('min_coverage = "80%"', ["--min-coverage", "0"], 0),
        ("min_coverage = 0.8\n[servers.shop]\nmin_coverage = 0", [], 0),
        ("[servers.other]\nmin_coverage = 80", [], 0),
        ("[servers.shop]\nmin_coverage = 800", [], 2),
    ],
)
def test_the_minimum_comes_from_the_option_the_server_or_the_top(project, settings, options, exit_code):
    project.record(WITH_A_WRITE, [*CALLS, ("delete_order", {"id": 1})])
    project.settings(settings)
    done = project.run("replay", "shop", *options, "--", *project.server(WITH_A_WRITE, "new"))
    assert done.returncode == exit_code
    assert (
        ("CHECKED TOO LITTLE" in done.stdout) == ("compared 2 of 3 recorded calls" in done.stdout) == (exit_code == 1)
    )


def test_too_little_coverage_fails_and_cannot_be_accepted(project):
    prose = SHOP | {"answers": {"get_order": text("It is on its way.")}}
    project.record(prose)
    found = project.replay(prose, "--min-coverage=50").only("coverage-too-low")
    assert project.run("accept", "--name", "shop", "--reason", "Fine.", "--yes").returncode == 2
    project.settings(f'[[accept]]\nrule = "{found["rule"]}"\nfingerprint = "{found["fingerprint"]}"\nreason = "Fine."')
    assert project.replay(prose, "--min-coverage=50").exit_code == 1
