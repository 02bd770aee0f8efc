"""Honest releases of API servers, each with the day of its dependencies, and made-up settings that they run on."""

from typing import NamedTuple


class Server(NamedTuple):
    launcher: str
    package: str
    releases: dict
    variables: dict

    def command(self, version):
        return f"{self.launcher}={self.releases[version]} {self.package}@{version}"


NPX, UVX = "npx -y --before", "uvx --exclude-newer"
RESEND = Server(
    NPX,
    "resend-mcp",
    {"2.2.0": "2026-03-06", "2.6.1": "2026-05-30", "2.20.1": "2026-09-13", "2.22.0": "2026-09-16"},
    {"RESEND_API_KEY": "re_madeup1234567890"},
)
ATLASSIAN = Server(
    UVX,
    "mcp-atlassian",
    {"0.11.9": "2025-07-15", "0.21.1": "2026-05-01", "0.23.0": "2026-08-15", "0.23.1": "2026-09-01"},
    {
        "JIRA_URL": "https://example.atlassian.net",
        "JIRA_USERNAME": "me@example.com",
        "JIRA_API_TOKEN": "madeup1234567890",
        "CONFLUENCE_URL": "https://example.atlassian.net/wiki",
        "CONFLUENCE_USERNAME": "me@example.com",
        "CONFLUENCE_API_TOKEN": "madeup0987654321",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    },
)
SERVERS = [
    RESEND,
    Server(
        NPX,
        "@modelcontextprotocol/server-github",
        {"2025.1.23": "2025-01-25", "2025.3.19": "2025-03-21", "2025.4.8": "2025-04-10"},
        {"GITHUB_PERSONAL_ACCESS_TOKEN": "ghp_madeup1234567890"},
    ),
    Server(
        NPX,
        "@zereight/mcp-gitlab",
        {"2.0.34": "2026-03-24", "2.0.36": "2026-04-07", "2.1.49": "2026-08-20", "2.1.64": "2026-09-21"},
        {
            "GITLAB_PERSONAL_ACCESS_TOKEN": "glpat-madeup1234567890",
            "GITLAB_API_URL": "https://gitlab.example.com/api/v4",
            "GITLAB_DISABLE_VERSION_CHECK": "true",
        },
    ),
    Server(
        NPX,
        "firecrawl-mcp",
        {"1.12.0": "2025-07-02", "3.11.0": "2026-03-14", "3.25.3": "2026-09-24", "3.26.0": "2026-10-01"},
        {"FIRECRAWL_API_KEY": "fc-madeup1234567890"},
    ),
    ATLASSIAN,
]
