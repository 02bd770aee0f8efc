"""Logging in and out. Tokens are kept per server in the user's data directory, never in a project's store."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from upcanary import __version__
from upcanary.model.servers import Target
from upcanary.support import codec, files
from upcanary.support.errors import Incomplete, UsageError
from upcanary.wire import framing, protocol
from upcanary.wire.http.credentials import login_folder
from upcanary.wire.http.peer import HttpPeer

_PROBE_SECONDS = 20


def login(
    target: Target,
    *,
    client_id: str | None = None,
    client_secret: str | None = None,
    client_metadata_url: str | None = None,
    scopes: Sequence[str] | None = None,
    port: int | None = None,
    open_browser: bool = True,
) -> None:
    """Runs the authorization code flow. A failure leaves an earlier login as it was."""
    from mcp.client import oauth

    from upcanary.wire.http import tokens

    if client_secret and not client_id:
        raise UsageError("A client secret needs its client id.")
    if client_id and client_metadata_url:
        raise UsageError("--client-id and --client-metadata-url exclude each other.")
    try:
        redirect_uri = f"http://127.0.0.1:{port or 0}/{{issuer_hash}}/callback"
        settings = oauth.ServerSettings(scopes=" ".join(scopes).split() if scopes else None, redirect_uri=redirect_uri)
        if not 0 <= (port or 0) < 65536:
            raise ValueError("a port is a number from 0 to 65535")
        tokens.user_auth(target, settings, oauth.InMemoryOAuthStore(), client_metadata_url)  # checks the URL
    except ValueError as error:
        raise UsageError(f"Cannot log in: {error}.") from None

    async def show(url: str) -> None:
        print(f"Open this URL to log in: {url}", file=sys.stderr, flush=True)

    async def authorize() -> oauth.RegisteredClient | None:
        client = None
        if client_id:
            discovery = await tokens.user_auth(target, settings, oauth.InMemoryOAuthStore()).discover()
            issuer = discovery.authorization_server.issuer
            callback = redirect_uri.replace("{issuer_hash}", oauth.issuer_hash(issuer))
            print(f"Logging in at {issuer}, which must allow the redirect URI {callback}", file=sys.stderr)
            client = oauth.RegisteredClient(issuer=issuer, client_id=client_id, client_secret=client_secret)
        store = tokens.login_store(target)
        auth = tokens.user_auth(target, replace(settings, client=client), store, client_metadata_url)
        await oauth.authorize_in_browser(auth, open_url=None if open_browser else show)
        return client

    folder = login_folder(target.url)
    first = not folder.exists()
    try:
        client = anyio.run(authorize)
    except BaseException as error:
        if first:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, oauth.PreRegistrationRequiredError):
            raise UsageError(
                f"{error.issuer} does not register clients on its own. Register one there with the redirect URI "
                f"{error.redirect_uri}, then log in with --client-id and that URI's --port. If it takes client ID "
                "metadata documents and sends `iss` (RFC 9207), --client-metadata-url does too."
            ) from None
        if isinstance(error, oauth.OAuthError):
            raise Incomplete(f"Cannot log in: {tokens.explain(error)}.") from None
        raise
    if client:
        files.replace(folder / tokens.CLIENT_FILE, client.model_dump_json().encode(), 0o600)
    else:
        (folder / tokens.CLIENT_FILE).unlink(missing_ok=True)


def logout(url: str) -> bool:
    """Revokes the tokens if their issuer can be asked to, and deletes them. False if there was no login."""
    folder = login_folder(url)
    if not folder.exists():
        return False
    from mcp.client.oauth import OAuthError

    from upcanary.wire.http import tokens

    with suppress(OAuthError, UsageError):
        anyio.run(tokens.stored_login(Target(url=url)).delete_tokens)
    shutil.rmtree(folder)
    return True


def logged_in(target: Target) -> bool:
    """Whether the server accepts a handshake, with our credentials or without any. Incomplete if it does not say."""
    client = {"name": "upcanary", "version": __version__}
    params = {"protocolVersion": protocol.LEGACY_REVISION, "capabilities": {}, "clientInfo": client}
    peer = HttpPeer(target)
    peer.write(codec.dumps(protocol.request(0, "initialize", params)))
    peer.close_input()
    peer.wait(_PROBE_SECONDS)
    peer.stop()
    answers = [
        message for line in iter(peer.read, b"") for message in framing.messages(line) if "method" not in message
    ]
    if not answers:
        raise Incomplete(f"The server did not answer within {_PROBE_SECONDS} s.")
    failure = protocol.delivery_failure(answers[0])
    if failure and failure["cause"] != "unauthorized":
        raise Incomplete(answers[0]["error"]["message"])
    return not failure
