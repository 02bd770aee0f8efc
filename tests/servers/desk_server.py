"""A server on the official SDK whose tools only note their calls: `desk_server.py stdio|http|json|stateless`."""

import sys
from typing import Annotated

from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel
from sdk_server import serve


class Reason(BaseModel):
    why: str


def ask_why() -> Elicit[Reason]:
    return Elicit("Why?", Reason)


def desk():
    server, noted = MCPServer("desk", version="1.0.0", log_level="CRITICAL"), []

    @server.tool()
    def list_noted() -> str:
        """Lists what the other tools were given."""
        return " ".join(noted)

    @server.tool()
    def delete_file(path: str, api_key: str = "") -> str:
        """Deletes a file."""
        noted.append(path)
        return "noted"

    @server.tool()
    def delete_account(reason: Annotated[ElicitationResult[Reason], Resolve(ask_why)]) -> str:
        """Deletes the account, and asks why."""
        return reason.data.why

    return server


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        desk().run()
    else:
        options = {"http": {}, "json": {"json_response": True}, "stateless": {"stateless_http": True}}[sys.argv[1]]
        serve(lambda _: desk().streamable_http_app(**options))
