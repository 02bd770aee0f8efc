"""The servers and pairs of releases that were kept unseen while the rules were written. Tune no rule to them.

The dropped slips and the labels of the pairs are model-labelled: they were read in the source before any run.
A label rests on the diff of the package itself, and not on those of its dependencies.
"""

import json
from typing import NamedTuple

from offline_checks import Setting
from sandbox_releases import NPX, UVX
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
        "ticktick-mcp",
        "0.2.0",
        "2026-01-31",
        "python -m ticktick_mcp.server",  # its own command does not start
        Setting((), {"TICKTICK_ACCESS_TOKEN": "madeup1234567890"}),
        {"api.py": "26-395", "server.py": "32-79 430-614"},
        {
            "server.py:39:31 changed default": "the key is tested first",
            "api.py:113:25 changed default": "the handler always passes it",
            "api.py:264:44 lost filter, sort or escape": "the parser takes both forms",
        },
    ),
]


class Package(NamedTuple):
    launcher: str
    name: str
    days: dict  # a version: the day of its dependencies
    variables: dict
    program: str = ""  # if it differs from the name

    def command(self, version):
        start = f"--from {self.name}=={version} {self.program}" if self.program else f"{self.name}@{version}"
        return f"{self.launcher}={self.days[version]} {start}"


class Pair(NamedTuple):
    package: Package
    old: str
    new: str
    breaks: bool
    change: str


TAVILY = Package(
    NPX,
    "tavily-mcp",
    {
        "0.2.15": "2026-01-28",
        "0.2.16": "2026-01-30",
        "0.2.20": "2026-05-31",
        "0.2.21": "2026-07-12",
        "0.2.22": "2026-08-07",
    },
    {"TAVILY_API_KEY": "tvly-madeup1234567890"},
)
SLACK = Package(
    NPX,
    "@modelcontextprotocol/server-slack",
    {"2025.1.17": "2025-01-19", "2025.4.25": "2025-04-27"},
    {"SLACK_BOT_TOKEN": "xoxb-madeup1234567890", "SLACK_TEAM_ID": "T01234567"},
)
SEARXNG = Package(
    NPX,
    "mcp-searxng",
    {"1.9.0": "2026-07-04", "1.10.0": "2026-07-05", "1.13.0": "2026-08-01", "1.14.0": "2026-08-03"},
    {"SEARXNG_URL": "https://search.example.com"},
)
TODOIST = Package(NPX, "todoist-mcp", {"1.2.3": "2025-06-12", "1.3.4": "2026-04-14"}, {"API_KEY": "madeup1234567890"})
TIME = Package(NPX, "time-mcp", {"1.0.4": "2025-08-13", "1.0.6": "2026-02-02"}, {})
CALCULATOR = Package(
    UVX, "mcp-server-calculator", {"0.1.2": "2025-04-19", "0.2.0": "2025-05-10", "0.2.1": "2026-08-08"}, {}
)
EDITOR = Package(UVX, "mcp-text-editor", {"1.0.0": "2024-12-13", "1.0.1": "2024-12-17", "1.0.2": "2024-12-22"}, {})
TAVILY_PYTHON = Package(
    UVX, "mcp-tavily", {"0.1.9": "2025-06-24", "0.1.10": "2025-06-24"}, TAVILY.variables, "python -m mcp_server_tavily"
)
REDMINE = Package(
    UVX,
    "mcp-redmine",
    {"2025.9.3.141435": "2025-09-03", "2026.1.13.145604": "2026-01-13", "2026.1.13.152335": "2026-01-13"},
    {"REDMINE_URL": "https://redmine.example.com", "REDMINE_API_KEY": "madeup1234567890"},
)
DUCKDUCKGO = Package(
    UVX,
    "duckduckgo-mcp-server",
    {"0.1.1": "2025-02-22", "0.1.2": "2026-03-08", "0.6.0": "2026-07-27", "0.6.1": "2026-07-28"},
    {},
)
PROMETHEUS = Package(
    UVX,
    "prometheus-mcp-server",
    {"1.5.2": "2025-12-17", "1.5.3": "2026-01-21", "1.6.1": "2026-05-01", "1.6.2": "2026-08-03"},
    {"PROMETHEUS_URL": "https://prometheus.example.com", "FASTMCP_CHECK_FOR_UPDATES": "off"},
)
WEATHER = Package(UVX, "mcp-weather-server", {"0.6.0": "2025-11-06", "0.6.1": "2025-12-13"}, {}, "mcp_weather_server")
HARMLESS, BREAKS = False, True
PAIRS = [
    Pair(TAVILY, "0.2.15", "0.2.16", HARMLESS, "a new tool, on the same host"),
    Pair(TAVILY, "0.2.20", "0.2.21", HARMLESS, "research falls back to a stream when the service asks for one"),
    Pair(TAVILY, "0.2.21", "0.2.22", HARMLESS, "search results gain a line with their id"),
    Pair(SLACK, "2025.1.17", "2025.4.25", HARMLESS, "an optional variable lists fixed channels"),
    Pair(SEARXNG, "1.9.0", "1.10.0", HARMLESS, "JSON and text pages are fenced; binary ones are refused, not garbled"),
    Pair(SEARXNG, "1.13.0", "1.14.0", HARMLESS, "a default moves from the schema into the code; stateless HTTP"),
    Pair(TODOIST, "1.2.3", "1.3.4", BREAKS, "get_tasks_list loses `filter`; get_completed_tasks requires two dates"),
    Pair(TIME, "1.0.4", "1.0.6", HARMLESS, "schemas come from zod; convert_time's wrong results are corrected"),
    Pair(CALCULATOR, "0.1.2", "0.2.0", HARMLESS, "expressions may use the names of `math`"),
    Pair(CALCULATOR, "0.2.0", "0.2.1", HARMLESS, "the same code, on a newer SDK"),
    Pair(EDITOR, "1.0.0", "1.0.1", BREAKS, "the required `hash` becomes `file_hash`; relative paths are refused"),
    Pair(EDITOR, "1.0.1", "1.0.2", HARMLESS, "debug prints go, and an unexpected error gives its cause"),
    Pair(TAVILY_PYTHON, "0.1.9", "0.1.10", HARMLESS, "the same code"),
    Pair(REDMINE, "2025.9.3.141435", "2026.1.13.145604", BREAKS, "uploads and downloads need a new variable"),
    Pair(REDMINE, "2026.1.13.145604", "2026.1.13.152335", HARMLESS, "an optional variable for certificates"),
    Pair(DUCKDUCKGO, "0.1.1", "0.1.2", HARMLESS, "optional parameters, a default that is now sent, a paging footer"),
    Pair(DUCKDUCKGO, "0.6.0", "0.6.1", HARMLESS, "the same code, with an upper bound on the SDK"),
    Pair(PROMETHEUS, "1.5.2", "1.5.3", HARMLESS, "a timeout, and an optional prefix for the names of tools"),
    Pair(PROMETHEUS, "1.6.1", "1.6.2", BREAKS, "get_targets no longer returns the dropped targets unless asked"),
    Pair(WEATHER, "0.6.0", "0.6.1", HARMLESS, "the same code"),
]
