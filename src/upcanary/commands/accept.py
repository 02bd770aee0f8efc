"""`accept`: writes chosen findings of a report to the settings."""

import codecs
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from upcanary.experiment.stores import store_of_report
from upcanary.judge import rules
from upcanary.judge.rules import RULES
from upcanary.model.reports import Finding
from upcanary.report.saved import saved_report
from upcanary.report.terminal import show_findings
from upcanary.store import layout
from upcanary.store.settings import TEMPLATE, read_settings
from upcanary.support import files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError, nearest
from upcanary.support.words import count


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


def _append(path: Path, entries: str) -> None:
    """Adds at the end, so that every byte that was there stays."""
    old = path.read_bytes() if path.exists() else TEMPLATE.encode()
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    gap = newline * (1 if old.endswith(b"\n") else 2)
    new = old + gap + entries.encode(errors="replace").replace(b"\n", newline)
    try:
        tomllib.loads(new.removeprefix(codecs.BOM_UTF8).decode())
    except tomllib.TOMLDecodeError:
        raise UsageError(
            f"{path} has `accept = [...]`. Write its entries as [[accept]] tables, then accept again."
        ) from None
    files.replace(path, new)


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
    last = layout.last_report_file(store, name)
    if report is None and not last.exists():
        raise UsageError(f"{name!r} has no replay in {store} yet. Run one, or give a report with --from.")
    known = {entry.fingerprint for entry in read_settings(store, name).accepted if entry.server in (name, "*")}
    findings = (saved or saved_report(files.read_text(last), name, last)).findings
    acceptable = (found for found in findings if found.level != "note" and found.rule != rules.SERVER_NOT_APPROVED)
    offered = [found for found in acceptable if choice.takes(found) and found.fingerprint not in known]
    if not offered:
        raise UsageError("Nothing to accept: no finding of that report is chosen and not accepted yet.")
    chosen = []
    for found in offered:
        show_findings([found])
        console.say(f"{'':12}fingerprint: {found.fingerprint}", "")
        if not console.can_ask or console.ask("Accept this finding? [y/N]").lower() in ("y", "yes"):
            chosen.append(found)
    if not chosen or not (console.can_ask or console.confirm(f"Accept {count(len(chosen), 'finding')}?")):
        return
    reason = (reason or (console.ask("Reason:") if console.can_ask else "")).strip()
    if not reason:
        raise UsageError("An accepted finding needs a reason. Give one with --reason.")
    _append(layout.settings_file(store), _entries(name, chosen, reason))
    console.say(f"Accepted {count(len(chosen), 'finding')} in {layout.settings_file(store)}.")
