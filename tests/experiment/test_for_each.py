import subprocess
import sys

# Its own process, since no channel can be opened after an interruption.
INTERRUPTED_WORKER = """
import os, signal, threading, time
from upcanary.experiment.servers import for_each

def job(takes_the_signal):
    if takes_the_signal:
        time.sleep(0.3)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
    time.sleep(600)

try:
    for_each([True, False], job)
except KeyboardInterrupt:
    os._exit(130)
"""


def test_ctrl_c_is_seen_when_the_system_hands_it_to_a_worker_thread():
    assert subprocess.run([sys.executable, "-c", INTERRUPTED_WORKER], timeout=20).returncode == 130
