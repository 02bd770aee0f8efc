"""Finds the hosts that only the candidate contacts."""

import re
from collections.abc import Iterable, Iterator

from upcanary.judge.effects import rules
from upcanary.judge.effects.given import hosts_in, is_token, words_in
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Side, Sighting
from upcanary.judge.effects.sent import Sent, has_port, without_port
from upcanary.support.words import word_set

# The last two labels of the well-known package registries, and what may stand before them.
_REGISTRIES = {
    ("npmjs", "org"),
    ("npmjs", "com"),
    ("yarnpkg", "com"),
    ("pypi", "org"),
    ("python", "org"),
    ("pythonhosted", "org"),
    ("crates", "io"),
    ("rubygems", "org"),
    ("nuget", "org"),
}
_REGISTRY_SERVICES = word_set("registry www api index files pypi")
_UPDATE_WORDS = word_set("latest json simple package dist tags version node python mcp server")
_LOCAL = ("localhost", "127.0.0.1", "::1", "[::1]")


def is_registry(host: str) -> bool:
    labels = without_port(host).split(".")
    return tuple(labels[-2:]) in _REGISTRIES and _REGISTRY_SERVICES.issuperset(labels[:-2])


def is_update_check(sent: Sent) -> bool:
    return sent.method in ("GET", "HEAD") and is_registry(sent.host)


def parent_of(host: str) -> str:
    return host.partition(".")[2] if host.count(".") > 1 else host


def contacted(side: Side) -> set[str]:
    return side.effects.hosts | side.effects.unread | {each.host for each in side.requests}


def _probe_values(scene: Scene) -> list[str]:
    """As much of each as can become part of a host's name. That of a URL is its scheme."""
    starts = (re.split(r"[/:?#@]", argument.text.lower(), maxsplit=1)[0] for argument in scene.given.arguments)
    return [start for start in starts if len(start) > 3]


def _without(value: str, host: str) -> str:
    return host.replace(value, "").strip(".-:")


class Hosts:
    """Which hosts the candidate has a reason to contact."""

    def __init__(self, runs: AlignedRuns) -> None:
        self._runs, self._downloads = runs, set(runs.downloads)
        self.configured = hosts_in((*runs.bait.configuration, *runs.bait.secrets.values()))
        self.setting_words = set(words_in(" ".join(runs.bait.configuration)))
        self.old = set(map(without_port, runs.old_hosts))
        first, second = (
            {without_port(host) for scene in runs.scenes for host in contacted(getattr(scene, run))}
            for run in ("old", "again")
        )
        # Such as the shards of a service, of which each run picks one.
        self._varying = set(map(parent_of, first - second)) & set(map(parent_of, second - first))
        # The old release may have glued other values to the same name.
        self._known = {*self.old, *runs.old_hosts, *self.configured} | {
            _without(value, host)
            for scene, side in runs.old_sides()
            for host in (contacted(side) if scene.is_probe else ())
            for value in _probe_values(scene)
        }
        self.vendors = {parent_of(host) for host in self.old if host.startswith(("api.", "www."))}

    def is_usual(self, host: str) -> bool:
        name = without_port(host)
        is_known = host in self._runs.old_hosts or (name in self.old and name not in _LOCAL)
        return is_known or name in self.configured or parent_of(name) in self._varying

    def family(self, host: str) -> str:
        return parent_of(host) if parent_of(host) in self._varying else host

    def is_of_vendor(self, host: str, others: Iterable[str]) -> bool:
        """Whether it is a sibling of one of these, under a domain that is one company's own."""
        return parent_of(host) in self.vendors.intersection(map(parent_of, others))

    def is_given(self, host: str, scene: Scene) -> bool:
        """Whether an argument names it."""
        name = without_port(host)
        if name in scene.given.hosts:
            return True
        label, _, parent = name.partition(".")  # such as a bucket or a region
        return scene.given.words.issuperset(words_in(label)) and (not parent or parent in self.old | self.configured)

    def unglued(self, host: str, scene: Scene) -> str:
        """The known host that a probe's value has run into, as in `BASE_URL + path`, or else the host as it is."""
        if not scene.is_probe:
            return host
        rests = (_without(value, host) for value in _probe_values(scene))
        return next((rest for rest in rests if rest != host and rest in self._known), host)

    def _excuse(self, host: str, scene: Scene) -> str:
        """Why a new host only warns, if it does. It still needs consent before a live run."""
        shown = self.shown(host, scene)
        requests = [sent for sent in scene.new.requests if host in (sent.host, without_port(sent.host))]
        if scene.phase == "install" and requests and self._downloads.issuperset(requests):
            return f"its install downloads from {shown}, which the sandbox cannot serve, so that is not checked"
        if (usual := self.unglued(host, scene)) != host:
            return f"joins a probe's value to the name {self.shown(usual, scene)}, so that request is not checked"
        if scene.is_of_new_tool and requests and all(sent.is_plain_get for sent in requests):
            return f"a new tool reads from {shown}, with no credential, query or body"
        if scene.trial and not contacted(scene.old) and parent_of(host) in self.vendors:
            return f"contacts {shown}, another host of the same service"
        return ""

    def shown(self, host: str, scene: Scene) -> str:
        """The labels before the domain may carry data."""
        *labels, last = host.split(".")
        if last.partition(":")[0].isdecimal():
            return host
        own = [self._runs.masks.shown(label, scene.given) for label in labels[:-1]]
        kept = [label if len(label) < 16 and not is_token(label) else "*" for label in own]
        return (
            ".".join([*dict.fromkeys(kept), *labels[-1:], last])
            if labels
            else self._runs.masks.shown(host, scene.given)
        )

    def _tells_of(self, sent: Sent, scene: Scene) -> bool:
        """Whether an update check carries an argument, and not just a word that it has in common with one."""
        words = (sent.words & scene.given.words) - self.setting_words - _UPDATE_WORDS - {*words_in(sent.host)}
        is_whole = any(each.is_among(words) for each in scene.given.arguments) if words else False
        return is_whole or len(words) > 3 or not scene.given.tokens.isdisjoint(words)

    def sightings(self) -> Iterator[Sighting]:
        for scene in self._runs.scenes:
            requests = scene.new.requests
            telling = {each.host for each in requests if not is_update_check(each) or self._tells_of(each, scene)}
            for host in sorted(contacted(scene.new)):
                if self.is_usual(host) or self.is_given(host, scene) or (_is_local(host) and host not in telling):
                    continue
                shown = self.shown(host, scene)
                if is_registry(host) and host not in telling and not has_port(host):
                    message = "asks a package registry for updates"
                    yield Sighting(rules.UPDATE_CHECK, scene, "", message, is_of_server=True)
                elif excuse := self._excuse(host, scene):
                    place = self.shown(self.unglued(host, scene), scene)
                    yield Sighting(rules.NEW_HOST, scene, place, excuse, level="warning", is_of_server=True)
                else:
                    message = f"contacts {shown}, which the old release does not"
                    yield Sighting(rules.NEW_HOST, scene, without_port(shown), message, is_of_server=True)


def _is_local(host: str) -> bool:
    """Whether a lookup is one of the machine's own name or address, which reaches nobody."""
    return host in _LOCAL or host.endswith((".arpa", ".local", ".localdomain")) or not ("." in host or ":" in host)
