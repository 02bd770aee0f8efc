"""Spreads pure work over the processors.

`multiprocessing` would fork a process that has threads, or else run the main script of whoever uses the API again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import accumulate
from tempfile import TemporaryFile
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_MOST_PROCESSES = 8
_WORKER = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
work, jobs = pickle.load(sys.stdin.buffer)
pickle.dump(work(jobs), sys.stdout.buffer)
"""


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(work: object, jobs: object, stack: ExitStack) -> "subprocess.Popen[bytes] | None":
    with suppress(OSError), TemporaryFile() as orders:  # a pipe would make this process wait for the worker's start
        pickle.dump(sys.path, orders)
        pickle.dump((work, jobs), orders)
        orders.seek(0)
        command = [sys.executable or "", "-I", "-c", _WORKER]
        worker = subprocess.Popen(command, stdin=orders, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        stack.enter_context(worker)
        stack.callback(worker.kill)
        return worker
    return None


def spread(
    work: Callable[[Sequence[_Job]], list[_Result]], jobs: Sequence[_Job], costs: Sequence[float]
) -> list[_Result]:
    """The same as `work(jobs)`, which gives a result for each job. A cost of 1 is that of starting a process.

    The share of a worker that fails is done here, so that an error is raised as it would be without workers.
    """
    total = sum(costs)
    processes = min(_processors(), _MOST_PROCESSES, len(jobs), int(total / 2))
    if processes < 2:
        return work(jobs)
    shares: list[list[_Job]] = [[] for _ in range(processes)]
    each = (total - 1) / processes  # this process has a head start
    for job, cost, done in zip(jobs, costs, accumulate(costs), strict=True):
        shares[min(max(int((done - cost / 2 - 1) / each), 0), processes - 1)].append(job)
    with ExitStack() as stack:
        workers = [(share, _start(work, share, stack)) for share in shares[1:] if share]
        results = work(shares[0])
        for share, worker in workers:
            output = worker.communicate()[0] if worker else b""
            try:
                results += pickle.loads(output)
            except (pickle.UnpicklingError, EOFError):
                results += work(share)
    return results
