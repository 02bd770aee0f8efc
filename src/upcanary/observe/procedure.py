"""How a server is to be observed."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from upcanary.model.calls import Answer, Call, Planned, Send, Skip
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.observe.budget import MOST_SENDS, Budget
from upcanary.support.spool import Spool

CONCURRENCY = 16
LEAST_CALLS = 10  # of a run, since some servers turn hostile only after a few
_CALL_SECONDS = 15.0
# Given what a client is offered, says for each call why it must not be sent, or whether it is a read there.
Screen = Callable[[Offer], Callable[[Planned], Skip | bool]]


@dataclass(frozen=True, kw_only=True)
class Procedure:
    openings: Sequence[Opening] = ()  # the first is listed even if it has no calls; by default, those of the calls
    screen: Screen = lambda offer: lambda planned: planned.is_read
    is_doubtful: Callable[[Call, Answer], bool] = lambda call, answer: answer.failed  # then it is sent again, alone
    explore: Callable[[Offer, Send], None] | None = None  # sends reads that depend on the answers to earlier ones
    passes: int = 1  # how often the reads are sent
    budget: Budget = field(default_factory=Budget)
    most_sends: int = MOST_SENDS  # of a call that leaves the machine, with those of the check's earlier runs
    may_pad: Callable[[Call], bool] | None = lambda call: True  # the reads that may be repeated to lengthen a short run
    concurrency: int = CONCURRENCY
    timeout: float | None = None
    call_timeout: float = _CALL_SECONDS  # unless `timeout` is given, or a recording was slower
    handshake_timeout: float | None = None
    max_ms: float | None = None  # a slower call is timed again, alone
    patterns: Sequence[re.Pattern[str]] = ()  # the user's own, to take out of the contract
    on_answer: Callable[[], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)  # another thread may set it to end the run
    spool: Spool = field(default_factory=Spool)  # for the large answers
