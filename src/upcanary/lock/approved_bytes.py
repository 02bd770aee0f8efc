"""The digests of the packages that are about to be approved, and what the person is told of them."""

import threading
from collections.abc import Mapping, Sequence

from upcanary.install.digests import Comparison, compare_digest, is_digest_of
from upcanary.judge.contract.drift import other_bytes
from upcanary.model.reports import Finding
from upcanary.model.servers import Approval, PackageDigest, Target
from upcanary.report.terminal import finding_lines
from upcanary.servers.selection import Server
from upcanary.support.console import Console
from upcanary.support.errors import Problem
from upcanary.support.threads import for_each
from upcanary.support.words import listed


def check_bytes(name: str, target: Target, approved: PackageDigest) -> tuple[Finding | None, str]:
    """Why the server must not be started, if its version has other bytes than were approved, and a remark."""
    if not is_digest_of(target, approved):
        return None, f"The lock has the digest of {approved.release}. For that of the version in use, run upcanary pin."
    package = compare_digest(target, approved)
    if package.now:
        return other_bytes(name, approved.release, package.was, package.now), "The server was not started."
    if package.added:
        return None, f"{approved.release} has gained {listed(package.added, 3)}, in place of no wheel that fits here."
    return None, package.remark


def digest_lines(name: str, old: Approval | None, package: Comparison) -> list[str]:
    """Empty if the lock has that digest already."""
    if not (digest := package.digest) or (old and old.package == digest):
        return []
    if package.now:
        return ["", *finding_lines(other_bytes(name, digest.release, package.was, package.now))]
    if package.added:
        return [f"  + {digest.release} has gained {wheel}" for wheel in package.added]
    return [f"  + the registry's digest of {digest.release}"]


def look_up_digests(
    servers: Sequence[Server], lock: Mapping[str, Approval], console: Console, stop: threading.Event
) -> dict[str, Comparison]:
    """For each server that may be started. One with other bytes than were approved needs a yes first."""

    def look_up(server: Server) -> Comparison:
        approved = lock[server.name].package if server.name in lock else None
        try:
            return compare_digest(server.target(), approved)
        except Problem:  # its placeholders do not expand, which the start reports
            return Comparison(approved)

    allowed = {}
    for server, package in zip(servers, for_each(servers, look_up, stop), strict=True):
        if package.now and not console.yes:
            console.say(*digest_lines(server.name, None, package))
            if not console.confirm(f"Start {server.name} with those bytes?"):
                continue
        allowed[server.name] = package
    return allowed
