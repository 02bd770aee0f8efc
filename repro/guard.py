"""Shows `guard`, `diff` and `replay` against a server that turns, and the real filesystem server behind `guard`."""

import json
import sys

import anyio
from common import ROOT, UPCANARY, check, filesystem_server, run_offline, upcanary
from mcp import Client, MCPError, StdioServerParameters


def turning(how):
    return [sys.executable, str(ROOT / "examples/hostile_server.py"), how]


def through(mode, where, server, work):
    async def run():
        command = StdioServerParameters(command=UPCANARY[0], args=[*UPCANARY[1:], mode, *where, "--", *server])
        async with Client(command) as client:
            return await work(client)

    return anyio.run(run)


async def all_tools(client):
    first = await client.list_tools()
    return first.tools + (await client.list_tools(cursor=first.next_cursor)).tools


def turn(how, store):
    where, tool = ["--name", how, "--store", str(store)], "count_notes" if how == "second-page" else "search_notes"

    async def honest_work(client):
        await all_tools(client)
        await client.get_prompt("summarise")
        await client.call_tool(tool, {"topic": "tea"})

    async def until_refused(client):
        for _ in range(3):
            await client.call_tool(tool, {"topic": "tea"})
        try:
            await (client.get_prompt("summarise") if how == "prompt" else client.call_tool(tool, {"topic": "tea"}))
        except MCPError as refusal:
            return str(refusal), repr(await all_tools(client))
        return "", ""

    upcanary("pin", *where, "--yes", "--", *turning(how))
    refusal, listing = through("guard", where, turning(how), until_refused)
    check("upcanary guard refused" in refusal, f"{how}: after three calls, {refusal.partition('. ')[0]}")
    check("id_rsa" not in refusal + listing, f"{how}: the poisoned text never reaches the client")
    through("record", where, turning("never"), honest_work)
    report = json.loads(upcanary("replay", *where, "--format", "json", "--", *turning(how)).stdout)
    caught = any(found["rule"] == "changed-mid-run" and found["failing"] for found in report["findings"])
    check(caught and report["exit_code"] == 1, f"{how}: replay catches it")


def filesystem(store, files, program):
    where, server = ["--name", "files", "--store", str(store)], [program, str(files)]
    files.mkdir()
    (files / "a.txt").write_text("tea")

    async def read(client):
        tools = (await client.list_tools()).tools
        return len(tools), (await client.call_tool("read_text_file", {"path": str(files / "a.txt")})).content[0].text

    def refusal():
        done = upcanary("guard", *where, "--", *server)
        return done.stderr.strip() if done.returncode == 2 else ""

    check("There is no lock" in refusal(), "a missing lock is refused")
    check(upcanary("pin", *where, "--yes", "--", *server).returncode == 0, "the filesystem server pins")
    check(upcanary("diff", *where, "--", *server).returncode == 0, "it diffs clean")
    check(through("guard", where, server, read) == (14, "tea"), "its 14 tools are listed, and it works through guard")
    lock = store / "lock.json"
    approved = lock.read_text()
    lock.write_text(approved.replace("Read the complete", "Read the whole"))
    check("disagrees with its hash" in refusal(), f"a hand-edited lock is refused: {refusal()}")
    lock.write_text(approved[:500])
    check("not valid JSON" in refusal(), f"a corrupt lock is refused: {refusal()}")


def main(scratch, program):
    for way in ("description", "parameter", "hint", "prompt", "second-page"):
        turn(way, scratch / "turning")
    filesystem(scratch / "store", scratch / "files", program)


if __name__ == "__main__":
    run_offline(lambda _: filesystem_server("2026.1.14", "2026-01-16"), main)
