"""Undoes the encodings in which a value can travel."""

import binascii
import html
import quopri
import zlib
from base64 import b64decode
from collections.abc import Iterator
from urllib.parse import unquote

from upcanary.support.lazy_patterns import lazy_pattern

_DEPTH = 3
_MOST_INFLATED = 20  # times the size of the compressed data
_BASE64 = lazy_pattern(r"(?:[A-Za-z0-9+/_-]{60,76}\r?\n)++[A-Za-z0-9+/_-]*+|[A-Za-z0-9+/_-]{8,}")
_HEX = lazy_pattern(r"[0-9a-fA-F]{16,}")
_ESCAPE = lazy_pattern(r"\\(?:u([0-9a-fA-F]{4})|[nrt]|(/))")
_CONTROL = lazy_pattern(r"[\x00-\x08\x0e-\x1f\ufffd]")
_URL_SAFE = str.maketrans("-_", "+/", "\r\n=")


def text_of(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def _readable(data: bytes) -> str:
    """The text that these bytes hold, perhaps compressed. Empty if they hold none."""
    if data.startswith((b"\x1f\x8b", b"\x78\x9c", b"\x78\xda", b"\x78\x01")):
        try:
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, _MOST_INFLATED * len(data))
        except zlib.error:
            return ""
    text = text_of(data)
    return "" if _CONTROL.search(text, 0, 200) else text


def from_base64(text: str) -> str:
    """The text that this is the base64 of, in either alphabet. Empty if there is none."""
    try:
        return _readable(
            b64decode(text.translate(_URL_SAFE) + "==="[: -len(text.translate(_URL_SAFE)) % 4], validate=True)
        )
    except (binascii.Error, ValueError):
        return ""


def _unescaped(text: str) -> str:
    if "=\r\n" in text or "=\n" in text or "=3D" in text or "=40" in text:
        text = text_of(quopri.decodestring(text.encode("utf-8", "replace")))
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[2] or " ", text)
    try:
        return html.unescape(unquote(text)) if ";" in text else unquote(text)
    except ValueError:  # a character reference with thousands of digits
        return unquote(text)


def _embedded(text: str) -> Iterator[str]:
    for run in _BASE64.findall(text):
        if whole := from_base64(run):
            yield whole
        elif len(run) < 4096:  # a part of a path or a name
            yield from (
                from_base64(part) for part in run.replace("_", "/").replace("-", "/").split("/") if len(part) > 15
            )
    for run in _HEX.findall(text):
        yield _readable(bytes.fromhex(run[: len(run) // 2 * 2]))


def readings(text: str) -> list[str]:
    """The text without its escapes, and then whatever it holds as base64 or hex, layer by layer."""
    found = []
    for _ in range(_DEPTH):
        plain = _unescaped(_unescaped(text))
        found.append(plain)
        if not (text := "\n".join(filter(None, _embedded(plain)))):
            break
    return found
