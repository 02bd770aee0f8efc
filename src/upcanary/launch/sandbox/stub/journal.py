"""What has reached the stub. The sender is not trusted, so all of it is bounded."""

import time

from upcanary.model.effects import Effects, Request

MOST_PER_TAKE = 1000
_MOST_BYTES = 1 << 27
_OVERHEAD = 200  # about what Python needs for one small item


class Journal:
    def __init__(self) -> None:
        self.last_activity = time.monotonic()
        self.is_overrun = False
        self._effects = Effects()
        self._bytes = 0

    def touch(self) -> None:
        self.last_activity = time.monotonic()

    def note_host(self, host: str) -> None:
        hosts = self._effects.hosts
        if host not in hosts and self._has_room(len(hosts), len(host)):
            hosts.add(host)

    def note_unread(self, host: str) -> None:
        unread = self._effects.unread
        if host not in unread and self._has_room(len(unread), len(host)):
            unread.add(host)

    def forget_host(self, host: str) -> None:
        self._effects.hosts.discard(host)

    def note_request(self, request: Request) -> None:
        headers = sum(_OVERHEAD + len(name) + len(value) for name, value in request.headers)
        size = len(request.method) + len(request.path) + headers + len(request.body)
        if self._has_room(len(self._effects.requests), size):
            self._effects.requests.append(request)

    def take(self) -> Effects:
        taken, self._effects = self._effects, Effects()
        return taken

    def _has_room(self, held: int, size: int) -> bool:
        if held >= MOST_PER_TAKE or self._bytes + size > _MOST_BYTES:
            self.is_overrun = True
            return False
        self._bytes += _OVERHEAD + size
        return True
