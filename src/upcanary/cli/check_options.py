"""The one table of the options that the checking commands share. Their defaults are those of `Options`."""

from collections.abc import Callable, Collection
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from upcanary.check.options import Options
from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.store.gate_settings import Mode
from upcanary.support.words import word_set

_TABLE: dict[str, Any] = {
    "url": p.Url,
    "headers": p.Headers,
    "header_env": p.HeaderVariables,
    "transport": p.Transport,
    "config": p.Config,
    "env_file": p.EnvFile,
    "pass_env": Annotated[
        list[str] | None, option("--pass-env", "Give the server this variable of your shell too.", "NAME")
    ],
    "store": p.Store,
    "strict": Annotated[bool, option("--strict", "Fail on warnings and cosmetic changes too.")],
    "only_used": Annotated[bool, option("--only-used", "Lower contract breaks that hit no recorded call to warnings.")],
    "sandbox": Annotated[
        bool | None,
        option("--sandbox/--no-sandbox", "Whether to send writes too, in a sandbox, and compare their effects."),
    ],
    "offline": Annotated[bool, option("--offline", "Run only the sandbox, which needs no credentials.")],
    "mode": Annotated[Mode | None, option("--mode", "How to check, whatever config.toml says.")],
    "min_coverage": Annotated[
        str | None, option("--min-coverage", "Fail unless this share of the recorded calls is compared.", "PERCENT")
    ],
    "baseline": Annotated[
        str | None, option("--baseline", "The old version. Default: the recorded package.", "'COMMAND or URL'")
    ],
    "baseline_ref": Annotated[str | None, option("--baseline-ref", "The old version, from git.", "GIT_REF")],
    "no_baseline": Annotated[
        bool, option("--no-baseline", "Compare with the recording, and do not run the old version.")
    ],
    "probe": Annotated[
        bool | None, option("--probe/--no-probe", "Whether to make up live calls for the tools that have no recording.")
    ],
    "include": Annotated[list[str] | None, option("--include", "Replay this tool even if it writes.", "TOOL")],
    "exclude": Annotated[list[str] | None, option("--exclude", "Do not replay this tool. * is a wildcard.", "TOOL")],
    "all_calls": Annotated[bool, option("--all-calls", "Send writes too, for real. For a dev instance.")],
    "max_calls": p.MaxCalls,
    "max_ms": Annotated[float | None, option("--max-ms", "Fail on a call that takes longer alone.", "MS", min=0)],
    "timeout": p.Timeout,
    "no_isolation": p.NoIsolation,
    "yes": Annotated[bool, option("--yes", "Do not ask: take the risks of a live run, and make the changes.")],
    "concurrency": Annotated[int, option("--concurrency", "Reads at once.", "N", min=1, show_default=True)],
    "suite_only": Annotated[bool, option("--suite-only", "Leave local traces out, as a fresh clone would.")],
    "release": p.ReleaseId,
}
REMOTE = word_set("headers header_env transport")
ANY_SERVER = word_set("config env_file store timeout no_isolation")
ANY_CHECK = ANY_SERVER | word_set(
    "strict only_used sandbox offline mode min_coverage exclude max_calls max_ms concurrency yes"
)
OF_A_REPLAY = word_set("url baseline baseline_ref no_baseline probe include all_calls suite_only release")


def takes(names: Collection[str]) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Gives a command those options of the table. It gets their values as one, in its parameter `options`."""

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        def with_options(**given: Any) -> int:
            shared = {name: given.pop(name) for name in names}
            return command(options=Options.of(shared), **given)

        own = [each for each in signature(command).parameters.values() if each.name != "options"]
        defaults = {name: None if default == () else default for name, default in vars(Options()).items()}
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
            for name, annotation in _TABLE.items()
            if name in names
        ]
        vars(with_options).update(__signature__=Signature([*own, *added]))
        with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
        return with_options

    return decorate
