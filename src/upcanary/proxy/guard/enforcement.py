"""What all of one guard's gates share in enforcing the policy: its words, its log, and the open questions."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from upcanary.model.calls import Call
from upcanary.proxy.guard.policy import Objection, Policy
from upcanary.redaction.personal import without_personal_data
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.support import codec
from upcanary.support.display import clip, one_line
from upcanary.support.json_values import JsonObject, digest
from upcanary.support.words import count

APPROVAL_FIELD = "allow"
_SHOWN_ARGUMENTS = 30
_SHOWN_CHARACTERS = 2000


@dataclass
class Question:
    """One that was put to the person. `verdict` is None while it is open, "" for a yes, and else why it is a no."""

    call_key: bytes
    deadline: float
    asked_by: tuple[str, object]  # the HTTP session, and the id of the call's request
    server_input: JsonObject  # the call's own `requestState` and `inputResponses`
    verdict: str | None = None


@dataclass
class Enforcement:
    policy: Policy
    redactor: Redactor
    on_refusal: Callable[[str, str, str], None]  # takes the tool, the rule and the call's digest
    on_request: Callable[[JsonObject], None]
    questions: dict[str, Question] = field(default_factory=dict)  # by a token that the server never sees
    capabilities: dict[str, JsonObject] = field(default_factory=dict)  # from `initialize`, by HTTP session
    prefix: str = field(default_factory=lambda: f"upcanary-{os.urandom(8).hex()}-")  # of each token

    def question(self, call: Call, objections: list[Objection]) -> JsonObject:
        """An elicitation request, less its id. No line break or hidden character of the call survives in it."""
        lines = [f"upcanary guard: allow this call of {clip(call.name, 200)}?"]
        lines += (f"Rule {each.rule}: {each.reason}." for each in objections)
        try:
            arguments = self.redactor.data(call.arguments, mask=MASK)[0]
        except SlowPattern as problem:
            arguments = {}
            lines.append(f"Its arguments cannot be shown. {problem}")
        for key, value in islice(arguments.items(), _SHOWN_ARGUMENTS):
            lines.append(f"  {clip(codec.readable(key), 100)}: {clip(codec.readable(value), _SHOWN_CHARACTERS)}")
        if len(arguments) > _SHOWN_ARGUMENTS:
            lines.append(f"  and {count(len(arguments) - _SHOWN_ARGUMENTS, 'more argument')}")
        # Some clients accept a form without fields by themselves, and some fill in the defaults.
        box = {"type": "boolean", "title": "Allow this call", "default": False}
        schema = {"type": "object", "properties": {APPROVAL_FIELD: box}, "required": [APPROVAL_FIELD]}
        form = {"message": "\n".join(map(one_line, lines)), "requestedSchema": schema}
        return {"method": "elicitation/create", "params": form}

    def refusal(self, call: Call, objection: Objection, why_not: str) -> JsonObject:
        """Logs it, and gives the result that the model gets."""
        try:
            hidden = codec.dumps(self.redactor.data(call.arguments)[0], sort=True).decode()
        except SlowPattern:
            hidden = ""  # a secret could be guessed from its digest
        self.on_refusal(call.name, objection.rule, digest([call.name, without_personal_data(hidden)]))
        needs = f" It needs a person's confirmation, and {why_not}." if why_not else ""
        text = (
            f"upcanary guard refused {call.name} by the rule {objection.rule}: {objection.reason}.{needs} The call was "
            "not sent. Do not try another way; tell the user, who sets this policy."
        )
        return {"content": [{"type": "text", "text": text}], "isError": True}
