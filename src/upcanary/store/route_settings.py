"""The `[[servers.NAME.stub]]` tables of `config.toml`: what the sandbox's stub answers in place of `200 {}`."""

import re
from typing import Any

from upcanary.model.effects import Route
from upcanary.store.settings_reader import SettingsReader

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "query", "*")
_URL = r"(?i)(?:(https?|\*)://)?((?:[\w*.-]+|\[[\da-f:.]+\])(?::[\d*]+)?)(/\S*)?"
_OWN_PORTS = {"http": ":80", "https": ":443"}


def routes_from(reader: SettingsReader, value: Any, where: str) -> tuple[Route, ...]:
    """`where` names the tables, as in `[[servers.mail.stub]]`."""
    entries = reader.typed(value, f"stub, written as {where},", list)
    return tuple(_route(reader, entry, f"{where} number {number}") for number, entry in enumerate(entries, 1))


def _route(reader: SettingsReader, value: Any, where: str) -> Route:
    entry = reader.table(value, where, ("url", "method", "status", "body"))
    method = reader.typed(entry.get("method", "*"), f"method of {where}", str)
    status = entry.get("status", 200)
    if not isinstance(status, int) or not 200 <= status <= 599:
        raise reader.mistake(where, "the status must be a number from 200 to 599.")
    return Route(
        reader.choice(method, where, _METHODS, "method").upper(),
        _url(reader, reader.typed(entry.get("url", ""), f"url of {where}", str).strip(), where),
        status,
        _body(reader, entry.get("body", {}), where),
    )


def _url(reader: SettingsReader, url: str, where: str) -> str:
    if not url:
        raise reader.mistake(where, "the url is missing.")
    if "?" in url or "#" in url:
        raise reader.mistake(where, "a url is matched without its query, so leave that out.")
    if not (parts := re.fullmatch(_URL, url)):
        raise reader.mistake(where, 'the url must be a host and a path, as in "api.example.com/v1/items/*".')
    scheme, host, path = parts.groups("")
    host = host.lower().removesuffix(_OWN_PORTS.get(scheme.lower(), ""))
    return host + (path or ("" if host.endswith("*") else "/"))


def _body(reader: SettingsReader, body: Any, where: str) -> bytes:
    if isinstance(body, str):
        return body.encode()
    if not isinstance(body, dict | list):
        raise reader.mistake(where, "the body must be a table, a list or a string.")
    return reader.as_json(body, where)
