"""Keeps the tests quick: one SDK server of each kind for a whole run, and independent waits side by side."""

import atexit
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from servers.sdk_server import running


@cache
def shared_url(*arguments, **options):
    server = running(*arguments, **options)
    url = server.__enter__()
    atexit.register(server.__exit__, None, None, None)
    return url


def side_by_side(job, cases):
    """Calls `job` with each tuple of arguments, all at once. A failure names its case."""
    with ThreadPoolExecutor(len(cases)) as pool:
        futures = [pool.submit(job, *case) for case in cases]
    for case, future in zip(cases, futures, strict=True):
        if error := future.exception():
            error.add_note(f"in the case {case!r}")
            raise error
