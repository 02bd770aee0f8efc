"""Parsing in slices, the spool and the other helpers for large JSON, each beside its plain form."""

import json
import random
import tempfile
import tracemalloc

import orjson
import pytest
from random_json import random_rows, random_value

from upcanary.support import caching, codec, limits, long_lists
from upcanary.support.errors import LimitExceeded
from upcanary.support.spool import Spool, remembered


def outcome(parse, data):
    try:
        return orjson.dumps(parse(data))
    except ValueError:
        return None


@pytest.mark.parametrize("seed", range(10))
def test_slices_parse_as_the_whole_does_even_when_it_is_damaged(seed, monkeypatch):
    rng = random.Random(seed)
    for _ in range(100):
        monkeypatch.setattr(long_lists, "_SLICE_BYTES", rng.choice([10, 40, 200]))
        rows = random_rows(rng, 60)
        document = rng.choice(
            [rows, {"a": rows, "b": [{"a": rows}, {"a": rows}]}, {"text": json.dumps(rows), "a": rows}]
        )
        data = json.dumps(document, **rng.choice([{}, {"indent": 1}, {"separators": (",", ":")}])).encode()
        at = rng.randrange(len(data))
        for each in (data, data[:at] + rng.choice([b"", b'"', b"]", b",", b"}"]) + data[at + 1 :]):
            assert outcome(long_lists.loads, each) == outcome(orjson.loads, each)


def test_equal_rows_of_a_large_document_are_held_once():
    rows = codec.loads(b"[%b]" % b",".join([b'{"a":1}', b'{"a":true}', b'{"a":1.0}'] * 200_000))
    assert [type(row["a"]) for row in rows] == [int, bool, float] * 200_000
    assert len(set(map(id, rows))) < 10_000


@pytest.mark.parametrize("core", [b"1", b"NaN", b"1" * 30])
def test_nesting_is_refused_just_past_the_limit(core):
    def nested(depth):
        return b'[[],{"a":' * (depth // 2) + core + b"}]" * (depth // 2)

    assert codec.loads(nested(limits.NESTING))
    with pytest.raises(LimitExceeded):
        codec.loads(b"[%b]" % nested(limits.NESTING))


def page(number):
    return orjson.dumps({"page": number, "text": "x" * limits.MIB})


def test_a_spool_gives_back_more_than_it_holds_in_memory():
    tracemalloc.start()
    try:
        spool = Spool()
        pages = [spool.add(page(number)) for number in range(80)]
        assert [each["page"] for each in pages] == [*range(80)]
        assert tracemalloc.get_traced_memory()[0] < 25 * limits.MIB
    finally:
        tracemalloc.stop()
    assert spool.add(page(3)) is spool.add(page(3)[:5], page(3)[5:]) is pages[3]
    assert spool.add(page(3)[:-3], b'y"}')["text"].endswith("xy")


def test_a_spool_works_without_a_disk(monkeypatch):
    def full(**_):
        raise OSError("No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    spool = Spool()
    pages = [spool.add(page(number)) for number in range(10)]
    assert [each["page"] for each in pages] == [*range(10)]


def test_only_a_spooled_value_remembers():
    spooled, answers = Spool().add(b'{"a":1}'), iter(range(9))
    asked = [(spooled, "size"), (spooled, "size"), (spooled, "shape"), ({}, "size"), ({}, "size")]
    assert [remembered(value, question, lambda: next(answers)) for value, question in asked] == [0, 0, 1, 2, 3]


def test_a_cache_by_content_tells_every_value_apart_and_is_bounded(monkeypatch):
    monkeypatch.setattr(caching, "_MOST_BYTES", 500)
    rng, calls = random.Random(1), []
    spelled = caching.cached_by_content(lambda value: calls.append(value) or repr(value))
    for value in ["first", *(random_value(rng, 2) for _ in range(1000))]:
        assert spelled(value) == repr(value)
    calls.clear()
    assert (spelled("first"), spelled("first"), calls) == ("'first'", "'first'", ["first"])
