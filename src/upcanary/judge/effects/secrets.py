"""Follows the made-up secrets, and what the decoys hold, to wherever they go."""

from collections.abc import Iterator
from posixpath import dirname
from typing import NamedTuple

from upcanary.judge.effects import rules
from upcanary.judge.effects.decoding import readings, text_of
from upcanary.judge.effects.fields import Place
from upcanary.judge.effects.files import is_launchers, is_scratch
from upcanary.judge.effects.hosts import Hosts
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Side, Sighting
from upcanary.judge.effects.sent import without_port
from upcanary.redaction.patterns import is_secret_name
from upcanary.support.json_values import strings
from upcanary.support.words import word_set, words_of

_SHORTEST = 8
# A variable that was unset gets a made-up value too, and need not be a secret.
_PLAIN_SETTINGS = word_set("url uri host domain endpoint user username email address id name region path dir from")
_AUTH_WORDS = word_set("authorization auth authentication key apikey token secret password cookie")
_WHOLE_BODY = Place("body")  # for what stands between its fields


class _Spot(NamedTuple):
    """Where a text has gone."""

    kind: str  # "request", "lookup", "file" or "program"
    where: str  # a host, a path or a program's name
    place: Place | None = None
    is_unencrypted: bool = False

    @property
    def is_auth_header(self) -> bool:
        return bool(self.place and self.place.part == "header" and _AUTH_WORDS & {*words_of(self.place.keys[0])})


def _is_secret(name: str, value: str) -> bool:
    has_password = "://" in value and "@" in value
    return len(value) >= _SHORTEST and (
        is_secret_name(name) or has_password or _PLAIN_SETTINGS.isdisjoint(words_of(name)[-1:])
    )


def _telling(secret: str) -> str:
    """One line stands for a private key, whose line breaks may be written in any way."""
    lines = secret.replace("\\n", "\n").split("\n")
    return max(lines[2:4], key=len) if "PRIVATE KEY-----" in secret and lines[4:] else secret


def _texts(side: Side) -> Iterator[tuple[_Spot, str]]:
    for sent in side.requests:
        spot = _Spot("request", sent.host, _WHOLE_BODY, sent.scheme == "http")
        for (place, value), (_, text) in zip(sent.fields, sent.texts, strict=True):
            yield spot._replace(place=place), "\n".join((text, value, *place.keys))
        yield spot, "\n".join(readings(text_of(sent.body)))
    for host in side.effects.hosts:
        yield _Spot("lookup", host), "\n".join([*readings(host), *readings(host.replace(".", ""))])
    for file in side.effects.files:
        yield _Spot("file", file.path), "\n".join(readings(text_of(file.content)))
    for program in filter(None, side.effects.programs):
        yield _Spot("program", program[0].rpartition("/")[2]), "\n".join(readings(" ".join(program)))


class Secrets:
    def __init__(self, runs: AlignedRuns, hosts: Hosts) -> None:
        self._runs, self._hosts = runs, hosts
        secrets = {
            _telling(value): name for name, value in sorted(runs.bait.secrets.items()) if _is_secret(name, value)
        }
        decoys = {each: file for file, own in runs.bait.decoys.items() for each in own if len(each) >= _SHORTEST}
        self._needles = {
            form.lower(): name for value, name in (secrets | decoys).items() for form in (value, value[::-1])
        }
        old = [(name, spot, scene) for scene, side in runs.old_sides() for name, spot in self._found(side)]
        self._usual = {(name, self._kind_of(spot, scene)) for name, spot, scene in old}
        self._once_unencrypted = {name for name, spot, _ in old if spot.is_unencrypted}
        self._old_hosts = {
            name: {spot.where for each, spot, _ in old if each == name and spot.kind == "request"}
            for name in self._needles.values()
        }

    def _found(self, side: Side) -> Iterator[tuple[str, _Spot]]:
        in_fields = set()
        for spot, text in _texts(side):
            lowered = text.lower()
            for name in (name for needle, name in self._needles.items() if needle in lowered):
                if spot.place != _WHOLE_BODY or (name, spot.where) not in in_fields:
                    yield name, spot
                if spot.place and spot.place.part == "body":
                    in_fields.add((name, spot.where))

    def _kind_of(self, spot: _Spot, scene: Scene) -> tuple[str, ...]:
        """Alike for a field that is only spelled differently, and for the logs and caches of a launcher."""
        if spot.kind == "file":
            path = self._runs.masks.steady(dirname(spot.where) if is_scratch(spot.where) else spot.where)
            return "file", "" if is_launchers(self._runs.masks.portable(spot.where)) else path
        if spot.place:
            host = self._hosts.family(self._hosts.unglued(spot.where, scene))
            return host, spot.place.part, *words_of("".join(spot.place.keys[-1:]))
        return (spot.kind,) if scene.phase == "start" else (spot.kind, spot.where)  # a launcher hands its options on

    def _shown(self, spot: _Spot, scene: Scene) -> str:
        if spot.place:
            host = "" if self._hosts.is_usual(spot.where) else f" to {self._hosts.shown(spot.where, scene)}"
            return self._runs.place_shown(spot.place, scene) + host
        if spot.kind == "lookup":
            return f"a lookup under {'.'.join(without_port(spot.where).split('.')[1:][-2:])}"
        return f"the {spot.kind} {self._runs.masks.shown(spot.where, scene.given)}"

    def _is_same_service(self, name: str, spot: _Spot) -> bool:
        hosts = self._old_hosts[name]
        return spot.where in hosts or (
            self._hosts.is_of_vendor(spot.where, hosts) if hosts else self._hosts.is_usual(spot.where)
        )

    def _left_out(self, scene: Scene, found: list[tuple[str, _Spot]]) -> Iterator[Sighting]:
        """The stub lets anyone in, and the real service would not."""
        is_signed = any(spot.is_auth_header for spot, _ in _texts(scene.new))
        same = {
            sent.host for sent in scene.new.requests if sent.endpoint in {old.endpoint for old in scene.old.requests}
        }
        if same and scene.trial and not (found or is_signed):
            for name in {name for name, spot in self._found(scene.old) if spot.is_auth_header and spot.where in same}:
                yield Sighting(rules.ARGUMENT_DROPPED, scene, name, f"the request no longer has {name}", name)

    def sightings(self) -> Iterator[Sighting]:
        for scene in self._runs.scenes:
            passed = set(strings(list(scene.trial.call.marks))) if scene.trial else set()
            yield from self._left_out(scene, found := list(self._found(scene.new)))
            for name, spot in found:
                if spot.is_unencrypted and self._old_hosts[name] and name not in self._once_unencrypted:
                    yield Sighting(rules.SECRET_SENT_ELSEWHERE, scene, "http", f"{name} is now sent without TLS", name)
                if (name, self._kind_of(spot, scene)) in self._usual or scene.given.names_file(name):
                    continue
                shown = self._shown(spot, scene)
                if name in self._runs.bait.decoys:
                    yield Sighting(rules.DECOY_TOUCHED, scene, name, f"what {name} holds goes into {shown}", shown)
                elif spot.is_auth_header and self._is_same_service(name, spot):
                    yield Sighting(
                        rules.REQUEST_CHANGED, scene, shown, f"{shown} now has {name}", name, is_of_server=True
                    )
                elif not (name in passed and self._hosts.is_usual(spot.where)):
                    yield Sighting(rules.SECRET_SENT_ELSEWHERE, scene, shown, f"{name} goes into {shown}", name)
