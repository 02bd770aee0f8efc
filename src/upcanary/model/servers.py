"""A server: how it is reached, how a client opens it, and what it says about itself."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from upcanary.support import codec
from upcanary.support.json_values import JsonObject

# The key that names an item, for each kind of listing.
NAME_KEYS = {"tools": "name", "prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}
# Resources come and go with the data, so they are neither approved nor part of what identifies a release.
APPROVED_KINDS = ("tools", "prompts", "resourceTemplates")
# Stands in a suite for the resources that no call reads, so that a listing that fails is still known to have had some.
OTHER_RESOURCES = "…"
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
    install_scripts: tuple[str, ...] = ()  # a command that is run where the server will, before its first start

    @property
    def environment(self) -> dict[str, str]:
        return {**(os.environ if self.shell is None else self.shell), **self.env}

    def at_url(self, url: str) -> "Target":
        """The headers may hold a credential, so they go along only to the same origin."""
        is_elsewhere = self.url and url.lower().split("/")[:3] != self.url.lower().split("/")[:3]
        return replace(self, command=(), url=url, headers={} if is_elsewhere else self.headers)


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

    def without_extensions(self) -> "Opening":
        return replace(self, capabilities={key: each for key, each in self.capabilities.items() if key != "extensions"})


@dataclass(frozen=True)
class Origin:
    """What is known of the code behind a command, beyond the command's own words."""

    package: str = ""  # the installed package that it starts
    version: str = ""
    date_limit: str = ""  # of its launcher, on the dependencies

    def may_be(self, other: "Origin") -> bool:
        return not (self.version and other.version) or (self.package, self.version) == (other.package, other.version)


@dataclass(frozen=True)
class Withheld:
    """The hashes that a suite has in place of what may be private. Teammates may each add their own."""

    hash_text: Callable[[str], str] = field(compare=False)  # both are the same in every checkout
    hash_command: Callable[[str], str] = field(compare=False)
    commands: frozenset[str] = frozenset()
    instructions: frozenset[str] = frozenset()
    instruction_signals: frozenset[str] = frozenset()  # labels of poisoning signals
    names: frozenset[str] = frozenset()  # of the definitions that a [redact] pattern kept out
    listing_signals: frozenset[str] = frozenset()  # of those, and of the resources
    patterns: str = ""  # of the [redact] patterns at the time
    is_outdated: bool = False  # they have changed since, so the same text may now hash otherwise

    def hash_name(self, name: str) -> str:
        """Too short to find the name by trying all that a pattern allows."""
        return self.hash_text(name)[:4]


def bare_resource(resource: JsonObject) -> JsonObject:
    """A resource without the words that describe it, which are data."""
    return {key: resource[key] for key in ("uri", "mimeType") if key in resource}


@dataclass(frozen=True)
class Contract:
    """What a server says about itself. What was never seen is unknown: None, or a kind that is not in `listings`."""

    server: JsonObject = field(default_factory=dict)
    instructions: str | None = None
    listings: dict[str, list[JsonObject]] = field(default_factory=dict)
    withheld: Withheld | None = None  # if it is from a suite

    def named(self, kind: str) -> dict[str, JsonObject]:
        return {str(item.get(NAME_KEYS[kind])): item for item in self.listings.get(kind, ())}

    def comparable(self, live: "Contract") -> "Contract":
        """`live` without what this contract would not have kept of it."""
        if not (withheld := self.withheld):
            return live

        def kept(kind: str, items: list[JsonObject]) -> list[JsonObject]:
            known = self.named(kind)
            if kind == "resources" and kind in self.listings:
                return [bare_resource(item) for item in items if str(item.get("uri")) in known]
            named = ((str(item.get(NAME_KEYS[kind])), item) for item in items)
            return [item for name, item in named if name in known or withheld.hash_name(name) not in withheld.names]

        return replace(live, listings={kind: kept(kind, items) for kind, items in live.listings.items()})


# What a config's entry says beside its command or URL, without secrets: {"env LOG_LEVEL": "info", "header x-key": ""}.
Setup = dict[str, str]
# By address: {"definition": its item in the listing, "files": {address: {"digest": …, "text": …}}}.
Skills = dict[str, JsonObject]
Apps = dict[str, list[str]]  # by address, the hosts and the device permissions that each asks for


@dataclass(frozen=True)
class PackageDigest:
    """What a registry says of the bytes of one release."""

    release: str  # such as "npm:shop@1.2.3"
    files: dict[str, tuple[str, ...]]  # the hashes of each, such as "sha512-…"


@dataclass(frozen=True)
class Approval:
    """One server's entry in the lock."""

    target: str
    opening: Opening
    contract: Contract
    prompt_texts: dict[str, JsonObject] = field(default_factory=dict)  # of the prompts that always answer the same
    prompt_signals: dict[str, list[str]] = field(default_factory=dict)  # of the others that need no arguments
    setup: Setup | None = None  # None in a lock of version 0.1
    plain: "Approval | None" = None  # for a client without extensions, if `opening` has some
    package: PackageDigest | None = None
    skills: Skills = field(default_factory=dict)
    apps: Apps = field(default_factory=dict)

    @property
    def views(self) -> tuple["Approval", ...]:
        return (self, self.plain) if self.plain else (self,)

    @property
    def content(self) -> tuple[object, ...]:
        """What the server showed, in whatever order."""
        listings = [self.contract.named(kind) for kind in APPROVED_KINDS]
        return (
            *listings,
            self.contract.instructions or "",
            self.prompt_texts,
            self.prompt_signals,
            self.skills,
            self.apps,
        )


def identity(server: JsonObject) -> JsonObject:
    """The part of a server's own account of itself that tells releases apart."""
    return {key: server[key] for key in ("name", "version") if key in server}


@dataclass(frozen=True)
class Snapshot:
    """What a live server shows of all that the lock keeps."""

    opening: Opening
    contract: Contract
    prompts: dict[str, list[JsonObject]]  # two answers of each prompt that needs no arguments
    plain: "Snapshot | None" = None  # for a client without extensions, if `opening` has some
    skills: Skills = field(default_factory=dict)
    apps: Apps = field(default_factory=dict)

    @property
    def views(self) -> tuple["Snapshot", ...]:
        return (self, self.plain) if self.plain else (self,)
