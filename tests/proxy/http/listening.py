"""Runs the reverse proxy and prints what its tap gets: `listening.py URL [APPROVED_CONTRACT_AS_JSON]`."""

import json
import sys

from upcanary.model.servers import Approval, Contract, Opening, Target
from upcanary.proxy.guard.enforcement import Enforcement
from upcanary.proxy.guard.gate import Gate
from upcanary.proxy.guard.lock_check import LockCheck
from upcanary.proxy.guard.policy import Policy
from upcanary.proxy.guard.screening import Screening
from upcanary.proxy.http.listen import serve
from upcanary.redaction.redactor import Redactor
from upcanary.store.policy_settings import PolicySettings


class PrintingTap:
    def feed(self, side, data, exchange, session):
        assert data.index(b"\n") == len(data) - 1
        print(json.dumps([side, json.loads(data), exchange, session]), flush=True)


def gates(approval):
    lock_check = LockCheck("shop", approval, Redactor(Target()), lambda drift: None)
    shared = Enforcement(Policy(PolicySettings(), Target()), Redactor(Target()), lambda *_: None, lambda _: None)
    return lambda lists_ahead=False: Gate(lock_check, Screening(shared), lists_ahead=lists_ahead)


if __name__ == "__main__":
    target = Target(url=sys.argv[1])
    approvals = [Approval("", Opening("2025-11-25", {}, {}), Contract(**json.loads(each))) for each in sys.argv[2:]]
    sys.exit(serve(target, 0, PrintingTap(), gates(*approvals) if approvals else None))
