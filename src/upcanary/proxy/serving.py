"""`record` for a remote server, and `guard` for any."""

from upcanary.model.servers import Target
from upcanary.proxy.from_store import lock_check_for
from upcanary.proxy.guard.gate import Gate
from upcanary.proxy.guard.gated_peer import GatedPeer
from upcanary.proxy.guard.lock_check import LockCheck
from upcanary.proxy.record.tap import TappedPeer, start_tap
from upcanary.proxy.relay import relay
from upcanary.redaction.redactor import Redactor
from upcanary.store.lock import approval_of
from upcanary.store.settings import read_patterns
from upcanary.support.errors import UsageError
from upcanary.support.places import find_store
from upcanary.wire.connect import connect


def _guarding_lock_check(name: str, given_store: str | None, target: Target) -> LockCheck:
    store = find_store(given_store)
    return lock_check_for(
        name, store, approval_of(store, name), Redactor(target, read_patterns(store)), "What differs is withheld."
    )


def run_proxy(name: str, store: str | None, target: Target, *, records: bool, guards: bool, port: int | None) -> int:
    if port is not None and (target.command or target.headers):
        raise UsageError("--listen needs --url, and takes no --header: it passes on its client's own credentials.")
    lock_check = _guarding_lock_check(name, store, target) if guards else None
    peer = connect(target, keep_stderr=False) if port is None else None
    tap = start_tap(name, store, lambda: target, reports_drift=not guards) if records else None
    try:
        if peer is None:
            from upcanary.proxy.http.listen import serve

            return serve(target, port or 0, tap, (lambda: Gate(lock_check, lists_ahead=False)) if lock_check else None)
        # The tap is on the server's side of the gate, so that a trace shows what the server did.
        peer = TappedPeer(peer, tap) if tap else peer
        if lock_check:
            gate = Gate(lock_check)
            return relay(GatedPeer(peer, gate), gate.answers_are_due)
        return relay(peer, tap.answers_are_due if tap else lambda: False)
    finally:
        if tap:
            tap.close()
