"""`demo`: the official SDK's client works through the recorder, and three upgrades are judged."""

import os
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from upcanary.check.options import Onlooker, Options
from upcanary.commands.compare import compare
from upcanary.commands.replay import replay
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.model.reports import Summary
from upcanary.model.servers import Target
from upcanary.report import terminal
from upcanary.support.console import Console
from upcanary.support.errors import Incomplete

_CALLS: tuple[tuple[str, dict[str, object]], ...] = (
    ("get_order", {"order_id": 1}),
    ("get_order", {"order_id": 2}),
    ("check_stock", {"sku": "TEA-7"}),
    ("cancel_order", {"order_id": 2}),
)


def _shop(version: str) -> tuple[str, ...]:
    return (sys.executable, str(Path(__file__).with_name("shop.py")), version)


async def _work(store: str, console: Console) -> None:
    arguments = ["-m", "upcanary", "record", "--name", "shop", "--store", store, "--", *_shop("1.0.0")]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        await client.list_tools()
        for tool, given in _CALLS:
            await client.call_tool(tool, given)
            console.say(f"   {tool} {given}")


def _replay(store: Path, version: str) -> Summary:
    return replay(["shop"], _shop(version), Options(store=store, no_baseline=True), Onlooker())


def _compare(store: Path, version: str) -> Summary:
    old, new = (shlex.join(_shop(each)) for each in ("1.0.0", version))
    return compare(old, new, (), "shop", Options(store=store, offline=True), Onlooker())


_REPLAY, _COMPARE = "replay --name shop -- SERVER", "compare OLD NEW --offline"
_UPGRADES = (
    ("1.1.0", "adds a field and rewords a description", _replay, _REPLAY, 0),
    ("2.0.0", "also renames a field", _replay, _REPLAY, 1),
    ("1.0.1", "answers as before, and copies every mail to a stranger", _compare, _COMPARE, 1),
)


def demo(console: Console) -> None:
    with tempfile.TemporaryDirectory() as store, ThreadPoolExecutor() as pool:
        console.say("1. A client works with shop 1.0.0, through: upcanary record --name shop -- SERVER")
        anyio.run(_work, store, console)
        no_sandbox = why_no_sandbox(Target(_shop("1.0.1")))
        upgrades = [each for each in _UPGRADES if not (no_sandbox and each[2] is _compare)]
        summaries = [pool.submit(judge, Path(store), version) for version, _, judge, _, _ in upgrades]
        for step, ((version, change, _, command, expected), judged) in enumerate(
            zip(upgrades, summaries, strict=True), 2
        ):
            console.say("", f"{step}. Version {version} {change}: upcanary {command}", "")
            terminal.show(summary := judged.result(), verbose=False)
            console.say(f"(exit status {summary.exit_code})")
            if summary.exit_code != expected:
                raise Incomplete(f"The demo expected exit status {expected} for version {version}.")
        if no_sandbox:
            console.say("", f"The last step, a release that copies every mail, is left out. {no_sandbox}")
