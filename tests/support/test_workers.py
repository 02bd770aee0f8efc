import os

import pytest

from upcanary.support import workers


def with_process(jobs):
    return [(1 / job, os.getpid()) for job in jobs]


@pytest.fixture(autouse=True)
def three_processors(monkeypatch):
    monkeypatch.setattr(workers, "_processors", lambda: 3)


@pytest.mark.parametrize(("cost", "processes"), [(0.1, 1), (10, 3)])
def test_only_much_work_is_spread_and_its_results_keep_their_order(cost, processes):
    results, ids = zip(*workers.spread(with_process, range(1, 10), [cost] * 9), strict=True)
    assert (list(results), len(set(ids))) == ([1 / job for job in range(1, 10)], processes)


def test_an_error_in_a_worker_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        workers.spread(with_process, [2, 1, 0], [10] * 3)
