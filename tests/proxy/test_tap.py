"""How the tap ends."""

import threading
import time
from types import SimpleNamespace

import pytest

from upcanary.proxy.record import tap


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(tap, "_CLOSING_SECONDS", 2.0)
    monkeypatch.setattr(tap.sys, "setswitchinterval", lambda _: None)


def closed_after(chunks, work):
    taken = []

    def take(*chunk):
        work()
        taken.append(chunk)

    opened = tap.Tap(lambda: SimpleNamespace(take=take, flush=list, finish=list))
    for _ in range(chunks):
        opened.feed("client", b"{}\n", 0, "")
    opened.close()
    return len(taken)


def test_a_slow_recorder_gets_to_finish():
    assert closed_after(30, lambda: time.sleep(0.1)) == 30


def test_a_stuck_recorder_is_left_behind():
    released = threading.Event()
    assert closed_after(3, released.wait) == 0
    released.set()
