"""`accept`: writes chosen findings of a report to the settings."""

import codecs
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import tomlkit

from upcanary.experiment.stores import store_of_report
from upcanary.judge import rules
from upcanary.judge.rules import RULES
from upcanary.model.reports import Finding
from upcanary.report.terminal import finding_lines
from upcanary.store import layout
from upcanary.store.settings import TEMPLATE, read_settings
from upcanary.support import codec, files
from upcanary.support.console import Console
from upcanary.support.errors import LimitExceeded, UsageError, nearest
from upcanary.support.words import count

_BEYOND_ACCEPTING = (rules.SERVER_NOT_APPROVED, rules.COVERAGE_TOO_LOW)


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


class _Saved(NamedTuple):
    """One server's part of a JSON report."""

    findings: list[Finding]
    config: str
    is_diff: bool


def _read_report(path: Path, name: str) -> _Saved:
    keys = {field.name for field in fields(Finding)}
    try:
        document = codec.loads(files.read_text(path).encode())
        layout.check_format(document["format"], path)
        reports = {report["name"]: report for report in document.get("servers", [document])}
        if name not in reports:
            raise UsageError(f"{path} has no report on {name!r}. {nearest(name, reports)}")
        given = (each | {"rule": RULES[each["rule"]]} for each in reports[name]["findings"])
        found = [Finding(**{key: each[key] for key in keys & each.keys()}) for each in given]
        if not all(each.fingerprint.isalnum() for each in found):
            raise ValueError
        return _Saved(found, str(reports[name].get("config")), reports[name].get("command") == "diff")
    except (ValueError, KeyError, TypeError, AttributeError, LimitExceeded):
        raise UsageError(f"{path} is not a report from upcanary's --format json.") from None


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
    saved = report and _read_report(report, name)
    store = store_of_report(name, store, is_chosen, saved.config if saved else None, bool(saved and saved.is_diff))
    if report is None and not layout.last_report_file(store, name).exists():
        raise UsageError(f"{name!r} has no replay in {store} yet. Run one, or give a report with --from.")
    known = {entry.fingerprint for entry in read_settings(store, name).accepted if entry.server in (name, "*")}
    findings = (saved or _read_report(layout.last_report_file(store, name), name)).findings
    acceptable = (found for found in findings if found.level != "note" and found.rule not in _BEYOND_ACCEPTING)
    offered = [found for found in acceptable if choice.takes(found) and found.fingerprint not in known]
    if not offered:
        raise UsageError("Nothing to accept: no finding of that report is chosen and not accepted yet.")
    chosen = []
    for found in offered:
        console.say(*finding_lines(found), f"{'':12}fingerprint: {found.fingerprint}", "")
        if not console.can_ask or console.ask("Accept this finding? [y/N]").lower() in ("y", "yes"):
            chosen.append(found)
    if not chosen or not (console.can_ask or console.confirm(f"Accept {count(len(chosen), 'finding')}?")):
        return
    reason = (reason or (console.ask("Reason:") if console.can_ask else "")).strip()
    if not reason:
        raise UsageError("An accepted finding needs a reason. Give one with --reason.")
    _append(layout.settings_file(store), _entries(name, chosen, reason))
    console.say(f"Accepted {count(len(chosen), 'finding')} in {layout.settings_file(store)}.")
