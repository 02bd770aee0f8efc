"""A tool with more calls than are examined."""

from harness import ORDER, text, tool

from upcanary.classify.calls import Classes
from upcanary.commands.prune import Bounds, prune
from upcanary.commands.status import status
from upcanary.support.console import Console

TOOLS = [
    tool("get_order", {"id": {"type": "integer"}, "view": {"enum": ["short", "full"]}}),
    tool("execute_sql", {"sql": {"type": "string"}}),
]
SERVER = {"tools": TOOLS, "answers": {each["name"]: text(ORDER) for each in TOOLS}}
READS = [("get_order", {"id": number}) for number in range(1500)]


def test_a_rare_set_of_parameters_is_sent_and_every_call_is_counted(bench, monkeypatch, capsys):
    rare = "get_order", {"id": 5, "view": "full"}
    bench.record(SERVER, [*READS, rare])
    classed, of_call = set(), Classes.of_call
    monkeypatch.setattr(Classes, "of_call", lambda self, call: classed.add(call.key) or of_call(self, call))
    coverage = bench.replay(SERVER, max_calls=3).report["coverage"]
    assert rare in bench.received()
    assert (coverage["distinct"], coverage["replayed"], coverage["skipped"], len(classed)) == (1501, 3, 1498, 1000)
    status(bench.store, ["shop"], None, Console())
    assert "1,000 replayable, 501 more" in capsys.readouterr().out


def test_no_write_is_sent_among_many_reads_of_its_tool(bench):
    statements = [f"{'DELETE' if number % 2 else 'SELECT 1'} FROM t{number}" for number in range(2400)]
    bench.record(SERVER, [("execute_sql", {"sql": statement}) for statement in statements])
    assert bench.replay(SERVER).report["coverage"]["replayed"] == 200
    assert {arguments["sql"].split()[0] for _, arguments in bench.received()} == {"SELECT"}


def test_a_call_that_was_frozen_stays_however_many_are_recorded_later(bench):
    bench.record(SERVER, READS[:150])
    bench.freeze()
    first = set((bench.store / "suites/shop.jsonl").read_text().splitlines())
    bench.record(SERVER, READS)
    bench.freeze()
    assert first < set((bench.store / "suites/shop.jsonl").read_text().splitlines())


def test_prune_drops_the_index_of_an_earlier_version(bench):
    bench.record(SERVER, READS[:2] * 2)
    (bench.project.traces / "index").mkdir()
    (bench.project.traces / "index/hashes").touch()
    prune(bench.store, {}, Bounds(), Console(yes=True))
    assert not (bench.project.traces / "index").exists()
