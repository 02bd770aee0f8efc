"""Whether a call reads, writes or destroys. Any sign of a write beats any sign of a read, and unknown means write.

Arguments only ever make a call worse. A tool that runs whatever it is given stays a write even for a plain SELECT
or GET, since a view, a trigger or an endpoint can still write; the user's settings can say otherwise.
"""

from collections.abc import Mapping
from functools import cache

from upcanary.classify import verbs as known
from upcanary.classify.arguments import classify_arguments, classify_parameters
from upcanary.classify.names import asked_for, base_verb, classify_name, worst
from upcanary.model.calls import Call, Classification, Effect
from upcanary.schemas.parameters import defaults_of, description, parameters
from upcanary.support.json_values import JsonObject, member
from upcanary.support.words import words_of

_UNKNOWN = Classification("write", "nothing shows that it only reads")
_DESTRUCTIVE = Classification("destructive", "it is marked destructive")
_HARMLESS_OPENINGS = known.RUNNERS | known.UNDECIDED | {"use", "capture", "call", "tell", "give", "load"}


def _hint(definition: JsonObject | None, name: str) -> object:
    return member(definition, "annotations").get(name)


def _classify_hints(definition: JsonObject | None) -> Classification | None:
    read_only, destructive = _hint(definition, "readOnlyHint"), _hint(definition, "destructiveHint")
    if read_only is True:
        # The spec gives destructiveHint no meaning here, and some SDKs always send it. The name has to decide.
        return None if destructive is True else Classification("read", "it is marked read-only")
    if destructive is True:
        return _DESTRUCTIVE
    return Classification("write", "it is marked as not read-only") if read_only is False else None


def _described_write(name: str, definition: JsonObject | None) -> Classification | None:
    """The verb that a description opens with, for a name whose own verb may be an unknown one: winnow_list."""
    words = words_of(name)
    has_clear_verb = not known.READ_VERBS.isdisjoint(words) or not known.READS.isdisjoint(words[:-1])
    if has_clear_verb or _hint(definition, "readOnlyHint") is True:
        return None
    opening = words_of(description(definition)[:40])[:1]
    verb = base_verb(opening[0]) if opening else ""
    is_write = verb in known.WRITES and verb not in _HARMLESS_OPENINGS
    return Classification("write", f'its description opens with "{verb}"') if is_write else None


def _classify_noun(name: str, definition: JsonObject | None) -> Classification | None:
    noun = asked_for(name)
    # A tool that is given a status sets it.
    if noun is None or noun in parameters(definition):
        return None
    return Classification("read", f'its name asks for "{noun}"')


def classify_tool(name: str, definition: JsonObject | None) -> Classification:
    sign = worst(classify_name(name) or _classify_noun(name, definition), _classify_hints(definition))
    if sign is None:
        return _DESTRUCTIVE if _hint(definition, "destructiveHint") is True else _UNKNOWN
    return worst(sign, classify_parameters(name, definition), _described_write(name, definition)) or sign


def classify_call(
    tool: Classification, name: str, definition: JsonObject | None, arguments: JsonObject
) -> Classification:
    """The worse of the tool's class and what the arguments show."""
    sign = classify_arguments(name, definition, arguments)
    return tool if sign is None else worst(tool, sign) or tool


def may_only_read(kind: Classification, name: str, definition: JsonObject | None, arguments: JsonObject) -> bool:
    """Whether a person who knows the tool might well call this a read: nothing is known of it, or it is a SELECT."""
    selects = any(isinstance(value, str) and value.lstrip()[:7].lower() == "select " for value in arguments.values())
    return (kind is _UNKNOWN or selects) and classify_arguments(name, definition, arguments) is None


def prepares_a_session(name: str) -> bool:
    return not known.PREPARATIONS.isdisjoint(words_of(name))


def new_defaults(old: JsonObject | None, new: JsonObject) -> JsonObject:
    """What the candidate does differently for a call that leaves parameters out."""
    was, now = (defaults_of(member(each, "inputSchema")) for each in (old, new))
    return {key: value for key, value in now.items() if value is not None and value != was.get(key)}


def forbids(old: JsonObject | None, new: JsonObject) -> Classification | None:
    """Why the candidate's definition forbids replaying what was a read. Only what it changed can forbid."""
    if _hint(new, "destructiveHint") is True and _hint(old, "destructiveHint") is not True:
        return _DESTRUCTIVE
    name = str(new.get("name", ""))
    for classify in (_classify_hints, lambda definition: classify_tool(name, definition)):
        was, now = classify(old), classify(new)
        if now and now.effect != "read" and worst(was, now) is not was:
            return now
    return None


_READ = Classification("read", "prompts and resources are only read")


class Classes:
    """The class of each tool and call. The user's word replaces the guess about a tool; arguments can still veto."""

    def __init__(self, definitions: Mapping[str, JsonObject], own: Mapping[str, Effect]) -> None:
        self._definitions, self.own = definitions, own
        self.of_tool = cache(self._of_tool)

    def _of_tool(self, name: str) -> Classification:
        own = self.own.get(name)
        return Classification(own, "config.toml says so") if own else classify_tool(name, self._definitions.get(name))

    def of_call(self, call: Call) -> Classification:
        if call.method != "tools/call":
            return _READ
        return classify_call(self.of_tool(call.name), call.name, self._definitions.get(call.name), call.arguments)
