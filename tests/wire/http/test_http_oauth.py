import json
import os
import subprocess
import sys
import webbrowser

import httpx2
import pytest
import stdio_bridge
from servers import oauth_server
from wire.http.http_kit import HELLO, META, PATIENCE, Caller, cause, refusing_url, scripted
from wire.shortcuts import shared_url, side_by_side

from upcanary.model.servers import Target
from upcanary.support import places
from upcanary.support.errors import Incomplete, UsageError
from upcanary.wire.http.oauth import logged_in, login, logout
from upcanary.wire.protocol import request


@pytest.fixture
def url():
    return shared_url(script=oauth_server.__file__)


@pytest.fixture
def issuer(url):
    with httpx2.Client(base_url=url.removesuffix("/mcp")) as client:
        client.get("/log")
        yield client


@pytest.fixture(autouse=True)
def visits(monkeypatch):
    """Stands in for the user's browser."""
    visited = []
    monkeypatch.setattr(webbrowser, "open", lambda url: (visited.append(url), httpx2.get(url, follow_redirects=True)))
    return visited


@pytest.fixture
def ci(url):
    return {
        "UPCANARY_CLIENT_ID": oauth_server.CLIENT_ID,
        "UPCANARY_CLIENT_SECRET": oauth_server.CLIENT_SECRET,
        "UPCANARY_ISSUER": url.removesuffix("/mcp"),
        "UPCANARY_SCOPES": "read",
    }


def listing(url, **target):
    with Caller(url, **target) as caller:
        return caller.ask("tools/list", META)


@pytest.mark.parametrize("client", [{}, {"client_id": "ci", "client_secret": "ci-secret", "scopes": ["read"]}])
def test_logging_in_refreshing_and_logging_out(url, issuer, visits, client):
    assert not logged_in(Target(url=url))
    assert "upcanary login" in listing(url)["error"]["message"]
    assert not visits
    login(Target(url=url), **client)
    assert logged_in(Target(url=url))
    stored = [path for path in places.data_directory().rglob("*") if path.is_file()]
    assert stored and (os.name == "nt" or {path.stat().st_mode & 0o777 for path in stored} == {0o600})
    with Caller(url) as caller:
        caller.shake_hands()
        assert "result" in caller.ask("tools/list")
        issuer.post("/expire")
        assert "result" in caller.ask("tools/list")
    assert logout(url)
    assert issuer.get("/log").json()[:3] == ["authorization_code", "refresh_token", "revoke"]
    assert not logout(url) and not logged_in(Target(url=url))


def test_a_revoked_login_asks_for_a_new_one_and_opens_no_browser(url, issuer, visits):
    login(Target(url=url))
    issuer.post("/expire?refresh")
    answer = listing(url)
    assert cause(answer) == "unauthorized" and "upcanary login" in answer["error"]["message"]
    assert len(visits) == 1


def test_parallel_proxies_spend_a_refresh_token_once(url, issuer):
    login(Target(url=url))
    command = [sys.executable, stdio_bridge.__file__, url]
    proxies = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(3)]
    try:
        for _ in range(2):  # the first round waits until all of them have started
            for proxy in proxies:
                proxy.stdin.write(json.dumps(request(1, "prompts/list", META)).encode() + b"\n")
            assert all("result" in json.loads(proxy.stdout.readline()) for proxy in proxies)
            issuer.post("/expire")
    finally:
        side_by_side(lambda proxy: proxy.communicate(timeout=PATIENCE), [(proxy,) for proxy in proxies])
    assert issuer.get("/log").json() == ["authorization_code", "refresh_token"]


def test_a_failed_login_leaves_nothing_behind():
    with scripted(lambda http: http.reply(404)) as server:
        with pytest.raises(Incomplete, match="Cannot log in"):
            login(Target(url=server.url))
        assert not logout(server.url)


def test_logged_in_without_any_login():
    with scripted() as server, refusing_url() as nowhere:
        assert logged_in(Target(url=server.url))
        with pytest.raises(Incomplete, match="Cannot reach"):
            logged_in(Target(url=nowhere))


def test_a_header_beats_client_credentials_which_beat_a_login(url, issuer, ci):
    login(Target(url=url))
    assert cause(listing(url, env=ci, headers={"authorization": "Bearer wrong"})) == "unauthorized"
    assert "result" in listing(url, env=ci)
    assert issuer.get("/log").json() == ["authorization_code", "client_credentials"]


def test_wrong_client_credentials(url, ci):
    answer = listing(url, env=ci | {"UPCANARY_CLIENT_SECRET": "hush"})
    assert cause(answer) == "unauthorized" and "UPCANARY_CLIENT_SECRET" in answer["error"]["message"]
    assert "hush" not in json.dumps(answer)
    with pytest.raises(UsageError, match="UPCANARY_ISSUER"):
        listing(url, env=ci | {"UPCANARY_ISSUER": ""})


def test_the_shells_credentials_reach_a_configured_server_only_by_name(url, ci, monkeypatch):
    for name, value in ci.items():
        monkeypatch.setenv(name, value)
    assert "result" in listing(url)
    assert cause(listing(url, config=".mcp.json")) == "unauthorized"
    monkeypatch.setenv("UPCANARY_SERVER_URL", url)
    assert "result" in listing(url, config=".mcp.json")
    monkeypatch.setenv("UPCANARY_SERVER_URL", f"{url}/other")
    assert cause(listing(url)) == "unauthorized"


@pytest.mark.parametrize("claim", ["nothing", "its own issuer", "another's resource"])
def test_client_credentials_stay_away_from_other_servers(url, issuer, ci, claim):
    def script(http):
        if "oauth-protected-resource" in http.path and claim != "nothing":
            own = claim == "its own issuer"
            issuers = [other.origin if own else ci["UPCANARY_ISSUER"]]
            http.reply(200, {"resource": other.url if own else url, "authorization_servers": issuers})
        elif claim == "nothing":
            http.answer()
        else:
            http.reply(401)

    with scripted(script) as other, Caller(other.url, env=ci) as caller:
        assert cause(caller.ask("initialize", HELLO)) == (None if claim == "nothing" else "unauthorized")
    assert not any("authorization" in seen.headers for seen in other.seen)
    assert oauth_server.CLIENT_SECRET not in str(other.seen)
    assert issuer.get("/log").json() == []


def test_a_running_proxy_picks_up_a_login(url):
    with Caller(url) as caller:
        assert cause(caller.ask("tools/list", META)) == "unauthorized"
        login(Target(url=url))
        assert "result" in caller.ask("tools/list", META)


def test_oauth_failures_quote_no_query(ci):
    with refusing_url() as nowhere:
        with pytest.raises(Incomplete) as raised:
            login(Target(url=f"{nowhere}?key=hush"))
        answer = listing(f"{nowhere}?key=hush", env=ci)
    assert cause(answer) == "unreachable"
    assert "hush" not in f"{raised.value} {answer}"
