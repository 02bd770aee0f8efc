"""Goes through a parsed value without recursion."""

from collections.abc import Iterator
from gc import get_referents
from typing import Any


def levels(value: Any) -> Iterator[list[Any]]:
    """The objects and lists of a parsed value, one depth at a time."""
    children = [value]
    while level := [child for child in children if type(child) is dict or type(child) is list]:
        yield level
        children = get_referents(*level)  # their items, without a loop in Python
