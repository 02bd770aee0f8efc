"""`prune --max-size` and `--older-than`, and the hint of `status`."""

import json
import re
import time

import pytest
from harness import SHOP, text, wait_for

from upcanary.commands import status
from upcanary.store import layout
from upcanary.support.console import Console

WORDY = SHOP | {"answers": {"get_order": text({"note": "tea " * 500})}}


def record(project, days_ago, script=WORDY, server="shop"):
    """One run, with a call for each age. The call's id is that age."""
    folder = layout.traces_folder(project.store, server)
    before = set(folder.glob("*.jsonl"))
    project.record(script, [("get_order", {"id": days}) for days in days_ago], server=server)
    [path] = set(folder.glob("*.jsonl")) - before
    lines = list(map(json.loads, path.read_bytes().splitlines()))
    for line in (line for line in lines if "at" in line):
        line["at"] = time.time() - 86400 * (line["params"]["arguments"]["id"] if "params" in line else days_ago[0])
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def ages(project):
    return sorted(call["params"]["arguments"]["id"] for call in project.recorded_calls())


def test_old_calls_go_only_after_a_yes_and_the_rest_replays(project):
    for run in ([90, 80], [70, 60], [40, 20], [10]):
        record(project, run)
    asked = project.run("prune", "--older-than", "30d")
    assert (asked.returncode, "5 recordings from before" in asked.stdout, len(ages(project))) == (2, True, 7)
    assert "WARNING" not in project.succeed("prune", "--older-than", "30d", "--yes")
    assert (ages(project), len(list(project.traces.glob("*.jsonl")))) == ([10, 20], 3)
    verdict = project.replay(WORDY)
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"]) == (0, 2)
    assert "nothing to drop" in project.succeed("prune", "--older-than", "30d")


def test_the_preview_counts_the_evidence_that_goes(project):
    record(project, [90, 10])
    project.replay(WORDY)
    said = project.succeed("prune", "--older-than", "30d", "--yes")
    assert "the answers of the last check" in said
    assert re.findall(r"leaves about (.*) of", said) == re.findall(r"became (.*)\.", said) != []


def test_an_old_release_goes_whole_and_the_one_in_use_is_warned_of(project):
    record(project, [90], WORDY | {"version": "0.9"})
    record(project, [60])
    said = project.succeed("prune", "--older-than", "2w", "--yes")
    assert "with 1 call" in said and "the release in use, 1.0, loses its last recorded calls" in said
    assert (ages(project), project.succeed("status").count("  release")) == ([], 1)


@pytest.mark.parametrize("kilobytes", [9, 14, 20])
def test_the_oldest_of_all_servers_go_until_they_fit_and_no_more(project, kilobytes):
    record(project, [12, 10, 8])
    record(project, [6, 4, 2])
    record(project, [11, 9, 7, 5, 3, 1], server="desk")
    project.succeed("prune", "--max-size", f"{kilobytes} kB", "--yes")
    lines = [json.loads(line) for path in project.store.glob("traces/*/*.jsonl") for line in path.open()]
    left = sorted(line["params"]["arguments"]["id"] for line in lines if line["type"] == "call")
    assert left == list(range(1, len(left) + 1))
    assert kilobytes * 1000 - 3000 < layout.disk_use(project.store / "traces") <= kilobytes * 1000


def test_superseded_recordings_go_before_any_that_a_replay_would_use(project):
    record(project, [9, *[1] * 8])
    project.succeed("prune", "--max-size", "8kB", "--yes")
    assert ages(project) == [1, 9]


def test_a_trace_that_is_being_written_stays_and_is_said_to(project):
    record(project, [9])
    with project.proxy(project.server(WORDY, "old")) as client:
        client.open().call("get_order", {"id": 1})
        wait_for(lambda: ages(project) == [1, 9])
        said = project.succeed("prune", "--max-size", "1kB", "--yes")
        client.call("get_order", {"id": 2})
    assert (ages(project), "over --max-size" in said, "Left whole: 1 trace file" in said) == ([1, 2], True, True)


def test_a_torn_trace_stays_whole_until_all_of_it_is_too_old(project):
    path = record(project, [50, 20, 19])
    path.write_bytes(torn := path.read_bytes()[:-30])
    project.succeed("prune", "--older-than", "30d", "--yes")
    assert path.read_bytes() == torn
    assert "damaged lines of 1 trace file" in project.succeed("prune", "--older-than", "10d", "--yes")
    assert b"tea" not in path.read_bytes()


def test_receipts_still_verify_and_match_what_is_left(project):
    record(project, [50, 20])
    project.succeed("receipts", "sign", "--name", "shop")
    project.succeed("prune", "--older-than", "30d", "--yes")
    assert "1 of 2 receipts match" in project.succeed("receipts", "verify", "--name", "shop", "--match")


def test_a_size_without_a_unit_changes_nothing(project):
    record(project, [1, 1])
    done = project.run("prune", "--max-size", "500", "--yes")
    assert (done.returncode, "such as 500MB" in done.stderr, ages(project)) == (2, True, [1, 1])


def test_status_gives_the_command_for_a_large_store(project, monkeypatch, capsys):
    record(project, range(9, 0, -1))
    assert "grown large" not in project.succeed("status")
    monkeypatch.setattr(status, "LARGE_BYTES", 20_000)
    monkeypatch.chdir(project.root)
    status.status(None, [], None, Console())
    command = capsys.readouterr().out.partition("To drop the oldest calls: upcanary ")[2]
    project.succeed(*command.split(), "--yes")
    assert 0 < len(ages(project)) < 5
