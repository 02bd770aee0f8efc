"""Which of a call's arguments are shell commands, by the names and the schema of the tool and its parameters."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from upcanary.classify.shell_dangers import danger_in
from upcanary.classify.shell_programs import SHELLS
from upcanary.schemas.parameters import description, parameter
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_SHELL_NAMES = SHELLS | word_set("shell shellscript terminal powershell pwsh cmd")
_COMMANDS = word_set("command commands cmd cmds cmdline commandline argv entrypoint")
_AFTER_COMMAND = word_set("line lines string str text list array args to run execute")
_ONLY_NAMED = word_set("blocked denied forbidden banned disallowed excluded ignored example")
_RUNNERS = word_set("run exec execute start spawn launch")
_SHELL_TOOLS = _SHELL_NAMES | word_set("command commands exec process ssh tmux pty console")
_DISCUSSES = word_set("explain search lint validate check parse analyze analyse suggest history block deny")
_TYPED = word_set("script code input stdin text keys line")
_ARGUMENT_LISTS = ("args", "arguments", "argv", "params", "parameters")
_PROGRAMS = word_set("program executable binary exe bin")
_FOLDERS = word_set("cwd workdir workingdir workingdirectory directory dir")
_LANGUAGES = word_set("language lang interpreter runtime")
_SAID_TO_BE_A_COMMAND = re.compile(
    r"(?i)(?:(?!(?:of|for|on|about|in|from)\b)[\w/-]+ ){0,3}"
    r"(?:(?:shell|bash|terminal|powershell) (?:command|script|code)|command(?:[ -]line)? to (?:be )?(?:run|execute))"
    r"(?:s|d|\b)(?!'s| (?:output|name|description))"
)
_NEEDS_NO_QUOTES = re.compile(r"""&&|\|\|?|;|>>?|[^\s;&|<>()'"`\\#]++""")


def _line(words: list[Any]) -> str:
    """Many servers hand an argv list to a shell, so `~` and a lone `|` keep their meaning."""
    return " ".join(word if _NEEDS_NO_QUOTES.fullmatch(word) else shlex.quote(word) for word in map(str, words))


def _names_a_command(words: list[str]) -> bool:
    last = next((word for word in reversed(words) if word not in _AFTER_COMMAND), "")
    is_command = last in _COMMANDS or last in _SHELL_NAMES or (last == "script" and words[0] in _SHELL_NAMES)
    return (is_command and _ONLY_NAMED.isdisjoint(words)) or words in (["run"], ["exec"])


def _scripts(value: Any, rest: Any) -> Iterator[str]:
    """`rest` is what another parameter adds to the command line."""
    tail = _line(rest) if isinstance(rest, list) else rest if isinstance(rest, str) else ""
    if isinstance(value, str):
        yield f"{value} {tail}" if tail else value
    elif isinstance(value, list) and value and all(isinstance(item, str | int | float) for item in value):
        yield f"{_line(value)} {tail}"


def _commands_in(holder: JsonObject, tool_words: list[str], definition: JsonObject | None) -> Iterator[str]:
    named = {key: words_of(key[:100]) for key, value in holder.items() if isinstance(value, str | list)}
    rest = next((key for key in _ARGUMENT_LISTS if key in named), "")
    commands = [
        key
        for key, words in named.items()
        if _names_a_command(words) or _SAID_TO_BE_A_COMMAND.match(description(parameter(definition, key))[:200])
    ]
    # Beside a command, `input` is that command's data. `shell` may only say which shell to use.
    if all(_SHELL_NAMES.issuperset(named[key]) and _COMMANDS.isdisjoint(named[key]) for key in commands):
        languages = {str(holder[key]).lower() for key, words in named.items() if _LANGUAGES.intersection(words)}
        runs = not _RUNNERS.isdisjoint(tool_words)
        is_shell = not _SHELL_TOOLS.isdisjoint(tool_words) or (runs and "script" in tool_words)
        if (runs or is_shell) and languages & _SHELL_NAMES if languages else is_shell:
            commands += (key for key, words in named.items() if words and words[-1] in _TYPED)
        if runs or is_shell:
            commands += [key for key in named if key in _PROGRAMS] or ([rest] if rest else [])
    for number, key in enumerate(sorted(commands, key=lambda key: _COMMANDS.isdisjoint(named[key]))):
        value = holder[key]
        yield from _scripts(value, holder.get(rest) if key != rest and number < 3 else None)
        is_argv = isinstance(value, list) and value and isinstance(value[0], str) and " " not in value[0].strip()
        if isinstance(value, list) and (not is_argv or named[key][-1:] in (["commands"], ["cmds"])):
            yield "\n".join(script for item in value for script in _scripts(item, None))


def shell_danger(name: str, definition: JsonObject | None, arguments: JsonObject) -> str | None:
    """Why a command among the arguments, at any depth, must not run."""
    tool_words = words_of(name[:200])
    if _RUNNERS.isdisjoint(tool_words) and not _DISCUSSES.isdisjoint(tool_words):
        return None
    pending: list[Any] = [arguments]
    for holder in pending:
        pending += (
            each for each in (holder.values() if type(holder) is dict else holder) if type(each) in (dict, list)
        )
        if type(holder) is dict:
            folders = (value for key, value in holder.items() if key.lower().replace("_", "") in _FOLDERS)
            folder = next((each for each in folders if isinstance(each, str)), "")
            for script in _commands_in(holder, tool_words, definition if holder is arguments else None):
                if danger := danger_in(script, folder):
                    return danger
    return None
