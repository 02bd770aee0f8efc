"""The commands that answer to someone other than the user: an auditor, or an agent."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.support.console import Console
from upcanary.support.errors import UsageError
from upcanary.support.places import chosen_store, file_name


def receipts(
    action: Annotated[Literal["sign", "verify", "export"], typer.Argument(show_default=False)],
    name: p.Name,
    key: Annotated[Path | None, option("--key", "The public key to trust. Default: your own.", "FILE")] = None,
    head: Annotated[str | None, option("--head", "A head that sign printed. Catches a cut tail.", "HASH")] = None,
    match: Annotated[
        bool, option("--match", "Also match the receipts with the traces. Fails on a rewritten call.")
    ] = False,
    file: Annotated[Path | None, option("--file", "Default: receipts/NAME.jsonl in the store.", "FILE")] = None,
    outputs: Annotated[
        list[Path] | None, option("--output", "Export to this .md or .json. Default: NAME-receipts, as both.", "FILE")
    ] = None,
    store: p.Store = None,
) -> int:
    """Sign a hash chain over calls, refusals and verdicts; verify it; or export it for an auditor."""
    from upcanary.commands.receipts import Receipts

    if action == "sign" and (key or match):
        raise UsageError("--key and --match are for verify and export. sign always uses your own key.")
    if action != "export" and outputs:
        raise UsageError("--output is for export. To keep the chain elsewhere, use --file.")
    chain = Receipts(p.store_named(name, store), name, Console(), file, head)
    if action == "sign":
        return chain.sign()
    usual = [Path(f"{file_name(name)}-receipts{suffix}") for suffix in (".md", ".json") if action == "export"]
    return chain.verify(key, match=match, exports=outputs or usual)


def mcp(store: p.Store = None) -> None:
    """Let an agent ask for the status, the last verdict and the rules. A read-only MCP server on stdio."""
    from upcanary.commands.mcp import server_for

    server_for(chosen_store(store)).run()
