import datetime
import ipaddress
import json
import ssl
import time
from email.utils import formatdate

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from wire.http.http_kit import HELLO, META, Caller, cause, refusing_url, scripted

from upcanary.support import limits
from upcanary.support.errors import UsageError
from upcanary.wire import protocol

CREDENTIALS = {"Authorization": "Bearer hush", "X-Api-Key": "hush"}


def answer_to(script, method="ping", params=None):
    """The one answer, and what the server saw. No part of the URL but its origin may show in the answer."""
    with scripted(script) as server, Caller(server.url.replace("//", "//u:hush@") + "/hush?key=hush") as caller:
        answer = caller.ask(method, params)
        assert caller.rest() == []
    assert "hush" not in json.dumps(answer)
    return answer, server.seen


@pytest.mark.parametrize("body", [b"<html>hush", protocol.error(1, -32000, "No")])
@pytest.mark.parametrize(
    ("status", "expected"),
    [(401, "unauthorized"), (403, "forbidden"), (429, "rate-limited"), (413, "too-large")]
    + [(status, "unavailable") for status in (502, 503, 504)],
)
def test_statuses_are_told_apart_and_never_retried(status, expected, body):
    answer, seen = answer_to(lambda http: http.reply(status, body))
    assert (cause(answer), len(seen)) == (expected, 1)
    assert str(status) in answer["error"]["message"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), ("0.5", 0.5), ("soon", None), ("-1", None), ("9" * 400, None), ("Sun, 06 Nov 1994 08:49:37 GMT", 0)],
)
def test_retry_after(value, seconds):
    answer, _ = answer_to(lambda http: http.reply(429, headers={"retry-after": value}))
    assert protocol.delivery_failure(answer)["retry_after"] == seconds


def test_retry_after_as_a_date():
    date = formatdate(time.time() + 7200, usegmt=True)
    answer, _ = answer_to(lambda http: http.reply(429, headers={"retry-after": date}))
    assert 3600 < protocol.delivery_failure(answer)["retry_after"] <= 7200


@pytest.mark.parametrize(("status", "code"), [(400, protocol.INVALID_REQUEST), (500, protocol.INTERNAL_ERROR)])
def test_a_plain_error_is_the_servers_fault(status, code):
    answer, _ = answer_to(lambda http: http.reply(status, b"Oops"))
    assert (answer["error"]["code"], cause(answer)) == (code, None)


@pytest.mark.parametrize("status", [200, 400, 404, 500])
def test_an_error_without_an_id_gets_the_requests(status):
    error = {"jsonrpc": "2.0", "error": {"code": -32601, "message": "No", "data": [1]}}
    assert answer_to(lambda http: http.reply(status, error))[0] == {**error, "id": 1}


@pytest.mark.parametrize(("method", "params"), [("initialize", HELLO), ("server/discover", META)])
@pytest.mark.parametrize(("status", "body"), [(404, b"Not found"), (200, b"<html>"), (200, {"ok": 1}), (202, b"")])
def test_what_is_no_mcp_endpoint(status, body, method, params):
    assert cause(answer_to(lambda http: http.reply(status, body), method, params)[0]) == "not-mcp"


@pytest.mark.parametrize(
    "script",
    [
        lambda http: None,
        lambda http: http.stream('data: {"jsonrpc": "2.0", "id": 1, "res'),
        lambda http: http.reply(200, b"{", {"content-length": "50"}),
        lambda http: http.stream("id: 1\nretry: 1\ndata:\n\n") if http.command == "POST" else http.reply(404),
    ],
)
def test_a_request_whose_answer_is_cut_is_not_sent_again(script):
    answer, seen = answer_to(script)
    assert (cause(answer), [request.method for request in seen].count("POST")) == ("interrupted", 1)


@pytest.mark.parametrize("script", [lambda http: http.answer({"a": "b" * 999}), lambda http: http.stream("a" * 999)])
def test_an_answer_past_the_size_limit(monkeypatch, script):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 900)
    assert cause(answer_to(script)[0]) == "too-large"


def test_an_answer_past_the_nesting_limit():
    deep = b'{"jsonrpc":"2.0","id":1,"result":' + b"[" * 5000 + b"]" * 5000 + b"}"
    assert cause(answer_to(lambda http: http.reply(200, deep))[0]) == "too-large"


@pytest.mark.parametrize("transport", ["auto", "sse"])
def test_a_refused_connection(transport):
    with refusing_url() as url, Caller(url, transport=transport) as caller:
        answer = caller.ask("initialize", HELLO)
        assert cause(answer) == "unreachable"
        assert "refused" in answer["error"]["message"] == caller.peer.last_words()


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path = tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, str(path)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_a_private_certificate_is_refused_until_it_is_trusted(certificate, monkeypatch, variable):
    context, path = certificate
    with scripted(tls=context) as server:
        with Caller(server.url) as caller:
            assert cause(caller.ask("ping")) == "tls"
        with Caller(server.url, env={variable: path}) as caller:
            assert "result" in caller.ask("ping")
        monkeypatch.setenv(variable, path)
        with Caller(server.url) as caller:
            assert "result" in caller.ask("ping")


def test_a_redirect_never_drops_tls(certificate):
    context, path = certificate
    with (
        scripted() as plain,
        scripted(lambda http: http.reply(307, headers={"location": plain.url}), context) as server,
        Caller(server.url, env={"SSL_CERT_FILE": path}) as caller,
    ):
        assert cause(caller.ask("ping")) == "not-mcp"
    assert plain.seen == []


def test_the_proxy_variables_are_honoured(monkeypatch):
    with scripted() as proxy, refusing_url() as url:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        with Caller(url) as caller:
            assert "result" in caller.ask("ping")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with Caller(url) as caller:
            assert cause(caller.ask("ping")) == "unreachable"
    assert [seen.path for seen in proxy.seen] == [url]


@pytest.mark.parametrize("scheme", ["socks5", "socks", "socks4"])
def test_a_socks_proxy_is_never_skipped_and_spares_other_hosts(monkeypatch, scheme):
    with scripted() as server, refusing_url() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.replace("http", scheme, 1))
        with Caller(server.url) as caller:
            assert (cause(caller.ask("ping")), server.seen) == ("unreachable", [])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with Caller(server.url) as caller:
            assert "result" in caller.ask("ping")


@pytest.mark.parametrize("status", [301, 307, 308])
def test_credentials_follow_a_redirect_only_within_their_origin(status):
    def script(http):
        http.reply(status, headers={"location": "/mcp/" if http.path == "/mcp" else other.url, "set-cookie": "a=hush"})

    with scripted() as other, scripted(script) as server, Caller(server.url, headers=CREDENTIALS) as caller:
        assert "result" in caller.ask("server/discover", META)
    assert [seen.headers["x-api-key"] for seen in server.seen] == ["hush", "hush"]
    assert "hush" not in str(other.seen)
    assert other.seen[0].headers["mcp-method"] == "server/discover"


@pytest.mark.parametrize(("status", "requests"), [(302, 1), (303, 1), (307, 6)])
def test_redirects_that_lead_nowhere(status, requests):
    answer, seen = answer_to(lambda http: http.reply(status, headers={"location": "/login?key=hush"}))
    assert (cause(answer), len(seen)) == ("not-mcp", requests)


def test_a_legacy_endpoint_on_another_origin_is_refused():
    with (
        scripted() as other,
        scripted(lambda http: http.stream(f"event: endpoint\ndata: {other.url}\n\n")) as server,
        Caller(server.url, headers=CREDENTIALS, transport="sse") as caller,
    ):
        assert cause(caller.ask("initialize", HELLO)) == "not-mcp"
    assert other.seen == []


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("hush", {}),
        ("ftp://127.0.0.1/hush", {}),
        ("http://127.0.0.1:hush/", {}),
        ("http://127.0.0.1:99999/hush", {}),
        ("http://127.0.0.1/", {"A": "hush\r\nB: c"}),
        ("http://127.0.0.1/", {"Bearer hush": "a"}),
    ],
)
def test_a_bad_target_is_refused_without_quoting_it(url, headers):
    with pytest.raises(UsageError) as raised:
        Caller(url, headers=headers)
    assert "hush" not in str(raised.value)
