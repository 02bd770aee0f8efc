"""What `compare` and `replay` take, under the same names on the command line and in the API, and what that makes.

An option that is a field of `ReplayOptions` needs only its line in one of these dictionaries.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from upcanary.check.options import ReplayOptions, SandboxMode, min_coverage_of, sandbox_mode
from upcanary.commands.replay import Replay
from upcanary.commands.selecting import expanded, selection_of
from upcanary.servers.selection import Selection
from upcanary.store.gate_settings import MODES, Mode
from upcanary.support.command_words import split_command
from upcanary.support.errors import UsageError

if TYPE_CHECKING:
    from upcanary.commands.compare import Comparison

Text = str | os.PathLike[str]
_LEAST = {"max_calls": 0, "concurrency": 1, "max_ms": 0, "timeout": 0.001}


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
    min_coverage: float | str | None
    exclude: Sequence[str] | None
    max_calls: int
    max_ms: float | None
    timeout: float | None
    no_isolation: bool
    concurrency: int


class CompareArguments(_Arguments, total=False):
    name: str | None
    pass_env: Sequence[str] | None


class ReplayArguments(_Arguments, total=False):
    url: str | None
    mode: Mode | None
    baseline: Text | Sequence[Text] | None
    baseline_ref: str | None
    no_baseline: bool
    probe: bool
    include: Sequence[str] | None
    all_calls: bool
    suite_only: bool
    release: str | None


def _repeated(given: Sequence[str] | Mapping[str, str] | None, separator: str = "") -> tuple[str, ...]:
    """The values of an option that may be given several times."""
    if isinstance(given, Mapping):
        return tuple(f"{name}{separator}{value}" for name, value in given.items())
    return (given,) if isinstance(given, str) else tuple(given or ())


def words_of(given: Text | Sequence[Text]) -> list[str]:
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
    return shlex.join(words_of(side))


def options_of(given: Mapping[str, Any], usual_sandbox: SandboxMode) -> ReplayOptions:
    alike = {each.name: given[each.name] for each in fields(ReplayOptions) if given.get(each.name) is not None}
    for name, least in _LEAST.items():
        if not isinstance(number := alike.get(name, least), int | float) or number < least:
            raise UsageError(f"{name} must be a number, and at least {least}.")
    if given.get("mode") not in (None, *MODES):
        raise UsageError(f"mode must be one of {', '.join(MODES)}.")
    return replace(
        ReplayOptions(**alike),
        include=_repeated(given.get("include")),
        exclude=_repeated(given.get("exclude")),
        min_coverage=min_coverage_of(given.get("min_coverage")),
        probes=given.get("probe", False),
        runs_baseline=not given.get("no_baseline"),
        sandbox=sandbox_mode(given.get("sandbox"), given.get("offline", False), usual_sandbox),
    )


def _selection(
    given: _Arguments, names: Sequence[str], command: Sequence[str], url: str | None, passed: Sequence[str] | None
) -> Selection:
    paths = given.get("store"), given.get("config"), given.get("env_file")
    store, config, env_file = (os.fspath(each) if each else None for each in paths)
    return selection_of(
        names,
        store,
        Path(config) if config else None,
        env_file,
        command,
        url,
        _repeated(given.get("headers"), ": "),
        _repeated(given.get("header_env"), "="),
        given.get("transport", "auto"),
        no_isolation=given.get("no_isolation", False),
        passed=passed,
        offline=given.get("offline", False),
    )


def replay_of(names: Sequence[str], command: Sequence[str], given: ReplayArguments, options: ReplayOptions) -> Replay:
    baseline, git_ref = given.get("baseline"), given.get("baseline_ref")
    if not options.runs_baseline and options.probes:
        raise UsageError("--probe needs the old release to run, so it excludes --no-baseline.")
    if not options.runs_baseline and baseline is not None:
        raise UsageError("--baseline and --no-baseline exclude each other.")
    if baseline is not None and (git_ref or len(set(names)) != 1):
        raise UsageError("--baseline needs one --name, and excludes --baseline-ref.")
    selection = _selection(given, names, command, given.get("url"), None)
    return Replay(selection, options, None if baseline is None else _as_typed(baseline), git_ref)


def comparison_of(
    old: Text | Sequence[Text],
    new: Text | Sequence[Text],
    arguments: Sequence[str],
    given: CompareArguments,
    options: ReplayOptions,
) -> "Comparison":
    from upcanary.commands.compare import Comparison

    name, sides = given.get("name"), [_as_typed(old), _as_typed(new)]
    if options.only_used and not name:
        raise UsageError("--only-used needs the --name of a server with recordings.")
    url = next((side for side in sides[::-1] if side.lower().startswith(("http://", "https://"))), None)
    selection = _selection(given, [name] if name else [], (), url, _repeated(given.get("pass_env")))
    was, now = (expanded(side, selection.env) if side.lower().startswith("http") else side for side in sides)
    return Comparison(was, now, arguments, selection, options)
