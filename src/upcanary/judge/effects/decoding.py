"""Undoes the encodings in which a value can travel."""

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


def _readable(data: bytes, inflate: bool) -> str:
    """The text that these bytes hold, or else an empty one."""
    if inflate and data.startswith((b"\x1f\x8b", b"\x78\x9c", b"\x78\xda", b"\x78\x01")):
        try:
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, _MOST_INFLATED * len(data))
        except zlib.error:
            return ""
    text = text_of(data)
    return "" if _CONTROL.search(text, 0, 200) else text


def from_base64(text: str, *, inflate: bool = False) -> str:
    """The text that this is the base64 of, in either alphabet. Empty if there is none."""
    plain = text.translate(_URL_SAFE)
    try:
        return _readable(b64decode(plain + "=" * (-len(plain) % 4), validate=True), inflate)
    except ValueError:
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


def _embedded(text: str, inflate: bool) -> Iterator[str]:
    for run in _BASE64.findall(text):
        if whole := from_base64(run, inflate=inflate):
            yield whole
        elif len(run) < 4096:  # it may be one part of a path or a name
            parts = run.replace("_", "/").replace("-", "/").split("/")
            yield from (from_base64(part) for part in parts if 15 < len(part) < len(run))
    for run in _HEX.findall(text):
        yield _readable(bytes.fromhex(run[: len(run) // 2 * 2]), inflate)


def readings(text: str) -> list[str]:
    """The text without its escapes, and then whatever it holds as base64 or hex, layer by layer."""
    found = []
    for layer in range(_DEPTH):
        plain = _unescaped(_unescaped(text))
        found.append(plain)
        if not (text := "\n".join(filter(None, _embedded(plain, inflate=layer == 0)))):
            break
    return found
