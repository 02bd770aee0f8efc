"""`diff`: is each server still the one that was approved?"""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from upcanary.install.naming import version_of
from upcanary.install.specs import find_spec
from upcanary.judge.contract.drift import client_dependence, drift, floating, shared_names, unwanted_tools
from upcanary.judge.policy import FAILING, Policy, settle
from upcanary.lock.approved_entries import unapproved
from upcanary.model.reports import LEVELS, Coverage, Finding, Remark, Report, Summary
from upcanary.model.servers import Approval
from upcanary.observe.procedure import Procedure
from upcanary.observe.snapshot import approval_from, take_snapshot
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.report.verdict_log import logged
from upcanary.servers.selection import Selection, Server, read_locks, select, summary_of_all, summary_of_named
from upcanary.store import layout
from upcanary.store.drift import SEEN_IN_USE, drift_from
from upcanary.store.lock import approval_of
from upcanary.store.settings import Settings, read_settings
from upcanary.support.errors import Problem, UsageError
from upcanary.support.threads import for_each

_WELL_KNOWN_CLIENTS = ("claude-ai", "claude-code", "codex-mcp-client", "cursor-vscode", "Visual Studio Code")


@dataclass(frozen=True)
class DiffOptions:
    schema_only: bool = False
    prose_only: bool = False
    expected: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    chameleon: bool = False
    timeout: float | None = None


@dataclass
class _Seen:
    """What is known of one server before the settings are applied."""

    server: Server
    report: Report
    drift: list[Finding] = field(default_factory=list)  # only `pin` ends these
    acceptable: list[Finding] = field(default_factory=list)
    tools: frozenset[str] | None = None  # None if it was not reached
    redactor: Redactor | None = None


def _compare(seen: _Seen, approval: Approval, options: DiffOptions, stop: threading.Event) -> None:
    server, target = seen.server, seen.server.target()
    seen.redactor = redactor = Redactor(target, server.patterns)
    seen.report = replace(seen.report, target=redactor.shown_target())
    if approval.package:
        from upcanary.lock.approved_bytes import check_bytes

        refusal, remark = check_bytes(server.name, target, approval.package)
        seen.report = replace(seen.report, remarks=(*seen.report.remarks, *map(Remark, filter(None, [remark]))))
        if refusal:
            seen.drift.append(refusal)
            return
    procedure = Procedure(timeout=options.timeout, patterns=server.patterns, stop=stop)
    live = take_snapshot(target, approval.opening, procedure, server.launch)
    seen.tools = frozenset(tool for view in live.views for tool in view.contract.named("tools"))
    ignored = "prose" if options.schema_only else "schema" if options.prose_only else None
    seen.drift += (found for found in drift(server.name, approval, live) if found.rule.part != ignored)
    candidate = version_of(live.contract.server, seen.report.target)
    seen.report = replace(seen.report, candidate=candidate, coverage=Coverage(tools_listed=len(seen.tools)))
    if options.chameleon:
        openings = {
            name: replace(live.opening, client={"name": name, "version": "1.0.0"}) for name in _WELL_KNOWN_CLIENTS
        }
        others = {name: take_snapshot(target, opening, procedure, server.launch) for name, opening in openings.items()}
        seen.acceptable += client_dependence(server.name, approval_from(live, "", redactor), others)


def _look(server: Server, lock: Mapping[str, Approval] | None, options: DiffOptions, stop: threading.Event) -> _Seen:
    store, mode = server.lock_store, read_settings(server.recordings_store, server.name).mode
    server = replace(server, makes_up_variables=mode != "live")
    started, seen = time.monotonic(), _Seen(server, Report("diff", server.name, config=server.config))
    if server.entry and mode == "skip":
        return _Seen(
            server, replace(seen.report, skipped=True, remarks=(Remark("Its mode is skip, so it was not started."),))
        )
    if (spec := server.entry and find_spec(server.entry.declared.command)) and spec.floating:
        seen.acceptable.append(floating(server.name, spec.package, spec.version))
    if refusal := unapproved(server, lock):
        return replace(seen, drift=[refusal])
    try:
        approval = lock[server.name] if lock and server.name in lock else approval_of(store, server.name)
    except UsageError as missing:
        return _Seen(server, seen.report.ended_by(missing))
    reference = version_of(approval.contract.server, approval.target)
    drifts = drift_from(layout.traces_folder(server.recordings_store, server.name), approval)
    remarks = tuple(Remark(SEEN_IN_USE.format(drift)) for drift in drifts)
    seen.report = replace(seen.report, reference=reference, release=str(layout.lock_file(store)), remarks=remarks)
    try:
        _compare(seen, approval, options, stop)
    except Problem as problem:
        seen.report = replace(seen.report, problem=str(problem))
    seen.report = replace(seen.report, seconds=time.monotonic() - started)
    return seen


def _check_tool_names(everyone: Sequence[_Seen], options: DiffOptions) -> None:
    reached = [
        (seen, seen.tools, seen.server.entry and seen.server.entry.client)
        for seen in everyone
        if seen.tools is not None
    ]
    # Over several servers, any of them may have an expected tool.
    missing = set(options.expected if len(reached) == len(everyone) else ()).difference(*(each[1] for each in reached))
    for seen, tools, client in reached:
        neighbours = {other.server.name: its_tools for other, its_tools, its_client in reached if its_client == client}
        seen.acceptable += shared_names(seen.server.name, neighbours)
        seen.drift += unwanted_tools(tools.intersection(options.forbidden), missing if seen is everyone[0] else ())


def _report(seen: _Seen, settings: Settings) -> Report:
    name = seen.server.name
    findings = (
        *settle(seen.drift, Policy(name, LEVELS)),
        *settle(seen.acceptable, Policy(name, FAILING, settings.levels, settings.accepted)),
    )
    report = replace(seen.report, findings=tuple(sorted(findings, key=lambda found: LEVELS.index(found.level))))
    return redacted(report, seen.redactor) if seen.redactor else report


def diff(selection: Selection, options: DiffOptions) -> Summary:
    if options.schema_only and options.prose_only:
        raise UsageError("--schema-only and --prose-only exclude each other.")
    servers, broken = select(selection)
    locks = read_locks(selection, servers)
    settings = {server.name: read_settings(server.lock_store, server.name) for server in servers}
    stop = threading.Event()
    everyone = for_each(servers, lambda server: _look(server, locks[server.lock_store], options, stop), stop)
    _check_tool_names(everyone, options)
    reports = [logged(seen.server.recordings_store, _report(seen, settings[seen.server.name])) for seen in everyone]
    if selection.name:
        return Summary(tuple(reports))
    if selection.names:
        return summary_of_named(reports)
    absent = sorted((locks[selection.store] or {}).keys() - {server.name for server in servers})
    reports += (
        Report("diff", name).ended_by(UsageError("It is in the lock, and in no client config.")) for name in absent
    )
    return summary_of_all("diff", reports, broken)
