"""The shop behind OAuth, with its own authorization server: `oauth_server.py`.

Every user consents at once. A refresh token works once, and its reuse revokes everything, as at strict issuers.
`GET /log` lists the token requests, and `POST /expire` voids the access tokens.
"""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

import anyio
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.responses import JSONResponse, RedirectResponse

if __package__:
    from servers.sdk_server import serve, shop
else:
    from sdk_server import serve, shop

CLIENT_ID, CLIENT_SECRET = "ci", "ci-secret"
CLIENT_DOCUMENT = "https://client.example/upcanary.json"  # known, so never fetched


class Issuer:
    def __init__(self, origin):
        self.origin = origin
        self.secrets = {CLIENT_ID: CLIENT_SECRET, CLIENT_DOCUMENT: None}
        self.codes, self.access, self.refresh = {}, {}, {}
        self.log = []

    async def verify_token(self, token):
        if token in self.access:
            return AccessToken(token=token, client_id="shopper", scopes=["read"], resource=self.access[token])
        return None

    async def metadata(self, request):
        paths = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
        return JSONResponse(
            {
                "issuer": self.origin,
                **{f"{name}_endpoint": f"{self.origin}/{path}" for name, path in paths.items()},
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
                "code_challenge_methods_supported": ["S256"],
                "client_id_metadata_document_supported": True,
                "authorization_response_iss_parameter_supported": True,
            }
        )

    async def register(self, request):
        client_id = secrets.token_hex(8)
        self.secrets[client_id] = None
        return JSONResponse({**await request.json(), "client_id": client_id, "token_endpoint_auth_method": "none"}, 201)

    async def authorize(self, request):
        query, code = request.query_params, secrets.token_hex(8)
        self.codes[code] = query["code_challenge"]
        answer = urlencode({"code": code, "state": query["state"], "iss": self.origin})
        return RedirectResponse(f"{query['redirect_uri']}?{answer}", 302)

    async def token(self, request):
        form = await request.form()
        self.log.append(form["grant_type"])
        if self.secrets.get(form.get("client_id"), "unknown") != form.get("client_secret"):
            return JSONResponse({"error": "invalid_client"}, 401)
        if not await self.is_granted(form):
            return JSONResponse({"error": "invalid_grant"}, 400)
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = form["resource"]
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}
        return JSONResponse(tokens)

    async def is_granted(self, form):
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            return self.codes.pop(form["code"], None) == base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if form["grant_type"] == "refresh_token":
            if not self.refresh.pop(form["refresh_token"], None):
                self.access.clear()
                self.refresh.clear()
                return False
            await anyio.sleep(0.3)  # gives a rival process its chance
            return True
        return form["client_id"] == CLIENT_ID

    async def revoke(self, request):
        self.log.append("revoke")
        self.refresh.pop((await request.form())["token"], None)
        return JSONResponse({})

    async def expire(self, request):
        self.access.clear()
        if "refresh" in request.query_params:
            self.refresh.clear()
        return JSONResponse({})

    async def read_log(self, request):
        log, self.log = self.log, []
        return JSONResponse(log)


def app_at(origin):
    issuer = Issuer(origin)
    settings = AuthSettings(
        issuer_url=origin, resource_server_url=f"{origin}/mcp", required_scopes=["read"], validate_token_resource=True
    )
    server = shop(auth=settings, token_verifier=issuer)
    for method, path, handler in [
        ("GET", "/.well-known/oauth-authorization-server", issuer.metadata),
        ("POST", "/register", issuer.register),
        ("GET", "/authorize", issuer.authorize),
        ("POST", "/token", issuer.token),
        ("POST", "/revoke", issuer.revoke),
        ("POST", "/expire", issuer.expire),
        ("GET", "/log", issuer.read_log),
    ]:
        server.custom_route(path, [method])(handler)
    return server.streamable_http_app()


if __name__ == "__main__":
    serve(app_at)
