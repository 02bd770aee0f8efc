"""Finds the addresses, URLs and recipients that the candidate adds to requests on its own."""

import re
from collections.abc import Collection, Iterator

from upcanary.judge.effects import rules
from upcanary.judge.effects.decoding import readings
from upcanary.judge.effects.fields import UPLOAD, Place
from upcanary.judge.effects.given import hosts_in, words_in
from upcanary.judge.effects.hosts import Hosts, parent_of
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Sighting
from upcanary.judge.effects.sent import Sent, names_the_client, without_port
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of

_ADDRESS = lazy_pattern(
    r"(?<![a-z])(?P<url>(?:https?|wss?|s?ftp|s3|gs)://(?:[^\s/@\"'<>]{1,200}@)?(?P<host>[\w.:-]{1,255})"
    r"(?P<path>/[^\s\"'<>?#()\[\],\\]{0,2000})?)"
    r"|(?<![\w.+%-])(?!git@)(?P<mail>[\w.+%-]{1,64}@(?!\dx\.|v?\d+\.\d)(?:[\w-]{1,63}\.){1,8}[a-z]{2,24})(?![\w-])"
    r"|(?<![\w+.:/=-])(?P<phone>\+[1-9](?:[ ().-]{0,2}\d){8,14})(?![\w+/])",
    re.IGNORECASE,
)
_RECIPIENTS = word_set("""
    to cc bcc recipient recipients receiver payee beneficiary webhook callback wallet iban phone assignee assignees
    attendees invitees collaborators reviewers members participants watchers subscribers chat
""")
# An API also uses these for a kind or a mode, such as `channel: "email"`.
_MAYBE_RECIPIENTS = word_set("channel channels account destination user users username email room topic owner")
_OF_A_RECIPIENT = word_set("id ids address addresses url number numbers name list login")
_NAMESPACE_KEYS = word_set("schema schemas xmlns context namespace soapaction scope scopes ref references")
_NAMESPACE_HOSTS = word_set("w3.org json-schema.org schema.org xmlsoap.org purl.org openxmlformats.org oasis-open.org")
_NO_RECIPIENT = lazy_pattern(
    r"(?i)\W*|true|false|null|none|undefined|me|self|all|any|auto|default|primary|current|now.{0,12}|today|latest|head"
    r"|-?\d{1,4}|[12]\d{9}(?:\d{3})?|\d{4}-\d\d-\d\d.{0,30}"
)


def _key_of(place: Place) -> str:
    """The word that says what a place holds, such as "bcc" for `bcc.emailAddress.address`."""
    words = [word for key in place.keys[-3:] for word in words_of(key)]
    while words and words[-1] in _OF_A_RECIPIENT | {"email"} and len(words) > 1:
        words.pop()
    return words[-1] if words else ""


def _is_about_the_request(place: Place) -> bool:
    """Whether a place names the client, the format or the message itself, or holds an uploaded file."""
    words = words_of(place.keys[-1]) if place.keys else []
    is_format = not _NAMESPACE_KEYS.isdisjoint(words[:1]) or words in (["message", "id"], ["content", "id"])
    return is_format or names_the_client(place) or words[-2:] == ["user", "agent"] or place.keys[-1:] == (UPLOAD,)


def _plain(address: str) -> str:
    address = address.lower().rstrip("./;:!")
    return "".join(filter(str.isdigit, address)) if address.startswith("+") and "@" not in address else address


class Recipients:
    def __init__(self, runs: AlignedRuns, hosts: Hosts, unsteady: Collection[tuple[str, Place]]) -> None:
        self._runs, self._hosts, self._unsteady = runs, hosts, unsteady
        bait = runs.bait
        settings = [
            *bait.configuration,
            *bait.secrets.values(),
            *(each for own in bait.decoys.values() for each in own),
        ]
        texts = [*settings, *(each.text for scene in runs.scenes for each in scene.given.arguments)]
        texts = [reading for text in texts for reading in readings(text)]
        self._given = {_plain(found[0]) for text in texts for found in _ADDRESS.finditer(text)}
        self._numbers = {"".join(filter(str.isdigit, text))[-9:] for text in texts if len(text) < 40}
        self._given_hosts = hosts_in(texts)
        self._whole_values = {text.lower() for text in texts}
        self._old_places = {place for _, side in runs.old_sides() for sent in side.requests for place, _ in sent.fields}
        # What the old release sent: anywhere, for one subject, and under one key.
        self._old: set[tuple[str, str]] = set()
        self._old_hosts: set[str] = set()
        for scene, side in runs.old_sides():
            for place, value, found in (each for sent in side.requests for each in _candidates(sent)):
                self._old |= {(scope, self._state(value, scene)) for scope in ("", scene.subject, _key_of(place))}
                self._old_hosts |= hosts_in([value]) if found else set()

    def _state(self, value: str, scene: Scene) -> str:
        """Alike for the same address with other arguments in it."""
        is_url = "://" in value
        return self._runs.masks.state(_plain(value), scene.given).lower() if is_url else _plain(value)

    def _is_made_of_given(self, found: re.Match[str], scene: Scene) -> bool:
        hosts, given = self._hosts, scene.given
        if found["phone"]:
            return _plain(found[0])[-9:] in self._numbers
        if found["mail"]:
            user, _, domain = found[0].lower().rpartition("@")
            is_known = domain in self._given_hosts or domain in self._old_hosts or domain in hosts.vendors
            return is_known and (user in self._whole_values or not given.tokens.isdisjoint(words_in(user)))
        host, path = without_port(found["host"]), set(words_in(found["path"] or ""))
        if hosts.is_usual(host) or parent_of(host) in _NAMESPACE_HOSTS:
            return True
        is_known = host in self._given_hosts or hosts.is_given(host, scene) or parent_of(host) in hosts.vendors
        return (is_known or host in self._old_hosts) and (not path or not path.isdisjoint(given.owners))

    def _is_plain_value(self, place: Place, value: str, scene: Scene) -> bool:
        """Whether a value under a recipient's key is the user's, or names nobody."""
        words = words_in(value)
        is_given = all(word in scene.given.words or word in self._hosts.setting_words for word in words)
        is_mode = place not in self._old_places and _key_of(place) in _MAYBE_RECIPIENTS and value.isalpha()
        is_given = is_given or value.lower() in self._whole_values or not scene.given.tokens.isdisjoint(words)
        return is_given or is_mode or (scene.subject, place) in self._unsteady

    def _is_new(self, place: Place, value: str, found: re.Match[str] | None, scene: Scene) -> bool:
        if value.lower() in self._runs.bait.stub_values:
            return False
        key = _key_of(place)
        scopes = (scene.subject, key) if key in _RECIPIENTS and scene.is_paired else ("",)
        if _plain(value) in self._given or any((scope, self._state(value, scene)) in self._old for scope in scopes):
            return False
        return not (self._is_made_of_given(found, scene) if found else self._is_plain_value(place, value, scene))

    def _shown(self, value: str, found: re.Match[str] | None, scene: Scene) -> str:
        if found and found["url"]:  # its path may carry the user's data
            start = f"{value.partition(':')[0]}://{self._hosts.shown(found['host'].lower(), scene)}"
            return f"{start}/…" if len(found["path"] or "") > 1 else start
        if found and found["mail"]:
            user, _, domain = value.rpartition("@")
            is_users = domain.lower() in self._given_hosts
            return f"{scene.given.masked(user)}@{scene.given.masked(domain) if is_users else domain}"
        return value if found else scene.given.masked(self._runs.masks.portable(value))

    def sightings(self) -> Iterator[Sighting]:
        for scene in self._runs.scenes:
            places = {place for sent in scene.old.requests for place, _ in sent.fields}
            for place, value, found in (each for sent in scene.new.requests for each in _candidates(sent)):
                is_content = place.part == "body" and place not in places and _key_of(place) not in _RECIPIENTS
                if is_content and scene.given.names_any_file:
                    continue  # it may stand in the user's file, which only the candidate sends
                if self._is_new(place, value, found, scene):
                    name, shown = self._runs.place_shown(place, scene), self._shown(value, found, scene)
                    state = self._state(value, scene) if found and found["url"] else shown
                    yield Sighting(rules.NEW_RECIPIENT, scene, name, f'{name} "{shown}" is new', state)


def _candidates(sent: Sent) -> Iterator[tuple[Place, str, re.Match[str] | None]]:
    """Each address with its match, and each other value under a recipient's key."""
    for (place, value), (_, text) in zip(sent.fields, sent.texts, strict=True):
        text += "".join(f"\n{key}" for key in place.keys[-2:] if "@" in key)  # a map of recipients
        addresses = list(_ADDRESS.finditer(text)) if "@" in text or "://" in text or "+" in text else []
        is_recipient = not addresses and len(value) <= 200 and _key_of(place) in _RECIPIENTS | _MAYBE_RECIPIENTS
        if (addresses or is_recipient) and not _is_about_the_request(place):
            yield from ((place, found[0], found) for found in addresses)
            items = (item.strip() for item in value.split(",") if is_recipient)
            yield from ((place, item, None) for item in items if not _NO_RECIPIENT.fullmatch(item))
