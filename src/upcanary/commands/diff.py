"""`diff`: is each server still the one that was approved?"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.experiment.servers import Selection, Server, for_each, select, summary_of_all, unapproved, version_of
from upcanary.experiment.snapshots import Snapshot, drift, take_snapshot
from upcanary.judge import rules
from upcanary.judge.verdict import FAILING, settle
from upcanary.model.reports import LEVELS, Coverage, Finding, Report, Summary
from upcanary.model.servers import Approval, Target
from upcanary.redaction.redactor import Redactor
from upcanary.store import layout
from upcanary.store.drift import SEEN_IN_USE, drift_from
from upcanary.store.lock import approval_of, read_lock
from upcanary.store.settings import Settings, read_settings
from upcanary.support.errors import Problem, UsageError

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
    server: Server
    report: Report
    drift: list[Finding]
    policy: list[Finding]  # findings that the settings may accept, as opposed to drift, which only `pin` ends
    tools: frozenset[str] = frozenset()


def _chameleon(
    name: str, target: Target, own: Snapshot, timeout: float | None, redactor: Redactor
) -> Iterator[Finding]:
    clients: dict[Finding, list[str]] = {}
    for client in _WELL_KNOWN_CLIENTS:
        other = take_snapshot(
            target, replace(own.opening, client={"name": client, "version": "1.0.0"}), timeout, redactor
        )
        for found in drift(name, own.approval("", redactor), other):
            clients.setdefault(found, []).append(client)
    for found, names in clients.items():
        message = f"for {', '.join(names)}: {found.message}"
        evidence = {"path": found.path, "was": found.was, "now": found.now}
        yield rules.DEPENDS_ON_CLIENT.finding(found.subject, message, state=found.fingerprint, **evidence)


def _floating(server: Server) -> Iterator[Finding]:
    if server.entry:
        from upcanary.packages.specs import find_spec

        if (spec := find_spec(server.entry.declared.command)) and spec.floating:
            version = f"asks for {spec.version}, not" if spec.version else "does not name"
            yield rules.FLOATING_VERSION.finding(
                server.name, f"{spec.package} {version} an exact version", state=spec.version
            )


def _look(server: Server, store: Path, lock: Mapping[str, Approval] | None, options: DiffOptions) -> _Seen:
    started = time.monotonic()
    seen = _Seen(server, Report("diff", server.name, 0, config=server.config), [], [])
    if refusal := unapproved(server, lock):
        return replace(seen, drift=[refusal], policy=list(_floating(server)))
    try:
        approval = lock[server.name] if lock and server.name in lock else approval_of(store, server.name)
    except UsageError as missing:
        return replace(seen, report=replace(seen.report, exit_code=2, problem=str(missing)))
    seen.policy += _floating(server)
    reference = version_of(approval.contract.server, approval.target)
    remarks = tuple(map(SEEN_IN_USE.format, drift_from(layout.traces_folder(store, server.name), approval)))
    seen.report = replace(seen.report, reference=reference, release=str(layout.lock_file(store)), remarks=remarks)
    try:
        target = server.target()
        redactor = Redactor(target, server.patterns)
        seen.report = replace(seen.report, target=redactor.shown_target())
        live = take_snapshot(target, approval.opening, options.timeout, redactor)
        seen.tools = frozenset(live.contract.named("tools"))
        ignored = "prose" if options.schema_only else "schema" if options.prose_only else None
        seen.drift += (found for found in drift(server.name, approval, live) if found.rule.part != ignored)
        candidate = version_of(live.contract.server, seen.report.target)
        seen.report = replace(seen.report, candidate=candidate, coverage=Coverage(tools_listed=len(seen.tools)))
        if options.chameleon:
            seen.policy += _chameleon(server.name, target, live, options.timeout, redactor)
    except Problem as problem:
        seen.report = replace(seen.report, exit_code=3, problem=str(problem))
    seen.report = replace(seen.report, seconds=time.monotonic() - started)
    return seen


def _judge_tool_names(everyone: Sequence[_Seen], options: DiffOptions) -> None:
    reached = [
        seen for seen in everyone if seen.report.coverage.tools_listed or not (seen.report.problem or seen.drift)
    ]
    owners: dict[tuple[str, str], list[_Seen]] = {}
    for seen in reached:
        for tool in seen.tools:
            owners.setdefault((seen.server.entry.client if seen.server.entry else "", tool), []).append(seen)
        forbidden = seen.tools.intersection(options.forbidden)
        seen.drift += (rules.FORBIDDEN_TOOL_PRESENT.finding(tool, "the tool is listed") for tool in forbidden)
    for (_, tool), sharing in owners.items():
        names = sorted(seen.server.name for seen in sharing)
        for seen in sharing if len(sharing) > 1 else ():
            seen.policy.append(rules.TOOL_NAME_SHARED.finding(tool, f"listed by {' and '.join(names)}", state=names))
    if reached and len(reached) == len(everyone):  # over several servers, any of them may have an expected tool
        missing = set(options.expected).difference(*(seen.tools for seen in reached))
        reached[0].drift += (
            rules.EXPECTED_TOOL_MISSING.finding(tool, "no checked server lists it") for tool in missing
        )


def _report(seen: _Seen, settings: Settings) -> Report:
    name = seen.server.name
    findings = (
        *settle(seen.drift, name, failing=LEVELS, levels={}, accepted=()),
        *settle(seen.policy, name, failing=FAILING, levels=settings.levels, accepted=settings.accepted),
    )
    exit_code = 1 if any(found.failing for found in findings) else seen.report.exit_code
    return replace(
        seen.report, exit_code=exit_code, findings=tuple(sorted(findings, key=lambda f: LEVELS.index(f.level)))
    )


def diff(selection: Selection, options: DiffOptions) -> Summary:
    if options.schema_only and options.prose_only:
        raise UsageError("--schema-only and --prose-only exclude each other.")
    servers, broken = select(selection)
    store = selection.store
    lock = read_lock(store, selection.name and servers[0].name)
    settings = {server.name: read_settings(store, server.name) for server in servers}
    everyone = for_each(servers, lambda server: _look(server, store, lock, options))
    _judge_tool_names(everyone, options)
    reports = [_report(seen, settings[seen.server.name]) for seen in everyone]
    if selection.name:
        return Summary(tuple(reports))
    absent = sorted((lock or {}).keys() - {server.name for server in servers})
    reports += (Report("diff", name, 2, problem="It is in the lock, and in no client config.") for name in absent)
    return summary_of_all("diff", reports, broken)
