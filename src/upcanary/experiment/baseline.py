"""Asks the old version about whatever differs, to tell what the upgrade did from what time did."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from upcanary.experiment.connection import Connections
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.plan import Planned
from upcanary.experiment.runner import Runner
from upcanary.experiment.turning import Vigil
from upcanary.judge import rules
from upcanary.judge.answers.differences import HARMLESS, AnswerJudge
from upcanary.judge.answers.findings import Replayed
from upcanary.model.calls import Corpus
from upcanary.model.reports import Finding
from upcanary.model.servers import Contract
from upcanary.schemas.hashes import digests_of
from upcanary.store.traces import Release, identity
from upcanary.support.errors import Incomplete, UsageError


class OldVersion:
    def __init__(
        self, connections: Connections, corpus: Corpus, text_is_value: frozenset[str], options: ReplayOptions
    ) -> None:
        self._connections, self._corpus, self._options = connections, corpus, replace(options, max_ms=None)
        self._judge = AnswerJudge(corpus.contract, corpus.contract, text_is_value)

    def check(self, candidate: Contract) -> None:
        """Raises unless it starts and is the recorded release."""
        try:
            live, _ = self._connections.to(self._corpus.openings[0]).first_listing()
        except Incomplete as failure:
            raise Incomplete(f"The baseline did not start. {failure}") from None
        recorded = self._corpus.contract
        if not Release("", {}, digests_of(recorded)).matches("", {}, digests_of(live)):
            raise UsageError(
                "The baseline's contract is not the recorded one, so it cannot speak for the recordings. If you have "
                "upgraded since, record on that version and freeze again."
            )
        if recorded.server and identity(recorded.server) != identity(live.server) == identity(candidate.server):
            raise UsageError("The baseline reports the candidate's version, not the recorded one.")

    def _reads_by_client(self, calls: Sequence[Planned]) -> Iterator[tuple[Runner, list[Planned]]]:
        for opening in self._corpus.openings:
            if reads := [planned for planned in calls if planned.is_read and planned.call.opening is opening]:
                yield Runner(self._connections.to(opening), self._judge, self._options, None), reads

    def excused(self, turns: list[Finding], calls: Sequence[Planned], results: Sequence[Replayed]) -> list[Finding]:
        """What the old version does too, such as loading a tool late or quoting today's data in a prompt, is a note."""
        own = {
            found.fingerprint
            for runner, reads in (self._reads_by_client(calls) if turns else ())
            for found in Vigil(runner, reads, self._corpus.volatile).findings(results)
            if found.rule != rules.POISONING_SIGNAL or found.calls  # a definition that turns poisonous has no excuse
        }
        return [
            replace(found, level="note", message=f"{found.message}, as with the baseline")
            if found.fingerprint in own
            else found
            for found in turns
        ]

    def mark_stale(self, doubts: Sequence[tuple[Planned, Replayed]]) -> None:
        results = {id(result.call): result for _, result in doubts}
        for runner, reads in self._reads_by_client([planned for planned, _ in doubts]):
            for old in runner.run(reads):
                result = results[id(old.call)]
                shared = result.assessment.differences & old.assessment.differences
                result.stale = frozenset(found for found in shared if found.rule not in HARMLESS)
