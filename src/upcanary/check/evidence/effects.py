"""Exhibits of the sandbox: what each release sent, wrote and ran for one call, or outside the calls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from upcanary.answers.abridging import abridged
from upcanary.check.evidence.answers import failure_of
from upcanary.check.evidence.writing import Source, Writer, fitted
from upcanary.judge.effects import rules
from upcanary.judge.effects.lines import effect_lines
from upcanary.judge.effects.scenes import outcomes_of
from upcanary.model.calls import Answer, Call
from upcanary.model.effects import Bait, Effects, SandboxRun
from upcanary.model.evidence import Exhibit
from upcanary.model.reports import Finding, Rule
from upcanary.support.grouping import grouped

_RULES = frozenset(each for each in vars(rules).values() if isinstance(each, Rule))
_PHASES = {"install": "during the install", "start": "at the start", "end": "at the end"}
_UNSTEADY = "The old release's two runs differ here too, so some of these lines are chance."
_LOOKED_AT = 200


class _Moment(NamedTuple):
    """A call or a phase. `effects` are those of the old release, of it again, and of the candidate."""

    title: str
    effects: Sequence[Effects]
    call: Call | None = None
    answers: Sequence[Answer] = ()  # the old and the new


def _touched(effects: Effects) -> set[Any]:
    hosts = {request.host for request in effects.requests} | effects.hosts
    return {*hosts, *effects.programs, *effects.decoys_read, *(file.path for file in effects.files)}


def _lines(effects: Effects, bait: Bait, writer: Writer, *, is_telling: bool) -> list[str]:
    """A made-up secret goes by the name of its variable, so that it can be followed."""

    def named(text: str) -> str:
        for name, value in bait.secrets.items():
            text = text.replace(value, f"${{{name}}}") if value else text
        return text

    def clean(content: bytes) -> bytes:
        """A file or a body is redacted as a whole, since its structure may be all that marks a secret."""
        text = content.decode(errors="surrogateescape")
        text = abridged(text) if writer.is_too_large(len(text), is_telling=is_telling) else text
        cleaned: str = writer.clean(named(text))
        return cleaned.encode(errors="backslashreplace") if cleaned != text else text.encode(errors="surrogateescape")

    requests = [replace(each, body=clean(each.body)) for each in effects.requests[:_LOOKED_AT]]
    files = [replace(each, content=clean(each.content)) for each in effects.files[:_LOOKED_AT]]
    lines = effect_lines(replace(effects, requests=requests, files=files))
    return writer.text(named("\n".join(lines))).split("\n") if lines else ["(nothing sent, written or run)"]


def _exhibit(moment: _Moment, shown: Sequence[str], bait: Bait, writer: Writer) -> Exhibit:
    call = writer.call(moment.call, may_write=True) if moment.call else None
    errors = [failure_of(each, writer) for each in moment.answers] or ["", ""]
    was, now = (
        _lines(effects, bait, writer, is_telling=bool(shown)) + (f"fails: {error}".split("\n") if error else [])
        for effects, error in zip(moment.effects[::2], errors, strict=True)
    )
    remarks = [_UNSTEADY] * (was != now and moment.effects[0] != moment.effects[1])
    old, new = writer.old(was, error=errors[0]), writer.new(now, error=errors[1])
    return fitted(Exhibit("effects", moment.title, old, new, call, shown, remarks))


def _exhibits(moments: Sequence[_Moment], bait: Bait, writer: Writer, findings: Sequence[Finding]) -> Iterator[Exhibit]:
    """Those first in which the candidate touches something new, then those with more or fewer effects."""
    shown = list(dict.fromkeys(found.rule.id for found in findings if found.rule in _RULES))
    said = " ".join(f"{found.path} {found.message}" for found in findings if found.failing)

    def differs(moment: _Moment) -> bool:
        return moment.effects[2] not in moment.effects[:2] or len({each.failed for each in moment.answers}) > 1

    def rank(moment: _Moment) -> tuple[Any, ...]:
        old, again, new = moment.effects
        added = _touched(new) - _touched(old) - _touched(again)
        is_named = any(str(each) in said for each in added)
        is_as_many = (len(old.requests), len(old.files)) == (len(new.requests), len(new.files))
        has_worked = not (moment.answers and moment.answers[0].failed)
        return not is_named, not added, is_as_many, not has_worked, old != again

    telling = sorted(filter(differs, moments), key=rank) if shown else []
    samples = (each for each in moments if Effects() != each.effects[0] or Effects() != each.effects[2])
    for moment in telling or filter(None, [next(samples, None)]):
        yield _exhibit(moment, shown if telling else [], bait, writer)


def effect_exhibits(server: str, runs: Sequence[SandboxRun], writer: Writer) -> dict[str, Source]:
    """The server's own name gets its phases, and each call in which only the candidate touches something."""
    old, again, new = map(outcomes_of, runs)
    calls = [
        _Moment(
            "effects",
            (was.effects, again.get(key, was).effects, new[key].effects),
            was.trial.call,
            (was.answer, new[key].answer),
        )
        for key, was in old.items()
        if key in new
    ]
    calls += (
        _Moment("effects", (Effects(), Effects(), now.effects), now.trial.call, (Answer(), now.answer))
        for key, now in new.items()
        if key not in old
    )
    moments = grouped(calls, lambda each: each.call.subject if each.call else server)
    own = [_Moment(f"effects {title}", [getattr(run, phase) for run in runs]) for phase, title in _PHASES.items()]
    own += (each for each in calls if _touched(each.effects[2]) - _touched(each.effects[0]) - _touched(each.effects[1]))
    moments[server] = [*moments.get(server, ()), *own]
    return {name: partial(_exhibits, each, runs[2].bait, writer) for name, each in moments.items()}
