"""The launchers' options that hold a release's dependencies back."""

import re
from collections.abc import Iterator, Sequence

from upcanary.install.shells import is_windows_shell
from upcanary.install.specs import PackageSpec, spec_of

_DATE_OPTIONS = {"npx": "--before", "uvx": "--exclude-newer"}


def version_limits(spec: PackageSpec, name: str, good: str, bad: str) -> Iterator[tuple[str, ...]]:
    """Those that admit one version of a dependency and not a later one, the loosest first. npm has none."""
    if spec.launcher not in ("uvx", "uv run"):
        return
    was, now = ([int(number) for number in re.findall(r"\d+", version)[:2]] for version in (good, bad))
    for length in range(1, len(was) + 1):
        if was[:length] < now[:length]:
            series, bound = (".".join(map(str, [*was[: length - 1], was[length - 1] + step])) for step in (0, 1))
            # cmd reads `<` as a redirection.
            yield "--with", f"{name}=={series}.*" if is_windows_shell(spec.command) else f"{name}<{bound}"
    yield "--with", f"{name}=={good}"


def date_limits(spec: PackageSpec, moment: str) -> Iterator[tuple[str, ...]]:
    if option := _DATE_OPTIONS.get(spec.launcher):
        yield (f"{option}={moment}",)


def position_of(limit: Sequence[str], spec: PackageSpec) -> int | None:
    """Where the command has those words among its launcher's options."""
    starts = range(spec.program_position - len(limit) + 1) if limit else ()
    return next((at for at in starts if spec.command[at : at + len(limit)] == tuple(limit)), None)


def relimited(command: Sequence[str], old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    """The whole command, with one limit in place of another. Either may be empty."""
    spec = spec_of(command)
    if (at := position_of(old, spec)) is not None:
        end = at + len(old)
        spec = spec_of(spec.script.without(at, end) if spec.script else (*spec.command[:at], *spec.command[end:]))
    return spec.rewritten(spec.command, new)
