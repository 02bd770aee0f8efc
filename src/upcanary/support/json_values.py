"""Small readers of JSON whose form is not known, since a peer may send anything."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from upcanary.support import codec

JsonObject = dict[str, Any]
JsonPath = tuple[str | int, ...]
_WITH_STRINGS = (str, dict, list)


def member(parent: Any, key: str) -> JsonObject:
    """The object under `key`, or an empty one."""
    value = parent.get(key) if type(parent) is dict else None
    return value if type(value) is dict else {}


def objects(value: Any) -> list[JsonObject]:
    """The objects in a list; none for any other value."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


def _add_strings(values: Iterable[Any], found: list[str]) -> None:
    for value in values:
        if isinstance(value, dict):
            for key in sorted(value):
                found.append(key)
                if isinstance(item := value[key], _WITH_STRINGS):
                    _add_strings((item,), found)
        elif isinstance(value, str):
            found.append(value)
        elif isinstance(value, list):
            _add_strings(value, found)


def strings(value: Any) -> list[str]:
    """Every string that a model could be shown, keys included."""
    found: list[str] = []
    _add_strings((value,), found)
    return found


def differs(old: Any, new: Any) -> bool:
    """Whether two values are different JSON. Unlike `!=`, this tells 1 from true."""
    return codec.dumps(old, sort=True) != codec.dumps(new, sort=True)


def digest(value: Any) -> str:
    return sha256(codec.dumps(value, sort=True)).hexdigest()
