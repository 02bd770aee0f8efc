"""Without a baseline, a read may differ because of the user's own recorded writes."""

import json

import pytest
from harness import failure, structured, text, tool
from in_process import counts, from_traces_and_from_a_suite

NOTE = {"name": "plan", "body": "Buy tea.", "size": 8, "links": [{"to": "list", "weight": 1}]}
READ, OTHER_READ = ("get_note", {"name": "plan"}), ("get_note", {"name": "diary"})
MOVE, UNRELATED = ("move_note", {"source": "plan", "target": "done"}), ("move_note", {"source": "x1", "target": "x2"})
MISSING = failure("Note plan not found")
TRACEBACK = failure("Traceback (most recent call last):\n  File \"notes.py\", line 3, in get\nKeyError: 'body'")
ANY = {"name": {"type": "string"}}


def without(key):
    return {name: value for name, value in NOTE.items() if name != key}


def notes(answer, write=MOVE, written=None, **definition):
    """The note `plan` gets this answer, and the diary always the same words."""
    answers = {"get_note": answer, f"get_note {json.dumps(OTHER_READ[1])}": text("Dear diary")}
    tools = [tool("get_note", ANY, **definition), tool(write[0], ANY)]
    return {"tools": tools, "answers": answers | {write[0]: written or text("Done")}}


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("write", "written", "was", "now"),
    [
        pytest.param(MOVE, "Done", NOTE, MISSING, id="moved"),
        pytest.param(("clear_notes", {}), "Done", NOTE, MISSING, id="a write with no arguments"),
        pytest.param(("create_note", {"title": "A"}), {"id": "plan"}, NOTE, MISSING, id="a handle that it made"),
        pytest.param(("delete_notes", {"names": ["plan", "old"]}), "Done", NOTE, MISSING, id="one of a list"),
        pytest.param(("edit_note", {"name": "plan"}), "Done", NOTE, text(without("body")), id="a field cleared"),
        pytest.param(
            ("update_note", {"name": "plan", "properties": {"due": "May"}}),
            "Done",
            NOTE | {"due": 5},
            text(NOTE | {"due": "May"}),
            id="a key of the user's",
        ),
    ],
)
def test_a_write_explains(bench, source, write, written, was, now):
    bench.record(notes(text(was), write, text(written)), [READ, OTHER_READ, write])
    verdict = bench.replay_stored(source, notes(now, write))
    found = verdict.only("changed-by-own-write")
    assert (verdict.exit_code, found["level"], write[0] in found["message"]) == (0, "warning", True)
    assert counts(verdict, "replayed", "compared", "errors_only") == (2, 0, 1)


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("now", "rule"),
    [
        pytest.param(TRACEBACK, "call-now-fails", id="an exception"),
        pytest.param(failure("KeyError: 'plan'"), "call-now-fails", id="an exception on the argument"),
        pytest.param(failure("Invalid arguments: unknown parameter name"), "call-now-fails", id="a refused parameter"),
        pytest.param(
            failure("TypeError: Cannot read properties of undefined (reading 'plan')"),
            "call-now-fails",
            id="a type error",
        ),
        pytest.param("crash", "call-crashes", id="a crash"),
        pytest.param("hang", "call-hangs", id="a hang"),
        pytest.param(text(without("body") | {"content": "Buy tea."}), "response-field-lost", id="a rename"),
        pytest.param(text(NOTE | {"size": "8"}), "response-field-retyped", id="a type"),
        pytest.param(text(repr(NOTE)), "json-became-prose", id="a format"),
        pytest.param(text("The plan is to buy tea."), "json-became-prose", id="prose"),
        pytest.param(text(NOTE | {"links": [{"to": "list"}]}), "response-field-lost", id="a field of every row"),
        pytest.param(
            text(without("body") | {"size": "8"}), "response-field-retyped", id="a type beside a cleared field"
        ),
    ],
)
def test_a_write_never_explains(bench, source, now, rule):
    bench.record(notes(text(NOTE)), [READ, OTHER_READ, MOVE])
    verdict = bench.replay_stored(source, notes(now))
    assert ((rule, "get_note") in verdict.failing, "changed-by-own-write" in verdict.rules) == (True, False)


@from_traces_and_from_a_suite
def test_a_write_never_explains_a_schema_violation(bench, source):
    schema = {"type": "object", "required": ["body"]}
    bench.record(notes(structured(NOTE), outputSchema=schema), [READ, MOVE])
    verdict = bench.replay_stored(source, notes(structured(without("body")), outputSchema=schema))
    assert ("output-schema-violated", "get_note") in verdict.failing


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("write", "written"),
    [pytest.param(UNRELATED, text("Done"), id="unrelated"), pytest.param(MOVE, failure("No"), id="failed")],
)
def test_a_write_that_cannot_have_touched_it_explains_nothing(bench, source, write, written):
    bench.record(notes(text(NOTE), write, written), [READ, OTHER_READ, write])
    assert bench.replay_stored(source, notes(MISSING)).failing == {("call-now-fails", "get_note")}


def test_a_write_that_is_replayed_explains_nothing(bench):
    write = ("create_note", {"name": "plan"})
    bench.record(notes(text(NOTE), write), [write, READ])
    assert bench.replay(notes(MISSING, write)).exit_code == 0
    assert bench.replay(notes(MISSING, write), all_calls=True).failing == {("call-now-fails", "get_note")}


@from_traces_and_from_a_suite
@pytest.mark.parametrize(
    ("read", "write", "exit_code"),
    [
        ({"repo": "shop", "path": "README.md"}, {"repo": "shop", "title": "Tea"}, 1),
        ({"path": "/srv/notes/a.txt"}, {"path": "/srv/notes/b.txt"}, 1),
        ({"path": "/srv/notes/a.txt"}, {"path": "/srv/other/a.txt"}, 1),
        ({"path": "/srv/notes/a.txt"}, {"path": "/srv/notes/"}, 0),
        ({"path": "/srv/notes/a.txt"}, {"path": "notes/a.txt"}, 0),
        ({"repo": "shop", "path": "README.md"}, {"repo": "shop", "path": "README.md"}, 0),
    ],
)
def test_a_write_must_name_the_thing_and_not_only_its_surroundings(bench, source, read, write, exit_code):
    script = {
        "tools": [tool("get_file"), tool("edit_file")],
        "answers": {"get_file": text("Tea"), "edit_file": text("")},
    }
    bench.record(script, [("get_file", read), ("edit_file", write)])
    gone = {"answers": {"get_file": failure(f"ENOENT: no such file or directory, open '{read['path']}'")}}
    assert bench.replay_stored(source, script | gone).exit_code == exit_code
