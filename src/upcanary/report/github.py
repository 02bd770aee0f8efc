"""Workflow commands that make a GitHub Actions runner annotate the run."""

from collections.abc import Iterator

from upcanary.model.reports import Report, Summary
from upcanary.report import blocks, wording
from upcanary.report.locations import file_of
from upcanary.support.display import one_line, visible

_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def _command(kind: str, message: str, **properties: str) -> str:
    pairs = ",".join(f"{key}={one_line(value).translate(_PROPERTY)}" for key, value in properties.items())
    return f"::{kind} {pairs}::{visible(message).translate(_MESSAGE)}\n"


def _commands(report: Report, summary: Summary) -> Iterator[str]:
    if wording.is_idle(report, summary):
        kind = "notice" if report.skipped else "warning"
        yield _command(kind, wording.why_idle(report), title=f"upcanary: {report.name} was not verified")
        return
    if wording.is_unfinished(report):
        yield _command("error", report.problem or wording.conclusion(report), title=f"upcanary: {report.name}")
    for block in blocks.arrange(report.findings, blocks.SCREEN)[0]:
        failing = block.findings[0].failing
        if failing or block.label in ("warning", "unchecked"):
            message = f"{blocks.heading(block, blocks.SCREEN)}\n{blocks.body_text(block, blocks.SCREEN)}"
            title = f"{report.name}: {block.rule.id}"
            yield _command("error" if failing else "warning", message, file=file_of(report), title=title)


def annotations(summary: Summary) -> str:
    """One command a line, or nothing for a clean run."""
    commands = [command for report in summary.reports for command in _commands(report, summary)]
    if summary.every_server and summary.exit_code == 2:
        commands.append(_command("error", wording.overall(summary), title="upcanary"))
    return "".join(commands)
