"""`pin`: shows what is being approved, and writes it to the lock."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.answers import prompts
from upcanary.clients.stores import store_for
from upcanary.install.digests import Comparison
from upcanary.judge.contract.drift import drift, signals_in
from upcanary.judge.policy import Policy, settle
from upcanary.lock.approved_bytes import digest_lines, look_up_digests
from upcanary.lock.approved_entries import entry_lines, setup_lines, unapproved, written_setup, written_target
from upcanary.model.reports import LEVELS
from upcanary.model.servers import NAME_KEYS, NOUNS, Approval, Contract, Opening, Snapshot
from upcanary.observe.procedure import Procedure
from upcanary.observe.snapshot import approval_from, take_snapshot
from upcanary.redaction.personal import without_personal_data
from upcanary.redaction.redactor import Redactor
from upcanary.report.terminal import finding_lines
from upcanary.servers.selection import Selection, Server, select
from upcanary.servers.stores import is_approved_privately
from upcanary.store import layout
from upcanary.store.drift import SEEN_IN_USE, drift_from
from upcanary.store.lock import approved_names, read_lock, write_lock
from upcanary.store.releases import read_releases
from upcanary.store.settings import read_settings
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.grouping import grouped
from upcanary.support.json_values import member
from upcanary.support.threads import for_each
from upcanary.support.words import count
from upcanary.wire.connection import OWN_OPENING
from upcanary.wire.protocol import KNOWN_EXTENSIONS


def _opening(store: Path, name: str, approved: Approval | None) -> Opening:
    """As the user's client opens, if that is known, and with every capability, so that no tool stays hidden."""
    releases = read_releases(layout.traces_folder(store, name))
    recorded = releases[0].runs[-1].opening if releases else OWN_OPENING
    opening = approved.opening if approved else recorded
    capabilities = OWN_OPENING.capabilities | recorded.capabilities | opening.capabilities
    seen = [*(run.opening for release in releases[:1] for run in release.runs), opening]
    extensions = {name: value for each in seen for name, value in member(each.capabilities, "extensions").items()}
    capabilities["extensions"] = KNOWN_EXTENSIONS | extensions
    return Opening(opening.revision, opening.client or OWN_OPENING.client, capabilities)


def _labelled(label: str, text: str) -> Iterator[str]:
    yield label
    yield from (f"  | {line}" for line in text.splitlines())


def _in_full(live: Snapshot) -> Iterator[str]:
    contract = live.contract
    if contract.instructions:
        yield from _labelled("instructions", contract.instructions)
    for kind in contract.listings:
        for name, item in sorted(contract.named(kind).items()):
            yield from _labelled(f"{NOUNS[kind]} {name}", str(item.get("description") or ""))
            for key in sorted(item.keys() - {NAME_KEYS[kind], "description"}):
                yield f"  {key}: {json.dumps(item[key], ensure_ascii=False)}"
            if kind == "prompts" and name in live.prompts:
                yield from _labelled("  text:", prompts.text_of(live.prompts[name][0]))
    for address, skill in sorted(live.skills.items()):
        yield f"skill {address}"
        yield f"  frontmatter: {json.dumps(skill['definition'].get('frontmatter'), ensure_ascii=False)}"
        for uri, file in skill["files"].items():
            yield from _labelled(f"  {uri}:", file["text"] or file["digest"])
    yield from (f"app {uri} asks for {', '.join(grants) or 'nothing'}" for uri, grants in sorted(live.apps.items()))


def _only_for_plain_clients(live: Snapshot, plain: Snapshot) -> list[str]:
    shown, listings = live.contract, {}
    for kind in plain.contract.listings:
        known = shown.named(kind)
        listings[kind] = [
            item
            for name, item in plain.contract.named(kind).items()
            if item != known.get(name) or (kind == "prompts" and plain.prompts.get(name) != live.prompts.get(name))
        ]
    instructions = None if plain.contract.instructions == shown.instructions else plain.contract.instructions
    skills = {uri: skill for uri, skill in plain.skills.items() if skill != live.skills.get(uri)}
    apps = {uri: grants for uri, grants in plain.apps.items() if grants != live.apps.get(uri)}
    lines = list(_in_full(replace(plain, contract=Contract({}, instructions, listings), skills=skills, apps=apps)))
    return ["", "For a client without extensions:", *lines] if lines else []


def _covers_the_same(old: Approval, new: Approval) -> bool:
    """A lock of version 0.1 has one view, which is enough for a server that takes no notice of extensions."""
    if not old.plain and new.plain and new.plain.content == new.content:
        new = new.plain
    was, now = ([(view.opening, view.prompt_signals, view.apps) for view in each.views] for each in (old, new))
    return was == now


def _review(name: str, old: Approval | None, new: Approval, live: Snapshot, package: Comparison) -> list[str]:
    """Empty if there is nothing to approve."""
    lines = setup_lines(old, new.setup) + digest_lines(name, old, package)
    if old is None:
        lines += _in_full(live)
    if live.plain and (old is None or (not old.plain and "extensions" in old.opening.capabilities)):
        lines += _only_for_plain_clients(live, live.plain)
    if old and old.setup is None and new.setup is not None:
        lines.append("From now on, the lock also covers this entry's env, cwd and header names.")
    if old and not old.apps:
        lines += _in_full(Snapshot(live.opening, Contract(), {}, apps=live.apps))
    if old and old.target != new.target:
        lines.append(f"was: {old.target}")
    findings = drift(name, old, live) if old else signals_in(name, live)
    for found in settle(findings, Policy(name, LEVELS)):
        lines += ["", *finding_lines(found)]
    if old and not lines and _covers_the_same(old, new):
        return []
    counts = ", ".join(count(len(items), NOUNS[kind]) for kind, items in live.contract.listings.items())
    counts += f", {count(len(live.skills), 'skill')}" * bool(live.skills)
    return [f"{name}  {new.target}", *lines, "", f"{name} has {counts}.", ""]


@dataclass(frozen=True)
class _Proposal:
    approval: Approval
    review: list[str]  # empty if there is nothing to approve


def _propose(
    server: Server, store: Path, old: Approval | None, package: Comparison, procedure: Procedure
) -> _Proposal | Problem:
    try:
        target = server.target()
        live = take_snapshot(
            target, _opening(store, server.name, old), replace(procedure, patterns=server.patterns), server.launch
        )
        new = approval_from(live, written_target(server), Redactor(target, server.patterns))
        new = replace(new, setup=written_setup(server, old), package=package.digest)
        return _Proposal(new, _review(server.name, old, new, live, package))
    except Problem as problem:
        return problem


def _write(store: Path, approved: dict[str, Approval], private: set[str], console: Console) -> None:
    for is_private, names in grouped(approved, private.__contains__).items():
        path = write_lock(store, {name: approved[name] for name in names}, is_private=is_private)
        said = f"Approved {', '.join(names)} in {path}"
        if is_private:
            sharing = f"upcanary pin --name {shlex.quote(names[0])} --store {shlex.quote(str(store))}"
            said += f", which git ignores, since teammates lack your config. To commit an approval: {sharing}"
        console.say(said if is_private else f"{said}.")


def pin_servers(
    servers: Sequence[Server], store: Path, timeout: float | None, console: Console, *, is_chosen: bool = False
) -> int:
    """`is_chosen`: the user named the store, and so wants even a private server in its committed lock."""
    lock = read_lock(store)
    private = {each.name for each in servers if not is_chosen and is_approved_privately(each.name, each.entry, store)}
    # These are reviewed in full, since all of it is about to be committed.
    to_share = approved_names(layout.private_lock_file(store)) - private
    if unknown := [server for server in servers if unapproved(server, lock) and not console.yes]:
        console.say(*(line for server in unknown for line in entry_lines(server, (lock or {}).get(server.name))))
        if not console.confirm(f"Start {count(len(unknown), 'server')} that the lock does not have yet?"):
            return 0
    approved, exit_code = {}, 0
    old = {name: approval for name, approval in (lock or {}).items() if name not in to_share}
    procedure = Procedure(timeout=timeout)
    packages = look_up_digests(servers, lock or {}, console, procedure.stop)
    servers = [server for server in servers if server.name in packages]
    proposals = for_each(
        servers, lambda each: _propose(each, store, old.get(each.name), packages[each.name], procedure), procedure.stop
    )
    for server, proposal in zip(servers, proposals, strict=True):
        if remark := packages[server.name].remark:
            console.say(remark)
        if isinstance(proposal, Problem):
            console.say(*f"{server.name} could not be pinned. {without_personal_data(str(proposal))}".splitlines())
            exit_code = max(exit_code, proposal.exit_code)
        elif not proposal.review:
            earlier = drift_from(layout.traces_folder(store, server.name), old[server.name])
            console.say(f"{server.name} is as approved.", *map(SEEN_IN_USE.format, earlier))
        else:
            console.say(*proposal.review)
            if console.confirm(f"Approve {server.name}?"):
                approved[server.name] = proposal.approval
    _write(store, approved, private, console)
    return exit_code


def pin(selection: Selection, timeout: float | None, console: Console) -> int:
    servers, broken = select(selection)
    if not servers:
        raise UsageError("\n".join(["No server is configured. Name one: upcanary pin --name N -- COMMAND", *broken]))
    if not selection.names:
        skipped = [server for server in servers if read_settings(server.recordings_store, server.name).mode == "skip"]
        for server in skipped:
            console.say(f"{server.name} is left out, since its mode is skip. To pin it, give its name.")
            servers.remove(server)
    by_store = grouped(
        servers, lambda each: store_for(each.entry, selection.store, is_chosen=selection.is_store_chosen)
    )
    is_chosen = selection.is_store_chosen
    exit_code = (
        max(pin_servers(group, store, timeout, console, is_chosen=is_chosen) for store, group in by_store.items())
        if by_store
        else 0
    )
    if broken:
        console.say(*broken)
    return 3 if broken else exit_code
