"""Sends one HTTP request. Credentials go to the origin that they were given for, and nowhere else."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy

import anyio
import httpx2

from upcanary.support import limits
from upcanary.support.errors import UsageError
from upcanary.wire.http import events, failures
from upcanary.wire.http.odd_proxies import ProxyOnDemand

SESSION_HEADER = "mcp-session-id"
REVISION_HEADER = "mcp-protocol-version"
POST_HEADERS = {"accept": f"application/json, {events.MEDIA_TYPE}", "content-type": "application/json"}

_PROTOCOL_HEADERS = {*POST_HEADERS, SESSION_HEADER, REVISION_HEADER, "mcp-method", "mcp-name", "last-event-id"}
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CONNECT_SECONDS = 15
_REDIRECTS = 5
# Common servers drop an idle connection after 5 s, and a request that meets the drop cannot be sent again.
_IDLE_SECONDS = 4


def parse_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise UsageError("A server's URL must be a valid http:// or https:// URL, such as https://example.com/mcp.")


def new_client(env: Mapping[str, str]) -> httpx2.AsyncClient:
    """A client that keeps no cookies and waits as long as an answer takes. `env` is on top of the shell's."""
    try:
        trust = httpx2.create_ssl_context()
        for bundle in {env.get(name) or os.environ.get(name, "") for name in _CA_VARIABLES}:
            if os.path.isfile(bundle):
                trust.load_verify_locations(bundle)
    except OSError:
        raise UsageError(f"Cannot load CA certificates. Check {', '.join(_CA_VARIABLES)}.") from None
    pool = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=_IDLE_SECONDS)
    cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
    client = partial(httpx2.AsyncClient, cookies=cookies, timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS))
    try:
        return client(verify=trust, limits=pool)
    except (ImportError, ValueError, httpx2.InvalidURL):
        return client(transport=ProxyOnDemand(lambda proxy: httpx2.AsyncHTTPTransport(trust, limits=pool, proxy=proxy)))


def without_credentials(headers: httpx2.Headers) -> httpx2.Headers:
    """Any header but the protocol's own may be a credential."""
    pairs = headers.multi_items()
    return httpx2.Headers([pair for pair in pairs if pair[0] in _PROTOCOL_HEADERS or pair[0].startswith("mcp-param-")])


@asynccontextmanager
async def send(
    client: httpx2.AsyncClient, method: str, url: httpx2.URL, headers: httpx2.Headers, body: bytes = b""
) -> AsyncIterator[httpx2.Response]:
    """The response, with its body unread. A 302 or 303 may follow a POST that ran, so those end here."""
    moved = (301, 302, 303, 307, 308) if method == "GET" else (301, 307, 308)
    for _ in range(_REDIRECTS + 1):
        response = await client.send(httpx2.Request(method, url, headers=headers, content=body), stream=True)
        try:
            if not response.next_request:
                yield response
                return
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()
        place = response.next_request.url
        if response.status_code not in moved or place.scheme not in (url.scheme, "https"):
            raise failures.not_mcp(url, f"it redirects to {failures.origin(place)} with HTTP {response.status_code}")
        if failures.origin(place) != failures.origin(url):
            headers = without_credentials(headers)
        url = place
    raise failures.not_mcp(url, f"it redirects more than {_REDIRECTS} times")


def is_stream(response: httpx2.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").lower().startswith(events.MEDIA_TYPE)


async def read_body(response: httpx2.Response) -> bytes:
    parts, size = [], 0
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        if size > limits.MESSAGE_BYTES:
            raise failures.too_large()
        parts.append(chunk)
    return b"".join(parts)
