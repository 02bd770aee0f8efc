"""The names and small conventions of the protocol, in both eras."""

from collections.abc import Iterator
from typing import Any

from upcanary.model.servers import Opening
from upcanary.support.json_values import JsonObject, member

MODERN_REVISION = "2026-07-28"
LEGACY_REVISION = "2025-11-25"
FIRST_REVISION = "2024-10-07"  # a draft of 2024-11-05 that the first servers still name

META_REVISION = "io.modelcontextprotocol/protocolVersion"
META_CLIENT = "io.modelcontextprotocol/clientInfo"
META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META_SERVER = "io.modelcontextprotocol/serverInfo"

SKILLS = "io.modelcontextprotocol/skills"
# The extensions by which servers choose their tools, as a client that has them declares them.
KNOWN_EXTENSIONS: JsonObject = {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}, SKILLS: {}}

HANDSHAKES = ("initialize", "server/discover")
ELICITATION = "elicitation/create"
LIST_METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
LISTED_KINDS = {method: kind for kind, method in LIST_METHODS.items()}
# The parameter that names a call's subject.
CALL_METHODS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_REVISION = -32022
AUTHORISATION_REQUIRED = -32042  # the user has to visit a URL first

_UNDELIVERED = "upcanary/undelivered"


def is_modern(revision: str) -> bool:
    return revision >= MODERN_REVISION


def typed_id(value: Any) -> Any:
    """An id as a dictionary key. 7 and "7" stay apart, and a malformed id matches only its like."""
    return value if type(value) in (int, str, float) else (repr(value),)


def envelope(opening: Opening) -> JsonObject:
    """The `_meta` that every request carries in the modern era."""
    identity = {META_CLIENT: opening.client} if opening.client else {}
    return {META_REVISION: opening.revision, META_CAPABILITIES: opening.capabilities, **identity}


def opening_of(params: JsonObject) -> Opening | None:
    """The opening that a request of the modern era carries."""
    meta = member(params, "_meta")
    if type(meta.get(META_REVISION)) is not str:
        return None
    return Opening(meta[META_REVISION], member(meta, META_CLIENT), member(meta, META_CAPABILITIES))


def server_of(result: JsonObject) -> JsonObject:
    return member(result, "serverInfo") or member(member(result, "_meta"), META_SERVER)


def offered_kinds(result: JsonObject) -> list[str]:
    """The listings that a handshake's result promises."""
    capabilities = member(result, "capabilities")
    return [kind for kind, method in LIST_METHODS.items() if capabilities.get(method.partition("/")[0]) is not None]


def list_method(kind: str) -> str:
    """Also of an extension's listing."""
    return LIST_METHODS.get(kind, f"{kind}/list")


def asks_a_person(result: JsonObject) -> bool:
    """Whether an interim result asks for more than the roots."""
    asked = member(result, "inputRequests")
    return any(member(asked, key).get("method") != "roots/list" for key in asked)


def task_of(result: JsonObject) -> JsonObject:
    """The task that a call's result stands for, in either era; empty for a real result."""
    if result.get("resultType") == "task":
        return result
    return member(result, "task") if "task" in result and "content" not in result else {}


def task_ending(task: JsonObject) -> JsonObject | None:
    """The answer that a task of the modern era ended with, if it has."""
    if task.get("status") == "completed" and "result" in task:
        return {"result": task["result"]}
    return {"error": task["error"]} if task.get("status") == "failed" and "error" in task else None


def request(request_id: Any, method: str, params: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def error(request_id: Any, code: int, message: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def undelivered(request_id: Any, cause: str, message: str, retry_after: float | None = None) -> JsonObject:
    """The answer that a transport gives in the server's place. `message` has the cause and the next step.

    `cause` is one of: unauthorized, forbidden, rate-limited, unavailable, tls, unreachable, interrupted, not-mcp,
    too-large.
    """
    answer = error(request_id, INTERNAL_ERROR, message)
    answer["error"]["data"] = {_UNDELIVERED: {"cause": cause, "retry_after": retry_after}}
    return answer


def delivery_failure(response: JsonObject) -> JsonObject:
    """The `cause` and `retry_after` of an answer made by `undelivered`; empty for a server's own answer."""
    return member(member(member(response, "error"), "data"), _UNDELIVERED)


def needs_authorisation(response: JsonObject) -> bool:
    return member(response, "error").get("code") == AUTHORISATION_REQUIRED


def texts(result: Any) -> Iterator[str]:
    """The text blocks of a result."""
    blocks = result.get("content") if type(result) is dict else None
    for block in blocks if type(blocks) is list else ():
        if type(block) is dict and type(text := block.get("text")) is str:
            yield text
