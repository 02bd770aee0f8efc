import json
import random

import pytest

from upcanary.classify.error_causes import outside_cause
from upcanary.classify.error_kinds import error_kind
from upcanary.classify.errors import error_of, error_text
from upcanary.wire.protocol import undelivered

MESSAGES = {
    "credentials": [
        "401 Unauthorized: missing API key",
        "Request failed with status code 403",
        "Client error '403 Forbidden' for url",
        '{"error": "invalid_auth"}',
        "Bad credentials",
        "Incorrect API key provided",
        "The access token has expired",
        "Error: invalid token",
        "SHOP_API_TOKEN environment variable is not set",
        "KeyError: 'SHOP_SECRET'",
        "password authentication failed for user a",
    ],
    "rate-limit": ["HTTP 429", "403 Forbidden: API rate limit exceeded", "You exceeded your current quota"],
    "unreachable": [
        "connect ECONNREFUSED 127.0.0.1:5432",
        "getaddrinfo ENOTFOUND shop.test",
        "TypeError: fetch failed",
        "502 Bad Gateway",
        "upstream request timeout",
        "Request timed out",
        "[SSL: CERTIFICATE_VERIFY_FAILED]",
        "frame\n" * 5000 + "ConnectionError",
    ],
    None: [
        "",
        "Access denied - path outside allowed directories",
        "Order 401 not found",
        "Error: 503 not found",
        "Expected 1 row but the query returned 429 rows",
        "Invalid arguments: unexpected token",
        "Invalid token at position 4",
        "unknown parameter api_key",
        "1 validation error: api_key is required",
        "Invalid page token",
        "Invalid token: '.'",
        "Missing PRIMARY_KEY",
        "timeout must be a number",
        "EACCES: permission denied",
        "HTTP 500 Internal Server Error",
        "HTTP 404",
        "Cannot read properties of undefined (reading 'unauthorized')",
        "MCP error -32001: Request timed out",
    ],
}


@pytest.mark.parametrize("cause", MESSAGES)
def test_messages(cause):
    assert [message for message in MESSAGES[cause] if outside_cause(message, {"id": 1}) != cause] == []


@pytest.mark.parametrize(
    ("message", "arguments", "cause"),
    [
        ("No match for 'Rate limit exceeded'", {"filter": {"any": ["rate limit exceeded"]}}, None),
        ("No page for code 503", {"code": 503}, None),
        ("401 Unauthorized", {"id": 401}, "credentials"),
        ("Search for 'ECONNRESET' failed: HTTP 502", {"q": "ECONNRESET"}, "unreachable"),
    ],
)
def test_an_echo_of_the_arguments_is_no_evidence(message, arguments, cause):
    assert outside_cause(message, arguments) == cause


# Model-labelled answers in the manner of public servers. None of them carries the error flag.
UNFLAGGED = {
    "other": [
        "Failed to run the query",
        "Error executing query: division by zero",
        'Query failed: syntax error at or near "FORM"',
        "Unable to retrieve the calendar",
        "❌ Error: could not take a screenshot",
        "❌ **Failed to list pods**\n\nThe context has no cluster.",
        "**Error:** the sheet is protected",
        "### Error\nTimeout 5000ms exceeded.",
        "⚠️ Could not fetch the transcript",
        "[ERROR] the index is not loaded",
        "ERROR: current transaction is aborted",
        "An error occurred while listing the buckets: busy",
        "An unexpected error occurred.",
        "Sorry, something went wrong. Please try again.",
        "Database error: database is locked",
        "GitHub API Error: 422 Unprocessable Entity",
        "MCP error -32603: Internal error",
        "Request failed with status code 500",
        "Search failed: the index is rebuilding",
        "Tool execution failed: exit status 1",
        "Invalid date format. Use YYYY-MM-DD",
        "Permission denied: /etc/shadow",
        "Access denied - path outside allowed directories",
        "Cannot list tables without a database",
        "Couldn't parse the page",
        "fatal: not a git repository (or any of the parent directories): .git",
        "Exception: the archive is off",
        "ValueError: the range is reversed",
        "Error retrieving key k: WRONGTYPE Operation against a key",
        "Error (1064): You have an error in your SQL syntax",
        "There was an error processing your request",
        "Missing required parameter: owner",
        "Operation timed out after 30 seconds",
        "<error>Failed to simplify the page</error>",
        "Only SELECT queries are allowed",
        "HTTP 500: upstream broke",
        "Command failed: kubectl get pods -o json\nerror: the flag is unknown",
        "Invalid token: '.'",
        '{"error": "index is not loaded"}',
        '{"error": {"code": 500, "message": "backend broke"}}',
        '{"error": true, "message": "try later"}',
        '{"success": false}',
        '{\n  "success": false,\n  "message": "The export is off"\n}',
        '{"ok": false, "error": "invalid_cursor"}',
        '{"status": "error", "message": "bad range", "timestamp": "2025-01-01T00:00:00Z"}',
        '{"status": "failed", "error": "no workers"}',
        '{"errors": [{"message": "Query is too complex"}], "data": null}',
        '{"notes": [], "error": "index is not loaded"}',
        '{"query": "tea", "results": [], "total": 0, "page": 1, "error": "shard failure"}',
        "{'success': False, 'error': 'Sheet is locked', 'rows': None}",
        "[{'error': 'the warehouse is suspended'}]",
        '```json\n{"error": "bad filter"}\n```',
        '{"result": "Error: the workbook is locked"}',
        '{"object": "error", "status": 400, "code": "validation_error", "message": "body failed validation"}',
        '{"errorMessages": ["The JQL is wrong"], "errors": {}}',
        '{"isError": true, "content": [{"type": "text", "text": "boom"}]}',
        '"Error: the query was cancelled"',
    ],
    "exception": [
        "Internal Server Error",
        '{"statusCode": 500, "message": "Internal server error"}',
        "1 validation error for Issue\nsummary\n  Field required",
        "TypeError: Cannot read properties of undefined (reading 'map')",
        "Error: items.filter is not a function",
        "Error searching notes: lookup() takes 2 arguments",
        "Error: 'NoneType' object has no attribute 'rows'",
        "Error executing tool q: name 'conn' is not defined",
        "Error: connect() got an unexpected keyword argument 'ssl'",
        "Error: Object of type datetime is not JSON serializable",
        "Failed to list: Do not know how to serialize a BigInt",
        'Traceback (most recent call last):\n  File "/s/a.py", line 3, in f\n    x()\nAttributeError: x',
        "ReferenceError: fetch is not defined\n    at run (/s/index.js:10:5)",
        "panic: runtime error: invalid memory address or nil pointer dereference\n\ngoroutine 1 [running]:",
        "java.lang.NullPointerException\n\tat com.shop.Orders.list(Orders.java:40)",
        "Unknown tool: list_bins",
        "MCP error -32602: Tool list_bins not found",
        "Output validation error: 'a' is not of type 'array'",
        "Error: No module named 'openpyxl'",
        "Cannot read properties of null (reading 'id')",
        '{"success": false, "error": "\'list\' object has no attribute \'get\'"}',
    ],
    "missing": [
        "Error: ENOENT: no such file or directory, open '/d/n.md'",
        "Database error: no such table: orders",
        'Error: relation "orders" does not exist',
        "Order 2 not found",
        "File not found: notes/a.md",
        "Sheet 'Q3' does not exist",
        "No session found for PID 48213",
        "Unknown session id: 9f2",
        "404 Not Found",
        "Could not find a page with that id",
        'Traceback (most recent call last):\n  File "/s/a.py", line 3, in f\nFileNotFoundError: [Errno 2] a.txt',
        '{"ok": false, "error": "channel_not_found"}',
        '{"message": "Not Found", "documentation_url": "https://docs.test", "status": "404"}',
        '{"detail": "Not found."}',
        "# Note Not Found: plans\n\nTry a search instead.",
    ],
    "credentials": [
        "401 Unauthorized: missing API key",
        "Authentication failed. Check your token.",
        "Error: SHOP_API_KEY environment variable is not set",
        "Not authenticated. Run the login tool first.",
        '{"ok": false, "error": "invalid_auth"}',
        "Invalid API key",
    ],
    "rate-limit": ["Rate limit exceeded. Try again in 20s", '{"error": {"code": 429, "message": "Slow down"}}'],
    "unreachable": [
        "TypeError: fetch failed",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        "Connection refused",
        "Failed to connect to the broker",
    ],
    None: [
        "",
        "OK",
        "No matches found",
        "No results found for 'tea'",
        "No errors found",
        "No entities found for query 'x'",
        "0 errors, 2 warnings",
        "Errors: 0\nWarnings: 2",
        "Error count: 3",
        "Error rate: 0.2% over the last hour",
        "Error handling in Rust\n\nRust groups errors into two kinds.",
        "# Error Handling\n\nUse try and except.",
        "# Error codes\n\n| code | meaning |\n|---|---|\n| 1 | busy |",
        "Error Boundaries are components that catch errors.",
        "error.log\naccess.log",
        "errors/\nsrc/",
        "error_code,count\n500,3",
        "error | count\n--- | ---\ntimeout | 3",
        "[FILE] error.txt\n[DIR] failed",
        "Failed jobs: 3\n- build\n- lint\n- test",
        "Failed tests (2):\n- test_a\n- test_b",
        "Found 2 issues:\n1. Error: cannot log in\n2. Failed to save",
        "Title: Error: cannot log in\nState: open",
        "Ticket #4071: Failed to start on Windows",
        "Build 42 failed\nBranch: main\nDuration: 3m",
        "Status: failed\nJob: build",
        "3 passed, 1 failed",
        "Last error: none",
        "Standard error: 0.03",
        "Mean squared error: 12.5",
        "Invalid rows: 0",
        "Unknown",
        "Cannot Stop - a song from 2003, 4:29",
        "Exception handling is covered in chapter 8.",
        "src/a.py:3: error: Name 'x' is not defined",
        "2025-01-02 10:00:01 ERROR Failed to connect to db\n2025-01-02 10:00:02 INFO retrying",
        "[ERROR] Failed to load resource: 404\n[LOG] ready\n[WARNING] slow",
        "ERROR cache is cold\nINFO started\nINFO ready",
        "commit 1a2b\nAuthor: A\n\n    Fix TypeError: x is not a function",
        "Echo: Error: hello",
        "- Error: cannot log in (#4)\n- Add dark mode (#5)",
        "❌ lint\n✅ build\n✅ test",
        "Missing values per column:\nage 3\nname 0",
        "Connection successful",
        "Rate limit: 5000, remaining: 4999",
        "Timeout: 30",
        "Authentication: OAuth 2",
        '{"error": null, "data": [1]}',
        '{"error": "", "rows": []}',
        '{"error": false}',
        '{"errors": [], "valid": true}',
        '{"valid": false, "errors": ["line 3: bad indent"]}',
        '{"errors": 3, "warnings": 1}',
        '{"error": 0.02, "estimate": 3.1}',
        '{"success": true, "error": "none"}',
        '{"success": 12, "failed": 0}',
        '{"id": 7, "name": "build", "status": "failed"}',
        '{"job_id": "j1", "status": "error", "error": "out of memory"}',
        '{"id": 4, "title": "Error: cannot log in", "state": "open"}',
        '{"status": "failed", "branch": "main", "duration": 31}',
        '{"data": {"user": {"name": "a"}}, "errors": [{"message": "avatar is slow"}]}',
        '{"results": [{"text": "Error: disk full"}], "total": 1}',
        '[{"id": 1, "error": "timeout"}, {"id": 2, "error": null}]',
        '[{"error": "timeout", "count": 3}]',
        '{"level": "error", "message": "disk full", "timestamp": "2025-01-01"}',
        '{"url": "https://a.test/x", "status": 404, "headers": {"server": "a"}, "body": "gone"}',
        '{"exit_code": 1, "stdout": "", "stderr": "error: no input"}',
        '{"results": [], "message": "No matches found"}',
        '{"results": [], "error": "No results found"}',
        '{"exists": false, "message": "File not found"}',
        "[{'name': 'error', 'type': 'TEXT'}]",
        "{'status': 'ok', 'errors': None}",
        "class ParseError is raised by the reader",
        "PROJ-12 Error: cannot log in",
        "a1b2c3d Fix error: bad import",
        "Found 1 error:\nline 3: bad indent",
        "Margin of error: 3 points",
        "Error: cannot log in\n\nState: open\nAuthor: bob",
        "Unable to export PDF (#88)\nDark mode (#89)",
        "# TypeError\n\nThe TypeError object represents an error.",
        "Authentication required: no",
        "No file found for pattern *.x",
        '{"errors": [{"line": 3}], "warnings": []}',
        '[{"status": "failed"}]',
    ],
}
WITH_ARGUMENTS = [
    ("Failed to read file: too large", {"path": "a.txt"}, "other"),
    ("Error reading app.log: is a directory", {"path": "/var/log/app.log"}, "other"),
    ("Error getting logs: container is waiting", {"pod": "web"}, "other"),
    ("Error executing query: boom", {"sql": "SELECT * FROM error_log"}, "other"),
    ("Error: the index is off", {"q": "tea", "log_level": "info"}, "other"),
    ("TypeError: x.map is not a function\n    at read (/s/x.js:1:1)", {"path": "a.md"}, "exception"),
    ("Error: File does not exist", {"path": "/var/log/app.log"}, "missing"),
    ("Error connecting to cache: retrying", {"path": "/var/log/app.log"}, None),
    ('Traceback (most recent call last):\n  File "a.py", line 1\nTypeError: x\n', {"path": "/var/log/app.log"}, None),
    ("Error: bad thing\nStarted", {"container": "web"}, None),
    ("Failed to water the plants\nBuy soil\n", {"path": "todo.txt"}, None),
    ("error: ${message}\nlevel: high\n", {"path": "t.tmpl"}, None),
    ('{"error": "Something went wrong"}', {"path": "en.json"}, None),
    ("Error: disk full\nretrying", {"path": "/data/output"}, None),
    ("class ParseError:\n    pass", {"path": "a.py"}, None),
    ("except ValueError:\n    pass", {"path": "a.py"}, None),
    ("// Error: unreachable\nint x;", {"path": "a.c"}, None),
    ("Error: disk full", {"q": "Error: disk"}, None),
    ("Failed to start nginx.service", {"pattern": "Failed to"}, None),
    ("Error: hello", {"message": "Error: hello"}, None),
    ('{"status": "failed", "jobs": []}', {"status": "failed"}, None),
]


def answer(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


@pytest.mark.parametrize("expected", UNFLAGGED)
def test_unflagged_answers(expected):
    assert [text for text in UNFLAGGED[expected] if error_of(answer(text), {}) != expected] == []


@pytest.mark.parametrize(("text", "arguments", "expected"), WITH_ARGUMENTS)
def test_what_the_call_asked_for_is_data(text, arguments, expected):
    assert error_of(answer(text), {"arguments": arguments}) == expected


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"error": {"code": -32042, "message": "More is needed"}}, "authorisation"),
        ({"error": {"code": -32601, "message": "No"}}, "exception"),
        ({"error": {"code": -32002, "message": "Resource not found"}}, "missing"),
        ({"result": None}, "other"),
        (undelivered(1, "rate-limited", "Wait"), "rate-limit"),
        (answer("The archive is off", isError=True), "other"),
        (answer("KeyError: 'tea'", isError=True), "exception"),
        (answer("KeyError: 'rows'", isError=True), "exception"),
        ({"result": {"content": [], "structuredContent": {"ok": False}}}, "other"),
        ({"result": {"contents": [{"uri": "a:b", "text": "Error: boom"}]}}, None),
        ({"result": {"messages": [{"content": {"type": "text", "text": "Error: boom"}}]}}, None),
    ],
)
def test_responses(response, expected):
    assert error_of(response, {"arguments": {"q": "tea"}}) == expected


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (answer('{"notes": [], "error": "it is off"}'), "it is off"),
        (answer("{'error': {'code': 429, 'message': 'Slow down'}}"), "Slow down (code 429)"),
        (answer("Done", structuredContent={"success": False, "message": "it is off"}), "it is off"),
        (answer("it is off", isError=True), "it is off"),
    ],
)
def test_the_words_of_an_error(response, words):
    assert error_text(response) == words


def test_one_kind_for_each_error():
    errors = [
        "the archive is off",
        "TypeError: x is undefined\n    at f ({path}:{number}:1)",
        "Cannot read properties of undefined (reading 'map')",
        "Cannot read properties of undefined (reading 'id')",
        "No note {q} in {path} after {number} ms.",
        "Search for '{q}' failed: HTTP 500",
        "Search for '{q}' failed: HTTP 404",
        'Traceback (most recent call last):\n  File "{path}", line {number}, in f\n    g()\nValueError: {q}',
    ]
    runs = [("tea", "/a/b.js", 3), ("green tea", "C:\\x\\y.js", 1200), ("it's 5", "src/z.js", 7), ("archive", "/q", 9)]
    kinds = [
        {error_kind(error.format(q=q, path=path, number=number), {"arguments": {"q": q}}) for q, path, number in runs}
        for error in errors
    ]
    assert [kind for kind in kinds if len(kind) > 1] == []
    assert len(set.union(*kinds)) == len(errors)


def test_an_error_inside_a_row_is_data_and_any_text_gets_a_class():
    rng = random.Random(3)
    texts = [text for group in UNFLAGGED.values() for text in group]
    for _ in range(500):
        text = rng.choice(texts)[: rng.randrange(60)] + rng.choice(["", "\ud800", "\n"]) + rng.choice(texts)
        assert error_of(answer(json.dumps({"hits": [{"id": 1, "error": text}]})), {}) is None
        assert error_of(answer(text), {}) in UNFLAGGED
        assert error_of(answer(text, isError=True), {}) is not None
