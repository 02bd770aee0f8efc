"""The sentences that every format shares. They may hold a server's text, so each format escapes them."""

import re
import shlex
from collections.abc import Iterator

from upcanary.judge import rules
from upcanary.judge.semver import kind_of, semver_of
from upcanary.model.reports import LEVELS, Coverage, Finding, Report, Summary
from upcanary.report import standings
from upcanary.support.grouping import grouped
from upcanary.support.words import count, listed, toml_key

_UNREACHED_SHOWN = 8
_NO_BREAK = "NO BREAK FOUND"
_OF_A_DIFF = {"safe": "MATCHES THE LOCK", "safe-with-notes": "PASSES, WITH NOTES", "do-not-upgrade": "NOT AS APPROVED"}


def label(finding: Finding) -> str:
    """The level, or a better word for the notes that a reader must not miss."""
    if finding.failing:
        return finding.level
    if finding.accepted:
        return "accepted"
    return (finding.rule.label or "note") if finding.level == "note" else finding.level


def located(message: str, path: str) -> str:
    """The message, after its path unless it names that itself."""
    named = not path or re.search(rf"(?<!\w){re.escape(path)}(?!\w)", message)
    return message if named else f"{path}: {message}"


def versions(report: Report) -> str:
    if report.reference and report.candidate and not report.only_started:
        return f"{report.reference} → {report.candidate}"
    return report.candidate or (report.reference and f"{report.reference} → ?")


def sources(report: Report) -> list[tuple[str, str]]:
    """What was checked, and against what."""
    target = f"{report.target} (from {report.config})" if report.target and report.config else report.target
    return [
        (name, value)
        for name, value in (("target", target), ("baseline", report.baseline), ("against", report.release))
        if value
    ]


def release_link(report: Report) -> str:
    """It becomes markup, so it must be no more than an address."""
    return report.release_notes if re.fullmatch(r"https://[\w./#-]+", report.release_notes, re.ASCII) else ""


def heading_facts(report: Report, *, verbose: bool) -> list[tuple[str, str]]:
    """Two versions say all that most readers need."""
    are_told_apart = report.reference and report.candidate and report.reference != report.candidate
    return sources(report) if verbose or not (are_told_apart or report.only_started or report.dependency) else []


def _has_no_coverage(report: Report) -> bool:
    if report.only_started or any(found.rule is rules.START_FAILS for found in report.findings):
        return True
    return bool(report.problem or report.skipped) and not (report.coverage.distinct or report.coverage.tools_listed)


def coverage_table(report: Report, most: int | None) -> list[tuple[str, str]]:
    """What was compared and what was not, in a few rows. `coverage` has the reasons."""
    seen = report.coverage
    if _has_no_coverage(report):
        return []
    took = f"in {report.seconds:.1f} s"
    if report.command == "diff":
        return [("Compared", f"{count(seen.tools_listed, 'tool')} with the lock, {took}")] if seen.tools_listed else []
    tools = f"{seen.tools_replayed:,} of {count(seen.tools_listed, 'tool')}"
    if seen.tools_with_effects:
        tools += f", with the effects of {seen.tools_with_effects:,}"
    calls = count(seen.replayed, "probe" if 0 < seen.generated == seen.distinct else "call")
    rows = [("Compared", f"{tools}; {calls}, {took}")]
    if seen.live_calls:
        leaving = f", {seen.network_calls:,} of them to tools that leave the machine" * bool(seen.network_calls)
        rows.append(("Sent live", count(seen.live_calls, "real call") + leaving))
    gaps = [listed(seen.tools_unchecked, most)] if seen.tools_unchecked else []
    if missed := seen.distinct - seen.compared:
        gaps.append(f"{missed:,} of {count(seen.distinct, 'call')}")
    return rows + [("Not checked", "; ".join(gaps))] * bool(gaps)


def coverage(report: Report, most: int | None) -> list[str]:
    """What was checked and what was not. `most` bounds the list of tool names."""
    seen = report.coverage
    if _has_no_coverage(report):
        return []
    if report.command == "diff":
        compared = f"Compared {count(seen.tools_listed, 'tool')} with the lock in {report.seconds:.1f} s."
        return [compared] if seen.tools_listed else []
    calls = count(seen.distinct, "probe" if 0 < seen.generated == seen.distinct else "distinct call")
    calls += f" ({seen.generated:,} of them generated)" if 0 < seen.generated < seen.distinct else ""
    sentences = [
        f"Replayed {seen.replayed:,} of {calls}, covering {seen.tools_replayed:,} of "
        f"{count(seen.tools_listed, 'tool')}, in {report.seconds:.1f} s."
    ]
    if seen.errors_only:
        sentences.append(f"Of those, {seen.errors_only:,} answered in prose, and could be checked only for an error.")
    if seen.tools_with_effects:
        sentences.append(f"The sandbox compared what {count(seen.tools_with_effects, 'tool')} sent or wrote.")
    elif seen.tools_with_effects == 0:
        sentences.append("In the sandbox, no tool sent or wrote anything to compare.")
    if seen.live_calls:
        sentences.append(_live_calls(seen))
    uncovered = seen.replayed - seen.compared - seen.errors_only - seen.stale
    gaps = (
        (seen.skipped, f"{count(seen.skipped, 'call')} skipped"),
        (seen.inconclusive, f"{count(seen.inconclusive, 'call')} inconclusive"),
        (seen.stale, f"{count(seen.stale, 'replayed call')} whose data is gone"),
        (uncovered, f"{count(uncovered, 'replayed call')} with no good answer to compare"),
        (seen.other_releases, f"{count(seen.other_releases, 'call')} of other releases left out"),
    )
    if missed := [text for number, text in gaps if number]:
        sentences.append(f"Not checked: {', '.join(missed)}.")
    sentences += _unreached(report, most and _UNREACHED_SHOWN)
    named = {each.tool for each in seen.unreached}
    uncovered_tools = grouped((each for each in seen.not_covered if each.tool not in named), lambda each: each.reason)
    for reason, alike in uncovered_tools.items():
        sentences.append(f"Not covered ({reason}): {listed([each.tool for each in alike], most)}.")
    named.update(each.tool for each in seen.not_covered)
    if others := [name for name in seen.tools_unchecked if name not in named]:
        sentences.append(f"Judged on their definition alone: {listed(others, most)}.")
    return sentences


def _live_calls(seen: Coverage) -> str:
    sent = f"Sent {count(seen.live_calls, 'real call')} in all"
    if seen.network_calls in (0, seen.live_calls):
        return f"{sent}."
    return f"{sent}, {seen.network_calls:,} of them to tools that leave the machine."


def needed_version(report: Report) -> list[str]:
    """For an author, a sentence on what the change needs, if there is one."""
    needed = semver_of(report) if report.is_own_code and any(map(kind_of, report.findings)) else None
    return [f"By semver, this change needs a {needed} release."] if needed else []


def _unreached(report: Report, most: int | None) -> Iterator[str]:
    for reason, alike in grouped(report.coverage.unreached, lambda each: each.reason).items():
        names = [each.tool + f" ({', '.join(each.parameters)})" * bool(each.parameters) for each in alike]
        yield f"No probe got data, since {reason}: {listed(names, most)}."
    if any(each.parameters for each in report.coverage.unreached):
        yield f"You can give values in config.toml, under [servers.{toml_key(report.name)}.probes.values]."


def _is_contract_only(report: Report) -> bool:
    has_passed = report.command != "diff" and report.exit_code == 0 and not report.skipped
    seen = report.coverage
    return has_passed and not (seen.tools_replayed if seen.tools_listed else seen.compared + seen.errors_only)


def _lacks_only_coverage(*reports: Report) -> bool:
    return {found.rule for report in reports for found in report.findings if found.failing} == {rules.COVERAGE_TOO_LOW}


def _headline(summary: Summary) -> str:
    if summary.exit_code == 1 and all(report.exit_code != 1 for report in summary.reports):
        return "BROKEN"  # a fresh install is, whatever its upgrade does
    if summary.verdict == "unknown":
        return {0: "SKIPPED", 2: "NOTHING VERIFIED"}.get(summary.exit_code, "INCOMPLETE")
    if _lacks_only_coverage(*summary.reports):
        return "CHECKED TOO LITTLE"
    if summary.exit_code == 1 and all(report.is_in_use for report in summary.reports if report.exit_code == 1):
        return "BROKEN"
    if summary.verdict != "do-not-upgrade" and all(
        each.only_started for each in summary.reports if each.verdict != "unknown"
    ):
        return "STARTS"
    if all(_is_contract_only(report) for report in summary.reports if report.verdict != "unknown"):
        return "CONTRACT ONLY"
    if summary.reports[0].command == "diff":
        return _OF_A_DIFF[summary.verdict]
    if summary.verdict == "do-not-upgrade":
        return "DO NOT UPGRADE"
    checked = [report.coverage for report in summary.reports if report.verdict != "unknown"]
    if listed_tools := sum(seen.tools_listed for seen in checked):
        return f"{_NO_BREAK} in {sum(seen.tools_replayed for seen in checked):,} of {count(listed_tools, 'tool')}"
    return f"{_NO_BREAK} in {count(sum(seen.compared + seen.errors_only for seen in checked), 'call')}"


def lead_in(report: Report) -> str:
    """The verdict's own words, which the reason may complete."""
    return _headline(Summary((report,))) + (":" if reason(report) else ".")


def reason(report: Report) -> str:
    """Completes the headline."""
    if report.skipped:
        return "nothing was checked, and nothing fails."
    if _lacks_only_coverage(report):
        return "less was compared than the minimum coverage asks for."
    if report.exit_code == 1:
        return f"{', '.join(_what_fails(report))}."
    if report.exit_code:
        return "there is no verdict." if report.problem else "not everything could be checked, so there is no verdict."
    if report.command == "diff":
        return "no drift."
    if report.only_started:
        return f"it lists {count(report.coverage.tools_listed, 'tool')}, and was compared with no other release."
    if not _is_contract_only(report):
        limits = []
        if any(found.accepted and found.breaks for found in report.findings):
            limits.append("apart from what you accepted")
        if not report.coverage.live_calls:
            limits.append("only the sandbox ran")
        return f"{'; '.join(limits)}." if limits else ""
    gap = "tool's answer was compared" if report.coverage.replayed else "call was replayed"
    return f"the contract holds, but no {gap}."


def _what_fails(report: Report) -> Iterator[str]:
    levels = grouped((found for found in report.findings if found.failing), lambda found: found.level)
    for level, own in ((level, levels[level]) for level in LEVELS if level in levels):
        subjects = {found.subject for found in own}
        if any(found.rule is rules.START_FAILS for found in own):
            yield "it does not start"
        elif level == "breaking" and report.command != "diff" and report.name not in subjects:
            are_tools = not any(found.rule is rules.PROMPT_REMOVED or ":" in found.subject for found in own)
            yield count(len(subjects), "tool" if are_tools else "item") + (" break" if len(subjects) > 1 else " breaks")
        else:
            yield count(len(own), level) if level in ("warning", "note") else f"{len(own):,} {level}"


def next_step(report: Report) -> tuple[str, str]:
    """A lead-in, and the command that it leads to. Either may be empty."""
    if report.advice:
        return report.advice[0], report.advice[1]
    name = shlex.quote(report.name)
    failing = [finding.rule for finding in report.findings if finding.failing]
    if failing and all(rule.outlasts_pin or rule is rules.COVERAGE_TOO_LOW for rule in failing):
        return "For what to do:", f"upcanary explain {failing[0].id}"
    if report.exit_code == 1 and (report.command == "diff" or not set(failing).isdisjoint(rules.NEED_A_PIN)):
        return "Review the above, then approve it:", f"upcanary pin --name {name}"
    if report.exit_code == 1:
        return "To allow one:", f"upcanary accept --name {name}"
    if report.exit_code and not report.problem:
        return f"Fix the cause and run {report.command} again.", ""
    return "", ""


def where_to_look(report: Report) -> list[str]:
    """For a check that fails, and that left its evidence on this machine."""
    worst = next((found for found in report.findings if found.failing), None)
    if worst is None or report.command == "diff" or worst.rule in (*rules.NEED_A_PIN, rules.COVERAGE_TOO_LOW):
        return []
    is_typable = worst.subject.isprintable() and len(worst.subject) <= 100 and not worst.subject.startswith("-")
    command = shlex.join(["upcanary", "show", "--name", report.name, *[worst.subject] * is_typable])
    allowing = f"To allow a finding: upcanary accept --name {shlex.quote(report.name)}"
    return [f"To see old and new side by side: {command}", *[allowing] * bool(report.advice and not report.dependency)]


def conclusion(report: Report) -> str:
    return " ".join(filter(None, (lead_in(report), reason(report), *next_step(report))))


def is_unfinished(report: Report) -> bool:
    return bool(report.problem) or report.exit_code > 1


def is_idle(report: Report, summary: Summary) -> bool:
    """One of many servers, with nothing to verify. It is listed briefly and fails nothing."""
    return summary.every_server and (report.exit_code == 2 or report.skipped) and not report.findings


def why_idle(report: Report) -> str:
    return " ".join(report.remark_texts) if report.skipped else report.problem


def idle_lines(summary: Summary) -> list[str]:
    idle = (report for report in summary.reports if is_idle(report, summary))
    return [f"{report.name}: " + why_idle(report).partition("\n")[0] for report in idle]


def _outcome(report: Report) -> str:
    if report.skipped:
        return "skipped"
    if report.only_started and not report.exit_code:
        return "started"
    passed = "passed on the contract only" if _is_contract_only(report) else "passed"
    return (passed, "failed", "not verified", "incomplete")[report.exit_code]


def overall(summary: Summary) -> str:
    """One line for a run over every server."""
    if not summary.reports:
        started = sum(row.starts == "yes" for row in summary.standings)
        starts = f" A fresh install starts for {started:,} of {count(len(summary.standings), 'server')}." * bool(
            started
        )
        return f"No upgrade to check.{starts}" if summary.standings else "NOTHING VERIFIED: no server is configured."
    parts = []
    for outcome in (
        "failed",
        "incomplete",
        "passed",
        "passed on the contract only",
        "started",
        "skipped",
        "not verified",
    ):
        if names := [report.name for report in summary.reports if _outcome(report) == outcome]:
            is_named = outcome not in ("passed", "not verified")
            parts.append(f"{len(names):,} {outcome}" + f" ({listed(names, 5)})" * is_named)
    others = sum(not standings.report_on(row, summary) for row in summary.standings)
    parts += [f"{others:,} with nothing new"] * bool(others)
    line = f"{_headline(summary)}: of {count(len(summary.reports) + others, 'server')}, {', '.join(parts)}."
    if dead := [row.name for row in summary.standings if row.starts == "no"]:
        line += f" A fresh install does not start for {listed(dead, 5)}."
    without = [report.name for report in summary.reports if any(each.kind == "no-sandbox" for each in report.remarks)]
    return f"{line} The sandbox did not run for {listed(without, 5)}." if without else line
