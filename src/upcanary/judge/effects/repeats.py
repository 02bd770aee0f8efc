"""Finds the writing requests that one call now sends more often."""

from collections import Counter
from collections.abc import Collection, Hashable

from upcanary.judge.effects import rules
from upcanary.judge.effects.fields import Place
from upcanary.judge.effects.pairing import Pairing
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Sighting
from upcanary.judge.effects.sent import Sent
from upcanary.support.grouping import grouped
from upcanary.support.json_values import member


def repeats(
    runs: AlignedRuns, scene: Scene, pairing: Pairing, unsteady: Collection[tuple[str, Place]]
) -> dict[Hashable, Sighting]:
    """By endpoint. A call that fails may only be trying again, since the stub's answer is of no use to it."""

    def identity(sent: Sent) -> Hashable:
        return sent.endpoint, frozenset(each for each in sent.content if (scene.subject, each[0]) not in unsteady)

    found: dict[Hashable, Sighting] = {}
    only_reads = member(scene.definition, "annotations").get("readOnlyHint") is True
    before = Counter(identity(new) for _, new in pairing.pairs) if scene.trial and pairing.added else Counter()
    for key, extra in grouped(pairing.added, identity).items():
        sent, was = extra[0], before[key]
        if not was or not sent.writes or (only_reads and sent.method == "POST"):
            continue
        now, shown = was + len(extra), runs.endpoint_shown(sent, scene)
        if scene.new.failed and (not scene.old.failed or was > 1 or now > 2):
            found[sent.endpoint] = Sighting(rules.REQUEST_CHANGED, scene, shown, f"{shown} is tried again if it fails")
        else:
            message = f"{shown} is sent {now} times, not {was}"
            found[sent.endpoint] = Sighting(rules.WRITE_REPEATED, scene, shown, message, now / was)
    return found
