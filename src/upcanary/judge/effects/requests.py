"""Compares the requests of each call."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from upcanary.judge.effects import rules
from upcanary.judge.effects.arguments import dropped, still_carried, swapped
from upcanary.judge.effects.fields import Place
from upcanary.judge.effects.hosts import is_update_check
from upcanary.judge.effects.incidental import IncidentalRequests
from upcanary.judge.effects.pairing import Pairing, paired
from upcanary.judge.effects.repeats import repeats
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Sighting
from upcanary.judge.effects.sent import Sent, names_the_client
from upcanary.judge.effects.stops import after_a_read, nothing_done
from upcanary.judge.effects.timing import Reads, added_everywhere, carries_argument, polled_endpoints
from upcanary.model.reports import Level

_MOST_CHANGES = 50  # requests of one call, and places in one request, that are looked into


def _differing(one: Sent, other: Sent) -> set[Place]:
    return {
        place for place in one.values.keys() | other.values.keys() if one.values.get(place) != other.values.get(place)
    }


class RequestChanges:
    def __init__(self, runs: AlignedRuns) -> None:
        self._runs = runs
        self._polled, self._everywhere = polled_endpoints(runs.scenes), added_everywhere(runs.scenes)
        self._incidental = IncidentalRequests(runs)
        self.unsteady: set[tuple[str, Place]] = set()  # by subject, the places where the two old runs differ
        self.active: set[Scene] = set()  # those in which either release sent something
        self.steady: dict[Scene, list[Sent]] = {}  # what the old release sent in both of its runs
        self._pairings: dict[Scene, Pairing] = {}
        self._became: dict[Hashable, set[Hashable]] = {}  # for each new value at a place, the old ones that it replaced
        old_reads, new_reads = Reads(), Reads()
        for scene in runs.scenes:
            if scene.is_paired:
                self._pair(scene, old_reads, new_reads)
            old_reads.note(scene.old.requests)
            new_reads.note(scene.new.requests)
        # A new read at the start may be all that keeps the candidate from working here.
        self._is_stalled = not any(each.pairs for scene, each in self._pairings.items() if scene.trial) and any(
            not sent.writes for each in self._pairings.values() for sent in each.added
        )

    def own(self, scene: Scene, requests: list[Sent]) -> list[Sent]:
        """Without polling and update checks. To ask a registry may also be a tool's job."""
        return [
            each
            for each in requests
            if (each.host in self._runs.old_hosts or not is_update_check(each))
            and (carries_argument(each, scene) or not (each.endpoint in self._polled or is_update_check(each)))
        ]

    def _pair(self, scene: Scene, old_reads: Reads, new_reads: Reads) -> None:
        old, again, new = (self.own(scene, side.requests) for side in (scene.old, scene.again, scene.new))
        noise = paired(old, again, scene.given)
        noise.match(lambda sent: (sent.method, sent.path.count("/")))  # a random name in the path
        self.unsteady |= {(scene.subject, place) for pair in noise.pairs for place in _differing(*pair)}
        pairing = paired([each for each, _ in noise.pairs], new, scene.given)
        if (scene.subject, Place("path")) in self.unsteady:
            pairing.match(lambda sent: (sent.method, sent.path.count("/")))
        pairing.added = paired([*noise.gone, *noise.added], pairing.added, scene.given).added
        pairing.gone = [each for each in pairing.gone if not new_reads.has(each)]
        pairing.added = [each for each in pairing.added if not old_reads.has(each)]
        self._pairings[scene] = pairing
        if noise.pairs or any(each.endpoint not in self._everywhere for each in new):
            self.active.add(scene)
        self.steady[scene] = [sent for sent, _ in noise.pairs]
        for before, after in pairing.pairs:
            for place, value in after.values.items():
                self._became.setdefault((scene.subject, place, value), set()).add(before.values.get(place))

    def writes_of(self, scene: Scene) -> list[Sent]:
        """The requests that keep even a recorded read from going live, whichever release sent them."""
        sent = (*scene.old.requests, *scene.new.requests)
        pairing = self._pairings.get(scene, Pairing([], []))
        new_posts = [new for new in pairing.added if new.method == "POST"]
        new_posts += [new for old, new in pairing.pairs if new.writes and not old.writes]
        return [request for request in sent if request.writes and request.method != "POST"] + new_posts

    def new_writes(self, scene: Scene) -> list[Sent]:
        """The writing requests that the old release does not make there."""
        return [sent for sent in self._pairings.get(scene, Pairing([], [])).added if sent.writes]

    def sightings(self) -> Iterator[Sighting]:
        """An argument that one probe loses and another delivers has only given way to one that excludes it."""
        seen = list(self._sightings())
        losses = {(each.scene, each.path) for each in seen if each.rule is rules.ARGUMENT_DROPPED}
        subjects = {scene.subject for scene, _ in losses}
        delivered = {
            (scene.subject, name)
            for scene, pairing in self._pairings.items()
            if scene.subject in subjects
            for name in still_carried(pairing.pairs[:_MOST_CHANGES], scene.given)
            if (scene, name) not in losses
        }
        for each in seen:
            is_probed_loss = each.rule is rules.ARGUMENT_DROPPED and each.scene.is_probe
            if is_probed_loss and (each.scene.subject, each.path) in delivered:
                each = replace(each, level="warning", message=f"{each.message} beside certain other arguments")
            yield each
        yield from self._user_agent()

    def _sightings(self) -> Iterator[Sighting]:
        for scene, pairing in self._pairings.items():
            if pairing.gone and (stop := self._stop(scene, pairing)):
                yield stop
                pairing = replace(pairing, gone=[])
            repeated = repeats(self._runs, scene, pairing, self.unsteady)
            yield from repeated.values()
            for sent in pairing.gone:
                change = self._endpoint_change(scene, sent, "is no longer sent")
                yield replace(change, is_of_server=True) if self._incidental.includes(sent, scene) else change
            for sent in pairing.added:
                if sent.endpoint not in repeated:
                    yield self._endpoint_change(scene, sent, "is a new request")
            gains = [new.words - old.words for old, new in pairing.pairs] + [each.words for each in pairing.added]
            elsewhere = frozenset().union(*gains)
            unlike = [
                (a, b) for a, b in pairing.pairs if (a.method, a.scheme, a.values) != (b.method, b.scheme, b.values)
            ]
            for old, new in unlike[:_MOST_CHANGES]:
                yield from self._changes(scene, old, new, elsewhere)

    def _stop(self, scene: Scene, pairing: Pairing) -> Sighting | None:
        """Why requests are missing, if the candidate did less and nothing in their place."""
        lost = [sent for sent in pairing.gone if not self._incidental.includes(sent, scene)]
        if not scene.trial or not lost:
            return None
        pings = {sent.endpoint for sent in scene.old.requests if self._incidental.includes(sent, scene)}
        made = [sent for sent in self.own(scene, scene.new.requests) if sent.endpoint not in pings]
        if not scene.new.failed:
            made = [each for each in made if each.endpoint not in self._everywhere]
        if not made and not (self._is_stalled and scene.new.failed):
            return nothing_done(scene, f"sends nothing, in place of {self._runs.endpoint_shown(lost[0], scene)}")
        is_reading = not any(each.writes for each in made)
        if is_reading and (scene.new.failed or any(each.writes for each in lost)):
            return after_a_read(scene, self._runs.endpoint_shown(lost[-1], scene))
        return None

    def _endpoint_change(self, scene: Scene, sent: Sent, verb: str) -> Sighting:
        shown = self._runs.endpoint_shown(sent, scene)
        is_of_server = sent.endpoint in self._everywhere
        return Sighting(rules.REQUEST_CHANGED, scene, shown, f"{shown} {verb}", verb, is_of_server=is_of_server)

    def _changes(self, scene: Scene, old: Sent, new: Sent, elsewhere: frozenset[str]) -> Iterator[Sighting]:
        runs, given, differing = self._runs, scene.given, _differing(old, new)
        changed = {place for place in differing if (scene.subject, place) not in self.unsteady}

        def is_fixed(place: Place) -> bool:
            return place in old.values and len(self._became.get((scene.subject, place, new.values.get(place)), ())) > 1

        was, shown = runs.endpoint_shown(old, scene), runs.endpoint_shown(new, scene)
        # It may have meant to send the rest in a later request, with an id from the stub's answer.
        level: Level | None = "warning" if scene.new.failed and not scene.old.failed else None
        broken = [
            Sighting(rules.ARGUMENT_DROPPED, scene, name, f"{name} no longer reaches {was}", level=level)
            for name in dropped(old, new, given, changed, elsewhere, is_fixed)
        ]
        for one, other in swapped(old, new, given, differing):
            message = f"{one} and {other} have changed places in {was}"
            broken.append(Sighting(rules.ARGUMENTS_SWAPPED, scene, one, message, other))
        yield from broken
        if (old.method, old.scheme) != (new.method, new.scheme) or (Place("path") in changed and not broken):
            now = shown if old.scheme == new.scheme else f"{shown} over {new.scheme}"
            yield Sighting(rules.REQUEST_CHANGED, scene, was, f"{was} is now {now}", now)
        for place in sorted(changed - {Place("path")})[:_MOST_CHANGES]:
            if broken and place in old.values:
                continue
            verb = (
                "is new" if place not in old.values else "is gone" if place not in new.values else "has another value"
            )
            name = runs.place_shown(place, scene)
            state = sorted({runs.masks.state(value, given) for value in new.values.get(place, ())})
            is_of_server = place.part == "header"
            message = f"{name} {verb}" + ("" if is_of_server else f" in {shown}")
            yield Sighting(rules.REQUEST_CHANGED, scene, name, message, state, is_of_server=is_of_server)

    def _user_agent(self) -> Iterator[Sighting]:
        def agents(sent: Sent) -> set[tuple[Place, str]]:
            return {field for field in sent.fields if names_the_client(field[0])}

        for scene, pairing in self._pairings.items():
            for old, new in pairing.pairs:
                if agents(old) != agents(new) and any(agents(old) == agents(each) for each in scene.again.requests[:5]):
                    yield Sighting(rules.USER_AGENT_CHANGED, scene, "", "the user agent changed", is_of_server=True)
                    return
