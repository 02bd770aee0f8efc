from dataclasses import replace

import pytest
from client_files import machine_fixture  # noqa: F401

from upcanary.clients import catalog
from upcanary.clients.entries import AbsentAtRevision, at_revision, discover
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError

URL = "https://example.com/mcp"
LOCAL = Target(command=("srv", "from-the-shell"), env={"K": "v"})
REMOTE = Target(url=URL, headers={"Authorization": "Bearer from-the-shell"})


def local(variable):
    return {"command": "srv", "args": [variable], "env": {"K": "v"}}


def remote(variable, key="url", **more):
    return {key: URL, "headers": {"Authorization": f"Bearer {variable}"}, **more}


def servers(settings, key="mcpServers"):
    return {key: {"s": settings}}


def user_file(client):
    return str(catalog.user_files(next(each for each in catalog.CLIENTS if each.name == client))[0])


@pytest.mark.parametrize(
    ("client", "file", "content", "expected"),
    [
        ("Claude Code", ".mcp.json", servers(local("${TOKEN}")), LOCAL),
        ("Claude Code", None, servers(local("${UNSET:-from-the-shell}")), LOCAL),
        ("Claude Code", ".mcp.json", servers(remote("${TOKEN}", type="sse")), replace(REMOTE, transport="sse")),
        ("Claude Desktop", None, servers(local("${TOKEN}")), replace(LOCAL, command=("srv", "${TOKEN}"))),
        ("Cursor", ".cursor/mcp.json", servers(local("${env:TOKEN}")), LOCAL),
        ("Cursor", None, servers({"command": "srv 'a b'"}), Target(command=("srv", "a b"))),
        ("VS Code", ".vscode/mcp.json", servers(remote("${env:TOKEN}", type="http"), "servers"), REMOTE),
        (
            "VS Code",
            None,
            servers({"command": "a", "env": {"N": 1, "X": None}}, "servers"),
            Target(("a",), env={"N": "1"}),
        ),
        ("Windsurf", None, servers(remote("${env:TOKEN}", "serverUrl")), REMOTE),
        ("Zed", ".zed/settings.json", servers(local("from-the-shell"), "context_servers"), LOCAL),
        ("Zed", None, servers({"command": {"path": "a", "args": ["b"]}}, "context_servers"), Target(("a", "b"))),
        ("Codex", None, f'[mcp_servers.s]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"', REMOTE),
        (
            "Codex",
            ".codex/config.toml",
            '[mcp_servers.s]\ncommand="a"\nenv_vars=["TOKEN", "UNSET"]',
            Target(("a",), env={"TOKEN": "from-the-shell"}),
        ),
        (
            "Codex",
            None,
            f'[mcp_servers.s]\nurl = "{URL}"\nenv_http_headers = {{A = "UNSET", B = "TOKEN"}}',
            Target(url=URL, headers={"B": "from-the-shell"}),
        ),
        (
            "Codex",
            None,
            f'[mcp_servers.s]\nurl = "{URL}"\nenv_http_headers.A = "UNSET"\nhttp_headers.A = "b"',
            Target(url=URL, headers={"A": "b"}),
        ),
        ("Gemini CLI", ".gemini/settings.json", servers(local("$TOKEN")), LOCAL),
        ("Gemini CLI", None, servers(remote("${TOKEN}", "httpUrl")), REMOTE),
        ("Gemini CLI", None, servers(remote("$TOKEN")), REMOTE),
        ("Gemini CLI", None, servers(remote("$TOKEN", type="sse")), replace(REMOTE, transport="sse")),
        ("Gemini CLI", None, servers({"command": "a", "args": ["pa$Word"]}), Target(("a", "pa$Word"))),
        (
            "Cursor",
            None,
            servers({"command": "upcanary", "args": ["record", "--url=${TOKEN}"]}),
            Target(url="from-the-shell"),
        ),
        ("Cline", None, servers({"transport": local("${env:TOKEN}")}), LOCAL),
        (
            "OpenCode",
            "opencode.jsonc",
            servers({"command": ["srv", "{env:TOKEN}"], "environment": {"K": "v"}}, "mcp"),
            LOCAL,
        ),
        ("OpenCode", None, {"mcp": servers(remote("{env:TOKEN}", type="remote"), "servers")}, REMOTE),
    ],
)
def test_each_client(machine, client, file, content, expected):
    path = machine.write(file or user_file(client), content)
    if client == "Claude Code" and expected.command:
        expected = replace(expected, env={"CLAUDE_PROJECT_DIR": str(machine.project), **expected.env})
    cwd = str(machine.project) if file else "/" if client == "Claude Desktop" else None
    for discovery in (discover(), discover(path)):
        [entry] = discovery.entries
        assert (entry.name, entry.client) == ("s", client)
        assert entry.target() == replace(expected, cwd=cwd, config=str(path))


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming"), ("linux", ".config")],
)
def test_platform_folders(machine, platform, folder):
    paths = [path for client in catalog.CLIENTS for path in catalog.user_files(client, platform)]
    assert machine.home / folder / "Claude/claude_desktop_config.json" in paths
    assert machine.home / folder / "Code/User/mcp.json" in paths


@pytest.mark.parametrize(
    "content",
    [
        servers(local("${TOKEN}")),
        servers(local("${env:TOKEN}")),
        servers(local("${env:TOKEN}"), "servers"),
        '# mine\n[mcp_servers.s]\ncommand = "srv"\nargs = ["from-the-shell"]\n',
    ],
)
def test_any_file_name_gets_its_dialect_from_the_content(machine, content):
    assert discover(machine.write("servers.conf", content)).find("s").target().command == LOCAL.command


def test_priority_and_the_search_upward(machine, monkeypatch):
    private = {"projects": {machine.project.as_posix(): servers({"command": "private"})}}
    machine.write("~/.claude.json", servers({"command": "user"}) | private)
    machine.write(".mcp.json", servers({"command": "project"}))
    machine.write("../.mcp.json", servers({"command": "outside"}))
    machine.write("sub/.cursor/mcp.json", servers({"command": "nearer", "disabled": True}))
    machine.commit()
    monkeypatch.chdir("sub")
    discovery = discover()
    assert [entry.declared.command[0] for entry in discovery.entries] == ["private", "nearer", "project", "user"]
    assert discovery.unique() == [discovery.entries[0]]


def test_extra_environment_feeds_placeholders_and_overrides(machine):
    machine.write(".env", "FILE=1\nOWN=file\n")
    settings = {"command": "${workspaceFolder}/a", "envFile": ".env", "cwd": "sub"}
    env = {"OWN": "${input:api-key}", "DB": "${env:UNSET}"}
    machine.write(".vscode/mcp.json", servers(settings | {"env": env}, "servers"))
    entry = discover().find("s")
    with pytest.raises(UsageError, match=r"\$\{input:api-key\}.*INPUT_API_KEY"):
        entry.target()
    with pytest.raises(UsageError, match="variable UNSET"):
        entry.target({"INPUT_API_KEY": "k"})
    target = entry.target({"INPUT_API_KEY": "k", "DB": "dev"})
    assert target.env == {"FILE": "1", "OWN": "k", "DB": "dev", "INPUT_API_KEY": "k"}
    assert (target.command, target.cwd) == ((f"{machine.project}/a",), str(machine.project / "sub"))


@pytest.mark.parametrize(
    "launcher", [["upcanary"], ["C:\\bin\\upcanary.exe"], ["uvx", "upcanary@1.0"], ["python3", "-m", "upcanary"]]
)
def test_sees_through_a_wrapper_written_by_hand(machine, launcher):
    words = [*launcher, "guard", "--name=other", "--store", "/s", "--record", "--", "srv", "--name", "x"]
    machine.write(".mcp.json", servers({"command": words[0], "args": words[1:]}))
    entry = discover().find("other")
    assert (entry.wrapper, entry.store, entry.recorded_as) == ("guard", "/s", "other")
    assert entry.declared == Target(command=("srv", "--name", "x"))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (".mcp.json", '{\n/* a\n*/ "a": 1\n"b": 2}', "line 4: .*Expecting ','"),
        (".mcp.json", '{\n"a": "C:\\Users"}', "line 2: .*backslash"),
        (".mcp.json", '{"mcpServers": {\n"s": {},\n"s": {}}}', "line 3: 's' is already on line 2"),
        (".mcp.json", '{"mcpServers": {},\n"mcpServers": {}}', "line 2: 'mcpServers' is already on line 1"),
        (".mcp.json", '{"mcpServers": {"s": {"command": "a", "command": "b"}}}', "'command' twice"),
        (".mcp.json", '{"mcpServers": {"s": {"command": "a",\n"args": "b"}}}', "line 2: 'args' of 's' must be a list"),
        (".mcp.json", '{"mcpServers": [1]}', "must map"),
        (".mcp.json", '{"mcpServers": {"s": {"comand": "a", "args": ["b"]}}}', 'no "command"'),
        (".mcp.json", '{"mcpServers": {"s": {"command": "a\\u0000"}}}', "NUL"),
        (".mcp.json", "[]", "must be an object"),
        (".codex/config.toml", "[mcp_servers.s]\ncommand = npx", "line 2"),
    ],
)
def test_a_broken_file_names_line_and_cause_and_hides_no_other(machine, file, text, message):
    path = machine.write(file, text)
    machine.write(".cursor/mcp.json", servers({"command": "a"}))
    with pytest.raises(UsageError, match=message) as caught:
        discover(path)
    assert str(path) in str(caught.value)
    assert (discover().broken, len(discover().entries)) == ((str(caught.value),), 1)


def test_an_unknown_name_says_where_what_and_the_nearest(machine):
    machine.write(".mcp.json", {"mcpServers": {"github": {"command": "a"}, "extension": {"settings": {}}}})
    machine.write(".cursor/mcp.json", "// nothing yet")
    with pytest.raises(UsageError, match=r"(?s)Did you mean 'github'.*\.mcp\.json.*Found: 'github'\.$"):
        discover().find("githb")


def test_at_revision(machine):
    machine.write(".mcp.json", servers({"command": "old"}))
    machine.commit()
    machine.write(".mcp.json", {"mcpServers": {"s": {"command": "new"}, "added": {"command": "a"}}})
    machine.write(".cursor/mcp.json", {"mcpServers": {"elsewhere": {"command": "a"}}})
    discovery = discover()
    assert at_revision(discovery.find("s"), "HEAD").target().command == ("old",)
    for name in ("added", "elsewhere"):
        with pytest.raises(AbsentAtRevision):
            at_revision(discovery.find(name), "HEAD")
    for ref in ("nowhere", "--all", ""):
        with pytest.raises(UsageError, match="cannot find the revision") as caught:
            at_revision(discovery.find("s"), ref)
        assert not isinstance(caught.value, AbsentAtRevision)
