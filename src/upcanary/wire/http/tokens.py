"""Access tokens through the SDK, whose store lets one process at a time spend a refresh token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import httpx2
from mcp.client import oauth

from upcanary.model.servers import Target
from upcanary.support import files
from upcanary.support.errors import UsageError
from upcanary.wire.http import failures
from upcanary.wire.http.client import new_client, parse_url
from upcanary.wire.http.credentials import ClientCredentials, login_folder, server_key

CLIENT_FILE = "client.json"

_NOT_THEIR_SERVER = ("issuer_not_listed", "resource_mismatch", "insecure_server_url")
_CHECK_CLIENT = "Check UPCANARY_CLIENT_ID, UPCANARY_CLIENT_SECRET, UPCANARY_ISSUER and UPCANARY_SCOPES."

# What the SDK logs it also raises or recovers from, and its lines hold whole URLs.
logging.getLogger("mcp.client.oauth").addHandler(logging.NullHandler())


def user_auth(
    target: Target, settings: oauth.ServerSettings, store: oauth.OAuthStore, document: str | None = None
) -> oauth.UserAuth:
    """Has no authorization handler, so it never opens a browser. `document` is the URL of the client's metadata."""
    url = server_key(target.url)
    clients = partial(new_client, target.env)
    app = oauth.OAuthApp(
        "upcanary",
        store=store,
        server_settings={url: settings},
        http_client_factory=clients,
        client_metadata_url=document,
    )
    return app.auth(url, user_id="local")


def login_store(target: Target) -> oauth.FileOAuthStore:
    return oauth.FileOAuthStore(login_folder(target.url), encryption_key=None)


def stored_login(target: Target) -> oauth.UserAuth:
    # The SDK does not store the secret of a client that was registered by hand, yet needs it to refresh.
    path = login_folder(target.url) / CLIENT_FILE
    try:
        client = oauth.RegisteredClient.model_validate_json(files.read_text(path)) if path.exists() else None
    except ValueError:
        raise UsageError(f"{path} is damaged. Delete it and run `upcanary login` again.") from None
    return user_auth(target, oauth.ServerSettings(client=client), login_store(target))


def explain(error: oauth.OAuthError) -> str:
    """The SDK's first sentence; the later ones are advice to programmers."""
    return str(error).partition(". ")[0].rstrip(".")


class Tokens:
    """The access token for one server: from client credentials if it takes their issuer's, else from a login."""

    def __init__(self, target: Target, credentials: ClientCredentials | None) -> None:
        self._url = parse_url(target.url)
        self._login = stored_login(target) if login_folder(target.url).exists() else None
        self._grant = _grant(target, credentials) if credentials else None
        self._grant_unused = ""

    async def current(self) -> str | None:
        if grant := self._grant:
            with self._reporting(_CHECK_CLIENT):
                try:
                    return await grant.get_access_token()
                except oauth.OAuthError as error:
                    if error.reason not in _NOT_THEIR_SERVER:
                        raise
                    self._grant, self._grant_unused = None, explain(error)
        with self._reporting(failures.LOG_IN):
            return await self._login.get_access_token() if self._login else None

    async def after(self, response: httpx2.Response, rejected: str | None) -> str | None:
        """Another token to try, if the response refuses the one that was sent."""
        auth = self._grant or self._login
        if auth and (challenge := oauth.Challenge.from_response(response, auth.server_url)):
            with self._reporting(_CHECK_CLIENT if self._grant else failures.LOG_IN, challenge.insufficient_scope):
                return await auth.get_access_token(rejected_token=rejected, challenge=challenge)
        if self._grant_unused and response.status_code == 401:
            said = f"{failures.origin(self._url)} answered HTTP 401, and the client credentials are not for it"
            raise failures.undelivered("unauthorized", f"{said}: {self._grant_unused}. {_CHECK_CLIENT}")
        return None

    @contextmanager
    def _reporting(self, step: str, needs_scopes: bool = False) -> Iterator[None]:
        try:
            yield
        except oauth.OAuthError as error:
            if isinstance(error.__cause__, httpx2.ConnectError):
                raise failures.of_exception(error.__cause__, error.__cause__.request.url) from None
            said = f"No access token for {failures.origin(self._url)}: {explain(error)}."
            if isinstance(error, oauth.OAuthUnavailableError):
                raise failures.undelivered("unavailable", f"{said} Try again later.", error.retry_after) from None
            raise failures.undelivered("forbidden" if needs_scopes else "unauthorized", f"{said} {step}") from None


def _grant(target: Target, credentials: ClientCredentials) -> oauth.UserAuth:
    # Unlike the SDK's ClientCredentialsAuth, this sets no `issuer`, so the server has to list the client's itself.
    try:
        client = oauth.RegisteredClient(
            issuer=credentials.issuer, client_id=credentials.client_id, client_secret=credentials.secret
        )
        settings = oauth.ServerSettings(client=client, grant=oauth.client_credentials, scopes=credentials.scopes)
    except (ValueError, oauth.OAuthError):
        raise UsageError(f"The client credentials are malformed. {_CHECK_CLIENT}") from None
    return user_auth(target, settings, oauth.InMemoryOAuthStore())
