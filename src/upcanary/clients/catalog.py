"""The clients: where each keeps its servers, and how it spells them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from upcanary.support.json_values import JsonPath

# Placeholder syntaxes. The groups are `env` with its `default`, `editor` (a variable of the editor) and `file`.
SHELL_STYLE = r"\$\{(?P<env>[A-Za-z_]\w*+)(?::-(?P<default>[^{}]*+))?\}"
# Without braces only capitals count, since `$` also occurs in passwords.
_BARE_TOO = r"\$(?:(?P<brace>\{)|(?=[A-Z0-9_]++\b))(?P<env>[A-Za-z_]\w*+)(?(brace)(?::-(?P<default>[^{}]*+))?\})"
_EDITOR_STYLE = (
    r"\$\{(?:env:(?P<env>[^{}]++)"
    r"|(?P<editor>(?:input|config|command|workspaceFolder):[^{}]++|workspace\w++|userHome|pathSeparator|cwd|/))\}"
)


@dataclass(frozen=True)
class Client:
    name: str
    project_files: tuple[str, ...] = ()
    user_files: tuple[str, ...] = ()  # each starts with a key of `_folders`
    tables: tuple[JsonPath, ...] = (("mcpServers",),)
    placeholders: str = ""
    variable: str = "${%s}"  # how it refers to an environment variable
    env_key: str = "env"
    headers_key: str = "headers"
    url_key: str = "url"
    bare_url_is_sse: bool = False  # `url` without a `type`
    stdio_type: str = "stdio"
    http_type: str = "http"
    command_is_array: bool = False
    remote_only: tuple[str, ...] = ()  # keys that it rejects beside a command
    starts_in: str | None = None  # the working directory of its servers, if not the project


CLAUDE_CODE = Client("Claude Code", (".mcp.json",), ("claude/.claude.json",), placeholders=SHELL_STYLE)
CODEX = Client(
    "Codex",
    (".codex/config.toml",),
    ("codex/config.toml",),
    tables=(("mcp_servers",),),
    headers_key="http_headers",
    remote_only=("oauth", "oauth_resource", "auth", "bearer_token"),
)
CLIENTS = (
    CLAUDE_CODE,
    Client("Claude Desktop", user_files=("apps/Claude/claude_desktop_config.json",), starts_in="/"),
    Client(
        "Cursor", (".cursor/mcp.json",), ("home/.cursor/mcp.json",), placeholders=_EDITOR_STYLE, variable="${env:%s}"
    ),
    Client(
        "VS Code",
        (".vscode/mcp.json",),
        ("apps/Code/User/mcp.json", "apps/Code/User/profiles/*/mcp.json", "apps/Code - Insiders/User/mcp.json"),
        tables=(("servers",),),
        placeholders=_EDITOR_STYLE,
        variable="${env:%s}",
    ),
    Client(
        "Windsurf",
        user_files=("home/.codeium/windsurf/mcp_config.json", "config/devin/mcp_config.json"),
        placeholders=r"\$\{(?:env:(?P<env>[^{}]++)|file:(?P<file>[^{}]++))\}",
        variable="${env:%s}",
        url_key="serverUrl",
    ),
    Client("Zed", (".zed/settings.json",), ("config/zed/settings.json",), tables=(("context_servers",),)),
    CODEX,
    Client(
        "Gemini CLI",
        (".gemini/settings.json",),
        ("home/.gemini/settings.json",),
        placeholders=_BARE_TOO,
        url_key="httpUrl",
        bare_url_is_sse=True,
    ),
    Client(
        "Cline",
        user_files=(
            "home/.cline/data/settings/cline_mcp_settings.json",
            "apps/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        placeholders=r"\$\{env:(?P<env>[^{}]++)\}",
        variable="${env:%s}",
        http_type="streamableHttp",
    ),
    Client(
        "OpenCode",
        ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
        ("xdg/opencode/opencode.json", "xdg/opencode/opencode.jsonc"),
        tables=(("mcp", "servers"), ("mcp",)),
        placeholders=r"\{(?:env:(?P<env>[^{}]++)|file:(?P<file>[^{}]++))\}",
        variable="{env:%s}",
        env_key="environment",
        stdio_type="local",
        http_type="remote",
        command_is_array=True,
        remote_only=("oauth",),
    ),
)


def _folders(platform: str) -> dict[str, Path]:
    def named_by(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    home = Path.home()
    xdg = named_by("XDG_CONFIG_HOME", home / ".config")
    roaming = named_by("APPDATA", home / "AppData/Roaming")
    return {
        "home": home,
        "xdg": xdg,
        "apps": {"darwin": home / "Library/Application Support", "win32": roaming}.get(platform, xdg),
        "config": {"darwin": home / ".config", "win32": roaming}.get(platform, xdg),
        "claude": named_by("CLAUDE_CONFIG_DIR", home),
        "codex": named_by("CODEX_HOME", home / ".codex"),
    }


def user_files(client: Client, platform: str = sys.platform) -> list[Path]:
    folders = _folders(platform)
    paths = []
    for pattern in client.user_files:
        folder, _, rest = pattern.partition("/")
        paths += sorted(folders[folder].glob(rest)) if "*" in rest else [folders[folder] / rest]
    return paths


def recognise(path: Path) -> tuple[Client, Path | None] | None:
    """The client that keeps a config at `path`, and the project's root if it is a project's config."""
    for client in CLIENTS:
        if path in user_files(client):
            return client, None
    for client in CLIENTS:
        for pattern in sorted(client.project_files, key=len, reverse=True):
            if path.match(pattern):
                return client, path.parents[pattern.count("/")]
    for client in CLIENTS:
        if any(path.name == Path(file).name and "_" in path.name for file in client.user_files):
            return client, None  # a name such as claude_desktop_config.json is telling wherever it is
    return None
