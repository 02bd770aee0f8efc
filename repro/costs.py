"""Measures one run of a command, through a small parent, since a process inherits its parent's peak memory."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

PARENT = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=figures)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float  # with those of its servers and workers
    megabytes: float  # of the largest process
    output: str = ""


@contextmanager
def measuring(*command):
    """The command to run in its place, and a function that gives the cost afterwards."""
    with tempfile.NamedTemporaryFile("r") as figures:
        measured = [sys.executable, "-S", "-c", PARENT, figures.name, *map(str, command)]
        yield measured, lambda: Cost(*map(float, figures.read().split()))


def cost_of(*command, exit_code=0, cwd=None):
    with measuring(*command) as (measured, cost):
        done = subprocess.run(measured, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=cwd)
        assert done.returncode == exit_code, (command, done.stdout[-2000:], done.stderr[-2000:])
        return cost()._replace(output=done.stdout)
