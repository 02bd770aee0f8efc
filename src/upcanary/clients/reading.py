"""From the text of a config to its entries."""

import json
import re
import shlex
from dataclasses import replace
from typing import Any

from upcanary.clients.catalog import CODEX, Client
from upcanary.clients.entry import ConfigFile, Entry
from upcanary.clients.wrapper import Wrapper, find_wrapper
from upcanary.model.servers import Target
from upcanary.support.json_values import JsonObject, JsonPath

URL_KEYS = ("httpUrl", "serverUrl", "url")
OVERRIDE_MARK = "UPCANARY_OVERRIDES"
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]++)\}")


class _Malformed(Exception):
    """Holds the key, and what its value must be."""


def read_table(source: ConfigFile, table: JsonPath) -> list[Entry]:
    document = source.document
    if not document.is_object(table):
        if document.value(table):
            raise document.error(table, f"{table[-1]!r} must map the names of servers to their settings")
        return []
    names = [str(name) for name in document.members(table) if (*table, name) not in source.dialect.tables]
    return [entry for name in names if (entry := read_entry(source, table, name))]


def read_entry(source: ConfigFile, table: JsonPath, name: str) -> Entry | None:
    """None for what has neither command nor URL, such as a server that an editor's extension provides."""
    settings = source.document.value((*table, name))
    if not isinstance(settings, dict):
        return None
    # Zed's older form and Cline's newer one have the command a level further down.
    nested = [key for key in ("command", "transport") if isinstance(settings.get(key), dict)][:1]
    fields = settings[nested[0]] if nested else settings
    try:
        written = _written(source.dialect, fields)
    except _Malformed as error:
        key, expected = error.args
        raise source.document.error((*table, name, *nested, key), f"{key!r} of {name!r} must be {expected}") from None
    if not written.command and not written.url:
        if fields.get("args"):
            raise source.document.error((*table, name), f'{name!r} has "args" but no "command"')
        return None
    wrapping = find_wrapper(written.command)
    declared = _see_through(source.dialect, written, wrapping) if wrapping else written
    env = {key: value for key, value in declared.env.items() if key != OVERRIDE_MARK}
    return Entry(
        name=name,
        declared=replace(declared, env=env),
        why_disabled="it is disabled" if is_enabled(settings) is False else "",
        source=source,
        table=table,
        body=(name, *nested),
        fields=fields,
        wrapping=wrapping,
        is_override=OVERRIDE_MARK in declared.env and table[:1] == ("projects",),
    )


def is_enabled(settings: Any) -> bool | None:
    """What an entry's own settings say, if anything."""
    if not isinstance(settings, dict) or settings.keys().isdisjoint(("enabled", "disabled")):
        return None
    return settings.get("disabled") is not True and settings.get("enabled") is not False


def program_key(fields: JsonObject) -> str:
    return "path" if "path" in fields and "command" not in fields else "command"


def url_key(fields: JsonObject) -> str:
    return next((key for key in URL_KEYS if fields.get(key)), "url")


def is_command_line(program: Any) -> bool:
    """Whether `command` holds arguments too, which some clients allow. A path may hold spaces."""
    return isinstance(program, str) and re.match(r"[\w.-]+ +[^ ]", program) is not None


def _written(dialect: Client, fields: JsonObject) -> Target:
    key = program_key(fields)
    if isinstance(fields.get(key), list):
        command = _words(fields, key)
    elif is_command_line(program := _string(fields, key)):
        try:
            command = shlex.split(program.replace("\\", "\\\\"))
        except ValueError:
            raise _Malformed(key, "a command whose quotes are closed") from None
    else:
        command = [program] if program else []
    _string(fields, "envFile")
    env, cwd = _mapping(fields, dialect.env_key), _string(fields, "cwd") or None
    if command:
        return Target(command=(*command, *_words(fields, "args")), env=env, cwd=cwd)
    return Target(
        url=_string(fields, url_key(fields)),
        headers=_mapping(fields, dialect.headers_key) | headers_from_variables(fields),
        transport="sse" if fields.get("type") == "sse" else "auto",
        env=env,
        cwd=cwd,
    )


def headers_from_variables(fields: JsonObject) -> dict[str, str]:
    """Codex has no placeholders, and names the variables that hold headers instead. Only the token must be set."""
    fixed, named = _mapping(fields, "http_headers"), _mapping(fields, "env_http_headers")
    headers = {name: f"${{{variable}:-{fixed.get(name, '')}}}" for name, variable in named.items()}
    if variable := _string(fields, "bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return headers


def _see_through(dialect: Client, written: Target, wrapper: Wrapper) -> Target:
    if wrapper.server_at < len(written.command):
        return replace(written, command=written.command[wrapper.server_at :])
    env = dict(written.env)

    def in_dialect(text: str) -> str:
        return _VARIABLE.sub(lambda match: dialect.variable % match[1], text)

    headers = {}
    for option, text in wrapper.options:
        if option == "--header":
            name, _, value = text.partition(":")
            headers[name.strip()] = in_dialect(value.strip())
        elif option == "--header-env":
            name, _, variable = text.partition("=")
            headers[name] = written.env.get(variable, dialect.variable % variable)
            env.pop(variable, None)
    if dialect is CODEX:  # unwrapped, these are its `env_http_headers`
        headers = {name: re.sub(r"^\$\{(\w+)\}$", r"${\1:-}", value) for name, value in headers.items()}
    url = in_dialect(wrapper.value("--url") or "")
    sse = wrapper.value("--transport") == "sse"
    return replace(written, command=(), url=url, headers=headers, transport="sse" if sse else "auto", env=env)


def _string(fields: JsonObject, key: str) -> str:
    if not isinstance(value := fields.get(key), str | None):
        raise _Malformed(key, "a string")
    return _word(value or "", key, "a string")


def _word(value: Any, key: str, expected: str) -> str:
    if not isinstance(value, str | int | float):
        raise _Malformed(key, expected)
    if "\0" in str(value):
        raise _Malformed(key, "free of NUL characters")
    return value if isinstance(value, str) else json.dumps(value)


def _words(fields: JsonObject, key: str) -> list[str]:
    if not isinstance(values := fields.get(key), list | None):
        raise _Malformed(key, "a list of strings")
    return [_word(value, key, "a list of strings") for value in values or ()]


def _mapping(fields: JsonObject, key: str) -> dict[str, str]:
    expected = "an object whose values are strings"
    if not isinstance(values := fields.get(key), dict | None):
        raise _Malformed(key, expected)
    return {name: _word(value, key, expected) for name, value in (values or {}).items() if value is not None}
