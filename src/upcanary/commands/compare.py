"""`compare`: the verdict on two releases, with or without recordings."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

from upcanary.check.definition import Check, OldNamed, in_its_mode, make_check, target_in_mode
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.commands.selecting import expanded, selection_of
from upcanary.install.command_line import CommandLine
from upcanary.install.sides import default_name, typed_side
from upcanary.install.specs import find_spec
from upcanary.lock.approved_entries import is_refused
from upcanary.model.releases import Source
from upcanary.model.reports import Remark, Summary
from upcanary.model.servers import Target
from upcanary.servers.selection import Server, configured_server, typed_server
from upcanary.support.errors import UsageError
from upcanary.support.words import listed


def compare(
    old: str, new: str, arguments: Sequence[str], name: str | None, options: Options, onlooker: Onlooker
) -> Summary:
    check = compare_check(old, new, arguments, name, options, onlooker)
    report, configured = run_check(check), check.settings.configured
    if configured and not (name or report.is_unverifiable or report.name in configured):
        remark = Remark(f"To use the settings of {listed(sorted(configured), 3)} in config.toml, add --name.")
        report = replace(report, remarks=(*report.remarks, remark))
    return Summary((report,))


def compare_check(
    old: str, new: str, arguments: Sequence[str], name: str | None, options: Options, onlooker: Onlooker
) -> Check:
    """`old` and `new` are the sides as they were typed."""
    if options.only_used and not name:
        raise UsageError("--only-used needs the --name of a server with recordings.")
    url = next((side for side in (new, old) if _is_url(side)), None)
    selection = selection_of(replace(options, url=url), [name] if name else [])
    for side in (old, new):
        if re.fullmatch(r"[\w-]+", side) and not shutil.which(side) and configured_server(side, selection):
            raise UsageError(f"{side} is a server's name, and no release. To try its latest: upcanary bump {side}")
    texts = [expanded(side, selection.env) if _is_url(side) else side for side in (old, new)]
    was, now = _sides(*texts, arguments=arguments, base=selection.target or Target(env=selection.env))
    packages = {CommandLine(side.target).package for side in (was, now)}

    server = configured_server(name, selection) if name else None
    # No other code than the entry's own package gets its secrets.
    if server and packages == {_fetched_package(server)}:
        if not is_refused(server):
            setup = entry_setup(in_its_mode(server, options))
            was, now = _sides(*texts, arguments=arguments or setup.command, base=setup)
    else:
        namesake = server.entry if server else None
        server = replace(typed_server(name or default_name(now.target), selection), namesake=namesake)
    return make_check(
        server,
        options,
        onlooker,
        old=OldNamed(was),
        new=now,
        is_untried=any(packages),
        explores=True,
        recordings="optional" if name else "unused",
    )


def _is_url(side: str) -> bool:
    return side.lower().startswith(("http://", "https://"))


def _sides(old: str, new: str, *, arguments: Sequence[str], base: Target) -> tuple[Source, Source]:
    now = typed_side(new, arguments, base)
    return typed_side(old, arguments, replace(base, url=now.target.url)), now


def _fetched_package(server: Server) -> str | None:
    target = replace(server, makes_up_variables=True).target()
    return CommandLine(target).package if find_spec(target.command) else None


def entry_setup(server: Server) -> Target:
    """An entry's variables and folder, with its package's arguments as the command."""
    target = target_in_mode(server)
    spec = find_spec(target.command)
    return replace(target, command=spec.arguments if spec else (), url="")
