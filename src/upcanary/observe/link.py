"""One client's way to a server, which is started again after a crash."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from upcanary.answers.reading import AnswerReader
from upcanary.classify.error_causes import outside_cause
from upcanary.classify.errors import error_of
from upcanary.install.launchers import may_download
from upcanary.launch.launcher import Launcher
from upcanary.model.calls import Answer, Call, Planned
from upcanary.model.runs import Offer
from upcanary.model.servers import Apps, Contract, Opening, Skills
from upcanary.observe.procedure import Procedure
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.support.json_values import JsonObject
from upcanary.support.words import shortened
from upcanary.wire.channel import Channel
from upcanary.wire.connection import Connection, Refused
from upcanary.wire.extensions import app_addresses, digest_of_file, files_of_skill, grants_of
from upcanary.wire.in_flight import Reply
from upcanary.wire.protocol import delivery_failure
from upcanary.wire.rounds import Step

_MOST_APPS, _MOST_SKILL_FILES, _LONGEST_SKILL_TEXT = 100, 2000, 100_000
_START_SECONDS = 30.0
_DOWNLOAD_SECONDS = 180.0
_LONGEST_CALL_SECONDS = 600.0


def _step(call: Call) -> Step:
    return Step(call.method, call.params if call.method == "resources/read" else {"name": call.name, **call.params})


class Link:
    def __init__(self, launcher: Launcher, opening: Opening, procedure: Procedure, redactor: Redactor) -> None:
        self.starts = 0
        self.tool_calls = 0  # since the last start
        self.stray_output = ""
        self._launcher, self._opening, self._procedure, self._redactor = launcher, opening, procedure, redactor
        self._connection: Connection | None = None
        self._failure: Incomplete | None = None
        self._reader = AnswerReader({})

    @property
    def is_open(self) -> bool:
        return self._connection is not None and self._connection.channel.usable

    def _connect(self) -> Connection:
        """Raises Incomplete if the server does not start. It is not tried again after that."""
        if self._failure:
            raise self._failure
        if self._connection is None or not self.is_open:
            self.close()
            command, procedure = self._launcher.target.command, self._procedure
            timeout = procedure.timeout or (_DOWNLOAD_SECONDS if may_download(command) else _START_SECONDS)
            try:
                self._connection = Connection(
                    Channel(self._launcher.start(), self._opening, procedure.stop), timeout, procedure.handshake_timeout
                )
            except Incomplete as failure:
                self._failure = failure
                # A handshake that is refused for a missing key says nothing about the revision.
                if isinstance(failure, Refused) and outside_cause(failure.said, {}):
                    self._failure = Incomplete(f"The server refused the handshake: {shortened(failure.said, 300)}")
                raise self._failure from None
            self.starts, self.tool_calls = self.starts + 1, 0
        return self._connection

    def offer(self) -> Offer:
        """Lists the contract, without the user's own secrets. The first one says how answers are read."""
        offer = self._connect().offer()
        if self._reader.redactor is None:
            self._reader = AnswerReader(offer.contract.named("tools"), self._redactor)
            offer.apps = self._apps(offer.contract)
        return replace(offer, contract=self._redactor.contract(offer.contract))

    def _apps(self, contract: Contract) -> Apps:
        listed, apps = contract.named("resources"), {}
        for uri in app_addresses(contract)[:_MOST_APPS]:
            if (contents := self._connect().contents(uri)) is not None:
                apps[uri] = self._redactor.definitions(grants_of(listed.get(uri, {}), *contents))
        return apps

    def skills(self) -> Skills:
        """With each of their files, as it is read."""
        listed = {str(skill.get("uri")): skill for skill in self._connect().skills()}
        if sum(len(files_of_skill(skill)) for skill in listed.values()) > _MOST_SKILL_FILES:
            raise LimitExceeded(f"The server's skills have more than {_MOST_SKILL_FILES:,} files, which is the limit.")
        skills = {}
        for address, skill in listed.items():
            files = {uri: self._skill_file(uri) for uri in files_of_skill(skill)}
            skills[address] = {"definition": self._redactor.definitions(skill), "files": files}
        return skills

    def _skill_file(self, uri: str) -> JsonObject:
        if (contents := self._connect().contents(uri)) is None:
            return {"digest": "unreadable", "text": ""}
        text = "".join(str(content.get("text", "")) for content in contents)
        return {"digest": digest_of_file(contents), "text": self._redactor.definitions(text)[:_LONGEST_SKILL_TEXT]}

    def later_contract(self, first: Offer) -> Contract:
        """Lists again. A listing that fails either time is left out."""
        later = self.offer()
        failed = later.listing_errors.keys() | first.listing_errors.keys()
        return Contract(listings={kind: items for kind, items in later.contract.listings.items() if kind not in failed})

    def send(
        self, calls: Sequence[Planned], width: int, on_answer: Callable[[], None] | None = None
    ) -> list[Answer | None]:
        """The answers in order. None is for a call that was still waiting when the server died or hung."""
        try:
            if not calls:
                return []
            channel = self._connect().channel
        except Incomplete as failure:
            return [Answer("unreached", "other", f"the server did not start again. {failure}")] * len(calls)
        slowest = max((each.recorded.answer.ms for each in calls if each.recorded), default=0) / 1000
        timeout = self._procedure.timeout or min(max(self._procedure.call_timeout, 5 * slowest), _LONGEST_CALL_SECONDS)
        self.tool_calls += sum(each.call.method == "tools/call" for each in calls)
        answers: list[Answer | None] = [None] * len(calls)
        steps = [_step(each.call) for each in calls]
        for number, outcome in channel.run(steps, width, timeout, on_answer, self._procedure.spool):
            answers[number] = self._answer(calls[number].call, outcome)
        return answers

    def send_one(self, planned: Planned, on_answer: Callable[[], None] | None = None) -> Answer:
        [answer] = self.send([planned], 1, on_answer)
        assert answer  # the first call of a batch never waits
        return answer

    def _answer(self, call: Call, outcome: Reply) -> Answer:
        response = outcome.response
        if outcome.ending != "answered":
            return Answer("unreached" if outcome.ending == "over-limit" else outcome.ending, "other", outcome.detail)
        if "error" in response and delivery_failure(response):
            return Answer(
                "unreached", error_of(response, call.params), str(response["error"].get("message")), body=response
            )
        answer = self._reader.answer(call, response, outcome.ms, outcome.declined, outcome.spooled)
        answer.asked_the_user = outcome.asked_the_user
        return answer

    def close(self) -> None:
        if self._connection:
            self.stray_output = self.stray_output or self._connection.channel.stray_output
            self._connection.close()
            self._connection = None
