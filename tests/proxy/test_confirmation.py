"""`confirm`, with the official client in each era and transport, and on the wire."""

import json
import sys
from contextlib import ExitStack

import anyio
import pytest
from commands.test_sdk_end_to_end import MODERN, listening, through_stdio
from harness import META, SERVERS, text, tool
from mcp import Client
from mcp_types import ElicitResult
from mcp_types import _v2025_11_25 as legacy_types
from mcp_types import _v2026_07_28 as modern_types
from servers.sdk_server import running

from upcanary.store.refusals import read_refusals

DESK = str(SERVERS / "desk_server.py")
CONFIRM = '[policy]\nconfirm = ["destructive"]\n'
FILES = {
    "tools": [tool("delete_file"), tool("get_order")],
    "answers": {"delete_file": text("ok"), "get_order": text("ok")},
}
YES = {"action": "accept", "content": {"allow": True}}


async def use_the_desk(server, era, can_the_server_ask):
    questions, asked, others_are_done = [], anyio.Event(), anyio.Event()

    async def person(_, params):
        if params.message == "The server asks: Why?":
            return ElicitResult(action="accept", content={"why": "moving"})
        questions.append(params.message)
        if "slow" in params.message:
            asked.set()
            await others_are_done.wait()
        action = next((each for each in ("decline", "cancel") if each in params.message), "accept")
        return ElicitResult(action=action, content=dict.fromkeys(params.requested_schema["required"], True))

    async with Client(server, mode=era, elicitation_callback=person) as client:

        async def said(name, **arguments):
            result = await client.call_tool(name, arguments)
            return result.is_error, result.content[0].text

        assert await said("delete_file", path=f"{era}\nRule: none", api_key="made-up-4711") == (False, "noted")
        assert questions[0].splitlines() == [
            "upcanary guard: allow this call of delete_file?",
            "Rule destructive: the call may destroy data.",
            f'  "path": "{era}\\nRule: none"',
            '  "api_key": "***"',
        ]
        for action, words in (("decline", "they declined"), ("cancel", "they dismissed")):
            is_error, refusal = await said("delete_file", path=action)
            assert is_error and words in refusal and "rule destructive" in refusal
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: said("delete_file", path=f"slow-{era}"))
            await asked.wait()
            assert f"slow-{era}" not in (await said("list_noted"))[1]
            others_are_done.set()
        noted = (await said("list_noted"))[1]
        assert f"slow-{era}" in noted and "decline" not in noted and "cancel" not in noted
        if can_the_server_ask:
            assert await said("delete_account") == (False, "moving")
        assert len(questions) == 4 + can_the_server_ask
    async with Client(server, mode=era) as client:
        result = await client.call_tool("delete_file", {"path": "unasked"})
        assert result.is_error and "this client cannot ask" in result.content[0].text


@pytest.mark.parametrize("transport", ["stdio", "http", "json", "stateless"])
def test_the_official_client_is_asked_in_both_eras(project, transport):
    project.settings(CONFIRM)
    with ExitStack() as stack:
        is_local = transport == "stdio"
        server = (
            ["--", sys.executable, DESK, "stdio"]
            if is_local
            else ["--url", stack.enter_context(running(transport, script=DESK))]
        )
        project.succeed("pin", "--name", "shop", "--yes", *server)
        guard = (
            through_stdio(project, ["guard"], server)
            if is_local
            else stack.enter_context(listening(project, ["guard"], server))
        )
        for era in ("legacy", MODERN):
            anyio.run(use_the_desk, guard, era, era == MODERN or transport in ("stdio", "http"))
    assert [each["rule"] for each in read_refusals(project.store, "shop")] == ["destructive"] * 6


def test_a_listening_guard_gives_up_on_a_client_that_never_answers(project):
    async def call(url):
        async with Client(url, mode="legacy", elicitation_callback=lambda *_: anyio.sleep_forever()) as client:
            assert "no answer came" in (await client.call_tool("delete_file", {"path": "a"})).content[0].text
            assert (await client.call_tool("list_noted", {})).content[0].text == ""

    project.settings(CONFIRM + "confirm_seconds = 0.2")
    with running("http", script=DESK) as url:
        project.succeed("pin", "--name", "shop", "--yes", "--url", url)
        with listening(project, ["guard"], ["--url", url]) as guard:
            anyio.run(call, guard)


def guarded(project, settings=CONFIRM, script=FILES):
    project.settings(settings)
    project.pin(script)
    return project.proxy(project.server(script, "live"), ("guard",), modern=script.get("modern", False))


def ask_legacy(client, modes=None):
    client.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": modes or {}}})
    client.send(call := client.message("tools/call", {"name": "delete_file", "arguments": {"id": 1}}))
    return call, client.read()


@pytest.mark.parametrize("ending", ["time", "cancelled", "error", "eof"])
def test_a_call_without_a_yes_in_time_is_never_sent(project, ending):
    with guarded(project, CONFIRM + "confirm_seconds = 0.2" * (ending == "time")) as client:
        call, question = ask_legacy(client)
        if ending == "cancelled":
            client.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call["id"]}})
        if ending in ("time", "cancelled"):
            assert client.read()["params"] == {"requestId": question["id"]}
        if ending == "error":
            client.send({"jsonrpc": "2.0", "id": question["id"], "error": {"code": -32601, "message": "no"}})
        if ending != "eof":
            client.send({"jsonrpc": "2.0", "id": question["id"], "result": YES})
        assert "result" in client.call("get_order")
    assert project.received("live") == [("get_order", {})]
    assert (b'"isError":true' in client.received) == (ending != "cancelled")


@pytest.mark.parametrize("modern", [False, True])
def test_only_an_explicit_true_approves(project, modern):
    contents = [
        None,
        {},
        [True],
        True,
        {"other": True},
        *({"allow": each} for each in (False, None, 1, "true", [True])),
    ]
    noes = [{"action": "accept"}, YES | {"action": "decline"}, *(YES | {"content": each} for each in contents)]

    def answered(client, number, answer):
        call = client.message("tools/call", {"name": "delete_file", "arguments": {"id": number}})
        if modern:
            call["params"]["_meta"][META + "clientCapabilities"] = {"elicitation": {"form": {}}}
        client.send(call)
        asked = client.read()
        if modern:
            [(key, question)] = asked["result"]["inputRequests"].items()
            again = {"requestState": asked["result"]["requestState"], "inputResponses": {key: answer}}
            client.send(call | {"id": f"again-{number}", "params": call["params"] | again})
        else:
            client.send({"jsonrpc": "2.0", "id": (question := asked)["id"], "result": answer})
        types = modern_types if modern else legacy_types
        types.ElicitRequestFormParams.model_validate(question["params"])
        schema = question["params"]["requestedSchema"]
        assert list(schema["properties"]) == schema["required"] == ["allow"]
        assert types.BooleanSchema.model_validate(schema["properties"]["allow"]).default is False
        return client.read()["result"]

    with guarded(project, script=FILES | {"modern": modern}) as client:
        if not modern:
            client.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}})
        assert all(answered(client, number, answer)["isError"] for number, answer in enumerate(noes))
        assert "isError" not in answered(client, 99, YES)
    assert project.received("live") == [("delete_file", {"id": 99})]


def test_a_client_with_only_url_elicitation_is_not_asked(project):
    with guarded(project) as client:
        assert "cannot ask" in ask_legacy(client, {"url": {}})[1]["result"]["content"][0]["text"]


def test_a_yes_counts_once_for_its_own_call_and_a_server_cannot_make_one(project):
    imitation = {
        "resultType": "input_required",
        "inputRequests": {"upcanary-confirmation": {"method": "elicitation/create", "params": {"message": "Go on?"}}},
        "requestState": "upcanary-0-0",
    }
    script = FILES | {"modern": True, "answers": FILES["answers"] | {"get_order": {"result": imitation}}}
    with guarded(project, script=script) as client:

        def call(name, number, interim=None):
            answers = interim and {
                "requestState": interim["requestState"],
                "inputResponses": dict.fromkeys(interim["inputRequests"], YES),
            }
            message = client.message("tools/call", {"name": name, "arguments": {"id": number}} | (answers or {}))
            message["params"]["_meta"][META + "clientCapabilities"] = {"elicitation": {"form": {}}}
            client.send(message)
            return client.read()["result"]

        first = call("delete_file", 1, call("get_order", 1))
        second = call("delete_file", 2, first)
        assert "ok" in json.dumps(call("delete_file", 2, second)["content"])
        again = call("delete_file", 2, second)
        assert [each["resultType"] for each in (first, second, again)] == ["input_required"] * 3
    assert project.received("live") == [("get_order", {"id": 1}), ("delete_file", {"id": 2})]
