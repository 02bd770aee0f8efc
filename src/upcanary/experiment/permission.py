"""Decides whether a recorded call may be sent. This is where "no write is replayed unasked" is kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from upcanary.classify.arguments import classify_arguments
from upcanary.classify.calls import Classes, forbids, may_only_read, new_defaults
from upcanary.experiment.options import ReplayOptions
from upcanary.judge import rules
from upcanary.judge.contract.changes import became_destructive
from upcanary.model.calls import Call, Classification, Corpus, Effect
from upcanary.model.reports import Rule
from upcanary.model.servers import Contract
from upcanary.support.words import matches

_CLASS_HINT = 'if it only reads, give it the class "read" in config.toml; arguments that write are still skipped'


@dataclass(frozen=True)
class Skip:
    reason: str
    rule: Rule = rules.CALL_SKIPPED
    is_checked_offline: bool = True
    is_write: bool = False
    hint: str = field(default="", compare=False)  # calls that are skipped for one reason are one finding


class Permission:
    def __init__(
        self, corpus: Corpus, new: Contract, own: Mapping[str, Effect], options: ReplayOptions, *, in_daily_use: bool
    ) -> None:
        old = corpus.contract
        self._old, self._new = old.named("tools"), new.named("tools")
        self._gone_prompts = old.named("prompts").keys() - new.named("prompts").keys()
        self._late_tools = corpus.volatile - self._new.keys()
        self._redefined = {name for name, tool in self._new.items() if tool != self._old.get(name, tool)}
        self._classes = Classes(self._old, own)
        self._options, self._in_daily_use = options, in_daily_use
        self._definition_forbids = cache(self._what_the_definition_forbids)

    def decide(self, call: Call) -> Skip | Effect:
        if self._options.exclude and any(matches(pattern, call.name) for pattern in self._options.exclude):
            return Skip("left out by --exclude")
        if call.method == "prompts/get" and call.name in self._gone_prompts:
            return Skip("the prompt is gone", is_checked_offline=False)
        decision = self._decide_on_tool(call) if call.method == "tools/call" else "read"
        if call.outline and not isinstance(decision, Skip):
            return Skip("only the names and types of its arguments were kept")
        return decision

    def _decide_on_tool(self, call: Call) -> Skip | Effect:
        if call.name in self._old and call.name not in self._new:
            return Skip("the tool is gone", is_checked_offline=False)
        if call.name in self._late_tools:
            return Skip("the tool is listed only later in a session", is_checked_offline=False)
        kind = self._classes.of_call(call)
        if kind.effect != "read" and not self._is_asked_for(call, kind):
            may_read = not call.outline and may_only_read(kind, call.name, self._old.get(call.name), call.arguments)
            return Skip(self._refusal(kind), is_write=True, hint=_CLASS_HINT if may_read else "")
        forbidden = self._candidate_forbids(call)
        if forbidden and not self._is_asked_for(call, forbidden):
            rule = rules.REPLAY_FORBIDDEN if kind.effect == "read" else rules.CALL_SKIPPED
            return Skip(f"the candidate's definition makes it {self._refusal(forbidden)}", rule)
        return (forbidden or kind).effect

    def _what_the_definition_forbids(self, name: str) -> Classification | None:
        old, new = self._old.get(name), self._new.get(name)
        if new is None or (name in self._classes.own and not became_destructive(old, new)):
            return None
        return forbids(old, new)

    def _candidate_forbids(self, call: Call) -> Classification | None:
        """Its schema also says what an argument means, and what leaving one out does."""
        forbidden = self._definition_forbids(call.name)
        if forbidden or call.name not in self._redefined:
            return forbidden
        new = self._new[call.name]
        return classify_arguments(call.name, new, new_defaults(self._old[call.name], new) | call.arguments)

    def _is_asked_for(self, call: Call, kind: Classification) -> bool:
        named = call.name in self._options.include
        if self._in_daily_use or (kind.effect == "destructive" and not named):
            return False
        # Naming a tool that reads is not asking for the writes that hide in some of its arguments.
        hidden = self._classes.of_tool(call.name).effect == "read" and self._classes.of_call(call).effect != "read"
        return self._options.all_calls or (named and not hidden)

    def _refusal(self, kind: Classification) -> str:
        what = f"{'a write' if kind.effect == 'write' else 'destructive'} ({kind.reason})"
        asked = self._options.all_calls or self._options.include
        if asked and self._in_daily_use:
            return f"{what}, never sent to a server from a client config"
        return f"{what}, sent only if --include names it" if asked and kind.effect == "destructive" else what
