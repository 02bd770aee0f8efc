"""Loaded by a Python server while the stub learns. Logs how it uses the stub's answers: see __init__.py.

It runs in the server's interpreter, which may be older than ours, and upcanary never imports it.
"""

from __future__ import annotations

import builtins
import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

_FOLDER = os.path.dirname(__file__)
_ITEM = "[]"
_MARK = r"[\[{]\r\t\r([ \t]+)\n"
_TYPES = {dict: "object", list: "list", int: "number", float: "number", str: "text"}
_decode, _isinstance = json.JSONDecoder.decode, isinstance


class Place:
    def __init__(self, number: int, path: tuple[str, ...], noted: set[Any]) -> None:
        self.number, self.path, self.noted = number, path, noted

    def below(self, step: str) -> Place:
        return Place(self.number, (*self.path, step), self.noted)

    def note(self, use: str = "") -> None:
        if (self.path, use) not in self.noted:
            self.noted.add((self.path, use))
            with suppress(OSError), open(os.path.join(_FOLDER, "reads"), "a") as log:
                log.write(json.dumps([self.number, self.path, use]) + "\n")

    def note_key(self, key: Any, default: Any = None) -> None:
        if _isinstance(key, str):
            self.below(str(key)).note(_TYPES.get(type(default), "").replace("text", ""))
        elif _isinstance(key, int):
            self.note("list")

    def __deepcopy__(self, memo: Any) -> Place:
        return self


class Object(dict):  # type: ignore[type-arg]
    _place = Place(0, (), set())

    def get(self, key: Any, default: Any = None) -> Any:
        self._place.note_key(key, default)
        return super().get(key, default)

    def __getitem__(self, key: Any) -> Any:
        self._place.note_key(0 if _isinstance(key, slice) else key)
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        self._place.note_key(key)
        return super().__contains__(key)

    def __iter__(self) -> Any:
        self._place.note("list?")
        return super().__iter__()


class Text(str):
    """A field starts as a text. What the code then asks of it tells what it should have been."""

    _place = Place(0, (), set())

    def __getattr__(self, name: str) -> Any:
        if name == "get":  # so that one try shows all the keys
            return _watched({}, self._place).get
        if not name.startswith("_") and (hasattr(dict, name) or hasattr(list, name)):
            self._place.note("object" if hasattr(dict, name) else "list")
        raise AttributeError(f"'str' object has no attribute {name!r}")

    def __getitem__(self, key: Any) -> Any:
        self._place.note_key(key)
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._place.note("object")
        raise TypeError("'str' object does not support item assignment")

    def __contains__(self, key: Any) -> bool:
        self._place.note("object?")
        return super().__contains__(key)

    def __iter__(self) -> Any:
        self._place.note("list")
        return super().__iter__()


def _watched(value: Any, place: Place) -> Any:
    if type(value) is list:
        return [_watched(item, place.below(_ITEM)) for item in value]
    if type(value) is dict:
        value = Object((key, _watched(item, place.below(key))) for key, item in value.items())
    elif type(value) is str:
        value = Text(value)
    else:
        return value
    value._place = place
    return value


def _noting_isinstance(value: Any, types: Any) -> bool:
    if type(value) is Text or type(value) is Object:
        tested = types if type(types) is tuple else getattr(types, "__args__", (types,))
        for name in (name for kind, name in _TYPES.items() if kind in tested):
            value._place.note(name + "?")
    return _isinstance(value, types)


def _note_fields(annotation: Any, value: Any, depth: int = 0) -> None:
    """Pydantic reads in compiled code, where the optional fields that it looks for would not be seen."""
    if type(value) is list:
        for item in value[:1]:
            _note_fields(annotation, item, depth + 1)
    elif type(value) is Object and depth < 20:
        for inner in getattr(annotation, "__args__", ()):
            _note_fields(inner, value, depth + 1)
        for name, field in getattr(annotation, "model_fields", {}).items():
            _note_fields(field.annotation, value.get(field.alias or name), depth + 1)


def _watch_pydantic() -> None:
    model = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    if model is None or not hasattr(model, "model_validate") or model.model_validate.__module__ == __name__:
        return
    validate = model.model_validate.__func__

    def noting_validate(cls: Any, /, obj: Any, **options: Any) -> Any:
        _note_fields(cls, obj)
        return validate(cls, obj, **options)

    model.model_validate = classmethod(noting_validate)


def _noting_decode(self: json.JSONDecoder, text: str, *rest: Any) -> Any:
    value = _decode(self, text, *rest)
    mark = re.match(_MARK, text)
    if not mark:
        return value
    builtins.isinstance = _noting_isinstance  # only now, since it slows the start
    _watch_pydantic()
    place = Place(int(mark[1].replace(" ", "0").replace("\t", "1"), 2), (), set())
    place.note()
    return _watched(value, place)


def _install() -> None:
    json.JSONDecoder.decode = _noting_decode  # type: ignore[method-assign,assignment]
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    own = sys.modules.pop(__name__)
    with suppress(ImportError):  # the server's environment may have one of its own
        __import__(__name__)
    sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    _install()
