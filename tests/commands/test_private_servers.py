"""What only one user has configured stays out of the files that are committed."""

import json
from pathlib import Path

import pytest
from harness import SHOP, text

from upcanary.support.places import user_store


def entry(project, label, **more):
    command = project.server(SHOP, label)
    return {"command": command[0], "args": command[1:], **more}


def in_private_scope(project, servers):
    scopes = {"projects": {project.root.as_posix(): {"mcpServers": servers}}}
    (Path.home() / ".claude.json").write_text(json.dumps(scopes))


def in_ignored_file(project, servers):
    (project.root / ".gitignore").write_text(".cursor/\n")
    (project.root / ".cursor").mkdir(exist_ok=True)
    (project.root / ".cursor/mcp.json").write_text(json.dumps({"mcpServers": servers}))


def committed(project):
    project.git("add", "-A", ".upcanary")
    return project.git("diff", "--cached")


@pytest.fixture
def team(project):
    project.git("init", "-q")
    project.configure(shop=project.server(SHOP, "old"))
    return project


@pytest.mark.parametrize("configure", [in_private_scope, in_ignored_file])
def test_a_private_server_is_approved_and_checked_without_being_committed(team, configure):
    configure(team, {"diary": entry(team, "own")})
    team.record()
    team.record(label="own", server="diary")
    assert "To commit an approval" in team.succeed("pin", "--yes")
    assert "diary is left out" in team.succeed("freeze", "--yes")
    assert "get_order" in committed(team) and "diary" not in committed(team)
    assert (team.verdict("diff", "--name", "diary").exit_code, team.verdict("replay").exit_code) == (0, 0)
    with team.proxy(team.server(SHOP, "own"), ("guard",), server="diary") as client:
        assert "result" in client.open().call("get_order")

    team.succeed("pin", "--name", "diary", "--store", team.store, "--yes")
    configure(team, {"diary": entry(team, "own", env={"MODE": "shared-on-purpose"})})
    team.succeed("pin", "--yes")
    assert "shared-on-purpose" in committed(team) and team.verdict("diff", "--name", "diary").exit_code == 0


def test_a_private_namesake_leaves_the_teams_approval_alone(team):
    team.succeed("pin", "--yes")
    before = committed(team)
    in_private_scope(team, {"shop": entry(team, "old", env={"MODE": "mine"})})
    team.succeed("pin", "--yes")
    assert (committed(team), team.verdict("diff").exit_code) == (before, 0)
    in_private_scope(team, {})
    team.succeed("pin", "--yes")
    assert (committed(team), team.verdict("diff").exit_code) == (before, 0)


@pytest.mark.parametrize("source", [(), ("--from", "report.json")])
def test_accept_follows_the_namesake_that_was_replayed(team, source):
    personal = Path.home() / ".cursor/mcp.json"
    personal.parent.mkdir()
    team.record()
    team.record(label="own", env={"UPCANARY_STORE": str(user_store())})
    personal.write_text(json.dumps({"mcpServers": {"shop": entry(team, "own")}}))
    team.succeed("replay", "--name", "shop")
    team.server(SHOP | {"answers": {"get_order": text({"id": 1})}}, "own")
    replay = ("replay", "--name", "shop", "--config", personal, "--output", "report.json")
    assert team.run(*replay).returncode == 1
    team.succeed("accept", "--name", "shop", "--reason", "Fine", "--yes", *source)
    team.succeed(*replay)
    assert "Fine" not in team.stored()
