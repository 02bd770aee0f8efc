"""The servers of `reach.py` that were at hand while the probes were written, with their model-labelled tools."""

import base64
import subprocess
from dataclasses import dataclass, replace

from scratch_servers import installed
from workloads import REPORT, SALES, SERVERS, Server, make_repository, seed_report, seed_workbook


@dataclass(frozen=True)
class Labelled:
    """A server whose tools were sorted from their descriptions and source. A tool that is not named here writes.

    A read can give data from the seeded files, with no network and no earlier write on the connection. A general SQL
    tool counts as one. The call beside each read proves its label, and upcanary never sees it.
    In it, $DATA is the folder with the data, and "~PATTERN" is the first match in the answers so far.
    """

    server: Server
    reads: dict[str, dict]
    neither: str = ""  # tools that read in one mode only, or that have nothing to read here


def each(tools, **arguments):
    return dict.fromkeys(tools.split(), arguments)


def save_picture(data):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    (data / "sketch.png").write_bytes(base64.b64decode(pixel))


def official(name, **setup):
    package = f"@modelcontextprotocol/server-{name}"
    return Server("npm", package, "2026.8.31", "2026-11-01", f"mcp-server-{name}", [], **setup)


def official_python(name, **setup):
    return Server("pypi", f"mcp-server-{name}", "2026.10.19", "2026-11-01", f"mcp-server-{name}", [], **setup)


def seed_formulas(call, data):
    seed_workbook(call, data)
    call("write_range", **SALES, at="D1", rows=[["Total"], ["=B2*C2"], ["=B3*C3"]])


def seed_comments(call, data):
    """The server has no tool that adds a comment, but the library that it uses does."""
    seed_report(call, data)
    script = """
import docx
report = docx.Document("report.docx")
report.add_comment(report.paragraphs[2].runs, "Which figures?", author="Bo")
report.save("report.docx")
"""
    subprocess.run([installed(SERVERS["word"]).with_name("python"), "-c", script], cwd=data, check=True)


def stage_a_file(data):
    make_repository(data)
    subprocess.run(["git", "-C", data, "add", "TODO.md"], check=True)


def seed_graph(call, data):
    people = [("Ada", "person", "Prefers green tea"), ("Northwind", "company", "Ships from Leeds")]
    call("create_entities", entities=[{"name": n, "entityType": kind, "observations": [o]} for n, kind, o in people])
    call("create_relations", relations=[{"from": "Ada", "to": "Northwind", "relationType": "works_at"}])


GARDEN = "projects/garden.md"
FOLDER = {
    "data/README.md": "# Greeter\n\nSays hello.\n",
    "data/docs/guide.md": "# Guide\n\nRun the app.\n",
    "data/src/app.py": "print('hello')\n",
}

KNOWN = {
    "duckdb": Labelled(SERVERS["duckdb"], each("query", query="SELECT * FROM orders")),
    "sqlite": Labelled(
        SERVERS["sqlite"],
        each("all_table_names") | each("filter_table_names", q="ord")
        | each("schema_definitions", table_names=["orders"]) | each("execute_query", query="SELECT * FROM orders"),
    ),
    "git": Labelled(
        SERVERS["git"],
        each("git_status git_diff git_log git_reflog", path="$DATA") | each("git_show", path="$DATA", object="HEAD")
        | each("git_blame", path="$DATA", filePath="README.md") | each("git_wrapup_instructions", acknowledgement="Y")
        | each("git_changelog_analyze", path="$DATA", reviewTypes=["features"]),
        "git_branch git_remote git_stash git_tag git_worktree git_set_working_dir git_clear_working_dir",
    ),
    "excel": Labelled(
        replace(SERVERS["excel"], seed=seed_formulas),
        each("list_workbooks") | each("describe_workbook export_workbook", path="sales.xlsx")
        | each("describe_sheet read_range", **SALES) | each("find_cells", path="sales.xlsx", query="North")
        | each("trace_formula", **SALES, range="D2", direction="precedents"),
        "read_vba",
    ),
    "word": Labelled(
        replace(SERVERS["word"], seed=seed_comments),
        each("get_document_info get_document_text get_document_outline get_document_xml", **REPORT)
        | each("get_all_comments validate_document_footnotes", **REPORT) | each("list_available_documents")
        | each("get_paragraph_text_from_document", **REPORT, paragraph_index=1)
        | each("find_text_in_document", **REPORT, text_to_find="Sales")
        | each("get_comments_by_author", **REPORT, author="Bo"),
        "get_comments_for_paragraph",  # it finds no comment, even on the paragraph that has one
    ),
    "notes": Labelled(
        SERVERS["notes"],
        each("list_directory get_vault_stats list_all_tags") | each("search_notes", query="tea")
        | each("read_note get_frontmatter get_note_outline", path=GARDEN) | each("wiki_link", document="idea")
        | each("read_multiple_notes get_notes_info", paths=[GARDEN])
        | each("read_note_lines", path=GARDEN, startLine=1, endLine=6),
        "manage_tags",
    ),
    "tasks": Labelled(
        SERVERS["tasks"],
        each("list_requests") | each("get_next_task", requestId="req-1") | each("open_task_details", taskId="task-1"),
    ),
    "processes": Labelled(
        SERVERS["processes"],
        each("get_config list_processes") | each("read_file get_file_info", path="$DATA/settings.json")
        | each("read_multiple_files", paths=["$DATA/settings.json"]) | each("list_directory", path="$DATA")
        | each("start_search", path="$DATA", pattern="app") | each("get_usage_stats get_recent_tool_calls")
        | each("get_prompts", action="get_prompt", promptId="onb2_01"),
        "get_more_search_results list_searches list_sessions read_process_output",
    ),
    "filesystem": Labelled(
        official("filesystem", arguments=("$DATA",), files=FOLDER, prepare=save_picture),
        each("read_file read_text_file get_file_info", path="$DATA/README.md") | each("list_allowed_directories")
        | each("list_directory list_directory_with_sizes directory_tree", path="$DATA")
        | each("read_media_file", path="$DATA/sketch.png") | each("read_multiple_files", paths=["$DATA/README.md"])
        | each("search_files", path="$DATA", pattern="*.md"),
    ),
    "memory": Labelled(
        official("memory", env={"MEMORY_FILE_PATH": "$DATA/memory.jsonl"}, seed=seed_graph),
        each("read_graph") | each("search_nodes", query="tea") | each("open_nodes", names=["Ada"]),
    ),
    "official-git": Labelled(
        official_python("git", arguments=("--repository", "$DATA"), files=SERVERS["git"].files, prepare=stage_a_file),
        each("git_status git_diff_unstaged git_diff_staged git_log", repo_path="$DATA")
        | each("git_diff", repo_path="$DATA", target="HEAD~1") | each("git_show", repo_path="$DATA", revision="HEAD")
        | each("git_branch", repo_path="$DATA", branch_type="local"),
    ),
    "time": Labelled(
        official_python("time"),
        each("get_current_time", timezone="UTC")
        | each("convert_time", source_timezone="UTC", time="09:30", target_timezone="Asia/Tokyo"),
    ),
    "everything": Labelled(
        official("everything"),
        each("get-env get-resource-links get-resource-reference get-tiny-image") | each("echo", message="tea")
        | each("get-annotated-message", messageType="success") | each("get-structured-content", location="Chicago")
        | each("get-sum", a=2, b=3) | each("trigger-long-running-operation", duration=0.1, steps=1),
        "get-roots-list trigger-sampling-request trigger-elicitation-request",  # listed only for some clients
    ),
}  # fmt: skip
