"""`accept`: writes chosen findings of a report to the settings."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from upcanary.judge import rules
from upcanary.judge.rules import RULES
from upcanary.model.reports import Finding
from upcanary.report.saved import saved_report
from upcanary.report.terminal import show_findings
from upcanary.servers.stores import store_of_report, store_with_last_check
from upcanary.store import layout
from upcanary.store.settings import read_settings
from upcanary.store.settings_edits import append_tables
from upcanary.support import files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError, nearest
from upcanary.support.words import count

_BEYOND_ACCEPTING = (*rules.NEED_A_PIN, rules.COVERAGE_TOO_LOW)
_QUESTIONS = ("Reason:", *["A reason is needed, for whoever reads config.toml later (Ctrl-C leaves). Reason:"] * 4)


@dataclass(frozen=True)
class Choice:
    """Which findings to accept. With nothing set, those that fail."""

    fingerprints: Sequence[str] = ()
    rules: Sequence[str] = ()
    subjects: Sequence[str] = ()

    def takes(self, found: Finding) -> bool:
        if not (self.fingerprints or self.rules or self.subjects):
            return found.failing
        return (
            (not self.fingerprints or found.fingerprint.startswith(tuple(self.fingerprints)))
            and (not self.rules or found.rule.id in self.rules)
            and (not self.subjects or found.subject in self.subjects)
        )


def _entries(name: str, findings: Sequence[Finding], reason: str) -> str:
    entries = [
        {"server": name, "rule": found.rule.id, "subject": found.subject}
        | ({"path": found.path} if found.path else {})
        | {"fingerprint": found.fingerprint, "reason": reason}
        for found in findings
    ]
    return tomlkit.dumps({"accept": entries})


def _reason(given: str | None, console: Console) -> str:
    """An empty answer is asked for again, since it would cost every answer before it."""
    reason = (given or "").strip()
    for question in _QUESTIONS if console.can_ask else ():
        reason = reason or console.ask(question)
    if not reason:
        raise UsageError("An accepted finding needs a reason, so nothing was accepted. Give one with --reason.")
    return reason


def accept(
    store: Path,
    name: str,
    report: Path | None,
    choice: Choice,
    reason: str | None,
    console: Console,
    *,
    is_chosen: bool,
) -> None:
    """`is_chosen`: the user named the store."""
    for rule in set(choice.rules) - RULES.keys():
        raise UsageError(f"There is no rule {rule!r}. {nearest(rule, RULES)}")
    saved = saved_report(files.read_text(report), name, report) if report else None
    is_diff = bool(saved and saved.command == "diff")
    store = store_of_report(name, store, is_chosen, saved.config if saved else None, is_diff)
    last = layout.last_report_file(store_with_last_check(name, store, is_chosen), name)
    if report is None and not last.exists():
        raise UsageError(f"{name!r} has no check in {store} yet. Run one, or give a report with --from.")
    known = {entry.fingerprint for entry in read_settings(store, name).accepted if entry.server in (name, "*")}
    findings = (saved or saved_report(files.read_text(last), name, last)).findings
    acceptable = (found for found in findings if found.level != "note" and found.rule not in _BEYOND_ACCEPTING)
    offered = [found for found in acceptable if choice.takes(found) and found.fingerprint not in known]
    if not offered:
        raise UsageError("Nothing to accept: no finding of that report is chosen and not accepted yet.")
    chosen = []
    for found in offered:
        show_findings([found])
        console.say(f"{'':12}fingerprint: {found.fingerprint}", "")
        if not console.can_ask or console.agrees("Accept this finding?"):
            chosen.append(found)
    if not chosen or not (console.can_ask or console.confirm(f"Accept {count(len(chosen), 'finding')}?")):
        return
    path = layout.settings_file(store)
    try:
        append_tables(path, _entries(name, chosen, _reason(reason, console)))
    except tomllib.TOMLDecodeError:
        raise UsageError(
            f"{path} has `accept = [...]`. Write its entries as [[accept]] tables, then accept again."
        ) from None
    console.say(f"Accepted {count(len(chosen), 'finding')} in {path}.")
