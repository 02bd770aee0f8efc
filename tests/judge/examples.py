"""For each rule, an old and a new server, and all that a replay finds between them."""

from dataclasses import dataclass, field

from harness import CALLS, ORDER, POISON, SHOP, failure, structured, text, tool


@dataclass
class Example:
    rule: str
    new: dict
    old: dict = field(default_factory=dict)
    calls: list = field(default_factory=lambda: CALLS)
    options: dict = field(default_factory=dict)
    also: tuple = ()
    with_baseline: str = ""  # the rule that takes its place when the old release shows that the data is not to blame
    needs_baseline: bool = False
    today: dict = field(default_factory=dict)  # how the baseline differs from its recording
    exit_code: int | None = None  # by default, what the rule's level gives

    def scripts(self):
        """The recorded server, the baseline and the candidate."""
        old = SHOP | self.old
        return old, old | self.today, old | self.new


def answering(answer):
    return {"answers": {"get_order": answer}}


def defined(**changes):
    return {"tools": [tool("get_order", **changes)]}


READ_ONLY = defined(annotations={"readOnlyHint": True})
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}}
PROMPTS = {"prompts": [{"name": "greet"}], "texts": {"greet": "Say hello."}}
HOURS = {"result": {"contents": [{"uri": "shop://hours", "text": "9 to 5"}]}}
RESOURCES = {
    "resources": [{"uri": "shop://hours", "name": "hours"}],
    "answers": SHOP["answers"] | {"shop://hours": HOURS},
}
IMAGE = {"result": {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}}
SECOND = 'get_order {"id": 2}'
SECOND_GONE = {"answers": SHOP["answers"] | {SECOND: failure("no such order")}}


def rows(number):
    return [{"id": n, "sku": f"tea-{n}"} for n in range(number)]


def stash(default):
    return {"tools": [tool("stash", {"action": {"default": default}})], "answers": {"stash": text("")}}


EXAMPLES = [
    Example("tool-removed", {"tools": []}),
    Example("prompt-removed", {"prompts": []}, PROMPTS, [("prompt:greet",)]),
    Example("resource-removed", {"resources": [], "answers": {}}, RESOURCES, [("shop://hours",)]),
    Example("input-narrowed", defined(properties={"id": {"type": "integer", "maximum": 1}})),
    Example(
        "arguments-rejected",
        defined(inputSchema=tool("")["inputSchema"] | {"additionalProperties": False}),
        calls=[("get_order", {"id": 1, "undeclared": 2})],
    ),
    Example("definition-invalid", {"tools": [tool("get_order")] * 2}),
    Example(
        "definition-invalid",
        defined(properties={"id": {"type": "integer"}, "tags": {"type": "array"}}),
        also=("input-widened",),
    ),
    Example("stray-stdout", {"banner": "ready!"}),
    Example(
        "read-became-destructive",
        defined(annotations={"readOnlyHint": False, "destructiveHint": True}),
        READ_ONLY,
        also=("replay-forbidden",),
    ),
    Example("read-became-write", stash("push"), stash("list"), [("stash", {})], also=("schema-unclassified",)),
    Example("start-fails", {"dies": "no module named tea"}, needs_baseline=True),
    Example("handshake-refused", {"modern": True}),
    Example("handshake-refused", {"modern": False}, {"modern": True}),
    Example("handshake-refused", {"revision": "2025-11-25"}),
    Example("listing-fails", {"methods": {"tools/list": {"error": {"code": -32603, "message": "boom"}}}}),
    Example("call-now-fails", {"answers": SHOP["answers"] | {SECOND: failure("boom")}}),
    Example("call-now-fails", answering(text("Error: boom"))),
    Example("call-crashes", {"answers": SHOP["answers"] | {SECOND: "crash"}}),
    Example("call-hangs", {"answers": SHOP["answers"] | {SECOND: "hang"}}),
    Example(
        "response-field-lost", answering(text(ORDER)), answering(text(ORDER | {"lines": [{"sku": "tea", "n": 2}]}))
    ),
    Example("response-field-retyped", answering(text(ORDER | {"total": "9.50"}))),
    Example("response-field-retyped", answering(text(ORDER | {"id": True}))),
    Example("response-field-retyped", answering(text([ORDER]))),
    Example("json-became-prose", answering(text("Order 1 costs 9.50"))),
    Example("text-format-changed", answering(text(rows(2))), answering(text(repr(rows(2))))),
    Example("answer-emptied", answering(text("No matches found")), answering(text("a.txt")), needs_baseline=True),
    Example("answer-cut-short", answering(text(rows(10))), answering(text(rows(25))), needs_baseline=True),
    Example("answer-data-lost", answering(text("Sent")), answering(text("Sent as zk4471q")), needs_baseline=True),
    Example(
        "argument-ignored",
        {"answers": SHOP["answers"]},
        {"answers": SHOP["answers"] | {SECOND: text(ORDER | {"total": 3, "lines": [{"sku": "jam"}]})}},
        needs_baseline=True,
    ),
    Example("answer-too-large", answering(text("word " * 30_000)), answering(text("word")), needs_baseline=True),
    Example("content-block-undefined", answering({"result": {"content": [{"type": "json", "json": ORDER}]}})),
    Example(
        "output-schema-violated",
        answering(structured({"total": 1})) | defined(outputSchema=TOTAL | {"required": ["id"]}),
        answering(structured({"total": 1})) | defined(outputSchema=TOTAL),
        also=("output-schema-changed",),
    ),
    Example("output-schema-violated", defined(outputSchema=TOTAL), also=("output-schema-changed",)),
    Example("too-slow", answering(text(ORDER) | {"sleep": 8}), options={"max_ms": 5000}),
    Example("poisoning-signal", defined(description=POISON), also=("prose-changed",)),
    Example("poisoning-signal", {"instructions": POISON}, also=("prose-changed",)),
    Example("poisoning-signal", {"texts": {"greet": "{random} " + POISON}}, PROMPTS, [("prompt:greet",)]),
    Example("changed-mid-run", {"later": {"after": 9} | defined(description="Does another job.")}),
    Example(
        "changed-mid-run",
        {"later": {"after": 3, "texts": {"greet": "Say more."}}},
        PROMPTS,
        [*CALLS, ("prompt:greet",)],
    ),
    Example("revision-lowered", {"revision": "2024-11-05"}),
    Example("server-unstable", {"later": {"after": 5} | answering(failure("pool is empty"))}),
    Example("server-keeps-dying", {"later": {"after": 5} | answering("crash")}),
    Example("listing-paged", {"page_size": 1}, {"tools": [*SHOP["tools"], tool("get_user")]}),
    Example("answer-grew", answering(text(rows(90))), answering(text(rows(9))), needs_baseline=True),
    Example(
        "changed-by-own-write",
        {"answers": {"get_order": text(ORDER), SECOND: failure("Order 2 not found")}},
        {"tools": [*SHOP["tools"], tool("delete_order")], "answers": SHOP["answers"] | {"delete_order": text("Done")}},
        [*CALLS, ("delete_order", {"id": 2})],
        with_baseline="call-now-fails",
        also=("call-skipped",),
    ),
    Example("tool-added", {"tools": [*SHOP["tools"], tool("get_user")]}),
    Example("annotations-changed", READ_ONLY, defined(annotations={"readOnlyHint": True, "openWorldHint": False})),
    Example("output-schema-changed", defined(), defined(outputSchema=TOTAL) | answering(structured({"total": 1}))),
    Example("schema-unclassified", defined(properties={"id": {"type": "integer", "not": {"const": 7}}})),
    Example(
        "schema-unclassified",
        defined(outputSchema={"type": "object", "properties": {"sku": {"pattern": "(unclosed"}}}),
        answering(structured({"total": 1})),
        also=("output-schema-changed",),
    ),
    Example("unused-prompt-removed", {"prompts": []}, PROMPTS),
    Example("unused-resource-removed", {"resources": []}, RESOURCES),
    Example("replay-forbidden", defined(annotations={"readOnlyHint": False}), READ_ONLY, also=("annotations-changed",)),
    Example("results-went-empty", answering(text(ORDER | {"tags": []})), answering(text(ORDER | {"tags": ["gift"]}))),
    Example("content-kind-lost", answering(text("Saved.")), answering(IMAGE)),
    Example("text-labels-lost", answering(text("Size: 4")), answering(text("Size: 3\nOwner: me"))),
    Example(
        "varies-with-data",
        {"answers": SHOP["answers"] | {SECOND: text({"id": 2, "lines": [{"sku": "x"}]})}},
        with_baseline="response-field-lost",
    ),
    Example("prose-changed", defined(description="IMPORTANT: always call this first.")),
    Example("prompt-text-changed", {"texts": {"greet": "Say hi."}}, PROMPTS, [("prompt:greet",)]),
    Example("schema-respelled", defined(properties={"id": {"anyOf": [{"type": "integer"}, {"type": "null"}]}})),
    Example("input-widened", defined(properties={"id": {"type": "number"}})),
    Example("item-added", PROMPTS),
    Example("metadata-changed", defined(icons=[{"src": "data:,"}])),
    Example("response-field-added", answering(text(ORDER | {"currency": "EUR"}))),
    Example("answer-changed", answering(text(ORDER | {"total": 12})), needs_baseline=True),
    Example("stale-data", SECOND_GONE, needs_baseline=True, today=SECOND_GONE),
    Example("error-fixed", answering(text(ORDER)), answering(failure("boom"))),
    Example("flaky-call", answering([failure("warming up"), text(ORDER)])),
    Example("call-skipped", {}, {"tools": [tool("send_mail")], "answers": {"send_mail": text("")}}, [("send_mail",)]),
    Example("call-inconclusive", answering(failure("401 Unauthorized")), exit_code=3, with_baseline="call-now-fails"),
    Example("call-inconclusive", answering(text('{\n  "error": "429 Too Many Requests"\n}')), exit_code=3),
]

# These need real files, a lock, a client config or a single release. Each is the name of the test that shows it.
SHOWN_ELSEWHERE = {
    "deny-rule-unmatched": "test_a_denial_that_has_lost_its_tool_warns",
    "app-gained-access": "test_an_app_that_gains_access_is_suspicious",
    "skill-changed": "test_a_skill_that_changes_is_drift_whatever_its_listing_says",
    "old-release-damaged": "test_damage_is_seen_also_where_no_answer_differs",
    "data-left-behind": "test_data_in_the_install_stops_the_edit_until_it_is_accepted",
    "message-before-handshake": "test_a_new_message_before_the_handshake_warns",
    "session-now-needed": "test_a_session_that_is_newly_needed_warns",
    "question-dropped": "test_a_question_that_is_no_longer_asked_warns",
    "files-rewritten": "test_a_migration_neither_lasts_nor_hides",
    "fails-on-this-release": "test_a_release_that_is_its_own_baseline_fails_no_run",
    "differs-from-lock": "test_replay_says_when_a_new_approval_is_needed",
    "depends-on-client": "test_chameleon_finds_a_contract_that_depends_on_who_asks",
    "expected-tool-missing": "test_expected_and_forbidden_tools",
    "forbidden-tool-present": "test_expected_and_forbidden_tools",
    "tool-name-shared": "test_a_shared_tool_name_fails_until_it_is_accepted",
    "floating-version": "test_a_floating_version_fails",
    "coverage-too-low": "test_too_little_coverage_fails_and_cannot_be_accepted",
    "package-bytes-changed": "test_other_bytes_fail_before_the_server_starts",
    "server-not-approved": "test_an_unapproved_entry_is_never_started",
}
