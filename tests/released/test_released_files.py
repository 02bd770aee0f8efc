"""The files that each released version wrote still open whole, and mean what they meant."""

import json
import os
import re
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import UPCANARY, Client, Project
from released_kit import (
    FIXTURES,
    TOKEN,
    accepted_in,
    counts_in,
    install_scripted,
    replay,
    scripted,
    stand_ins,
    typed_keys,
)

# Since version 0.1.0, a rename is one finding, and annotations that were merely added are a note.
RENAMED_TO, ANNOTATED = ["tool-added", "get_" + "long" * 16, ""], ("annotations-changed", "get_label")


class Released:
    """What one version wrote, and what it made of that."""

    def __init__(self, version):
        self.version, self.folder = version, FIXTURES / version
        self.outcomes = json.loads((self.folder / "outcomes.json").read_text())
        self.surface = json.loads((self.folder / "surface.json").read_text())
        self.changed = self.outcomes["replay"]["changed"]["sources"]
        for expected in self.changed.values() if version == "0.1.0" else ():
            expected["accepted"].remove(RENAMED_TO)
            expected["counts"]["tools_listed"] -= 1  # the tool that was removed no longer counts

    def failing(self, verdict):
        """Of the rules that it had."""
        return {(rule, subject) for rule, subject in verdict.failing if rule in self.surface["rules"]}

    def outcome(self, verdict):
        assert verdict.report["problem"] == "" or "handshake-refused" in verdict.rules
        assert self.failing(verdict) == set()
        return {"counts": counts_in(verdict), "accepted": accepted_in(verdict)}


@pytest.fixture(params=["0.1.0", "0.2.0"])
def released(request):
    return Released(request.param)


@pytest.fixture
def project(released, tmp_path, monkeypatch):
    """The released program's project, moved to another folder."""
    root = tmp_path / "our project"
    shutil.copytree(released.folder, root)
    for path in filter(Path.is_file, root.rglob("*")):
        content = path.read_text("utf-8").replace("@/notes.txt", json.dumps(f"@{os.sep}notes.txt")[1:-1])
        for word, real in stand_ins(root, Path.home()).items():
            content = content.replace(word, json.dumps(real)[1:-1])
        path.write_bytes(content.encode())
    (root / "store").rename(root / ".upcanary")
    install_scripted(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    return Project(root)


def acceptances(project):
    return tomllib.loads((project.store / "config.toml").read_text())["accept"]


def forget_acceptances(project):
    """Keeps the first, which was written by hand."""
    project.settings("[[accept]]".join((project.store / "config.toml").read_text().split("[[accept]]")[:2]))


@pytest.mark.parametrize("released", ["0.1.0"], indirect=True)
def test_the_fixture_accepts_every_rule_that_can_be_accepted(project, released):
    can_fail = {rule for rule, level in released.surface["rules"].items() if level != "note"}
    never_accepted = {"expected-tool-missing", "forbidden-tool-present", "server-not-approved"}
    assert can_fail - {entry["rule"] for entry in acceptances(project)} == never_accepted


@pytest.mark.parametrize("label", Released("0.1.0").outcomes["replay"])
def test_a_replay_counts_the_same_calls_and_accepts_the_same_findings(project, released, label):
    case = released.outcomes["replay"][label]
    with ThreadPoolExecutor() as pool:
        verdicts = {
            source: pool.submit(replay, project, source, case["server"], label, case["options"])
            for source in case["sources"]
        }
    assert {source: released.outcome(verdict.result()) for source, verdict in verdicts.items()} == case["sources"]
    if label == case["server"]:  # a release against itself
        assert {verdict.result().exit_code for verdict in verdicts.values()} == {0}


@pytest.mark.parametrize("source", ["traces", "suite"])
def test_paths_and_secrets_are_filled_in_and_no_placeholder_or_write_is_sent(project, source):
    project.server(json.loads((project.root / "servers/shop.json").read_bytes()), "servers/shop")  # names its log
    replay(project, source, "shop", "shop")
    sent = {(name, *arguments.values()) for name, arguments in project.received("servers/shop")}
    assert {call for call in sent if call[0] in ("get_file", "get_account", "get_label", "create_order")} == {
        ("get_file", str(project.root / "notes.txt")),
        ("get_file", str(Path.home() / "notes.txt")),
        ("get_account", TOKEN),
        ("get_label", 1),
    }


def test_findings_fail_until_the_released_report_is_accepted(project, released):
    forget_acceptances(project)
    report = json.loads((project.root / "report.json").read_text())
    failed = {(found["rule"], found["subject"]) for found in report["findings"] if found["failing"]}
    verdict = replay(project, "traces", "shop", "changed")
    assert (verdict.exit_code, released.failing(verdict)) == (1, failed - {tuple(RENAMED_TO[:2]), ANNOTATED})
    assert typed_keys(verdict.report) >= set(released.surface["replay"])

    project.succeed("accept", "--name", "shop", "--from", "report.json", "--reason", "Reviewed.", "--yes")
    assert released.outcome(replay(project, "traces", "shop", "changed")) == released.changed["traces"]


@pytest.mark.parametrize("with_traces", [True, False])
def test_freeze_loses_no_call(project, released, with_traces):
    if not with_traces:
        shutil.rmtree(project.store / "traces")
    project.succeed("freeze", "--yes")
    # A suite no longer holds the resources that no call reads.
    accepted = [
        each for each in released.changed["suite"]["accepted"] if each[:2] != ["unused-resource-removed", "shop://menu"]
    ]
    assert released.outcome(replay(project, "suite", "shop", "changed")) == released.changed["suite"] | {
        "accepted": accepted
    }
    assert (
        released.outcome(replay(project, "suite", "desk", "desk"))
        == released.outcomes["replay"]["desk"]["sources"]["suite"]
    )


def test_prune_loses_no_call(project, released):
    project.succeed("prune", "--yes")
    pruned, before = released.outcome(replay(project, "traces", "shop", "changed")), released.changed["traces"]
    assert (pruned["accepted"], pruned["counts"]["distinct"]) == (before["accepted"], before["counts"]["distinct"])


def test_the_lock_approves_its_server_and_no_other(project):
    same, changed = (project.verdict("diff", "--name", "shop", "--", *scripted(each)) for each in ("shop", "changed"))
    assert (same.exit_code, same.findings, changed.exit_code) == (0, [], 1)
    assert {
        ("prompt-text-changed", "greet"),
        ("tool-removed", "get_coupon"),
        ("prose-changed", "shop"),
    } <= changed.failing


def test_the_policies_of_diff_stay_accepted(project, released):
    script = json.loads((project.root / "servers/two-faced.json").read_text())
    project.server(script, "servers/kiosk")
    verdict = project.verdict("diff", "--config", "policies.json", "--chameleon")
    assert accepted_in(verdict) == released.outcomes["diff"]
    assert (verdict.exit_code, released.failing(verdict)) == (1, {("server-not-approved", "loose")})
    assert typed_keys(verdict.report) >= set(released.surface["diff"])


def test_wrapped_entries_are_understood_and_unwrapped(project):
    config = (project.root / "wrapped.json").rename(project.root / ".mcp.json")
    wrappers = re.findall(r"wrapped \((\w+)", project.succeed("status"))
    assert sorted(wrappers) == ["guard", "record", "record", "record"]
    assert project.verdict("diff", "--name", "kiosk").exit_code == 0
    project.succeed("unwrap", "--yes")
    assert json.loads(config.read_text()) == json.loads((project.root / "unwrapped.json").read_text())


@pytest.mark.parametrize("name", ["shop", "kiosk"])
def test_a_wrapped_entry_still_serves_and_records(project, released, name):
    arguments = json.loads((project.root / "wrapped.json").read_text())["mcpServers"][name]["args"]
    with Client([*UPCANARY, *arguments], cwd=project.root) as client:
        assert "result" in client.open().call("get_order", {"id": 77})
    distinct = released.outcomes["replay"][name]["sources"]["traces"]["counts"]["distinct"]
    assert counts_in(replay(project, "traces", name, name))["distinct"] == distinct + 1


@pytest.mark.parametrize("released", ["0.2.0"], indirect=True)
def test_its_receipts_verify_until_one_is_edited(project):
    verify = "receipts", "verify", "--name", "kiosk", "--key", "receipts.pub"
    project.succeed(*verify, "--match")
    chain = project.store / "receipts/kiosk.jsonl"
    chain.write_text(chain.read_text().replace('"call"', '"refusal"', 1))
    assert project.run(*verify).returncode == 1
