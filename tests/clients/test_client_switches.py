"""A server that the user declined or turned off is neither started nor wrapped, wherever its client keeps that."""

import json
import sqlite3
from contextlib import closing

import pytest
from client_files import machine_fixture  # noqa: F401

from upcanary.clients import catalog
from upcanary.clients.entries import AbsentAtRevision, at_revision, discover
from upcanary.support.errors import UsageError

SERVERS = {"Shop": {"command": "npx", "args": ["shop@1"]}, "other": {"command": "b"}}
NESTED = {"mcpServers": SERVERS}
TOML = '[mcp_servers.Shop]\ncommand = "a"\n[mcp_servers.other]\ncommand = "b"\n'
DECLINED, DISABLED = {"disabledMcpjsonServers": ["Shop"]}, {"disabledMcpServers": ["Shop"]}
REJECT = {"matches": {"command": "*"}, "action": "reject"}


def as_saved(content):
    """With a byte-order mark, a comment and CRLF."""
    text = f"# mine\n{content}" if isinstance(content, str) else f"// mine\n{json.dumps(content, indent=2)}\n"
    return "\ufeff" + text.replace("\n", "\r\n")


def assert_only_shop_is_off(machine, config, switch):
    for named in (None, config):
        found = discover(named)
        assert not found.broken and [entry.name for entry in found.unique()] == ["other"]
        with pytest.raises(UsageError, match="is not started") as refusal:
            found.find("Shop").target()
        assert str(switch) in str(refusal.value)
        assert not machine.wrap("Shop", config=named).files


@pytest.mark.parametrize(
    ("config", "content", "switch", "setting"),
    [
        (".mcp.json", NESTED, ".claude/settings.local.json", DECLINED),
        (".mcp.json", NESTED, ".claude/settings.json", DECLINED),
        (".mcp.json", SERVERS, "~/.claude/settings.json", DECLINED),
        (".mcp.json", NESTED, "~/.claude.json", {"projects": {"PROJECT": DECLINED}}),
        (".mcp.json", NESTED, "~/.claude.json", {"projects": {"PROJECT": DISABLED}}),
        ("~/.claude.json", NESTED, "~/.claude/settings.json", {"deniedMcpServers": [{"serverName": "Shop"}]}),
        (".mcp.json", NESTED, ".claude/settings.json", {"deniedMcpServers": [{"serverCommand": ["npx", "shop@1"]}]}),
        (".mcp.json", NESTED, "~/.copilot/settings.json", DISABLED),
        ("~/.copilot/mcp-config.json", NESTED, ".github/copilot/settings.local.json", DISABLED),
        (".github/mcp.json", SERVERS, "~/.copilot/config.json", DISABLED),
        (".gemini/settings.json", NESTED, "~/.gemini/mcp-server-enablement.json", {"shop": {"enabled": False}}),
        (".gemini/settings.json", NESTED, "~/.gemini/settings.json", {"mcp": {"excluded": [" SHOP"]}}),
        ("~/.gemini/settings.json", NESTED, ".gemini/settings.json", {"mcp": {"allowed": ["other"]}}),
        ("~/.codex/config.toml", TOML, ".codex/config.toml", "[mcp_servers.Shop]\nenabled = false\n"),
        (".codex/config.toml", TOML, "~/.codex/config.toml", "mcp_servers.Shop.enabled = false\n"),
        ("~/.config/opencode/opencode.json", {"mcp": SERVERS}, "opencode.json", {"mcp": {"Shop": {"enabled": False}}}),
        (
            ".amp/settings.json",
            {"amp.mcpServers": SERVERS},
            "~/.config/amp/settings.json",
            {"amp.mcpPermissions": [{"matches": {"command": "b"}, "action": "allow"}, REJECT]},
        ),
    ],
)
def test_a_switch_in_another_file(machine, config, content, switch, setting):
    config = machine.write(config, as_saved(content))
    if config.is_relative_to(machine.project):
        machine.commit()
    assert len(discover().unique()) == 2
    switch = machine.write(switch, as_saved(setting).replace("PROJECT", machine.project.as_posix()))
    assert_only_shop_is_off(machine, config, switch)


@pytest.mark.parametrize(
    ("config", "editor", "key", "value"),
    [
        (".vscode/mcp.json", "Code", "mcp.enablement", [["mcp.config.ws0.Shop", False]]),
        (".mcp.json", "Code - Insiders", "mcp.enablement", [["workspace-dot-mcp.0.Shop", False]]),
        (None, "Code", "mcp.enablement", [["mcp.config.usrlocal.Shop", False], ["mcp.config.usrlocal.other", True]]),
        (".cursor/mcp.json", "Cursor", "cursor/disabledMcpServers", ["project-0-my projét-Shop"]),
        ("~/.cursor/mcp.json", "Cursor", "cursor/disabledMcpServers", ["user-Shop"]),
    ],
)
@pytest.mark.parametrize("storage", ["globalStorage", "workspaceStorage/1f"])
def test_a_switch_in_an_editors_database(machine, config, editor, key, value, storage):
    [user] = catalog.locate(f"apps/{editor}/User")
    table = "servers" if editor == "Code" else "mcpServers"
    config = machine.write(config or str(user / "mcp.json"), {table: SERVERS})
    workspace = machine.write(str(user / storage / "workspace.json"), {"folder": machine.project.as_uri()})
    database = workspace.with_name("state.vscdb")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE ItemTable (key TEXT, value BLOB)")
        connection.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, json.dumps(value)))
    assert_only_shop_is_off(machine, config, database)
    assert set(database.parent.iterdir()) == {workspace, database}
    workspace.write_text(json.dumps({"folder": machine.home.as_uri()}))
    assert discover().find("Shop").disabled == (storage == "globalStorage")


def test_cursors_agent_has_a_list_of_its_own(machine):
    config = machine.write(".cursor/mcp.json", NESTED)
    slug = "-".join("".join(c if c.isascii() and c.isalnum() else " " for c in str(machine.project)).split())
    switch = machine.write(f"~/.cursor/projects/{slug}/mcp-disabled.json", as_saved(["Shop"]))
    assert_only_shop_is_off(machine, config, switch)


def test_a_distrusted_project_has_no_servers(machine):
    machine.write(".codex/config.toml", TOML)
    machine.write(".gemini/settings.json", NESTED)
    machine.write("~/.codex/config.toml", f"[projects.'{machine.project}']\ntrust_level = 'untrusted'")
    machine.write("~/.gemini/trustedFolders.json", {str(machine.project.parent): "DO_NOT_TRUST"})
    assert [entry.disabled for entry in discover().entries] == [True] * 4


def test_declining_covers_the_private_copy_and_subfolders_but_not_the_users_own_entry(machine, monkeypatch):
    machine.write(".mcp.json", NESTED)
    machine.write("~/.claude.json", NESTED)
    machine.commit()
    machine.wrap("Shop")
    monkeypatch.chdir(machine.write(".claude/settings.local.json", DECLINED).parent)
    entries = [entry for entry in discover().entries if entry.name == "Shop"]
    assert [(each.is_override, each.disabled) for each in entries] == [(True, True), (False, True), (False, False)]


def test_a_config_elsewhere_has_the_switches_of_its_own_project(machine):
    machine.write(".claude/settings.json", {"disabledMcpjsonServers": ["other"]})
    machine.write("../second/.claude/settings.json", DECLINED)
    assert [entry.name for entry in discover(machine.write("../second/.mcp.json", NESTED)).unique()] == ["other"]


@pytest.mark.parametrize("content", [json.dumps(DECLINED)[:-1].encode(), json.dumps(DECLINED).encode("utf-16")])
def test_a_broken_settings_file_holds_back_only_the_servers_that_it_names(machine, content):
    switch = machine.write(".claude/settings.json", "")
    switch.write_bytes(content)
    assert_only_shop_is_off(machine, machine.write(".mcp.json", NESTED), switch)


def test_an_entry_that_was_off_is_no_baseline(machine):
    machine.write(".mcp.json", {"mcpServers": {"s": {"command": "old", "disabled": True}}})
    machine.commit()
    machine.write(".mcp.json", {"mcpServers": {"s": {"command": "new"}}})
    with pytest.raises(AbsentAtRevision, match="disabled"):
        at_revision(discover().find("s"), "HEAD")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "a", "sandboxEnabled": True}, "sandboxEnabled"),
        ({"url": "unix:///run/s.sock#/mcp", "headers": {"Authorization": "a"}}, "unix://"),
        ({"url": "pipe:///pipe/s"}, "pipe://"),
    ],
)
def test_what_only_the_editor_can_run_is_neither_started_nor_wrapped(machine, settings, cause):
    machine.write(".vscode/mcp.json", {"servers": {"s": settings}})
    [entry] = discover().unique()
    with pytest.raises(UsageError, match=cause):
        entry.target()
    plan = machine.wrap()
    assert not plan.files and cause in plan.remarks[0]
