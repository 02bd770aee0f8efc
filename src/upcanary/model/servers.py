"""A server: how it is reached, how a client opens it, and what it says about itself."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from upcanary.support import codec
from upcanary.support.json_values import JsonObject

# The key that names an item, for each kind of listing.
NAME_KEYS = {"tools": "name", "prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}
# Resources come and go with the data, so they are neither approved nor part of what identifies a release.
APPROVED_KINDS = ("tools", "prompts", "resourceTemplates")
NOUNS = {"tools": "tool", "prompts": "prompt", "resources": "resource", "resourceTemplates": "resource template"}


@dataclass(frozen=True)
class Target:
    """A server to talk to: a command or a URL. Placeholders are already expanded, so this may hold secrets."""

    command: tuple[str, ...] = ()
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    transport: Literal["auto", "sse"] = "auto"
    env: Mapping[str, str] = field(default_factory=dict)  # on top of the shell's
    shell: Mapping[str, str] | None = None  # those of the shell's variables that it gets, if not all
    cwd: str | None = None
    config: str = ""  # the client config that it came from
    used_paths: tuple[str, ...] = ()  # the absolute paths in the calls that it is about to get

    @property
    def environment(self) -> dict[str, str]:
        return {**(os.environ if self.shell is None else self.shell), **self.env}


@dataclass(frozen=True)
class Opening:
    """How a client opens a connection. Tool lists depend on all of it."""

    revision: str
    client: JsonObject
    capabilities: JsonObject
    roots: list[JsonObject] = field(default_factory=list)
    agreed: str = ""  # the revision that the server answered with, if it was another

    @property
    def key(self) -> bytes:
        """What makes two openings alike. A client that has only updated itself opens in the same way."""
        return codec.dumps([self.revision, self.client.get("name"), self.capabilities, self.roots], sort=True)

    @property
    def audience(self) -> bytes:
        """What a server may choose its tools by."""
        return codec.dumps([self.client.get("name"), self.capabilities], sort=True)


@dataclass(frozen=True)
class Origin:
    """What is known of the code behind a command, beyond the command's own words."""

    package: str = ""  # the installed package that it starts
    version: str = ""
    date_limit: str = ""  # of its launcher, on the dependencies

    def may_be(self, other: "Origin") -> bool:
        return not (self.version and other.version) or (self.package, self.version) == (other.package, other.version)


@dataclass(frozen=True)
class Contract:
    """What a server says about itself. What was never seen is unknown: None, or a kind that is not in `listings`."""

    server: JsonObject = field(default_factory=dict)
    instructions: str | None = None
    listings: dict[str, list[JsonObject]] = field(default_factory=dict)

    def named(self, kind: str) -> dict[str, JsonObject]:
        return {str(item.get(NAME_KEYS[kind])): item for item in self.listings.get(kind, ())}


@dataclass(frozen=True)
class Approval:
    """One server's entry in the lock."""

    target: str
    opening: Opening
    contract: Contract
    prompt_texts: dict[str, JsonObject] = field(default_factory=dict)  # of the prompts that always answer the same
    prompt_signals: dict[str, list[str]] = field(default_factory=dict)  # of the others that need no arguments


def identity(server: JsonObject) -> JsonObject:
    """The part of a server's own account of itself that tells releases apart."""
    return {key: server[key] for key in ("name", "version") if key in server}


@dataclass(frozen=True)
class Snapshot:
    """What a live server shows of all that the lock keeps."""

    opening: Opening
    contract: Contract
    prompts: dict[str, list[JsonObject]]  # two answers of each prompt that needs no arguments
