"""`demo`: the official SDK's client works through the recorder, and two upgrades are judged."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from upcanary.commands.replay import Replay
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.servers import Selection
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
_UPGRADES = (("1.1.0", "adds a field and rewords a description", 0), ("2.0.0", "also renames a field", 1))


def _shop(version: str) -> tuple[str, ...]:
    return (sys.executable, "-m", "upcanary.commands.demo.shop", version)


async def _work(store: str, console: Console) -> None:
    arguments = ["-m", "upcanary", "record", "--name", "shop", "--store", store, "--", *_shop("1.0.0")]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        await client.list_tools()
        for tool, given in _CALLS:
            await client.call_tool(tool, given)
            console.say(f"   {tool} {given}")


def demo(console: Console) -> None:
    with tempfile.TemporaryDirectory() as store, ThreadPoolExecutor() as pool:

        def judge(version: str) -> Summary:
            return Replay(
                Selection(Path(store), ["shop"], Target(_shop(version))), ReplayOptions(runs_baseline=False)
            ).verdicts()

        console.say("1. A client works with shop 1.0.0, through: upcanary record --name shop -- SERVER")
        anyio.run(_work, store, console)
        summaries = pool.map(judge, [version for version, _, _ in _UPGRADES])
        for step, ((version, change, expected), summary) in enumerate(zip(_UPGRADES, summaries, strict=True), 2):
            console.say("", f"{step}. Version {version} {change}: upcanary replay --name shop -- SERVER", "")
            terminal.show(summary, verbose=False)
            console.say(f"(exit status {summary.exit_code})")
            if summary.exit_code != expected:
                raise Incomplete(f"The demo expected exit status {expected} for version {version}.")
