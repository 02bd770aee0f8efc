"""Sums up a response as an Answer. Everything that is compared comes from here, and from the raw response."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from upcanary.answers import prompts
from upcanary.answers.abridging import abridged
from upcanary.classify.errors import error_of, error_text
from upcanary.model.calls import Answer, Call, Facts, Violation
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.shapes.builder import Shape, shape_of
from upcanary.support import codec, limits
from upcanary.support.json_values import JsonObject
from upcanary.support.spool import Spooled, remembered

if TYPE_CHECKING:
    from upcanary.schemas.validation import Checker


class AnswerReader:
    """Reads the responses of a server with these tools."""

    def __init__(self, tools: Mapping[str, JsonObject], redactor: Redactor | None = None) -> None:
        """`redactor` is for a live response, whose structure shows secrets that its words alone would not."""
        self.redactor = redactor
        self._schemas = {
            name: tool["outputSchema"] for name, tool in tools.items() if tool.get("outputSchema") is not None
        }
        self._checkers: dict[str, Checker] = {}

    def answer(
        self,
        call: Call,
        response: JsonObject,
        ms: float = 0.0,
        asked_for_input: bool = False,
        spooled: Spooled | None = None,
    ) -> Answer:
        """`spooled` is kept in place of the response."""
        body = spooled or response
        if error := error_of(response, call.params):
            is_large = spooled or len(codec.dumps(response)) > limits.STORED_RESPONSE_BYTES
            quoted = abridged(response) if is_large else response
            said = error_text(self.redactor.data(quoted, mask=MASK)[0] if self.redactor else quoted)
            return Answer("answered", error, said, Facts(), ms, asked_for_input, body)
        return Answer("answered", None, "", _Facts(self, call, body), ms, asked_for_input, body)

    def schema_for(self, call: Call) -> Any:
        return self._schemas.get(call.name) if call.method == "tools/call" else None

    def violations(self, call: Call, result: JsonObject) -> dict[str, Violation]:
        """By signature. Raises LimitExceeded for a schema whose work is out of bounds."""
        if self.schema_for(call) is None:
            return {}
        if "structuredContent" not in result:
            return {"missing": Violation((".structuredContent",), "structuredContent is missing")}
        if call.name not in self._checkers:
            from upcanary.schemas.validation import Checker

            self._checkers[call.name] = Checker(self._schemas[call.name])
        checker = self._checkers[call.name]
        if checker.problem:
            # A pattern that this validator cannot compile may be fine for a client's own.
            message = f"the output schema cannot be used: {checker.problem}"
            return {"unusable": Violation((".outputSchema",), message, not checker.has_foreign_pattern)}
        return {
            found.signature: Violation(
                (".structuredContent", "." + found.path), found.message, True, found.keyword != "type"
            )
            for found in checker.misfits(result["structuredContent"])
        }


class _Facts(Facts):
    """Works each fact out when it is first asked for, since most answers equal their reference byte for byte."""

    def __init__(self, reader: AnswerReader, call: Call, body: JsonObject | Spooled) -> None:
        self._reader, self._call, self._body = reader, call, body
        if call.method == "prompts/get":
            result = body["result"]
            self.wording = prompts.wording_of(reader.redactor.data(result)[0] if reader.redactor else result)
            self.signals = prompts.signal_labels(result)

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        """A body that lost something may hold a damaged table or literal."""
        body, call = self._body, self._call
        return remembered(
            body,
            (shape_of, call.key),
            lambda: shape_of(body["result"], call.params, only_json=self.may_lack_violations),
        )

    @cached_property
    def violations(self) -> Mapping[str, Violation]:  # type: ignore[override]
        body, call = self._body, self._call
        if (schema := self._reader.schema_for(call)) is None:
            return {}
        question = Violation, codec.dumps(schema) if isinstance(body, Spooled) else None
        return remembered(body, question, lambda: self._reader.violations(call, body["result"]))
