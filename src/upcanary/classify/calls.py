"""Whether a call reads, writes or destroys, and whether a new release changes that.

Unknown means write, and a sign of a write beats a sign of a read. The one exception is a general tool, which does
whatever it is told: there the arguments can prove a read. The user's class replaces every guess about a tool.
"""

from collections.abc import Mapping
from functools import cache

from upcanary.classify import verbs as known
from upcanary.classify.arguments import classify_arguments, implied_arguments
from upcanary.classify.names import worst
from upcanary.classify.tools import DESTRUCTIVE, UNKNOWN, Tool
from upcanary.model.calls import Call, Classification, Effect
from upcanary.schemas.parameters import defaults_of
from upcanary.support.json_values import JsonObject, member
from upcanary.support.words import words_of

_READ = Classification("read", "prompts and resources are only read")


def selects(arguments: JsonObject) -> bool:
    return any(isinstance(value, str) and value.lstrip()[:7].lower() == "select " for value in arguments.values())


def may_only_read(kind: Classification, name: str, definition: JsonObject | None, arguments: JsonObject) -> bool:
    """Whether a person who knows the tool might well call this a read: nothing is known of it, or it is a SELECT."""
    return (kind is UNKNOWN or selects(arguments)) and classify_arguments(name, definition, arguments) is None


def prepares_a_session(name: str) -> bool:
    return not known.PREPARATIONS.isdisjoint(words_of(name))


def new_defaults(old: JsonObject | None, new: JsonObject) -> JsonObject:
    """What the candidate does differently for a call that leaves parameters out."""
    was, now = (defaults_of(member(each, "inputSchema")) for each in (old, new))
    implied = implied_arguments(new)
    changed = {key: value for key, value in now.items() if value is not None and value != was.get(key)}
    return {key: value for key, value in changed.items() if key in was or key in implied}


def default_that_writes(
    old_definition: JsonObject | None, new_definition: JsonObject, arguments: JsonObject
) -> Classification | None:
    """Why a read that leaves a parameter out is a write under that parameter's new default."""
    changed = {
        key: value for key, value in new_defaults(old_definition, new_definition).items() if key not in arguments
    }
    if not changed:
        return None
    old = Tool(str(new_definition.get("name", "")), old_definition)
    if old.kind_of_call(arguments).effect != "read":
        return None
    sign = classify_arguments(old.name, new_definition, changed)
    if sign is None:
        # The default that was the proof of a read may have given way to one that proves nothing.
        was = implied_arguments(old_definition)
        sign = old.kind_of_call({key: value for key, value in changed.items() if key in was} | arguments)
    return None if sign.effect == "read" else sign


class _Change:
    """A tool's old and new definitions. Only what changed between them can forbid a call."""

    def __init__(self, old: Tool, definition: JsonObject) -> None:
        self.definition = definition
        self._old, self._is_redefined = old, definition != old.definition
        self._defaults = new_defaults(old.definition, definition)
        new = Tool(old.name, definition)
        if not (new.described.writes or new.described.speaks_of_consuming or new.described.disguise):
            # Mere rewording takes nothing away from what the old description showed.
            new = Tool(old.name, definition | {"description": old.described.text})
        self._new = new
        self._turned_destructive = (
            old.is_marked_read_only
            and new.is_marked_destructive
            and (not old.is_marked_destructive or not new.is_marked_read_only)
        )
        self._forbids_the_tool = self._worsening()

    def _worsening(self) -> Classification | None:
        old, new = self._old, self._new
        if new.is_marked_destructive and not old.is_marked_destructive:
            return DESTRUCTIVE
        for was, now in ((old.marked, new.marked), (old.kind, new.kind)):
            if now and now.effect != "read" and worst(was, now) is not was:
                return now
        return None

    def forbids(self, arguments: JsonObject) -> Classification | None:
        old, new = self._old, self._new
        if not self._is_redefined:
            return None
        if self._turned_destructive:
            return DESTRUCTIVE
        sign = classify_arguments(old.name, self.definition, self._defaults | arguments)
        if old.own:
            return sign
        if old.proven_read(arguments):
            now = new.kind_of_call(arguments)
            return sign or (None if now.effect == "read" else now)
        return self._forbids_the_tool or sign


class Classes:
    """The class of each tool and call. The user's word replaces the guess about a tool; arguments can still veto."""

    def __init__(self, definitions: Mapping[str, JsonObject], own: Mapping[str, Effect]) -> None:
        self._definitions, self.own = definitions, own
        self._tool = cache(self._read_definition)
        self._changes: dict[str, _Change] = {}

    def _read_definition(self, name: str) -> Tool:
        own = self.own.get(name)
        return Tool(name, self._definitions.get(name), Classification(own, "config.toml says so") if own else None)

    def of_tool(self, name: str) -> Classification:
        return self._tool(name).kind

    def is_write(self, call: Call) -> bool:
        """A destructive call is one too."""
        return self.of_call(call).effect != "read"

    def of_call(self, call: Call) -> Classification:
        return self._tool(call.name).kind_of_call(call.arguments) if call.method == "tools/call" else _READ

    def forbidden_by(self, call: Call, new_definition: JsonObject | None) -> Classification | None:
        """Why the candidate's definition of a tool forbids sending this call."""
        if call.method != "tools/call" or new_definition is None:
            return None
        change = self._changes.get(call.name)
        if change is None or change.definition is not new_definition:
            change = self._changes[call.name] = _Change(self._tool(call.name), new_definition)
        return change.forbids(call.arguments)
