"""The HTTP of one connection: bytes in, answers out, and each request noted before it is answered."""

import zlib
from contextlib import suppress
from http.client import responses

import h11

from upcanary.launch.sandbox.stub.answers import Answers
from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.model.effects import MOST_BODY_BYTES, Request, Route
from upcanary.support import codec

_MOST_HEADER_BYTES = 1 << 17
_WINDOW_BITS = {"gzip": (31,), "x-gzip": (31,), "deflate": (15, -15)}  # some clients leave out the zlib header
_WITHOUT_BODY, _HEADERS_TOO_LARGE = (204, 304), 431
_REFUSAL = Route("*", "*", 501)


class Exchanges:
    def __init__(self, scheme: str, host: str, answers: Answers, journal: Journal) -> None:
        """`host` is where the connection leads. A Host header may say otherwise."""
        self._scheme, self._host, self._answers, self._journal = scheme, host, answers, journal
        self._http = h11.Connection(h11.SERVER, _MOST_HEADER_BYTES)
        self._head: h11.Request | None = None
        self._body = bytearray()
        self.is_over = False

    @property
    def is_half_received(self) -> bool:
        return self._head is not None or bool(self._http.trailing_data[0])

    def answer(self, data: bytes) -> bytes:
        """Raises ValueError for what is not HTTP."""
        self._http.receive_data(data)
        answers = bytearray()
        try:
            while not self.is_over and (event := self._http.next_event()) is not h11.NEED_DATA:
                answers += b"".join(self._http.send(each) or b"" for each in self._replies_to(event))
                if isinstance(event, h11.EndOfMessage) and not self.is_over:
                    self.is_over = self._http.our_state is not h11.DONE
                    if not self.is_over:
                        self._http.start_next_cycle()
        except h11.ProtocolError as error:
            self._journal.is_overrun |= error.error_status_hint == _HEADERS_TOO_LARGE
            raise ValueError(error) from None
        return bytes(answers)

    def close(self) -> None:
        """A request that broke off has been sent all the same."""
        if self._head:
            self._note(self._head)

    def _replies_to(self, event: object) -> list[h11.Event]:
        if isinstance(event, h11.Request):
            if event.method == b"PRI":
                raise ValueError("HTTP/2")
            self._head = event
            if self._http.they_are_waiting_for_100_continue:
                return [h11.InformationalResponse(status_code=100, headers=[], reason="Continue")]
        elif isinstance(event, h11.Data):
            self._body += event.data[: MOST_BODY_BYTES - len(self._body)]
        elif isinstance(event, h11.EndOfMessage) and self._head:
            request = self._note(self._head)
            return _response(request, self._route_for(request))
        else:
            self.is_over = True
        return []

    def _note(self, head: h11.Request) -> Request:
        headers = tuple((name.decode(), value.decode("utf-8", "replace")) for name, value in head.headers)
        named = dict(headers)
        body = _decoded(bytes(self._body), named.get("content-encoding", "").lower())
        # The sandbox's own address has several names, and the user's routes have the one that the server uses.
        spellings = (self._host.replace("localhost", each, 1) for each in ("127.0.0.1", "[::1]", "0.0.0.0"))
        is_respelled = self._host.partition(":")[0] == "localhost" and named.get("host", "") in spellings
        host = named["host"] if is_respelled else self._host
        request = Request(head.method.decode(), self._scheme, host, head.target.decode(), headers, body)
        self._head, self._body = None, bytearray()
        self._journal.note_request(request)
        return request

    def _route_for(self, request: Request) -> Route:
        if request.method == "CONNECT" or "websocket" in dict(request.headers).get("upgrade", "").lower():
            self._journal.note_unread(request.host)
            return _REFUSAL
        return self._answers.to(request)


def _decoded(body: bytes, encoding: str) -> bytes:
    for bits in _WINDOW_BITS.get(encoding, ()):
        with suppress(zlib.error):
            return zlib.decompressobj(bits).decompress(body, MOST_BODY_BYTES)
    return body


def _response(request: Request, route: Route) -> list[h11.Event]:
    has_body = route.status not in _WITHOUT_BODY
    headers = [("Content-Type", _media_type(route.body)), ("Content-Length", str(len(route.body)))] if has_body else []
    head = h11.Response(status_code=route.status, headers=headers, reason=responses.get(route.status, ""))
    body = [h11.Data(route.body)] if has_body and request.method != "HEAD" else []
    return [head, *body, h11.EndOfMessage()]


def _media_type(body: bytes) -> str:
    try:
        codec.loads(body)
    except ValueError:
        return "text/plain; charset=utf-8"
    return "application/json"
