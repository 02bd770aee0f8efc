import json
import random
import shutil
from pathlib import Path

import pytest
from harness import CALLS, SHOP, Project, failure, text

from upcanary.store.lock import read_lock
from upcanary.store.recordings import open_recordings
from upcanary.support.errors import Problem

BROKEN = SHOP | {"answers": {"get_order": text({})}}


def trace(project):
    [path] = project.traces.glob("*.jsonl")
    return path


def test_a_torn_last_line_is_named_and_the_rest_used(project):
    project.record()
    torn = trace(project).read_bytes()[:-30]
    trace(project).write_bytes(torn)
    verdict = project.replay()
    assert (verdict.exit_code, verdict.report["coverage"]["replayed"]) == (0, 1)
    assert f"{trace(project).name}: line 7 is torn" in verdict.report["remarks"][0]
    project.succeed("prune", "--yes")
    assert trace(project).read_bytes() == torn


def test_a_trace_from_a_newer_format_is_refused_and_kept(project):
    project.record(calls=CALLS * 2)
    newer = trace(project).read_bytes().replace(b'"format":1', b'"format":2')
    trace(project).write_bytes(newer)
    verdict = project.replay()
    assert (verdict.exit_code, "Upgrade upcanary" in verdict.report["problem"]) == (2, True)
    assert (project.run("prune", "--yes").returncode, trace(project).read_bytes()) == (2, newer)


def test_a_trace_that_an_editor_has_saved(project):
    project.record()
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in trace(project).read_text().splitlines()]
    trace(project).write_text("\n\n".join(lines), "utf-8-sig", newline="\r\n")
    verdict = project.replay(BROKEN, "--no-baseline")
    remarks = [remark for remark in verdict.report["remarks"][1:] if "was protected" not in remark]
    assert (verdict.report["coverage"]["replayed"], verdict.exit_code, remarks) == (2, 1, [])


def test_prune_drops_only_what_replay_would_not_use(project):
    failing = SHOP | {"answers": SHOP["answers"] | {'get_order {"id": 1}': failure("gone")}}
    for script, calls in [(SHOP, CALLS * 3), (SHOP, []), (SHOP, CALLS), (failing, CALLS[:1] * 2), (SHOP, [])]:
        project.record(script, calls)
    project.record(SHOP | {"version": "2.0"})
    before = project.replay(failing, "--release", "1.0")
    assert project.run("prune").returncode == 2
    shown = project.succeed("prune", "--yes")
    assert "7 recordings superseded" in shown and "1 trace file" in shown
    after = project.replay(failing, "--release", "1.0")
    assert (after.findings, after.report["release"]) == (before.findings, before.report["release"])
    assert after.only("call-now-fails")["level"] == "warning"
    assert "nothing to drop" in project.succeed("prune")


def test_old_releases_go_only_when_asked(project):
    for version in "1234":
        project.record(SHOP | {"version": version})
    project.succeed("freeze", "--name", "shop", "--release", "1", "--yes")
    project.succeed("prune", "--keep-releases", "2", "--yes")
    assert [line.split()[2] for line in project.succeed("status").splitlines() if "  release" in line] == [
        "4,",
        "3,",
        "1,",
    ]


def test_a_name_is_never_a_path(project):
    project.record(server="../io.example/shop")
    assert [path.parent.parent for path in project.root.rglob("*.jsonl")] == [project.store / "traces"]
    assert "../io.example/shop" in project.succeed("status")


def test_the_store_is_found_above_the_working_directory_or_in_the_users_data(project, tmp_path):
    below = Project(project.root / "src")
    below.store.rmdir()
    below.record()
    assert len(project.recorded_calls()) == 2
    elsewhere = Project(tmp_path / "elsewhere")
    elsewhere.store.rmdir()
    elsewhere.record()
    assert (len(list(Path.home().rglob("traces/shop/*.jsonl"))), elsewhere.replay().exit_code) == (1, 0)


def test_files_of_format_1_open_whole(project):
    shutil.copytree(Path(__file__).parent / "format1", project.store, dirs_exist_ok=True)
    for options in (["--suite-only"], ["--release", "1.0"]):
        verdict = project.replay(BROKEN, *options)
        assert (verdict.report["coverage"]["distinct"], len(verdict.failing)) == (2, 1)
        assert [found["path"] for found in verdict.findings if found["accepted"]] == ["content[0].text.total"]
    assert project.diff().exit_code == 0


def mutated(value, rng):
    """The same JSON with one part replaced or dropped."""
    if not isinstance(value, (dict, list)) or not value or rng.random() < 0.15:
        return rng.choice([None, 7, -1, 1e300, "x", "", [], {}, True, [[]], {"": 1}])
    copy, key = type(value)(value), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = mutated(value[key], rng)
    if rng.random() < 0.15:
        del copy[key]
    return copy


@pytest.mark.parametrize("pattern", ["traces/shop/*.jsonl", "suites/*.jsonl", "lock.json"])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(project, pattern):
    shutil.copytree(Path(__file__).parent / "format1", project.store, dirs_exist_ok=True)
    [path] = project.store.glob(pattern)
    whole = path.read_text()
    documents = [json.loads(part) for part in (whole.splitlines() if path.suffix == ".jsonl" else [whole])]
    rng, refused = random.Random(pattern), 0
    for _ in range(600):
        chosen = rng.randrange(len(documents))
        path.write_text(
            "".join(json.dumps(mutated(d, rng) if n == chosen else d) + "\n" for n, d in enumerate(documents))
        )
        try:
            read_lock(project.store)
            with open_recordings(project.store, "shop") as recordings:
                for corpus in (recordings.current(), recordings.corpus(recordings.releases)):
                    assert all(isinstance(each.read().call.arguments, dict) for each in corpus.calls)
        except Problem:
            refused += 1
    assert 0 < refused < 600
