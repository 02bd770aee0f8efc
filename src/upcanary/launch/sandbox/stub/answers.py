"""Chooses the answer to a request: the user's own, or else a learned one, or else `{}`."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

from upcanary.launch.sandbox.hooks import marked
from upcanary.launch.sandbox.stub.shapes import WORD
from upcanary.model.effects import Request, Route
from upcanary.support.words import matches

# Of one learned answer during one call. A server that pages on gets an empty one, and after as many again an error.
MOST_REPEATS = 12
_ANY = "*"
_MADE_UP = rf"(?i)upc[\da-f]{{6}}|{WORD}"
_ID = rf"{_MADE_UP}|^\d|\d\D*\d\D*\d|[%@]"
_MOST_STEPS, _LONGEST_PATH, _MOST_MARKED, _BAD_REQUEST = 24, 2000, 200, 400


class Endpoint(NamedTuple):
    """A method, an origin and a path, with `*` for each id."""

    method: str
    origin: str
    steps: tuple[str, ...]

    @classmethod
    def of(cls, request: Request, arguments: Collection[str] = ()) -> "Endpoint":
        """A step that is one of the call's `arguments` is an id too."""
        steps = re.split("[/:]", request.path[:_LONGEST_PATH].partition("?")[0].strip("/"))[:_MOST_STEPS]
        masked = (_ANY if re.search(_ID, step) or unquote(step) in arguments else step for step in steps)
        return cls(request.method, f"{request.scheme}://{re.sub(_MADE_UP, 'upc', request.host)}", tuple(masked))

    def overlaps(self, other: "Endpoint") -> bool:
        """Whether one request may belong to both."""
        if (self.method, self.origin, len(self.steps)) != (other.method, other.origin, len(other.steps)):
            return False
        return all(own == step or _ANY in (own, step) for own, step in zip(self.steps, other.steps, strict=True))


class Answers:
    def __init__(self, routes: Sequence[Route] = ()) -> None:
        self._routes = routes
        self.learned: Mapping[Endpoint, bytes] = {}
        self.is_learning = False
        self._repeats: Counter[Endpoint] = Counter()
        self._marked: dict[int, Request] = {}
        self._marks = 0

    def begin_call(self) -> None:
        self._repeats = Counter()

    def own_route(self, request: Request) -> Route | None:
        """The user's."""
        url = request.host + request.path.partition("?")[0]
        fitting = (route for route in self._routes if matches(route.method, request.method) and matches(route.url, url))
        return next(fitting, None)

    def to(self, request: Request) -> Route:
        if route := self.own_route(request):
            return route
        route = self._learned_route(request)
        if not self.is_learning or len(self._marked) >= _MOST_MARKED:
            return route
        self._marks += 1
        self._marked[self._marks] = Request(request.method, request.scheme, request.host, request.path[:_LONGEST_PATH])
        return replace(route, body=marked(route.body, self._marks))

    def take_marked(self) -> dict[int, Request]:
        """While it learns: the requests since the last take that none of the user's routes fit, by their mark."""
        taken, self._marked = self._marked, {}
        return dict(taken)

    def _learned_route(self, request: Request) -> Route:
        learned = self.learned
        if not (endpoint := covering(Endpoint.of(request), learned)):
            return Route(_ANY, _ANY)
        self._repeats[endpoint] += 1
        body, repeats = learned[endpoint], self._repeats[endpoint]
        if repeats <= MOST_REPEATS or body == b"{}":
            return Route(_ANY, _ANY, body=body)
        if repeats <= 2 * MOST_REPEATS:
            return Route(_ANY, _ANY, body=b"[]" if body.startswith(b"[") else b"{}")
        return Route(_ANY, _ANY, _BAD_REQUEST)


def covering(asked: Endpoint, known: Collection[Endpoint]) -> Endpoint | None:
    """The most specific of those that stand for it."""
    if asked in known:
        return asked
    fitting = (
        endpoint
        for endpoint in known
        if endpoint.overlaps(asked)
        and all(own in (_ANY, step) for own, step in zip(endpoint.steps, asked.steps, strict=True))
    )
    return min(fitting, key=lambda endpoint: (endpoint.steps.count(_ANY), endpoint), default=None)
