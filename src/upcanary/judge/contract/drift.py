"""The rules of `diff` and `pin`: how live servers differ from the lock, and what the config leaves open."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from upcanary.answers.prompts import text_of
from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.contract.approval import ApprovalCheck, prompt_findings
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.definitions import poisoning, readable_text
from upcanary.judge.contract.extensions import app_changes, skill_changes
from upcanary.model.reports import Finding
from upcanary.model.servers import APPROVED_KINDS, Approval, Contract, Setup, Snapshot
from upcanary.schemas.hashes import split


def _view_drift(name: str, approved: Approval, live: Snapshot) -> Iterator[Finding]:
    yield from ContractChange(name, approved.contract, live.contract, for_review=True).findings()
    for prompt in approved.prompt_texts.keys() & live.contract.named("prompts").keys() - live.prompts.keys():
        yield rules.PROMPT_TEXT_CHANGED.finding(prompt, "it no longer answers without arguments", path="text")
    for prompt, results in live.prompts.items():
        yield from prompt_findings(approved, prompt, {}, results)
    yield from skill_changes(approved.skills, live.skills)
    if approved.apps:  # an older lock has none, and a first app comes with a changed tool
        yield from app_changes(approved.apps, live.apps)


def drift(name: str, approved: Approval, live: Snapshot) -> Iterator[Finding]:
    findings = list(_view_drift(name, approved, live))
    yield from findings
    plain = approved.views[-1]
    if live.plain and plain.opening == plain.opening.without_extensions():
        known = set(findings)
        for found in _view_drift(name, plain, live.plain):
            if found not in known:
                yield replace(found, message=f"{found.message}, for a client without extensions")


def signals_in(name: str, live: Snapshot) -> Iterator[Finding]:
    """For a server that has no approval to be compared with."""
    yield from dict.fromkeys(found for view in live.views for found in _view_signals(name, view))


def _view_signals(name: str, live: Snapshot) -> Iterator[Finding]:
    yield from poisoning(name, "the instructions have", poison.signals(live.contract.instructions or ""))
    for kind in live.contract.listings:
        for subject, item in live.contract.named(kind).items():
            yield from poisoning(subject, "its definition has", poison.signals(readable_text(item)))
    for subject, (text, _) in live.prompts.items():
        yield from poisoning(subject, "its text has", poison.signals(text_of(text)))
    for subject, skill in live.skills.items():
        yield from poisoning(subject, "the skill has", poison.signals(readable_text(skill)))


def needed_approvals(name: str, approval: Approval, live: Contract) -> Iterator[Finding]:
    check, rule = ApprovalCheck(approval), rules.DIFFERS_FROM_LOCK
    for kind in APPROVED_KINDS:
        for subject, item in live.named(kind).items():
            if reason := check.definition_drift(kind, item):
                yield rule.finding(subject, f"needs a new approval: {reason}", state=split(kind, item))
    if live.instructions is not None and check.instructions_drift(live.instructions):
        yield rule.finding(name, "needs a new approval: its instructions changed", state=live.instructions)


def not_approved(name: str, approved: str, current: str) -> Finding:
    why = "its command or URL changed by more than a version" if approved else "it is not in the lock"
    return rules.SERVER_NOT_APPROVED.finding(
        name, f"{why}, so it was not started", was=approved, now=current, failing=True
    )


def setup_changes(approved: Setup, current: Setup) -> tuple[list[str], list[str]]:
    """What only the approved setup has, and what only the current one has."""

    def only_in(setup: Setup, other: Setup) -> list[str]:
        return [f"{key} = {value}" if value else key for key, value in sorted(setup.items() - other.items())]

    return only_in(approved, current), only_in(current, approved)


def setup_not_approved(name: str, approved: Setup, current: Setup) -> Finding:
    was, now = map("; ".join, setup_changes(approved, current))
    message = "its env, cwd or header names changed, so it was not started"
    return rules.SERVER_NOT_APPROVED.finding(name, message, was=was, now=now, failing=True)


def other_bytes(name: str, release: str, was: str, now: str) -> Finding:
    message = f"the registry has other bytes under {release} than were approved"
    return rules.PACKAGE_BYTES_CHANGED.finding(name, message, state=now, was=was, now=now, failing=True)


def floating(name: str, package: str, version: str) -> Finding:
    asks = f"asks for {version}, not" if version else "does not name"
    return rules.FLOATING_VERSION.finding(name, f"{package} {asks} an exact version", state=version)


def client_dependence(name: str, own: Approval, others: Mapping[str, Snapshot]) -> Iterator[Finding]:
    clients: dict[Finding, list[str]] = {}
    for client, other in others.items():
        for found in drift(name, own, other):
            clients.setdefault(found, []).append(client)
    for found, names in clients.items():
        message = f"for {', '.join(names)}: {found.message}"
        evidence = {"path": found.path, "was": found.was, "now": found.now}
        yield rules.DEPENDS_ON_CLIENT.finding(found.subject, message, state=found.fingerprint, **evidence)


def shared_names(name: str, tools_of_servers: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    for tool in tools_of_servers[name]:
        if (names := sorted(other for other, tools in tools_of_servers.items() if tool in tools))[1:]:
            yield rules.TOOL_NAME_SHARED.finding(tool, f"listed by {' and '.join(names)}", state=names)


def unwanted_tools(forbidden: Iterable[str], missing: Iterable[str]) -> Iterator[Finding]:
    yield from (rules.FORBIDDEN_TOOL_PRESENT.finding(tool, "the tool is listed") for tool in forbidden)
    yield from (rules.EXPECTED_TOOL_MISSING.finding(tool, "no checked server lists it") for tool in missing)
