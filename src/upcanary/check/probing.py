"""Decides what is to be probed, and gives the search the user's files, values and recordings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upcanary.check.options import Options
from upcanary.check.plan import Plan
from upcanary.classify.calls import Classes
from upcanary.install.command_line import CommandLine, Surroundings
from upcanary.model.calls import Answer, Call, Outcome, Send
from upcanary.model.reports import Unreached
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import Target
from upcanary.observe.budget import MOST_PROBES, Budget
from upcanary.redaction.redactor import Redactor
from upcanary.store.settings import Settings
from upcanary.support.grouping import grouped

if TYPE_CHECKING:
    from upcanary.probes.files import Files
    from upcanary.probes.subjects import Subject

# A wrong guess is expected, so only a death or a hang is tried again.
PROCEDURE_OF_A_SEARCH: dict[str, Any] = {
    "is_doubtful": lambda call, answer: answer.ending != "answered",
    "most_sends": 1,
}
_RECORDINGS_HARVESTED = 3  # of each tool


def files_of(old: Target, new: Target) -> "Files":
    """The paths that both entries name, or else the working folder. What only one names may be its own code."""
    from upcanary.probes.files import Files

    if not (old.command and new.command):
        return Files([], are_named=False)
    around = Surroundings.of(new)
    was, now = ([each.path for each in CommandLine(side).data if each.exists] for side in (old, new))
    named = [path for path in dict.fromkeys(now) if path in was]
    if any(map(Path.is_dir, named)) or around.cwd in (around.home, *around.home.parents):
        return Files(named, are_named=True)
    return Files([*named, around.cwd], are_named=False)


def corpus_from(explored: Run, blank: Corpus) -> Corpus:
    """With nothing recorded, the old release's listing stands in for the recorded one."""
    offer = explored.offers[0]
    return replace(blank, offers=[offer.after_agreeing_on(offer.lowered_revision)], version=explored.version)


class Probing:
    """The probes of one check. In a dry run nothing is sent, and `tried` has what would have been."""

    def __init__(
        self, settings: Settings, options: Options, plan: Plan, budget: Budget, *, is_dry_run: bool = False
    ) -> None:
        self._settings, self._options, self._plan, self._is_dry_run = settings, options, plan, is_dry_run
        self.probes: list[Outcome] = []
        self.unreached: list[Unreached] = []
        self.tried: list[Call] = []
        self.failures: list[Outcome] = []
        self.most_probes = 0  # if every tool leaves the machine
        self._budget, self._hit_rate_limit, self._had_data = budget, False, False

    def _note(self, calls: Sequence[Call]) -> list[Answer | None]:
        self.tried += calls
        return [Answer(error="other")] * len(calls)

    def search(self, offer: Offer, send: Send, old: Target, new: Target) -> None:
        from upcanary.probes.harvest import Harvest
        from upcanary.probes.search import Search
        from upcanary.probes.subjects import subjects_of
        from upcanary.probes.values import Values

        settings = self._settings
        subjects = {
            (each.method, each.name): each
            for each in subjects_of(offer)
            if not self._plan.permission.why_left_out(each.name, each.method)
        }
        harvest = Harvest(Redactor(new, settings.patterns), frozenset(new.env.values()))
        recorded = [each.recorded for each in self._plan.calls if each.recorded and each.is_read]
        worked = grouped((each for each in recorded if not each.answer.failed), lambda each: each.call.name)
        for each in (each for own in worked.values() for each in own[:_RECORDINGS_HARVESTED]):
            if subject := subjects.get((each.call.method, each.call.name)):
                harvest.take_from(subject, each.call, each.answer.result)
        classes = Classes(offer.contract.named("tools"), settings.classes)
        withheld = self._plan.unprobed
        search = Search(
            (each for each in subjects.values() if each.name not in worked and each.name not in withheld),
            Values(settings.probes.values, files_of(old, new), harvest),
            classes,
            self._note if self._is_dry_run else send,
            self._most_probes,
        )
        given = ((subjects.get(("tools/call", tool)), arguments) for tool, arguments in settings.probes.calls)
        search.run([(subject, arguments) for subject, arguments in given if subject and subject.name not in withheld])
        probes = {each.call.key: each for each in search.probes if each.call.key not in self._plan.recording.answers}
        by_subject = grouped(probes.values(), lambda each: each.call.subject).values()
        self.probes = [each for own in by_subject for each in own[: self._options.max_calls or None]]
        reads = (name for name in sorted(withheld.keys() - worked.keys()) if classes.of_tool(name).effect == "read")
        self.unreached = search.unreached + [Unreached(name, (), withheld[name]) for name in reads]
        self.most_probes = MOST_PROBES * search.subjects + len(settings.probes.calls)
        self.failures, self._hit_rate_limit = search.failures, search.hit_rate_limit

    def _most_probes(self, subject: "Subject") -> int:
        from upcanary.probes.caution import reaches_the_web
        from upcanary.probes.search import MOST_CALLS

        call = subject.call({})
        if reaches_the_web(subject):
            self._budget.suspect(call.subject)
        return MOST_PROBES if self._budget.leaves(call) else MOST_CALLS

    def keep_those_that_worked(self, fresh: Run) -> None:
        """A probe that needs an earlier call of the same process says nothing in another."""
        had, kept = self._tools_with_data, []
        for probe in self.probes:
            seen = fresh.answers.get(probe.call.key)
            if failure := next((answer for answer in (seen.tries if seen else ()) if answer.failed), None):
                self.failures.append(Outcome(probe.call, [failure]))
            elif seen:
                kept.append(probe)
                if not seen.tries[1:]:  # it leaves the machine, so the search's answer is the first of its two
                    seen.tries = [probe.answer, *seen.tries]
        self.probes, self._had_data = kept, bool(had)
        lost = sorted(had - self._tools_with_data)
        self.unreached += [Unreached(name, (), "the old release did not give it twice") for name in lost]

    @property
    def _tools_with_data(self) -> set[str]:
        return {probe.call.name for probe in self.probes if probe.call.method == "tools/call"}

    @property
    def errors(self) -> list[Outcome]:
        """The failures, if no probe of any tool gave data."""
        return [] if self._tools_with_data else self.failures

    @property
    def problem(self) -> str:
        """Why the probes give no verdict: something other than the release kept them from their data."""
        from upcanary.probes.search import OUTSIDE_REASONS

        causes = [str(failure.answer.error) for failure in self.failures]
        if self._hit_rate_limit or "rate-limit" in causes:
            return "Not every tool could be probed, since a rate limit was hit."
        if self._tools_with_data or self._plan.calls:
            return ""
        if reason := next(filter(None, map(OUTSIDE_REASONS.get, causes)), ""):
            return f"No probe could get data, since {reason}."
        has_stopped = self._had_data and any(failure.answer.error != "missing" for failure in self.failures)
        return "The old release gave data at first, and then only errors." if has_stopped else ""
