"""Small readers of JSON whose form is not known, since a peer may send anything."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from upcanary.support import codec

JsonObject = dict[str, Any]
JsonPath = tuple[str | int, ...]


def member(parent: Any, key: str) -> JsonObject:
    """The object under `key`, or an empty one."""
    value = parent.get(key) if type(parent) is dict else None
    return value if type(value) is dict else {}


def objects(value: Any) -> list[JsonObject]:
    """The objects in a list; none for any other value."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


def strings(value: Any) -> Iterator[str]:
    """Every string that a model could be shown, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        for key in sorted(value):
            yield key
            yield from strings(value[key])


def differs(old: Any, new: Any) -> bool:
    """Whether two values are different JSON. Unlike `!=`, this tells 1 from true."""
    return codec.dumps(old, sort=True) != codec.dumps(new, sort=True)


def digest(value: Any) -> str:
    return sha256(codec.dumps(value, sort=True)).hexdigest()
