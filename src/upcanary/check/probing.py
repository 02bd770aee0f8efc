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
from upcanary.redaction.redactor import Redactor
from upcanary.store.settings import Settings
from upcanary.support.grouping import grouped

if TYPE_CHECKING:
    from upcanary.probes.files import Files

# A wrong guess is expected, so only a death or a hang is tried again, and a slow call is not waited for.
PROCEDURE_OF_A_SEARCH: dict[str, Any] = {
    "is_doubtful": lambda call, answer: answer.ending != "answered",
    "call_timeout": 5.0,
}
_SEEN_WRITING = "the sandbox saw a request that may write"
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

    def __init__(self, settings: Settings, options: Options, plan: Plan, *, is_dry_run: bool = False) -> None:
        self._settings, self._options, self._plan, self._is_dry_run = settings, options, plan, is_dry_run
        self.probes: list[Outcome] = []
        self.unreached: list[Unreached] = []
        self.tried: list[Call] = []
        self.obstacle = ""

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
            (each.method, each.name): each for each in subjects_of(offer) if not self._options.excludes(each.name)
        }
        harvest = Harvest(Redactor(new, settings.patterns), frozenset(new.env.values()))
        recorded = [each.recorded for each in self._plan.calls if each.recorded and each.is_read]
        worked = grouped((each for each in recorded if not each.answer.failed), lambda each: each.call.name)
        for each in (each for own in worked.values() for each in own[:_RECORDINGS_HARVESTED]):
            if subject := subjects.get((each.call.method, each.call.name)):
                harvest.take_from(subject, each.call, each.answer.result)
        classes = Classes(offer.contract.named("tools"), settings.classes)
        writers = self._plan.unprobed
        search = Search(
            (each for each in subjects.values() if each.name not in worked and each.name not in writers),
            Values(settings.probes.values, files_of(old, new), harvest),
            classes,
            self._note if self._is_dry_run else send,
        )
        given = ((subjects.get(("tools/call", tool)), arguments) for tool, arguments in settings.probes.calls)
        search.run([(subject, arguments) for subject, arguments in given if subject])
        probes = {each.call.key: each for each in search.probes if each.call.key not in self._plan.recording.answers}
        by_subject = grouped(probes.values(), lambda each: each.call.subject).values()
        self.probes = [each for own in by_subject for each in own[: self._options.max_calls or None]]
        disguised = (name for name in sorted(writers - worked.keys()) if classes.of_tool(name).effect == "read")
        self.unreached = search.unreached + [Unreached(name, (), _SEEN_WRITING) for name in disguised]
        self.obstacle = search.obstacle

    def keep_those_that_worked(self, fresh: Run) -> None:
        """A probe that needs an earlier call of the same process says nothing in another."""
        had = {each.call.name for each in self.probes if each.call.method == "tools/call"}
        answers = ((each, fresh.answers.get(each.call.key)) for each in self.probes)
        self.probes = [each for each, seen in answers if seen and not any(answer.failed for answer in seen.tries)]
        lost = had.difference(each.call.name for each in self.probes)
        self.unreached += [Unreached(name, (), "the old release did not give it twice") for name in sorted(lost)]
