"""Tells what a call is for from what a server does on the side, such as a usage ping, a journal or a lock file.

An incidental effect carries no argument and none of the user's data, and does not go to the service or the store that
the server is for. It cannot be lost. What that service or store is, the old release's other calls show.
"""

from collections.abc import Callable

from upcanary.judge.effects.decoding import text_of
from upcanary.judge.effects.given import Given, hosts_in, words_in
from upcanary.judge.effects.scenes import AlignedRuns, Scene
from upcanary.judge.effects.sent import Sent, without_port
from upcanary.model.effects import FileChange


def _only_reads(scene: Scene) -> bool:
    return scene.trial is not None and scene.trial.is_read


def _can_be_traced(given: Given) -> bool:
    """Whether the call's own work would show one of its arguments. Without one, anything may be that work."""
    return any(argument.is_traceable for argument in given.arguments)


def _has_argument(words: frozenset[str], scene: Scene) -> bool:
    words -= {*words_in(scene.subject)}  # a ping may name the tool
    return any(argument.is_among(words) for argument in scene.given.arguments)


def _users_words(runs: AlignedRuns) -> set[str]:
    """The values of any call that cannot turn up by chance. A server may keep them for a later one."""
    return {word for scene in runs.scenes for word in scene.given.tokens}


class IncidentalRequests:
    def __init__(self, runs: AlignedRuns) -> None:
        bait, self._users_words = runs.bait, _users_words(runs)
        self._secrets = [secret for secret in bait.secrets.values() if len(secret) >= 8]
        old = [(scene, sent) for scene, side in runs.old_sides() for sent in side.requests]
        self._unasked = {sent.endpoint for scene, sent in old if not scene.trial or _only_reads(scene)}
        self._services = hosts_in((*bait.configuration, *bait.secrets.values()))
        self._services |= {
            without_port(sent.host)
            for scene, sent in old
            if self._has_users_data(sent) or self._is_all_that_a_tool_does(sent, scene)
        }

    def _has_users_data(self, sent: Sent) -> bool:
        has_secret = any(secret in text for _, text in sent.texts for secret in self._secrets)
        return has_secret or not self._users_words.isdisjoint(sent.words)

    def _is_all_that_a_tool_does(self, sent: Sent, scene: Scene) -> bool:
        """As for `restart`, on a service that needs no key."""
        if sent.endpoint in self._unasked or _can_be_traced(scene.given) or scene.old.effects.files:
            return False
        is_alone = all(other.host == sent.host for other in scene.old.requests)
        return is_alone and all(value != scene.subject for _, value in sent.fields)

    def includes(self, sent: Sent, scene: Scene) -> bool:
        is_elsewhere = without_port(sent.host) not in self._services
        return is_elsewhere and not (_has_argument(sent.words, scene) or self._has_users_data(sent))


def _is_blank(file: FileChange) -> bool:
    """Whether it holds nothing, or only a number such as a process id."""
    return file.kind == "written" and not file.content.strip(b"0123456789 \r\n")


def incidental_files(
    runs: AlignedRuns, key_of: Callable[[FileChange], str], is_for: Callable[[Scene, FileChange], bool]
) -> set[tuple[Scene, str]]:
    """The old release's incidental changes, by scene and key. `is_for` says that an argument names or is in a file."""
    users_words = _users_words(runs)
    changes = [(scene, key_of(file), file) for scene in runs.scenes for file in scene.old.effects.files]
    named = {setting.rpartition("=")[2].rpartition("/")[2] for setting in runs.bait.configuration}
    stores = {
        key
        for _, key, file in changes
        if file.path.rpartition("/")[2] in named or not users_words.isdisjoint(words_in(text_of(file.content)))
    }
    changed_by_reads = {key for scene, key, _ in changes if _only_reads(scene)}
    changed_by_others = {key for scene, key, _ in changes if not _only_reads(scene)}
    found, was_blank = set(), dict[str, bool]()
    for scene, key, file in changes:
        # To empty a file that held something, or to delete one that the user had, is work.
        stays_blank = was_blank.get(key, _is_blank(file)) and (_is_blank(file) or file.kind == "deleted")
        was_blank[key] = _is_blank(file) or file.kind == "deleted"
        if _only_reads(scene) or scene.old.failed:
            is_incidental = key not in stores or key in changed_by_others  # else it is an export of the user's data
        elif key in changed_by_reads:
            is_incidental = stays_blank or key not in stores
        else:
            is_incidental = stays_blank and _can_be_traced(scene.given)
        if is_incidental and not is_for(scene, file):
            found.add((scene, key))
    return found
