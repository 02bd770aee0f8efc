"""Keeps finished reports in the user's cache, so that a daily run checks only what is new."""

import json
from contextlib import suppress
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from upcanary.judge.rules import RULES
from upcanary.model.reports import BrokenDependency, Coverage, Finding, Remark, Report, Rule, ToolCoverage, Unreached
from upcanary.support import files
from upcanary.support.json_values import JsonObject

_PARTS: dict[str, Any] = {
    part.__name__: part for part in (Report, Finding, BrokenDependency, Remark, Coverage, ToolCoverage, Unreached)
}


def _plain(part: Any) -> JsonObject:
    if isinstance(part, Rule):
        return {"class": "Rule", "id": part.id}
    return {"class": type(part).__name__} | {field.name: getattr(part, field.name) for field in fields(part)}


def _rebuilt(plain: JsonObject) -> Any:
    if (name := plain.pop("class")) == "Rule":
        return RULES[plain["id"]]
    return _PARTS[name](**{key: tuple(value) if type(value) is list else value for key, value in plain.items()})


def _seal(path: Path, body: bytes) -> bytes:
    return sha256(path.name.encode() + body).hexdigest().encode()


def read_verdict(path: Path) -> Report | None:
    """None also for a file that is damaged, or that was kept under another name."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        seal, _, body = path.read_bytes().partition(b"\n")
        if seal == _seal(path, body):
            report: Report = json.loads(body, object_hook=_rebuilt)
            return report
    return None


def keep_verdict(path: Path, report: Report) -> None:
    body = json.dumps(replace(report, run=None), default=_plain).encode()
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        files.replace(path, _seal(path, body) + b"\n" + body, 0o600, durable=False)
