"""What `freeze` leaves out, and what it shows of a suite that changes."""

import pytest
from harness import CALLS, ORDER, SHOP, text, tool

FILES = {"tools": [tool("read_file"), tool("write_file")], "answers": {"read_file": text("a"), "write_file": text("b")}}


def freeze(project, *options):
    said = project.succeed("freeze", "--name", "shop", "--yes", *options)
    return said, (project.store / "suites/shop.jsonl").read_text().count('"type":"call"')


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"path": "{root}/build/out.txt"}, "git ignores build/out.txt"),
        ({"paths": ["kept.txt", "build/out.txt"]}, "git ignores build/out.txt"),
        ({"uri": "{uri}/gone%20now.txt", "path": "{root}/gone now.txt"}, "gone now.txt is gone"),
        ({"target": "{root}/docs/../gone.txt"}, "gone.txt is gone"),
        ({"path": "{root}/kept.txt"}, ""),
        ({"path": "{root}"}, ""),
        ({"path": "src/in/another/repository.py"}, ""),
        ({"path": "/in/a/container"}, ""),
        ({"pattern": "{root}/**/*.md"}, ""),
        ({"query": "build"}, ""),
    ],
)
def test_a_read_that_cannot_work_in_a_clone_is_left_out(project, arguments, cause):
    project.git("init", "-q")
    (project.root / "build").mkdir()
    for name, content in {".gitignore": "build/\r\n", "build/out.txt": "", "kept.txt": ""}.items():
        (project.root / name).write_text(content)
    places = {"root": project.root, "uri": project.root.as_uri()}
    given = {key: value.format(**places) if isinstance(value, str) else value for key, value in arguments.items()}
    project.record(FILES, [("read_file", given), ("write_file", given)])
    said, calls = freeze(project)
    assert (calls, f"cannot work in a clone: {cause}" in said) == ((1, True) if cause else (2, False))
    assert [freeze(project, *options)[1] for options in (["--include", "read_*"], [])] == [2, 2]


def test_exclude_takes_out_frozen_calls_too_and_refuses_a_misspelling(project):
    project.record(FILES, [("read_file", {"id": 1}), ("write_file", {"id": 1})])
    assert freeze(project)[1] == 2
    said, calls = freeze(project, "--exclude", "read_*")
    assert (calls, "read_file: 1 call left out by --exclude" in said) == (1, True)
    done = project.run("freeze", "--name", "shop", "--yes", "--exclude", "read_fiel")
    assert (done.returncode, "Did you mean 'read_file'" in done.stderr) == (2, True)


def test_an_exclusion_holds_for_later_freezes_until_it_is_included(project):
    project.record(FILES, [("read_file", {"id": 1}), ("write_file", {"id": 1})])
    assert freeze(project, "--exclude", "read_*")[1] == 1
    said, calls = freeze(project)
    assert (calls, "is up to date" in said, "give --include 'read_*'" in said) == (1, True, True)
    assert [freeze(project, *options)[1] for options in (["--include", "read_*"], [])] == [2, 2]


def test_the_preview_points_at_personal_data(project):
    project.record(FILES, [("read_file", {"id": "ann@client.test"}), ("read_file", {"id": 1})])
    flagged = [line for line in freeze(project)[0].splitlines() if "PERSONAL DATA" in line]
    assert flagged == ['+ read_file {"id":"ann@client.test"}  (PERSONAL DATA?)']


def test_a_new_freeze_shows_the_shapes_that_it_changes(project):
    project.record()
    assert "shape of" not in freeze(project)[0]
    project.record(SHOP | {"answers": {"get_order": text({"id": ORDER["id"], "total": "9.50"})}}, CALLS, "new")
    changes = [line.rpartition(".")[2] for line in freeze(project)[0].splitlines() if "shape of get_order" in line]
    assert changes == ["lines: array → absent", "total: number → string"]
