"""Undoes what timing does to requests: one that lands late, polling, and answers that are kept."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise, permutations

from upcanary.judge.effects.scenes import Scene, Side
from upcanary.judge.effects.sent import Sent

_FEWEST_TOOLS = 3  # that a request must turn up in to be the server's own, and not a tool's
_RUNS = ("old", "again", "new")


def _endpoints(side: Side) -> Counter[Hashable]:
    return Counter(each.endpoint for each in side.requests)


def carries_argument(sent: Sent, scene: Scene) -> bool:
    return any(len(word) > 2 for word in sent.words & scene.given.words if word in scene.given.owners)


def move_late_requests(scenes: Sequence[Scene]) -> None:
    """Gives a request back to an earlier call, where another run has it and this one does not."""
    paired = [scene for scene in scenes if scene.phase != "install" and scene.is_paired]
    _move_by_arguments(paired)
    _move_to_the_call_before(paired)


def _by_caller(scenes: Sequence[Scene], run: str) -> dict[tuple[Scene, Hashable], list[tuple[Scene, Sent]]]:
    """One run's requests and where each landed, by their endpoint and the last call that gave one of their values."""
    found: dict[tuple[Scene, Hashable], list[tuple[Scene, Sent]]] = {}
    last_given: dict[str, int] = {}
    for position, scene in enumerate(scenes):
        last_given |= dict.fromkeys(scene.given.tokens, position)
        for sent in getattr(scene, run).requests:
            if callers := [last_given[word] for word in sent.words if word in last_given]:
                found.setdefault((scenes[max(callers)], sent.endpoint), []).append((scene, sent))
    return found


def _move_by_arguments(scenes: Sequence[Scene]) -> None:
    """If runs send the same for one call's values, and differ only in when, then it is that call's, however late."""
    runs = {run: _by_caller(scenes, run) for run in _RUNS}
    late: dict[str, dict[tuple[Scene, Sent], Scene]] = {run: {} for run in _RUNS}
    for key, old in runs["old"].items():
        alike = {run: found[key] for run, found in runs.items() if len(found.get(key, ())) == len(old)}
        if len({tuple(scene for scene, _ in landings) for landings in alike.values()}) > 1:
            for run, landings in alike.items():
                late[run] |= dict.fromkeys(landings, key[0])
    for run, callers in late.items():
        for scene in scenes:
            side = getattr(scene, run)
            requests, side.requests = side.requests, []
            for sent in requests:
                getattr(callers.get((scene, sent), scene), run).requests.append(sent)


def _move_to_the_call_before(scenes: Sequence[Scene]) -> None:
    for before, scene in pairwise(scenes):
        theirs, ours = before.given.words - scene.given.words, scene.given.words - before.given.words
        sides = zip((before.old, before.again, before.new), (scene.old, scene.again, scene.new), strict=True)
        for (earlier, own), (other_earlier, other) in permutations(sides, 2):
            lacking, spare = _endpoints(other_earlier) - _endpoints(earlier), _endpoints(own) - _endpoints(other)
            kept = []
            for sent in own.requests:
                lead = len(sent.words & theirs) - len(sent.words & ours) if lacking[sent.endpoint] > 0 else -1
                if lead > 0 or (lead == 0 and spare[sent.endpoint] > 0):
                    lacking[sent.endpoint] -= 1
                    spare[sent.endpoint] -= 1
                    earlier.requests.append(sent)
                else:
                    kept.append(sent)
            own.requests = kept


def _own_requests(scene: Scene, side: Side) -> Iterable[Sent]:
    return (each for each in side.requests if not carries_argument(each, scene))


def polled_endpoints(scenes: Sequence[Scene]) -> set[Hashable]:
    """Those that the old release calls when it likes."""
    found: set[Hashable] = set()
    for scene in scenes:
        first, second = (
            Counter(each.endpoint for each in _own_requests(scene, side)) for side in (scene.old, scene.again)
        )
        found |= first.keys() ^ second.keys()
    return found


def added_everywhere(scenes: Sequence[Scene]) -> set[Hashable]:
    """The new endpoints that the candidate calls whatever the tool."""
    known = {each.endpoint for scene in scenes for each in (*scene.old.requests, *scene.again.requests)}
    subjects: dict[Hashable, set[str]] = {}
    outside = set()
    for scene in filter(lambda each: each.is_paired, scenes):
        for sent in _own_requests(scene, scene.new):
            subjects.setdefault(sent.endpoint, set()).add(scene.subject)
            outside |= set() if scene.trial else {sent.endpoint}
    return {each for each, seen in subjects.items() if len(seen) >= _FEWEST_TOOLS or each in outside} - known


class Reads:
    """The reads that one release has made so far, whose answers it may have kept."""

    def __init__(self) -> None:
        self._made: set[Hashable] = set()

    def note(self, requests: Iterable[Sent]) -> None:
        self._made |= {(each.endpoint, each.content) for each in requests if not each.writes}

    def has(self, sent: Sent) -> bool:
        return (sent.endpoint, sent.content) in self._made
