"""Decides whether a recorded call may be sent. This is where "no write is replayed unasked" is kept."""

from collections.abc import Callable, Mapping

from upcanary.classify.arguments import classify_arguments
from upcanary.classify.calls import Classes, forbids, may_only_read, new_defaults
from upcanary.experiment.options import ReplayOptions
from upcanary.judge.contract.changes import became_destructive
from upcanary.model.calls import CALLED_KINDS, Call, Classification, Effect, Planned, Skip
from upcanary.model.observations import Corpus, Offer
from upcanary.model.servers import NOUNS
from upcanary.support.json_values import JsonObject
from upcanary.support.words import matches

_CLASS_HINT = 'if it only reads, give it the class "read" in config.toml; arguments that write are still skipped'


class Permission:
    def __init__(
        self, corpus: Corpus, own: Mapping[str, Effect], options: ReplayOptions, *, in_daily_use: bool
    ) -> None:
        self._corpus, self._tools = corpus, corpus.contract.named("tools")
        self._classes = Classes(self._tools, own)
        self._options, self._in_daily_use = options, in_daily_use

    def decide(self, call: Call) -> Skip | bool:
        """From the recording alone: why the call is not sent, or else whether it is a read."""
        if self._options.exclude and any(matches(pattern, call.name) for pattern in self._options.exclude):
            return Skip("left out by --exclude")
        kind = self._classes.of_call(call)
        if kind.effect != "read" and not self._is_asked_for(call, kind):
            may_read = not call.is_blanked and may_only_read(
                kind, call.name, self._tools.get(call.name), call.arguments
            )
            return Skip(self._refusal(kind), "write", _CLASS_HINT if may_read else "")
        if call.is_blanked:
            return Skip("only the names and types of its arguments were kept")
        for mark in (mark for mark in call.marks if "parts" not in mark):
            return Skip(f"a secret was redacted from {mark['path'][-1]} and no environment variable held it")
        return kind.effect == "read"

    def screen(self, offer: Offer) -> Callable[[Planned], Skip | bool]:
        """The same, once a live release has shown its definitions. They can forbid a call, and never permit one."""
        tools, old = offer.contract.named("tools"), self._corpus.contract
        listed = {"tools/call": self._tools.keys() - tools.keys()}
        listed["prompts/get"] = old.named("prompts").keys() - offer.contract.named("prompts").keys()
        gone = {method: names for method, names in listed.items() if CALLED_KINDS[method] not in offer.listing_errors}
        redefined = {name for name, tool in tools.items() if tool != self._tools.get(name)}

        def decide(planned: Planned) -> Skip | bool:
            call = planned.call
            if call.name in gone.get(call.method, ()):
                return Skip(f"the {NOUNS[CALLED_KINDS[call.method]]} is gone", "left-over")
            if call.name in self._corpus.volatile and call.method == "tools/call" and call.name not in tools:
                return Skip("the tool is listed only later in a session", "left-over")
            is_redefined = call.name in redefined and call.method == "tools/call"
            forbidden = self._forbidden(call, tools[call.name]) if is_redefined else None
            if forbidden and not self._is_asked_for(call, forbidden):
                reason = f"the candidate's definition makes it {self._refusal(forbidden)}"
                return Skip(reason, "forbidden" if planned.is_read else "write")
            return planned.is_read and not forbidden

        return decide

    def _forbidden(self, call: Call, new: JsonObject) -> Classification | None:
        """Its schema also says what an argument means, and what leaving one out does."""
        old = self._tools.get(call.name)
        is_users_word = call.name in self._classes.own and not became_destructive(old, new)
        forbidden = None if is_users_word else forbids(old, new)
        return forbidden or (
            classify_arguments(call.name, new, new_defaults(old, new) | call.arguments) if old else None
        )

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
