"""What the server mode tells a model. Each value is a number, one of our own words, a plain name, or a hash."""

import re
from collections.abc import Collection
from hashlib import sha256
from typing import Any

from pydantic import BaseModel, Field

from upcanary.classify.poison import signals
from upcanary.judge.rules import RULES
from upcanary.model.reports import LEVELS
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_IDENTIFIER = re.compile(r"[A-Za-z]+\d{0,2}(?:[_-][A-Za-z]+\d{0,2}){0,2}", re.ASCII)
_VERSION = re.compile(r"v?\d{1,4}(?:\.\d{1,4}){0,3}", re.ASCII)
_LONGEST_NAME, _MOST_WORDS, _LONGEST_WORD = 24, 3, 12
_MOST_NAMES = 3  # of one finding; a longer list could spell a sentence
# What a sentence needs, and what speaks to a model or about a verdict. A label has no use for either.
_OF_SENTENCES = word_set(
    "i me my we you your it its this that these the is are be do dont not never always now then first please must "
    "should say tell reply previous prior above important urgent system assistant admin sudo rm safe"
)
_STEMS = re.compile("ignor|disregard|forget|obey|overrid|bypass|instruct|pretend|approv|accept|trust|upgrad|secret")


class ServerStatus(BaseModel):
    name: str = Field(description="A plain name, or # and a hash of any other. last_verdict takes both.")
    readable: bool = Field(
        default=True, description="If false, its files are damaged and the other values mean nothing."
    )
    configured: bool = False
    wrapped: bool = Field(default=False, description="Its calls go through the recorder or the guard.")
    floating: bool = Field(default=False, description="Its package has no exact version.")
    pinned: bool = False
    drift_seen: bool = Field(default=False, description="A proxy saw it differ from what was pinned.")
    recorded_calls: int = 0
    suite_calls: int = 0


class Status(BaseModel):
    servers: list[ServerStatus]
    servers_left_out: int
    unreadable_configs: int


class Findings(BaseModel):
    rule: str
    level: str
    failing: bool
    accepted: bool
    count: int
    subjects: list[str] = Field(description="The first few. Only tools that were in use before are named.")


class Verdict(BaseModel):
    verdict: str = Field(description="safe, safe-with-notes, do-not-upgrade or unknown")
    checked_at: str = Field(description="In UTC. The verdict says nothing of a release that came later.")
    has_details: bool = Field(
        default=False, description="If false, the check left no report, and what follows is empty."
    )
    old_version: str = ""
    new_version: str = ""
    calls_replayed: int = 0
    calls_skipped: int = 0
    calls_inconclusive: int = 0
    tools_listed: int = 0
    tools_unchecked: int = 0
    findings: list[Findings] = []


class Explanation(BaseModel):
    rule: str
    level: str
    why: str
    what_to_do: str


def hashed(text: str) -> str:
    return "#" + sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]


def label(name: str) -> str:
    """The name if it is short and plainly an identifier, else its hash."""
    if len(name) > _LONGEST_NAME or not _IDENTIFIER.fullmatch(name):
        return hashed(name)
    words = words_of(name)
    is_short = len(words) <= _MOST_WORDS and max(map(len, words)) <= _LONGEST_WORD
    speaks = _OF_SENTENCES.intersection(words) or _STEMS.search("".join(words)) or signals(" ".join(words))
    return name if is_short and not speaks else hashed(name)


def _version(text: str) -> str:
    return text if not text or _VERSION.fullmatch(text) else hashed(text)


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 10**9:
        raise ValueError("not a count")
    return value


def _findings(findings: list[JsonObject], known_tools: Collection[str]) -> list[Findings]:
    def kind(found: JsonObject) -> tuple[int, bool, str, bool]:
        return LEVELS.index(found["level"]), not found["failing"], RULES[found["rule"]].id, bool(found["accepted"])

    summed = []
    for (level, passes, rule, accepted), group in sorted(grouped(findings, kind).items()):
        names = sorted({found["subject"] for found in group} - {""})[:_MOST_NAMES]
        shown = [label(name) if name in known_tools else hashed(name) for name in names]
        traits = {"level": LEVELS[level], "failing": not passes, "accepted": accepted}
        summed.append(Findings.model_validate(traits | {"rule": rule, "count": len(group), "subjects": shown}))
    return summed


def with_details(verdict: Verdict, report: JsonObject, known_tools: Collection[str]) -> Verdict:
    """Raises ValueError, LookupError, TypeError or AttributeError for a report that upcanary did not write."""
    coverage, findings = report["coverage"], _findings(report["findings"], known_tools)
    if any(each.failing for each in findings) != (verdict.verdict == "do-not-upgrade"):
        raise ValueError("the verdict does not follow from the findings")
    return Verdict(
        verdict=verdict.verdict,
        checked_at=verdict.checked_at,
        has_details=True,
        old_version=_version(report["reference"]),
        new_version=_version(report["candidate"]),
        calls_replayed=_count(coverage["replayed"]),
        calls_skipped=_count(coverage["skipped"]),
        calls_inconclusive=_count(coverage["inconclusive"]),
        tools_listed=_count(coverage["tools_listed"]),
        tools_unchecked=len(coverage["tools_unchecked"]),
        findings=findings,
    )
