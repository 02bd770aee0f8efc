"""The line of one call, in a trace and in a suite. Nothing else knows its keys."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from upcanary.classify.errors import error_of, error_text
from upcanary.model.calls import CALLED_KINDS, Answer, Call, Facts, Outcome, Touch, Violation
from upcanary.model.servers import Opening
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, strings

if TYPE_CHECKING:  # the recorder has no use for shapes until an answer loses something
    from upcanary.answers.reading import AnswerReader

DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, LimitExceeded)
_START = b'{"type":"call",'


def parse_line(line: bytes) -> JsonObject | None:
    try:
        value = codec.loads(line.removeprefix(BOM_UTF8), nesting_checked=False)
    except (ValueError, LimitExceeded):
        return None
    return value if type(value) is dict else None


def is_call_line(line: bytes) -> bool:
    return (line.startswith(_START) and line.endswith(b"}\n")) or (parse_line(line) or {}).get("type") == "call"


def _compact(shape: JsonObject) -> Any:
    """`{"string": {}, "null": {}}` reads better as "null string"."""
    marks = " ".join(sorted(step for step in shape if step.isalpha()))
    below = {step: _compact(shape[step]) for step in sorted(shape) if not step.isalpha()}
    return ({"is": marks} if marks else {}) | below if below else marks


def _full(compact: Any) -> JsonObject:
    node = {"is": compact} if isinstance(compact, str) else compact
    if "" in node:
        raise ValueError("an empty step")
    below = {step: _full(child) for step, child in node.items() if step != "is"}
    return {mark: {} for mark in node.get("is", "").split()} | below


def _present(**keys: Any) -> JsonObject:
    return {key: value for key, value in keys.items() if value}


def _derived(facts: Facts) -> JsonObject:
    return _present(
        data=not facts.may_be_an_error,
        shape=_compact(facts.shape),
        signals=facts.signals,
        unsure=facts.may_lack_violations,
        violations=sorted(facts.violations),
        wording=facts.wording,
    )


def _facts(derived: JsonObject) -> Facts:
    violations = dict.fromkeys(map(str, derived.get("violations", ())), Violation())
    wording, signals = str(derived.get("wording", "")), list(map(str, derived.get("signals", ())))
    return Facts(_full(derived["shape"]), violations, wording, signals, "unsure" in derived, "data" not in derived)


def _start(call: Call) -> JsonObject:
    named = {} if call.method == "resources/read" else {"name": call.name}
    return {"type": "call", "method": call.method, **named, "params": call.params}


def trace_line(call: Call, answer: Answer) -> bytes:
    """The facts are written out only where the body cannot give them."""
    has_lost = answer.is_abridged or answer.secret_paths
    optional = _present(
        redacted=call.marks,
        outline=call.is_blanked,
        failed=answer.failed,
        interactive=answer.asked_for_input,
        pruned=answer.is_abridged,
        response_redacted=answer.secret_paths,
        derived=has_lost and not answer.failed and _derived(answer.facts),
    )
    return codec.dumps(_start(call) | optional | {"at": call.at, "ms": round(answer.ms, 2), "response": answer.body})


def suite_line(observed: Outcome, client: str, version: str) -> bytes:
    """It names its client and its release itself, since a merge may put it among any other lines."""
    call, answer = observed.call, observed.answer
    optional = _present(
        carried=observed.doubt == "carried",
        client=client,
        derived=not call.is_blanked and _derived(answer.facts),
        failed_since=observed.doubt == "failed-too",
        interactive=answer.asked_for_input,
        ms=round(answer.ms, 1),
        outline=call.is_blanked,
        redacted=[dict(sorted(mark.items())) for mark in call.marks],
        touched_by=sorted(map(list, observed.touches)),
        version=not call.is_blanked and version,
    )
    in_order = codec.loads(codec.dumps(call.params, sort=True), nesting_checked=False)
    return codec.dumps(_start(replace(call, params=in_order)) | optional)


def words_in(lines: Iterable[JsonObject]) -> set[str]:
    """The text that frozen calls have beside their names and arguments, less the hashes."""
    words, distinct = set[str](), dict[bytes, JsonObject]()
    for line in lines:
        derived = line.get("derived", {})
        distinct[codec.dumps(derived)] = derived
        parts = (part for mark in line.get("redacted", ()) for part in mark.get("parts", ()))
        words.update(part["env"] for part in parts if type(part) is dict)
        words.update(touch[0] for touch in line.get("touched_by", ()))
    for derived in distinct.values():
        steps = (step for step in strings(derived.get("shape")) if step[:1] in (".", ":") or "=" in step)
        words.update((step.removeprefix(".") for step in steps), derived.get("violations", ()))
    return {word for word in words if not re.fullmatch(r"(?:.*=|:)?#[0-9a-f]{8,}]?", word)}


def _call(line: JsonObject, opening: Opening) -> Call:
    method, params, at, marks = line["method"], line["params"], line.get("at", 0.0), line.get("redacted", ())
    are_marks = not marks or all(type(mark["path"]) is list for mark in marks)
    if method not in CALLED_KINDS or type(params) is not dict or not 0 <= at < 1e11 or not are_marks:
        raise ValueError("not a call")
    name = line["name"] if "name" in line else params.get("uri")
    return Call(method, str(name), params, opening, marks or (), "outline" in line, at)


def from_trace(line: JsonObject, opening: Opening, reader: "AnswerReader") -> Outcome:
    """Raises one of DAMAGE for a line that is not whole."""
    call, body = _call(line, opening), line["response"]
    if type(body) is not dict:
        raise TypeError("not a response")
    ms, asked = float(line.get("ms", 0)), "interactive" in line
    if "failed" in line:
        answer = Answer("answered", error_of(body, call.params) or "other", error_text(body), Facts(), ms, asked, body)
    elif "derived" in line:
        answer = Answer("answered", None, "", _facts(line["derived"]), ms, asked, body)
    else:
        answer = reader.answer(call, body, ms, asked)
        answer.facts.may_lack_violations = "pruned" in line or "response_redacted" in line
    answer.is_abridged, answer.secret_paths = "pruned" in line, line.get("response_redacted", ())
    return Outcome(call, (answer,))


def from_suite(line: JsonObject, opening: Opening, version: str) -> Outcome:
    """Raises one of DAMAGE for a line that is not whole."""
    call = _call(line, opening)
    facts = Facts() if call.is_blanked else _facts(line["derived"])
    answer = Answer(facts=facts, ms=float(line.get("ms", 0)), asked_for_input="interactive" in line)
    observed = Outcome(call, (answer,), touches=[Touch(str(a), b, str(c)) for a, b, c in line.get("touched_by", ())])
    is_carried = "carried" in line or line.get("version", version) != version
    observed.doubt = "failed-too" if "failed_since" in line else "carried" if is_carried else ""
    return observed
