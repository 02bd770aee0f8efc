"""Why a message got no answer from the server, with the next step.

These texts reach reports and clients. They name a server by its origin alone, since keys travel in paths as well
as in queries, and they never quote a library's message or a body, which may repeat the request.
"""

import os
import socket
import ssl
import time
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz

import httpx2

from upcanary.support.errors import LimitExceeded, UsageError
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import protocol
from upcanary.wire.framing import TOO_LARGE
from upcanary.wire.http.odd_proxies import UnusableProxy

LOG_IN = "Run `upcanary login --url URL`, or pass a valid token with --header 'Authorization: Bearer ${TOKEN}'."


class Failure(Exception):
    """Carries the JSON-RPC error that answers every request of an exchange."""

    def __init__(self, answer: JsonObject) -> None:
        super().__init__(member(answer, "error").get("message"))
        self.answer = answer


def origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def undelivered(cause: str, message: str, retry_after: float | None = None) -> Failure:
    return Failure(protocol.undelivered(None, cause, message, retry_after))


def not_mcp(url: httpx2.URL, reason: str) -> Failure:
    step = "Check the URL; its path often ends in /mcp or /sse."
    return undelivered("not-mcp", f"{origin(url)} has no MCP endpoint at this URL: {reason}. {step}")


def interrupted(url: httpx2.URL) -> Failure:
    return undelivered(
        "interrupted",
        f"The connection to {origin(url)} ended before the answer. The request may have run, so it was not sent "
        "again. Check the server's log and the idle timeout of any gateway.",
    )


def too_large(reason: str = TOO_LARGE) -> Failure:
    return undelivered("too-large", f"Not relayed: {reason}. Ask for less at a time.")


def of_gateway(response: httpx2.Response) -> Failure | None:
    """The failure that a status stands for whatever the body says, because no handler gave it."""
    status = response.status_code
    said = f"{origin(response.url)} answered HTTP {status}"
    if status == 401:
        return undelivered("unauthorized", f"{said}: credentials are missing or were refused. {LOG_IN}")
    if status == 403:
        step = "Check the token's scopes and the account's permissions."
        return undelivered("forbidden", f"{said}: access is denied. {step}")
    if status == 407:
        return undelivered("unreachable", "The proxy answered HTTP 407. Put its credentials in the proxy variable.")
    if status == 413:
        return too_large(f"{said}, so the request is larger than it takes")
    if status == 429:
        wait = _retry_after(response)
        step = f"Try again {f'in {wait:.0f} s' if wait else 'later'}; for a replay, lower --concurrency or --max-calls."
        return undelivered("rate-limited", f"{said}: too many requests. {step}", wait)
    if status in (408, 502, 503, 504) or 520 <= status <= 530:  # the last are a CDN's words for the same
        wait = _retry_after(response) if status == 503 else None  # after the others, the request may have run
        return undelivered("unavailable", f"{said}: it is down or overloaded. Try again later.", wait)
    return None


def of_status(response: httpx2.Response) -> Failure:
    """For an error status without a JSON-RPC error in its body."""
    status = response.status_code
    if status < 400 or status in (404, 405, 410):
        return not_mcp(response.url, f"it answered HTTP {status}")
    code = protocol.INVALID_REQUEST if status < 500 else protocol.INTERNAL_ERROR
    return Failure(protocol.error(None, code, f"The server answered HTTP {status}."))


def of_exception(error: Exception, url: httpx2.URL) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, UsageError):  # a stored login that cannot be read
        return undelivered("unauthorized", str(error))
    if isinstance(error, LimitExceeded):
        return too_large(str(error))
    if isinstance(error, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError):
        return interrupted(url)
    causes = list(_causes(error))
    if tls := next((cause for cause in causes if type(cause) in (ssl.SSLError, ssl.SSLCertVerificationError)), None):
        reason = getattr(tls, "verify_message", None) or getattr(tls, "reason", None) or "the handshake was refused"
        step = "Check the URL's scheme and host; for a private CA, set SSL_CERT_FILE to its certificate."
        return undelivered("tls", f"TLS with {origin(url)} failed: {reason}. {step}")
    step = "Check the URL, that the server is running, and HTTPS_PROXY and NO_PROXY."
    return undelivered("unreachable", f"Cannot reach {origin(url)}: {_reason(causes)}. {step}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__ or error.__context__


def _reason(causes: list[BaseException]) -> str:
    if isinstance(causes[0], httpx2.TimeoutException | TimeoutError):
        return "the connection timed out"
    if isinstance(causes[0], UnusableProxy):
        return "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY needs an http://, https:// or socks5:// URL"
    if isinstance(causes[0], httpx2.ProxyError):
        return "the proxy refused the connection"
    for cause in causes:
        if isinstance(cause, socket.gaierror):
            return "its name does not resolve"
        if isinstance(cause, ConnectionRefusedError):  # whose errno on Windows may be that of an invalid argument
            return "connection refused"
        if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
            return os.strerror(cause.errno).lower()
    return type(causes[0]).__name__


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    try:
        if value.replace(".", "", 1).isdigit() and len(value) < 20:
            return float(value)
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
