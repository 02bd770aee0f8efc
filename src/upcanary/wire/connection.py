"""One connection to a server, opened as a given client would open it, in either era."""

from dataclasses import replace
from pathlib import PurePath

from upcanary import __version__
from upcanary.model.calls import Outcome
from upcanary.model.servers import Contract, Opening, Target
from upcanary.support import codec, limits
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.support.words import shortened, word_set
from upcanary.wire import protocol
from upcanary.wire.channel import Channel
from upcanary.wire.rounds import Step

START_SECONDS = 30.0
DOWNLOAD_SECONDS = 180.0
_DOWNLOADERS = word_set("npx npm bunx bun pnpx pnpm yarn uvx uv pipx docker podman")

# Offers every capability, so that the server shows every tool that it has.
OWN_OPENING = Opening(
    protocol.LEGACY_REVISION,
    {"name": "upcanary", "version": __version__},
    {"roots": {}, "sampling": {}, "elicitation": {}},
)


class Refused(Incomplete):
    """The server runs, and does not serve this opening."""

    def __init__(self, opening: Opening, answer: JsonObject) -> None:
        self.answer = answer
        super().__init__(
            f"The server refuses revision {opening.revision}: {shortened(str(answer.get('message')), 300)}"
        )


class Session:
    def __init__(self, target: Target, opening: Opening, timeout: float | None) -> None:
        self.opening = opening
        self.listing_errors: dict[str, str] = {}
        downloads = bool(target.command) and PurePath(target.command[0]).stem in _DOWNLOADERS
        self._timeout = timeout or (DOWNLOAD_SECONDS if downloads else START_SECONDS)
        self.channel = Channel(target, opening)
        try:
            self._greeting = self._discover() if protocol.is_modern(opening.revision) else self._initialize()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.channel.close()

    def answer_of(self, outcome: Outcome, doing: str) -> JsonObject:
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
        return self.answer_of(self.channel.run([Step(method, params)], 1, self._timeout)[0], doing)

    def _refusal(self, response: JsonObject) -> Incomplete:
        """Only a refusal of the revision is the release's doing. Any other error may be the environment's."""
        error = member(response, "error")
        message = str(error.get("message"))
        if error.get("code") == protocol.INTERNAL_ERROR and "version" not in message.lower():
            return Incomplete(f"The server failed during the handshake: {shortened(message, 300)}")
        return Refused(self.opening, error)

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
        if response.get("error"):  # the recorded client may never have asked, so its own kind of request decides
            response = self.ask("tools/list", {}, "before the handshake")
            if "resultType" not in member(response, "result"):
                raise self._refusal(
                    {"error": member(response, "error") or {"message": "it answers as a legacy server"}}
                )
            return {"capabilities": {"tools": {}}, "_meta": member(response["result"], "_meta")}
        result = member(response, "result")
        supported = result.get("supportedVersions")
        if isinstance(supported, list) and self.opening.revision not in supported:
            raise Refused(self.opening, {"message": f"it supports {codec.brief(supported)}"})
        return result

    @property
    def agreed_revision(self) -> str:
        return str(self._greeting.get("protocolVersion", self.opening.revision))

    def contract(self) -> Contract:
        """Lists what the server offers. Clients ask for tools whether it offers them or not."""
        offered = protocol.offered_kinds(self._greeting)
        self.listing_errors = {}
        listings = {kind: self._listing(kind) if kind in (*offered, "tools") else [] for kind in protocol.LIST_METHODS}
        self.listing_errors = {kind: error for kind, error in self.listing_errors.items() if kind in offered}
        return Contract(protocol.server_of(self._greeting), str(self._greeting.get("instructions") or ""), listings)

    def _listing(self, kind: str) -> list[JsonObject]:
        method = protocol.LIST_METHODS[kind]
        items: list[JsonObject] = []
        params: JsonObject = {}
        for _ in range(limits.LISTING_PAGES):
            response = self.ask(method, params, f"on {method}")
            page = member(response, "result").get(kind)
            if type(page) is not list:
                self.listing_errors[kind] = str(member(response, "error").get("message", f"it has no list of {kind}"))
                return []
            items += objects(page)
            if not response["result"].get("nextCursor"):
                return items
            params = {"cursor": response["result"]["nextCursor"]}
        raise LimitExceeded(f"The server's {method} has more than {limits.LISTING_PAGES} pages, which is the limit.")


def open_in_either_era(target: Target, opening: Opening, timeout: float | None) -> Session:
    try:
        return Session(target, opening, timeout)
    except Refused:
        other = protocol.LEGACY_REVISION if protocol.is_modern(opening.revision) else protocol.MODERN_REVISION
        return Session(target, replace(opening, revision=other, agreed=""), timeout)
