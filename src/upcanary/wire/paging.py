"""Puts the pages of a listing together."""

from typing import Any

from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, objects
from upcanary.wire import protocol


class Pages:
    """One listing, page by page."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.items: list[JsonObject] = []
        self.count = 0
        self.cursor: Any = None  # of the page to ask for next; None once there is none

    def add(self, result: JsonObject) -> bool:
        """Returns whether the result is a page. Raises LimitExceeded if there are too many."""
        if type(result.get(self.kind)) is not list:
            return False
        self.items += objects(result[self.kind])
        self.count, self.cursor = self.count + 1, result.get("nextCursor") or None
        if self.cursor is not None and self.count >= limits.LISTING_PAGES:
            method = protocol.LIST_METHODS[self.kind]
            raise LimitExceeded(
                f"The server's {method} has more than {limits.LISTING_PAGES} pages, which is the limit."
            )
        return True
