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
_NESTED_OR_FLAT: tuple[JsonPath, ...] = (("mcpServers",), ())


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
    stdio_type: str = "stdio"
    http_type: str = "http"
    command_is_array: bool = False
    remote_only: tuple[str, ...] = ()  # keys that it rejects beside a command
    starts_in: str | None = None  # the working directory of its servers, if not the project
    merges_files: bool = False  # entries of one name are one server, so any of its files can turn that off


CLAUDE_CODE = Client("Claude Code", (".mcp.json",), ("claude/.claude.json",), placeholders=SHELL_STYLE)
# A `.mcp.json` that Claude Code does not load for a project: it is flat, or refers to a plugin's folder.
PLUGIN = Client("Plugin", tables=_NESTED_OR_FLAT, placeholders=SHELL_STYLE)
CODEX = Client(
    "Codex",
    (".codex/config.toml",),
    ("codex/config.toml",),
    tables=(("mcp_servers",),),
    headers_key="http_headers",
    remote_only=("oauth", "oauth_resource", "auth", "bearer_token"),
    merges_files=True,
)
CURSOR = Client(
    "Cursor", (".cursor/mcp.json",), ("home/.cursor/mcp.json",), placeholders=_EDITOR_STYLE, variable="${env:%s}"
)
VS_CODE = Client(
    "VS Code",
    (".vscode/mcp.json",),
    ("apps/Code/User/mcp.json", "apps/Code/User/profiles/*/mcp.json", "apps/Code - Insiders/User/mcp.json"),
    tables=(("servers",),),
    placeholders=_EDITOR_STYLE,
    variable="${env:%s}",
)
GEMINI = Client(
    "Gemini CLI",
    (".gemini/settings.json",),
    ("gemini/.gemini/settings.json",),
    placeholders=_BARE_TOO,
    url_key="httpUrl",
)
COPILOT = Client(
    "Copilot", (".github/mcp.json",), ("copilot/mcp-config.json",), tables=_NESTED_OR_FLAT, placeholders=_BARE_TOO
)
AMP = Client(
    "Amp",
    (".amp/settings.json", ".amp/settings.jsonc"),
    ("xdg/amp/settings.json", "xdg/amp/settings.jsonc", "roaming/amp/settings.json"),
    tables=(("amp.mcpServers",),),
    placeholders=SHELL_STYLE,
)
CLIENTS = (
    CLAUDE_CODE,
    Client(
        "Claude Desktop",
        user_files=(
            "local/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "apps/Claude/claude_desktop_config.json",
        ),
        starts_in="/",
    ),
    CURSOR,
    VS_CODE,
    Client(
        "Windsurf",
        user_files=("home/.codeium/windsurf/mcp_config.json", "config/devin/mcp_config.json"),
        placeholders=r"\$\{(?:env:(?P<env>[^{}]++)|file:(?P<file>[^{}]++))\}",
        variable="${env:%s}",
        url_key="serverUrl",
    ),
    Client("Zed", (".zed/settings.json",), ("config/zed/settings.json",), tables=(("context_servers",),)),
    CODEX,
    GEMINI,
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
        merges_files=True,
    ),
    COPILOT,
    Client("Kiro", (".kiro/settings/mcp.json",), ("home/.kiro/settings/mcp.json",), placeholders=SHELL_STYLE),
    Client(
        "Roo Code",
        (".roo/mcp.json",),
        ("apps/*/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",),
        placeholders=r"\$\{(?:env:(?P<env>\w++)|(?P<editor>workspaceFolder))\}",
        variable="${env:%s}",
        http_type="streamable-http",
    ),
    Client("Junie", (".junie/mcp/mcp.json",), ("home/.junie/mcp/mcp.json",)),
    AMP,
)
_TELLING_NAMES = ("claude_desktop_config.json", "mcp_config.json", "cline_mcp_settings.json")


def _folders(platform: str) -> dict[str, Path]:
    def named_by(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    def system(macos: str, windows: str, linux: str) -> Path:
        return Path(
            {"darwin": f"/Library/Application Support/{macos}", "win32": windows}.get(platform, f"/etc/{linux}")
        )

    home = Path.home()
    xdg = named_by("XDG_CONFIG_HOME", home / ".config")
    roaming = named_by("APPDATA", home / "AppData/Roaming")
    return {
        "home": home,
        "xdg": xdg,
        "apps": {"darwin": home / "Library/Application Support", "win32": roaming}.get(platform, xdg),
        "config": {"darwin": home / ".config", "win32": roaming}.get(platform, xdg),
        "roaming": roaming,
        "local": named_by("LOCALAPPDATA", home / "AppData/Local"),
        "claude": named_by("CLAUDE_CONFIG_DIR", home),
        "claude-settings": named_by("CLAUDE_CONFIG_DIR", home / ".claude"),
        "claude-system": system("ClaudeCode", "C:/Program Files/ClaudeCode", "claude-code"),
        "codex": named_by("CODEX_HOME", home / ".codex"),
        "copilot": named_by("COPILOT_HOME", home / ".copilot"),
        "gemini": named_by("GEMINI_CLI_HOME", home),
        "gemini-system": system("GeminiCli", "C:/ProgramData/gemini-cli", "gemini-cli"),
    }


def locate(*patterns: str, platform: str = sys.platform) -> list[Path]:
    """The paths on this machine. Each pattern starts with a key of `_folders`."""
    folders = _folders(platform)
    paths = []
    for pattern in patterns:
        folder, _, rest = pattern.partition("/")
        paths += sorted(folders[folder].glob(rest)) if "*" in rest else [folders[folder] / rest]
    return paths


def user_files(client: Client, platform: str = sys.platform) -> list[Path]:
    return locate(*client.user_files, platform=platform)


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
        if path.name in _TELLING_NAMES and any(path.name == Path(file).name for file in client.user_files):
            return client, None
    return None
