"""A throwaway certificate authority. Its key stays in this process's memory."""

import re
import ssl
from contextlib import suppress

import trustme

# Debian's own bundle, so that most programs find it even if they are started without the variables.
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_VARIABLES = """
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO DENO_CERT AWS_CA_BUNDLE
    HTTPLIB2_CA_CERTS GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
"""
_MOST_CONTEXTS = 64
# An extension of type 0 with one entry of type 0. Each of the three lengths is checked against the next.
_SERVER_NAME = rb"(?s)(?=\0\0\0(.)\0(.)\0\0(.)([\w.-]{1,250}))"


def server_name(hello: bytes) -> str:
    """The name that a TLS client asks for. The callback of `ssl` would print a traceback for a malformed one."""
    for extension, entries, length, name in re.findall(_SERVER_NAME, hello):
        if ord(extension) == ord(entries) + 2 == ord(length) + 5:
            return str(name[: ord(length)].decode().lower())
    return ""


class Authority:
    def __init__(self) -> None:
        self._issuer = trustme.CA()
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._issuer.cert_pem.bytes()
        self.files = {_BUNDLE: self.certificate}
        self.variables = dict.fromkeys(_VARIABLES.split(), _BUNDLE)

    def context_for(self, name: str) -> ssl.SSLContext:
        if name not in self._contexts:
            if len(self._contexts) >= _MOST_CONTEXTS:
                self._contexts.clear()
            context = self._contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            context.num_tickets = 0  # writing one to a client that has left would lose its request
            with suppress(ValueError):  # no certificate can bear this name, so the handshake fails
                self._issuer.issue_cert(name).configure_cert(context)
        return self._contexts[name]
