"""Times the other commands on small and large inputs: `scale.py`. Large stores are in `scale_store.py`."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmark import SERVER, TOOL, installed_upcanary
from common import ROOT, BareClient
from costs import cost_of


def measured(*arguments, cwd=None, exit_code=0):
    cost = cost_of(UPCANARY, *arguments, exit_code=exit_code, cwd=cwd)
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def table(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(cells[name] for cells in columns.values())} |", flush=True)


def call_time(command, tool=TOOL, arguments=None, pause=0.02):
    times = []
    with BareClient(command) as client:
        client.open()
        for _ in range(100):
            time.sleep(pause)
            started = time.perf_counter()
            assert "result" in client.call(tool, arguments or {})
            times.append(time.perf_counter() - started)
    return f"{median(times) * 1000:.2f} ms"


def contract_commands(tools, folder):
    where, old, new = ["--name", "bench", "--store", folder], [*SERVER, tools], [*SERVER, tools, 2]
    with BareClient([UPCANARY, "record", *where, "--", *old]) as client:
        for tool in client.open():
            client.call(tool, {"id": 1})
    cells = {
        "`pin`": measured("pin", *where, "--yes", "--", *old),
        "`diff`, no drift": measured("diff", *where, "--", *old),
        "`diff`, every tool changed": measured("diff", *where, "--", *new, exit_code=1),
        "A call, directly": call_time(old),
        "A call through `guard`, 20 ms apart": call_time([UPCANARY, "guard", *where, "--", *old]),
        "A call through `guard`, back to back": call_time([UPCANARY, "guard", *where, "--", *old], pause=0),
    }
    for format in ("terminal", "json", "markdown", "junit", "sarif", "html"):
        cells[f"`replay`, every tool broken, {format}"] = measured(
            "replay", *where, "--format", format, "--", *new, exit_code=1
        )
    return cells


def config_commands(servers, megabytes, folder):
    entry = {"command": SERVER[0], "args": [*SERVER[1:], "15"]}
    history = {
        f"/projects/{n}": {"history": [{"display": f"question {m}"} for m in range(24)]}
        for n in range(int(megabytes * 650))
    }
    config = {"projects": history, "mcpServers": {f"server{n}": entry for n in range(servers)}}
    (folder / ".upcanary").mkdir(parents=True)
    (folder / ".upcanary/config.toml").write_text('[rules]\ntool-name-shared = "note"')
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    cells = {"The config": f"{(folder / 'config.json').stat().st_size / 1e6:.2f} MB"}
    for command in (["pin", "--yes"], ["diff"], ["wrap", "--yes"], ["status"], ["unwrap", "--yes"]):
        cells[f"`{command[0]}`"] = measured(*command, "--config", "config.json", cwd=folder)
    return cells


@contextmanager
def url_of(command):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def http_commands(calls, folder):
    where, order = ["--name", "shop", "--store", folder], ("get_order", {"order_id": 1})
    with url_of([UPCANARY.with_name("python"), ROOT / "tests/servers/sdk_server.py", "json"]) as url:
        recorder = [UPCANARY, "record", *where, "--url"]
        with BareClient([*recorder, url]) as client:
            client.open()
            for number in range(calls):
                client.call("get_order", {"order_id": number})
        cells = {
            "`replay --url`": measured("replay", *where, "--max-calls", 0, "--url", url),
            "`pin --url`": measured("pin", *where, "--yes", "--url", url),
            "A call through `record --url`": call_time([*recorder, url], *order),
            "A call through `guard --url`": call_time([UPCANARY, "guard", *where, "--url", url], *order),
        }
        with url_of([*recorder, url, "--listen", 0]) as listening:
            return cells | {
                "The same call as `record --url`, and on through `--listen`": call_time([*recorder, listening], *order)
            }


if __name__ == "__main__":
    UPCANARY = installed_upcanary()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ |= {"HOME": name, "XDG_DATA_HOME": name, "XDG_CONFIG_HOME": name}
        table("One server", {f"{n:,} tools": contract_commands(n, scratch / f"tools{n}") for n in (10, 1000)})
        sizes = {"2 servers": (2, 0.01), "20 servers": (20, 10)}
        table("A client config", {title: config_commands(*size, scratch / title) for title, size in sizes.items()})
        table(
            "The SDK's server over HTTP",
            {f"{n:,} calls": http_commands(n, scratch / f"http{n}") for n in (10, 2000)},
        )
