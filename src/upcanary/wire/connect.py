"""Reaches a target over whichever transport it has."""

from upcanary.model.servers import Target
from upcanary.wire.peer import Peer
from upcanary.wire.process import Process


def connect(target: Target, *, keep_stderr: bool) -> Peer:
    if target.command:
        return Process(target.command, target.env, target.cwd, shell=target.shell, keep_stderr=keep_stderr)
    from upcanary.wire.http.peer import HttpPeer

    return HttpPeer(target)
