"""Finds the JSON inside a piece of text, for shapes, pruning and redaction alike."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from upcanary.support import codec, limits
from upcanary.support.errors import LimitExceeded

# A heading such as "Found 3 orders:" or a code fence may stand before the JSON.
_START = re.compile(r"[^{\[]{0,200}[{\[]")


@dataclass(slots=True)
class JsonText:
    before: str
    documents: list[Any]  # several for JSON Lines
    after: str

    def rebuilt(self, documents: list[Any]) -> str:
        return self.before + "\n".join(codec.dumps(document).decode() for document in documents) + self.after


def _documents(body: bytes) -> list[Any] | None:
    try:
        try:
            return [codec.loads(body)]
        except ValueError:
            return [codec.loads(line) for line in body.splitlines() if line] if body.startswith(b"{") else None
    except (ValueError, LimitExceeded):
        return None


def _found_in(text: str) -> JsonText | None:
    start = _START.match(text)
    if not start:
        return JsonText("", [None], "") if text == "null" else None
    before, body = text[: start.end() - 1], text[start.end() - 1 :].rstrip()
    after = "\n```" if body.endswith("```") else ""
    body = body.removesuffix("```").rstrip()
    if not body.endswith(("}", "]")):
        return None
    before = before if before.strip(" \t\r\n\ufeff") else ""
    documents = _documents(body.encode("utf-8", "backslashreplace"))
    if documents is None or (before and "{" not in body and body != "[]"):  # "see note [1]" is prose
        return None
    return JsonText(before, documents, after)


# Many rules look into an answer and its reference in turn.
_found_in_long = lru_cache(maxsize=2)(_found_in)
forget_long_texts = _found_in_long.cache_clear


def find_json(text: str) -> JsonText | None:
    """The JSON that makes up the text, or that ends it after a short heading. It is only to be read."""
    return _found_in_long(text) if len(text) > limits.STORED_RESPONSE_BYTES else _found_in(text)
