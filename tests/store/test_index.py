"""The index is a cache: no state of it, and nothing that happens to the traces, changes a result."""

import json
import os
import random
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
from harness import ORDER, failure, text, tool
from systems import IS_WINDOWS, needs_links

from upcanary.commands.freeze import freeze
from upcanary.commands.prune import Bounds, prune
from upcanary.commands.status import status
from upcanary.commands.status_json import status_json
from upcanary.model.runs import Corpus
from upcanary.store import call_table, index_file, stretches
from upcanary.store.call_index import CallIndex
from upcanary.store.recordings import open_recordings
from upcanary.store.releases import read_releases
from upcanary.support import workers
from upcanary.support.console import Console

WORD = {"type": "string"}
TOOLS = [
    tool("get_order", {"id": {"type": "integer"}, "view": {"enum": ["short", "full"]}}),
    tool("execute_sql", {"sql": WORD}),
    tool("frobnicate", {"id": {"type": "number"}, "action": WORD}),
    tool("create_order", {"title": WORD, "lines": {"type": "array"}, "price": {"type": "number"}}),
    tool("read_file", {"path": WORD}),
]
ANSWERS = [*[text(ORDER)] * 6, text(ORDER | {"gift": True}), text([]), text("Title: tea"), text("a,b\n1,2\n3,4")]
FAILURES = [failure("not found"), text("Error: the order does not exist")]
CANDIDATE = {"tools": TOOLS, "answers": {each["name"]: text({"id": 1, "total": 9.5}) for each in TOOLS}}
SETTINGS = [
    '[servers.shop.classes]\nfrobnicate = "read"\nget_order = "write"',
    '[servers.shop.classes]\nexecute_sql = "read"\ncreate_order = "read"',
    '[servers.shop]\ntext_is_value = ["get_order"]',
    "[redact]\npatterns = ['ACME-\\d+']",
]
MOST = 4


@pytest.fixture(autouse=True)
def small_stores_count_as_large(monkeypatch):
    monkeypatch.setattr(call_table, "LEAST_INDEXED_BYTES", 0)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 3000)


def some_call(rng, root):
    n = rng.randrange(12)
    statement = rng.choice(["SELECT {}", "SELECT {}", "SELECT tax({})", "DELETE FROM t{}", "DROP TABLE t{}"])
    extra = rng.choice([{}, {}, {}, {"view": "full"}, {"view": f"ACME-{n}"}, {"password": "made-up-1"}, {"fix": n % 2}])
    return rng.choice(
        [
            *[("get_order", {"id": n} | extra)] * 3,
            ("execute_sql", {"sql": statement.format(n)}),
            ("frobnicate", {"id": n / 2} | rng.choice([{}, {"action": "list"}])),
            ("create_order", {"title": f"t{n}", "price": n / 2, "lines": [{"sku": n}] * (n % 3)}),
            ("read_file", {"path": rng.choice([f"{root}/gone{n}.txt", f"/elsewhere/{n}.csv", f"notes/{n}"])}),
            ("get_order", {"about": rng.choice([f"{root}/gone{n}", f"word{n}"])}),
            ("create_order", {"title": rng.choice([f"select {n}", f"order {n}"])}),
        ]
    )


def record(bench, rng, **script):
    calls = [some_call(rng, bench.project.root) for _ in range(rng.randrange(30, 70))]
    answers = {f"{name} {json.dumps(given, sort_keys=True)}": rng.choice(ANSWERS + FAILURES) for name, given in calls}
    bench.record({"tools": TOOLS, "answers": CANDIDATE["answers"] | answers} | script, calls)


def index_files(bench):
    return sorted(bench.project.traces.glob("index/*"))


def some_trace(bench, rng):
    return rng.choice(sorted(bench.project.traces.glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns))


def edit_in_place(bench, rng):
    path = some_trace(bench, rng)
    before, (old, new) = path.stat(), rng.choice([(b"SELECT", b"DELETE"), (b"total", b"price"), (b'"id":1', b'"id":7')])
    path.write_bytes(path.read_bytes().replace(old, new, rng.randrange(1, 9)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(bench, rng):
    """Lines of another run, which may end in the middle of one."""
    lines = [line for line in some_trace(bench, rng).read_bytes().splitlines(keepends=True) if b'"call"' in line]
    with some_trace(bench, rng).open("ab") as file:
        file.write(b"".join(lines[-5:]).replace(b'"id":1', b'"id":31')[: rng.choice([None, -1, -40])])


def cut_short(bench, rng):
    path = some_trace(bench, rng)
    os.truncate(path, max(path.stat().st_size - rng.randrange(3000), min(path.stat().st_size, 1500)))


CHANGES = [
    record,
    edit_in_place,
    append,
    cut_short,
    lambda bench, rng: record(bench, rng, tools=[TOOLS[0] | {"description": "Deletes an order."}, *TOOLS[1:]]),
    lambda bench, rng: bench.settings(rng.choice(SETTINGS)),
    lambda bench, rng: prune(bench.store, {}, Bounds(), Console(yes=True)),
    lambda bench, rng: freeze(bench.store, True, ["shop"], None, MOST, Console(yes=True)),
]


def without_timings(value):
    if isinstance(value, dict):
        return {key: without_timings(item) for key, item in value.items() if not key.endswith(("seconds", "ms"))}
    return list(map(without_timings, value)) if isinstance(value, list) else value


def results(bench, capsys, before_each=lambda: None):
    """What `status`, `replay` and `freeze` give. The store is left as it was, but for its index."""
    suite = bench.store / "suites/shop.jsonl"
    committed = suite.exists() and suite.read_bytes()
    capsys.readouterr()
    before_each()
    status(bench.store, ["shop"], None, Console(yes=True))
    facts = status_json(bench.store, ["shop"], None)
    before_each()
    freeze(bench.store, True, ["shop"], None, MOST, Console(yes=True))
    frozen = suite.read_bytes()
    suite.write_bytes(committed) if committed else suite.unlink()
    before_each()
    report = without_timings(bench.replay(CANDIDATE, max_calls=MOST).report)
    for name in ("last-report.json", "last-evidence.json", "verdicts.ndjson"):
        (bench.project.traces / name).unlink(missing_ok=True)
    return capsys.readouterr().out, facts, frozen, report, bench.received()


@contextmanager
def call_by_call():
    """Every rule is asked about every call."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Corpus, "grouping", property(lambda _: None, lambda _, __: None))
        patch.setattr(call_table, "LEAST_INDEXED_BYTES", 1 << 60)
        patch.setattr(call_table, "drop_unused", lambda *_: None)
        yield


def damage(bench, rng):
    for path in index_files(bench):
        data, place = path.read_bytes(), rng.randrange(path.stat().st_size + 1)
        flipped = data[:place] + bytes(byte ^ 1 for byte in data[place : place + 1]) + data[place + 1 :]
        path.write_bytes(rng.choice([data[:place], flipped, flipped, data + b"\0", b"", rng.randbytes(99)]))


@pytest.mark.parametrize("seed", range(6))
def test_no_state_of_the_index_changes_a_result(bench, capsys, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(call_table, "_LEAST_STARTS_FOR_FORMS", seed % 2)
    if seed % 3 == 0:
        bench.project.git("init", "-q")
    record(bench, rng)
    for change in (record, *rng.sample(CHANGES, 4)):
        change(bench, rng)
        with call_by_call():
            expected = results(bench, capsys)
        assert results(bench, capsys) == expected  # with the index from before the change
        assert index_files(bench)
        assert results(bench, capsys) == expected
        assert results(bench, capsys, lambda: damage(bench, rng)) == expected


@pytest.fixture
def scanned(monkeypatch):
    """The number of bytes of each stretch that was parsed."""
    sizes = []

    def scan(tools, with_forms, places):
        sizes.extend(end - start for _, start, end in places)
        return stretches.scan(tools, with_forms, places)

    monkeypatch.setattr(call_table, "scan", scan)
    return sizes


def forms(bench):
    with open_recordings(bench.store, "shop") as recordings:
        corpus = recordings.current()
        return [(group.example.call.key, list(group.ids)) for group in corpus.by_form(corpus.groups())]


def test_only_what_is_new_is_parsed_until_upcanary_changes(bench, scanned, monkeypatch):
    record(bench, random.Random(1))
    [trace] = bench.project.traces.glob("*.jsonl")
    whole = trace.read_bytes()
    last = whole.splitlines(keepends=True)[-1]
    forms(bench)
    forms(bench)
    assert sum(scanned) == len(whole)
    trace.write_bytes(whole + last)
    forms(bench)
    assert sum(scanned) == len(whole + last)
    monkeypatch.setattr(index_file, "_code", lambda: "another")
    forms(bench)
    assert sum(scanned) == 2 * len(whole + last)


def test_other_definitions_of_the_tools_sort_the_calls_anew(bench):
    bench.record(CANDIDATE, [("get_order", {"view": view}) for view in ("short", "full")])
    runs = read_releases(bench.project.traces)[0].runs
    indexes = (CallIndex(runs, tools) for tools in ({}, {"get_order": TOOLS[0]}))
    assert [len(list(index.by_form(index.groups()))) for index in indexes] == [1, 2]


def test_a_line_that_a_recorder_was_in_the_middle_of_counts_once_it_is_whole(bench):
    record(bench, random.Random(1))
    [trace] = bench.project.traces.glob("*.jsonl")
    whole, expected = trace.read_bytes(), forms(bench)
    for end in (-30, -1, None):
        trace.write_bytes(whole[:end])
        found = forms(bench)
    assert found == expected


def test_a_change_to_each_call_reaches_the_groups_too(bench):
    record(bench, random.Random(1))
    with open_recordings(bench.store, "shop") as recordings:
        whole = recordings.current()
        apart = {each.call.key for each in list(whole.calls())[::5]}
        corpus = whole.with_each(lambda each: None if each.call.name == "read_file" else each).with_each(
            lambda each: replace(each, doubt="" if each.call.key in apart else "carried"), apart
        )
        members = (each for group in corpus.by_form(corpus.groups()) for each in group.members())
        doubts = {each.call.key: each.doubt for each in members}
        assert doubts == {each.call.key: each.doubt for each in corpus.calls()}
        assert set(doubts.values()) == {"", "carried"} and len(doubts) < len(list(whole.calls()))


def test_one_rare_call_of_each_kind_among_many_is_sent(bench):
    calls = [("get_order", {"id": n}) for n in range(1500)] + [("get_order", {"id": 5, "view": "full"})]
    rare = {'get_order {"id": 733}': text(ORDER | {"lines": [{"sku": "tea"}, {"sku": None}]})}
    bench.record({"tools": TOOLS, "answers": {"get_order": text(ORDER)} | rare}, calls)
    for _ in ("cold", "warm"):
        bench.replay({"tools": TOOLS, "answers": {"get_order": text(ORDER)}}, max_calls=3)
        assert calls[733] in bench.received() and calls[-1] in bench.received()


def test_an_index_that_is_wrong_cannot_get_a_write_sent(bench, monkeypatch):
    monkeypatch.setattr("upcanary.store.call_traits.Traits.treatment", lambda *_: 1)
    calls = [("execute_sql", {"sql": "SELECT 1"}), ("execute_sql", {"sql": "DELETE FROM orders"})]
    bench.record(CANDIDATE, calls)
    assert bench.replay(CANDIDATE).report["coverage"]["skipped"] == 1
    assert [each in bench.received() for each in calls] == [True, False]


def test_the_index_is_private_has_no_text_and_goes_with_the_traces(bench):
    bench.project.git("init", "-q")
    bench.record(CANDIDATE, [("get_order", {"view": f"ACME-{n}"}) for n in range(9)])
    forms(bench)
    [path], [trace] = index_files(bench), bench.project.traces.glob("*.jsonl")
    assert not any(word in path.read_bytes() for word in (b"ACME", b"get_order", b"view", b"total", b"scripted"))
    assert IS_WINDOWS or [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert bench.project.git("status", "--porcelain") == ""
    trace.unlink()
    bench.record(CANDIDATE)
    forms(bench)
    assert not path.exists()


def test_a_store_where_no_index_can_be_written_works(bench):
    record(bench, random.Random(1))
    expected = forms(bench)
    shutil.rmtree(bench.project.traces / "index")
    (bench.project.traces / "index").touch()  # a mode would not stop root
    assert forms(bench) == expected


@needs_links
def test_a_link_in_place_of_the_index_is_not_written_through(bench, tmp_path):
    record(bench, random.Random(1))
    (other := tmp_path / "other").mkdir()
    (notes := other / "notes").write_text("mine")
    forms(bench)
    [path] = index_files(bench)
    path.unlink()
    path.symlink_to(notes)
    forms(bench)
    shutil.rmtree(path.parent)
    path.parent.symlink_to(other)
    forms(bench)
    assert ([*other.iterdir()], notes.read_text()) == ([notes], "mine")


def test_commands_at_the_same_time_agree(bench):
    record(bench, random.Random(1))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(forms, [bench] * 8))
    assert found == [forms(bench)] * 8


@pytest.mark.parametrize(
    "worker", [workers._WORKER, "raise SystemExit(1)", "print('noise')"], ids=["ok", "dies", "noisy"]
)
def test_workers_change_no_result(bench, monkeypatch, worker):
    record(bench, random.Random(1))
    expected = forms(bench)
    shutil.rmtree(bench.project.traces / "index")
    monkeypatch.setattr(workers, "_processors", lambda: 3)
    monkeypatch.setattr(workers, "_WORKER", worker)
    monkeypatch.setattr(call_table, "BYTES_A_START", 1)
    monkeypatch.setattr(call_table, "FORMS_A_START", 1)
    assert forms(bench) == expected
