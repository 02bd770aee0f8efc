"""The options that say where a server is and how to reach it: `--config` and `--transport`."""

import json

import pytest
from harness import SHOP
from wire.shortcuts import shared_url

BROKEN = SHOP | {"tools": []}


@pytest.fixture
def named_config(project):
    """A file that is found only by name. The one that is discovered has a broken server of the same name."""
    project.configure(shop=project.server(SHOP, "named"))
    named = (project.root / ".mcp.json").rename(project.root / "team.json")
    project.configure(shop=project.server(BROKEN, "discovered"), other=["true"])
    return named


def test_checks_take_their_servers_from_the_named_file_alone(project, named_config):
    project.record()
    assert project.verdict("replay", "--name", "shop").exit_code == 1
    project.succeed("pin", "--yes", "--config", named_config)
    for command in ("replay", "diff"):
        verdict = project.verdict(command, "--config", named_config)
        [server] = verdict.report["servers"]
        assert (verdict.exit_code, server["name"], server["config"].endswith("team.json")) == (0, "shop", True)


def test_wrap_and_unwrap_edit_the_named_file_alone(project, named_config):
    discovered = project.root / ".mcp.json"
    before = named_config.read_text(), discovered.read_text()
    project.succeed("wrap", "--yes", "--config", named_config)
    assert "record" in json.loads(named_config.read_text())["mcpServers"]["shop"]["args"]
    assert discovered.read_text() == before[1]
    project.succeed("unwrap", "--yes", "--config", named_config)
    assert (named_config.read_text(), discovered.read_text()) == before


def test_a_missing_config_is_bad_usage(project):
    project.record()
    assert project.verdict("replay", "--name", "shop", "--config", "missing.json").exit_code == 2


def test_the_legacy_transport_can_be_asked_for(project):
    server = ["--url", shared_url("sse"), "--transport", "sse"]
    with project.proxy([], ["record", *server]) as client:
        assert "result" in client.open().call("get_order", {"order_id": 7})
    verdict = project.verdict("replay", "--name", "shop", *server)
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"]) == (0, 1)


@pytest.mark.parametrize(("transport", "status"), [("auto", 0), ("sse", 3), ("pigeon", 2)])
def test_only_the_default_transport_reaches_a_streamable_server(project, transport, status):
    done = project.run("pin", "--name", "shop", "--yes", "--url", shared_url("http"), "--transport", transport)
    assert done.returncode == status
