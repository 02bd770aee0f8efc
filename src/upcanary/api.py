"""`compare` and `replay` for Python. They print nothing and ask nothing, and any thread may call them."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypedDict, Unpack

from upcanary import report as formats
from upcanary.check.options import Onlooker, Options
from upcanary.commands import compare as compare_command
from upcanary.commands import replay as replay_command
from upcanary.judge.semver import Semver, semver_of
from upcanary.model import reports
from upcanary.report import wording
from upcanary.store.gate_settings import Mode
from upcanary.support.command_words import split_command
from upcanary.support.display import one_line
from upcanary.support.errors import Problem, UsageError

Text = str | os.PathLike[str]
_FINDINGS_IN_A_REPR = 20


class _Arguments(TypedDict, total=False):
    headers: Sequence[str] | Mapping[str, str] | None
    header_env: Sequence[str] | Mapping[str, str] | None
    transport: Literal["auto", "sse"]
    config: Text | None
    env_file: Text | None
    store: Text | None
    strict: bool
    only_used: bool
    sandbox: bool | None
    offline: bool
    mode: Mode | None
    min_coverage: float | str | None
    exclude: Sequence[str] | None
    max_calls: int
    max_ms: float | None
    timeout: float | None
    no_isolation: bool
    yes: bool
    concurrency: int


class CompareArguments(_Arguments, total=False):
    name: str | None
    pass_env: Sequence[str] | None


class ReplayArguments(_Arguments, total=False):
    url: str | None
    baseline: Text | Sequence[Text] | None
    baseline_ref: str | None
    no_baseline: bool
    probe: bool | None
    include: Sequence[str] | None
    all_calls: bool
    suite_only: bool
    release: str | None


@dataclass(frozen=True)
class Finding:
    """One change, as the JSON report has it."""

    rule: str
    level: reports.Level
    subject: str
    message: str
    path: str
    calls: int
    fingerprint: str
    example: str
    was: str
    now: str
    hint: str
    named_in: tuple[str, ...]
    accepted: str
    failing: bool

    def __repr__(self) -> str:
        return one_line(f"<{self.level} {self.rule} {self.subject}: {wording.located(self.message, self.path)}>")


@dataclass(frozen=True)
class Report:
    """The verdict on one server. Where there is none, `problem` or `skipped` says why."""

    name: str
    exit_code: int
    verdict: str
    semver: Semver | None
    findings: tuple[Finding, ...]
    coverage: reports.Coverage
    remarks: tuple[str, ...]
    problem: str
    skipped: str
    reference: str
    candidate: str
    _whole: reports.Report = field(compare=False)

    @classmethod
    def _of(cls, whole: reports.Report) -> Self:
        findings = tuple(_copy(Finding, each, rule=each.rule.id) for each in whole.findings)
        report: Self = _copy(
            cls, whole, semver=semver_of(whole), findings=findings, remarks=whole.remark_texts, _whole=whole
        )
        return report

    def render(self, format: str = "terminal", *, verbose: bool = False) -> str:
        """As `--format` would print it."""
        if format not in formats.FORMATS:
            raise ValueError(f"The format must be one of {', '.join(formats.FORMATS)}.")
        return formats.render(reports.Summary((self._whole,)), format, verbose=verbose)

    def __bool__(self) -> bool:
        """Whether it passed, so that a bare `assert report` is no test that always holds."""
        return self.exit_code == 0

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        failing = [repr(each)[1:-1] for each in self.findings if each.failing][:_FINDINGS_IN_A_REPR]
        head = f"{self.name}: {self.verdict}, exit_code={self.exit_code}, semver={self.semver}"
        return one_line(f"<Report {'; '.join(filter(None, (head, *failing, ' '.join(self.problem.split()))))}>")


def _words_of(given: Text | Sequence[Text]) -> list[str]:
    """One text is split as a shell would split it."""
    if not isinstance(given, str):
        return [os.fspath(word) for word in ([given] if isinstance(given, os.PathLike) else given)]
    try:
        return split_command(given)
    except ValueError as error:
        raise UsageError(f"That is not a command that a shell could read: {error}.") from None


def _as_typed(side: Text | Sequence[Text]) -> str:
    if isinstance(side, str):
        return side
    return shlex.join(_words_of(side))


def _copy(kind: Any, source: object, **own: object) -> Any:
    return kind(**{each.name: getattr(source, each.name) for each in fields(kind) if each.name not in own}, **own)


def _report(name: str, given: Mapping[str, object], known: Any, check: Callable[[], reports.Summary]) -> Report:
    for keyword in sorted(given.keys() - known.__optional_keys__):
        raise TypeError(f"Unexpected keyword argument {keyword!r}. Known: {', '.join(sorted(known.__optional_keys__))}")
    try:
        return Report._of(check().reports[0])
    except (Problem, OSError) as problem:
        return Report._of(reports.Report("replay", name).ended_by(problem))


def compare(
    old: Text | Sequence[Text],
    new: Text | Sequence[Text],
    args: Text | Sequence[Text] = (),
    **options: Unpack[CompareArguments],
) -> Report:
    """Compares two releases, as `upcanary compare OLD NEW -- ARGS` does.

    A side is `npm:PACKAGE@VERSION`, `pypi:PACKAGE@VERSION`, a URL, or a command as one text or as a list of words.
    Bad usage gives a report with `exit_code` 2. Only an unknown keyword raises, with TypeError.
    """

    def check() -> reports.Summary:
        sides, name = (_as_typed(old), _as_typed(new)), options.get("name")
        return compare_command.compare(*sides, _words_of(args), name, Options.of(options), Onlooker())

    return _report(options.get("name") or "", options, CompareArguments, check)


def replay(name: str, command: Text | Sequence[Text] = (), **options: Unpack[ReplayArguments]) -> Report:
    """Checks one server, as `upcanary replay --name NAME -- COMMAND` does.

    Without `command` or `url`, the candidate is the entry of that name in a client's config.
    Bad usage gives a report with `exit_code` 2. Only an unknown keyword raises, with TypeError.
    """

    def check() -> reports.Summary:
        baseline = options.get("baseline")
        given = Options.of({**options, "baseline": None if baseline is None else _as_typed(baseline)})
        return replay_command.replay([name], _words_of(command), given, Onlooker())

    return _report(name, options, ReplayArguments, check)
