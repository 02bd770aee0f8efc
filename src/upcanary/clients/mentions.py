"""Finds the lines of the user's skills, agents, permission rules, hooks and instructions that name a server's tools."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from upcanary.clients.entry import TOOLS_OFF_KEYS, Entry
from upcanary.support.limits import MIB

_IN_A_PROJECT = """
    CLAUDE.md CLAUDE.local.md AGENTS.md GEMINI.md .cursorrules .windsurfrules .clinerules opencode.json opencode.jsonc
    .agents .claude .codex .cursor .gemini .opencode .roo .windsurf .kiro/steering .vscode/settings.json
    .github/copilot-instructions.md .github/agents .github/chatmodes .github/hooks .github/instructions
    .github/prompts .github/skills
""".split()  # noqa: SIM905
# The clients' own folders there also hold every past conversation, so only these parts are read.
_AT_HOME = """
    .claude/CLAUDE.md .claude/settings.json .claude/agents .claude/commands .claude/hooks .claude/rules .claude/skills
    .agents/skills .codex/AGENTS.md .codex/prompts .codex/skills .cursor/hooks.json .cursor/cli-config.json
    .gemini/GEMINI.md .gemini/agents .gemini/commands .gemini/policies .gemini/skills
""".split()  # noqa: SIM905
_SUFFIXES = ("", ".md", ".mdc", ".txt", ".json", ".jsonc", ".toml", ".yaml", ".yml", ".sh", ".py", ".js", ".ts")
_OTHER_TREES = ("node_modules", "worktrees", ".git", "__pycache__")
_MOST_FILES, _LARGEST_FILE = 2000, MIB

# A name as a client qualifies it, or alone. A `*` makes it a pattern.
_NAME = r"[\w*][\w*./:-]{0,200}"
_WRAPPED = r"(?:mcp__?|mcp:)?(?:plugin_[\w-]{1,80}_)?"
# Each list of denials, up to its end: in JSON, or in the front matter of an agent or a skill.
_DENIALS = (
    r'"(?:deny|ask|disallowedTools)"\s*+:\s*+\[(?:"(?:\\.|[^"\\])*+"|[^"\]])*+'
    r"|(?im:^disallowed-?tools:.*+(?:\n[ \t]*+- .*+)*+)"
)


@dataclass(frozen=True)
class Mention:
    place: str  # a file and a line
    name: str  # of a tool, or a pattern for tools
    denies: bool


def mentions_of(tools: Collection[str], server: str, project: Path, entry: Entry | None) -> Iterator[Mention]:
    """Patterns are given too, if they are for this server. `server` is "" if its name in the client is unknown."""
    server = entry.name if entry else server
    own = re.sub(r"[^A-Za-z0-9]", ".", server) or r"[\w-]+?"
    qualified = re.compile(rf"{_WRAPPED}(?i:{own})(?:__|[_/:.])(.+)")
    for path in islice(_files(project), _MOST_FILES):
        if entry and path == entry.file:
            continue  # its other entries are other servers
        text = _text_of(path)
        if not (any(tool in text for tool in tools) or (server and re.search(f"(?i){own}", text))):
            continue
        denials = [found.span() for found in re.finditer(_DENIALS, text)]
        line, counted = 1, 0
        for word in re.finditer(_NAME, text):
            written = word[0].rstrip(".:")
            if name := _tool_in(written, qualified, tools) or _bare(written, word, tools, server):
                line, counted = line + text.count("\n", counted, word.start()), word.start()
                denies = any(start <= word.start() < end for start, end in denials)
                yield Mention(f"{_shown(path, project)}:{line}", name, denies)
    if entry:
        yield from _in_entry(entry, tools, project)


def _tool_in(written: str, qualified: re.Pattern[str], tools: Collection[str]) -> str:
    if written.startswith("*"):  # Markdown's bold
        written = written.strip("*")
    name = found[1].replace(".*", "*") if (found := qualified.fullmatch(written)) else ""
    return name if name in tools or "*" in name else ""


def _bare(written: str, word: re.Match[str], tools: Collection[str], server: str) -> str:
    """A name that is an everyday word counts only as code, in a file that speaks of the server."""
    name = written.strip("*")  # Markdown's bold
    if name not in tools:
        return ""
    is_code = word.string[max(word.start() - 1, 0)] == "`"
    return (
        name
        if re.search(r"[_-]|[a-z][A-Z]", name) or (is_code and server and server.lower() in word.string.lower())
        else ""
    )


def _in_entry(entry: Entry, tools: Collection[str], project: Path) -> Iterator[Mention]:
    """Its own lists of tools, such as those that are approved in advance."""
    for key, names in entry.fields.items():
        if isinstance(names, list) and key not in ("command", "args"):
            named = (name for name in names if isinstance(name, str) and name in tools)
            yield from (
                Mention(f"{_shown(entry.file, project)} ({key})", name, key in TOOLS_OFF_KEYS) for name in named
            )


def _files(project: Path) -> Iterator[Path]:
    home = Path.home()
    roots = [project / name for name in _IN_A_PROJECT if project != home or "." not in name[0]]
    for root in dict.fromkeys([*roots, *(home / name for name in _AT_HOME)]):
        if os.path.isfile(root):
            yield root
        for parent, folders, names in os.walk(root, followlinks=False):
            folders[:] = sorted(name for name in folders if name not in _OTHER_TREES)
            yield from (Path(parent, name) for name in sorted(names) if Path(name).suffix.lower() in _SUFFIXES)


def _text_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_text("utf-8-sig", "replace")
    return ""


def _shown(path: Path, project: Path) -> str:
    if path.is_relative_to(project) and project != Path.home():
        return path.relative_to(project).as_posix()
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else path.name
