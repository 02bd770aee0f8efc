"""Runs the reverse proxy and prints what its tap gets: `listening.py URL [APPROVED_CONTRACT_AS_JSON]`."""

import json
import sys

from upcanary.model.servers import Approval, Contract, Opening, Target
from upcanary.proxy.guard.gate import Gate
from upcanary.proxy.guard.lock_check import LockCheck
from upcanary.proxy.http.listen import serve
from upcanary.redaction.redactor import Redactor


class PrintingTap:
    def feed(self, side, data, exchange, session):
        assert data.index(b"\n") == len(data) - 1
        print(json.dumps([side, json.loads(data), exchange, session]), flush=True)


def gates(target, contract):
    approval = Approval("", Opening("2025-11-25", {}, {}), Contract(**json.loads(contract)))
    lock_check = LockCheck("shop", approval, Redactor(target), lambda drift: None)
    return lambda: Gate(lock_check, lists_ahead=False)


if __name__ == "__main__":
    target = Target(url=sys.argv[1])
    sys.exit(serve(target, 0, PrintingTap(), gates(target, sys.argv[2]) if sys.argv[2:] else None))
