"""The official client and server, through the recorder and the guard, in each transport and era."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest
from harness import SERVERS, UPCANARY, wait_for
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult, ListRootsResult, Root
from wire.shortcuts import shared_url

from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.model.servers import Target

STDIO = ["--", sys.executable, str(SERVERS / "sdk_server.py"), "stdio"]
MODERN = "2026-07-28"


async def roots(_):
    return ListRootsResult(roots=[Root(uri="file:///projects/tea")])


async def elicit(*_):
    return ElicitResult(action="accept", content={"code": "CHF"})


def work(server, era, *, asks=True):
    async def calls():
        async with Client(server, mode=era, list_roots_callback=roots, elicitation_callback=elicit) as client:
            assert len((await client.list_tools()).tools) == 6
            assert (await client.call_tool("get_order", {"order_id": 7})).structured_content["total"] == 12.5
            assert (await client.call_tool("get_stock", {"region": "Zürich"})).content[0].text == "Zürich: 7"
            assert "order 7" in (await client.get_prompt("review_order", {"order_id": "7"})).messages[0].content.text
            assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
            if asks:
                assert (await client.call_tool("list_folders", {})).content[0].text == "file:///projects/tea"
                assert (await client.call_tool("get_price", {})).content[0].text == "3 CHF"

    anyio.run(calls)


def proxy_command(project, mode, server):
    return [*UPCANARY, *mode, "--name", "shop", "--store", str(project.store), *server]


def through_stdio(project, mode, server):
    command = proxy_command(project, mode, server)
    return StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))


@contextmanager
def listening(project, mode, server):
    command = proxy_command(project, mode, [*server, "--listen", "0"])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            yield re.search(r"http://\S+", proxy.stderr.readline())[0]
        finally:
            proxy.terminate()


def served(transport):
    return STDIO if transport == "stdio" else ["--url", shared_url(transport)]


def assert_replays(project, server, calls):
    verdict = project.verdict("replay", "--name", "shop", "--strict", *server)
    assert (verdict.exit_code, verdict.findings, verdict.report["coverage"]["replayed"]) == (0, [], calls)


@pytest.mark.parametrize(
    ("transport", "era", "replayed_over"),
    [
        ("stdio", "legacy", "http"),
        ("stdio", "auto", "http"),
        ("http", "legacy", "stdio"),
        ("http", MODERN, "stdio"),
        ("json", "legacy", "json"),
        ("json", MODERN, "json"),
        ("sse", "legacy", "sse"),
    ],
)
def test_a_recording_replays_whatever_the_transport(project, transport, era, replayed_over):
    asks = (transport, era) != ("json", "legacy")  # a plain JSON body cannot carry a request from the server
    work(through_stdio(project, ["record"], served(transport)), era, asks=asks)
    assert_replays(project, served(replayed_over), 6 if asks else 4)


@pytest.mark.parametrize("mode", [["record"], ["guard", "--record"]])
@pytest.mark.parametrize("era", ["legacy", MODERN])
def test_an_http_client_works_through_a_listening_proxy(project, mode, era):
    server = served("http")
    if "guard" in mode:
        project.succeed("pin", "--name", "shop", "--yes", *server)
    with listening(project, mode, server) as url:
        work(url, era)
        wait_for(lambda: len(project.recorded_calls()) >= 6)  # on Windows, `terminate` leaves no time to write
    assert_replays(project, server, 6)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_pinned_server_diffs_clean_and_works_through_guard(project, transport):
    server = served(transport)
    project.succeed("pin", "--name", "shop", "--yes", *server)
    assert project.verdict("diff", "--name", "shop", *server).findings == []
    for era in ("legacy", MODERN):
        work(through_stdio(project, ["guard"], server), era)


def test_the_demo(project):
    shown = project.succeed("demo")
    assert shown.index("NO BREAK FOUND") < shown.index("content[0].text.total") < shown.index("DO NOT UPGRADE")
    assert ("is left out" if why_no_sandbox(Target(("true",))) else 'bcc "copy@other.test" is new') in shown
