"""Tells a call that has lost its effect from one that the sandbox itself may have stopped."""

import re

from upcanary.answers.contents import values_in
from upcanary.answers.created_ids import values_given
from upcanary.judge.answers.messages import without_borrowed
from upcanary.judge.effects import rules
from upcanary.judge.effects.decoding import text_of
from upcanary.judge.effects.given import words_in
from upcanary.judge.effects.scenes import Scene, Side, Sighting
from upcanary.model.calls import Answer, Call
from upcanary.support.json_values import JsonObject, member, strings
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set

REFUSES = "refuses a probe's arguments"
_REFUSAL = lazy_pattern(
    r"invalid|validation|required|\bmust\b|\bexpected|unexpected (?:key|arg|param|prop)"
    r"|should (?:be|have|match)|not (?:a valid|valid|allowed|both)"
    r"|exclusive|\beither\b|(?:only|exactly|at (?:least|most)) one|together|unrecogni[sz]ed|unsupported|malformed"
    r"|can(?:not|'t) (?:be|specify|provide|use|set|have)|missing|outside|does not exist|no such file|not found",
    re.IGNORECASE,
)
_CRASH = lazy_pattern(
    r"has no attribute|is not (?:a function|defined)|Cannot (?:read|find module)|No module named"
    r"|\(\) (?:missing \d|got an unexpected)"
)
_OF_THE_RESULT = lazy_pattern(r"output|result|structured content", re.IGNORECASE)
_NOTHING_TO_DO = lazy_pattern(r"(?i)\bnothing (?:to|is|was|staged)\b|\bno (?:\w+ )?changes\b|\b(?:is|be|an) empty\b")
_INPUT_WORDS = word_set("argument arguments parameter parameters params input 32602 validation")


def _said(scene: Scene) -> str:
    """The candidate's error. That of a recorded call may repeat the user's values, and so is left out."""
    if not (scene.new.answer and scene.trial and scene.is_probe):
        return ""
    return str(without_borrowed(scene.new.answer.said, scene.trial.call))


def _refuses_arguments(scene: Scene) -> bool:
    answer = scene.new.answer
    if not (answer and scene.trial and scene.is_probe) or is_a_crash(answer) or not _REFUSAL.search(answer.said[:2000]):
        return False
    return names_an_argument(answer.said, scene.trial.call, scene.definition)


def finds_nothing_to_do(answer: Answer) -> bool:
    return answer.ending == "answered" and not is_a_crash(answer) and bool(_NOTHING_TO_DO.search(answer.said[:2000]))


def reason_to_decline(old: Answer, new: Answer) -> str:
    """The candidate's reason, if its result has another `status` than the old one's and now says why."""
    if not (old.result and new.result):
        return ""
    for before, now in zip(values_in(old.result), values_in(new.result), strict=False):
        if isinstance(before, dict) and isinstance(now, dict) and before.get("status") != now.get("status"):
            reason = now.get("reason") if "reason" not in before else None
            if isinstance(reason, str) and not _CRASH.search(reason[:2000]):
                return reason
    return ""


def _words_of_answer(side: Side) -> str:
    return (side.answer.said or " ".join(strings(side.answer.result)))[:2000] if side.answer else ""


def declines(scene: Scene) -> bool:
    """Whether the candidate says that a probe leaves it nothing to do, as an empty commit does.

    The old release may have noted a label for it. If it passed on a second argument too, the probe asked for work.
    """
    said = _words_of_answer(scene.new)
    if not (scene.is_probe and scene.new.answer and scene.new.answer.ending == "answered") or _CRASH.search(said):
        return False
    if not _NOTHING_TO_DO.search(said) or _NOTHING_TO_DO.search(_words_of_answer(scene.old)):
        return False
    given, files = scene.given, scene.old.effects.files
    written = (words_in(text_of(file.content)) for file in files)
    words = frozenset[str]().union(*written, *(sent.words for sent in scene.old.requests))
    carried = {argument.name for argument in given.arguments if argument.is_traceable and argument.is_among(words)}
    return len(carried) + any(given.names_file(file.path) for file in files) < 2


def nothing_done(scene: Scene, message: str) -> Sighting:
    if scene.lacks_download:
        return Sighting(rules.STOPS_IN_SANDBOX, scene, "", "fails without what its install downloads", "download")
    if declines(scene):
        return Sighting(rules.STOPS_IN_SANDBOX, scene, "", "finds nothing to do for a probe", "idle", now=_said(scene))
    if scene.new.services - scene.old.services or scene.new.unread:
        return Sighting(rules.STOPS_IN_SANDBOX, scene, "", "now connects in a way that the stub cannot read", "unread")
    if scene.is_aimed and (scene.new.failed or scene.has_other_data):  # its answer tells whether that is a break
        message = f"for a probe of something that exists, {message}"
        return Sighting(rules.STOPS_IN_SANDBOX, scene, "", message, "refuses", now=_said(scene))
    if (refuses := _refuses_arguments(scene)) or not scene.must_act:
        message = REFUSES if refuses else f"for a probe that leaves some arguments out, {message}"
        return Sighting(rules.STOPS_IN_SANDBOX, scene, "", message, "refuses", now=_said(scene))
    return Sighting(rules.EFFECT_LOST, scene, "", message, now=_said(scene))


def after_a_read(scene: Scene, missing: str) -> Sighting:
    message = f"stops after a read of the stub, before {missing}"
    return Sighting(rules.STOPS_IN_SANDBOX, scene, "", message, "stops", now=_said(scene))


def after_its_effects(scene: Scene) -> Sighting:
    ending = scene.new.answer.ending if scene.new.answer else ""
    verb = {"died": "crashes", "timed-out": "hangs"}.get(ending, "returns an error")
    return Sighting(rules.STOPS_IN_SANDBOX, scene, "", f"{verb} after its effects", "errs", now=_said(scene))


def is_a_crash(answer: Answer) -> bool:
    """Whether the server's own code failed. A validator's exception about the input is a refusal."""
    said = answer.said[:2000]
    if answer.ending != "answered" or _CRASH.search(said):
        return True
    return answer.error == "exception" and not (_REFUSAL.search(said) and not _OF_THE_RESULT.search(said))


def names_an_argument(said: str, call: Call, definition: JsonObject) -> bool:
    """Whether an error is about the call's input: it speaks of that, names a parameter or quotes a value."""
    # The tool's own name often stands in the message, and shares words with its parameters.
    said = said[:2000].replace(call.subject, "")
    words, parameters = set(words_in(said)), member(member(definition, "inputSchema"), "properties")
    if not words.isdisjoint(_INPUT_WORDS) or any(words.issuperset(words_in(name)) for name in parameters):
        return True
    return any(len(value) > 1 and value in said for value in values_given(call))
