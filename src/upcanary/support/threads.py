"""Runs jobs side by side."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from upcanary.support.errors import Problem

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_JOBS_AT_ONCE = 20
_STOPPING_SECONDS = 5
_LOOK_SECONDS = 0.1  # a wait with no end would not let Ctrl-C through


def for_each(
    items: Sequence[_Item], job: Callable[[_Item], _Result], stop: threading.Event, at_once: int = _JOBS_AT_ONCE
) -> list[_Result]:
    """Runs the jobs side by side. On Ctrl-C or an error it sets `stop`, and gives them time to end their servers.

    A job's Problem stops nothing, since the caller may go on. It is raised once all have ended.
    """
    if len(items) <= 1:
        return [job(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(at_once)
    futures = []
    try:
        futures += [pool.submit(job, item) for item in items]
        for future in futures:
            while not future.done():
                wait([future], _LOOK_SECONDS)
            with suppress(Problem):
                future.result()
    except BaseException:
        stop.set()
        wait([future for future in futures if not future.cancel()], _STOPPING_SECONDS)
        raise
    finally:
        pool.shutdown(wait=False)
    return [future.result() for future in futures]
