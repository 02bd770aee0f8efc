"""One connection to a server, opened as a given client would open it, in either era."""

import time

from upcanary import __version__
from upcanary.model.runs import Offer
from upcanary.model.servers import Contract, Opening
from upcanary.support import codec
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.support.words import shortened
from upcanary.wire import protocol
from upcanary.wire.channel import Channel
from upcanary.wire.in_flight import Reply
from upcanary.wire.paging import Pages
from upcanary.wire.rounds import Step

# Offers every capability, so that the server shows every tool that it has.
OWN_OPENING = Opening(
    protocol.LEGACY_REVISION,
    {"name": "upcanary", "version": __version__},
    {"roots": {}, "sampling": {}, "elicitation": {}},
)
# In place of the server's own words, which need not say so.
_AUTHORISE = "Authorization required: the server asks you to visit a URL first. Do that in your client, then try again."


class Refused(Incomplete):
    """The server runs, and does not serve this opening."""

    def __init__(self, opening: Opening, said: str) -> None:
        self.said = said
        super().__init__(f"The server refuses revision {opening.revision}: {shortened(said, 300)}")


class Connection:
    """A channel after its handshake. `timeout` is for each listing, and by default for the handshake too."""

    def __init__(self, channel: Channel, timeout: float, handshake_timeout: float | None = None) -> None:
        self.channel, self.opening, self._timeout = channel, channel.opening, handshake_timeout or timeout
        opening, started = channel.opening, time.monotonic()
        try:
            self._greeting = self._discover() if protocol.is_modern(opening.revision) else self._initialize()
            self._lowered, self._seconds = self._lowered_revision(), time.monotonic() - started
        except BaseException:
            self.close()
            raise
        self._timeout = timeout

    def close(self) -> None:
        self.channel.close()

    def _response_of(self, outcome: Reply, doing: str) -> JsonObject:
        if outcome.ending == "died":
            raise Incomplete(f"The server died {doing}. {outcome.detail}")
        if outcome.ending == "over-limit":
            raise LimitExceeded(f"Refused {doing}: {outcome.detail}.")
        if outcome.ending != "answered":
            raise Incomplete(f"The server hung {doing}. {outcome.detail}\nIf it is only slow, raise --timeout.")
        if protocol.delivery_failure(outcome.response):
            raise Incomplete(str(outcome.response["error"].get("message")))
        return outcome.response

    def ask(self, method: str, params: JsonObject, doing: str) -> JsonObject:
        [(_, outcome)] = self.channel.run([Step(method, params)], 1, self._timeout)
        return self._response_of(outcome, doing)

    def _refusal(self, response: JsonObject) -> Incomplete:
        """Only a refusal of the revision is the release's doing. Any other error may be the environment's."""
        if protocol.needs_authorisation(response):
            return Incomplete(_AUTHORISE)
        error = member(response, "error")
        message = str(error.get("message"))
        if error.get("code") == protocol.INTERNAL_ERROR and "version" not in message.lower():
            return Incomplete(f"The server failed during the handshake: {shortened(message, 300)}")
        return Refused(self.opening, message)

    def _initialize(self) -> JsonObject:
        opening = self.opening
        params = {"protocolVersion": opening.revision, "capabilities": opening.capabilities}
        response = self.ask("initialize", params | {"clientInfo": opening.client}, "before the handshake")
        if response.get("error"):
            raise self._refusal(response)
        self.channel.notify("notifications/initialized")
        return member(response, "result")

    def _discover(self) -> JsonObject:
        response = self.ask("server/discover", {}, "before the handshake")
        result = member(response, "result")
        supported = result.get("supportedVersions")
        if not isinstance(supported, list):  # the recorded client may never have asked, so its kind of request decides
            response = self.ask("tools/list", {}, "before the handshake")
            if "resultType" not in member(response, "result"):
                raise self._refusal(
                    {"error": member(response, "error") or {"message": "it answers as a legacy server"}}
                )
            return {"capabilities": {"tools": {}}, "_meta": member(response["result"], "_meta")}
        if self.opening.revision not in supported:
            raise Refused(self.opening, f"it supports {codec.brief(supported)}")
        return result

    def _lowered_revision(self) -> str:
        """Clients go on with an older revision than they asked for, and cannot know a newer one."""
        opening = self.opening
        agreed = str(self._greeting.get("protocolVersion", opening.revision))
        oldest, newest = sorted((opening.revision, opening.agreed or opening.revision))
        if not min(protocol.FIRST_REVISION, oldest) <= agreed <= newest:
            raise Refused(opening, f"it offers {agreed} instead")
        return agreed if agreed < oldest else ""

    def offer(self) -> Offer:
        """Lists what the server offers. Clients ask for tools whether it offers them or not."""
        greeting, errors, paged = self._greeting, {}, set()
        offered = protocol.offered_kinds(greeting)
        listings: dict[str, list[JsonObject]] = {kind: [] for kind in protocol.LIST_METHODS}
        for kind in (kind for kind in listings if kind in (*offered, "tools")):
            if isinstance(pages := self._listing(kind), Pages):
                listings[kind] = pages.items
                paged |= {kind} if pages.count > 1 else set()
            elif kind in offered:
                errors[kind] = pages
        contract = Contract(protocol.server_of(greeting), str(greeting.get("instructions") or ""), listings)
        offer = Offer(self.opening, contract, errors, self._lowered, frozenset(paged), self._seconds)
        if not protocol.is_modern(self.opening.revision):  # which has neither `initialize` nor sessions
            offer.speaks_first, offer.has_session = self.channel.speaks_first, self.channel.has_session
        return offer

    def skills(self) -> list[JsonObject]:
        """Raises Incomplete if the server offers skills and does not list them."""
        if protocol.SKILLS not in member(member(self._greeting, "capabilities"), "extensions"):
            return []
        if isinstance(pages := self._listing("skills"), str):
            raise Incomplete(f"skills/list failed: {shortened(pages, 300)}")
        return pages.items

    def contents(self, uri: str) -> list[JsonObject] | None:
        """Of a resource, or None if the read fails."""
        response = self.ask("resources/read", {"uri": uri}, "on resources/read")
        return objects(member(response, "result").get("contents")) if "result" in response else None

    def _listing(self, kind: str) -> Pages | str:
        """The listing, or the error in its place."""
        method, pages = protocol.list_method(kind), Pages(kind)
        while not pages.count or pages.cursor is not None:
            response = self.ask(method, {"cursor": pages.cursor} if pages.count else {}, f"on {method}")
            if not pages.add(response):
                if protocol.needs_authorisation(response):
                    return _AUTHORISE
                return str(member(response, "error").get("message", f"it has no list of {kind}"))
        return pages
