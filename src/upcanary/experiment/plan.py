"""Goes once through a corpus: which calls are sent, in what order, and why the others are not."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from upcanary.classify.calls import prepares_a_session
from upcanary.experiment.permission import Permission, Skip
from upcanary.experiment.sample import Sample
from upcanary.judge.answers.differences import AnswerJudge
from upcanary.judge.contract.changes import ContractChange
from upcanary.model.calls import Call, Corpus
from upcanary.model.reports import Finding
from upcanary.model.servers import Contract
from upcanary.redaction.redactor import refilled
from upcanary.schemas.vocabulary import Vocabulary, group_of, vocabulary_of
from upcanary.shapes.builder import shape_of_data
from upcanary.support import codec
from upcanary.wire.rounds import Step

RESOURCES = "resources"  # they are sampled and counted as one subject, since each has a name of its own


@dataclass(slots=True)
class Planned:
    call: Call
    step: Step
    is_read: bool
    is_repeat: bool = False  # of a write that is counted already; sent again only for the ids that it mints


@dataclass
class Plan:
    calls: list[Planned] = field(default_factory=list)  # in recorded order
    distinct: Counter[str] = field(default_factory=Counter)
    skipped: Counter[tuple[str, Skip]] = field(default_factory=Counter)
    misfits: Counter[tuple[str, Skip]] = field(default_factory=Counter)
    hints: dict[tuple[str, Skip], str] = field(default_factory=dict)
    worked: Counter[str] = field(default_factory=Counter)  # the successful calls to each tool
    skipped_setup: set[str] = field(default_factory=set)  # the skipped tools that other calls may depend on

    def skip(self, call: Call, skip: Skip) -> None:
        self.skipped[subject_of(call), skip] += 1
        if skip.hint:
            self.hints[subject_of(call), skip] = skip.hint

    def skip_findings(self) -> Iterator[Finding]:
        for (subject, skip), count in self.skipped.items():
            misfits, hint = self.misfits[subject, skip], self.hints.get((subject, skip), "")
            fit = f"; the arguments of {misfits} no longer fit" if misfits else "; its arguments still fit"
            message = skip.reason + (fit if skip.is_checked_offline else "")
            yield skip.rule.finding(subject, message, state=skip.reason, calls=count, hint=hint)


def subject_of(call: Call) -> str:
    return RESOURCES if call.method == "resources/read" else call.name


def identity_of(call: Call) -> bytes:
    return codec.dumps([call.method, call.name, call.params, call.redacted], sort=True)


def shape_key(contract: Contract, judge: AnswerJudge) -> Callable[[Call], bytes]:
    """Calls with the same key would tell the same about an upgrade."""
    tools = contract.named("tools")
    vocabularies: dict[str, Vocabulary] = {}

    def key(call: Call) -> bytes:
        subject = subject_of(call)
        if subject not in vocabularies:
            vocabularies[subject] = vocabulary_of(tools.get(subject, {}).get("inputSchema"))
        group = group_of(call.arguments, vocabularies[subject])
        answer = None if call.failed else judge.recorded_shape(call)
        return codec.dumps([group, shape_of_data(call.params), answer], sort=True)

    return key


def _step(call: Call, environment: Mapping[str, str]) -> Step:
    params = refilled(call.params, call.redacted, environment) if call.redacted else call.params
    return Step(call.method, params if call.method == "resources/read" else {"name": call.name, **params})


def make_plan(
    corpus: Corpus,
    permission: Permission,
    change: ContractChange,
    judge: AnswerJudge,
    environment: Mapping[str, str],
    max_calls: int,
) -> Plan:
    plan = Plan()
    samples: dict[str, Sample[Planned]] = {}
    shape = shape_key(corpus.contract, judge)
    for call in corpus.calls():
        subject = subject_of(call)
        plan.distinct[subject] += 1
        fits = change.see(call)
        if call.method == "tools/call" and not call.failed:
            plan.worked[subject] += 1
        decision = permission.decide(call)
        if not isinstance(decision, Skip):
            try:
                planned = Planned(call, _step(call, environment), decision == "read")
            except LookupError as missing:
                decision = Skip(str(missing))
        if isinstance(decision, Skip):
            plan.skip(call, decision)
            plan.misfits[subject, decision] += not fits
            continue
        if subject not in samples:
            samples[subject] = Sample(max_calls, lambda item: identity_of(item.call), lambda item: shape(item.call))
        samples[subject].add(planned)
    for subject, sample in samples.items():
        plan.calls += (picked := sample.picked())
        if left_out := sample.seen - len(picked):
            plan.skipped[subject, Skip(f"over --max-calls {max_calls}", is_checked_offline=False)] = left_out
    plan.skipped_setup = {subject for subject, skip in plan.skipped if skip.is_write and prepares_a_session(subject)}
    plan.calls.sort(key=lambda planned: planned.call.at)
    return plan
