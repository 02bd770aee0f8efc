"""`prune` beside a recorder and a reader."""

import threading

from harness import CALLS, SHOP, wait_for

from upcanary.store import flock


def test_prune_thins_a_finished_trace_and_leaves_the_one_that_is_being_written(project):
    project.record(calls=CALLS * 2)
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open()
        for _ in range(3):
            client.call(*CALLS[0])
        wait_for(lambda: len(project.recorded_calls()) == 7)
        assert "3 recordings superseded" in project.succeed("prune", "--yes")
        client.call(*CALLS[0])
    assert (len(project.recorded_calls()), client.stderr) == (1 + 4, "")
    assert not any(map(flock.is_being_written, project.traces.glob("*.jsonl")))


def test_readers_share_a_folder_and_prune_waits_for_them(tmp_path):
    entered = threading.Event()

    def prune():
        with flock.holding(tmp_path, exclusive=True):
            entered.set()

    with flock.holding(tmp_path), flock.holding(tmp_path):
        threading.Thread(target=prune).start()
        assert not entered.wait(0.1)
    assert entered.wait(30)
