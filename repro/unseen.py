"""The servers and pairs of releases that were kept unseen while the rules were written. Tune no rule to them.

The dropped slips and the labels of the pairs are model-labelled: they were read in the source before any run.
"""

import json

from offline_checks import Setting
from slip_servers import Server


def task(number, title, done, approved):
    text = {"title": title, "description": f"{title} this week", "completedDetails": "Went well" if done else ""}
    return {"id": f"task-{number}", "done": done, "approved": approved} | text


REQUEST = {
    "requestId": "req-1",
    "originalRequest": "Open the online shop before the winter season",
    "splitDetails": "One task for each page",
    "tasks": [task(1, "Design the basket", True, True), task(2, "Take payments", False, False)],
    "completed": False,
}
UNSEEN = [
    Server(
        "npm",
        "@kazuph/mcp-taskmanager",
        "1.1.1",
        "2026-06-14",
        "mcp-taskmanager",
        Setting(
            (), {"TASK_MANAGER_FILE_PATH": "{data}/tasks.json"}, {"tasks.json": json.dumps({"requests": [REQUEST]})}
        ),
        {"dist/index.js": "227-564 588-714"},
        {
            "dist/index.js:262:40 and for or": "it only decides on a log line",
            "dist/index.js:258:13 dropped await": "the folder exists",
            "dist/index.js:250:13 dropped statement": "no call makes the file unreadable",
            "dist/index.js:246:38 off by one": "no call leaves the file without a request",
        },
    ),
    Server(
        "npm",
        "@modelcontextprotocol/server-google-maps",
        "0.6.2",
        "2024-12-06",
        "mcp-server-google-maps",
        Setting((), {"GOOGLE_MAPS_API_KEY": "AIzaMadeup1234567890"}),
        {"dist/index.js": "168-395 409-459"},
        {
            "dist/index.js:443:29 dropped field": "no listed tool gets here",
        },
    ),
    Server(
        "pypi",
        "mcp-text-editor",
        "1.0.2",
        "2024-12-24",
        "mcp-text-editor",
        Setting(),
        {"text_editor.py": "25-447", "server.py": "82-105 176-242 260-275"},
        {
            "text_editor.py:333:25 dropped field": "an earlier test returns first",
            "text_editor.py:106:25 swapped arguments": "min takes them in any order",
            "text_editor.py:157:61 swapped arguments": "min takes them in any order",
        },
    ),
    Server(
        "pypi",
        "mcp-obsidian",
        "0.2.2",
        "2025-04-03",
        "mcp-obsidian",
        Setting((), {"OBSIDIAN_API_KEY": "madeup1234567890"}),
        {
            "obsidian.py": "21-263",
            "tools.py": "44-55 77-91 114-127 155-189 216-228 269-288 316-331 357-369 396-408 431-448 483-508 538-555",
        },
        {
            "tools.py:320:35 changed default": "the argument is required",
            "tools.py:493:39 and for or": "only a call that the schema forbids shows it",
            "tools.py:540:39 and for or": "only a call that the schema forbids shows it",
        },
    ),
]
