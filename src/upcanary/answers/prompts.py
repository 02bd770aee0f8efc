"""What a prompt says."""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.classify import poison
from upcanary.support.json_values import JsonObject, digest


def content_of(result: Any) -> JsonObject:
    """A `prompts/get` result without the keys that only the protocol needs."""
    given = result if isinstance(result, dict) else {}
    return {key: given[key] for key in ("description", "messages") if given.get(key) is not None}


def _said(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name in sorted(value):
            yield from _said(value[name], name)
    elif isinstance(value, list):
        for item in value:
            yield from _said(item)
    elif isinstance(value, str) and key not in ("role", "type", "mimeType", "data", "blob"):
        yield value


def text_of(result: Any) -> str:
    return "\n".join(_said(content_of(result)))


def wording_of(result: Any) -> str:
    """Tells two texts apart, unless they differ only as clocks and counters do."""
    return digest(re.sub(r"\d+", "0", text_of(result)))[:16]


def label_of(signal: poison.Signal) -> str:
    return f"{signal.kind}: {digest(signal.evidence)[:16]}"


def signal_labels(result: Any) -> list[str]:
    """What is kept of a prompt whose text is not. The evidence is hashed, since it may be data."""
    return sorted(map(label_of, poison.signals(text_of(result))))
