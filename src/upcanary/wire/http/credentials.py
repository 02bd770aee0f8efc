"""Which credentials a server may be given, decided without importing the SDK."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from upcanary.model.servers import Target
from upcanary.support import places
from upcanary.support.errors import UsageError
from upcanary.wire.http.client import parse_url

_REQUIRED = ("UPCANARY_CLIENT_ID", "UPCANARY_CLIENT_SECRET", "UPCANARY_ISSUER")


@dataclass(frozen=True)
class ClientCredentials:
    client_id: str
    secret: str = field(repr=False)
    issuer: str
    scopes: list[str]


def server_key(url: str) -> str:
    """One spelling for the URLs that mean the same server."""
    return str(parse_url(url).copy_with(fragment=None))


def login_folder(url: str) -> Path:
    """Each server has a folder of its own, whose absence says that there is no login."""
    return places.data_directory() / "oauth" / hashlib.sha256(server_key(url).encode()).hexdigest()[:32]


def client_credentials(target: Target) -> ClientCredentials | None:
    """The credentials in the environment, if they are meant for this server.

    One run may cover every server of a client config, so the shell's credentials reach those only by name.
    """
    env = {**os.environ, **target.env}
    if not env.get("UPCANARY_CLIENT_ID") or not env.get("UPCANARY_CLIENT_SECRET"):
        return None
    if meant_for := env.get("UPCANARY_SERVER_URL"):
        if server_key(meant_for) != server_key(target.url):
            return None
    elif target.config and "UPCANARY_CLIENT_SECRET" not in target.env:
        return None
    if not env.get("UPCANARY_ISSUER"):
        raise UsageError("Set UPCANARY_ISSUER to the URL of the authorization server that issued UPCANARY_CLIENT_ID.")
    client_id, secret, issuer = (env[name] for name in _REQUIRED)
    return ClientCredentials(client_id, secret, issuer, env.get("UPCANARY_SCOPES", "").split())
