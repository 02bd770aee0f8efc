"""The settings that say how a server is checked, and how much of it must be."""

import re
from typing import Any, Literal

from upcanary.store.settings_reader import SettingsReader

Mode = Literal["live", "offline", "contract", "skip"]
MODES: tuple[Mode, ...] = ("live", "offline", "contract", "skip")
A_SHARE = "must be a percentage or a fraction, such as 80, 80% or 0.8."


def share_in(text: str) -> float | None:
    """As a fraction, or None if it is no share. A bare 1 is all of it."""
    if not (match := re.fullmatch(r"(\d{1,3}(?:\.\d*)?|\.\d+) ?(%?)", text.strip())):
        return None
    number = float(match[1])
    share = number / 100 if match[2] or number > 1 else number
    return share if share <= 1 else None


def min_coverage_from(reader: SettingsReader, value: Any, where: str) -> float | None:
    if value is None:
        return None
    if (share := share_in(str(value))) is None:
        raise reader.mistake(where, f"min_coverage {A_SHARE}")
    return share
