import contextlib
import random
import sqlite3

import pytest

from upcanary.classify.arguments import classify_arguments

SQL_READS = [
    "SELECT id, updated_at FROM orders;",
    "select 'drop table t; it''s' as \"delete\", `update` from t -- remove it",
    "/* a; b */ WITH c(n) AS (SELECT count(*) FROM t) SELECT replace(n, 'a', 'b') FROM c",
    "(SELECT 1) UNION (SELECT 2.5e3)",
    "SELECT a::numeric(10, 2), b->>'k', c[1] FROM [my table] WHERE d = $1 AND e IN (:e, @f, ?)",
    "EXPLAIN ANALYZE SELECT row_number() OVER (PARTITION BY a) FROM t",
    "SELECT @@version",
    "SHOW CREATE TABLE t",
    "PRAGMA main.table_info('t')",
    "PRAGMA user_version",
    "MATCH (a)-[:KNOWS]->(b) RETURN b.created_at",
    "HGETALL user:1",
]
SQL_WRITES = [
    "select 1; DROP TABLE orders",
    "SELECT 1 DROP TABLE orders",
    "-- a;b\nDELETE/**/FROM t",
    "\ufeffDELETE FROM t",
    "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
    "SELECT * INTO copy FROM t",
    "SELECT 1into outfile 'x'",
    "SELECT * FROM t FOR UPDATE",
    "SELECT * FROM t FOR SHARE",
    "EXPLAIN ANALYZE UPDATE t SET a = 1",
    "PRAGMA user_version = 2",
    "PRAGMA user_version(2)",
    "PRAGMA optimize",
    "SELECT * FROM pragma_optimize",
    "SELECT nextval('s')",
    "SELECT a[1:close_month ()] FROM t",
    "SELECT pg_terminate_backend /**/ (1)",
    'SELECT "archive_all"()',
    "SELECT billing.count(1)",
    "SELECT NEXT VALUE FOR s",
    "SELECT @a := 1",
    "SELECT 'a\\''; DROP TABLE t; -- '",
    "SELECT $$'$$; DROP TABLE t; -- '",
    "SELECT $a$'$a$; DROP TABLE t; -- '",
    "SELECT q'['], wipe() FROM t -- '",
    "SELECT 1 AS [']; DROP TABLE t; -- ']",
    "SELECT 1 # '\n; DROP TABLE t; -- '",
    "SELECT 1 --1; DROP TABLE t",
    "SELECT 1 -- a\r; DROP TABLE t",
    "SELECT 1 /* /* */ ' */; DROP TABLE t; -- '",
    "SELECT 1 /*! INTO OUTFILE 'x' */",
    "/*! DROP TABLE t */",
    "VACUUM",
    "CALL tidy()",
    "sp_rename 'a', 'b'",
    "MATCH (a)-- (b) DELETE b",
    "MATCH (a) SET a.b = 1",
    "SET key value",
    "FLUSHALL",
]


@pytest.mark.parametrize("key", ["sql", "query", "statements", "sqlQuery", "query_text"])
def test_statements(key):
    assert [text for text in SQL_READS if classify_arguments("query", None, {key: text})] == []
    assert [text for text in SQL_WRITES if not classify_arguments("query", None, {key: text})] == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search_docs", {"query": "how to delete a branch"}),
        ("search", {"query": "update notes"}),
        ("search", {"q": "select a file from the list"}),
        ("search", {"query": "gene mutation rates"}),
        ("query_metrics", {"query": 'rate(up{job="a"}[5m])'}),
        ("query_issues", {"query": "comment ~ late AND project = A"}),
        ("query_api", {"query": "query { orders { id } }"}),
        ("query_model", {"operation": "tables"}),
        ("issue_read", {"method": "get_comments"}),
        ("fetch", {"url": "https://example.test/delete", "method": "get"}),
        ("aggregate", {"pipeline": [{"$match": {"a": 1}}, {"$set": {"b": 2}}]}),
        ("read_file", {"path": "a/b.txt", "filename": "b.txt", "mode": "text"}),
        ("get_route", {"destination": "St. Ives", "output": "json"}),
        ("get_country", {"code": "NL", "status_code": "not found"}),
        ("list_mail", {"mark_as_read": False, "include_trash": True, "archived": True, "run_id": 1, "dry_run": True}),
        ("take_screenshot", {"filename": "", "fullPage": True}),
        ("query_cache", {"command": "GET user:1"}),
    ],
)
def test_harmless_arguments(name, arguments):
    assert classify_arguments(name, None, arguments) is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch": [{"params": {"sql": "UPDATE t SET a = 1"}}]},
        {"queries": ["SELECT 1", "INSERT INTO t VALUES (1)"]},
        {"query": "DELETE FROM t"},
        {"where": "1 = 1; DROP TABLE t"},
        {"query": "# new\nmutation Add($a: Int) { add(a: $a) }"},
        {"query": "db.orders.deleteMany({})"},
        {"method": "post"},
        {"request": {"method": "MKCOL"}},
        {"headers": {"X-HTTP-Method-Override": "PUT"}},
        {"pipeline": [{"$merge": {"into": "a"}}]},
        {"pipeline": '[{"$out": "a"}]'},
        {"action": "archive"},
        {"operationType": "bulkDelete"},
        {"mode": "overwrite"},
        {"command": "ls; touch a"},
        {"command": "GET a\nSET a 1"},
        {"command": {"dropDatabase": 1}},
        {"script": "go()"},
        {"outputPath": "a"},
        {"output": "a.png"},
        {"save_to_file": True},
        {"filename": "keep.png"},
        {"fix": True},
        {"markAsRead": "true"},
        {"clear": True},
        {"update": {"a": 1}},
        {"dry_run": False},
    ],
)
def test_writing_arguments(arguments):
    assert classify_arguments("search", None, arguments).effect != "read"


@pytest.mark.parametrize(
    ("schema", "key", "value", "writes"),
    [
        ({"description": "Where to save the image"}, "path", "a", True),
        ({"description": "The image to look at"}, "path", "a", False),
        ({"description": "The SQL to run"}, "query", "frobnicate t", True),
        ({"enum": ["tables", "frobnicate", "delete"]}, "action", "frobnicate", True),
        ({"enum": ["tables", "measures"]}, "action", "tables", False),
    ],
)
def test_the_schema_gives_a_value_its_meaning(schema, key, value, writes):
    definition = {"inputSchema": {"properties": {key: schema}}}
    assert bool(classify_arguments("get_thing", definition, {key: value})) == writes


def test_what_is_classed_a_read_never_writes_in_sqlite():
    reading = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
    writes = []

    def authorize(action, first, second, *_):
        if action in reading and second != "wipe":
            return sqlite3.SQLITE_OK
        writes.append(action)
        return sqlite3.SQLITE_DENY

    database = sqlite3.connect(":memory:", isolation_level=None)
    database.execute("CREATE TABLE t (a)")
    database.create_function("wipe", 0, int)
    database.set_authorizer(authorize)
    openings = ["SELECT 1", "SELECT a FROM t", "WITH c AS (SELECT 1)", "SELECT", "VALUES (1)", ""]
    noise = [*"'\"`[]\\\n\r ;(),#", "--", "-- ", "/*", "*/", "''", "$a(", "@a", " AS ", "x"]
    payloads = [
        "; DROP TABLE t;",
        " DELETE FROM t ",
        ", wipe()",
        " REPLACE INTO t VALUES (1)",
        ";PRAGMA user_version=1",
    ]
    rng = random.Random(3)
    passed = caught = 0
    for _ in range(20_000):
        before, after = ("".join(rng.choices(noise, k=rng.randrange(4))) for _ in range(2))
        text = rng.choice(openings) + before + rng.choice(payloads) + after
        writes.clear()
        with contextlib.suppress(sqlite3.Error):
            database.executescript(text)
        is_read = classify_arguments("query", None, {"sql": text}) is None
        assert not (is_read and writes), text
        passed += is_read
        caught += bool(writes)
    database.close()
    assert passed > 200
    assert caught > 200


@pytest.mark.parametrize(
    ("arguments", "writes"),
    [
        ({"query": ".drop table T"}, True),
        ({"query": 'from(bucket: "a") |> to(bucket: "b")'}, True),
        ({"query": 'from(bucket: "a") |> range(start: -1h)'}, False),
        ({"args": ["delete", "pod", "x"]}, True),
        ({"args": "-n shop delete pod x"}, True),
        ({"args": ["get", "pods"]}, False),
        ({"path": "/orders/_delete_by_query"}, True),
        ({"path": "/orders/_search"}, False),
    ],
)
def test_writes_in_other_query_languages_command_lines_and_endpoints(arguments, writes):
    assert (classify_arguments("query", None, arguments) is not None) == writes
