"""`compare`: the verdict on two releases, with or without recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from upcanary.check.baselines import one_of
from upcanary.check.options import ReplayOptions
from upcanary.check.rehearsal import Rehearsal
from upcanary.check.verify import Job, rehearse_server, verify_server
from upcanary.install.installed import installed_package
from upcanary.install.sides import default_name, sides_of
from upcanary.install.specs import find_spec, normal_name
from upcanary.model.reports import Summary
from upcanary.model.servers import Target
from upcanary.servers.selection import Selection, configured_setup, select
from upcanary.store.settings import read_settings
from upcanary.support.words import listed

_Result = TypeVar("_Result")


def _package_of(target: Target) -> str:
    if spec := find_spec(target.command):
        return normal_name(spec.ecosystem, spec.package)
    return package.name if (package := installed_package(target)) else ""


@dataclass(frozen=True)
class Comparison:
    """Two sides as they were typed. `selection.target` has what is given for a URL, such as its headers."""

    old: str
    new: str
    arguments: Sequence[str]
    selection: Selection
    options: ReplayOptions

    def _sides(self, base: Target, arguments: Sequence[str]) -> tuple[list[Target | str], Target]:
        *_, new = sides_of(self.new, arguments, base, is_old=False)
        assert isinstance(new, Target)
        return list(sides_of(self.old, arguments, replace(base, url=new.url), is_old=True)), new

    def _run(self, job: Job[_Result]) -> _Result:
        selection, name = self.selection, self.selection.name
        base = selection.target or Target(env=selection.env)
        olds, new = self._sides(base, self.arguments)
        setup, spec = configured_setup(selection)
        packages = {_package_of(each) for each in (*olds, new) if isinstance(each, Target)}
        if spec and packages == {normal_name(spec.ecosystem, spec.package)}:  # no other code gets its secrets
            olds, new = self._sides(setup, self.arguments or setup.command)
        shell = selection.shell if any(packages) else None
        [server], _ = select(replace(selection, names=[name or default_name(new)], target=new, shell=shell))
        options = replace(self.options, probes=True, recordings="optional" if name else "unused")
        return job(server, options, None, one_of(olds))

    def verdicts(self) -> Summary:
        report = self._run(verify_server).report
        if not (self.selection.name or report.is_unverifiable):
            configured = read_settings(self.selection.store, report.name).configured
            if configured and report.name not in configured:
                remark = f"To use the settings of {listed(sorted(configured), 3)} in config.toml, add --name."
                report = replace(report, remarks=(*report.remarks, remark))
        return Summary((report,))

    def rehearsals(self) -> list[Rehearsal]:
        return [self._run(rehearse_server)]
