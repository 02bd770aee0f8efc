"""`policy check`: what `guard` would have done with the recorded calls. It starts no server and sends nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from upcanary.model.calls import Call
from upcanary.model.servers import Target
from upcanary.proxy.guard.policy import Policy
from upcanary.redaction.patterns import is_secret_name
from upcanary.store import layout
from upcanary.store.loops import read_loops
from upcanary.store.policy_settings import read_policy
from upcanary.store.recordings import NoCorpus, Recordings, open_recordings
from upcanary.store.refusals import read_refusals
from upcanary.store.settings import read_settings
from upcanary.support.console import Console, table
from upcanary.support.display import local_time
from upcanary.support.errors import nearest
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject
from upcanary.support.words import count, matches

_VERBS = {"deny": "REFUSE", "confirm": "ASK"}
_MOST_FACTS = 5


def policy_facts(store: Path, name: str) -> Iterator[tuple[str, str]]:
    """The latest refusals and loops, as rows for `status`."""
    refusals = grouped(read_refusals(store, name), lambda each: f"{each['tool']}, by the rule {each['rule']}")
    loops = grouped(read_loops(store, name), lambda each: f"{each['subject']} was called over and over")
    for label, groups in (("refused", refusals), ("loop", loops)):
        latest = sorted(groups.items(), key=lambda group: -group[1][-1]["at"])
        for what, events in latest[:_MOST_FACTS]:
            yield label, f"{what}: {count(len(events), 'time')}, last {local_time(events[-1]['at'])}"
        if latest[_MOST_FACTS:]:
            yield label, f"and {len(latest) - _MOST_FACTS:,} more"


def _tool_calls(recordings: Recordings) -> Iterator[tuple[Call, JsonObject | None]]:
    """Those of every release, each with its tool as it was then. Without traces, those of the suite."""
    used = [release for release in recordings.releases if release.calls]
    for corpus in (recordings.corpus([release]) for release in used) if used else [recordings.current()]:
        tools = corpus.tools
        for stored in corpus.every_recording() if used else corpus.calls:
            if stored.method == "tools/call":
                yield stored.read().call, tools.get(stored.name)


def _check(store: Path, name: str, console: Console) -> bool:
    policy = Policy(read_policy(store, name), Target())
    on_credentials = policy.settings.checks.get("credentials")
    found: Counter[tuple[str, str, str]] = Counter()
    last: dict[tuple[str, str, str], float] = {}
    totals: Counter[str] = Counter()
    with open_recordings(store, name) as recordings:
        tools = set(recordings.current().tools)
        for call, definition in _tool_calls(recordings):
            tools.add(call.name)
            broken = {each.rule: each.action for each in policy.objections(call, definition)}
            # A trace has only the place of a secret. One that a variable held was the server's own.
            lost = [mark["path"] for mark in call.marks if "parts" not in mark]
            was_in_text = not call.is_blanked and any(not any(map(is_secret_name, map(str, path))) for path in lost)
            if on_credentials and was_in_text:
                broken["credentials"] = on_credentials
            outcome = "deny" if "deny" in broken.values() else "confirm" if broken else "unsure" if lost else "pass"
            totals[outcome] += 1
            for key in ((_VERBS[action], rule, call.name) for rule, action in broken.items() if action == outcome):
                found[key] += 1
                last[key] = max(call.at, last.get(key, 0))
    rows = [
        (*key, count(found[key], "call"), f"last {local_time(last[key])}" if last[key] else "")
        for key in sorted(found, key=lambda key: (key[0] == "ASK", key))
    ]
    summary = f"would refuse {totals['deny']:,} and ask about {totals['confirm']:,}"
    console.say(f"{name}: of {count(totals.total(), 'recorded tool call')}, guard {summary}.", *table(rows))
    if totals["unsure"]:
        console.say(f"  {count(totals['unsure'], 'other call')} could be checked only in part: values were not stored.")
    for rule in (rule for rule in policy.settings.rules if not any(matches(rule.tool, tool) for tool in tools)):
        console.say(f"  The rule {rule.name} matches no tool of {name}. {nearest(rule.tool, sorted(tools))}")
    return bool(totals["deny"])


def check_policy(stores: Mapping[str, Path], console: Console) -> int:
    """`stores` has each server's store by its name. Returns 1 if a call would have been refused."""
    if not stores:
        raise NoCorpus("Nothing is recorded, so there is nothing to check. Start with: upcanary init")
    refuses = [_check(store, name, console) for name, store in stores.items()]
    for store, name in {store: name for name, store in stores.items()}.items():
        known = layout.stored_names(store)
        for unknown in sorted(read_settings(store, name).configured.difference(known)):
            console.say(f"config.toml names the server {unknown!r}, which has no recording. {nearest(unknown, known)}")
    return int(any(refuses))
