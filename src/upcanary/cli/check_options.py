"""The options of the commands that check an upgrade."""

from typing import Annotated

import typer

from upcanary.cli.parameters import option
from upcanary.experiment.options import SandboxMode
from upcanary.store.gate_settings import A_SHARE, Mode, share_in
from upcanary.support.errors import UsageError

Exclude = Annotated[list[str] | None, option("--exclude", "Do not replay this tool. * is a wildcard.", "TOOL")]
NoBaseline = Annotated[bool, option("--no-baseline", "Compare with the recording, and do not run the old version.")]
Concurrency = Annotated[int, option("--concurrency", "Reads at once.", "N", min=1, show_default=True)]
Sandbox = Annotated[
    bool | None,
    option("--sandbox/--no-sandbox", "Whether to send writes too, in a sandbox, and compare their effects."),
]
Offline = Annotated[bool, option("--offline", "Run only the sandbox, which needs no credentials.")]
ServerMode = Annotated[Mode | None, option("--mode", "How to check, whatever config.toml says.")]
MinCoverage = Annotated[
    str | None, option("--min-coverage", "Fail unless this share of the recorded calls is compared.", "PERCENT")
]
DryRun = Annotated[bool, option("--dry-run", "List what would be sent, and send nothing.")]
MaxMs = Annotated[float | None, option("--max-ms", "Fail on a call that takes longer alone.", "MS", min=0)]
ServerArguments = Annotated[
    list[str] | None, typer.Argument(metavar="-- ARGS", help="For the server.", show_default=False)
]


def min_coverage_of(text: str | None) -> float | None:
    if text is None:
        return None
    if (share := share_in(text)) is None:
        raise UsageError(f"--min-coverage {A_SHARE}")
    return share


def sandbox_mode(sandbox: bool | None, offline: bool, usual: SandboxMode) -> SandboxMode:
    if offline and sandbox is False:
        raise UsageError("--offline runs only the sandbox, so it excludes --no-sandbox.")
    return "alone" if offline else usual if sandbox is None else "asked" if sandbox else "refused"
