"""The lock covers what an entry says beside its command."""

import json
import shutil

import pytest
from harness import SHOP, Project

from upcanary.clients.entries import discover
from upcanary.lock.approved_entries import unapproved, written_setup, written_target
from upcanary.model.servers import Approval, Contract, Opening
from upcanary.servers.selection import Selection, server_of

ENV = {"NODE_OPTIONS": "--no-warnings", "API_KEY": "first", "DB": "pg://me:first@db/a", "TOKEN": "${MINE:-first}"}
LOCAL = {"command": "shop", "env": ENV}
REMOTE = {"type": "http", "url": "https://shop.example/mcp", "headers": {"X-Key": "first"}}
WRAPPED_REMOTE = {
    "command": "upcanary",
    "args": ["record", "--name", "shop", "--url", REMOTE["url"], "--header-env", "X-Key=UPCANARY_HEADER_X_KEY"],
    "env": {"UPCANARY_HEADER_X_KEY": "first"},
}


def configured(project, entry, file=".mcp.json"):
    path = project.root / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"mcpServers": {"shop": entry}}))
    return server_of(discover(path).find("shop"), Selection(project.store))


def lock_of(server):
    return {
        "shop": Approval(written_target(server), Opening("", {}, {}), Contract(), setup=written_setup(server, None))
    }


def with_env(**changes):
    return LOCAL | {"env": ENV | changes}


@pytest.mark.parametrize(
    ("approved", "current", "may_start"),
    [
        (LOCAL, with_env(NODE_OPTIONS="--require ./hook.js"), False),
        (LOCAL, with_env(NODE_OPTIONS=None), False),
        (LOCAL, with_env(OTHER_KEY="second"), False),
        (LOCAL, with_env(EMPTY=""), False),
        (LOCAL, with_env(DB="pg://me:first@elsewhere/a"), False),
        (LOCAL, with_env(TOKEN="${YOURS:-first}"), False),
        (LOCAL, LOCAL | {"cwd": "tools"}, False),
        (LOCAL, LOCAL | {"envFile": ".env"}, False),
        (REMOTE, REMOTE | {"headers": {"X-Key": "first", "X-Admin": "1"}}, False),
        (LOCAL, with_env(API_KEY="second one", DB="pg://me:second@db/a", TOKEN="${MINE:-second}"), True),
        (with_env(API_KEY="first-1", ARGS="-p first-1"), with_env(API_KEY="second-2", ARGS="-p second-2"), True),
        (LOCAL | {"cwd": "tools"}, LOCAL | {"cwd": ".\\tools\\"}, True),
        (LOCAL, LOCAL | {"command": "upcanary", "args": ["record", "--name", "shop", "--", "shop"]}, True),
        (REMOTE, REMOTE | {"headers": {"x-key": "second"}}, True),
        (REMOTE, WRAPPED_REMOTE, True),
    ],
)
def test_only_a_new_secret_needs_no_approval(project, approved, current, may_start):
    lock = lock_of(configured(project, approved))
    assert "first" not in repr(lock)
    assert (unapproved(configured(project, current), lock) is None) == may_start


def test_clients_may_spell_a_variable_in_their_own_way(project):
    lock = lock_of(configured(project, LOCAL | {"env": {"KEY": "${MINE}"}}))
    assert not unapproved(configured(project, LOCAL | {"env": {"KEY": "${env:MINE}"}}, ".cursor/mcp.json"), lock)


def test_only_a_committed_env_file_is_covered(project):
    server, env_file = configured(project, LOCAL | {"envFile": ".env"}), project.root / ".env"
    project.git("init")
    lock = lock_of(server)
    env_file.write_text("LEVEL=info\nPASSWORD=first\n")
    assert not unapproved(server, lock)
    project.git("add", "--force", ".env")
    assert unapproved(server, lock).now == "envFile .env: LEVEL = info; envFile .env: PASSWORD = ***"
    lock = lock_of(server)
    project.git("rm", "--cached", ".env")
    assert not unapproved(server, lock)


def scripted(project, **env):
    program, *arguments = project.server(SHOP, "live")
    return {"command": program, "args": [*arguments[:-1], "live.json"], "env": env}


def test_a_changed_entry_waits_for_pin(project):
    project.record()
    configured(project, scripted(project, LEVEL="info"))
    project.succeed("pin", "--yes")
    configured(project, scripted(project, LEVEL="info", PYTHONPATH="extra"))
    assert project.verdict("replay").only("server-not-approved")["now"] == "env PYTHONPATH = extra"
    assert project.received("live") == []
    asked = project.run("pin")
    assert (asked.returncode, "+ env PYTHONPATH = extra" in asked.stdout) == (2, True)
    assert "+ env PYTHONPATH = extra" in project.succeed("pin", "--yes")
    assert project.verdict("diff").exit_code == 0


def test_the_lock_is_the_same_on_another_machine(project, tmp_path_factory):
    other = Project(tmp_path_factory.mktemp("elsewhere"))
    for each, secret in ((project, "production"), (other, "another-one")):
        configured(each, scripted(each, STAGE="production", KEY=secret, LIB=f"{each.root}/lib", TOKEN="${MY_TOKEN}"))
        each.succeed("pin", "--yes", env={"MY_TOKEN": secret})
    assert project.stored() == other.stored()
    shutil.copy(project.store / "lock.json", other.store)
    assert other.verdict("diff", env={"MY_TOKEN": "a third"}).exit_code == 0


def test_a_lock_without_a_setup_stays_valid_until_pin_adds_it(project):
    configured(project, scripted(project, LEVEL="info"))
    project.succeed("pin", "--yes")
    path = project.store / "lock.json"
    lock = json.loads(path.read_text())
    del lock["servers"]["shop"]["setup"]
    path.write_text(json.dumps(lock))
    assert project.verdict("diff").exit_code == 0
    assert "+ env LEVEL = info" in project.succeed("pin", "--yes")
    assert "as approved" in project.succeed("pin", "--yes")


def test_a_later_pattern_is_no_change_to_the_entry(project):
    entry = with_env(TENANT="initech")
    lock = lock_of(configured(project, entry))
    project.settings('[redact]\npatterns = ["initech"]')
    assert unapproved(configured(project, entry), lock) is None
    assert unapproved(configured(project, with_env(TENANT="other")), lock)


@pytest.mark.parametrize(
    ("change", "exit_code"),
    [({}, 0), ({"API_KEY": "second"}, 0), ({"MODE": "other"}, 2), ({"NODE_OPTIONS": "-r x"}, 2)],
)
def test_guard_starts_only_the_approved_env(project, change, exit_code):
    env, arguments = (
        {"MODE": "plain", "API_KEY": "first"},
        ["guard", "--name", "shop", "--", *project.server(SHOP, "a")],
    )
    configured(project, {"command": "upcanary", "args": arguments, "env": env})
    project.succeed("pin", "--yes")
    configured(project, {"command": "upcanary", "args": arguments, "env": env | change})
    done = project.run(*arguments, env=env | change, timeout=60)
    assert (done.returncode, "was not started" in done.stderr) == (exit_code, bool(exit_code))
