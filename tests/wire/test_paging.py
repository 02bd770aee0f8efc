import pytest
from harness import SHOP, tool

from upcanary.wire import protocol
from upcanary.wire.paging import Pages

REFUSAL = {"error": {"code": -32602, "message": "Invalid cursor"}}
VISIT = {"error": {"code": -32042, "message": "One more step.", "data": {"elicitations": []}}}


def page(names, cursor=None):
    return {"result": {"tools": [tool(name) for name in names], "nextCursor": cursor}}


@pytest.mark.parametrize(
    ("responses", "names", "count"),
    [
        ([page("a", ""), page("b")], "ab", 2),
        ([page("a", ""), page("b", ""), page("c", "x"), page("", "y"), page("d")], "abcd", 5),
        ([page("a", ""), page("a", "")], "a", 1),
        ([page("a", ""), page("", "")], "a", 1),
        ([page("", ""), page("", "")], "", 1),
        ([page("a", ""), REFUSAL], "a", 1),
        ([page("a", "2"), page("b", ""), page("a", "2")], "ab", 2),
        ([page("ab", ""), page("ac", "")], "abc", 2),
        ([page("aa")], "aa", 1),
    ],
)
def test_an_empty_cursor_is_followed_while_it_brings_something_new(responses, names, count):
    pages = Pages("tools")
    for response in responses:
        assert pages.add(response)
        assert (pages.cursor is None) == (response is responses[-1])
    assert ("".join(item["name"] for item in pages.items), pages.count) == (names, count)


@pytest.mark.parametrize(
    ("cursor", "response"), [("2", REFUSAL), ("", VISIT), ("", protocol.undelivered(1, "unreachable", "No."))]
)
def test_a_page_that_could_not_be_had_is_not_the_end(cursor, response):
    pages = Pages("tools")
    assert (pages.add(page("a", cursor)), pages.add(response)) == (True, False)


FIRST = page(["get_order"], "")


@pytest.mark.parametrize("second", [page(["get_user"]), FIRST, REFUSAL])
def test_a_server_with_an_empty_cursor_passes_against_itself(project, second):
    script = SHOP | {"pages": {"first": FIRST, "": second}}
    project.pin(script)
    with project.proxy(project.server(script, "live"), ("guard", "--record")) as client:
        client.greet()
        client.request("tools/list")
        assert "result" in client.call("get_order", {"id": 1})
    assert project.diff(script).findings == []
    verdict = project.replay(script)
    assert (verdict.exit_code, verdict.rules - {"tool-added"}) == (0, set())
    assert "input-narrowed" in project.replay(SHOP | {"tools": [tool("get_order", required=["id"])]}).rules


def test_a_client_that_only_lists_up_to_an_empty_cursor_leaves_a_contract(project):
    with project.proxy(project.server(SHOP | {"pages": {"first": FIRST}}, "old")) as client:
        client.greet()
        client.request("tools/list")
    assert "get_order" in project.stored()


@pytest.mark.parametrize("method", ["initialize", "tools/list"])
def test_a_request_to_authorise_is_inconclusive(project, method):
    project.record()
    verdict = project.replay(SHOP | {"methods": {method: VISIT}})
    assert (verdict.exit_code, "visit a URL" in verdict.report["problem"]) == (3, True)


def test_guard_passes_on_a_request_to_authorise(project):
    project.pin()
    with project.proxy(project.server(SHOP | {"methods": {"tools/list": VISIT}}, "live"), ("guard",)) as client:
        client.greet()
        assert client.call("get_order")["error"] == VISIT["error"]
