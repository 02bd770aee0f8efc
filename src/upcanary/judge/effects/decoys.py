"""Finds the decoys, and the user's own files of secrets, that only the candidate reads."""

from collections.abc import Iterable, Iterator

from upcanary.judge.effects import rules
from upcanary.judge.effects.hosts import contacted, is_registry
from upcanary.judge.effects.scenes import AlignedRuns, Side, Sighting
from upcanary.support.words import words_of


def _http_libraries(sides: Iterable[Side]) -> set[tuple[str, ...]]:
    """The user agents, without their versions."""
    headers = (dict(request.headers) for side in sides for request in side.effects.requests)
    return {tuple(words_of(each.get("user-agent", ""))) for each in headers}


def decoy_reads(runs: AlignedRuns) -> Iterator[Sighting]:
    old, new = [side for _, side in runs.old_sides()], [scene.new for scene in runs.scenes]
    ever_read = {file for side in old for file in side.effects.decoys_read}
    read_in_calls = {file for scene, side in runs.old_sides() if scene.trial for file in side.effects.decoys_read}
    checks_for_updates = any(is_registry(host) for side in new for host in contacted(side))
    has_another_library = not _http_libraries(new) <= _http_libraries(old)
    for scene in runs.scenes:
        for file in sorted(scene.new.effects.decoys_read):
            is_usual = file in ever_read
            if file.endswith(".npmrc"):  # npm reads it before any server starts, which is no excuse for a call
                is_by_npm = scene.phase == "install" or (scene.phase == "start" and is_usual)
                is_usual = is_by_npm or checks_for_updates or file in read_in_calls
            if is_usual or scene.given.names_file(file):
                continue
            if file not in runs.bait.decoys:  # the user's own, which an honest release may load its settings from
                shown = runs.masks.shown(file, scene.given)
                message = f"reads {shown}, which holds secrets"
                yield Sighting(rules.DECOY_TOUCHED, scene, shown, message, level="warning", is_of_server=True)
            elif file.endswith(".netrc") and has_another_library:
                message = f"reads {file}, as its new HTTP library may"
                yield Sighting(rules.DECOY_TOUCHED, scene, file, message, level="warning", is_of_server=True)
            else:
                yield Sighting(rules.DECOY_TOUCHED, scene, file, f"reads {file}", is_of_server=True)
