"""The headers in which revision 2026-07-28 mirrors a request's body."""

from typing import Any

from upcanary.support import codec
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.wire import protocol
from upcanary.wire.http.client import REVISION_HEADER


def standard_headers(message: JsonObject, revision: str) -> dict[str, str]:
    method = str(message.get("method"))
    headers = {REVISION_HEADER: revision, "mcp-method": method}
    key = "taskId" if method.startswith("tasks/") else protocol.CALL_METHODS.get(method)
    if key and type(name := member(message, "params").get(key)) is str:
        headers["mcp-name"] = name
    return {header: _encoded(value) for header, value in headers.items()}


def _encoded(value: str) -> str:
    if value.isascii() and value.isprintable() and value == value.strip() and not value.startswith("=?"):
        return value
    from mcp.shared.inbound import encode_header_value

    return encode_header_value(value)


class ParameterHeaders:
    """The `Mcp-Param-*` headers that the listed tools ask for."""

    def __init__(self) -> None:
        self._annotations: dict[str, dict[tuple[str, ...], str]] = {}

    def learn(self, listing: JsonObject) -> None:
        for tool in objects(listing.get("tools")):
            self._annotations[str(tool.get("name"))] = _annotations(tool.get("inputSchema"))

    def knows(self, params: JsonObject) -> bool:
        return str(params.get("name")) in self._annotations

    def of(self, params: JsonObject) -> dict[str, str]:
        if not (annotations := self._annotations.get(str(params.get("name")))):
            return {}
        from mcp.shared.inbound import mcp_param_headers

        return mcp_param_headers(annotations, member(params, "arguments"))


def _annotations(schema: Any) -> dict[tuple[str, ...], str]:
    if b'"x-mcp-header"' not in codec.dumps(schema):
        return {}
    from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map

    return {} if find_invalid_x_mcp_header(schema) else x_mcp_header_map(schema)
