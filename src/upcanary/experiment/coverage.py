"""Counts what a replay checked and what it did not."""

from collections.abc import Callable, Sequence

from upcanary.classify.errors import is_error
from upcanary.experiment.plan import Plan, subject_of
from upcanary.judge.answers.differences import AnswerJudge
from upcanary.judge.answers.findings import Replayed
from upcanary.model.calls import Corpus
from upcanary.model.reports import Coverage, ToolCoverage
from upcanary.model.servers import Contract
from upcanary.shapes.builder import shape_lines, union

_OUTLINED_CALLS = 8


def _median(values: list[float]) -> float | None:
    return round(sorted(values)[len(values) // 2], 2) if values else None


def _subject(
    name: str, distinct: int, results: list[Replayed], judge: AnswerJudge, shown: Callable[[str], str]
) -> ToolCoverage:
    answered = [result for result in results if result.outcome.ending == "answered"]
    telling = [r for r in answered if r.assessment.differences][:_OUTLINED_CALLS] + answered[:_OUTLINED_CALLS]
    was = union(judge.recorded_shape(result.call) for result in telling if not result.call.failed)
    now = union(judge.shape(r.call, r.outcome.response["result"]) for r in telling if not is_error(r.outcome.response))
    return ToolCoverage(
        name,
        distinct,
        len(results),
        _median([result.call.ms for result in answered]),
        _median([result.outcome.ms for result in answered]),
        shown(shape_lines(was)),
        shown(shape_lines(now)),
    )


def coverage_of(
    corpus: Corpus,
    plan: Plan,
    results: Sequence[Replayed],
    live: Contract,
    judge: AnswerJudge,
    shown: Callable[[str], str],
) -> Coverage:
    replayed: dict[str, list[Replayed]] = {}
    for result in sorted(results, key=lambda result: result.call.at):
        if not result.assessment.inconclusive:
            replayed.setdefault(subject_of(result.call), []).append(result)
    checked = {name for name, own in replayed.items() if any(r.was_compared or not r.stale for r in own)}
    tools = live.named("tools").keys() | corpus.contract.named("tools").keys()
    distinct, skipped, done = plan.distinct.total(), plan.skipped.total(), sum(map(len, replayed.values()))
    return Coverage(
        recorded=max(corpus.recorded, distinct),
        stale=sum(bool(result.stale) and not result.was_compared for result in results),
        distinct=distinct,
        replayed=done,
        skipped=skipped,
        inconclusive=distinct - skipped - done,
        other_releases=corpus.other_releases,
        tools_listed=len(tools),
        tools_replayed=len(tools & checked),
        tools_unchecked=tuple(sorted(tools - checked)),
        subjects=tuple(
            _subject(name, count, replayed.get(name, []), judge, shown) for name, count in sorted(plan.distinct.items())
        ),
    )
