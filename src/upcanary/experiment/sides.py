"""Runs the sides of one experiment, one after another, and keeps what their launchers have to say."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from upcanary.launch.isolation import IsolatedLauncher
from upcanary.launch.launcher import Launch
from upcanary.model.calls import Planned
from upcanary.model.observations import Observation
from upcanary.model.servers import Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe


@dataclass
class Sides:
    launch: Launch
    procedure: Procedure
    portable: Callable[[bytes], bytes]
    remarks: dict[str, None] = field(default_factory=dict)  # an ordered set

    def observe(self, target: Target, calls: Sequence[Planned], **changes: Any) -> Observation:
        with self.launch(target) as launcher:
            seen = observe(launcher, calls, replace(self.procedure, **changes))
        if isinstance(launcher, IsolatedLauncher):
            seen.rewritten = [self.portable(os.fsencode(path)).decode(errors="replace") for path in launcher.rewritten]
            if launcher.why_no_view:
                self.remarks[f"Not all of your data was protected. {launcher.why_no_view}"] = None
            for path, backup in launcher.rotated:
                self.remarks[f"The server renewed the token in {path}, so that change was kept. Backup: {backup}"] = (
                    None
                )
        return seen
