"""What a check would send, for --dry-run."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from upcanary.check.baselines import NoBaseline, NothingToCompare, did_not_start, ways_to_the_old, with_first_baseline
from upcanary.check.definition import Check
from upcanary.check.mistakes import check_names
from upcanary.check.plan import Plan, plan_calls
from upcanary.check.probing import Probing
from upcanary.check.reference import choose_corpus, recordings_for
from upcanary.check.risks import shows_network_use
from upcanary.check.run import candidate_release
from upcanary.check.starting import list_release, lists_in_sandbox
from upcanary.judge.answers.messages import without_borrowed
from upcanary.lock.approved_entries import unapproved
from upcanary.model.calls import Call
from upcanary.model.releases import Release
from upcanary.model.runs import Run
from upcanary.observe.budget import MOST_SENDS, Budget, NetworkUse
from upcanary.observe.procedure import LEAST_CALLS
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.store.recordings import Recordings
from upcanary.support import codec
from upcanary.support.errors import Problem, UsageError
from upcanary.support.json_values import JsonObject
from upcanary.support.words import count

_IN_THE_SANDBOX = (
    "In the sandbox, where nothing leaves the machine, every recorded call and a probe for each other tool."
)
_MORE_PROBES = (
    "A tool's probes stop at the first that gives data. Then come a few more, each optional parameter alone, and a "
    "nonsense value as a control. Values from earlier answers go before blind guesses."
)


@dataclass(frozen=True)
class ListedCall:
    """One call that would be sent, without its secrets."""

    source: Literal["recorded", "probe"]
    method: str
    name: str
    params: JsonObject


@dataclass(frozen=True)
class DryRun:
    name: str
    calls: tuple[ListedCall, ...] = ()
    remarks: tuple[str, ...] = ()
    problem: str = ""
    exit_code: int = 0
    most_network_calls: int = 0  # with every repeat, to both releases

    def lines(self) -> Iterator[str]:
        outcome = self.problem or f"{count(len(self.calls), 'call')} would be sent. None was."
        yield from f"{self.name}: {outcome}".splitlines()
        for each in self.calls:
            said = each.params.get("uri") or f"{each.name} {codec.readable(each.params.get('arguments', {}))}"
            yield f"  {each.source:<9} {'prompt ' * (each.method == 'prompts/get')}{said}"
        if self.most_network_calls:
            yield f"With repeats, at most {count(self.most_network_calls, 'real call')} would leave the machine."
        yield from self.remarks


def _listed(name: str, plan: Plan, probing: Probing, redactor: Redactor) -> DryRun:
    def listed_call(call: Call) -> ListedCall:
        params = redactor.data(without_borrowed(call.params, call), mask=MASK)[0]
        return ListedCall("probe" if call.is_probe else "recorded", call.method, redactor.shown(call.name), params)

    probes = sorted(probing.tried, key=lambda call: (call.method != "tools/call", call.name))
    skipped = plan.recording.usage.skipped.items() if plan.recording.usage else ()
    remarks = [
        *(f"Not sent: {subject} ({count(number, 'call')}), {skip.reason}." for (subject, skip), number in skipped),
        *(
            f"{each.tool} lacks a value for {', '.join(each.parameters)}, unless an earlier answer gives a safe one."
            for each in probing.unreached
            if each.parameters
        ),
        *([_MORE_PROBES] if probes else []),
    ]
    calls = tuple(map(listed_call, (*probes, *(each.call for each in plan.calls))))
    return DryRun(name, calls, tuple(remarks), most_network_calls=_most_network_calls(plan, probing))


def _most_network_calls(plan: Plan, probing: Probing) -> int:
    """As if every call did, since only the sandbox can tell. If that fails, recorded reads pad the runs."""
    reads = [planned for planned in plan.calls if planned.is_read]
    clients = len({planned.call.opening.key for planned in reads})
    # Both releases are padded, and each twice more if it keeps dying.
    padding = 2 * 3 * LEAST_CALLS * clients
    return MOST_SENDS * (len(reads) + probing.most_probes) + len(plan.calls) - len(reads) + padding


def dry_run(check: Check) -> DryRun:
    """The old release is started only to list what is to be probed."""
    name = check.server.name
    if check.why_skipped:
        return DryRun(name, remarks=(check.why_skipped,))
    try:
        if refusal := unapproved(check.server, check.lock):
            raise UsageError(refusal.message)
        with ExitStack() as stack, recordings_for(check) as recordings:
            if check.mode == "contract":
                return DryRun(name, remarks=("Its mode is contract, so it would only be listed.",))
            live = _live_calls(check, recordings, stack) if check.goes_live else DryRun(name)
    except Problem as problem:
        return DryRun(name, problem=str(problem), exit_code=problem.exit_code)
    return live if check.sandbox == "off" else replace(live, remarks=(*live.remarks, _IN_THE_SANDBOX))


def _live_calls(check: Check, recordings: Recordings, stack: ExitStack) -> DryRun:
    new = candidate_release(check, recordings, stack)
    corpus = choose_corpus(check, recordings, new)
    plan, opening = plan_calls(check, corpus), corpus.offers[0].opening
    probing = Probing(
        check.settings,
        check.options,
        plan,
        Budget(NetworkUse(is_likely=shows_network_use(new.source.target))),
        is_dry_run=True,
    )

    def listing(release: Release) -> Run:
        in_sandbox = lists_in_sandbox(check, release)
        run = list_release(check, release, opening, in_sandbox=in_sandbox, any_era=corpus.is_blank)
        if in_sandbox and not run.offers and release is not new:  # it may need a service that is not there
            return list_release(check, release, opening, in_sandbox=False, any_era=corpus.is_blank)
        return run

    def find_probes(old: Release | NoBaseline) -> None:
        if isinstance(old, NoBaseline):
            if corpus.is_blank:
                raise old.failure or NothingToCompare(old.reason)
            return
        run = listing(old)
        if not run.offers or run.offers[0].refusal is not None:
            raise did_not_start(check, old.source, run.problem or "It refuses your client.")
        if corpus.is_blank:
            check_names(check, corpus, lambda: run.contract)
        probing.search(run.offers[0], lambda calls: [], old.source.target, new.source.target)

    if not corpus.is_blank:
        check_names(check, corpus, lambda: listing(new).contract)
    if check.probes_for(corpus):
        with_first_baseline(check, ways_to_the_old(check, corpus, stack), stack, find_probes)
    return _listed(check.server.name, plan, probing, Redactor(new.source.target, check.server.patterns))
