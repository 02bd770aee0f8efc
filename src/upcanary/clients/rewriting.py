"""The smallest edits that put upcanary in front of one entry, take it out again, or change a version.

Each function takes a document and the path of the entry's table in it. Keys are renamed in place and values are
moved as they are spelled, which is why unwrapping gives back the same bytes.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from upcanary.clients.catalog import CODEX, GEMINI, SHELL_STYLE
from upcanary.clients.document import Document, literal
from upcanary.clients.entry import Entry
from upcanary.clients.reading import URL_KEYS, headers_from_variables, is_command_line, program_key, url_key
from upcanary.clients.wrapper import Wrapper, WrapperKind
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonPath

MODE_WORDS = {"record": ("record",), "guard": ("guard", "--record")}
_RESTORABLE_OPTIONS = {"--name", "--store", "--record", "--url", "--transport", "--header", "--header-env"}
_HELPER_KEYS = ("headersHelper", "http_headers_helper", "authProviderType")
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
# What a wrapper needs to reach a server, to trust it, and to find the tokens of `upcanary login`.
_REMOTE_VARIABLES = (
    *_PROXY_VARIABLES,
    *map(str.lower, _PROXY_VARIABLES),
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "XDG_DATA_HOME",
)


def why_not_wrap(entry: Entry) -> str | None:
    if entry.obstacle:
        return entry.obstacle
    if is_command_line(entry.fields.get("command")):
        return 'its "command" holds arguments too; move them to "args"'
    if entry.declared.command:
        return None
    if entry.fields.get("type") in ("ws", "websocket"):
        return "upcanary does not speak WebSocket; use the server's HTTP address"
    if len(keys := [key for key in URL_KEYS if entry.fields.get(key)]) > 1:
        return f'it has both "{keys[0]}" and "{keys[1]}", and the other would get past the wrapper; keep one'
    if twice := headers_from_variables(entry.fields).keys() & (entry.fields.get("http_headers") or {}):
        return f'it gives the header "{min(twice)}" both as a value and as a variable; keep one'
    for key in _HELPER_KEYS:
        if key in entry.fields:
            return f'only {entry.client} can get credentials through "{key}"; give them as a header instead'
    for key in entry.source.dialect.remote_only:
        if key in entry.fields:
            return f'{entry.client} rejects "{key}" beside a command; remove that key'
    return None


def why_not_unwrap(entry: Entry, wrapper: Wrapper) -> str | None:
    dialect, declared = entry.source.dialect, entry.declared
    if own := [name for name, _ in wrapper.options if name not in _RESTORABLE_OPTIONS]:
        return f"its wrapper has the option {own[0]}, which would be lost; remove that first"
    if is_command_line(entry.fields.get("command")):
        return 'its "command" holds arguments too; move them to "args"'
    if declared.command or dialect.placeholders:
        return None
    unspellable = [value for name, value in declared.headers.items() if not _codex_variable(entry, name, value)]
    if any("${" in value for value in (declared.url, *unspellable)) or (dialect is CODEX and declared.env):
        return f"{entry.client} cannot express its variables without the wrapper; rewrite it by hand"
    return None


def wrap(
    document: Document, table: JsonPath, entry: Entry, prefix: Sequence[str], like: Entry | None = None
) -> Document:
    """`prefix` is the wrapper's command line up to the server.

    To repeat the very edit that an earlier version of upcanary made, give its result as `like`.
    """
    at = (*table, *entry.body)
    words = [literal(word) for word in prefix]
    if entry.declared.url:
        return _wrap_remote(document, at, entry, words, like)
    program = program_key(entry.fields)
    if isinstance(entry.fields[program], list):
        return document.insert((*at, program), 0, [*words, '"--"'])
    arguments = [*words[1:], '"--"', document.source((*at, program))]
    document = document.set((*at, program), words[0])
    if entry.fields.get("args") is None:
        return _put(document, (*at, "args"), _array(arguments), after=program)
    return document.insert((*at, "args"), 0, arguments)


def _wrap_remote(document: Document, at: JsonPath, entry: Entry, words: list[str], like: Entry | None) -> Document:
    dialect, fields = entry.source.dialect, entry.fields
    key = url_key(fields)
    words = [*words, '"--url"', document.source((*at, key))]
    options_at = len(words)
    # Gemini has two usual spellings, and naming the default transport tells `unwrap` that it was the bare `url`.
    if entry.declared.transport == "sse" or (dialect is GEMINI and key == "url" and "type" not in fields):
        words += ['"--transport"', literal(entry.declared.transport)]

    headers, env = (*at, dialect.headers_key), (*at, dialect.env_key)
    indirect = headers_from_variables(fields)
    variables = _header_variables([name for name in entry.declared.headers if name not in indirect])
    for name, variable in variables.items():
        words += ['"--header-env"', literal(f"{name}={variable}")]
        document = document.rename((*headers, name), variable)
    for name, value in indirect.items():
        words += ['"--header"', literal(f"{name}: {value}")]
    if like:
        words[options_at:] = map(literal, written_words(like)[options_at:])
    if variables and fields.get(dialect.env_key):
        for variable in variables.values():
            document = document.add((*env, variable), document.source((*headers, variable)))
        document = document.remove(headers)
    elif dialect.headers_key in fields:
        document = document.remove(env).rename(headers, dialect.env_key)

    document = document.remove((*at, "command")).remove((*at, "args")).rename((*at, key), "command")
    if dialect.command_is_array:
        document = document.set((*at, "command"), _array(words))
    else:
        document = document.set((*at, "command"), words[0]).add((*at, "args"), _array(words[1:]), after="command")
    if dialect is CODEX:
        # Codex gives a child only the variables that are named here.
        names = [match["env"] for value in indirect.values() for match in re.finditer(SHELL_STYLE, value)]
        if passed := like.fields.get("env_vars") if like else [*names, *_REMOTE_VARIABLES]:
            document = _put(document, (*at, "env_vars"), literal(passed), after="args")
    document = document.remove((*at, "env_http_headers")).remove((*at, "bearer_token_env_var"))
    return document.set((*at, "type"), literal(dialect.stdio_type)) if "type" in fields else document


def _header_variables(names: list[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name in names:
        variable = "UPCANARY_HEADER_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
        variables[name] = f"{variable}_{len(variables)}" if variable in variables.values() else variable
    return variables


def unwrap(document: Document, table: JsonPath, entry: Entry, wrapper: Wrapper) -> Document:
    at = (*table, *entry.body)
    if entry.declared.url:
        return _unwrap_remote(document, at, entry, wrapper)
    words = _word_paths(at, entry)
    program = (*at, program_key(entry.fields))
    if words[0] != program:
        return document.drop_first(program, wrapper.server_at)
    document = document.set(program, document.source(words[wrapper.server_at]))
    return document.drop_first((*at, "args"), wrapper.server_at)


def _unwrap_remote(document: Document, at: JsonPath, entry: Entry, wrapper: Wrapper) -> Document:
    dialect, declared, fields = entry.source.dialect, entry.declared, entry.fields
    sse = declared.transport == "sse"
    key = "url" if dialect is GEMINI and (wrapper.value("--transport") or "type" in fields) else dialect.url_key
    spelled = (document.source(path) for path in _word_paths(at, entry) if document.value(path) == declared.url)
    document = document.set((*at, "command"), next(spelled, literal(declared.url))).rename((*at, "command"), key)
    document = document.remove((*at, "env_vars")).remove((*at, "args"))
    if "type" in fields or (sse and dialect is not GEMINI):
        document = _put(document, (*at, "type"), literal("sse" if sse else dialect.http_type), after=key)

    headers, env = (*at, dialect.headers_key), (*at, dialect.env_key)
    pairs = (text.partition("=") for text in wrapper.values("--header-env"))
    moved = {name: variable for name, _, variable in pairs if variable in (fields.get(dialect.env_key) or {})}
    direct = {name: value for name, value in declared.headers.items() if not _codex_variable(entry, name, value)}
    if direct.keys() == moved.keys() and not declared.env:
        for name, variable in moved.items():
            document = document.rename((*env, variable), name)
        document = document.rename(env, dialect.headers_key)
    else:
        for variable in moved.values():
            document = document.remove((*env, variable))
        if not declared.env:
            document = document.remove(env)
        if direct:
            document = _put(document, headers, _mapping(document, direct), after=key)
    return _add_codex_headers(document, at, entry)


def _add_codex_headers(document: Document, at: JsonPath, entry: Entry) -> Document:
    headers = entry.declared.headers
    variables = {name: found for name, value in headers.items() if (found := _codex_variable(entry, name, value))}
    bearer = variables.pop("Authorization", None) if headers.get("Authorization", "").startswith("Bearer ") else None
    if variables:
        document = document.add((*at, "env_http_headers"), _mapping(document, variables), after="url")
    return document.add((*at, "bearer_token_env_var"), literal(bearer), after="url") if bearer else document


def _codex_variable(entry: Entry, header: str, value: str) -> str | None:
    """The variable behind a header, if it is in one of the two forms that Codex has."""
    match = re.fullmatch(r"(Bearer )?\$\{(\w+)(?(1)|:-)\}", value)
    fits = match and entry.source.dialect is CODEX and (header == "Authorization" or not match[1])
    return match[2] if match and fits else None


def switch_mode(document: Document, table: JsonPath, entry: Entry, wrapper: Wrapper, mode: WrapperKind) -> Document:
    words = _word_paths((*table, *entry.body), entry)
    path = words[wrapper.mode_at]
    for flag in reversed(words[wrapper.mode_at + 1 : wrapper.server_at]):
        if document.value(flag) == "--record":
            document = document.remove(flag)
    return document.set(path, ", ".join(map(literal, MODE_WORDS[mode])))


def set_command(document: Document, table: JsonPath, entry: Entry, command: Sequence[str]) -> Document:
    """Changes those words of the server's command that differ from `command`, which is as long."""
    words = _word_paths((*table, *entry.body), entry)
    for index, (old, new) in enumerate(zip(reversed(entry.declared.command), reversed(command), strict=True), 1):
        if old == new:
            continue
        path = words[max(len(words) - index, 0)]  # a command line in one string has fewer paths than words
        source = document.source(path)
        if document.value(path) == old:
            changed = _with_word(source, old, new) or literal(new)
        elif not (
            changed := _with_word(source, old, new) or _with_word(source, literal(old)[1:-1], literal(new)[1:-1])
        ):
            raise UsageError(
                f"{entry.label} quotes its command in a way that cannot be edited safely. Edit it yourself."
            )
        document = document.set(path, changed)
    return document


def set_release(document: Document, table: JsonPath, entry: Entry, command: Sequence[str]) -> Document:
    """As `set_command`, where the launcher's options may also be more or fewer."""
    was = entry.declared.command
    if len(was) == len(command):
        return set_command(document, table, entry, command)
    paths = _word_paths((*table, *entry.body), entry)[-len(was) :]
    if [document.value(path) for path in paths] != list(was):
        raise UsageError(f'{entry.label} has its command in one string. Move its arguments to "args" first.')
    # From the end, so that each edit leaves the places of the next ones as they are.
    for kind, first, end, new_first, new_end in reversed(SequenceMatcher(None, was, command, False).get_opcodes()):
        if kind != "equal":
            *array, index = paths[min(first, len(paths) - 1)]
            assert isinstance(index, int)
            if added := [literal(word) for word in command[new_first:new_end]]:
                document = document.insert(tuple(array), index, added)
            for _ in range(first, end):
                document = document.remove((*array, index + len(added)))
    return document


def _with_word(source: str, old: str, new: str) -> str:
    """Empty if the word is not there."""
    changed, found = re.subn(rf"(?<![^\s\"']){re.escape(old)}(?![^\s\"'\\])", lambda _: new, source, count=1)
    return changed if found else ""


def set_first_words(document: Document, table: JsonPath, entry: Entry, count: int, words: Sequence[str]) -> Document:
    """Puts two or more words in place of the first two or more of the entry's whole command line."""
    first, second, *others = _word_paths((*table, *entry.body), entry)[:count]
    for path in reversed(others):
        document = document.remove(path)
    return document.set(second, ", ".join(map(literal, words[1:]))).set(first, literal(words[0]))


def written_words(entry: Entry) -> list[str]:
    """The entry's whole command line, wrapper included."""
    return [str(entry.source.document.value(path)) for path in _word_paths((*entry.table, *entry.body), entry)]


def _word_paths(at: JsonPath, entry: Entry) -> list[JsonPath]:
    """Where each word of the entry's whole command line is."""
    paths: list[JsonPath] = []
    for key in (program_key(entry.fields), "args"):
        value = entry.fields.get(key) or []
        paths += [(*at, key, index) for index in range(len(value))] if isinstance(value, list) else [(*at, key)]
    return paths


def _put(document: Document, path: JsonPath, source: str, after: str) -> Document:
    return document.set(path, source) if document.span(path) else document.add(path, source, after)


def _array(sources: Sequence[str]) -> str:
    return f"[{', '.join(sources)}]"


def _mapping(document: Document, values: dict[str, str]) -> str:
    if not document.toml:
        return literal(values)
    return "{ " + ", ".join(f"{literal(name)} = {literal(value)}" for name, value in values.items()) + " }"
