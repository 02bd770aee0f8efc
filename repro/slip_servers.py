"""The servers that `slips.py` mutates and that were known while the rules were written.

The dropped slips are model-labelled: they were read, for the default seed, before any run.
"""

import json
from typing import NamedTuple

from offline_checks import Setting


class Server(NamedTuple):
    registry: str
    package: str
    version: str
    day: str  # of its dependencies
    program: str
    setting: Setting
    handlers: dict  # a file of the package: the lines of its handlers and their helpers
    dropped: dict  # a slip's name: why no tool call can show it


GRAPH = [
    {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Runs the shop", "Likes Assam"]},
    {"type": "entity", "name": "Bo", "entityType": "person", "observations": ["Packs the orders"]},
    {"type": "entity", "name": "Teahouse", "entityType": "company", "observations": ["Founded in Leeds"]},
    {"type": "relation", "from": "Ada", "to": "Teahouse", "relationType": "owns"},
    {"type": "relation", "from": "Bo", "to": "Ada", "relationType": "reports_to"},
]
KNOWN = [
    Server(
        "npm",
        "@modelcontextprotocol/server-filesystem",
        "2026.1.14",
        "2026-01-16",
        "mcp-server-filesystem",
        Setting(("{data}",)),
        {
            "dist/index.js": "118-153 193-222 237-254 266-274 290-297 309-317 329-339 352-401 414-453 466-476 "
            "491-499 511-521 531-537",
            "dist/lib.js": "19-310",
        },
        {
            "dist/index.js:370:17 dropped field": "only a broken link gets here, and it is no folder either way",
            "dist/lib.js:193:17 dropped statement": "it cleans up after a failure of the disk",
        },
    ),
    Server(
        "npm",
        "@modelcontextprotocol/server-memory",
        "2026.1.26",
        "2026-01-29",
        "mcp-server-memory",
        Setting((), {"MEMORY_FILE_PATH": "{data}/memory.jsonl"}, {"memory.jsonl": "\n".join(map(json.dumps, GRAPH))}),
        {"dist/index.js": "50-184 212-218 229-235 252-258 270-276 291-297 309-315 325-331 343-349 361-367"},
        {},
    ),
    Server(
        "pypi",
        "mcp-server-git",
        "2026.1.14",
        "2026-01-16",
        "mcp-server-git",
        Setting(("--repository", "{data}")),
        {"server.py": "110-269 382-492"},
        {
            "server.py:482:50 changed default": "the argument is required, and the SDK checks that",
            "server.py:230:46 lost filter, sort or escape": "it resolves a start-up option",
        },
    ),
    Server(
        "npm",
        "@modelcontextprotocol/server-github",
        "2025.4.8",
        "2025-04-10",
        "mcp-server-github",
        Setting((), {"GITHUB_PERSONAL_ACCESS_TOKEN": "ghp_madeup1234567890"}),
        {
            "dist/index.js": "190-417",
            "dist/common/utils.js": "4-41",
            "dist/operations/branches.js": "16-59",
            "dist/operations/commits.js": "10-16",
            "dist/operations/files.js": "53-137",
            "dist/operations/issues.js": "48-80",
            "dist/operations/pulls.js": "150-219",
            "dist/operations/repository.js": "22-46",
            "dist/operations/search.js": "30-38",
        },
        {},
    ),
]
