"""Signs of a write in a call's arguments. A key gives its value a role, and each role has one check."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from upcanary.classify import verbs as known
from upcanary.classify.names import classify_name, is_read_name, mutation, worst
from upcanary.classify.statements import Certainty, classify_statement, is_store_read
from upcanary.model.calls import Classification
from upcanary.schemas.parameters import choices, defaults_of, description, parameter, parameters, required_names
from upcanary.support.json_values import JsonObject, member
from upcanary.support.words import word_set, words_of

_STATEMENT_KEYS = known.LANGUAGES | word_set("statement statements stmt sqls")
_QUERY_KEYS = word_set("query queries q gql graphql sparql gremlin")
_TEXT_KEYS = word_set("""
    text input expression expr where filter condition clause body request payload data document pipeline stages
    arguments params raw string source content table having
""")
_ACTION_KEYS = word_set("action actions operation operations op ops verb method subcommand")
_COMMAND_KEYS = word_set("command commands cmd cmdline argv")
_CODE_KEYS = word_set("code script javascript js python shell bash function func fn snippet eval program lua")
_PLACES = word_set("path paths file filename filepath dir directory folder to as location")
_CAPTURES = word_set("screenshot snapshot capture render generate")
_DOCUMENTS = word_set("file files document doc note attachment content contents blame code source")
_FLAGS = known.DESTROYS - {"truncate", "empty", "clean"} | word_set("""
    fix autofix mark save write persist store create update upsert insert apply commit push send publish install
    execute run confirm ack acknowledge consume archive move rename replace repair download notify submit deploy
    restart approve modify set sync force inplace
""")
_SUBCOMMANDS = word_set("push commit checkout merge rebase stash patch scale rollout run stop start deploy")
_FILTERS = word_set("include includes exclude show with without is has can only no not skip ignore dry hide allow if")
_SAVES = (
    r"(?i)\b(?:to|for) (?:sav|writ|stor|export|download)|\b(?:be saved|be written|saved to|written to|output)\b"
    r"|(?:^|[.,] )(?:save|write|store|export)s?\b"
)
_WRITING_ENDPOINT = r"/_(delete_by_query|update_by_query|update|bulk|reindex|close|flush)(?:$|[/?])"
_NAMES_A_LANGUAGE = r"\b(?:SQL|Cypher)\b"


class _Tool(NamedTuple):
    name: str
    definition: JsonObject | None


_Check = Callable[[_Tool, str, Any], Classification | None]


@lru_cache(maxsize=4096)
def _mentions(description: str, pattern: str) -> bool:
    return re.search(pattern, description) is not None


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    return frozenset(words_of(name))


def _has_read_verb(name: str) -> bool:
    sign = classify_name(name)
    return sign is not None and sign.effect == "read"


def _statement(tool: _Tool, key: str, value: Any) -> Classification | None:
    return classify_statement(key, value, "statement") if isinstance(value, str) else None


def _query(tool: _Tool, key: str, value: Any) -> Classification | None:
    if not isinstance(value, str):
        return None
    words = _words(tool.name)
    certainty: Certainty = "query"
    if "search" in words or "find" in words or "docs" in words:
        certainty = "text"
    elif not known.LANGUAGES.isdisjoint(words) or any(
        _mentions(description(part), _NAMES_A_LANGUAGE) for part in (parameter(tool.definition, key), tool.definition)
    ):
        certainty = "statement"
    return classify_statement(key, value, certainty)


def _text(tool: _Tool, key: str, value: Any) -> Classification | None:
    return classify_statement(key, value, "text") if isinstance(value, str) else None


def _mutating_value(key: str, value: str) -> Classification | None:
    sign = classify_name(value[:200])
    return Classification(sign.effect, f'"{key}" is "{value[:40]}"') if sign and sign.effect != "read" else None


def _mode(tool: _Tool, key: str, value: Any) -> Classification | None:
    is_verb = isinstance(value, str) and not (known.ALWAYS_WRITES | _FLAGS).isdisjoint(_words(value[:200]))
    return _mutating_value(key, value) if is_verb else None


def _action(tool: _Tool, key: str, value: Any) -> Classification | None:
    if not isinstance(value, str):
        return None
    if sign := _mutating_value(key, value):
        return sign
    if value.upper() in ("GET", "HEAD"):
        return None
    if key.lower().endswith("method") and (value.isupper() or "http" in key.lower()):
        return Classification("write", f'"{key}" is "{value[:40]}", not GET or HEAD')
    if is_read_name(value):
        return _text(tool, key, value)
    listed = choices(tool.definition, key)
    only_reads = not any(_mutating_value(key, choice) for choice in listed) if listed else _has_read_verb(tool.name)
    if only_reads:
        return _text(tool, key, value)
    return Classification("write", f'"{key}" is "{value[:40]}", which is not known to read')


def _command(tool: _Tool, key: str, value: Any) -> Classification | None:
    if isinstance(value, dict):  # a document store takes the first key as the command
        value = next(iter(value), None)
    if not isinstance(value, str) or is_store_read(value) or value.lower() in known.READS:
        return None
    if value in choices(tool.definition, key):
        return _action(tool, key, value)
    if value[:7].lower() == "select ":
        return _statement(tool, key, value)
    return worst(Classification("write", f'"{key}" is a command to run'), _mutating_value(key, value))


def _program_arguments(tool: _Tool, key: str, value: Any) -> Classification | None:
    """The words of a command line, of which any may be its verb."""
    words = value[:2000].split() if isinstance(value, str) else []
    verbs = (word for word in words if word.lstrip("-").lower() in known.ALWAYS_WRITES | _SUBCOMMANDS)
    return worst(
        _text(tool, key, value), *(mutation(verb.lstrip("-").lower(), f'"{key}" has "{verb}"') for verb in verbs)
    )


def _endpoint(tool: _Tool, key: str, value: Any) -> Classification | None:
    """Some search engines take a write as the last part of a path."""
    action = re.search(_WRITING_ENDPOINT, value) if isinstance(value, str) and "/_" in value else None
    return mutation(action[1].partition("_")[0], f'"{key}" has "_{action[1]}"') if action else None


def _code(tool: _Tool, key: str, value: Any) -> Classification | None:
    # A bare word is the code of a country or the name of a function.
    is_code = isinstance(value, str) and re.search(r"[\s(;=`]", value)
    return Classification("write", f'"{key}" is code to run') if is_code else None


def _output(tool: _Tool, key: str, value: Any) -> Classification | None:
    return Classification("write", f'"{key}" names a file to write') if isinstance(value, str) else None


def _output_if_path(tool: _Tool, key: str, value: Any) -> Classification | None:
    is_path = isinstance(value, str) and re.search(r"[/\\]|\w\.[A-Za-z]\w{0,4}$", value)
    return _output(tool, key, value) if is_path else None


def _path(tool: _Tool, key: str, value: Any) -> Classification | None:
    """A path is what is read, unless the tool makes something to put there."""
    words = _words(tool.name)
    names_a_new_file = key.lower().endswith("name") and _DOCUMENTS.isdisjoint(words)
    is_output = (
        _mentions(description(parameter(tool.definition, key)), _SAVES)
        or not _CAPTURES.isdisjoint(words)
        or (names_a_new_file and key not in required_names(tool.definition))
    )
    return _output(tool, key, value) if is_output else _endpoint(tool, key, value)


def _flag(tool: _Tool, key: str, value: Any) -> Classification | None:
    is_on = value == 1 or (isinstance(value, str) and value.lower() in ("true", "yes", "1", "on", "all"))
    if is_on or (value and key in ("update", "insert", "upsert", "delete", "remove")):
        return worst(*(mutation(word, f'"{key}" is on') for word in _words(key)))
    return None


def _safeguard(tool: _Tool, key: str, value: Any) -> Classification | None:
    return Classification("write", f'"{key}" is off') if value in (False, "false") else None


def _stage(tool: _Tool, key: str, value: Any) -> Classification | None:
    return Classification("destructive" if key == "$out" else "write", f'it has a "{key}" stage')


@lru_cache(maxsize=4096)
def _check_for(key: str) -> _Check | None:
    if key in ("$out", "$merge"):
        return _stage
    words = words_of(key)
    while len(words) > 1 and words[-1] in ("text", "string", "str", "override", "line"):
        words.pop()
    if not words:
        return None
    last, glued = words[-1], "".join(words)
    if glued in ("dryrun", "readonly", "peek"):
        return _safeguard
    if (last in _PLACES or words[-2:] == ["file", "name"]) and not known.OUTPUTS.isdisjoint(words):
        return _output_or_flag
    if glued in ("outfile", "outdir", "outputfile", "savepath"):
        return _output
    if glued in known.OUTPUTS - _FLAGS:
        return _output_if_path
    if last in _STATEMENT_KEYS or (last in _QUERY_KEYS and not known.LANGUAGES.isdisjoint(words)):
        return _statement
    if last in _QUERY_KEYS:
        return _query
    if last in _ACTION_KEYS or glued in _ACTION_KEYS or (words[0] in _ACTION_KEYS and last in ("type", "name")):
        return _action
    if last in ("args", "flags", "cliargs"):
        return _program_arguments
    if last in ("url", "uri", "endpoint"):
        return _endpoint
    if last in _COMMAND_KEYS:
        return _command
    if last in _CODE_KEYS and (len(words) == 1 or last != "code" or words[0] in _CODE_KEYS):
        return _code
    if last == "mode":
        return _mode
    if last in ("path", "file", "filename", "filepath", "dir", "directory") or words[-2:] == ["file", "name"]:
        return _path
    if not _FLAGS.isdisjoint(words) and words[0] not in _FILTERS and last not in ("id", "number", "count", "only"):
        return _flag
    return _text if last in _TEXT_KEYS else None


def _output_or_flag(tool: _Tool, key: str, value: Any) -> Classification | None:
    return _flag(tool, key, value) or _output(tool, key, value)


def is_query_key(key: str) -> bool:
    return _check_for(key) in (_statement, _query)


def is_choice_key(key: str) -> bool:
    """Whether a parameter may choose what its tool does."""
    return _check_for(key) in (_action, _mode, _command)


def has_blanks(arguments: JsonObject) -> bool:
    """Whether these may be the arguments of a write as a suite keeps them: its choices, and blanks for the rest."""
    return any(
        value in ("", [], {}) or (type(value) is int and not value and _check_for(key) is _flag)
        for key, value in _leaves(arguments)
    )


def implied_arguments(definition: JsonObject | None) -> JsonObject:
    """The defaults that stand for what a call leaves out. A dry run that is off by default shows no write."""
    defaults = defaults_of(member(definition, "inputSchema"))
    return {key: value for key, value in defaults.items() if _check_for(key) is not _safeguard}


def _leaves(arguments: JsonObject) -> Iterator[tuple[str, Any]]:
    """Each key with its value, at any depth. The items of a list stand under the list's key."""
    pending = list(arguments.items())
    for key, value in pending:
        if type(value) is list and value:
            pending += [(key, item) for item in value]
            continue
        if type(value) is dict:
            pending += value.items()
        yield key, value


def classify_arguments(name: str, definition: JsonObject | None, arguments: JsonObject) -> Classification | None:
    """The worst sign of a write in the arguments, at any depth."""
    sign = None
    for key, value in _leaves(arguments):
        check = _check_for(key)
        if check and value not in ("", []) and (found := check(_Tool(name, definition), key, value)):
            sign = worst(sign, found)
    return sign


def classify_parameters(name: str, definition: JsonObject | None) -> Classification | None:
    """A sign of a write that the schema itself shows: in a default, or in what every call has to give."""
    signs = [classify_arguments(name, definition, implied_arguments(definition))]
    required = required_names(definition)
    for key in parameters(definition):
        if key not in required:
            continue
        check = _check_for(key)
        listed = choices(definition, key) if check in (_action, _command) else []
        if any(_mutating_value(key, choice) for choice in listed):
            signs.append(Classification("write", f'its "{key}" has values that write'))
        elif check in (_output, _output_or_flag, _path):
            signs.append(classify_arguments(name, definition, {key: "a path"}))
    return worst(*signs)
