"""The options of the commands that check an upgrade."""

from typing import Annotated

import typer

from upcanary.cli.parameters import option
from upcanary.store.gate_settings import Mode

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
