"""The file that a CI service pins a report's findings to."""

import os
from contextlib import suppress
from pathlib import Path

from upcanary.model.reports import Report
from upcanary.store import layout
from upcanary.support.errors import UsageError
from upcanary.support.places import STORE_FOLDER


def file_of(report: Report) -> str:
    """The client config if it is in the checkout, else the lock or the suite. GitHub wants it relative to the root."""
    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    stored = layout.lock_file(Path(STORE_FOLDER))
    if report.command == "replay":
        with suppress(UsageError, UnicodeEncodeError):  # a config may hold a name that no suite can have
            stored = layout.suite_file(Path(STORE_FOLDER), report.name)
    choices = (Path(os.path.abspath(choice)) for choice in (report.config, stored) if choice)
    return next((path.relative_to(root) for path in choices if path.is_relative_to(root)), stored).as_posix()
