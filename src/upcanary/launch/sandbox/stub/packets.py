"""Sees the connections and datagrams that go to ports where the stub does not listen."""

import socket
import struct
from array import array
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.launch.sandbox.stub.names import Address, Names, address_from, is_own
from upcanary.launch.sandbox.stub.sockets import DNS_PORT

_SYN, _RST, _ACK = 0x2, 0x4, 0x10
_TCP, _UDP = 6, 17
_UNREACHABLE = ((1, 3), (58, 1))  # the protocol and the type, for ICMP and ICMPv6
_SEEN_BYTES, _MOST_AT_ONCE, _ATTACH_FILTER = 160, 10_000, 26
# A classic BPF program that drops TCP without SYN or RST, so that an upload cannot crowd out what matters.
_FILTER = (
    (0x30, 0, 0, 0),  # load the IP version
    (0x45, 5, 0, 0x20),  # if it is 6, skip five
    (0x30, 0, 0, 9),  # IPv4: load the protocol
    (0x15, 0, 7, _TCP),  # keep any other
    (0xB1, 0, 0, 0),  # find the header's end
    (0x50, 0, 0, 13),  # load the flags
    (0x05, 0, 0, 3),  # skip three
    (0x30, 0, 0, 6),  # IPv6: load the protocol
    (0x15, 0, 2, _TCP),  # keep any other
    (0x30, 0, 0, 53),  # load the flags
    (0x45, 0, 1, _SYN | _RST),
    (0x06, 0, 0, _SEEN_BYTES),  # keep
    (0x06, 0, 0, 0),  # drop
)


class _Packet(NamedTuple):
    protocol: int
    source: Address
    destination: Address
    payload: bytes

    @property
    def ports(self) -> tuple[int, ...]:
        return struct.unpack_from("!HH", self.payload)


def _parsed(data: bytes) -> _Packet:
    if data[0] >> 4 == 6:
        return _Packet(data[6], address_from(data[8:24]), address_from(data[24:40]), data[40:])
    is_later_fragment = int.from_bytes(data[6:8]) & 0x1FFF
    payload = b"" if is_later_fragment else data[(data[0] & 0xF) * 4 :]
    return _Packet(data[9], address_from(data[12:16]), address_from(data[16:20]), payload)


class Packets:
    def __init__(self, tap: socket.socket, served: Collection[int], names: Names, journal: Journal) -> None:
        self._tap, self._served, self._names, self._journal = tap, served, names, journal
        program = array("B", b"".join(struct.pack("HBBI", *step) for step in _FILTER))
        tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(_FILTER), program.buffer_info()[0]))
        tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)

    def read(self) -> None:
        """Notes all that waits."""
        with suppress(OSError):
            for _ in range(_MOST_AT_ONCE):
                data = self._tap.recv(_SEEN_BYTES)
                with suppress(IndexError, ValueError, struct.error):
                    self._look_at(_parsed(data))

    def _look_at(self, packet: _Packet) -> None:
        if packet.protocol == _TCP:
            self._look_at_tcp(packet)
        elif packet.protocol == _UDP:
            if not is_own(packet.destination) and DNS_PORT not in packet.ports:
                self._note(packet.destination, packet.ports[1])
        elif (packet.protocol, packet.payload[0]) in _UNREACHABLE:
            refused = _parsed(packet.payload[8:])
            if DNS_PORT not in refused.ports:
                self._note(refused.destination, refused.ports[1])

    def _look_at_tcp(self, packet: _Packet) -> None:
        source_port, port = packet.ports
        flags, sequence = packet.payload[13] & (_SYN | _RST | _ACK), int.from_bytes(packet.payload[4:8])
        if flags == _SYN and not is_own(packet.destination) and port not in self._served:
            self._note(packet.destination, port)
        elif is_own(packet.source) and source_port not in self._served:
            if flags == _RST | _ACK and not sequence:  # a refusal, and not the end of a connection
                self._note(packet.source, source_port)
            elif flags == _SYN | _ACK:  # the server had only been waiting for a process of its own
                self._journal.forget_host(f"localhost:{source_port}")

    def _note(self, address: Address, port: int) -> None:
        self._journal.touch()
        self._journal.note_host(f"{self._names.name_of(address)}:{port}")
