"""The servers of `reach.py` that were kept unseen while the probes were written, with their model-labelled tools."""

import json

from reach_known import Labelled, each, save_picture
from workloads import Server


def seed_board(call, data):
    epic = json.loads(call("create_epic", title="Online shop", priority="P1"))["epic_id"]
    story = json.loads(call("create_story", title="Checkout", epic_id=epic))["story_id"]
    titles = ("Design the basket", "Take payments", "Send receipts", "Write the help page")
    tasks = [json.loads(call("create_task", title=title, story_id=story))["task_id"] for title in titles]
    call("update_task_status", task_id=tasks[0], status="in_progress")
    call("set_task_handoff", task_id=tasks[0], status="PASS", summary="The layout is agreed.")
    call("set_blocker", task_id=tasks[1], reason="Waiting for the bank")
    call("add_dependency", task_id=tasks[2], depends_on_task_id=tasks[0])


def notebook(title, *sources):
    code = {"cell_type": "code", "execution_count": None, "outputs": []}
    cells = [{"cell_type": "markdown", "source": f"# {title}"}, *(code | {"source": source} for source in sources)]
    cells = [cell | {"id": f"cell-{number}", "metadata": {}} for number, cell in enumerate(cells)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)


NOTEBOOKS = {
    "data/sales.ipynb": notebook("Sales", "import csv", "rows = list(csv.reader(open('sales.csv')))"),
    "data/drafts/costs.ipynb": notebook("Costs", "rent = 900\nprint(rent * 12)"),
}
LEDGER = """2026-01-01 open Assets:Bank EUR
2026-01-01 open Expenses:Food EUR
2026-01-01 open Income:Salary EUR

2026-01-25 * "Northwind" "January pay"
  Assets:Bank  2400.00 EUR
  Income:Salary

2026-02-02 * "Corner shop" "Tea and bread"
  Expenses:Food  7.40 EUR
  Assets:Bank
"""
BANK = {
    "data/shop/projectbrief.md": "# Shop\n\nSell tea by post.\n",
    "data/shop/progress.md": "# Progress\n\nThe basket works.\n",
    "data/garden/projectbrief.md": "# Garden\n\nPlan the beds.\n",
}
CODE = {
    "data/README.md": "# Shop\n\nAdds up baskets.\n",
    "data/shop/basket.py": "class Basket:\n    def __init__(self):\n        self.prices = []\n\n\n"
    "def total(basket):\n    return sum(basket.prices)\n",
    "data/shop/cli.py": "from shop.basket import Basket, total\n\n\ndef run():\n    print(total(Basket()))\n",
}
TABLES = {
    "data/customers.csv": "id,name,city\n1,Ada,Leeds\n2,Bo,Oslo\n3,Cy,\n",
    "data/orders.csv": "customer,item,total\n1,tea,19.5\n1,tea,19.5\n2,kettle,120\n",
}
VAULT = {
    "data/Garden.md": "---\ntags: [home]\nstatus: active\n---\n# Garden\n\nPlant beans. [[Tea]] [[Compost]]\n\n"
    "![[sketch.png]]\n",
    "data/Ideas/Tea.md": "---\ntags: [idea]\nstatus: draft\n---\n# Tea\n\nSell tea by post. See [[Garden]].\n",
    "data/Shopping.md": "- milk\n- beans\n",
}
TOKEN = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZGEifQ.c2ln"

FRESH = {
    "board": Labelled(
        Server(
            "npm", "@stevestomp/ohno-mcp", "0.20.0", "2026-11-01", "ohno-mcp", [],
            env={"OHNO_DB_PATH": "$DATA/.ohno/tasks.db"}, files={"data/.ohno/.gitkeep": ""}, seed=seed_board,
        ),
        each("get_project_status get_session_context get_tasks get_next_task get_next_batch get_blocked_tasks")
        | each("list_stories get_epics get_kanban_board")
        | each("get_task get_task_handoff get_task_dependencies", task_id=r"~task-\w+")
        | each("get_story", story_id=r"~story-\w+") | each("get_epic", epic_id=r"~epic-\w+"),
    ),
    "notebooks": Labelled(
        Server(
            "pypi", "jupyter-editor-mcp", "0.2.2", "2026-02-01", "jupyter-editor-mcp", [],
            env={"FASTMCP_CHECK_FOR_UPDATES": "off"}, files=NOTEBOOKS,
        ),
        each("ipynb_read_notebook ipynb_list_cells ipynb_get_metadata", ipynb_filepath="$DATA/sales.ipynb")
        | each("ipynb_validate_notebook ipynb_get_notebook_info", ipynb_filepath="$DATA/sales.ipynb")
        | each("ipynb_get_cell", ipynb_filepath="$DATA/sales.ipynb", cell_index=1)
        | each("ipynb_search_cells", ipynb_filepath="$DATA/sales.ipynb", pattern="csv")
        | each("ipynb_search_notebooks", ipynb_filepaths=["$DATA/sales.ipynb"], pattern="csv")
        | each("ipynb_validate_notebooks_batch", ipynb_filepaths=["$DATA/sales.ipynb"])
        | each("ipynb_list_available_kernels"),
    ),
    "ledger": Labelled(
        Server(
            "pypi", "beancount-mcp", "0.1.1", "2025-04-15", "beancount-mcp", [],
            arguments=("--transport=stdio", "$DATA/main.bean"), files={"data/main.bean": LEDGER},
        ),
        each("beancount_accounts beancount_current_date") | each("beancount_query", query="SELECT date, narration"),
        "beancount_get_transaction",  # it needs ids that a ledger does not have by itself
    ),
    "memory-bank": Labelled(
        Server(
            "npm", "@allpepper/memory-bank-mcp", "0.2.2", "2026-11-01", "mcp-server-memory-bank", [],
            env={"MEMORY_BANK_ROOT": "$DATA"}, files=BANK,
        ),
        each("list_projects") | each("list_project_files", projectName="shop")
        | each("memory_bank_read", projectName="shop", fileName="progress.md"),
    ),
    "code-index": Labelled(
        Server(
            "pypi", "code-index-mcp", "2.17.1", "2026-08-01", "code-index-mcp", [],
            arguments=("--project-path", "$DATA"), env={"TMPDIR": "$DATA/../home"}, files=CODE,
        ),
        each("search_code_advanced", pattern="total") | each("find_files", pattern="*.py")
        | each("get_settings_info check_temp_directory get_file_watcher_status"),
        "get_file_summary get_symbol_body",  # they need an index that was built on the same connection
    ),
}  # fmt: skip

FRESH2 = {
    "csv": Labelled(
        Server(
            "pypi", "mcp-csv-database", "0.1.7", "2025-09-01", "mcp-csv-database", [],
            arguments=("$DATA",), files=TABLES,
        ),
        each("get_database_schema list_loaded_tables")
        | each("execute_sql_query get_query_plan", query="SELECT * FROM orders")
        | each("find_duplicates analyze_missing_data get_data_summary", table_name="orders")
        | each("get_column_stats", table_name="orders", column_name="total"),
        "get_table_info",  # it always fails
    ),
    "vault": Labelled(
        Server(
            "pypi", "obsidian-mcp", "2.1.6", "2025-07-01", "obsidian-mcp", [],
            env={"OBSIDIAN_VAULT_PATH": "$DATA"}, files=VAULT, prepare=save_picture,
            seed=lambda call, _: call("search_by_regex_tool", pattern="tea"),  # this builds its index
        ),
        each("list_notes_tool list_folders_tool list_tags_tool find_broken_links_tool find_orphaned_notes_tool")
        | each("read_note_tool get_note_info_tool get_backlinks_tool get_outgoing_links_tool", path="Garden.md")
        | each("view_note_images_tool", path="Garden.md") | each("read_image_tool", path="sketch.png")
        | each("search_notes_tool", query="beans") | each("search_by_date_tool")
        | each("search_by_regex_tool", pattern="be.ns")
        | each("search_by_property_tool", property_name="status", value="draft"),
    ),
    "syntax": Labelled(
        Server("pypi", "mcp-server-tree-sitter", "0.7.0", "2026-04-20", "mcp-server-tree-sitter", [], files=CODE),
        each("list_languages list_query_templates_tool") | each("get_node_types", language="python")
        | each("get_query_template_tool", language="python", template_name="functions")
        | each("build_query", language="python", patterns=["functions"])
        | each("adapt_query", query="(function_definition) @f", from_language="python", to_language="javascript"),
        # Most need a project, which the server forgets when it stops.
        "check_language_available diagnose_config list_projects_tool list_files get_file get_file_metadata get_ast "
        "get_node_at_position find_text run_query get_symbols analyze_project get_dependencies analyze_complexity "
        "find_similar_code find_usage",
    ),
    "calculator": Labelled(
        Server("npm", "@coo-quack/calc-mcp", "2.1.1", "2026-11-01", "calc-mcp", []),
        each("random", type="uuid") | each("hash", input="tea", algorithm="sha256") | each("datetime", action="now")
        | each("base64", input="tea", action="encode") | each("encode", input="a b", action="encode", type="url")
        | each("count", text="green tea") | each("math", expression="2+3") | each("luhn", number="79927398713")
        | each("date", action="weekday", date="2026-03-01") | each("regex", pattern="e", text="tea", action="match")
        | each("base", value="255", to=16, **{"from": 10}) | each("convert", value=1, to="m", **{"from": "km"})
        | each("diff", text1="tea", text2="sea") | each("format_validate", input="{}", format="json")
        | each("cron_parse", expression="0 9 * * 1") | each("ip", action="info", ip="127.0.0.1")
        | each("color", color="#336699") | each("char_info", char="é") | each("jwt_decode", token=TOKEN)
        | each("url_parse", url="http://localhost/a?b=1") | each("semver", action="valid", version="1.2.3"),
    ),
}  # fmt: skip
