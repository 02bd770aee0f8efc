"""Lays the three runs side by side, call by call."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

from upcanary.answers.emptiness import is_empty
from upcanary.judge.effects.fields import Place
from upcanary.judge.effects.given import Given
from upcanary.judge.effects.masks import Masks
from upcanary.judge.effects.sent import Sent, has_port
from upcanary.model.calls import Answer
from upcanary.model.effects import Effects, SandboxOutcome, SandboxRun, Trial
from upcanary.model.reports import Level, Rule
from upcanary.support.json_values import JsonObject, member
from upcanary.support.words import word_set

Phase = Literal["install", "start", "call", "end"]
_PLAIN_KEYS = word_set("to cc bcc from id name type")


@dataclass
class Side:
    """What one run did in a scene. `requests` are those that belong there, once late ones are moved."""

    effects: Effects = field(default_factory=Effects)
    requests: list[Sent] = field(default_factory=list)
    answer: Answer | None = None  # None unless it got the call

    @property
    def failed(self) -> bool:
        return self.answer is not None and self.answer.failed

    @property
    def has_data(self) -> bool:
        return bool(self.answer and self.answer.result and not (self.answer.failed or self.answer.read_by(is_empty)))

    @property
    def unread(self) -> set[str]:
        """The hosts that it spoke to unheard. Beside a request that was read, a dropped handshake is a spare one."""
        return self.effects.unread - {sent.host for sent in self.requests if not sent.is_tunnel}

    @property
    def services(self) -> set[str]:
        """The addresses that it spoke to in something other than HTTP, such as a database's."""
        return set(filter(has_port, self.effects.hosts))


@dataclass(eq=False)
class Scene:
    """One call, or the install, the start or the end, in each run."""

    phase: Phase
    subject: str
    given: Given
    old: Side
    again: Side
    new: Side
    trial: Trial | None = None
    definition: JsonObject = field(default_factory=dict)
    is_of_idle_tool: bool = False  # the candidate sends and writes nothing for any call to this tool
    is_of_new_tool: bool = False  # only the candidate lists it
    lacks_download: bool = False  # the candidate alone fails, and got the stub's answer for a file that it installs
    has_other_data: bool = False  # an earlier write worked on only one release

    @property
    def is_paired(self) -> bool:
        return self.phase != "call" or not (self.old.answer is None or self.new.answer is None)

    @property
    def is_probe(self) -> bool:
        return self.trial is not None and self.trial.source != "recorded"

    @property
    def is_aimed(self) -> bool:
        return self.trial is not None and self.trial.source in ("aimed", "read-back")

    @property
    def must_act(self) -> bool:
        """Whether the candidate has no excuse for doing nothing: a probe that leaves something out gives it one.

        The old release may refuse the full probe, so that excuse ends where no call at all has an effect.
        """
        return self.trial is not None and (self.trial.source != "probe" or self.is_of_idle_tool)


@dataclass(frozen=True)
class Sighting:
    """One change in one scene. Those of one rule, subject and path make a finding."""

    rule: Rule
    scene: Scene
    path: str
    message: str
    state: Any = None  # JSON that tells this change from another at the same place
    level: Level | None = None  # if lower than the rule's
    is_of_server: bool = False  # it counts for the whole run, whichever call it fell into
    now: str = ""


def outcomes_of(run: SandboxRun) -> dict[tuple[bytes, int], SandboxOutcome]:
    counts: Counter[bytes] = Counter()
    found = {}
    for outcome in run.outcomes:
        counts[outcome.trial.call.key] += 1
        found[outcome.trial.call.key, counts[outcome.trial.call.key]] = outcome
    return found


def tools_of(run: SandboxRun) -> dict[str, JsonObject]:
    return run.offer.contract.named("tools") if run.offer else {}


def _is_download(sent: Sent, run: SandboxRun) -> bool:
    """Whether an install script asks for a file, a version or a build, or for something that its server needs."""
    return sent.is_plain_get and ("." in sent.path or "linux" in sent.path.lower() or run.offer is None)


class AlignedRuns:
    """The old release twice, and the candidate."""

    def __init__(
        self, name: str, old: SandboxRun, again: SandboxRun, new: SandboxRun, portable: Callable[[bytes], bytes]
    ) -> None:
        self.bait = new.bait
        outcomes, tools = [outcomes_of(each) for each in (old, again, new)], tools_of(new) | tools_of(old)
        trials = {key: outcome.trial for key, outcome in (outcomes[2] | outcomes[0]).items()}
        given = {
            key: Given(
                trial.call.arguments if "uri" not in trial.call.params else {"uri": trial.call.name},
                member(tools.get(trial.call.name), "inputSchema"),
            )
            for key, trial in trials.items()
        }
        private = (given[key] for key, trial in trials.items() if trial.source == "recorded" or trial.call.borrowed)
        self.masks = Masks(self.bait, given.values(), private, portable)
        read = cache(lambda request: Sent(request, self.masks))

        def side(effects: Effects, answer: Answer | None = None) -> Side:
            return Side(effects, [read(each) for each in effects.requests], answer)

        def outside_calls(phase: Phase) -> Scene:
            first, second, third = (side(getattr(each, phase)) for each in (old, again, new))
            return Scene(phase, name, Given({}, {}), first, second, third)

        self.scenes = [outside_calls("install"), outside_calls("start")]
        for key, trial in trials.items():
            found = outcomes[0].get(key), outcomes[1].get(key) or outcomes[0].get(key), outcomes[2].get(key)
            first, second, third = (side(each.effects, each.answer) if each else Side() for each in found)
            definition = tools.get(trial.call.name, {})
            self.scenes.append(Scene("call", trial.call.subject, given[key], first, second, third, trial, definition))
        self.scenes.append(outside_calls("end"))
        calls = [scene for scene in self.scenes if scene.trial]
        busy = {scene.subject for scene in calls if scene.new.requests or scene.new.effects.files}
        added = tools_of(new).keys() - tools_of(old).keys()
        install = self.scenes[0]
        self.downloads = [sent for sent in install.new.requests if _is_download(sent, new)]
        has_new_download = bool({sent.endpoint for sent in self.downloads} - {s.endpoint for s in install.old.requests})
        has_other_data = False
        for scene in calls:
            scene.has_other_data = has_other_data
            has_other_data |= scene.old.failed != scene.new.failed and bool(scene.trial and not scene.trial.is_read)
            scene.is_of_idle_tool = scene.subject not in busy
            scene.is_of_new_tool = scene.subject in added
            scene.lacks_download = has_new_download and scene.new.failed and not scene.old.failed

    def old_sides(self) -> Iterator[tuple[Scene, Side]]:
        return ((scene, side) for scene in self.scenes for side in (scene.old, scene.again))

    @cached_property
    def old_hosts(self) -> set[str]:
        sides = [side.effects for _, side in self.old_sides()]
        return {
            host for each in sides for host in (*each.hosts, *each.unread, *(request.host for request in each.requests))
        }

    def place_shown(self, place: Place, scene: Scene) -> str:
        """Such as `message.bcc`, `?limit` or `header x-version`. A key may be the user's own too."""
        given = scene.given
        keys = ".".join(
            key
            if key in given.declared or key.lower() in _PLAIN_KEYS or place.part == "header"
            else "{argument}"
            if key.lower() in given.words
            else self.masks.shown(key, given)
            for key in place.keys
        )
        return {"query": "?", "header": "header "}.get(place.part, "") + keys if keys else f"the {place.part}"

    def endpoint_shown(self, sent: Sent, scene: Scene) -> str:
        return f"{sent.method} {self.masks.shown(f'{sent.path} {sent.operation}'.rstrip(), scene.given)}"
