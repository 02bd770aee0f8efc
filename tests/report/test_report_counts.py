"""The numbers of a report agree with each other, and say what they count."""

import json

import pytest
from harness import SHOP, tool
from in_process import counts

from upcanary.model.reports import Summary
from upcanary.report import render
from upcanary.report.saved import saved_report


def printed(verdict):
    return render(Summary((saved_report(json.dumps(verdict.report), "shop", None),)), "terminal")


@pytest.mark.parametrize(
    ("new", "listed", "unchecked"),
    [({}, 1, []), ({"tools": [*SHOP["tools"], tool("new")]}, 2, ["new"]), ({"dies": "no"}, 2, ["get_order", "old"])],
)
def test_a_removed_tool_is_not_listed(bench, new, listed, unchecked):
    bench.record(SHOP | {"tools": [*SHOP["tools"], tool("old")]})
    assert counts(bench.replay(SHOP | new), "tools_listed", "tools_unchecked") == (listed, unchecked)


def test_a_block_counts_the_stale_calls_that_the_footer_does(bench):
    uris = [f"mail://{name}@example.org" for name in ("ann", "bob", "eve")]
    answers = {uri: {"result": {"contents": [{"uri": uri, "text": "hi"}]}} for uri in uris}
    bench.record({"resources": [], "answers": answers}, [(uri,) for uri in uris])
    today = {"resources": [], "answers": {uri: {"error": {"code": -32002, "message": "gone"}} for uri in uris}}
    verdict = bench.replay(today, baseline=today)
    assert (counts(verdict, "stale"), "(3 calls)" in printed(verdict)) == ((3,), True)


def test_a_count_of_notes_is_in_words(project):
    flawed = SHOP | {"tools": [*SHOP["tools"], *(tool(letter * 65) for letter in "ab")]}
    project.record(flawed)
    said = project.succeed("replay", "--name", "shop", "--", *project.server(flawed, "new"))
    assert "2 definition flaws that some clients reject (as before)" in said
