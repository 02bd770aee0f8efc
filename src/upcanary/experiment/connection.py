"""The connections to one server during a replay: one for each opening, started again after a crash."""

from types import TracebackType

from upcanary.classify.errors import outside_cause
from upcanary.model.servers import Contract, Opening, Target
from upcanary.redaction.redactor import Redactor
from upcanary.store.corpus import opening_key
from upcanary.support.errors import Incomplete
from upcanary.support.words import shortened
from upcanary.wire.connection import Refused, Session
from upcanary.wire.protocol import FIRST_REVISION


def _unless_outside(failure: Incomplete) -> Incomplete:
    """A handshake that is refused for a missing key says nothing about the revision."""
    said = str(failure.answer.get("message")) if isinstance(failure, Refused) else ""
    return (
        Incomplete(f"The server refused the handshake: {shortened(said, 300)}") if outside_cause(said, {}) else failure
    )


class Connection:
    def __init__(self, target: Target, opening: Opening, timeout: float | None, redactor: Redactor) -> None:
        self.target, self.opening = target, opening
        self.starts = 0
        self.lowered_revision = ""
        self.tool_calls = 0  # since the last start
        self._timeout, self.redactor = timeout, redactor
        self._session: Session | None = None
        self._failure: Incomplete | None = None
        self._stray_output = ""
        self._first: tuple[Contract, dict[str, str]] | None = None

    @property
    def is_open(self) -> bool:
        return self._session is not None and self._session.channel.usable

    def session(self) -> Session:
        """Raises Incomplete if the server does not start. It is not tried again after that."""
        if self._failure:
            raise self._failure
        if self._session is None or not self.is_open:
            self.close()
            try:
                self._session = Session(self.target, self.opening, self._timeout)
                self._check_revision(self._session.agreed_revision)
            except Incomplete as failure:
                self._failure = _unless_outside(failure)
                raise self._failure from None
            self.starts, self.tool_calls = self.starts + 1, 0
        return self._session

    def _check_revision(self, agreed: str) -> None:
        """Clients go on with an older revision than they asked for, and cannot know a newer one."""
        oldest, newest = sorted((self.opening.revision, self.opening.agreed or self.opening.revision))
        if not min(FIRST_REVISION, oldest) <= agreed <= newest:
            raise Refused(self.opening, {"message": f"it offers {agreed} instead"})
        self.lowered_revision = agreed if agreed < oldest else ""

    def listed_now(self) -> Contract:
        return self.redactor.contract(self.session().contract())

    def first_listing(self) -> tuple[Contract, dict[str, str]]:
        """The contract before any call, and the error of each listing that failed."""
        if self._first is None:
            self._first = self.listed_now(), self.session().listing_errors
        return self._first

    @property
    def stray_output(self) -> str:
        return self._stray_output or (self._session.channel.stray_output if self._session else "")

    def close(self) -> None:
        self._stray_output = self.stray_output
        if self._session:
            self._session.close()
            self._session = None


class Connections:
    def __init__(self, target: Target, timeout: float | None, redactor: Redactor) -> None:
        self.target, self.redactor, self._timeout = target, redactor, timeout
        self._made: dict[bytes, Connection] = {}

    def to(self, opening: Opening) -> Connection:
        """Closes the others, since two copies of a server can clash over a port or a file."""
        key = opening_key(opening)
        for other in (connection for other_key, connection in self._made.items() if other_key != key):
            other.close()
        if key not in self._made:
            self._made[key] = Connection(self.target, opening, self._timeout, self.redactor)
        return self._made[key]

    @property
    def stray_output(self) -> str:
        return next(filter(None, (connection.stray_output for connection in self._made.values())), "")

    def close(self) -> None:
        for connection in self._made.values():
            connection.close()

    def __enter__(self) -> "Connections":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()
