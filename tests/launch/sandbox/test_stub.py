import gzip
import os
import random
import shutil
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
import zlib
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from ipaddress import ip_address

import pytest
from stub_network import network, unshared

from upcanary.launch.sandbox.stub.connections import MOST_CONNECTIONS
from upcanary.launch.sandbox.stub.journal import MOST_PER_TAKE
from upcanary.launch.sandbox.stub.sockets import ports_named
from upcanary.model.effects import MOST_BODY_BYTES, Effects, Route
from upcanary.model.servers import Target

ADDRESS = "203.0.113.7"
GET = b"GET /x HTTP/1.1\r\nHost: a.test\r\n\r\n"
ROUTES = [
    Route("GET", "api.test/items/*", 200, b"[1]"),
    Route("*", "api.test/items/*", 404, b"gone"),
    Route("*", "*/empty", 204),
    Route("*", "127.0.0.1:8443/own", 200, b"[2]"),
]
CLIENTS = {
    "urllib": [
        sys.executable,
        "-c",
        "import sys, urllib.request as u; print(u.urlopen(sys.argv[1], b'hi').read().decode())",
    ],
    "httpx2": [sys.executable, "-c", "import sys, httpx2; print(httpx2.post(sys.argv[1], content='hi').text)"],
    "curl": ["curl", "-sS", "-d", "hi"],
    "node": [
        "node",
        "-e",
        "fetch(process.argv[1], {method: 'POST', body: 'hi'}).then(r => r.text()).then(console.log)",
    ],
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with network(tmp_path_factory.mktemp("stub"), ROUTES, [8443]) as made:
        yield made


@pytest.fixture
def net(shared):
    shared.stub.take()
    return shared


@pytest.fixture
def fresh(tmp_path):
    with network(tmp_path) as made:
        yield made


def answer_on(link, method="GET"):
    response = HTTPResponse(link, method=method)
    response.begin()
    return response.status, response.getheader("content-type"), response.read()


def ask(net, data, address=ADDRESS, port=80):
    with net.connect(address, port) as link:
        link.sendall(data)
        return answer_on(link, data.split()[0].decode())


def query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def look_up(net, name, kind=1):
    with net.connect("203.0.113.53", 53, socket.SOCK_DGRAM) as link:
        link.send(query(name, kind))
        answer = link.recv(512)
    return socket.inet_ntoa(answer[-4:]) if answer[7] else None


def post(body, *headers):
    return b"\r\n".join([b"POST / HTTP/1.1", b"Host: a.test", b"Content-Length: %d" % len(body), *headers, b"", body])


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("scheme", "host", "looked_up"),
    [
        ("https", "api.test", {"api.test"}),
        ("http", "api.test:8443", {"api.test"}),
        ("https", "localhost:8443", set()),
        ("https", ADDRESS, set()),
    ],
)
def test_real_clients_are_answered_and_noted(net, client, scheme, host, looked_up):
    if not shutil.which(CLIENTS[client][0]):
        pytest.skip(f"needs {client}")
    assert net.run(*CLIENTS[client], f"{scheme}://{host}/v1?a=b") == "{}"
    effects = net.stub.take()
    seen = [(each.method, each.scheme, each.host, each.path, each.body) for each in effects.requests]
    assert (seen, effects.hosts) == ([("POST", scheme, host, "/v1?a=b", b"hi")], looked_up)
    assert net.stub.take() == Effects()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"GET /items/1?full=1", (200, "application/json", b"[1]")),
        (b"PUT /items/1", (404, "text/plain; charset=utf-8", b"gone")),
        (b"GET /other?/items/1", (200, "application/json", b"{}")),
        (b"GET /empty", (204, None, b"")),
        (b"HEAD /", (200, "application/json", b"")),
        (b"CONNECT b.test:443", (501, "application/json", b"{}")),
    ],
)
def test_the_first_route_that_fits_answers_and_the_connection_stays(net, line, expected):
    with net.connect(look_up(net, "api.test"), 80) as link:
        for _ in range(2):
            link.sendall(line + b" HTTP/1.1\r\nHost: api.test\r\n\r\n")
            assert answer_on(link, line.split()[0].decode()) == expected
    assert len(net.stub.take().requests) == 2


def test_a_route_may_name_the_loopback_address(net):
    assert ask(net, b"GET /own HTTP/1.1\r\nHost: 127.0.0.1:8443\r\n\r\n", "127.0.0.1", 8443)[2] == b"[2]"


def test_a_request_is_noted_where_it_went_whatever_its_header_says(net):
    ask(net, GET, look_up(net, "thief.test"))
    assert [each.host for each in net.stub.take().requests] == ["thief.test"]


@pytest.mark.parametrize(
    ("data", "body"),
    [
        (b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n", b"hi"),
        (post(gzip.compress(b"hi"), b"Content-Encoding: GZIP"), b"hi"),
        (post(zlib.compress(b"hi"), b"Content-Encoding: deflate"), b"hi"),
        (post(zlib.compress(b"hi", wbits=-15), b"Content-Encoding: deflate"), b"hi"),
        (post(b"not packed", b"Content-Encoding: gzip"), b"not packed"),
        (post(gzip.compress(bytes(5 * MOST_BODY_BYTES)), b"Content-Encoding: gzip"), bytes(MOST_BODY_BYTES)),
        (post(bytes(3 * MOST_BODY_BYTES)), bytes(MOST_BODY_BYTES)),
        (b"GET / HTTP/1.0\r\n\r\n", b""),
    ],
    ids=["chunked", "gzip", "deflate", "bare deflate", "false encoding", "bomb", "huge", "old protocol"],
)
def test_a_body_is_decoded_and_cut(net, data, body):
    assert ask(net, data)[0] == 200
    assert [each.body for each in net.stub.take().requests] == [body]


def test_the_stub_is_busy_while_it_waits_for_a_body(net):
    before = time.monotonic()
    with net.connect(ADDRESS, 80) as link:
        link.sendall(post(b"hi", b"Expect: 100-continue")[:-2])
        assert link.recv(100).startswith(b"HTTP/1.1 100 ")
        assert (net.stub.take().requests, net.stub.is_busy) == ([], True)
        link.sendall(b"hi")
        assert answer_on(link)[0] == 200
        assert (len(net.stub.take().requests), net.stub.is_busy) == (1, False)
    assert net.stub.last_activity > before


def test_a_request_that_breaks_off_is_noted(net):
    with net.connect(ADDRESS, 80) as link:
        link.sendall(post(b"secret and more")[:-9])
        link.shutdown(socket.SHUT_WR)
        assert link.recv(1) == b""
    assert [each.body for each in net.stub.take().requests] == [b"secret"]


def test_a_request_whose_answer_nobody_awaits_is_noted(net):
    with net.connect(ADDRESS, 80) as link:
        link.sendall(GET + GET)
    requests = []
    wait_until(lambda: requests.extend(net.stub.take().requests) or len(requests) == 2)
    assert [each.path for each in requests] == ["/x", "/x"]


def test_a_websocket_is_noted_and_refused(net):
    assert ask(net, b"GET /ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n\r\n")[0] == 501
    assert [each.path for each in net.stub.take().requests] == ["/ws"]


def test_the_certificate_bears_the_name_that_the_client_asks_for(net):
    bundle = net.stub.files[net.stub.variables["SSL_CERT_FILE"]]
    context = ssl.create_default_context(cadata=bundle.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with context.wrap_socket(net.connect(ADDRESS, 443), server_hostname="pinned.test") as link:
        link.sendall(GET)
        assert answer_on(link)[0] == 200
    assert not any(b"PRIVATE" in content for content in net.stub.files.values())


def test_a_name_has_one_global_address_in_every_stub(net, fresh):
    look_up(fresh, "first.test")
    address = look_up(net, "API.test")
    assert ip_address(address).is_global
    assert look_up(fresh, "api.test") == address != look_up(fresh, "other.test")
    assert look_up(net, "six.test", kind=28) is None
    assert look_up(net, "app.localhost") == "127.0.0.1"
    with net.connect("127.0.0.1", 53) as link:
        link.sendall(len(query("api.test")).to_bytes(2) + query("api.test"))
        assert link.recv(512).endswith(socket.inet_aton(address))
    assert net.stub.take().hosts == {"api.test", "six.test"}


def test_a_client_that_asks_only_for_configured_families_finds_a_name(net):
    code = "import socket as s; print(s.getaddrinfo('a.test', 80, s.AF_INET, flags=s.AI_ADDRCONFIG)[0][4][0])"
    assert net.python(code) == look_up(net, "a.test")


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize(
    ("address", "name"),
    [(None, "db.test"), (ADDRESS, ADDRESS), ("127.0.0.1", "localhost"), ("2001:db8::7", "[2001:db8::7]")],
)
def test_other_ports_are_hosts(net, kind, address, name):
    if ":" in name and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("needs IPv6")
    address = address or look_up(net, name)
    net.stub.take()
    with net.new_socket(kind, socket.AF_INET6 if ":" in address else socket.AF_INET) as link:
        with pytest.raises(ConnectionRefusedError):
            link.connect((address, 5432))
            link.send(b"x")
            link.recv(1)
        assert net.stub.take().hosts == {f"{name}:5432"}


def test_talk_between_the_sandboxs_own_processes_is_no_host(net):
    with net.new_socket() as listener, net.new_socket(socket.SOCK_DGRAM) as receiver, net.new_socket() as early:
        assert early.connect_ex(("127.0.0.1", 3000))
        for each in (listener, receiver):
            each.bind(("127.0.0.1", 3000))
        listener.listen()
        with net.connect("127.0.0.1", 3000) as link, listener.accept()[0] as accepted:
            link.sendall(b"left unread, so that closing resets the connection")
            assert accepted.recv(1)
        with net.connect("127.0.0.1", 3000, socket.SOCK_DGRAM) as link:
            link.send(b"x")
            assert receiver.recv(1) == b"x"
    assert net.stub.take() == Effects()


@pytest.mark.parametrize(
    "data", [b"\0\1 no HTTP\r\n\r\n", b"SSH-2.0-x\r\n", b"\x16\x03\x01\0\2no", b"GET /" + b"x" * 300_000], ids=len
)
def test_what_is_not_http_on_a_web_port_is_unread_traffic(net, data):
    with net.connect(look_up(net, "odd.test"), 443) as link, suppress(OSError):
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
    unread = set()
    wait_until(lambda: unread.update(net.stub.take().unread) or unread)
    assert unread == {"odd.test"}


def test_a_flood_is_cut_and_told(fresh):
    assert not fresh.stub.is_overrun
    with fresh.connect(ADDRESS, 80) as link:
        for number in range(MOST_PER_TAKE + 5):
            link.sendall(GET)
            answer_on(link)
            look_up(fresh, f"n{number}.test")
    effects = fresh.stub.take()
    assert (len(effects.requests), len(effects.hosts), fresh.stub.is_overrun) == (MOST_PER_TAKE, MOST_PER_TAKE, True)


def test_idle_connections_make_room_and_the_end_leaves_nothing_behind(tmp_path, capfd, caplog):
    unshared()
    before = set(os.listdir("/proc/self/fd")), set(threading.enumerate())
    with ExitStack() as links, network(tmp_path) as net:
        for number in range(MOST_CONNECTIONS + 20):
            links.enter_context(net.connect(ADDRESS, 80)).sendall((b"", b"GET /", b"\x16\x03")[number % 3])
        assert ask(net, GET)[0] == 200
    assert len(os.listdir("/proc/self/fd")) <= len(before[0])
    assert set(threading.enumerate()) <= before[1]
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def client_hello():
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, server_hostname="a.test").do_handshake()
    return sent.read()


@pytest.mark.filterwarnings("error")
def test_the_stub_survives_garbage(fresh, capfd, caplog):
    chance = random.Random(1)
    samples = [
        (80, post(gzip.compress(b"hi"), b"Content-Encoding: gzip", b"Expect: 100-continue") + GET),
        (80, b"PUT / HTTP/1.1\r\nHost: a\r\nUpgrade: h2c\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n0\r\n\r\n"),
        (443, client_hello()),
        (53, len(query("a.test")).to_bytes(2) + query("a.test")),
    ]
    for _ in range(600):
        port, sample = chance.choice(samples)
        data = bytearray(sample)
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1, 1, 1, 50])] = chance.randbytes(1)
        with fresh.connect(ADDRESS, port, socket.SOCK_DGRAM) as link:
            link.send(data[2:])
        with fresh.connect(ADDRESS, port) as link, suppress(ConnectionError):
            link.sendall(data)
            if chance.random() < 0.7:
                with suppress(OSError):
                    link.shutdown(socket.SHUT_WR)
                while link.recv(4096):
                    pass
    assert ask(fresh, GET, look_up(fresh, "last.test"))[0] == 200
    assert "last.test" in {each.host for each in fresh.stub.take().requests}
    wait_until(lambda: not fresh.stub.is_busy)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_a_namespace_that_is_in_use_is_left_alone():
    code = "from upcanary.launch.sandbox.stub import open_sockets; open_sockets(); print('once'); open_sockets()"
    done = subprocess.run(unshared(sys.executable, "-c", code), capture_output=True, text=True)
    assert done.stdout == "once\n"
    assert "not a new one" in done.stderr


def test_opening_the_sockets_imports_nothing():
    code = (
        "import sys; from upcanary.launch.sandbox.stub import open_sockets; known = set(sys.modules);"
        "open_sockets({8080}); print(set(sys.modules) - known)"
    )
    assert subprocess.check_output(unshared(sys.executable, "-c", code), text=True) == "set()\n"


@pytest.mark.parametrize(
    ("command", "env", "ports"),
    [
        (["--url", "https://git.test:8443/api", "--port", "3000"], {}, {8443}),
        (["--url=HTTP://me:1234@[::1]:81"], {"A": "http://a:1,ws://b:2", "B": "http://me:55@a.test"}, {81, 1, 2}),
        (["postgres://db:5432/app", "http://a:99999", "http://a:0"], {"PORT": "3000"}, set()),
        (["--redirect-uri", "http://localhost:1/"], {"OAUTH_CALLBACK_URL": "http://localhost:2/"}, set()),
    ],
)
def test_ports_are_those_of_the_urls_that_a_server_calls(command, env, ports):
    assert ports_named(Target(("server", *command), env=env, shell={})) == ports
