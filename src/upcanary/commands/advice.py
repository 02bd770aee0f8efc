"""The one command to run next for an entry."""

import shlex

from upcanary.check.entry_checks import EntryChecks
from upcanary.judge import rules
from upcanary.model.reports import Report
from upcanary.servers.selection import Server

_NOT_OF_A_RELEASE = (*rules.NEED_A_PIN, rules.COVERAGE_TOO_LOW, rules.DATA_LEFT_BEHIND)


def command_for(server: Server, command: str, *words: str) -> str:
    name, config = server.entry.name if server.entry else server.name, server.selection.config
    named = [f"--name={name}"] if name.startswith("-") else [name]
    return shlex.join(["upcanary", command, *named, *words, *(["--config", str(config)] if config else [])])


def advice_after_a_failure(entry: EntryChecks, report: Report) -> tuple[str, ...]:
    """A lead-in and a command, or nothing where the findings tell them better."""
    server = entry.server
    if report.dependency and report.dependency.limit:
        return "To hold the dependency back:", command_for(server, "bump", report.candidate, "--write")
    if any(found.failing and found.rule in _NOT_OF_A_RELEASE for found in report.findings):
        return ()
    if report.reference == report.candidate:
        return ()
    if report.is_in_use:
        return "To go back:", command_for(server, "bump", report.reference, "--write")
    return "For the newest release that passes:", command_for(server, "history")
