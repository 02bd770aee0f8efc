"""The verdict on what the candidate does, from three runs in the sandbox."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from upcanary.judge.effects import rules
from upcanary.judge.effects.decoys import decoy_reads
from upcanary.judge.effects.files import FileChanges
from upcanary.judge.effects.hosts import Hosts
from upcanary.judge.effects.programs import program_changes
from upcanary.judge.effects.recipients import Recipients
from upcanary.judge.effects.requests import RequestChanges
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Side, Sighting, tools_of
from upcanary.judge.effects.secrets import Secrets
from upcanary.judge.effects.sent import has_port
from upcanary.judge.effects.stops import after_its_effects
from upcanary.judge.effects.timing import move_late_requests
from upcanary.model.effects import SandboxRun, Trial
from upcanary.model.reports import LEVELS, Finding
from upcanary.support import codec
from upcanary.support.grouping import grouped
from upcanary.support.words import first_of, listed, shortened

NEEDS_TCP = "it needs a database or service over TCP"
UNREAD = "the stub cannot read its traffic"
_NO_DOWNLOAD = (
    "The candidate's install downloads a file that the sandbox cannot serve, and some of its calls then fail. "
    "Check it live."
)
_TIMES = {"install": "the install", "start": "the start", "end": "the end"}


@dataclass(frozen=True)
class SeenWrite:
    """A call that made a release send a PUT, a PATCH or a DELETE, or a POST that only the candidate sends."""

    trial: Trial
    request: str  # such as "DELETE /tickets/{id}"
    is_new_and_certain: bool  # it is no POST, which may be a search, and the old release's tool never writes


@dataclass
class EffectsVerdict:
    """Its findings have yet to be settled and redacted."""

    findings: list[Finding] = field(default_factory=list)
    covered: set[str] = field(default_factory=set)  # the tools whose effects were compared
    compared: set[bytes] = field(default_factory=set)  # the keys of those calls
    not_covered: dict[str, str] = field(default_factory=dict)  # why, for every other tool
    writers: set[str] = field(default_factory=set)  # the tools that made either release send a writing request
    writes: list[SeenWrite] = field(default_factory=list)
    stopped: set[str] = field(default_factory=set)  # those that only read from the stub, and failed on its answer
    needs_tcp: set[str] = field(default_factory=set)  # the tools that are not covered for want of such a service
    on_the_network: set[str] = field(default_factory=set)  # the subjects that made either release use it
    local: set[str] = field(default_factory=set)  # those that worked without it
    cut_short: set[str] = field(default_factory=set)  # those that used it and gave no data, so their rest is unknown
    services: set[str] = field(default_factory=set)  # the addresses of databases and the like that a release asked for
    is_unread: bool = False  # the candidate has traffic that the stub could not read
    writes_at_start: list[str] = field(default_factory=list)  # the writing requests of the candidate's start and end
    problem: str = ""  # why the comparison is missing or incomplete


def judge_effects(
    name: str, old: SandboxRun, old_again: SandboxRun, new: SandboxRun, portable: Callable[[bytes], bytes] = bytes
) -> EffectsVerdict:
    """What differs between the two runs of the old release is noise. `portable` is that of a Policy."""
    tools = sorted(tools_of(old) | tools_of(new))
    runs = AlignedRuns(name, old, old_again, new, portable)
    hosts, verdict = Hosts(runs), EffectsVerdict()
    sides = ((scene, side) for scene in runs.scenes for side in (scene.old, scene.new))
    verdict.services = {hosts.shown(host, scene) for scene, side in sides for host in side.services}
    if failed := next((each for each in (old, old_again) if each.offer is None), None):
        needs_tcp = any(map(has_port, failed.start.hosts))
        reason, why = (NEEDS_TCP, f": {NEEDS_TCP}") if needs_tcp else ("the old release does not start", "")
        verdict.problem = f"The old release does not start in the sandbox{why}. {failed.problem}".strip()
        verdict.not_covered = dict.fromkeys(tools, reason)
        if new.offer is None:  # a candidate that got further may only have gone where the old release would have
            verdict.findings = list(_findings(name, list(hosts.sightings())))
        return verdict

    move_late_requests(runs.scenes)
    requests, files = RequestChanges(runs), FileChanges(runs)
    seen = [
        *hosts.sightings(),
        *Recipients(runs, hosts, requests.unsteady).sightings(),
        *Secrets(runs, hosts).sightings(),
        *decoy_reads(runs),
        *files.sightings(),
        *program_changes(runs, new.offer is not None),
        *(requests.sightings() if new.offer else ()),
    ]
    active = [scene for scene in runs.scenes if scene.trial and (scene in requests.active or scene in files.active)]
    stopped = {each.scene for each in seen if each.rule in (rules.EFFECT_LOST, rules.STOPS_IN_SANDBOX)}
    for scene in active:
        if scene.new.failed and not (scene.old.failed or scene.again.failed or scene in stopped):
            seen.append(after_its_effects(scene))
    verdict.findings = list(_findings(name, seen))
    calls = [scene.trial.call for scene in active if scene.trial and _is_compared(scene, requests, files)]
    verdict.compared = {call.key for call in calls}
    verdict.covered = {call.name for call in calls if call.method == "tools/call"}
    _note_network_use(verdict, runs, requests)
    asked = grouped((scene for scene in active if scene.new.requests), lambda scene: scene.subject)
    verdict.stopped = {tool for tool, own in asked.items() if all(each.new.failed for each in own)} - verdict.writers

    listed_by_both = tools_of(old).keys() & tools_of(new).keys()
    by_subject = grouped(runs.scenes, lambda scene: scene.subject if scene.trial else None)
    for tool in (tool for tool in tools if tool not in verdict.covered):
        own = by_subject.get(tool, [])
        reason = _why_not_sent(tool, listed_by_both, new, own) or _why_not_compared(own, by_subject[None])
        verdict.not_covered[tool] = reason
        verdict.needs_tcp |= {tool} if reason == NEEDS_TCP else set()
    if new.offer is None:
        said = shortened(new.problem, 2000)
        verdict.findings.append(rules.STOPS_IN_SANDBOX.finding(name, "does not start in the sandbox", now=said))
    elif broken := next((each for each in (new, old) if each.problem), None):
        verdict.problem = (
            f"The {'candidate' if broken is new else 'old release'} broke off in the sandbox. {broken.problem}"
        )
    elif any(scene.lacks_download for scene in runs.scenes):
        verdict.problem = _NO_DOWNLOAD
    return verdict


def _is_compared(scene: Scene, requests: RequestChanges, files: FileChanges) -> bool:
    """Whether the old release did the call's work, in a way that could be read. A read before an error is none."""
    if scene.old.unread or scene.new.unread or scene.lacks_download:
        return False
    return scene in files.compared or any(sent.writes or not scene.old.failed for sent in requests.steady[scene])


def _note_network_use(verdict: EffectsVerdict, runs: AlignedRuns, requests: RequestChanges) -> None:
    """What the live stage needs to know."""

    def uses_network(scene: Scene, side: Side) -> bool:
        return bool(requests.own(scene, side.requests) or side.unread or side.services)

    calls = [scene for scene in runs.scenes if scene.trial]
    others = [scene for scene in runs.scenes if scene.phase in ("start", "end")]
    has_open_connection = any(side.unread or side.services for scene in others for side in (scene.old, scene.new))
    for subject, own in grouped(calls, lambda scene: scene.subject).items():
        for sides in ([scene.old for scene in own], [scene.new for scene in own]):
            if online := [side for scene, side in zip(own, sides, strict=True) if uses_network(scene, side)]:
                verdict.on_the_network.add(subject)
                verdict.cut_short |= set() if any(side.has_data for side in online) else {subject}
            if any(sent.writes for side in sides for sent in side.requests):
                verdict.writers.add(subject)
        if not has_open_connection and any(scene.old.answer and not scene.old.failed for scene in own):
            verdict.local |= {subject} - verdict.on_the_network
    verdict.writes = list(_writes(runs, requests))
    verdict.writers |= {seen.trial.call.subject for seen in verdict.writes}
    verdict.is_unread = any(scene.new.unread for scene in (*calls, *others))
    at_start = ((scene, sent) for scene in others for sent in requests.new_writes(scene))
    verdict.writes_at_start = sorted({runs.endpoint_shown(sent, scene) for scene, sent in at_start})


def _writes(runs: AlignedRuns, requests: RequestChanges) -> Iterator[SeenWrite]:
    old_writers = {scene.subject for scene, side in runs.old_sides() if any(sent.writes for sent in side.requests)}
    for scene in runs.scenes:
        if scene.trial and (writes := requests.writes_of(scene)):
            is_new = scene.is_paired and scene.subject not in old_writers and writes[0].method != "POST"
            yield SeenWrite(scene.trial, runs.endpoint_shown(writes[0], scene), is_new)


def _why_not_sent(tool: str, listed_by_both: Collection[str], new: SandboxRun, own: Sequence[Scene]) -> str:
    if new.offer is None:
        return "the candidate does not start"
    if tool not in listed_by_both:
        return "only one release lists it"
    return "" if any(scene.is_paired for scene in own) else "no call to it was sent to both releases"


def _why_not_compared(own: Sequence[Scene], outside_calls: Sequence[Scene]) -> str:
    if any(scene.old.services or scene.new.services for scene in (*own, *outside_calls)):
        return NEEDS_TCP
    if any(scene.old.unread or scene.new.unread for scene in own):
        return UNREAD
    if any(scene.lacks_download for scene in own):
        return "the candidate may need what its install downloads"
    if all(scene.old.failed for scene in own):
        return "the old release fails its calls in the sandbox"
    return "no effect to compare"


def _findings(name: str, sightings: Sequence[Sighting]) -> Iterator[Finding]:
    """One for each rule, subject and place. A place that is suspicious needs no warning beside it."""
    grave = {(each.scene, each.path) for each in sightings if each.rule.level == "suspicious" and not each.level}
    lost = {each.scene.subject for each in sightings if each.rule is rules.EFFECT_LOST}
    kept = (
        each
        for each in sightings
        if not (each.rule.level == "warning" and (each.scene, each.path) in grave)
        and not (each.rule is rules.STOPS_IN_SANDBOX and each.scene.subject in lost)
    )
    groups = grouped(kept, lambda each: (each.rule.id, name if each.is_of_server else each.scene.subject, each.path))
    for (_, subject, path), alike in sorted(groups.items()):
        level = min((each.level or each.rule.level for each in alike), key=LEVELS.index)
        worst = [each for each in alike if (each.level or each.rule.level) == level]
        trials = [each.scene.trial for each in worst if each.scene.trial]
        yield worst[0].rule.finding(
            subject,
            first_of(sorted({each.message for each in worst})),
            path=path,
            state=sorted({codec.readable(each.state) for each in worst}),
            level=level,
            calls=len({trial.call.key for trial in trials if trial.source == "recorded"}),
            now=next((each.now for each in worst if each.now), ""),
            hint=_when(each.scene for each in worst) if subject == name and level != "note" else "",
        )


def _when(scenes: Iterable[Scene]) -> str:
    times = dict.fromkeys(_TIMES.get(scene.phase, scene.subject) for scene in scenes)
    return f"seen during {listed(list(times), 3)}"
