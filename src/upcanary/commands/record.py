"""`record`. A stdio server is started before anything that recording needs is imported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from upcanary.proxy.record.tap import SlowPatterns, TappedPeer, start_tap
from upcanary.proxy.relay import relay
from upcanary.wire.process import Process

TYPE_CHECKING = False  # importing `typing` would delay the server's start
if TYPE_CHECKING:
    from upcanary.model.servers import Target


def record_command(name: str, store: str | None, command: Sequence[str], env: Mapping[str, str]) -> int:
    def target() -> Target:
        from upcanary.model.servers import Target

        return Target(tuple(command), env=env)

    process = Process(command, env)
    tap = start_tap(name, store, target, SlowPatterns())
    try:
        return relay(TappedPeer(process, tap), tap.answers_are_due)
    finally:
        tap.close()
