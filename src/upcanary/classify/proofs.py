"""Arguments that prove a call through a general tool to be a read: one plain SELECT, a `mode` of `list`.

A GET through a request tool proves nothing, since a link can unsubscribe, confirm or log out.
"""

import re
from typing import Any

from upcanary.classify import verbs as known
from upcanary.classify.arguments import classify_arguments, has_blanks, implied_arguments, is_choice_key, is_query_key
from upcanary.classify.descriptions import Description
from upcanary.classify.names import is_read_name, is_write_name
from upcanary.classify.statements import is_read_statement
from upcanary.model.calls import Classification
from upcanary.schemas.parameters import choices, description, parameter
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_MANAGERS = word_set("manage handle control operate interact")
_GENERAL = known.RUNNERS | _MANAGERS | word_set("select tool manager management operation operations ops")
_ASKS = known.LANGUAGES | word_set("query queries select statement graphql")
_DATABASES = _ASKS | word_set("db database warehouse")
_KEEPS_THE_RESULT = known.OUTPUTS | word_set("into migration job async")
# As values, these also name a permission, a way of showing, or a step that changes things.
_DOUBTFUL = word_set("read view preview check validate fetch screenshot")


class Proofs:
    """Tries the calls of one tool. What the tool does besides obeying its arguments rules a proof out."""

    def __init__(self, name: str, definition: JsonObject | None, described: Description) -> None:
        self._name, self._definition, self._described = name, definition, described
        self._implied = implied_arguments(definition)
        self._told = frozenset(words_of(described.text))
        self._besides = [deed for deed in described.writes if deed.is_certain and deed.verb not in _MANAGERS]
        self._words = words = words_of(name)
        own = [word for word in words if word not in _GENERAL]
        self._runs_statements = (
            (not _ASKS.isdisjoint(words) or not known.RUNNERS.isdisjoint(words[-1:]))
            and (known.WRITES | _KEEPS_THE_RESULT).isdisjoint(own)
            and not self._besides
        )
        # A last word that is not always a verb names what is managed: git_stash.
        if own and own[-1] not in known.ALWAYS_WRITES | known.DESTROYS and known.CONJUNCTIONS.isdisjoint(own):
            own.pop()
        self._offers_choices = not is_write_name("_".join(own)) and known.UNDECIDED.isdisjoint(own[:1])

    def read(self, given: JsonObject) -> Classification | None:
        if not (self._runs_statements or self._offers_choices):
            return None
        arguments = self._implied | given
        reason = self._statement(arguments) or self._choice(arguments, given)
        if reason is None or classify_arguments(self._name, self._definition, arguments):
            return None
        chosen = (value for key, value in arguments.items() if isinstance(value, str) and is_choice_key(key))
        return None if any(map(is_write_name, chosen)) else Classification("read", reason)

    def _statement(self, arguments: JsonObject) -> str | None:
        keys = [key for key, value in arguments.items() if is_query_key(key) and value is not None]
        if not keys or not self._runs_statements:
            return None
        about = [*self._words, *words_of(keys[0]), *words_of(description(parameter(self._definition, keys[0]))[:500])]
        # "show the sales" is a request in prose, unless the tool has to do with a database.
        if (
            _DATABASES.isdisjoint(self._told)
            and (_DATABASES - {"query"}).isdisjoint(about)
            and "query" not in self._words
        ):
            return None
        if any(value and not _KEEPS_THE_RESULT.isdisjoint(words_of(key)) for key, value in arguments.items()):
            return None
        texts = [text for key in keys for text in _items(arguments[key])]
        is_read = all(isinstance(text, str) and is_read_statement(text) for text in texts)
        return f'"{keys[0]}" is one plain read' if is_read else None

    def _choice(self, arguments: JsonObject, given: JsonObject) -> str | None:
        keys = [key for key, value in arguments.items() if is_choice_key(key) and self._chooses_a_read(key, value)]
        if not keys or not self._offers_choices or has_blanks(given):
            return None
        return f'"{keys[0]}" is "{arguments[keys[0]]}"'

    def _chooses_a_read(self, key: str, value: Any) -> bool:
        if not isinstance(value, str) or len(value) > 60 or not is_read_name(value):
            return False
        words, role = words_of(value), words_of(key)[-1]
        listed = choices(self._definition, key)
        offers_a_write = any(map(is_write_name, listed))
        if role == "method" and words in (["get"], ["head"]):
            return False
        if role == "mode" and not offers_a_write and (listed or words[0] not in ("list", "get", "search")):
            return False  # it may be a layout, or how thorough to be
        if (role in ("command", "cmd") and "sub" not in key and value not in listed) or re.search("next|wait", value):
            return False
        is_told = not self._told.isdisjoint((words[0], f"{words[0]}s", f"{words[0]}ing"))
        if words[0] in _DOUBTFUL:
            is_a_step = words[0] in ("fetch", "check") and len(words) == 1
            is_known = is_told or (offers_a_write and role != "mode")
            return is_known and not (is_a_step or self._besides or self._described.speaks_of_consuming)
        if words[0] == "get" and self._described.speaks_of_consuming and len(words) == 1:
            return False
        return is_told or not self._besides


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value else [value]
