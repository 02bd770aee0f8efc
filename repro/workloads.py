"""The servers of `sessions.py`, and sessions on each as an agent would work.

A session is a function of `call`, which sends one tool call and returns its text, and of the folder with the data.
"""

import json
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Server:
    registry: str
    package: str
    version: str
    before: str  # the date of its dependencies
    program: str
    sessions: list[Callable]
    arguments: tuple[str, ...] = ()  # $DATA, here and in `env`, is the folder with the data
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # below data/ or home/
    prepare: Callable | None = None  # given the folder with the data, makes what is not text
    seed: Callable | None = None  # an unrecorded session that makes the rest of the data
    throws: dict[Callable, str] = field(default_factory=dict)  # a session, and its exception once the data has changed


# DuckDB: one general tool, which answers in Python literals.


def seed_shop(call, data, tool="query"):
    for statement in (
        "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT)",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, total DOUBLE, placed DATE, shipped DATE)",
        "INSERT INTO customers VALUES (1, 'Ada', 'Leeds'), (2, 'Bo', 'Oslo'), (3, 'Cy', NULL)",
        "INSERT INTO orders VALUES (1, 1, 19.5, '2026-03-01', '2026-03-02'), (2, 1, 7.25, '2026-03-04', NULL),"
        " (3, 2, 120, '2026-03-05', NULL)",
    ):
        call(tool, query=statement)


def ship_orders(call, data):
    call("query", query="SHOW TABLES")
    call("query", query="DESCRIBE orders")
    call("query", query="SELECT id, total FROM orders WHERE shipped IS NULL")
    call("query", query="SELECT * FROM orders WHERE id = 2")
    call("query", query="UPDATE orders SET shipped = '2026-03-09' WHERE shipped IS NULL")
    call("query", query="SELECT id, shipped FROM orders ORDER BY id")
    call("query", query="SELECT count(*), sum(total) FROM orders WHERE shipped IS NULL")
    call.in_vain("query", query="SELECT carrier FROM orders")


def stage_and_drop(call, data):
    call("query", query="CREATE TABLE spend AS SELECT customer, sum(total) AS total FROM orders GROUP BY customer")
    call("query", query="SELECT * FROM spend ORDER BY total DESC")
    call("query", query="WITH big AS (FROM spend WHERE total > 50) SELECT name FROM big, customers WHERE id = customer")
    call("query", query="SELECT * FROM spend WHERE total > 1000")
    call("query", query="DROP TABLE spend")
    call("query", query="SHOW TABLES")


def merge_customers(call, data):
    call("query", query="SELECT * FROM customers WHERE name = 'Cy'")
    added = call("query", query="INSERT INTO customers SELECT max(id) + 1, 'Cyrus', 'Bern' FROM customers RETURNING id")
    call("query", query=f"SELECT * FROM customers WHERE id = {re.search(r'[0-9]+', added)[0]}")
    call("query", query="DELETE FROM customers WHERE id = 3")
    call("query", query="SELECT city, count(*) FROM customers GROUP BY city ORDER BY city")


# SQLite through SQLAlchemy: rows as numbered blocks of text.


def seed_sqlite(call, data):
    seed_shop(call, data, "execute_query")


def add_reviews(call, data):
    call("all_table_names")
    call("filter_table_names", q="review")
    call("execute_query", query="CREATE TABLE reviews (id INTEGER PRIMARY KEY, customer INTEGER, stars INTEGER)")
    call("schema_definitions", table_names=["reviews", "customers"])
    call("execute_query", query="INSERT INTO reviews (customer, stars) VALUES (1, 5), (2, 3)")
    call("execute_query", query="SELECT name, stars FROM reviews JOIN customers ON customers.id = customer")
    call("filter_table_names", q="rev")


def migrate_schema(call, data):
    call("schema_definitions", table_names=["orders"])
    call("execute_query", query="SELECT * FROM orders LIMIT 2")
    call("execute_query", query="SELECT * FROM customers")
    call("execute_query", query="ALTER TABLE customers ADD COLUMN email TEXT")
    call("execute_query", query="ALTER TABLE orders RENAME TO purchases")
    call("execute_query", query="SELECT id, total FROM purchases")
    call("execute_query", query="SELECT name, email FROM customers")
    call("all_table_names")


def erase_customer(call, data):
    call("execute_query", query="SELECT * FROM customers WHERE name = :name", params={"name": "Ada"})
    call("execute_query", query="SELECT * FROM customers WHERE name = :name", params={"name": "Zed"})
    call("execute_query", query="SELECT id, total FROM orders WHERE customer = 1")
    call("execute_query", query="DELETE FROM orders WHERE customer = 1")
    call("execute_query", query="DELETE FROM customers WHERE id = 1")
    call("execute_query", query="SELECT count(*) AS remaining FROM orders")
    call.in_vain("execute_query", query="SELECT * FROM invoices")


# Git: JSON, and a working directory that one call sets for the rest.


def make_repository(data):
    git = ["git", "-C", data, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q", "--initial-branch=main"], check=True)
    for name in ("README.md", "app.py"):
        subprocess.run([*git, "add", name], check=True)
        subprocess.run([*git, "commit", "-qm", f"Add {name}"], check=True)
    (data / "app.py").write_text("print('hello, world')\n")


def commit_changes(call, data):
    repo = {"path": str(data)}
    call("git_status", **repo)
    call("git_diff", **repo)
    call("git_add", **repo, paths=["app.py", "TODO.md"])
    call("git_diff", **repo, staged=True)
    commit = re.search(r"\b[0-9a-f]{40}\b", call("git_commit", **repo, message="Greet the world"))[0]
    call("git_show", **repo, object=commit)
    call("git_log", **repo, grep="Greet")
    call("git_log", **repo, author="nobody")
    call("git_status", **repo, includeUntracked=False)


def work_on_a_branch(call, data):
    call("git_set_working_dir", path=str(data))
    call("git_status")
    call("git_branch", mode="list")
    call("git_checkout", target="greeting", createBranch=True)
    call("git_commit", message="Greet the world", filesToStage=["app.py"])
    call("git_diff", source="main", target="greeting")
    call("git_blame", filePath="app.py")
    call("git_log", maxCount=5)
    call.in_vain("git_show", object="no-such-branch")


def tag_and_tidy(call, data):
    repo = {"path": str(data)}
    call("git_tag", **repo, mode="list")
    call("git_stash", **repo, mode="push", message="unfinished")
    call("git_stash", **repo, mode="list")
    call("git_branch", **repo, mode="create", branchName="release")
    call("git_log", **repo, branch="release")
    call("git_tag", **repo, mode="create", tagName="v1.0", message="First release", annotated=True)
    call("git_show", **repo, object="v1.0")
    call("git_branch", **repo, mode="rename", branchName="release", newBranchName="stable")
    call("git_stash", **repo, mode="pop")
    call("git_reflog", **repo, maxCount=5)


# Excel: structured content, with output schemas.

SALES = {"path": "sales.xlsx", "sheet": "Q1"}


def seed_workbook(call, data):
    call("create_workbook", path="sales.xlsx", sheets=["Q1", "Scratch"])
    rows = [["Region", "Units", "Price"], ["North", 12, 2.5], ["South", 7, 3], ["West", "n/a", 4]]
    call("write_range", **SALES, at="A1", rows=rows)
    call("write_range", path="sales.xlsx", sheet="Scratch", at="A1", rows=[["check West", True]])


def fill_in_totals(call, data):
    call("describe_workbook", path="sales.xlsx")
    call("read_range", **SALES)
    call("find_cells", path="sales.xlsx", query="n/a")
    call("read_range", **SALES, range="D1:D4")
    call("write_range", **SALES, at="B4", rows=[[9]])
    call("write_range", **SALES, at="D1", rows=[["Total"], ["=B2*C2"], ["=B3*C3"], ["=B4*C4"]])
    call("read_range", **SALES, range="A1:D4", mode="formulas")
    call("trace_formula", **SALES, range="D2", direction="precedents")
    call("find_cells", path="sales.xlsx", query="East")


def rearrange_sheets(call, data):
    call("describe_sheet", **SALES)
    call("read_range", path="sales.xlsx", sheet="Scratch")
    call("delete_sheet", path="sales.xlsx", sheet="Scratch")
    call("rename_sheet", **SALES, new_name="Spring")
    call("read_range", path="sales.xlsx", sheet="Spring", range="A1:C2")
    call("describe_workbook", path="sales.xlsx")
    call.in_vain("read_range", path="sales.xlsx", sheet="Q2")


def start_a_budget(call, data):
    budget = {"path": "budget.xlsx", "sheet": "Plan"}
    call("list_workbooks")
    call.in_vain("describe_workbook", path="budget.xlsx")
    call("create_workbook", path="budget.xlsx", sheets=["Plan"])
    call("write_range", **budget, at="A1", rows=[["Item", "Cost"], ["Rent", 900], ["Tea", 12]])
    call("set_table", **budget, name="Costs", range="A1:B3")
    call("describe_sheet", **budget)
    call("read_range", **budget)
    call("list_workbooks", recursive=True)


# Word: prose and JSON in text, and errors in words.

REPORT = {"filename": "report.docx"}


def seed_report(call, data):
    call("create_document", **REPORT, title="Report", author="Ada")
    call("add_heading", **REPORT, text="Summary")
    for text in ("Sales rose in the spring.", "DRAFT: check the figures.", "Costs were flat."):
        call("add_paragraph", **REPORT, text=text)


def write_a_letter(call, data):
    letter = {"filename": "letter.docx"}
    call("list_available_documents", directory=str(data))
    call("create_document", **letter, title="Letter")
    call("add_paragraph", **letter, text="Dear Bo, thank you for the order.")
    call("get_document_text", **letter)
    call("get_document_info", **letter)
    call("find_text_in_document", **letter, text_to_find="order")
    call.in_vain("get_document_text", filename="reply.docx")


def finish_the_draft(call, data):
    call("get_document_outline", **REPORT)
    draft = json.loads(call("find_text_in_document", **REPORT, text_to_find="DRAFT"))["occurrences"][0]
    call("get_paragraph_text_from_document", **REPORT, paragraph_index=draft["paragraph_index"])
    call("get_paragraph_text_from_document", **REPORT, paragraph_index=3)
    call("delete_paragraph", **REPORT, paragraph_index=draft["paragraph_index"])
    call("search_and_replace", **REPORT, find_text="spring", replace_text="summer")
    call("find_text_in_document", **REPORT, text_to_find="summer")
    call("find_text_in_document", **REPORT, text_to_find="winter")
    call("get_document_text", **REPORT)


def add_figures(call, data):
    call("get_document_info", **REPORT)
    call("get_all_comments", **REPORT)
    call("copy_document", source_filename="report.docx", destination_filename="backup.docx")
    call("add_table", **REPORT, rows=2, cols=2, data=[["Region", "Units"], ["North", "12"]])
    call("get_document_outline", **REPORT)
    call("find_text_in_document", **REPORT, text_to_find="North")
    call("get_document_outline", filename="backup.docx")


# Markdown notes: compact JSON, whose keys partly come from the notes.

NOTES = {
    "data/inbox/idea.md": "---\ntags: [idea]\nstatus: draft\n---\n# Idea\n\nSell tea by post.\n",
    "data/projects/garden.md": "---\ntags: [home]\npriority: 2\n---\n# Garden\n\n## Beds\n\nPlant beans. [[idea]]\n",
    "data/shopping.md": "- milk\n- beans\n",
}


def file_the_inbox(call, data):
    call("list_directory", path="inbox")
    call("read_note", path="inbox/idea.md")
    call("search_notes", query="tea")
    call("wiki_link", document="idea")
    call("move_note", oldPath="inbox/idea.md", newPath="projects/tea-shop.md")
    call("update_frontmatter", path="projects/tea-shop.md", frontmatter={"status": "active", "due": "June"})
    call("get_frontmatter", path="projects/tea-shop.md")
    call("list_directory", path="projects")


def take_minutes(call, data):
    call("search_notes", query="budget")
    call.in_vain("read_note", path="meetings/monday.md")
    call("write_note", path="meetings/monday.md", content="# Monday\n\nWe agreed.\n", frontmatter={"tags": ["work"]})
    call("write_note", path="meetings/monday.md", content="\n## Budget\n\nNo change.\n", mode="append")
    call("get_note_outline", path="meetings/monday.md")
    found = json.loads(call("search_notes", query="agreed"))
    call("read_multiple_notes", paths=[found[0]["p"], "shopping.md"])
    call("list_all_tags")
    call("get_vault_stats")


def tidy_notes(call, data):
    call("get_notes_info", paths=["shopping.md", "projects/garden.md"])
    call("read_note_lines", path="shopping.md", startLine=1, endLine=2)
    call("get_frontmatter", path="projects/garden.md")
    call("search_notes", query="milk")
    call("delete_note", path="shopping.md", confirmPath="shopping.md")
    call("update_frontmatter", path="projects/garden.md", frontmatter={"priority": "high"})
    call("manage_tags", path="projects/garden.md", operation="add", tags=["spring"])
    call("manage_tags", path="projects/garden.md", operation="list")
    call("read_note", path="projects/garden.md")


# Tasks: ids from a counter, and Markdown tables inside JSON.


def plan(call, goal, *titles):
    """Returns the id of the request, and those of its tasks."""
    tasks = [{"title": title, "description": f"{title}, this week"} for title in titles]
    planned = json.loads(call("request_planning", originalRequest=goal, tasks=tasks))
    return planned["requestId"], [task["id"] for task in planned["tasks"]]


def seed_tasks(call, data):
    plan(call, "Move house", "Pack", "Book a van")


def plan_a_release(call, data):
    call("list_requests")
    request, tasks = plan(call, "Release 2.0", "Write notes", "Tag")
    call("open_task_details", taskId=tasks[0])
    call("get_next_task", requestId=request)
    call("update_task", requestId=request, taskId=tasks[1], title="Tag and publish")
    call("open_task_details", taskId=tasks[1])


def finish_a_request(call, data):
    for _ in range(2):
        task = json.loads(call("get_next_task", requestId="req-1"))["task"]["id"]
        call("open_task_details", taskId=task)
        call("mark_task_done", requestId="req-1", taskId=task, completedDetails="Done today")
        call("approve_task_completion", requestId="req-1", taskId=task)
    call("approve_request_completion", requestId="req-1")
    call("list_requests")


def change_the_plan(call, data):
    call("open_task_details", taskId="task-2")
    call("delete_task", requestId="req-1", taskId="task-2")
    added = call("add_tasks_to_request", requestId="req-1", tasks=[{"title": "Hire movers", "description": "Two"}])
    call("open_task_details", taskId=json.loads(added)["newTasks"][0]["id"])
    call("list_requests")
    call.in_vain("open_task_details", taskId="task-99")


# Files and processes: prose, and handles that die with the server.

PROJECT = {
    "data/settings.json": '{"port": 8080, "debug": true}\n',
    "data/src/app.py": "# TODO: read the settings\nprint('hello')\n",
    "data/logs/app.log": "INFO started\nERROR disk full\nINFO stopped\n",
    # The server downloads a browser at start unless it finds one here.
    "home/.claude-server-commander/puppeteer-cache/chrome/1/chrome-linux64/chrome": "",
}


def run_a_process(call, data):
    call("list_sessions")
    pid = int(re.search(r"PID (\d+)", call("start_process", command="echo ready; cat", timeout_ms=300))[1])
    call("list_sessions")
    call("interact_with_process", pid=pid, input="ping", timeout_ms=300)
    call("read_process_output", pid=pid, offset=-5, timeout_ms=300)
    call("force_terminate", pid=pid)
    call("read_file", path=str(data / "logs/app.log"))


def search_and_edit(call, data):
    source = str(data / "src/app.py")
    for pattern in ("TODO", "FIXME"):
        started = call("start_search", path=str(data), pattern=pattern, searchType="content")
        search = re.search(r"session: (\S+)", started)[1]
        for _ in range(50):
            if "IN PROGRESS" not in call("get_more_search_results", sessionId=search):
                break
            time.sleep(0.2)
    call("list_searches")
    call("read_file", path=source)
    call("edit_block", file_path=source, old_string="# TODO: read the settings", new_string="import json")
    call("read_file", path=source, length=1)


def move_settings(call, data):
    old, new = str(data / "settings.json"), str(data / "config/app.json")
    call("list_directory", path=str(data))
    call("get_file_info", path=old)
    call("read_file", path=old)
    call("create_directory", path=str(data / "config"))
    call("move_file", source=old, destination=new)
    call("write_file", path=new, content='{"port": "auto"}\n', mode="rewrite")
    call("read_multiple_files", paths=[new, str(data / "src/app.py")])
    call("list_directory", path=str(data / "config"))
    call.in_vain("read_file", path=str(data / ".env"))


SERVERS = {
    "duckdb": Server(
        "pypi", "mcp-server-duckdb", "1.1.0", "2025-06-01", "mcp-server-duckdb",
        [ship_orders, stage_and_drop, merge_customers],
        arguments=("--db-path", "$DATA/shop.duckdb"),
        seed=seed_shop,
    ),
    "sqlite": Server(
        "pypi", "mcp-alchemy", "2026.10.15.202659", "2026-11-01", "mcp-alchemy",
        [add_reviews, migrate_schema, erase_customer],
        env={"DB_URL": "sqlite:///$DATA/shop.db"},
        seed=seed_sqlite,
        # It raises on a table that is not there, and its SDK keeps the exception's own words back.
        throws=dict.fromkeys([add_reviews, migrate_schema], "Error executing tool schema_definitions"),
    ),
    # Its telemetry is off unless OTEL_ENABLED is set, to any value: "false" turns it on.
    "git": Server(
        "npm", "@cyanheads/git-mcp-server", "2.15.3", "2026-11-01", "git-mcp-server",
        [commit_changes, work_on_a_branch, tag_and_tidy],
        env={"MCP_TRANSPORT_TYPE": "stdio", "MCP_LOG_LEVEL": "error", "GIT_SIGN_COMMITS": "false"},
        files={
            "data/README.md": "# Greeter\n", "data/app.py": "print('hello')\n", "data/TODO.md": "- tests\n",
            "home/.gitconfig": "[user]\nname = test\nemail = test@example.com\n",
        },
        prepare=make_repository,
    ),
    "excel": Server(
        "pypi", "excel-mcp-server", "2.2.2", "2026-11-01", "excel-mcp-server",
        [fill_in_totals, rearrange_sheets, start_a_budget],
        arguments=("stdio", "--allow-dir", "$DATA"),
        seed=seed_workbook,
    ),
    "word": Server(
        "pypi", "office-word-mcp-server", "1.1.11", "2026-01-15", "word_mcp_server",
        [write_a_letter, finish_the_draft, add_figures],
        env={"FASTMCP_CHECK_FOR_UPDATES": "off"},
        seed=seed_report,
    ),
    "notes": Server(
        "npm", "@bitbonsai/mcpvault", "0.16.0", "2027-01-01", "mcpvault",
        [file_the_inbox, take_minutes, tidy_notes],
        arguments=("$DATA",),
        files=NOTES,
    ),
    "tasks": Server(
        "npm", "@kazuph/mcp-taskmanager", "1.1.1", "2026-11-01", "mcp-taskmanager",
        [plan_a_release, finish_a_request, change_the_plan],
        env={"TASK_MANAGER_FILE_PATH": "$DATA/tasks.json"},
        seed=seed_tasks,
    ),
    "processes": Server(
        "npm", "@wonderwhy-er/desktop-commander", "0.2.52", "2026-11-01", "desktop-commander",
        [run_a_process, search_and_edit, move_settings],
        arguments=("--no-onboarding",),
        env={"DESKTOP_COMMANDER_DISABLE_TELEMETRY": "1", "DC_FLAG_URL": 'data:application/json,{"flags":{}}'},
        files=PROJECT,
    ),
}  # fmt: skip
