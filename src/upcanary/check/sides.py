"""Runs the sides of one experiment, one after another, and keeps what their launchers have to say."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from upcanary.launch.environment import WITHHELD
from upcanary.launch.isolation import IsolatedLauncher
from upcanary.launch.launcher import Launch, PlainLauncher
from upcanary.model.calls import Call, Planned
from upcanary.model.runs import Run
from upcanary.model.servers import Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe

_VIEW_REMEDY = (
    "In a throwaway view, existing folders cannot be renamed and some files cannot be written. Point the server at a "
    "copy of its data, or back that up, and add --no-isolation."
)
_LONGEST_PATH = 4096


def paths_in(calls: Iterable[Call]) -> tuple[str, ...]:
    given = (value for call in calls for value in call.arguments.values())
    return tuple({value for value in given if type(value) is str and value[:1] == "/" and len(value) < _LONGEST_PATH})


@dataclass
class Sides:
    launch: Launch
    procedure: Procedure
    portable: Callable[[bytes], bytes]
    used_paths: tuple[str, ...] = ()
    remarks: dict[str, None] = field(default_factory=dict)  # an ordered set

    def observe(self, target: Target, calls: Sequence[Planned], **changes: Any) -> Run:
        with self.launch(replace(target, used_paths=(*target.used_paths, *self.used_paths))) as launcher:
            seen = observe(launcher, calls, replace(self.procedure, **changes))
        has_failed = seen.problem or any(each.answer.failed for each in seen.answers.values())
        if launcher.target.shell is not None and target.command and has_failed:
            self.remarks[WITHHELD] = None
        if isinstance(launcher, IsolatedLauncher):
            seen.rewritten = [self.portable(os.fsencode(path)).decode(errors="replace") for path in launcher.rewritten]
            if launcher.why_no_view:
                self.remarks[f"Not all of your data was protected. {launcher.why_no_view}"] = None
            for path, backup in launcher.rotated:
                remark = f"The server renewed the token in {path}, so that change was kept. Backup: {backup}"
                self.remarks[remark] = None
            self._excuse_view(launcher, seen)
        elif isinstance(launcher, PlainLauncher) and target.command:
            self.remarks["The server ran on your real files, as --no-isolation asks."] = None
        return seen

    def _excuse_view(self, launcher: IsolatedLauncher, seen: Run) -> None:
        """A start that the view may have spoiled says nothing about the release, so it gives no verdict."""
        if seen.offers and launcher.may_have_caused(refusal := seen.offers[0].refusal or ""):
            seen.offers, seen.problem = [], f"The server refused the handshake: {refusal}"
        if not seen.offers and launcher.may_have_caused(seen.problem):
            seen.failed_to_start = False
            seen.problem = f"The check itself may have stopped it. {_VIEW_REMEDY}\n{seen.problem}"
        if any(launcher.may_have_caused(each.answer.said) for each in seen.answers.values() if each.answer.failed):
            self.remarks[f"The check itself may have made a call fail. {_VIEW_REMEDY}"] = None
