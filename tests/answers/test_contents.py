import json
import random

import pytest

from upcanary.answers.contents import data_of, tokens_of, values_of
from upcanary.answers.cuts import cut_short
from upcanary.answers.emptiness import is_empty, went_empty

CALL = {"arguments": {"q": "tea"}}

# The examples are model-labelled, and written in the manner of public servers.
EMPTY = [
    *["", " \n", "[]", "{}", "null", "None", "()", '""', "[[]]", "```json\n[]\n```", "(empty)", "(no output)"],
    '{"items": [], "total": 0}',
    '{"entities": [], "relations": []}',
    '{"success": true, "data": {"rows": []}, "page": 1, "page_size": 50}',
    '{"results": [], "took_ms": 12, "has_more": false, "next_cursor": null}',
    '{"object": "list", "results": [], "request_id": "a1"}',
    '{"total_count": 0, "incomplete_results": false, "items": []}',
    '{"columns": ["id", "name"], "rows": []}',
    '{"result": "No matches found"}',
    '{"message": "No records found", "data": null}',
    '{"result": "[]"}',
    "{'rows': [], 'count': 0}",
    "| id | name |\n|---|---|",
    "+----+------+\n| id | name |\n+----+------+\n+----+------+",
    " id | name\n----+------\n(0 rows)",
    "Results:\n[]",
    "## Open tickets\n\n",
    "Tables in shop:",
    "# Search results\n\nNo results.",
    "items: []\ntotal: 0",
    "No matches found",
    "No matches found.",
    "0 results",
    "Found 0 files",
    "Found 0 results for 'tea':",
    "Nothing to show",
    "Nothing found",
    "No entities found for query 'x'",
    "No results found for your search. Try different keywords.",
    "🔍 No documents match your query",
    "No resources found in default namespace.",
    "There are no open pull requests.",
    "You have no upcoming events",
    "The query returned no rows",
    "Query executed successfully. No rows returned.",
    "Your search did not match any documents",
    "I couldn't find any notes about tea",
    "Directory is empty",
    "Empty set (0.00 sec)",
    "No data available",
    "No active sessions",
]
FILLED = [
    *["0", "false", "OK", "No", "no", "[0]", "[false]", "hello", "Nobody", "0.0", "0 °C", "10 results"],
    '{"count": 0}',
    '{"exists": false}',
    '{"success": true}',
    '{"status": "ok"}',
    '{"id": 4, "name": "tea", "tags": []}',
    '{"balance": 0, "holds": []}',
    '{"rows": [{"a": null}]}',
    '{"items": [1], "warnings": []}',
    '{"valid": true, "errors": []}',
    "| id |\n|---|\n| 1 |",
    "No Country for Old Men (2007)",
    "No. 5 Main Street",
    "Nothing Else Matters",
    "No smoking is allowed in the building.",
    "No exact matches found. Similar:\n- tea\n- teak",
    "Found 3 files, 0 errors",
    "a.py: 0 matches\nb.py: 2 matches",
    "On branch main\nnothing to commit, working tree clean",
    "Note: no results are cached for more than a day",
    "# Plan\n\nBuy tea.",
    "Errors: []\nRows: 4",
]


def rows(n, **more):
    return [{"id": i, "title": f"Meeting {i}", **more} for i in range(n)]


def lines(n, form="/src/file_{}.py"):
    return "\n".join(form.format(i) for i in range(n))


def table(n):
    return "| id | name |\n|---|---|\n" + lines(n, "| {} | tea |")


PROSE = "The pump must be stopped before the valve is opened, and then drained. " * 60
NAMES = ["ada", "bob", "cyd", "dee", "eli", "fay", "gus", "hal", "ivy", "jon", "kim", "lee"]

EMPTIED = [
    ("/src/app.py\n/src/app_test.py", "No matches found"),
    ("Buy tea", ""),
    (rows(2), []),
    (rows(2), "null"),
    ({"rows": rows(1), "count": 1}, {}),
    ({"query": "tea", "results": rows(2), "took_ms": 3}, {"query": "tea", "results": [], "took_ms": 1}),
    ({"term": "tea", "notes": rows(2), "pageSize": 50}, {"term": "tea", "notes": [], "pageSize": 50}),
    ({"index": "main", "hits": rows(2)}, {"index": "main", "hits": []}),
    ({"engine": "bm25", "notes": rows(2), "total": 2}, {"engine": "bm25", "notes": [], "total": 0}),
    ({"items": rows(2), "total": 2}, {"items": [], "total": 2}),
    ({"items": rows(2), "total": 2}, {"total": 0}),
    ({"entities": rows(2), "relations": []}, {"entities": [], "relations": []}),
    ({"data": {"issues": {"nodes": rows(2)}}}, {"data": {"issues": {"nodes": []}}}),
    ({"columns": ["a"], "rows": [[1]]}, {"columns": ["a"], "rows": []}),
    ({"success": True, "data": {"a": 1}}, {"success": True, "data": None}),
    ({"notes": rows(1), "message": "Found 1 note"}, {"notes": [], "message": "Found 0 notes"}),
    ({"notes": rows(1), "warnings": []}, {"notes": [], "warnings": ["slow"]}),
    ({"errors": rows(3)}, {"errors": []}),
    ("[{'a': 1}]", "[]"),
    (table(2), table(0)),
    ("id,name\n1,tea\n2,rice", "id,name"),
    ("NAME   READY\nweb    1/1", "NAME   READY"),
    ("Results for 'tea':\n- green\n- black", "Results for 'tea':"),
    ("Commit history:\nCommit: 1a\nAuthor: A", "Commit history:\n"),
    ("Found 1 note about tea.\n\nBuy more tea.", "Found 0 notes about tea."),
    ("Search: tea\n\n1. green\n2. black", "Search: tea\n\nNo results.\n\nTry a broader term."),
    ("Tables: a, b", "Tables: "),
    ("Notes about tea\n- green\n- black", "Notes about tea"),
]
NOT_EMPTIED = [
    ([], []),
    ([], "No matches found"),
    ("No matches found", ""),
    ("The search came back with no luck", "No results"),
    ({"query": "tea", "results": []}, {"results": []}),
    ({"index": "main", "hits": []}, []),
    ("3", "0"),
    ("true", "false"),
    ("Done", "OK"),
    ({"count": 5}, {"count": 0}),
    ({"rows": rows(2), "warnings": ["slow"]}, {"rows": rows(2), "warnings": []}),
    ({"success": True, "warnings": ["old"]}, {"success": True, "warnings": []}),
    ({"value": 7, "warnings": ["old"]}, {"value": 7, "warnings": []}),
    ({"id": 4, "name": "a", "tags": ["x"]}, {"id": 4, "name": "a", "tags": []}),
    ({"text": "hello", "links": ["x"]}, {"text": "hello", "links": []}),
    ({"message": "hello", "files": ["x"]}, {"message": "hello", "files": []}),
    ({"entities": rows(2), "relations": rows(1)}, {"entities": rows(2), "relations": []}),
    ({"results": rows(2)}, {"results": [], "by_id": {"0": "Meeting 0"}}),
    ({"answer": "It is made of leaves.", "results": rows(1)}, {"answer": "It is made of leaves.", "results": []}),
    ({"status": "running", "logs": ["a"]}, {"status": "running", "pid": 4, "logs": []}),
    ({"time": "10:00", "zone": "UTC"}, {"time": "10:00", "zone": None}),
    (rows(2), {"items": rows(2)}),
    (rows(2), table(2)),
    ("a\nb", "a"),
    ("Warnings: 1\nRows: 4", "No warnings\nRows: 4"),
]
CUT = [
    (rows(30), rows(20), (30, 20)),
    (rows(8), rows(3), (8, 3)),
    (rows(8), rows(1), (8, 1)),
    (rows(21), rows(20), (21, 20)),
    (rows(30), rows(30)[10:], (30, 20)),
    (NAMES, NAMES[:5], (12, 5)),
    (rows(30), rows(20, url="u"), (30, 20)),
    (rows(30, body="read more"), rows(20, body="read more"), (30, 20)),
    ({"events": rows(30), "count": 30}, {"events": rows(20), "count": 20}, (30, 20)),
    ({"a": {"b": rows(30)}, "has_more": False}, {"a": {"b": rows(20)}, "has_more": False, "next": None}, (30, 20)),
    (repr(rows(30)), repr(rows(20)), (30, 20)),
    (table(30), table(20), (30, 20)),
    (lines(150), lines(100), (150, 100)),
    ("\n".join(NAMES), "\n".join(NAMES[:5]), (12, 5)),
    ("Found 30 files:\n" + lines(30), "Found 20 files:\n" + lines(20), (30, 20)),
    (lines(30, "- note {}") + "\n\nTotal: 30", lines(10, "- note {}") + "\n\nTotal: 10", (30, 10)),
    (lines(30, "Title: t{}\nState: open\n"), lines(10, "Title: t{}\nState: open\n"), (60, 20)),
    (PROSE, PROSE[:1000], (len(PROSE), 1000)),
    ({"body": PROSE}, {"body": PROSE[:777]}, (len(PROSE), 777)),
]
NOT_CUT = [
    (rows(30), rows(30)),
    (rows(20), rows(30)),
    (rows(30), []),
    (rows(3), rows(2)),
    (rows(40), rows(40)[::2]),
    (rows(30), rows(30)[::-1]),
    (rows(10) * 2, rows(10)),
    (rows(7, open=True) + rows(4, open=False), rows(7, open=True)),
    ([".git", ".env", ".ci", *NAMES[:10]], NAMES[:10]),
    (rows(30), table(30)),
    ({"e": rows(30)}, {"e": rows(20), "nextCursor": "a"}),
    ({"e": rows(30)}, {"e": rows(20), "has_more": True}),
    ({"e": rows(30)}, {"e": rows(20), "total": 30}),
    ({"e": rows(30)}, {"e": rows(20), "page": {"totalPages": 2}}),
    ({"e": rows(30)}, {"e": rows(20), "isLast": False}),
    ({"e": rows(30)}, {"e": rows(20), "note": "Output was truncated"}),
    (rows(30), [*rows(20), "... 10 more"]),
    ({"a": 1, "warnings": NAMES}, {"a": 1, "warnings": NAMES[:5]}),
    (rows(30), "Showing 20 of 30:\n" + json.dumps(rows(20))),
    (table(30), table(20) + "\n\n(10 more rows)"),
    (lines(30), lines(20) + "\n[truncated]"),
    ("Found 30 files:\n" + lines(30), "Found 30 files:\n" + lines(20)),
    ("Files:\n" + lines(30), "First 20 files:\n" + lines(20)),
    (lines(10) + "\n\nTip: use a pattern\nPowered by Finder\nSee the docs", lines(10)),
    (lines(10) + "\nDone in 3 ms", lines(10)),
    (lines(7) + "\n" + lines(9, "/src/node_modules/m{}.js"), lines(7)),
    ("Name: a\nSize: 3\nMode: 644\nOwner: b\nGroup: c\nInode: 9", "Name: a\nSize: 3\nMode: 644"),
    (json.dumps(rows(30), indent=2), json.dumps(rows(30))),
    (PROSE, PROSE[:1000] + "…"),
    (PROSE + "\n\n" + "Rate this answer at our site. " * 30, PROSE),
    ("Tea is a drink from China", "Tea is a drink"),
]


def result(*values, **more):
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    return {"content": [{"type": "text", "text": text} for text in texts], **more}


def test_empty_answers():
    assert [text for text in EMPTY if not is_empty(result(text))] == []
    assert [text for text in FILLED if is_empty(result(text))] == []
    assert is_empty(result())
    assert not is_empty(result(structuredContent={"rows": [1]}))
    assert not is_empty({"content": [{"type": "image", "data": "AAAA"}]})


def test_answers_that_went_empty():
    assert [(old, new) for old, new in EMPTIED if not went_empty(result(old), result(new), CALL)] == []
    assert [(old, new) for old, new in NOT_EMPTIED if went_empty(result(old), result(new), CALL)] == []


def test_answers_that_were_cut():
    assert [cut_short(result(old), result(new), CALL) for old, new, _ in CUT] == [cut for *_, cut in CUT]
    assert [new for old, new in NOT_CUT if cut_short(result(old), result(new), CALL)] == []
    assert cut_short(result(*rows(30)), result(*rows(10)), CALL) == (30, 10)


@pytest.mark.parametrize("arguments", [{"limit": 20}, {"page": {"size": "20"}}, {"sql": "SELECT 1 LIMIT 20"}])
def test_a_length_that_the_call_asked_for_is_no_cut(arguments):
    assert cut_short(result(rows(30)), result(rows(20)), {"arguments": arguments}) is None


def test_tokens():
    assert tokens_of(result("a" * 400, structuredContent={"a": "a" * 300})) == 100
    assert tokens_of(result(structuredContent={"a": "a" * 392})) == 100
    assert tokens_of({"content": [{"type": "image", "data": "A" * 400}]}) == 0
    assert tokens_of({"contents": [{"text": "a" * 40}, {"blob": "A" * 400}]}) == 10


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (result('{"a": 1, "b": 2}'), result('{"b":2,\n"a":1}', _meta={"x": 1}, ttlMs=5), True),
        (result({"a": 1}), result({"a": 1}, structuredContent={"a": 1}), True),
        (result(*rows(2)), result(*rows(2), structuredContent={"result": rows(2)}), True),
        (result("5"), result("5", structuredContent={"result": 5}), True),
        (result("tea"), result("tea", structuredContent={"content": "tea"}), True),
        (result("tea", structuredContent={"n": 1}), result("tea", structuredContent={"n": 2}), False),
        (result('Open: [{"a": 1}]'), result('Done: [{"a": 1}]'), False),
        (result([1, 2]), result([2, 1]), False),
    ],
)
def test_values(old, new, is_same):
    assert (values_of(old) == values_of(new)) is is_same


@pytest.mark.parametrize(
    ("text", "is_same"),
    [
        ('{"query": "ASKED", "rows": [{"db": "farm"}, {"db": "mill"}]}', True),
        ("Results for ASKED:\nfarm\nmill", True),
        ("/farm/a\n/mill/b", True),
        ('{"db": "farm", "size": 3}', True),
        ('{"rows": [{"db": "ASKED"}]}', False),
        ("/ASKED/a", False),
    ],
)
def test_data_without_echoes(text, is_same):
    farm, mill = (data_of(result(text.replace("ASKED", db)), {"arguments": {"db": db}}) for db in ("farm", "mill"))
    assert (farm == mill) is is_same


def test_nothing_collapses_against_itself():
    rng = random.Random(7)
    pool = [*EMPTY, *FILLED, "\ud800", *(side for pair in EMPTIED + NOT_EMPTIED for side in pair)]
    for _ in range(500):
        answer = result(
            *rng.sample(pool, rng.randrange(3)), **rng.choice([{}, {"structuredContent": rng.choice(pool)}])
        )
        assert not went_empty(answer, answer, CALL)
        assert cut_short(answer, answer, CALL) is None
        assert data_of(answer, CALL) == data_of({**answer, "_meta": {"a": 1}}, CALL)
