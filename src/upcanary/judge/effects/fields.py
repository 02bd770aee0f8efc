"""Takes a request apart into named values, whatever the format of its body."""

from collections.abc import Iterator
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote

from upcanary.judge.effects.decoding import from_base64, text_of
from upcanary.model.effects import Request
from upcanary.support import codec
from upcanary.support.json_text import find_json
from upcanary.support.lazy_patterns import lazy_pattern

Part = Literal["path", "query", "header", "body"]
Keys = tuple[str, ...]
UPLOAD = "(file)"  # the last key of an uploaded file's content

_DEPTH = 4  # of formats inside formats
_MOST_KEYS = 12
# The MIME parser takes more than linear time over nested parts and long headers.
_MOST_MIME_PARTS = 100
_LONG_HEADER = lazy_pattern(r"(?im)^content-[a-z-]{1,30}:(?:.|\n[ \t]){2000}")
_LABELS = ("name", "key", "Name", "Key", "field", "path")
_FORM = lazy_pattern(r"[\w.%\[\]-]{1,200}=[^\s&]*+(?:&[\w.%\[\]-]{1,200}=[^\s&]*+)*+")
_MAIL = lazy_pattern(r"(?i)(?:[\w-]{1,60}:.*+\n(?:[ \t].*+\n)*+){0,30}?(?:to|from|subject|mime-version|content-type): ")
_XML = lazy_pattern(r"""<([\w:.-]{1,80})|\s([\w:.-]{1,80})=["']([^"'<]*+)["']|>(?:<!\[CDATA\[)?+([^<]++)""")
_GRAPHQL = lazy_pattern(r"\s*+(?:(?:query|mutation)\b[^{]{0,2000})?\{\s*+\w")
_GRAPHQL_VALUE = lazy_pattern(r'\b(\w{1,80}):\s?\[?"([^"]*+)"')


class Place(NamedTuple):
    """Where a value stands. The items of a list share one place."""

    part: Part
    keys: Keys = ()


Field = tuple[Place, str]
_Leaves = Iterator[tuple[Keys, str]]


def fields_of(request: Request) -> list[Field]:
    path, _, query = request.path.partition("?")
    content_type = dict(request.headers).get("content-type", "")
    parts: dict[Part, _Leaves] = {
        "query": _form(query, (), 0),
        "header": (((name,), value) for name, value in request.headers),
        "body": _body(request.body, content_type),
    }
    found = [(Place(part, keys), value) for part, leaves in parts.items() for keys, value in leaves]
    return [(Place("path"), unquote(path)), *found]


def _body(body: bytes, content_type: str) -> _Leaves:
    if content_type.lower().startswith("multipart/"):
        yield from _mime(f"Content-Type: {content_type}\r\n\r\n".encode("utf-8", "replace") + body, (), 0)
    elif "urlencoded" in content_type and not body.startswith(b"{"):
        yield from _form(text_of(body), (), 0)
    elif body:
        yield from _text(text_of(body), (), 0)


def _text(text: str, keys: Keys, depth: int) -> _Leaves:
    """The values in a text: those of the document that it is, or else the text itself."""
    if depth >= _DEPTH or len(text) < 7:
        yield keys, text
    elif text.lstrip().startswith(("{", "[")) and (found := find_json(text)):
        yield from _json(found.documents, keys, depth + 1)
    elif _MAIL.match(text) and "\n" in text:
        yield from _mime(text.encode("utf-8", "replace"), keys, depth + 1)
    elif not keys and text.lstrip().startswith("<"):
        yield from _xml(text)
    elif not keys and _FORM.fullmatch(text):
        yield from _form(text, keys, depth + 1)
    elif len(text) >= 24 and (decoded := from_base64(text)):
        yield from _text(decoded, keys, depth + 1)
    else:
        yield keys, text
        if _GRAPHQL.match(text):
            yield from (((*keys, key), value) for key, value in _GRAPHQL_VALUE.findall(text))


def _json(value: Any, keys: Keys, depth: int) -> _Leaves:
    if isinstance(value, dict):
        label = next((value[key] for key in _LABELS if isinstance(value.get(key), str)), "")
        for key, item in value.items():
            name = label if label and key.lower() == "value" else key  # as in {"name": "Bcc", "value": ...}
            yield from _json(item, (*keys[: _MOST_KEYS - 1], name), depth)
    elif isinstance(value, list):
        for item in value:
            yield from _json(item, keys, depth)
    elif isinstance(value, str):
        yield from _text(value, keys, depth)
    elif value is not None:
        yield keys, codec.dumps(value).decode()


def _keys_in(name: str) -> Keys:
    """The keys of a form's field, such as `to[0][email]`."""
    return tuple(key for key in name.replace("]", "").split("[")[:_MOST_KEYS] if key and not key.isdecimal())


def _form(text: str, keys: Keys, depth: int) -> _Leaves:
    for name, value in parse_qsl(text, keep_blank_values=True):
        yield from _text(value, (*keys, *_keys_in(name)), depth) if value else [(keys, name)]


def _xml(text: str) -> _Leaves:
    element = ""
    for tag, attribute, value, content in _XML.findall(text):
        element = tag.rpartition(":")[2] or element
        if attribute or content.strip():
            yield ((element, attribute), value) if attribute else ((element,), content.removesuffix("]]>"))


def _header_text(value: Any) -> str:
    try:
        pieces = decode_header(value) if len(str(value)) < 4096 else [(str(value), None)]
    except HeaderParseError:
        return str(value)
    return "".join(text_of(piece) if isinstance(piece, bytes) else piece for piece, _ in pieces)


def _mime(data: bytes, keys: Keys, depth: int) -> _Leaves:
    if data.lower().count(b"content-type") > _MOST_MIME_PARTS or _LONG_HEADER.search(text_of(data)):
        yield keys, text_of(data)
        return
    part: Message
    for part in message_from_bytes(data).walk():
        own = (*keys, *_keys_in(str(part.get_param("name", "", "content-disposition"))))
        for name, value in part.items():
            if not name.lower().startswith("content-"):
                yield (*own, name.lower()), _header_text(value)
        content = part.get_payload(decode=True)
        if filename := part.get_param("filename", "", "content-disposition"):
            yield (*own, "filename"), str(filename)
        if isinstance(content, bytes):
            text = text_of(content)
            yield from [((*own, UPLOAD), text)] if filename and not _MAIL.match(text) else _text(text, own, depth + 1)
