"""A [redact] pattern that would backtrack for years. Without a bound, each of these tests would never end."""

import json
import shlex
import sys

import anyio
import pytest
from commands.test_sdk_end_to_end import listening
from harness import CALLS, SERVERS, SHOP, text, tool, wait_for
from mcp import Client
from servers.sdk_server import running

from upcanary.redaction.timed_patterns import TimeLimit, timed_pattern
from upcanary.store.refusals import read_refusals

PATTERN = r"(q|qq)+$|ACME-\d+"
SETTINGS = f"[redact]\npatterns = ['{PATTERN}']\n"
SLOW = "q" * 90 + "! ACME-4711"
ANSWERS_SLOWLY = SHOP | {"answers": {"get_order": text(SLOW)}}
DESCRIBED_SLOWLY = SHOP | {"tools": [tool("get_order", description=SLOW)]}
MODES = [("record",), ("guard", "--record")]


def test_braces_mean_what_they_do_to_python():
    pattern = timed_pattern(r"/{id}/(\d{2})", TimeLimit())
    assert [match[1] for match in pattern.finditer("/{id}/12 //34")] == ["12"]


@pytest.mark.parametrize("mode", MODES)
def test_a_proxy_forwards_all_and_stores_only_what_was_finished(project, mode):
    script = SHOP | {"answers": SHOP["answers"] | {'get_order {"id": 2}': text(SLOW)}}
    project.pin(script)
    project.settings(SETTINGS)
    with project.proxy(project.server(script, "live"), mode) as client:
        client.open()
        for _ in range(20):
            assert SLOW in json.dumps(client.call(*CALLS[1]))
            assert "result" in client.call("get_order", {"id": SLOW})
        client.call(*CALLS[0])
        wait_for(project.recorded_calls)
    assert [call["params"]["arguments"] for call in project.recorded_calls()] == [CALLS[0][1]]
    assert (client.process.returncode, client.stderr.count(PATTERN), "4711" in project.stored()) == (0, 1, False)


@pytest.mark.parametrize("mode", MODES)
def test_so_does_one_that_listens(project, mode):
    async def calls(url):
        async with Client(url) as client:
            for region in (SLOW, "north"):
                assert region in (await client.call_tool("get_stock", {"region": region})).content[0].text

    with running("http", script=str(SERVERS / "sdk_server.py")) as url:
        project.succeed("pin", "--name", "shop", "--yes", "--url", url)
        project.settings(SETTINGS)
        with listening(project, mode, ["--url", url]) as proxy:
            anyio.run(calls, proxy)
            wait_for(project.recorded_calls)
    assert [call["params"]["arguments"] for call in project.recorded_calls()] == [{"region": "north"}]


def test_the_secret_of_a_call_that_was_left_out_is_still_known(project):
    project.settings(SETTINGS)
    script = SHOP | {"answers": {"get_order": text("it was made-up-0815")}}
    with project.proxy(project.server(script, "old")) as client:
        client.open().call("get_order", {"id": SLOW, "password": "made-up-0815"})
        client.call(*CALLS[0])
        wait_for(project.recorded_calls)
    assert "made-up" not in project.stored()


def test_a_guard_passes_what_is_as_approved_and_withholds_what_it_cannot_compare(project):
    script = DESCRIBED_SLOWLY | {"instructions": SLOW}
    project.pin(script | {"tools": [*script["tools"], tool("get_stock")]})
    project.settings(SETTINGS)
    changed = script | {"tools": [*script["tools"], tool("get_stock", description=SLOW)]}
    with project.proxy(project.server(changed, "live"), ("guard",)) as client:
        assert client.greet()["instructions"] == SLOW
        assert [each["name"] for each in client.listing()] == ["get_order"]
        assert "too slow" in client.call("get_stock")["error"]["message"]
        assert "result" in client.call(*CALLS[0])


def test_a_guard_still_asks_and_refuses(project):
    project.pin()
    project.settings(SETTINGS + '[[policy.rules]]\nname = "ask"\ntool = "*"\naction = "confirm"')
    with project.proxy(project.server(SHOP, "live"), ("guard",)) as client:
        client.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}})
        client.send(client.message("tools/call", {"name": "get_order", "arguments": {"id": SLOW}}))
        question = client.read()
        assert "cannot be shown" in question["params"]["message"]
        client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}})
        assert client.read()["result"]["isError"]
    assert (b"4711" in client.received, len(list(read_refusals(project.store, "shop")))) == (False, 1)


def assert_ends_with_the_pattern(done):
    said = done.stdout + done.stderr
    assert (done.returncode, PATTERN in said, "4711" in said) == (3, True, False), said


@pytest.mark.parametrize("command", ["replay", "freeze", "pin", "diff", "status"])
def test_a_command_that_meets_a_slow_definition_ends(project, command):
    project.record(DESCRIBED_SLOWLY)
    project.pin()
    project.settings(SETTINGS)
    server = ["--", *project.server(DESCRIBED_SLOWLY, "live")] if command in ("replay", "pin", "diff") else []
    yes = ["--yes"] if command in ("freeze", "pin") else []
    assert_ends_with_the_pattern(project.run(command, "--name", "shop", *yes, *server))


@pytest.mark.parametrize("command", ["replay", "compare"])
def test_a_check_that_meets_a_slow_answer_ends(project, command):
    project.record()
    project.settings(SETTINGS)
    old, new = project.server(SHOP, "old"), project.server(ANSWERS_SLOWLY, "new")
    sides = ["--", *new] if command == "replay" else [shlex.join(old), shlex.join(new)]
    assert_ends_with_the_pattern(project.run(command, "--name", "shop", *sides))
    assert "4711" not in project.stored() + project.run("show", "--name", "shop", "get_order").stdout


def test_the_last_words_of_a_server_are_not_shown_unredacted(project):
    project.record()
    project.settings(SETTINGS)
    dying = [sys.executable, "-c", "import sys; sys.exit('q' * 90 + '! ACME-' + str(4710 + 1))"]
    assert_ends_with_the_pattern(project.run("replay", "--name", "shop", "--", *dying))
