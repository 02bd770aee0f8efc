"""Which servers a command covers, and what they get of the shell's environment."""

import json
import shutil
from pathlib import Path

import pytest
from harness import CALLS, SHOP, Client, Project, text

from upcanary.support.places import user_store

BROKEN = SHOP | {"version": "2.0", "answers": {"get_order": text({"id": 1})}}


@pytest.fixture
def two(project):
    project.record()
    project.record(server="other")
    project.configure(shop=project.server(BROKEN, "new"), other=project.server(SHOP, "old"), idle=["true"])
    return project


def statuses(verdict):
    return {server["name"]: server["exit_code"] for server in verdict.report["servers"]}


def test_each_name_is_checked(two):
    verdict = two.verdict("replay", "--name", "shop", "--name", "other")
    assert (verdict.exit_code, statuses(verdict)) == (1, {"shop": 1, "other": 0})
    assert two.verdict("replay", "--name", "other", "--name", "idle").exit_code == 3
    assert two.verdict("replay", "--name", "other", "--name=other").report["name"] == "other"
    two.succeed("pin", "--name", "shop", "--name", "other", "--yes")
    both = two.verdict("diff", "--name", "shop", "--name", "other").report["servers"]
    assert [(each["name"], {found["rule"] for found in each["findings"]}) for each in both] == [
        (name, {"tool-name-shared"}) for name in ("shop", "other")
    ]


def test_each_name_is_frozen_and_shown(two):
    two.succeed("freeze", "--name", "shop", "--name", "other", "--yes")
    assert sorted(path.stem for path in two.store.glob("suites/*")) == ["other", "shop"]
    shown = two.succeed("status", "--name", "shop", "--name", "other").splitlines()
    assert [line for line in shown if line in ("shop", "other", "idle")] == ["shop", "other"]


@pytest.mark.parametrize("words", [["bump"], ["accept"], ["replay", "--baseline", "true"], ["replay", "true"]])
def test_a_command_for_one_server_refuses_two(two, words):
    done = two.run(*words, "--name", "shop", "--name=other")
    assert (done.returncode, "one --name" in done.stdout + done.stderr) == (2, True)


def test_a_suite_that_no_entry_uses_does_not_pass(two):
    two.succeed("freeze", "--yes")
    shutil.rmtree(two.store / "traces")
    two.configure(store=two.server(BROKEN, "new"), other=two.server(SHOP, "old"))
    verdict = two.verdict("replay")
    assert (verdict.exit_code, statuses(verdict)) == (3, {"other": 0, "shop": 3, "store": 2})
    (two.store / "suites/shop.jsonl").rename(two.store / "suites/store.jsonl")
    assert two.verdict("replay").exit_code == 1


def test_bump_withholds_the_shell_and_says_so(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP, "2.0.0": SHOP | {"needs": "DEPLOY_KEY"}})
    project.configure(shop=["npx", "-y", "shop@1.0.0"])
    with project.proxy(["npx", "-y", "shop@1.0.0"]) as client:
        client.open().call(*CALLS[0])
    bump, shell = ("bump", "--name", "shop", "2.0.0", "--yes"), {"DEPLOY_KEY": "made-up-key"}
    verdict = project.verdict(*bump, env=shell)
    assert (verdict.failing, "--pass-env" in " ".join(verdict.report["remarks"])) == ({("start-fails", "shop")}, True)
    assert project.verdict(*bump, "--pass-env", "DEPLOY_KEY", env=shell).exit_code == 0
    (project.root / "dev.env").write_text("DEPLOY_KEY=other")
    assert project.verdict(*bump, "--env-file", "dev.env").exit_code == 0


@pytest.fixture
def personal(project):
    """`shop` is in the user's own config, and `other` in the project's."""
    config, command = Path.home() / ".cursor/mcp.json", project.server(SHOP, "mine")
    config.parent.mkdir(exist_ok=True)
    config.write_text(json.dumps({"mcpServers": {"shop": {"command": command[0], "args": command[1:]}}}))
    project.configure(other=project.server(SHOP, "old"))
    project.record(server="other")
    return config


def locked(store):
    return list(json.loads((store / "lock.json").read_text())["servers"])


def test_a_personal_server_stays_out_of_the_project(project, personal, tmp_path_factory):
    project.succeed("wrap", "--name", "shop", "--yes")
    entry = json.loads(personal.read_text())["mcpServers"]["shop"]
    with Client([entry["command"], *entry["args"]]) as client:
        client.open().call(*CALLS[0])
    project.succeed("pin", "--yes")
    project.succeed("freeze", "--yes")
    assert (locked(project.store), locked(user_store())) == (["other"], ["shop"])
    assert [path.stem for path in project.store.glob("suites/*")] == ["other"]
    assert Project(tmp_path_factory.mktemp("elsewhere")).verdict("diff", "--name", "shop").exit_code == 0
    assert statuses(project.verdict("replay")) == {"other": 0, "shop": 0}
    assert project.replay(BROKEN).exit_code == 1
    project.succeed("accept", "--name", "shop", "--reason", "Not used.", "--yes")
    assert (project.replay(BROKEN).exit_code, (project.store / "config.toml").exists()) == (0, False)


def test_a_personal_server_that_an_earlier_version_put_in_the_project(project, personal):
    project.record(label="mine")
    project.succeed("pin", "--store", project.store, "--yes")
    project.succeed("freeze", "--yes")
    assert [path.stem for path in project.store.glob("suites/*")] == ["other"]
    assert [project.verdict(command, "--name", "shop").exit_code for command in ("diff", "replay")] == [0, 0]


def test_freeze_leaves_out_what_only_you_have_configured(two):
    two.record(server="renamed")
    two.configure(other=two.server(SHOP, "old"))
    private = {"projects": {two.root.as_posix(): {"mcpServers": {"shop": {"command": "shop"}}}}}
    (Path.home() / ".claude.json").write_text(json.dumps(private))
    shown = two.succeed("freeze", "--yes")
    assert ([path.stem for path in two.store.glob("suites/*")], shown.count("is left out")) == (["other"], 2)


def test_freeze_shows_what_answers_have_lost(project):
    project.record(calls=CALLS[:1])
    project.succeed("freeze", "--yes")
    project.record(SHOP | {"answers": BROKEN["answers"]}, calls=CALLS[:1])
    [lost] = [line for line in project.succeed("freeze", "--yes").splitlines() if line.startswith("- names that")]
    assert "total" in lost
