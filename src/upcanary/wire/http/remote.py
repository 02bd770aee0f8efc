"""A server's URL together with the user's credentials for it."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import httpx2

from upcanary import __version__
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError
from upcanary.wire.http import client, credentials, failures

if TYPE_CHECKING:
    from upcanary.wire.http.tokens import Tokens

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Remote:
    def __init__(self, target: Target) -> None:
        self.url = client.parse_url(target.url)
        self._headers = httpx2.Headers({"user-agent": f"upcanary/{__version__}"}, encoding="utf-8")
        self._headers.update(_checked(target.headers))
        self._target = target
        self._tokens: Tokens | None = None
        self._find_tokens()
        self.client = client.new_client(target.env)

    @asynccontextmanager
    async def send(
        self, method: str, headers: Mapping[str, str], body: bytes = b"", url: httpx2.URL | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """A request whose token is refused did not run, so it is sent once more with a fresh one."""
        url = url or self.url
        merged = self._headers.copy()
        merged.update(httpx2.Headers(headers, encoding="utf-8"))
        if not self._is_home(url):
            merged = client.without_credentials(merged)
        token = await self._tokens.current() if self._tokens and self._is_home(url) else None
        for is_last in (False, True):
            if token:
                merged["authorization"] = f"Bearer {token}"
            async with client.send(self.client, method, url, merged, body) as response:
                if is_last or not (token := await self._token_after(response, token)):
                    yield response
                    return

    async def _token_after(self, response: httpx2.Response, sent: str | None) -> str | None:
        if response.status_code not in (401, 403):
            return None
        if not self._is_home(response.url):
            raise failures.undelivered(
                "unauthorized" if response.status_code == 401 else "forbidden",
                f"{failures.origin(self.url)} redirects to {failures.origin(response.url)}, which answered HTTP "
                f"{response.status_code}. Credentials never follow a redirect to another origin: use the new URL.",
            )
        self._find_tokens()  # the user may have logged in since this proxy started
        return await self._tokens.after(response, sent) if self._tokens else None

    def _find_tokens(self) -> None:
        if self._tokens or "authorization" in self._headers or self.url.userinfo:
            return
        granted = credentials.client_credentials(self._target)
        if granted or credentials.login_folder(self._target.url).exists():
            from upcanary.wire.http import tokens

            self._tokens = tokens.Tokens(self._target, granted)

    def _is_home(self, url: httpx2.URL) -> bool:
        return failures.origin(url) == failures.origin(self.url)


def _checked(headers: Mapping[str, str]) -> httpx2.Headers:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise UsageError(
                "A header's name is empty or has a character that HTTP forbids. Write it as 'Name: value'."
            )
        if _CONTROL.search(value.strip()):
            raise UsageError(f"The value of the header {name} has a line break or another control character.")
    return httpx2.Headers({name.encode(): value.strip().encode(errors="replace") for name, value in headers.items()})
