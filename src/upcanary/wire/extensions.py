"""What the two official extensions put in a server's answers: the files of skills, and what an app may reach."""

import binascii
from base64 import b64decode
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from upcanary.model.servers import Contract
from upcanary.support.json_values import JsonObject, member, objects


def app_addresses(contract: Contract) -> list[str]:
    """An app that a tool names need not be listed."""
    metas = (member(tool, "_meta") for tool in contract.named("tools").values())
    linked = (member(meta, "ui").get("resourceUri") or meta.get("ui/resourceUri") for meta in metas)
    return sorted(
        {uri for uri in (*linked, *contract.named("resources")) if isinstance(uri, str) and uri[:5] == "ui://"}
    )


def grants_of(*holders: JsonObject) -> list[str]:
    """The hosts and device permissions that resources, or the contents of one, ask a client for."""
    return sorted({grant for holder in holders for grant in _grants(member(member(holder, "_meta"), "ui"))})


def _grants(ui: JsonObject) -> Iterator[str]:
    for use, hosts in member(ui, "csp").items():
        yield from (f"{host} in {use}" for host in (hosts if isinstance(hosts, list) else [hosts]) if host)
    permissions = ui.get("permissions")
    yield from (f"the permission {name}" for name in (permissions if isinstance(permissions, dict | list) else ()))


def files_of_skill(skill: JsonObject) -> list[str]:
    """Their addresses, that of its SKILL.md first."""
    return list(dict.fromkeys(str(each.get("uri")) for each in (skill, *objects(skill.get("resources")))))


def digest_of_file(contents: Any) -> str:
    """Of what a read gave, since the digest in a listing is only the server's word."""
    hashed = sha256()
    for content in objects(contents):
        hashed.update(str(content.get("text", "")).encode(errors="surrogatepass"))
        blob = str(content.get("blob", "")).encode(errors="replace")
        try:
            hashed.update(b64decode(blob))
        except binascii.Error:
            hashed.update(blob)
    return f"sha256:{hashed.hexdigest()}"
