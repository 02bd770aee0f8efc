import json
import os
import random
import shutil
from pathlib import Path

import pytest
from client_files import machine_fixture  # noqa: F401

from upcanary.clients import plans
from upcanary.clients.edits import apply, apply_together
from upcanary.clients.entries import at_revision, discover
from upcanary.clients.plans import Bump, plan_bumps, plan_wrap
from upcanary.clients.steps import edit_of
from upcanary.clients.wrapper import own_launcher
from upcanary.support import places
from upcanary.support.errors import UsageError

URL = "https://example.com/mcp"
NPX = {"command": "npx", "args": ["-y", "shop@1.0.0", "${TOKEN}"]}
HEADERS = {"Authorization": "Bearer hunter2", "X-Team": "é"}
STDIO = [NPX, {"command": "C:\\a b\\é.exe"}, {"type": "stdio", "command": "a", "args": [], "env": {}}]

# Each of these comes back byte for byte from the file alone.
USUAL = {
    ".mcp.json": (
        "mcpServers",
        [*STDIO, {"type": "http", "url": URL, "headers": HEADERS}, {"type": "sse", "url": URL}],
    ),
    ".cursor/mcp.json": ("mcpServers", [*STDIO, {"url": URL}, {"url": URL, "headers": {}}]),
    ".vscode/mcp.json": ("servers", [*STDIO, {"type": "http", "url": URL, "headers": {"Key": "${input:key}"}}]),
    ".zed/settings.json": ("context_servers", [{"command": {"path": "a", "args": ["b"]}}, {"url": URL}]),
    ".gemini/settings.json": (
        "mcpServers",
        [
            NPX,
            {"httpUrl": URL, "headers": HEADERS},
            {"url": URL},
            {"url": URL, "type": "sse"},
            {"url": URL, "type": "http"},
        ],
    ),
    "~/.copilot/mcp-config.json": (
        "mcpServers",
        [{"type": "local", **NPX, "tools": ["*"]}, {"type": "http", "url": URL, "headers": HEADERS}],
    ),
    ".kiro/settings/mcp.json": ("mcpServers", [NPX, {"url": URL, "headers": HEADERS, "disabled": False}]),
    ".roo/mcp.json": ("mcpServers", [NPX, {"type": "streamable-http", "url": URL, "headers": HEADERS}]),
    ".junie/mcp/mcp.json": ("mcpServers", [NPX, {"url": URL, "headers": HEADERS}]),
    ".amp/settings.json": ("amp.mcpServers", [NPX, {"url": URL, "headers": HEADERS}]),
    "~/.codeium/windsurf/mcp_config.json": ("mcpServers", [NPX, {"serverUrl": URL, "headers": HEADERS}]),
    "opencode.json": ("mcp", [{"type": "local", "command": ["a"]}, {"type": "remote", "url": URL, "headers": HEADERS}]),
}
UNUSUAL = [
    {"type": "streamable-http", "url": URL, "headers": HEADERS, "env": {}},
    {"serverUrl": URL, "headers": HEADERS, "env": {"A": "b"}, "args": []},
    {"url": URL, "env": {}, "oauth": {"clientId": "a"}},
]


def spell(rng, value, newline):
    def gap():
        return rng.choice(["", " ", newline + "  ", newline + "\t", " /* , */ ", f' // "é"{newline}'])

    if isinstance(value, dict):
        items = [f'"{key}":{gap()}{spell(rng, value[key], newline)}' for key in rng.sample(list(value), len(value))]
    elif isinstance(value, list):
        items = [spell(rng, item, newline) for item in value]
    else:
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)
    inside = ",".join(gap() + item + gap() for item in items) + rng.choice(["", "," if items else ""]) + gap()
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def declared():
    discovery = discover()
    assert not discovery.broken
    return {entry.name: entry.declared for entry in discovery.entries}


def check_round_trip(machine, path, keep_backups):
    original, servers = path.read_bytes(), declared()
    for mode in ("record", "guard"):
        assert not machine.wrap(mode=mode).remarks
        assert {entry.wrapper for entry in discover().entries} == {mode}
        assert declared() == servers
        assert not machine.wrap(mode=mode).files
    if not keep_backups:
        shutil.rmtree(places.data_directory())
    path.write_bytes(path.read_bytes().replace(b"unrelated", b"edited since"))
    assert not machine.unwrap().remarks
    assert path.read_bytes().decode() == original.replace(b"unrelated", b"edited since").decode()


@pytest.mark.parametrize("file", USUAL)
def test_round_trip_needs_no_backup(machine, file):
    rng = random.Random(file)
    key, entries = USUAL[file]
    for _ in range(12):
        config = {"theme": "unrelated", key: {f"s{number}": entry for number, entry in enumerate(entries)}}
        text = rng.choice(["", "\ufeff"]) + spell(rng, config, rng.choice(["\n", "\r\n"]))
        check_round_trip(machine, machine.write(file, text), keep_backups=False)


def test_unusual_remote_entries_come_back_from_the_backup_or_with_the_same_meaning(machine):
    rng = random.Random(1)
    config = {"theme": "unrelated", "mcpServers": {f"s{number}": entry for number, entry in enumerate(UNUSUAL)}}
    for _ in range(12):
        check_round_trip(machine, machine.write(".mcp.json", spell(rng, config, "\n")), keep_backups=True)
        servers = declared()
        machine.wrap()
        shutil.rmtree(places.data_directory())
        machine.unwrap()
        assert declared() == servers


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "needs_backup"),
    [
        ("[mcp_servers.s]\ncommand = 'C:\\a' # c\n\n[mcp_servers.s.env]\nA = 'b'\n", False),
        ('[mcp_servers."a.b"]\n  args = [\n    "x", # c\n  ]\n  command="a"', False),
        ('[mcp_servers]\ns = { command = "a" }\nt.command = "a"\nu.command = "a"\nu.args = []\n', False),
        (f'[mcp_servers.s]\nurl = "{URL}" # c\nbearer_token_env_var = "TOKEN"\n', False),
        (f'[mcp_servers.s]\nurl = \'{URL}\'\n[mcp_servers.s.http_headers]\n"X-Key" = "a"\nB = "c"\n', False),
        (f'[mcp_servers.s]\nurl = "{URL}"\nhttp_headers.Key = "a"\nhttp_headers.B = "c"\n', False),
        (f'[mcp_servers.s]\nurl = "{URL}"\n[mcp_servers.s.env_http_headers]\nKey = "TOKEN" # c\n[x]\n', True),
        (f'[mcp_servers]\ns = {{bearer_token_env_var = "TOKEN", url = "{URL}", http_headers = {{A="b"}}}}', True),
    ],
)
def test_codex_round_trip(machine, text, needs_backup, newline):
    path = machine.write("~/.codex/config.toml", f'model = "unrelated"\n{text}'.replace("\n", newline))
    check_round_trip(machine, path, keep_backups=needs_backup)


@pytest.mark.parametrize("file", USUAL)
@pytest.mark.parametrize("variables", [(), ("PYTHONPATH",)])
def test_a_mended_wrapper_unwraps_to_the_same_bytes(machine, monkeypatch, file, variables):
    rng = random.Random(file)
    key, entries = USUAL[file]
    for dead in (("/gone/upcanary",), ("C:\\gone\\python.exe", "-m", "upcanary")) * 3:
        config = {key: {f"s{number}": entry for number, entry in enumerate(entries)}}
        path = machine.write(file, rng.choice(["", "\ufeff"]) + spell(rng, config, rng.choice(["\n", "\r\n"])))
        original, servers = path.read_bytes(), declared()
        for launcher in (dead, own_launcher(variables)):
            monkeypatch.setattr(plans, "own_launcher", lambda _, launcher=launcher: launcher)
            machine.wrap()
            assert ({entry.wrapping.launcher for entry in discover().entries}, declared()) == ({launcher}, servers)
        machine.unwrap()
        assert path.read_bytes().decode() == original.decode()


@pytest.mark.parametrize(
    "text",
    [
        "[mcp_servers.s]\ncommand = 'a' # c\n",
        f'[mcp_servers.s]\nurl = "{URL}"\nenv = {{ A = "b" }}\n',
        f'[mcp_servers.s]\nurl = "{URL}"\nhttp_headers = {{ Key = "a-${{TOKEN}}" }}\n',
    ],
)
def test_codex_entries_are_mended_and_always_unwrapped(machine, monkeypatch, text):
    path = machine.write("~/.codex/config.toml", text)
    with monkeypatch.context() as patch:
        patch.setattr(plans, "own_launcher", lambda _: ("/gone/python", "-m", "upcanary"))
        machine.wrap()
    assert machine.wrap().files and "/gone" not in path.read_text()
    machine.unwrap()
    assert path.read_text() == text


def test_codex_gets_no_http_keys_and_passes_the_token_on(machine):
    machine.write("~/.codex/config.toml", f'[mcp_servers.s]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"\n')
    machine.wrap()
    fields = discover().find("s").fields
    assert list(fields) == ["command", "args", "env_vars"]
    assert {"TOKEN", "HTTP_PROXY", "https_proxy", "NO_PROXY", "SSL_CERT_FILE"} <= set(fields["env_vars"])
    assert fields["args"][-2:] == ["--header", "Authorization: Bearer ${TOKEN}"]


def test_private_command_lines_are_absolute_and_hold_no_header(machine):
    machine.write(".mcp.json", {"mcpServers": {"s": {"type": "http", "url": URL, "headers": {"Key": "${TOKEN}"}}}})
    machine.wrap()
    entry = discover().find("s")
    assert Path(entry.fields["command"]).is_absolute() and Path(entry.fields["command"]).exists()
    assert entry.store == str(machine.project / ".upcanary")
    assert entry.fields["args"][-4:] == ["--url", URL, "--header-env", "Key=UPCANARY_HEADER_KEY"]
    assert (entry.fields["type"], entry.fields["env"]) == ("stdio", {"UPCANARY_HEADER_KEY": "${TOKEN}"})


def test_a_tracked_file_changes_only_when_shared(machine):
    path = machine.write(".cursor/mcp.json", {"mcpServers": {"s": NPX}})
    machine.commit()
    plan = machine.wrap()
    assert not plan.files and "--shared" in plan.remarks[0]
    machine.wrap(shared=True, mode="guard")
    arguments = ["guard", "--record", "--name", "s", "--", "npx", *NPX["args"]]
    assert json.loads(path.read_bytes())["mcpServers"]["s"] == {"command": "upcanary", "args": arguments}
    assert not machine.unwrap().files
    assert machine.unwrap(shared=True).files


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("project", [None, {}, {"a": 1}, {"mcpServers": {}}, {"mcpServers": {"own": {"x": 1}}}])
def test_claude_codes_private_scope_stands_in_for_a_tracked_file(machine, project, named):
    committed = machine.write(".mcp.json", {"mcpServers": {"s": NPX, "t": {"command": "a"}}})
    machine.commit()
    state = {"userID": "x"} if project is None else {"projects": {machine.project.as_posix(): project}}
    home = machine.write("~/.claude.json", state)
    before, target = (committed.read_bytes(), home.read_bytes()), discover().find("s").target()
    config = committed if named else None
    for mode in ("record", "guard"):
        assert [steps[0].source.file for steps in machine.wrap(config=config, mode=mode).files] == [home]
        assert not machine.wrap(config=config, mode=mode).files
        entry = discover().find("s")
        assert (entry.wrapper, entry.target().env, entry.target().cwd) == (mode, target.env, target.cwd)
    machine.unwrap("s", config=config)
    machine.unwrap(config=config)
    assert (committed.read_bytes(), home.read_bytes()) == before


def test_an_override_follows_its_committed_entry(machine):
    committed = machine.write(".mcp.json", {"mcpServers": {"s": NPX}})
    machine.commit()
    original = committed.read_text()
    machine.wrap()
    apply_together(plan_bumps([Bump(discover().find("s"), "2.0.0")]))
    assert committed.read_text() == original.replace("1.0.0", "2.0.0")
    assert [entry.declared.command[2] for entry in discover().entries] == ["shop@2.0.0"] * 2
    assert at_revision(discover().find("s"), "HEAD").declared.command[2] == "shop@1.0.0"

    committed.write_text(original.replace("1.0.0", "3.0.0"))
    assert discover().find("s").declared.command[2] == "shop@3.0.0"
    machine.wrap()
    entry = discover().find("s")
    assert (entry.wrapper, entry.declared.command[2]) == ("record", "shop@3.0.0")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".mcp.json", '{"mcpServers": {"s": {"command": "npx", "args": ["shop@1.0.0" /* c */, "1"]}}}'),
        (".cursor/mcp.json", '{"mcpServers": {"s": {"command": "npx -y shop@1.0.0 x"}}}'),
        (".cursor/mcp.json", r"""{"mcpServers": {"s": {"command": "sh -c 'npx shop@1.0.0 \"x\"'"}}}"""),
        ("opencode.json", '{"mcp": {"s": {"command": ["upcanary", "record", "--", "uvx", "shop==1.0.0"]}}}'),
        (".codex/config.toml", "[mcp_servers.s]\ncommand = 'docker'\nargs = ['run', 'shop:1.0.0']"),
    ],
)
def test_bump_changes_only_the_version(machine, file, text):
    path = machine.write(file, text)
    apply_together(plan_bumps([Bump(discover().find("s"), "2.0.0")]))
    assert path.read_text() == text.replace("1.0.0", "2.0.0")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"url": "${UNSET}"}, "UNSET"),
        ({"url": URL, "headersHelper": "a"}, "as a header"),
        ({"command": "a", "disabled": True}, "enable it"),
        ({"command": "npx a"}, 'to "args"'),
    ],
)
def test_left_alone_with_advice(machine, settings, advice):
    machine.write(".mcp.json", {"mcpServers": {"s": settings}})
    plan = machine.wrap()
    assert not plan.files and advice in plan.remarks[0]


def test_preview_is_small_and_secret_free_and_apply_is_careful(machine):
    servers = {
        "a": {"url": URL + "?api_key=hunter2hunter2", "headers": HEADERS},
        "b\x1b[2J": {
            "command": "docker",
            "args": ["-e", "A=hunter2", "--token", "hunter2", "--api-key=hunter2"],
            "env": {"B": "hunter2"},
        },
    }
    path = machine.write("~/.claude.json", json.dumps({"history": ["hunter2"] * 100_000, "mcpServers": servers}))
    original = path.read_bytes()
    [edit] = map(edit_of, plan_wrap(discover(), [], store=Path("s"), mode="record", shared=False).files)
    preview = edit.preview()
    assert "hunter2" not in preview and "\x1b" not in preview and len(preview) < 2000
    assert '-  "command": "docker"' in preview and "Authorization=UPCANARY_HEADER_AUTHORIZATION" in preview

    backup = apply(edit)
    assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (original, 0o666 if os.name == "nt" else 0o600)
    assert backup.is_relative_to(places.data_directory())
    with pytest.raises(UsageError, match="changed after it was read"):
        apply(edit)
