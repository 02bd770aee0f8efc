"""Groups findings into the blocks that people read: one for each problem, with its evidence."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from upcanary.judge import rules
from upcanary.model.reports import LEVELS, Finding, Rule
from upcanary.report import changes, wording
from upcanary.support.display import clip
from upcanary.support.grouping import grouped
from upcanary.support.words import count, listed

T = TypeVar("T")
_ONE_CAUSE = (rules.TOOL_REMOVED, rules.PROMPT_REMOVED, rules.DENY_RULE_UNMATCHED)
_MOST_DESCRIPTIONS = 2
Line = tuple[Literal["message", "example", "evidence", "change", "aside"], str]


@dataclass(frozen=True)
class Room:
    """How much is shown. None is no bound."""

    blocks: int | None = None  # for each label
    items: int | None = None  # subjects, messages or examples in a block
    characters: int | None = None  # of one text


EVERYTHING = Room()
SCREEN = Room(blocks=10, items=5, characters=400)


@dataclass(frozen=True)
class Block:
    """Findings of one rule and label."""

    findings: tuple[Finding, ...]
    descriptions: tuple[Finding, ...] = ()  # the changed ones of its subjects, which may explain a break

    @property
    def label(self) -> str:
        return wording.label(self.findings[0])

    @property
    def rule(self) -> Rule:
        return self.findings[0].rule

    @property
    def subjects(self) -> list[str]:
        return _distinct(finding.subject for finding in self.findings)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    return list(grouped(items, key).values())


def _kind(finding: Finding) -> Hashable:
    return finding.level, finding.failing, finding.rule, finding.accepted


def _claim(finding: Finding) -> Hashable:
    """Which tool lost which field must stay plain, so what fails is merged only if its path is the same too."""
    if finding.rule in _ONE_CAUSE:
        return ""
    if finding.rule.answerless and finding.now:  # tools that fail with one error have one cause
        return finding.now.replace(finding.subject, "")
    return finding.message, finding.path if finding.failing and finding.calls else ""


def group(findings: Iterable[Finding]) -> list[Block]:
    """One block for each cause. What fails comes first, and of that, what the user calls or names."""
    ordered = sorted(findings, key=lambda f: (not f.failing, LEVELS.index(f.level), not (f.calls or f.named_in)))
    subjects = _grouped(ordered, lambda f: (_kind(f), f.subject))
    alike = _grouped(subjects, lambda own: (_kind(own[0]), frozenset(map(_claim, own))))
    reworded = {f.subject: f for f in ordered if f.rule is rules.PROSE_CHANGED and f.was and f.now and not f.failing}

    def block(groups: list[list[Finding]]) -> Block:
        is_break = groups[0][0].failing and groups[0][0].level == "breaking"
        descriptions = (reworded[own[0].subject] for own in groups if is_break and own[0].subject in reworded)
        return Block(tuple(finding for own in groups for finding in own), tuple(descriptions))

    return list(map(block, alike))


def is_minor(block: Block) -> bool:
    return block.label in ("cosmetic", "note") and not block.findings[0].failing


def arrange(findings: Iterable[Finding], room: Room) -> tuple[list[Block], list[tuple[str, str]]]:
    """The blocks to show, and for each label a count of the rest."""
    shown, folded = [], []
    for alike in _grouped(group(findings), lambda block: (block.label, block.findings[0].failing)):
        fitting = 0 if is_minor(alike[0]) and room.blocks else room.blocks or len(alike)
        shown += alike[:fitting]
        if counts := tally(alike[fitting:]):
            folded.append((alike[0].label, f"and more: {counts}" if fitting else counts))
    return shown, folded


def tally(blocks: Iterable[Block]) -> str:
    findings = (finding for block in blocks for finding in block.findings)
    kinds = Counter((finding.rule, finding.is_inherited) for finding in findings)
    return ", ".join(_counted(rule, number) + " (as before)" * is_old for (rule, is_old), number in kinds.items())


def _counted(rule: Rule, number: int) -> str:
    noun, verb = rule.tally or ("finding", f"of the rule {rule.id}")
    return f"{count(number, noun)} {verb}"


def _more(items: Sequence[object], room: Room) -> Iterator[Line]:
    if room.items and len(items) > room.items:
        yield "aside", f"and {len(items) - room.items:,} more (--verbose lists them)"


def _evidence(finding: Finding, owner: str, room: Room) -> Iterator[Line]:
    if finding.example:
        yield "example", clip(f"{finding.subject} {finding.example}", room.characters)
    elif owner and (finding.was or finding.now):
        yield "evidence", clip(f"in {owner}", room.characters)
    if finding.was and finding.now:
        yield "change", f"change: {changes.marked(finding.was, finding.now, room.characters)}"
    elif finding.rule.quotes == "last-words" and room.characters and len(finding.now) > room.characters:
        yield "evidence", f"now: …{finding.now[-room.characters :]}"  # a traceback ends with its cause
    elif finding.was or finding.now:
        yield "evidence", f"{'now' if finding.now else 'was'}: {clip(finding.now or finding.was, room.characters)}"


def _statement(alike: list[Finding], room: Room) -> Iterator[Line]:
    """One message, with an example of each different change behind it."""
    paths = _distinct(finding.path for finding in alike)
    message = clip(wording.located(alike[0].message, listed(paths, room.items)), room.characters)
    merged = len({finding.subject for finding in alike}) > 1
    # The paths of one subject are mostly hit by the same calls.
    # At one path, findings differ in their errors or in a part of the subject that is masked, and so in their calls.
    calls = sum(
        max(sum(f.calls for f in same) for same in _grouped(own, lambda f: f.path))
        for own in _grouped(alike, lambda f: f.subject)
    )
    if calls and (merged or not alike[0].rule.counts_calls):
        message += f" ({count(calls, 'call')}{' in all' if merged else ''})"
    yield "message", message
    variants = _grouped((f for f in alike if f.example or f.was or f.now), lambda f: (f.was, f.now))
    for same in variants[: room.items]:
        owners = _distinct(f"{f.subject} {f.path if len(paths) > 1 else ''}".rstrip() for f in same)
        yield from _evidence(same[0], listed(owners, room.items) if len(same) < len(alike) else "", room)
    yield from _more(variants, room)


def heading(block: Block, room: Room) -> str:
    return clip(listed(block.subjects, room.items), room.characters)


def body(block: Block, room: Room) -> list[Line]:
    """The lines under a block's heading, not yet escaped."""
    statements, everyone = _grouped(block.findings, lambda finding: finding.message), len(block.subjects)
    lines: list[Line] = []
    for alike in statements[: room.items]:
        (_, message), *evidence = _statement(alike, room)
        owners = _distinct(finding.subject for finding in alike)
        is_of_some = len(owners) < everyone
        if is_of_some and lines and room.items:
            evidence = []  # the cause is the same, so one example does
        lines.append(("message", f"{listed(owners, room.items)}: {message}" if is_of_some else message))
        lines += (line for line in evidence if line[0] != "example" or line not in lines)
    lines += _more(statements, room)
    lines += _of_the_users_files(block, room)
    for found in block.descriptions[: room.items and _MOST_DESCRIPTIONS]:
        whose = f"the description of {found.subject}" if everyone > 1 else "its description"
        lines.append(("change", f"{whose}: {changes.marked(found.was, found.now, room.characters)}"))
    if accepted := block.findings[0].accepted:
        lines.append(("aside", f"accepted: {clip(accepted, room.characters)}"))
    hints = _distinct(finding.hint for finding in block.findings)
    return lines + [("aside", f"hint: {clip(hint, room.characters)}") for hint in hints[: room.items]]


def _of_the_users_files(block: Block, room: Room) -> Iterator[Line]:
    named = [found for found in block.findings if found.named_in]
    for found in named[: room.items]:
        owner = f"{found.subject} is " if len(block.subjects) > 1 else ""
        yield "message", clip(f"{owner}named in {listed(found.named_in, room.items)}", room.characters)
    yield from _more(named, room)


def body_text(block: Block, room: Room) -> str:
    return "\n".join(text for _, text in body(block, room))
