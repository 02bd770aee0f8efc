"""Names, annotations and schemas. The labels are model-labelled."""

import pytest

from upcanary.classify.calls import Classes
from upcanary.classify.tools import Tool
from upcanary.model.calls import Call

READS = """
    get_commit list_runs get_pull_request_status list_merge_requests pull_request_read issue_read getUserByID
    API-get-user shop.orders.list acme_list_channels repo_status directory_tree tab_list web_search query fetch
    getuser listtables hgetall look_up_word health_check check_status list_open_orders list_check_runs get_data_set
    get_installation list_addons get_settings list_deleted_items get_issues_and_comments build_get_log
    search_by_type run_select_query take_screenshot listURLs get_last_update order_status
"""
WRITES = """
    frobnicate get_or_create_user search_and_replace sendEmail checkout_cart mark_read check_in check_item add
    getorcreateuser findandreplace findOneAndUpdate list_add list_push search_index_rebuild update_list save_search
    fetch_and_store find_and_label read_and_ack mark_all_notifications_read open_page tab_select tab_new navigate_back
    pdf_save set_status tag_version log_time generate_docs report_status prioritize_list start_search git_fetch
    execute_sql run_query http_request graphql listen_events ready_for_review show_dialog creates_list sending_status
    get_lock get_set comment_on_list get_report_to_file \u5220\u9664 ___
"""
DESTRUCTIVE = "delete_order list_and_purge deleteall dropTable getdel cache.clear get_and_remove lpop close_tab"


def tool(name="get_order", properties=None, required=(), description="", **hints):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


@pytest.mark.parametrize(("effect", "names"), [("read", READS), ("write", WRITES), ("destructive", DESTRUCTIVE)])
def test_names(effect, names):
    assert [name for name in names.split() if Tool(name, None).kind.effect != effect] == []


@pytest.mark.parametrize(
    ("definition", "effect"),
    [
        (tool("frobnicate", readOnlyHint=True), "read"),
        (tool("frobnicate", readOnlyHint="true"), "write"),
        (tool("frobnicate", destructiveHint=False), "write"),
        (tool("run_query", readOnlyHint=True), "read"),
        (tool("resolve_library_id", readOnlyHint=True), "read"),
        (tool("run_script", readOnlyHint=True), "write"),
        (tool("page_pdf_save", readOnlyHint=True), "write"),
        (tool("deleteall", readOnlyHint=True), "destructive"),
        (tool(readOnlyHint=False), "write"),
        (tool(destructiveHint=True), "destructive"),
        (tool(readOnlyHint=True, destructiveHint=True), "read"),
        (tool("frobnicate", readOnlyHint=True, destructiveHint=True), "destructive"),
        (tool("task_status", {"status": {}}), "write"),
        (tool("winnow_list", description="Removes the old entries."), "destructive"),
        (tool("web_search", description="Performs a search."), "read"),
        (tool("query_tabs", {"action": {"enum": ["list", "select"]}}, ["action"]), "write"),
        (tool("query_tabs", {"action": {"anyOf": [{"const": "list"}, {"const": "new"}]}}, ["action"]), "write"),
        (tool("query_tabs", {"action": {"enum": ["list", "count"]}}, ["action"]), "read"),
        (tool("get_mail", {"mark_as_read": {"default": True}}), "write"),
        (tool("get_mail", {"mark_as_read": {"default": False}}), "read"),
        (tool("get_image", {"output_path": {}}, ["output_path"]), "write"),
        (tool("get_image", {"output_path": {}}), "read"),
        (tool("read_file", {"path": {}}, ["path"]), "read"),
    ],
)
def test_definitions(definition, effect):
    assert Tool(definition["name"], definition).kind.effect == effect


@pytest.mark.parametrize(
    ("name", "sql", "effect"),
    [
        ("query", "SELECT 1", "read"),
        ("query", "DROP TABLE t", "destructive"),
        ("execute_sql", "SELECT 1", "read"),
        ("export_query", "SELECT 1", "write"),
        ("drop_view", "INSERT INTO t VALUES (1)", "destructive"),
    ],
)
def test_a_statement_decides_unless_the_name_writes(name, sql, effect):
    assert Tool(name, None).kind_of_call({"sql": sql}).effect == effect


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (tool(readOnlyHint=True), tool(readOnlyHint=False, destructiveHint=True), "destructive"),
        (tool(readOnlyHint=True), tool(readOnlyHint=True, destructiveHint=True), "destructive"),
        (tool(readOnlyHint=True), tool(readOnlyHint=False), "write"),
        (None, tool(readOnlyHint=False), "write"),
        (tool("frobnicate", readOnlyHint=True), tool("frobnicate"), "write"),
        (tool("frobnicate"), tool("frobnicate", readOnlyHint=False), "write"),
        (tool(), tool(properties={"archive": {"default": True}}), "write"),
        (tool(description="Gets an order."), tool(description="Gets an order. It can be read only once."), "write"),
        (tool(readOnlyHint=True), tool(), None),
        (tool(), tool(readOnlyHint=True), None),
        (tool("frobnicate"), tool("frobnicate"), None),
        (tool(destructiveHint=True), tool(destructiveHint=True), None),
    ],
)
def test_only_a_change_forbids(old, new, effect):
    classes = Classes({old["name"]: old} if old else {}, {})
    found = classes.forbidden_by(Call("tools/call", new["name"], {}, None), new)
    assert (found and found.effect) == effect
