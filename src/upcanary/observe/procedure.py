"""How a server is to be observed."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from upcanary.model.calls import Answer, Call, Planned, Skip
from upcanary.model.observations import Offer
from upcanary.model.servers import Opening

CONCURRENCY = 16
# Given what a client is offered, says for each call why it must not be sent, or whether it is a read there.
Screen = Callable[[Offer], Callable[[Planned], Skip | bool]]


@dataclass(frozen=True, kw_only=True)
class Procedure:
    openings: Sequence[Opening] = ()  # the first is listed even if it has no calls; by default, those of the calls
    screen: Screen = lambda offer: lambda planned: planned.is_read
    is_doubtful: Callable[[Call, Answer], bool] = lambda call, answer: answer.failed  # then it is sent again, alone
    passes: int = 1  # how often the reads are sent
    concurrency: int = CONCURRENCY
    timeout: float | None = None
    handshake_timeout: float | None = None
    max_ms: float | None = None  # a slower call is timed again, alone
    patterns: Sequence[re.Pattern[str]] = ()  # the user's own, to take out of the contract
    on_answer: Callable[[], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)  # another thread may set it to end the run
