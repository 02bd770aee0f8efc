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
    texts = (str(word) for word in words if not isinstance(word, dict | list))
    return " ".join(text if _NEEDS_NO_QUOTES.fullmatch(text) else shlex.quote(text) for text in texts)


def _names_a_command(words: list[str]) -> bool:
    last = next((word for word in reversed(words) if word not in _AFTER_COMMAND), "")
    is_command = last in _COMMANDS or last in _SHELL_NAMES or (last == "script" and words[0] in _SHELL_NAMES)
    return (is_command and _ONLY_NAMED.isdisjoint(words)) or words in (["run"], ["exec"])


def _script(value: Any) -> str:
    return value if isinstance(value, str) else _line(value) if isinstance(value, list) else ""


def _command_keys(holder: JsonObject, tool_words: list[str], definition: JsonObject | None) -> list[str]:
    """The keys that hold commands, the likeliest first."""
    named = {key: words_of(key[:100]) for key, value in holder.items() if isinstance(value, str | list)}
    keys = [
        key
        for key, words in named.items()
        if _names_a_command(words) or _SAID_TO_BE_A_COMMAND.match(description(parameter(definition, key))[:200])
    ]
    # Beside a command, `input` is that command's data. But `shell` may only say which shell to use.
    if all(named[key] == ["shell"] for key in keys):
        languages = {_script(holder[key]).lower() for key, words in named.items() if _LANGUAGES.intersection(words)}
        runs = not _RUNNERS.isdisjoint(tool_words)
        is_shell = not _SHELL_TOOLS.isdisjoint(tool_words) or (runs and "script" in tool_words)
        if (runs or is_shell) and languages & _SHELL_NAMES if languages else is_shell:
            keys += (key for key, words in named.items() if words and words[-1] in _TYPED)
        if runs or is_shell:
            keys += [key for key in named if key in _PROGRAMS] or [key for key in named if key in _ARGUMENT_LISTS]
    return sorted(keys, key=lambda key: (named[key] == ["shell"], key in _ARGUMENT_LISTS))


def _scripts_in(holder: JsonObject, keys: list[str]) -> Iterator[str]:
    for key in keys:
        value, script = holder[key], _script(holder[key])
        if key == keys[0]:  # other parameters may complete it
            script += "".join(f" {_script(holder[each])}" for each in _ARGUMENT_LISTS if each in holder and each != key)
            fed = (holder[each] for each in ("stdin", "input") if each in holder and each not in keys)
            script += "".join(f" <<< {shlex.quote(_script(text))}" for text in fed)
        yield script
        if isinstance(value, list) and (key.lower().endswith(("commands", "cmds")) or " " in _script(value[:1])):
            yield "\n".join(map(_script, value))  # each item is a command of its own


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
            for script in _scripts_in(
                holder, _command_keys(holder, tool_words, definition if holder is arguments else None)
            ):
                if danger := danger_in(script, folder):
                    return danger
    return None
