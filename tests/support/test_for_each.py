import signal
import sys
import threading

import pytest
from harness import SHOP
from systems import needs_signals

from upcanary.launch.launcher import PlainLauncher
from upcanary.model.servers import Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe
from upcanary.support.threads import for_each


@needs_signals
def test_ctrl_c_is_seen_when_the_system_hands_it_to_a_worker_thread():
    stop, stopped = threading.Event(), []

    def job(takes_the_signal):
        if takes_the_signal:
            threading.Event().wait(0.2)
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        stopped.append(stop.wait(30))

    with pytest.raises(KeyboardInterrupt):
        for_each([True, False], job, stop)
    assert stopped == [True, True]


def test_a_job_that_raises_stops_its_neighbours_and_no_later_run(project):
    stop = threading.Event()
    silent = PlainLauncher(Target((sys.executable, "-S", "-c", "import time; time.sleep(600)")))

    def job(raises):
        return 1 / 0 if raises else observe(silent, [], Procedure(stop=stop))

    with pytest.raises(ZeroDivisionError):
        for_each([True, False], job, stop)
    shop = PlainLauncher(Target(tuple(project.server(SHOP, "new"))))
    assert list(observe(shop, []).contract.named("tools")) == ["get_order"]
