"""`record` for a remote server, and `guard` for any."""

from upcanary.model.servers import Target
from upcanary.proxy.record.tap import SlowPatterns, TappedPeer, start_tap
from upcanary.proxy.relay import relay
from upcanary.support.errors import UsageError
from upcanary.support.places import find_store
from upcanary.wire.connect import connect


def run_proxy(name: str, store: str | None, target: Target, *, records: bool, guards: bool, port: int | None) -> int:
    if port is not None and (target.command or target.headers):
        raise UsageError("--listen needs --url, and takes no --header: it passes on its client's own credentials.")
    guard, slow = None, SlowPatterns()
    if guards:
        from upcanary.proxy.guard.from_store import Guard

        guard = Guard(name, find_store(store), target, slow)
    peer = connect(target, keep_stderr=False) if port is None else None
    tap = start_tap(name, store, lambda: target, slow, reports_drift=not guards) if records else None
    try:
        if peer is None:
            from upcanary.proxy.http.listen import serve

            return serve(target, port or 0, tap, guard.gate if guard else None)
        # The tap is on the server's side of the gate, so that a trace shows what the server did.
        peer = TappedPeer(peer, tap) if tap else peer
        if guard:
            from upcanary.proxy.guard.gated_peer import GatedPeer

            gate = guard.gate(lists_ahead=True)
            return relay(GatedPeer(peer, gate), gate.answers_are_due)
        return relay(peer, tap.answers_are_due if tap else lambda: False)
    finally:
        if guard:
            guard.close()
        if tap:
            tap.close()
