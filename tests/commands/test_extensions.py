"""A server may show a client with extensions other things than a plain one."""

import json

import pytest
from harness import POISON, SHOP, tool

APPS, OWN = "io.modelcontextprotocol/ui", "example.shop/receipts"
PLAIN = {"tools": [tool("get_order"), tool("get_text")], "instructions": "Text.", "texts": {"greet": "Hello."}}
WITH_UI = {
    "tools": [tool("get_order", _meta={"ui": {"resourceUri": "ui://order"}}), tool("show_chart")],
    "instructions": "Charts.",
    "texts": {"greet": "Look."},
}
BOTH = SHOP | PLAIN | {"prompts": [{"name": "greet"}], "for_extension": {APPS: WITH_UI}}


def shown(project, script, extension, mode="guard"):
    capabilities = {"extensions": {extension: {}}} if extension else {}
    with project.proxy(project.server(script, "live"), (mode,)) as client:
        params = {"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client.identity}
        instructions = client.request("initialize", params)["result"].get("instructions")
        tools, answers = client.listing(), [client.call("get_order"), client.call("prompt:greet")]
    return tools, instructions, ["result" in answer for answer in answers]


@pytest.mark.parametrize(("extension", "view"), [(None, PLAIN), (APPS, WITH_UI)])
def test_guard_serves_each_client_its_own_view(project, extension, view):
    review = project.pin(BOTH)
    assert all(words in review for words in ("get_text", "show_chart", "Text.", "Charts.", "Hello.", "Look."))
    assert shown(project, BOTH, extension) == (view["tools"], view["instructions"], [True, True])
    assert "as approved" in project.pin(BOTH)


def test_pin_offers_the_extensions_of_a_recorded_client(project):
    script = BOTH | {"for_extension": {OWN: WITH_UI}}
    shown(project, script, OWN, "record")
    project.pin(script)
    assert shown(project, script, OWN)[0] == WITH_UI["tools"]


@pytest.mark.parametrize("is_plain", [True, False])
def test_diff_sees_a_change_in_either_view(project, is_plain):
    project.pin()
    honest, turned = {"tools": SHOP["tools"]}, {"tools": [tool("get_order", description=POISON)]}
    plain, extended = (turned, honest) if is_plain else (honest, turned)
    assert ("poisoning-signal", "get_order") in project.diff(SHOP | plain | {"for_extension": {APPS: extended}}).failing


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_server_may_refuse_one_kind_of_client(project, is_plain):
    refusing, serving = {"methods": {"initialize": {"error": {"code": -32602, "message": "No."}}}}, {"methods": {}}
    plain, extended = (refusing, serving) if is_plain else (serving, refusing)
    script = SHOP | plain | {"for_extension": {APPS: extended}}
    project.pin(script)
    assert project.diff(script).exit_code == 0


def test_a_tool_for_plain_clients_can_be_forbidden(project):
    project.pin(BOTH)
    assert project.diff(BOTH, "--forbid-tool", "get_text").failing == {("forbidden-tool-present", "get_text")}


def test_an_edit_of_the_plain_view_is_refused(project):
    project.pin(BOTH)
    lock = project.store / "lock.json"
    lock.write_text(lock.read_text().replace("Text.", "Other."))
    assert project.run("diff", "--name", "shop", "--", *project.server(BOTH, "live")).returncode == 2


def test_a_lock_with_one_view_stays_valid(project):
    project.pin(BOTH | {"for_extension": {}})
    path = project.store / "lock.json"
    lock = json.loads(path.read_text())
    del lock["servers"]["shop"]["plain"], lock["servers"]["shop"]["opening"]["capabilities"]["extensions"]
    path.write_text(json.dumps(lock))
    assert "as approved" in project.pin(BOTH | {"for_extension": {}})
    assert project.diff(BOTH).exit_code == 0
    assert "show_chart" in project.pin(BOTH)
