"""Findings on how a server behaves as a whole. The server's words come here with their secrets masked already."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from upcanary.judge import rules
from upcanary.model.reports import Finding
from upcanary.model.servers import NOUNS, Contract, Opening
from upcanary.support import codec


def handshake_refused(server: str, opening: Opening, said: str, calls: int) -> Finding:
    client = f"your client {opening.client.get('name', '')}".rstrip()
    message = f"it refuses revision {opening.revision}, which {client} speaks"
    return rules.HANDSHAKE_REFUSED.finding(
        server, message, state=opening.revision, now=codec.brief(said, 300), calls=calls
    )


def revision_lowered(server: str, opening: Opening, agreed: str) -> Finding:
    was = opening.agreed or opening.revision
    return rules.REVISION_LOWERED.finding(
        server, f"it speaks revision {agreed}, where it spoke {was}", state=[was, agreed]
    )


def listing_fails(server: str, kind: str, said: str) -> Finding:
    message = f"listing the {NOUNS[kind]}s returns an error, so clients see none"
    return rules.LISTING_FAILS.finding(server, message, path=kind, now=codec.brief(said, 300))


def stray_stdout(server: str, line: str, *, is_inherited: bool) -> Finding:
    message = "it prints something other than JSON-RPC on stdout"
    if is_inherited:
        return rules.STRAY_STDOUT.finding(server, f"{message}, as the old version does", level="note")
    return rules.STRAY_STDOUT.finding(server, message, now=codec.brief(line, 200))


def unstable(server: str, ending: str, said: str) -> Finding:
    what = {"died": "died", "timed-out": "hung"}.get(ending, "began to fail")
    message = f"the server {what} during the run, and no call does that on its own"
    return rules.SERVER_UNSTABLE.finding(server, message, state=ending, now=said)


def unlisted_tools(old: Contract, new: Contract, worked: Mapping[str, int]) -> Iterator[Finding]:
    """With no recorded listing, a call that worked is the evidence that a tool was there."""
    if "tools" not in old.listings:
        for name in worked.keys() - new.named("tools").keys():
            yield rules.TOOL_REMOVED.finding(name, "the tool is no longer listed", calls=worked[name])


def excused_if_volatile(found: Finding, volatile: Collection[str]) -> Finding:
    if found.rule in (rules.TOOL_REMOVED, rules.TOOL_ADDED) and found.subject in volatile and not found.calls:
        return replace(found, level="note", message=f"{found.message}; it came and went in the old version too")
    return found
