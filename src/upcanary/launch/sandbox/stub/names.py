"""Answers DNS: each name gets an address of its own, so that an address tells which name was meant."""

import hashlib
import re
import struct
from ipaddress import IPv4Address, IPv6Address, ip_address

from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.launch.sandbox.stub.sockets import OWN_ADDRESS

Address = IPv4Address | IPv6Address

_MOST_NAMES = 10_000
_HEADER_BYTES, _LONGEST_LABEL, _LONGEST_NAME = 12, 63, 255
_IS_ANSWER, _PLAIN_ANSWER, _TYPE_A = 0x80, 0x8180, 1
# The question's name, type A, class IN, valid for an hour, four bytes.
_RECORD = struct.pack("!HHHIH", 0xC000 + _HEADER_BYTES, _TYPE_A, 1, 3600, 4)
_REVERSE_LOOKUP = r"(?:\d{1,3}\.){4}in-addr\.arpa|(?:[\da-f]\.){32}ip6\.arpa"


def address_from(text: str | bytes) -> Address:
    address = ip_address(text)
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address


def is_own(address: Address) -> bool:
    return address.is_loopback or str(address) == OWN_ADDRESS


def resolver_files() -> dict[str, bytes]:
    return {
        "/etc/resolv.conf": b"nameserver 127.0.0.1\noptions ndots:0\n",
        "/etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
    }


class Names:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._names: dict[Address, str] = {}

    def name_of(self, address: Address) -> str:
        """As it would stand in a URL."""
        if is_own(address):
            return "localhost"
        return self._names.get(address) or (f"[{address}]" if address.version == 6 else str(address))

    def answer(self, query: bytes) -> bytes | None:
        """None for what is no query."""
        self._journal.touch()
        if not (question := _question(query)):
            return None
        name, end = question
        is_local = name.rpartition(".")[2] in ("localhost", "") or re.fullmatch(_REVERSE_LOOKUP, name)
        if not is_local:
            self._journal.note_host(name)
        record = b""
        if int.from_bytes(query[end - 4 : end - 2]) == _TYPE_A:
            record = _RECORD + (IPv4Address("127.0.0.1") if is_local else self._address_of(name)).packed
        return query[:2] + struct.pack("!5H", _PLAIN_ANSWER, 1, bool(record), 0, 0) + query[_HEADER_BYTES:end] + record

    def _address_of(self, name: str) -> IPv4Address:
        """In 52.0.0.0/6, since some servers refuse to call a private address."""
        digest = name.encode()
        while True:
            digest = hashlib.sha256(digest).digest()
            address = IPv4Address(bytes((52 + digest[0] % 4, digest[1], digest[2], 1 + digest[3] % 254)))
            if self._names.get(address, name) == name:
                if len(self._names) < _MOST_NAMES:
                    self._names[address] = name
                return address


def _question(query: bytes) -> tuple[str, int] | None:
    """The name that a query asks for, and where its question ends."""
    labels, at = [], _HEADER_BYTES
    while at < min(len(query), _HEADER_BYTES + _LONGEST_NAME) and 0 < query[at] <= _LONGEST_LABEL:
        labels.append(query[at + 1 : at + 1 + query[at]])
        at += 1 + query[at]
    if len(query) < at + 5 or query[at] or query[2] & _IS_ANSWER:
        return None
    return re.sub(rb"[^\w.-]", b"?", b".".join(labels).lower()).decode(), at + 5
