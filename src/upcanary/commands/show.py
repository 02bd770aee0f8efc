"""`show`: the values behind the findings of a server's last check."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from upcanary.model.calls import RESOURCES
from upcanary.model.evidence import Evidence, Exhibit
from upcanary.model.reports import Finding, Report
from upcanary.redaction.personal import without_personal_data
from upcanary.report import wording
from upcanary.report.exhibits import exhibit_lines, subject_lines
from upcanary.report.saved import saved_report
from upcanary.report.terminal import show_findings, show_lines
from upcanary.servers.stores import store_of_report, store_with_last_check
from upcanary.store import layout
from upcanary.store.evidence import read_evidence
from upcanary.support import files
from upcanary.support.display import local_time
from upcanary.support.errors import UsageError, nearest
from upcanary.support.grouping import grouped

_MOST_RESOURCES = 10
_KEPT = "This verdict was kept from an earlier run, without its values. For those: upcanary bump {} --offline"
_GAP = ("", "")


@dataclass(frozen=True)
class LastCheck:
    """A server's last report, with its evidence."""

    report: Report
    evidence: Evidence
    at: float

    @classmethod
    def read(cls, store: Path, name: str, *, is_chosen: bool) -> "LastCheck":
        store = store_with_last_check(name, store_of_report(name, store, is_chosen, None, False), is_chosen)
        if not (path := layout.last_report_file(store, name)).exists():
            known = nearest(name, layout.checked_names(store))
            raise UsageError(f"{name!r} has no check in {store} yet. Run replay, compare or bump first. {known}")
        text = files.read_text(path)
        report = saved_report(text, name, path)
        if (evidence := read_evidence(store, name, text.encode())) is None:
            raise UsageError(
                f"The last check of {name!r} left no values to show, or they are out of date. Run it again."
            )
        return cls(report, evidence, path.stat().st_mtime)

    @cached_property
    def _findings(self) -> dict[str, list[Finding]]:
        return grouped(sorted(self.report.findings, key=lambda found: not found.failing), lambda found: found.subject)

    def _about(self, subject: str) -> tuple[list[Finding], Sequence[Exhibit]]:
        """A subject may be spelled as it is, or as a report masks it."""
        kept, masked = self.evidence.exhibits, without_personal_data(subject)
        names = [subject] if subject in kept else [name for name in kept if without_personal_data(name) == subject]
        exhibits = [each for name in names for each in kept[name]]
        if subject == RESOURCES:
            reads = (
                each for own in kept.values() for each in own if each.call and each.call.method == "resources/read"
            )
            exhibits += [each for each in reads if each not in exhibits][:_MOST_RESOURCES]
        findings = self._findings.get(masked, [])
        if not (findings or names or exhibits or subject == self.report.name):
            known = nearest(subject, [*{**self._findings, **kept}])
            raise UsageError(f"The last check of {self.report.name!r} has nothing on {subject!r}. {known}")
        return findings, exhibits

    def show(self, subject: str | None) -> None:
        """With no subject, it lists them."""
        report = self.report
        findings, exhibits = self._about(subject) if subject is not None else ([], [])
        when = local_time(self.at)
        head = [("bold", f"{report.name}  {wording.versions(report)}  (checked {when})")]
        if subject in (None, report.name):
            head += (("dim", f"{name:<8} {value}") for name, value in wording.sources(report))
            head += (("yellow", f"| {line}") for line in report.problem.splitlines())
        show_lines([*head, _GAP])
        if subject is None:
            others = [name for name in self.evidence.exhibits if without_personal_data(name) not in self._findings]
            return show_lines(subject_lines(report.name, self._findings, others))
        show_findings(findings)
        lines = [] if findings else [("", f"No finding is on {subject}.")]
        lines += (line for exhibit in exhibits for line in (_GAP, *exhibit_lines(exhibit, subject)))
        if not exhibits and subject != report.name:
            is_lost = self.evidence.is_partial and subject not in self.evidence.exhibits
            absence = "There was no room for its values." if is_lost else "No call to it was compared."
            lines += [_GAP, ("dim", _KEPT.format(shlex.quote(report.name)) if self.evidence.is_kept else absence)]
        return show_lines(lines)

    def repro(self, subject: str | None) -> str:
        """With no subject, it is about the worst finding."""
        from upcanary.report.repro import repro

        subject = next(iter(self._findings), self.report.name) if subject is None else subject
        findings, exhibits = self._about(subject)
        findings = [found for found in findings if found.rule.label not in ("skipped", "unchecked", "stale")]
        if not findings:
            raise UsageError(f"The last check found no change in {subject!r}, so there is nothing to report.")
        exhibit = next((each for each in exhibits if findings[0].rule.id in each.rules), None)
        return repro(self.report, subject, findings, exhibit, self.evidence.start)
