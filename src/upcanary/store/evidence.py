"""The private file with the evidence of a server's last check. It names the report that it belongs to."""

import os
from hashlib import sha256
from pathlib import Path

from upcanary.model.evidence import Evidence, Exhibit, ShownCall, Side, Start
from upcanary.store import layout
from upcanary.store.settings import read_patterns
from upcanary.support import codec, files
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject


def _seal(store: Path, report: bytes) -> str:
    """Evidence may hold what a [redact] pattern that was added since is to hide."""
    return sha256(report + codec.dumps([each.pattern for each in read_patterns(store)])).hexdigest()


def write_last_check(store: Path, name: str, report: bytes, evidence: Evidence) -> None:
    """The old evidence goes first, so that a failure cannot leave it beside a newer report."""
    layout.make_private(layout.traces_folder(store, name))
    (path := layout.evidence_file(store, name)).unlink(missing_ok=True)
    files.replace(layout.last_report_file(store, name), report, 0o600, durable=False)
    files.replace(layout.check_folder_file(store, name), os.fsencode(Path.cwd()), 0o600, durable=False)
    document = {"format": layout.FORMAT, "report": _seal(store, report), "evidence": evidence}
    files.replace(path, codec.dumps(document), 0o600, durable=False)


def _exhibit(stored: JsonObject) -> Exhibit:
    call = stored["call"] and ShownCall(**stored["call"])
    parts: JsonObject = {"old": Side(**stored["old"]), "new": Side(**stored["new"]), "call": call}
    return Exhibit(**stored | parts)


def read_evidence(store: Path, name: str, report: bytes) -> Evidence | None:
    """None if there is none for this very report."""
    try:
        document = codec.loads(layout.evidence_file(store, name).read_bytes(), nesting_checked=False)
        if (document["format"], document["report"]) != (layout.FORMAT, _seal(store, report)):
            return None
        stored = document["evidence"]
        exhibits = {subject: list(map(_exhibit, own)) for subject, own in stored["exhibits"].items()}
        return Evidence(exhibits, Start(**stored["start"]), stored["is_partial"], stored.get("is_kept", False))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, LimitExceeded):
        return None
