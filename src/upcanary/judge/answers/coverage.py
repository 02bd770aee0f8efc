"""Counts what a check compared, and says why it left out the rest."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from upcanary.judge import rules
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.messages import declared_words
from upcanary.judge.answers.results import Result
from upcanary.model.calls import RESOURCES, Skip
from upcanary.model.reports import Coverage, Finding, ToolCoverage, Unreached
from upcanary.model.runs import Usage
from upcanary.shapes.builder import BLOCK_LISTS, Shape, shape_lines, steps, union
from upcanary.shapes.concealment import DataSteps
from upcanary.support.grouping import grouped

_SHOWN_SHAPES = 8


def _median(values: list[float]) -> float | None:
    return round(sorted(values)[len(values) // 2], 2) if values else None


def _subject(name: str, distinct: int, results: list[Result], in_sandbox: int, assessor: Assessor) -> ToolCoverage:
    answered = [result for result in results if result.answer.ending == "answered"]
    telling = [each for each in answered if each.assessment.differences][:_SHOWN_SHAPES] + answered[:_SHOWN_SHAPES]
    was = [assessor.shape(each.call, each.reference.answer) for each in telling]
    now = [assessor.shape(each.call, each.answer) for each in telling]
    private = DataSteps([*was, *now], declared_words(assessor.tools.get(name, {})))
    return ToolCoverage(
        name,
        distinct,
        len(results) + in_sandbox,
        _median([result.reference.answer.ms for result in answered]),
        _median([result.answer.ms for result in answered]),
        shape_lines(union(map(private.shape, was))),
        shape_lines(union(map(private.shape, now))),
    )


def _has_structure(shape: Shape) -> bool:
    return bool(steps(shape, "<") or steps(shape, "[") or steps(shape, ".")[1:]) or any(
        map(_has_structure, shape.values())
    )


def _is_compared(result: Result, assessor: Assessor) -> bool:
    """Prose has no shape, so only a baseline's own answer can be compared with it."""
    if result.reference.is_live or result.call.method == "prompts/get":
        return True
    if assessor.reads_as_json(result.call, result.reference.answer):  # the common case, which needs no shape
        return True
    shape = assessor.shape(result.call, result.reference.answer)
    blocks = (block for key in BLOCK_LISTS for block in shape.get(f".{key}", {}).values())
    return any(map(_has_structure, (shape.get(".structuredContent", {}), *(each.get(".text", {}) for each in blocks))))


@dataclass
class SandboxCoverage:
    """What the sandbox compared. The counts are by subject, of the calls that were not also sent live."""

    recorded: Counter[str] = field(default_factory=Counter)
    probes: Counter[str] = field(default_factory=Counter)
    tools: Collection[str] = ()  # those whose effects or answers were compared
    tools_with_effects: int | None = None  # None unless it ran
    not_covered: Mapping[str, str] = field(default_factory=dict)  # why, for the others


def coverage_of(
    usage: Usage, results: Sequence[Result], skipped: int, sandbox: SandboxCoverage, tools: set[str], assessor: Assessor
) -> Coverage:
    conclusive = (result for result in results if not result.assessment.inconclusive)
    replayed = grouped(sorted(conclusive, key=lambda result: result.call.at), lambda result: result.call.subject)
    covering = [result for result in results if result.covers and result.had_data]
    unchecked = sorted(tools.difference((result.call.subject for result in covering), sandbox.tools))
    compared = [each.call for each in covering if _is_compared(each, assessor)]
    probes, in_sandbox = usage.probes + sandbox.probes, sandbox.recorded + sandbox.probes
    subjects = probes.copy()
    for (_, name), number in usage.distinct.items():
        subjects[name] += number
    distinct, done = subjects.total(), sum(map(len, replayed.values())) + in_sandbox.total()
    why = sandbox.not_covered
    return Coverage(
        recorded=max(usage.recorded, usage.distinct.total()),
        generated=probes.total(),
        unreached=tuple(usage.unreached),
        stale=sum(result.excuse is rules.STALE_DATA for result in results),
        compared=len(compared) + in_sandbox.total(),
        recorded_compared=sum(not call.is_probe for call in compared) + sandbox.recorded.total(),
        errors_only=len(covering) - len(compared),
        distinct=distinct,
        replayed=done,
        skipped=skipped,
        inconclusive=distinct - skipped - done,
        other_releases=usage.other_releases,
        tools_listed=len(tools),
        tools_replayed=len(tools) - len(unchecked),
        tools_unchecked=tuple(unchecked),
        tools_with_effects=sandbox.tools_with_effects,
        not_covered=tuple(Unreached(name, (), why[name]) for name in unchecked if name in why),
        subjects=tuple(
            _subject(name, number, replayed.get(name, []), in_sandbox[name], assessor)
            for name, number in sorted(subjects.items())
        ),
    )


def skip_findings(
    skipped: Counter[tuple[str, Skip]], misfits: Counter[tuple[str, str]], gone: Collection[str]
) -> Iterator[Finding]:
    """One finding for each subject and reason. What the candidate alone has lost is `gone`, and has its own."""
    alike: dict[tuple[str, str], list[Skip]] = {}
    for subject, skip in skipped:
        if subject not in gone and (subject, skip.kind) != (RESOURCES, "gone"):
            alike.setdefault((subject, skip.reason), []).append(skip)
    for (subject, reason), skips in alike.items():
        unfit = misfits[subject, reason]
        fit = f"; the arguments of {unfit} no longer fit" if unfit else "; its arguments still fit"
        endings = {"left-over": "", "now-writes": "", "gone": ", nor does the old release list it"}
        message = reason + endings.get(skips[0].kind, fit)
        rule = {"forbidden": rules.REPLAY_FORBIDDEN, "now-writes": rules.READ_BECAME_WRITE}.get(
            skips[0].kind, rules.CALL_SKIPPED
        )
        calls, hint = sum(skipped[subject, skip] for skip in skips), max(skip.hint for skip in skips)
        yield rule.finding(subject, message, state=reason, calls=calls, hint=hint)
