"""The commands against remote servers that refuse, throttle or are not there."""

import pytest
from harness import ORDER, SHOP, text
from wire.http.http_kit import refusing_url, scripted

TOKEN = "made0up1Token2value"


def shop(http):
    http.answer({"tools": SHOP["tools"]} if http.seen.rpc == "tools/list" else text(ORDER)["result"])


def record(project, calls=2):
    project.record(calls=[("get_order", {"id": number}) for number in range(calls)], revision="2025-11-25")


def replay(project, url, *options, **more):
    return project.verdict("replay", "--name", "shop", "--url", url, *options, **more)


@pytest.mark.parametrize(
    ("when", "status", "words"),
    [
        ("initialize", 401, "Bearer ${TOKEN}"),
        ("initialize", 429, "in 3600 s"),
        ("initialize", 504, "504"),
        ("tools/call", 401, "Bearer ${TOKEN}"),
        ("tools/call", 403, "scopes"),
        ("tools/call", 429, "in 3600 s"),
        ("tools/call", 502, "502"),
    ],
)
def test_a_gateways_refusal_is_inconclusive(project, when, status, words):
    record(project)
    with scripted(
        lambda http: http.reply(status, b"", {"retry-after": "3600"}) if http.seen.rpc == when else shop(http)
    ) as server:
        verdict = replay(project, server.url)
    assert (verdict.exit_code, verdict.report["coverage"]["inconclusive"]) == (3, 2)
    assert words in " ".join([verdict.report["problem"], *(found["message"] for found in verdict.findings)])


def test_a_handshake_refused_for_its_credentials_is_no_break(project):
    record(project)
    refusal = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "Missing API key"}}
    with scripted(lambda http: http.reply(400, refusal)) as server:
        assert replay(project, server.url).exit_code == 3


def test_an_unreachable_server(project):
    record(project)
    with refusing_url() as url:
        verdict = replay(project, url)
    assert (verdict.exit_code, "connection refused" in verdict.report["problem"]) == (3, True)


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_limit_is_waited_out(project, status):
    record(project, 40)
    refusals = [status] * 12

    def throttled(http):
        if (
            http.seen.rpc == "tools/call"
            and http.seen.body["params"]["arguments"]["id"] < 12
            and http.seen.body["id"] < 19
        ):
            return http.reply(refusals.pop(), b"", {"retry-after": "0.2"})
        return shop(http)

    with scripted(throttled) as server:
        verdict = replay(project, server.url)
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"], refusals) == (0, 40, [])


def test_a_header_from_a_variable_reaches_the_server_and_never_the_store(project):
    def echo(http):
        http.answer(text(http.seen.headers["x-team"])["result"]) if http.seen.rpc == "tools/call" else shop(http)

    options = ["--header", "Authorization: Bearer ${A}", "--header-env", "X-Team=A"]
    with scripted(echo) as server, project.proxy([], ["record", "--url", server.url, *options], {"A": TOKEN}) as client:
        assert TOKEN in str(client.open().call("get_order"))
    assert {seen.headers["authorization"] for seen in server.seen} == {f"Bearer {TOKEN}"}
    assert len(project.recorded_calls()) == 1 and TOKEN not in project.stored()
    unset = replay(project, server.url, *options)
    assert (unset.exit_code, "variable A is not set" in unset.report["problem"]) == (2, True)
