"""`login` against a server with its own authorization server."""

import json
import os
import subprocess

import httpx2
import pytest
from harness import UPCANARY
from servers import oauth_server
from wire.shortcuts import shared_url


@pytest.fixture
def url():
    return shared_url(script=oauth_server.__file__)


def log_in(project, *options, env=None):
    """Plays the person who opens the printed address."""
    command = [*UPCANARY, "login", "--no-browser", *options]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=project.root, env=os.environ | (env or {}), text=True, **pipes) as process:
        try:
            address = next(line for line in process.stderr if "redirect URI" not in line).split()[-1]
            visit = httpx2.get(address, follow_redirects=True, trust_env=False)
            assert process.wait(60) == 0
        finally:
            process.kill()
    return next(step.url.params for step in visit.history if step.url.path == "/authorize")


def test_a_server_answers_between_login_and_logout(project, url):
    log_in(project, "--url", url)
    project.succeed("pin", "--name", "shop", "--yes", "--url", url)
    assert "access_token" not in project.stored()
    project.succeed("login", "--logout", "--url", url)
    assert project.verdict("diff", "--name", "shop", "--url", url).exit_code == 3
    assert httpx2.get(url.replace("/mcp", "/log"), trust_env=False).json()[-1] == "revoke"


def test_a_registered_client_logs_in_to_a_configured_server(project, url):
    (project.root / "team.json").write_text(json.dumps({"mcpServers": {"shop": {"type": "http", "url": url}}}))
    server = ["--name", "shop", "--config", "team.json"]
    client = ["--client-id", oauth_server.CLIENT_ID, "--scope", "read"]
    asked = log_in(project, *server, *client, env={"UPCANARY_CLIENT_SECRET": oauth_server.CLIENT_SECRET})
    assert (asked["client_id"], "read" in asked["scope"].split()) == (oauth_server.CLIENT_ID, True)
    project.succeed("pin", "--yes", *server)


def test_a_metadata_document_stands_in_for_registration(project, url):
    asked = log_in(project, "--url", url, "--client-metadata-url", oauth_server.CLIENT_DOCUMENT)
    assert (asked["client_id"], asked["redirect_uri"].endswith("/cimd/callback")) == (
        oauth_server.CLIENT_DOCUMENT,
        True,
    )
    httpx2.post(url.replace("/mcp", "/expire"), trust_env=False)
    project.succeed("pin", "--name", "shop", "--yes", "--url", url)
    assert httpx2.get(url.replace("/mcp", "/log"), trust_env=False).json()[-1] == "refresh_token"


def test_a_metadata_document_needs_https(project, url):
    assert project.run("login", "--url", url, "--client-metadata-url", url).returncode == 2


def test_a_local_server_has_no_login(project):
    project.configure(shop=["true"])
    assert project.run("login", "--name", "shop").returncode == 2
