"""Where each client keeps its config, and what it does differently from the others."""

import json
import sys

import pytest
from client_files import machine_fixture  # noqa: F401

from upcanary.clients import catalog, rewriting
from upcanary.clients.entries import discover
from upcanary.clients.placeholders import Scope
from upcanary.commands.selecting import target_of
from upcanary.support.errors import UsageError

URL = "https://example.com/mcp"
STORE_BUILD = "local/Packages/Claude_a1/LocalCache/Roaming/Claude/claude_desktop_config.json"
ROO = "apps/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"


def wrapper_target(env):
    """What the wrapper of `s` makes of its own arguments."""
    wrapper = discover().find("s").wrapping
    options = (wrapper.values("--header"), wrapper.values("--header-env"), wrapper.value("--transport") or "auto")
    return target_of(None, wrapper.value("--url"), *options, env)


@pytest.mark.parametrize(
    ("client", "place", "table", "word"),
    [
        ("Claude Desktop", STORE_BUILD, "mcpServers", "from-the-shell"),
        ("Copilot", "copilot/mcp-config.json", "mcpServers", "$TOKEN"),
        ("Copilot", ".github/mcp.json", "mcpServers", "${TOKEN}"),
        ("Copilot", ".github/mcp.json", None, "${TOKEN}"),
        ("Kiro", "home/.kiro/settings/mcp.json", "mcpServers", "${TOKEN}"),
        ("Kiro", ".kiro/settings/mcp.json", "mcpServers", "${TOKEN}"),
        ("Roo Code", ROO, "mcpServers", "${env:TOKEN}"),
        ("Roo Code", ".roo/mcp.json", "mcpServers", "${env:TOKEN}"),
        ("Junie", "home/.junie/mcp/mcp.json", "mcpServers", "from-the-shell"),
        ("Junie", ".junie/mcp/mcp.json", "mcpServers", "from-the-shell"),
        ("Amp", "xdg/amp/settings.json", "amp.mcpServers", "${TOKEN}"),
        ("Amp", ".amp/settings.jsonc", "amp.mcpServers", "${TOKEN}"),
        ("Plugin", ".mcp.json", None, "${TOKEN}"),
    ],
)
@pytest.mark.parametrize("is_plain", [True, False])
def test_found_wrapped_and_unwrapped_as_people_save_it(machine, client, place, table, word, is_plain):
    servers = {"s": {"command": "a", "args": [word]}, "t": {"type": "sse", "url": URL, "headers": {"Key": word}}}
    text = json.dumps({table: servers} if table else servers, indent=2)
    if not is_plain:
        text = "\ufeff/* { */\r\n" + text.replace("\n", ' // "é"\r\n') + "\r\n// }\r\n"
    path = machine.write(place if place.startswith(".") else str(*catalog.locate(place)), text)
    for wrapper, change in ((None, machine.wrap), ("record", machine.unwrap)):
        for found in (discover(), discover(path)):
            assert [(entry.client, entry.wrapper) for entry in found.entries] == [(client, wrapper)] * 2
            assert found.find("s").target().command == ("a", "from-the-shell")
            assert found.find("t").target().headers == {"Key": "from-the-shell"}
        assert not change().remarks
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ({"amp.mcpServers": {"s": {"command": "a"}}}, ["s"]),
        ({"$schema": URL, "s": {"command": "a"}, "t": {"url": URL}}, ["s", "t"]),
        ({"name": "a-package", "repository": {"url": URL}}, []),
        ({"mcpServers": {"s": {"command": "${CLAUDE_PLUGIN_ROOT}/a"}}, "author": {"url": URL}}, ["s"]),
    ],
)
def test_a_file_of_any_name(machine, content, names):
    assert [entry.name for entry in discover(machine.write("some.json", content)).entries] == names


@pytest.mark.parametrize(
    ("variable", "file"), [("GEMINI_CLI_HOME", ".gemini/settings.json"), ("COPILOT_HOME", "mcp-config.json")]
)
def test_a_moved_home(machine, monkeypatch, variable, file):
    monkeypatch.setenv(variable, str(machine.home / "moved"))
    path = machine.write(f"~/moved/{file}", {"mcpServers": {"s": {"command": "a"}}})
    assert discover().find("s").file == path


def test_a_plugin_knows_its_folder_and_gets_no_private_copy(machine):
    arguments = ["${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_PROJECT_DIR}", "${CLAUDE_PROJECT_DIR:-.}"]
    path = machine.write("plugin/.mcp.json", {"mcpServers": {"s": {"command": "a", "args": arguments}}})
    machine.commit()
    target = discover(path).find("s").target()
    assert target.command[1:] == (str(path.parent), str(machine.project), ".")
    assert target.env == {"CLAUDE_PLUGIN_ROOT": str(path.parent), "CLAUDE_PROJECT_DIR": str(machine.project)}
    assert not machine.wrap(config=path).files


def test_geminis_bare_url_is_not_forced_to_sse(machine):
    machine.write(".gemini/settings.json", {"mcpServers": {"s": {"url": URL}, "t": {"url": URL, "httpUrl": URL}}})
    [remark] = machine.wrap().remarks
    assert wrapper_target({}).transport == "auto" and "keep one" in remark


def test_a_gemini_entry_that_the_first_release_wrapped_comes_back_bare(machine):
    wrapped = {"command": "upcanary", "args": ["record", "--name", "s", "--url", URL, "--transport", "sse"]}
    machine.write(".gemini/settings.json", {"mcpServers": {"s": wrapped}})
    machine.unwrap()
    assert discover().find("s").fields == {"url": URL}


def test_a_wrapped_codex_entry_skips_an_unset_header_but_needs_its_token(machine):
    text = f'[mcp_servers.s]\nurl = "{URL}"\nbearer_token_env_var = "UNSET"\nenv_http_headers.Team = "TEAM_OF_S"\n'
    machine.write("~/.codex/config.toml", text)
    machine.wrap()
    assert wrapper_target({"UNSET": "t"}).headers == {"Authorization": "Bearer t"}
    assert wrapper_target({"UNSET": "t", "TEAM_OF_S": "a"}).headers == {"Authorization": "Bearer t", "Team": "a"}
    with pytest.raises(UsageError, match="UNSET is not set"):
        wrapper_target({})


def test_the_first_releases_edit_of_a_codex_entry_can_be_repeated(machine):
    machine.write("~/.codex/config.toml", f'[mcp_servers.s]\nurl = "{URL}"\nenv_http_headers.Key = "TOKEN"\n')
    plain = discover().find("s")
    arguments = json.dumps(["record", "--url", URL, "--header", "Key: ${TOKEN}"])
    text = f'[mcp_servers.s]\ncommand = "upcanary"\nargs = {arguments}\nenv_vars = ["TOKEN"]\n'
    machine.write("~/.codex/config.toml", text)
    wrapped = discover().find("s")
    assert wrapped.declared == plain.declared
    assert rewriting.wrap(plain.source.document, plain.table, plain, ["upcanary", "record"], wrapped).text == text


def test_a_header_that_the_client_expands_to_nothing_does_not_stop_the_wrapper(machine):
    machine.write(".mcp.json", {"mcpServers": {"s": {"url": URL, "headers": {"Key": "${UNSET:-}"}}}})
    machine.wrap()
    assert wrapper_target({"UPCANARY_HEADER_KEY": ""}).headers == discover().find("s").target().headers == {}


def test_variables_ignore_letter_case_only_on_windows(machine, monkeypatch):
    scope = Scope("it", {"PROGRAMFILES": "C:", "TEAM": "shell", "team": "file"}, machine.project, machine.project)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert scope.expand(catalog.VS_CODE.placeholders, "${env:ProgramFiles} ${env:Team}") == "C: file"
        patch.setattr(sys, "platform", "linux")
        with pytest.raises(UsageError, match="ProgramFiles"):
            scope.expand(catalog.VS_CODE.placeholders, "${env:ProgramFiles}")
