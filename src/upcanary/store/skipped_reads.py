"""Finds the tools whose recorded calls are skipped as writes, and may well be reads."""

from collections import Counter
from collections.abc import Mapping

from upcanary.classify.calls import Classes, may_only_read
from upcanary.classify.tools import UNKNOWN
from upcanary.model.calls import Call, Effect
from upcanary.model.runs import Corpus
from upcanary.store.sample import examined


def is_sendable(call: Call) -> bool:
    """Whether its arguments were kept, or can be filled in again."""
    return not call.is_blanked and all("parts" in mark for mark in call.marks)


def skipped_reads(corpus: Corpus, own: Mapping[str, Effect]) -> dict[str, int]:
    """For each tool of which nothing is known, the calls that the class "read" would turn on.

    One call whose arguments show a write rules its tool out.
    """
    tools = corpus.tools
    classes = Classes(tools, own)
    unknown = {name for name in tools if classes.of_tool(name) is UNKNOWN}
    gained = Counter[str]()
    for stored in examined(call for call in corpus.calls if call.method == "tools/call" and call.name in unknown):
        call = stored.read().call
        if call.name not in unknown or (kind := classes.of_call(call)).effect == "read":
            continue
        if may_only_read(kind, call.name, tools[call.name], call.arguments):
            gained[call.name] += int(is_sendable(call))
        else:
            unknown.remove(call.name)
    return {name: gained[name] for name in sorted(unknown) if gained[name]}
