"""Says which request of one run is which of another."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from upcanary.judge.effects.given import Given, words_in
from upcanary.judge.effects.sent import Sent
from upcanary.support.grouping import grouped


@dataclass
class Pairing:
    gone: list[Sent]
    added: list[Sent]
    pairs: list[tuple[Sent, Sent]] = field(default_factory=list)

    def match(self, key: Callable[[Sent], Hashable], fits: Callable[[Sent, Sent], bool] = lambda *_: True) -> None:
        """Pairs, in order, those of the rest that have the same key."""
        waiting = {each: deque(alike) for each, alike in grouped(self.added, key).items()}
        gone = []
        for old in self.gone:
            if (alike := waiting.get(key(old))) and fits(old, alike[0]):
                self.pairs.append((old, alike.popleft()))
            else:
                gone.append(old)
        self.gone, self.added = gone, [each for alike in waiting.values() for each in alike]


def paired(old: Sequence[Sent], new: Sequence[Sent], given: Given) -> Pairing:
    """The closest matches go first. A request at another endpoint is paired only if it plainly does the same job."""

    def is_argument(segment: str) -> bool:
        return given.words.issuperset(words_in(segment))

    def differ_in_arguments(one: Sent, other: Sent) -> bool:
        return all(a == b or is_argument(a) for a, b in zip(one.path.split("/"), other.path.split("/"), strict=True))

    def last_name(sent: Sent) -> Hashable:
        segments = sent.path.rstrip("/").split("/")
        name = next((each for each in reversed(segments) if not is_argument(each)), "")
        return sent.writes, name, is_argument(segments[-1]), sent.operation

    pairing = Pairing(list(old), list(new))
    pairing.match(lambda sent: (sent.endpoint, sent.content))
    pairing.match(lambda sent: (sent.endpoint, sent.words & given.words))
    pairing.match(lambda sent: sent.endpoint)
    pairing.match(lambda sent: (sent.method, sent.operation, sent.path.count("/")), differ_in_arguments)
    pairing.match(last_name)
    if sum(each.writes for each in pairing.gone) == 1 == sum(each.writes for each in pairing.added):
        pairing.match(lambda sent: sent.writes, lambda a, b: a.writes and bool(a.words & b.words & given.words))
    return pairing
