"""The drift that the proxies saw, for `status`."""

from contextlib import suppress
from pathlib import Path

from upcanary.model.servers import Approval
from upcanary.schemas.hashes import contract_digest
from upcanary.store.event_logs import append_event, read_events
from upcanary.support.json_values import digest

SEEN_IN_USE = "A proxy saw drift in live use ({}). A server can change after some calls; `upcanary replay` shows that."


def _log(folder: Path) -> Path:
    return folder / "drift.ndjson"


def _approval_id(approval: Approval) -> str:
    listings = {kind: contract_digest(kind, items) for kind, items in approval.contract.listings.items()}
    plain = [_approval_id(approval.plain)] if approval.plain else []
    return digest([listings, approval.contract.instructions, approval.prompt_texts, *plain])[:16]


def drift_from(folder: Path, approval: Approval) -> list[str]:
    """Events no longer count once something else has been approved."""
    current = _approval_id(approval)
    return sorted({str(event.get("drift")) for event in read_events(_log(folder)) if event.get("approval") == current})


def note_drift(folder: Path, approval: Approval, drift: str) -> None:
    with suppress(OSError):  # stderr has it too, and a proxy must not fail on this
        if drift not in drift_from(folder, approval):
            append_event(_log(folder), {"approval": _approval_id(approval), "drift": drift})
