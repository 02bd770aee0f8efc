"""Sets up a guard from the store. A missing lock entry or a mistake in the policy stops it before the server starts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from upcanary.model.servers import Target
from upcanary.proxy.from_store import lock_check_for, loop_watch_for
from upcanary.proxy.guard.enforcement import Enforcement
from upcanary.proxy.guard.gate import Gate
from upcanary.proxy.guard.policy import Policy
from upcanary.proxy.guard.screening import Screening
from upcanary.proxy.record.tap import SlowPatterns, say
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import TimeLimit
from upcanary.store.lock import approval_of
from upcanary.store.policy_settings import read_policy
from upcanary.store.refusals import append_refusal
from upcanary.store.settings import read_patterns
from upcanary.support.display import one_line
from upcanary.support.json_values import JsonObject

_PATTERN_SECONDS = 0.05  # the gate waits for it


class Guard:
    def __init__(self, name: str, store: Path, target: Target, slow: SlowPatterns) -> None:
        self._name, self._store = name, store
        approval = approval_of(store, name)
        redactor = Redactor(target, read_patterns(store, TimeLimit(_PATTERN_SECONDS, slow.tell)))
        self._lock_check = lock_check_for(name, store, approval, redactor, "What differs is withheld.")
        self._loops, self._aside = loop_watch_for(name, store, redactor), ThreadPoolExecutor(1)
        policy = Policy(read_policy(store, name), target)
        self._enforcement = Enforcement(policy, redactor, self._log_refusal, self._watch_for_loops)

    def gate(self, *, lists_ahead: bool = False) -> Gate:
        return Gate(self._lock_check, Screening(self._enforcement), lists_ahead=lists_ahead)

    def close(self) -> None:
        self._aside.shutdown()

    def _watch_for_loops(self, request: JsonObject) -> None:
        with suppress(RuntimeError):  # it is closed
            self._aside.submit(self._loops.see, request)

    def _log_refusal(self, tool: str, rule: str, call_digest: str) -> None:
        unlogged = ""
        try:
            append_refusal(self._store, self._name, tool, rule, call_digest)
        except OSError as error:
            unlogged = f" It could not be logged: {error}"
        say(one_line(f"{self._name}: a call of {tool} was refused by the rule {rule}.{unlogged}"))
