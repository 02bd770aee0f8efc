"""Observes one live server, as each client that has calls to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import cycle, groupby, islice

from upcanary.install.naming import origin_of, version_of
from upcanary.launch.launcher import Launcher
from upcanary.model.calls import OUTSIDE_CAUSES, Call, Planned, Skip
from upcanary.model.runs import Offer, PromptLooks, Run
from upcanary.model.servers import Opening
from upcanary.observe.budget import Budget
from upcanary.observe.link import Link
from upcanary.observe.procedure import LEAST_CALLS, Procedure
from upcanary.observe.sending import Sender
from upcanary.redaction.redactor import Redactor, refilled
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.wire.connection import OWN_OPENING, Refused


def observe(launcher: Launcher, calls: Sequence[Call | Planned], procedure: Procedure | None = None) -> Run:
    """Starts the server, sends it the calls, and notes all that comes of them. A bare Call is sent as a read."""
    procedure, target = procedure or Procedure(), launcher.target
    redactor = Redactor(target, procedure.patterns)
    seen = Run(offers=[], target=redactor.shown_target(), origin=origin_of(target), is_remote=bool(target.url))
    by_client: dict[bytes, tuple[Opening, list[Planned]]] = {each.key: (each, []) for each in procedure.openings}
    planned = (each if isinstance(each, Planned) else Planned(each) for each in calls)
    for opening, own in groupby(planned, lambda each: each.call.opening):
        by_client.setdefault(opening.key, (opening, []))[1].extend(own)
    # One at a time, since two copies of a server can clash over a port or a file.
    for opening, own_calls in by_client.values() or [(OWN_OPENING, [])]:
        if seen.offers and not own_calls:
            continue
        with closing(Link(launcher, opening, procedure, redactor)) as link:
            try:
                _observe_as(link, own_calls, procedure, launcher.target.environment, seen)
            except Refused as refusal:
                seen.offers.append(Offer(opening, refusal=refusal.said))
                skip = Skip("its client's revision is refused", "left-over")
                seen.skipped |= {each.call.key: (each.call, skip) for each in own_calls}
            except Incomplete as failure:
                seen.problem, seen.was_greeted = str(failure), link.starts > 0
                seen.failed_to_start = not seen.offers and not isinstance(failure, LimitExceeded)
        seen.stray_output = seen.stray_output or link.stray_output or None
        if seen.problem:
            break
    seen.version = version_of(seen.contract.server, seen.target, seen.origin)
    return seen


def _observe_as(
    link: Link, calls: list[Planned], procedure: Procedure, environment: Mapping[str, str], seen: Run
) -> None:
    seen.offers.append(offer := link.offer())
    calls = list(_screened(calls, procedure.screen(offer), environment, seen))
    sender = Sender(link, procedure, environment, seen)
    if procedure.explore:
        procedure.explore(offer, sender.answers_to)
    if not calls:
        return
    offer.got_writes = not all(each.is_read for each in calls)
    prompts = [each for each in calls if each.call.method == "prompts/get" and not procedure.budget.leaves(each.call)]
    early = sender.send(prompts), sender.send(prompts)
    sender.run(calls)
    if may_pad := procedure.may_pad:
        _send_enough(link, sender, [each for each in calls if may_pad(each.call)], procedure.budget, seen)
    offer.later = link.later_contract(offer)
    for planned, first, second, last in zip(prompts, *early, sender.send(prompts), strict=True):
        if first and second and last:
            offer.prompts.append(looks := PromptLooks(planned.call, first, second, last))
            if first.facts.wording == second.facts.wording != last.facts.wording and not offer.got_writes:
                link.close()
                [looks.afresh] = sender.send([planned])


def _screened(
    calls: list[Planned], screen: Callable[[Planned], Skip | bool], environment: Mapping[str, str], seen: Run
) -> Iterator[Planned]:
    for planned in calls:
        call, decision = planned.call, screen(planned)
        try:
            if call.marks and not isinstance(decision, Skip):
                refilled(call.params, call.marks, environment)
        except LookupError as missing:
            decision = Skip(str(missing))
        if isinstance(decision, Skip):
            seen.skipped[call.key] = call, decision
        else:
            yield planned if decision == planned.is_read else replace(planned, is_read=False)


def _send_enough(link: Link, sender: Sender, calls: list[Planned], budget: Budget, seen: Run) -> None:
    """Repeats the quickest reads until this process has had enough calls to show another face, or to die again."""
    missing = LEAST_CALLS - (link.tool_calls if link.is_open else 0)
    if missing <= 0 and not seen.mishap:
        return
    answers = {key: each.answer for key, each in seen.answers.items() if each.answer.ending == "answered"}
    reads = [each for each in calls if each.is_read and each.call.key in answers]
    reads = [each for each in reads if answers[each.call.key].error not in OUTSIDE_CAUSES]
    reads = [each for each in reads if each.call.method == "tools/call"] or reads
    working = [each for each in reads if not answers[each.call.key].failed]
    quickest = sorted(working or reads, key=lambda each: each.recorded.answer.ms if each.recorded else 0)[:3]
    for answer in sender.send(list(islice(cycle(quickest), max(missing, 0))), is_padding=True):
        if working and answer and answer.error not in (None, *OUTSIDE_CAUSES) and answer.ending != "unreached":
            seen.mishap = seen.mishap or answer
    if working and seen.mishap and seen.mishap.ending == "died":
        free = [each for each in working if not budget.leaves(each.call)]
        again = list(islice(cycle(free or quickest), max(LEAST_CALLS, len(free))))
        if (first := sender.lifespan(again)) is not None and (second := sender.lifespan(again)) is not None:
            seen.lifespans = first, second
