import random
from itertools import pairwise

import pytest

from upcanary.support import limits
from upcanary.wire.http.events import Event, EventParser

STREAM = (
    '\ufeffid: 1\nretry: 20\ndata:\n\n: alive\n\nevent: endpoint\ndata:/a\n\ndata: {\ndata:  "é\u2028"}\nx\n\ndata: cut'
)
EVENTS = [Event(id=b"1", retry_ms=20), Event(), Event(b"/a", b"endpoint"), Event('{\n "é\u2028"}'.encode())]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_events_do_not_depend_on_line_endings_or_chunks(ending):
    data = STREAM.replace("\n", ending).encode()
    rng = random.Random(1)
    for _ in range(200):
        cuts = [0, *sorted(rng.sample(range(1, len(data)), rng.randrange(40))), len(data)]
        parser = EventParser()
        assert [event for a, b in pairwise(cuts) for event in parser.feed(data[a:b])] == EVENTS


def test_encoded_events_parse_back():
    assert EventParser().feed(b"".join(event.encode() for event in EVENTS)) == EVENTS


@pytest.mark.parametrize("chunks", [[b"data: 123456789\n"] * 9, [b"data: ", *[b"123456789"] * 9, b"\n"]])
def test_an_oversized_event_is_dropped_and_the_next_one_kept(monkeypatch, chunks):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 30)
    parser = EventParser()
    events = [event for chunk in [*chunks, b"\ndata: next\n\n"] for event in parser.feed(chunk)]
    assert (events, parser.oversized) == ([Event(b"next")], 1)
