"""Puts the pages of a listing together.

The protocol counts an empty `nextCursor` as a cursor. Many servers mean the end by it, and answer it with an error or
start over. So it is followed, but from there on only new items count, and a page without any ends the listing.
"""

from typing import Any

from upcanary.model.servers import NAME_KEYS
from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.wire import protocol


class Pages:
    """One listing, page by page."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.items: list[JsonObject] = []
        self.count = 0
        self.cursor: Any = None  # of the page to ask for next; None once there is none
        self._names: set[str] = set()
        self._may_have_ended = False

    def add(self, response: JsonObject) -> bool:
        """Returns whether the listing is still sound. Raises LimitExceeded if there are too many pages."""
        result = member(response, "result")
        if type(result.get(self.kind)) is not list:
            if self.cursor != "" or protocol.delivery_failure(response) or protocol.needs_authorisation(response):
                return False
            self.cursor = None
            return True
        page, cursor = objects(result[self.kind]), result.get("nextCursor")
        self.cursor = cursor if cursor or cursor == "" else None
        new = [item for item in page if not self._may_have_ended or self._name(item) not in self._names]
        if self._may_have_ended and not new and (page or not self.cursor):
            self.cursor = None
            return True
        if len(new) < len(page) and self.cursor == "":  # the same page, with an item that comes and goes
            self.cursor = None
        self.items += new
        self._names.update(map(self._name, new))
        self.count += 1
        self._may_have_ended |= self.cursor == ""
        if self.cursor is not None and self.count >= limits.LISTING_PAGES:
            method = protocol.list_method(self.kind)
            raise LimitExceeded(
                f"The server's {method} has more than {limits.LISTING_PAGES} pages, which is the limit."
            )
        return True

    def _name(self, item: JsonObject) -> str:
        return str(item.get(NAME_KEYS.get(self.kind, "uri")))
