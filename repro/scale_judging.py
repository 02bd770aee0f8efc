"""Times judging on large inputs: `scale_judging.py [tools] [renames] [answer] [other_answers] [answers]`. Linux only.

Times are processor seconds of upcanary with its servers. Each is a ratio to version 0.1.0 or to one parse by orjson,
measured in the same run.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

from benchmark import SERVER, installed_upcanary
from common import ROOT, WORK, BareClient, line, pip_install
from costs import cost_of, measuring

FIRST_RELEASE = "77776cf"
OBJECTS = 3_000_000
MOST_MEGABYTES, MOST_PARSES = 400, 10
PARSE = """
import gc, orjson, sys, time
data = open(sys.argv[1], "rb").read()
gc.disable()
started = time.process_time()
result = orjson.loads(data)
texts = [orjson.loads(block["text"]) for block in result["content"]]
print(time.process_time() - started)
"""


def scratch():
    return Path(tempfile.mkdtemp(dir=os.environ["HOME"]))


def record(upcanary, server, calls=1):
    """Calls each tool so often. Returns the options that name the store, and the recorder's cost."""
    where = ["--name", "bench", "--store", scratch()]
    with measuring(upcanary, "record", *where, "--", *server) as (command, cost):
        with BareClient(command) as client:
            for number, (tool, key) in enumerate(product(sorted(client.open()), range(calls)), 100):
                client.exchange(line(number, "tools/call", {"name": tool, "arguments": {"id": key}}))
        return where, cost()


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def serving(result, **definition):
    """The command of a server with one tool, which has that result."""
    folder = scratch()
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    (folder / "tools.json").write_text(compact([{"name": "get_rows", "inputSchema": schema} | definition]))
    (folder / "result.json").write_text(result)
    return [sys.executable, "-S", str(ROOT / "repro/scale_server.py"), str(folder)]


def result_of(form, data):
    blocks = [] if form == "structured" else [{"type": "text", "text": data}]
    return f'{{"content":{compact(blocks)}' + ("}" if form == "text" else f',"structuredContent":{data}}}')


def verdict(is_met):
    return "met" if is_met else "MISSED"


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


@cache
def first_release():
    source = WORK / "source-0.1.0"
    source.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return pip_install("upcanary-0.1.0", "-c", ROOT / "constraints.txt", source) / "upcanary"


def beside_first_release(old, new, commands, least):
    """Each version works on a store of its own making. They take turns, and the best of three counts."""
    stores = {upcanary: record(upcanary, old)[0] for upcanary in (UPCANARY, first_release())}
    for title, (command, *options) in commands.items():
        for upcanary, where in stores.items() if command == "diff" else ():
            cost_of(upcanary, "pin", *where, "--yes", "--", *old, exit_code=0)
        turns = [
            [cost_of(each, command, *where, *options, "--", *new, exit_code=1) for each, where in stores.items()]
            for _ in range(3)
        ]
        now, then = map(min, zip(*turns, strict=True))
        cells = (f"{each.processor_seconds:.2f} s, {each.megabytes:.0f} MB" for each in (now, then))
        ratio = then.processor_seconds / now.processor_seconds
        row(title, *cells, f"{ratio:.1f}", f"at least {least}: {verdict(ratio >= least)}")


def unlike_tools(edition):
    """Those of the benchmark's server share one schema, which is then compared only once."""
    server = serving(result_of("text", compact({"id": 1, "name": "tea"} | ({"stock": 3} if edition == 1 else {}))))
    listing = []
    for number in range(1000):
        properties = {"id": {"type": "integer"}, f"filter_{number}": {"type": "string", "maxLength": 50 * edition}}
        description = f"Looks up rows of table {number}. They come in pages of {edition}0, the newest first."
        schema = {"type": "object", "properties": properties}
        listing.append({"name": f"get_rows_{number}", "description": description, "inputSchema": schema})
    Path(server[-1], "tools.json").write_text(compact(listing))
    return server


def tools():
    heading("1,000 tools, all broken", "Now", "0.1.0", "Times faster", "Target")
    formats = ("terminal", "json", "markdown", "junit", "sarif", "html")
    commands = {f"`replay`, {each}": ["replay", "--format", each] for each in formats} | {"`diff`": ["diff"]}
    beside_first_release([*SERVER, 1000], [*SERVER, 1000, 2], commands, 4)
    commands = {"`replay`, no two schemas alike": ["replay"], "`diff`, no two schemas alike": ["diff"]}
    beside_first_release(unlike_tools(1), unlike_tools(2), commands, 4)


def renames():
    heading("20,000 renamed keys", "Now", "0.1.0", "Times faster", "Target")

    def names(prefix, count):
        return [prefix + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=4), count)]

    def in_an_answer(keys):
        return serving(result_of("structured", compact(dict.fromkeys(keys, "a value"))))

    def in_a_schema(keys):
        schema = {"type": "object", "properties": {key: {"type": "integer"} for key in keys}, "required": keys}
        return serving(result_of("text", "{}"), inputSchema=schema)

    for title, server in (("In an answer", in_an_answer), ("In an input schema, all required", in_a_schema)):
        old, new = (server(names(prefix, 20_000)) for prefix in ("old_", "new_"))
        beside_first_release(old, new, {title: ["replay"]}, 5)
        seconds = []
        for count in (20_000, 40_000):
            old, new = (server(names(prefix, count)) for prefix in ("old_", "new_"))
            seconds.append(
                cost_of(UPCANARY, "replay", *record(UPCANARY, old)[0], "--", *new, exit_code=1).processor_seconds
            )
        growth = seconds[1] / seconds[0]
        row("Twice as many", f"{growth:.1f} times as long", "", "", f"under 3: {verdict(growth < 3)}")


def large_answer(title, form, rows, odd_row, start="", **definition):
    """The new release has `odd_row`, with a field of another type, deep in the list. Each replay must report it."""
    at = len(rows) * 5 // 7
    old, new = (
        serving(result_of(form, f'{{{start}"rows":[{",".join(each)}]}}'), **definition)
        for each in (rows, [*rows[:at], odd_row, *rows[at + 1 :]])
    )
    parse = [UPCANARY.with_name("python"), "-c", PARSE, Path(old[-1], "result.json")]
    floor = min(float(subprocess.check_output(parse)) for _ in range(3))
    where, recorder = record(UPCANARY, old)
    costs = [recorder]
    for options in ([], ["--baseline", " ".join(old)]):
        command = [UPCANARY, "replay", *where, *options, "--verbose", "--", *new]
        costs.append(cost_of(*command, exit_code=int("outputSchema" in definition)))
        assert "rows[]" in costs[-1].output, costs[-1].output
    is_met = all(each.megabytes < MOST_MEGABYTES and each.processor_seconds <= MOST_PARSES * floor for each in costs)
    cells = (f"{each.processor_seconds / floor:.1f} parses, {each.megabytes:.0f} MB" for each in costs)
    row(title, f"{floor:.2f} s", *cells, verdict(is_met))


def large_heading(title):
    target = f"At most {MOST_PARSES} parses, under {MOST_MEGABYTES} MB"
    heading(title, "One parse", "`record`", "`replay`", "With a baseline", target)


def answer():
    large_heading("24 MB of 3 million objects")
    items = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
    schema = {"type": "object", "properties": {"rows": {"type": "array", "items": items}}}
    rows = [f'{{"a":{number % 10}}}' for number in range(OBJECTS)]
    for form in ("structured", "text", "both"):
        large_answer(form.capitalize(), form, rows, '{"a":"1"}')
        if form != "text":
            large_answer(f"{form.capitalize()}, with an outputSchema", form, rows, '{"a":"1"}', outputSchema=schema)


def order(number):
    lines = [{"sku": f"tea-{number % 97}", "count": count} for count in range(number % 3)]
    return compact({"id": number, "customer": f"Customer {number}", "total": number / 8, "lines": lines})


def other_answers():
    large_heading("24 MB of other rows")
    orders = list(map(order, range(250_000)))
    large_answer("250,000 orders", "structured", orders, '{"id":"1"}')
    large_answer("250,000 orders, as text", "text", orders, '{"id":"1"}')
    large_answer("250,000 orders and the time", "structured", orders, '{"id":"1"}', '"at":"@now",')
    large_answer("1.7 million ids", "structured", [f'{{"id":{n}}}' for n in range(1_700_000)], '{"id":"1"}')


def answers():
    heading("Answers of 1 MB that lose a field", "25 answers", "100 answers", "Ratio", "Target")
    data = f'{{"page":"@id","rows":[{",".join(map(order, range(10_000)))}]}}'
    old, new = (serving(result_of("text", each)) for each in (data, data.replace('"total"', '"sum"')))
    stores = [record(UPCANARY, old, calls)[0] for calls in (25, 100)]
    for title, options in (("`replay`", []), ("With a baseline", ["--baseline", " ".join(old)])):
        costs = [cost_of(UPCANARY, "replay", *each, *options, "--", *new, exit_code=1) for each in stores]
        ratio = costs[1].megabytes / costs[0].megabytes
        cells = (f"{each.processor_seconds:.1f} s, {each.megabytes:.0f} MB" for each in costs)
        row(title, *cells, f"{ratio:.2f}", f"at most 1.2 in memory: {verdict(ratio <= 1.2)}")


if __name__ == "__main__":
    UPCANARY = installed_upcanary()
    parts = [each for each in (tools, renames, answer, other_answers, answers) if each.__name__ in sys.argv[1:]]
    first_release()  # while pip still finds its settings
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HOME": home, "XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home}
        for part in parts or (tools, renames, answer, other_answers, answers):
            part()
