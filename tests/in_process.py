"""Records, freezes and replays scripted servers in this process. Only the transport and the clock are not real."""

import json
import time
from collections import deque
from contextlib import contextmanager
from queue import SimpleQueue
from unittest.mock import patch

import pytest
from harness import CALLS, SHOP, Client, Project, Verdict
from servers.scripted import LAST_WORDS, Crash, Scripted

from upcanary.check.options import Onlooker, Options
from upcanary.commands.freeze import freeze
from upcanary.commands.replay import replay
from upcanary.model.servers import Target
from upcanary.proxy.from_store import recorder_for
from upcanary.report import render
from upcanary.store.sample import MAX_CALLS
from upcanary.support.console import Console

LONGER_THAN_ANY_TIMEOUT = 3600


def line_of(message):
    return json.dumps(message).encode() + b"\n"


class Clock:
    """Crawls, so that a busy machine times nothing out, and jumps when all that is left to do is to wait."""

    def __init__(self):
        self.skipped = 0

    def __call__(self):
        return time.monotonic() / 20 + self.skipped


class MemoryPeer:
    """A scripted server as a Peer. A slow answer or a hang moves the clock once the client has nothing else to do.

    Two pings in a row with no request between them show that: whatever the client sends on reading the earlier answers
    comes before its second pong.
    """

    def __init__(self, server, clock):
        self._server, self._clock = server, clock
        self._output, self._input = SimpleQueue(), b""
        self._held = []  # when each response is due, and that response, or None for a hang
        self._pongs = None  # since the last request, while a ping is on its way
        self._last_words, self.has_ended = "", False
        if "dies" in server.script:
            self._end(server.script["dies"])
        elif "banner" in server.script:
            self._output.put(server.script["banner"].encode() + b"\n")

    def write(self, data):
        *lines, self._input = (self._input + data).split(b"\n")
        for message in map(json.loads, lines):
            if self.has_ended:
                raise BrokenPipeError
            if "method" not in message:
                self._take_pong()
            elif "id" in message:
                self._take_request(message)

    def _take_request(self, request):
        try:
            response = self._server.response_to(request)
        except Crash:
            return self._end(LAST_WORDS)
        if response and "sleep" not in response:
            self._output.put(line_of(response))
        else:
            self._held.append(
                (self._clock() + (response.pop("sleep") if response else LONGER_THAN_ANY_TIMEOUT), response)
            )
        if self._pongs is not None:
            self._pongs = -1  # the ping that is on its way is older than this answer
        elif self._held:
            self._ping(0)
        return None

    def _ping(self, pongs):
        self._pongs = pongs
        self._output.put(line_of({"jsonrpc": "2.0", "id": "idle?", "method": "ping"}))

    def _take_pong(self):
        if self._pongs < 1:
            return self._ping(self._pongs + 1)
        self._held.sort(key=lambda held: held[0])
        due, response = self._held.pop(0)
        self._clock.skipped += max(0, due - self._clock())
        self._held, self._pongs = self._held if response else [], None
        self._output.put(line_of(response or {"jsonrpc": "2.0", "method": "notifications/message"}))
        return self._ping(0) if self._held else None

    def _end(self, last_words=""):
        if not self.has_ended:
            self.has_ended, self._last_words = True, last_words
            self._output.put(b"")

    def read(self):
        return self._output.get()

    def close_input(self):
        self._end()

    def wait(self, timeout):
        return 0

    def interrupt(self, signal_number):
        self._end()

    def stop(self):
        self._end()

    def last_words(self):
        return self._last_words


class MemoryLauncher:
    """Starts a script as often as it is asked to, and keeps the calls that those processes got."""

    def __init__(self, script, clock, label="new", target=None):
        self.target, self.label = target or target_of(label), label
        self._script, self._clock = script, clock
        self.peers, self.received = [], []

    def start(self):
        assert all(peer.has_ended for peer in self.peers), "two copies of a server run at once"
        self.peers.append(MemoryPeer(Scripted(self._script, lambda *call: self.received.append(call)), self._clock))
        return self.peers[-1]


def target_of(label):
    """One label is one command, whatever its script."""
    return Target(("scripted", label))


class RecordedClient(Client):
    """Talks to a scripted server, and gives all of the traffic to a Recorder."""

    def __init__(self, script, recorder, name="test-client", revision="2025-06-18"):
        self.identity, self.modern, self.revision = {"name": name, "version": "1"}, script.get("modern"), revision
        self.last_id, self._unread = 0, deque()
        self._server, self._recorder = Scripted(script, lambda *call: None), recorder
        if "banner" in script:
            self._tap("server", script["banner"].encode() + b"\n")

    def __exit__(self, *_):
        self._recorder.flush()
        for writer in self._recorder._writers:  # a proxy leaves this to the end of its process
            writer.close()

    def _tap(self, side, data):
        self._recorder.take(side, data, time.time(), 0, "")

    def send(self, message):
        self._tap("client", line_of(message))
        if response := self._server.response_to(message):
            self._tap("server", line_of(response))
            self._unread.append(response)

    def read(self):
        return self._unread.popleft()


class Bench:
    """A project whose servers run in memory. `sides` has the launchers of the last replay, in order."""

    def __init__(self, root, clock):
        self.project, self.clock, self.sides = Project(root), clock, []
        self.store, self.settings = self.project.store, self.project.settings

    def proxy(self, script, label="old", **client):
        return RecordedClient(script, recorder_for("shop", self.store, target_of(label), reports_drift=True), **client)

    def record(self, script=SHOP, calls=CALLS, label="old", **client):
        with self.proxy(script, label, **client) as session:
            session.open()
            for call in calls:
                session.call(*call)

    def freeze(self):
        freeze(self.store, True, ["shop"], None, MAX_CALLS, Console(yes=True))

    def replay(self, script=SHOP, *, label="new", baseline=None, baseline_label="base", **options):
        """A list of scripts has one for each time that this side is run, and its last one repeats."""
        scripts, self.sides = {baseline_label: baseline, label: script}, []

        @contextmanager
        def launch(target):
            assert all(peer.has_ended for side in self.sides for peer in side.peers), "two sides run at once"
            own = target.command[1]
            turns = scripts[own] if isinstance(scripts[own], list) else [scripts[own]]
            turn = min(sum(side.label == own for side in self.sides), len(turns) - 1)
            self.sides.append(MemoryLauncher(turns[turn], self.clock, own, target))
            yield self.sides[-1]

        options = {"sandbox": False, "probe": bool(options.get("probe"))} | options  # these servers live in memory
        given = Options(store=self.store, baseline=baseline and f"scripted {baseline_label}", **options)
        with patch("upcanary.servers.selection.isolated", lambda target, project: launch(target)):
            summary = replay(["shop"], target_of(label).command, given, Onlooker())
        report = json.loads(render(summary, "json"))
        coverage = report["coverage"]
        assert coverage["inconclusive"] >= 0
        assert coverage["compared"] + coverage["errors_only"] + coverage["stale"] <= coverage["replayed"]
        return Verdict(summary.exit_code, report)

    def replay_with_itself_as_baseline(self, script, **options):
        return self.replay(script, baseline=script, baseline_label="new", **options)

    def replay_stored(self, source, script=SHOP, **options):
        """From the "traces", or from a "suite" alone."""
        if source == "suite":
            self.freeze()
        return self.replay(script, suite_only=source == "suite", **options)

    def received(self, label="new"):
        return [call for side in self.sides if side.label == label for call in side.received]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr("upcanary.wire.in_flight.monotonic", clock := Clock())
    return Bench(tmp_path / "bench", clock)


from_traces_and_from_a_suite = pytest.mark.parametrize("source", ["traces", "suite"])


def levels(verdict):
    return sorted((found["rule"], found["level"]) for found in verdict.findings)


def fingerprints(verdict):
    return [found["fingerprint"] for found in verdict.findings]


def counts(verdict, *names):
    return tuple(verdict.report["coverage"][name] for name in names)
