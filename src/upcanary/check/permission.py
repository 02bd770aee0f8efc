"""Decides whether a recorded call may be sent. This is where "no write is replayed unasked" is kept."""

from collections.abc import Callable, Mapping

from upcanary.check.options import Options
from upcanary.classify.calls import Classes, default_that_writes, may_only_read
from upcanary.judge.policy import Policy
from upcanary.model.calls import CALLED_KINDS, Call, Classification, Effect, Planned, Skip
from upcanary.model.runs import Corpus, Offer

_CLASS_HINT = 'if it only reads, give it the class "read" in config.toml; arguments that write are still skipped'


class Permission:
    def __init__(
        self, corpus: Corpus, own: Mapping[str, Effect], options: Options, policy: Policy, *, is_configured: bool
    ) -> None:
        """`is_configured` says that the candidate comes from a client config, and so has the user's real data."""
        self._corpus, self._tools = corpus, corpus.tools
        self._classes = Classes(self._tools, own)
        self._policy = policy
        self.is_write = self._classes.is_write
        self._options, self._is_configured = options, is_configured

    def decide(self, call: Call) -> Skip | bool:
        """From the recording alone: why the call is not sent, or else whether it is a read."""
        if reason := self.why_left_out(call.name, call.method):
            return Skip(reason)
        kind = self._classes.of_call(call)
        if kind.effect != "read" and not self.is_asked_for(call, kind):
            may_read = not call.is_blanked and may_only_read(
                kind, call.name, self._tools.get(call.name), call.arguments
            )
            return Skip(self._refusal(kind), "write", _CLASS_HINT if may_read else "")
        if call.is_blanked:
            return Skip("only the names and types of its arguments were kept")
        for mark in (mark for mark in call.marks if "parts" not in mark):
            return Skip(f"a secret was redacted from {mark['path'][-1]} and no environment variable held it")
        return kind.effect == "read"

    def why_left_out(self, name: str, method: str = "tools/call") -> str:
        """Why no stage calls it, or "" if one may."""
        if self._options.excludes(name):
            return "left out by --exclude"
        return "its entry turns it off" if method == "tools/call" and self._policy.turns_off(name) else ""

    def holds_back(self, call: Call) -> bool:
        """Whether the call is a write that is not sent."""
        return self.is_write(call) and isinstance(self.decide(call), Skip)

    def screen(self, offer: Offer) -> Callable[[Planned], Skip | bool]:
        """The same, once a live release has shown its definitions. They can forbid a call, and never permit one."""
        live, old = offer.contract, self._corpus.offer_to(offer.opening).contract
        kinds = {"tools", "prompts"} - offer.listing_errors.keys()
        readable = {*live.named("resources"), *live.named("resourceTemplates")}
        gone = {(kind, name) for kind in kinds for name in old.named(kind).keys() - live.named(kind).keys()}
        tools = live.named("tools")
        redefined = {name for name, tool in tools.items() if tool != self._tools.get(name)}

        def decide(planned: Planned) -> Skip | bool:
            call = planned.call
            is_unlisted = call.method == "resources/read" and call.name not in readable
            if (CALLED_KINDS[call.method], call.name) in gone or (call.is_probe and is_unlisted):
                return Skip("it is no longer listed", "gone")
            if call.method == "tools/call" and call.name in self._corpus.volatile and call.name not in tools:
                return Skip("the tool is listed only later in a session", "left-over")
            if call.method != "tools/call" or call.name not in redefined:
                return planned.is_read
            if planned.is_read and (
                default := default_that_writes(self._tools.get(call.name), tools[call.name], call.arguments)
            ):
                return Skip(
                    f"a changed default makes this read {self._refusal(default)}, so it was not sent", "now-writes"
                )
            forbidden = self._classes.forbidden_by(call, tools[call.name])
            if forbidden and not self.is_asked_for(call, forbidden):
                reason = f"the candidate's definition makes it {self._refusal(forbidden)}"
                return Skip(reason, "forbidden" if planned.is_read else "write")
            return planned.is_read and not forbidden

        return decide

    def is_asked_for(self, call: Call, kind: Classification) -> bool:
        named = call.name in self._options.include
        if self._is_configured or (kind.effect == "destructive" and not named):
            return False
        # Naming a tool that reads is not asking for the writes that hide in some of its arguments.
        hidden = self._classes.of_tool(call.name).effect == "read" and self.is_write(call)
        return self._options.all_calls or (named and not hidden)

    def _refusal(self, kind: Classification) -> str:
        what = f"{'a write' if kind.effect == 'write' else 'destructive'} ({kind.reason})"
        asked = self._options.all_calls or self._options.include
        if asked and self._is_configured:
            return f"{what}, never sent to a server from a client config"
        return f"{what}, sent only if --include names it" if asked and kind.effect == "destructive" else what
