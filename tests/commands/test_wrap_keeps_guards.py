"""A plain `wrap` never leaves a recorder, or nothing, where a guard was."""

from pathlib import Path

import pytest
from commands.test_wrap_and_mend import command_in, commit, entry_of, private_copies, write
from harness import SHOP, Project

from upcanary.support.places import user_store

POLICY = '[policy]\nconfirm = ["destructive"]\n'


@pytest.fixture
def server(project, tmp_path):
    command = Project(tmp_path / "servers").server(SHOP, "own")
    project.succeed("pin", "--name", "shop", "--yes", "--", *command)
    return entry_of(command)


@pytest.fixture
def config(project, server):
    return write(project.root / ".mcp.json", shop=server)


@pytest.fixture
def guarded_privately(project, config):
    commit(project)
    project.succeed("wrap", "--guard", "--yes")
    assert private_modes() == ["guard"]


def private_modes():
    return [copy["args"][0] for copy in private_copies()]


def test_a_guard_becomes_a_recorder_only_through_unwrap(project, config):
    project.succeed("wrap", "--guard", "--yes")
    before = config.read_bytes()
    assert "unwrap it first" in project.succeed("wrap", "--yes")
    assert config.read_bytes() == before
    project.succeed("unwrap", "--yes")
    project.succeed("wrap", "--yes")
    assert command_in(config)[1] == "record"


@pytest.mark.parametrize("options", [[], ["--shared"]])
@pytest.mark.parametrize("rest", [["--record", "--", "a"], ["--", "a"], ["--url", "http://127.0.0.1:9/mcp"]])
def test_a_committed_guard_is_neither_changed_nor_shadowed(project, monkeypatch, tmp_path, rest, options):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    config = write(project.root / ".mcp.json", shop=entry_of(["upcanary", "guard", "--name", "shop", *rest]))
    commit(project)
    before = config.read_bytes()
    project.succeed("wrap", "--yes", *options)
    assert (config.read_bytes(), (tmp_path / ".claude.json").exists()) == (before, False)


@pytest.mark.parametrize("change", ["none", "shared", "untracked", "edited", "unwrappable"])
def test_a_private_guard_stays(project, config, server, guarded_privately, change):
    if change == "untracked":
        project.git("rm", "-q", "--cached", ".mcp.json")
    elif change in ("edited", "unwrappable"):
        write(config, shop=server | ({"env": {"A": "b"}} if change == "edited" else {"sandboxEnabled": True}))
    elif change == "shared":
        project.succeed("wrap", "--yes", "--shared")
        assert command_in(config)[:2] == ["upcanary", "record"]
    project.succeed("wrap", "--yes")
    assert private_modes() == ["guard"]


@pytest.mark.parametrize("options", [[], ["--config", ".mcp.json"]])
def test_a_private_guard_follows_its_renamed_project(project, guarded_privately, options):
    moved = Project(project.root.rename(project.root.with_name("new")))
    moved.succeed("wrap", "--yes", *options)
    moved.succeed("wrap", "--yes")
    [copy] = private_copies()
    assert (copy["args"][0], str(moved.store) in copy["args"]) == ("guard", True)


def test_a_guard_that_was_committed_by_mistake_stays_one_in_the_private_scope(project, config):
    project.succeed("wrap", "--guard", "--yes")
    commit(project)
    project.succeed("wrap", "--yes")
    assert (private_modes(), "guard" in command_in(config)) == (["guard"], False)


def test_a_guard_moves_only_to_a_store_that_has_its_policy(project, server):
    personal = write(Path.home() / ".cursor/mcp.json", shop=server)
    project.settings(POLICY)
    project.succeed("wrap", "--guard", "--yes", "--store", project.store)
    assert "would lose the policy" in project.succeed("wrap", "--yes")
    assert str(project.store) in command_in(personal)
    user_store().mkdir(parents=True, exist_ok=True)
    (user_store() / "config.toml").write_text(POLICY)
    project.succeed("wrap", "--yes")
    assert {"guard", str(user_store())} <= set(command_in(personal))
