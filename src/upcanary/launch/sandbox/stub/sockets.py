"""Makes every address of a new network namespace local, and opens the sockets that the stub listens on."""

import os
import re
import socket
import struct
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress

from upcanary.model.servers import Target
from upcanary.support.words import word_set

if sys.platform == "linux":
    import fcntl

DNS_PORT = 53
WEB_PORTS = {"http": 80, "https": 443}
# With loopback addresses alone, the C library holds that there is no network, and looks up no name.
OWN_ADDRESS = "10.0.2.15"
_MOST_PORTS = 24
MOST_DESCRIPTORS = _MOST_PORTS + 5

# Once their module is loaded, the kernel gives these to every namespace. They are down, and lead nowhere.
_BORN_WITH = word_set("lo tunl0 sit0 gre0 gretap0 erspan0 ip_vti0 ip6_vti0 ip6tnl0 ip6gre0")
_GET_FLAGS, _SET_FLAGS, _UP, _INTERFACE = 0x8913, 0x8914, 1, "16sH22x"
_LOOPBACK_INDEX, _EVERY_PROTOCOL = 1, 3
_NEW_ADDRESS, _NEW_ROUTE, _CREATE_AND_CONFIRM = 20, 24, 0x405
_LOCAL_TABLE, _BOOT_PROTOCOL, _HOST_SCOPE, _LOCAL_ROUTE = 255, 3, 254, 2
_ADDRESS_ATTRIBUTE, _INTERFACE_ATTRIBUTE = 2, 4
_URL_PORT = r"(?i)\b(?:http|ws)s?://(?:[^\s/@]{0,500}+@)?(?:[\w.-]{1,253}+|\[[\da-f:.]{2,45}\]):(\d{1,5})(?![\w@])"


def ports_named(target: Target) -> set[int]:
    """The ports of the web addresses in a command and its variables. The server itself listens on a callback's."""
    command = (f"{before}={word}" for before, word in zip(("", *target.command), target.command, strict=False))
    settings = (*command, *(f"{name}={value}" for name, value in target.environment.items()))
    outward = (each for each in settings if not re.match(r"(?i)[\w=-]*(?:redirect|callback|_proxy)[\w-]*=", each))
    return {int(port) for each in outward for port in re.findall(_URL_PORT, each) if 0 < int(port) < 1 << 16}


def open_sockets(ports: Collection[int] = ()) -> list[int]:
    """For a forked child that has just made a network namespace: it imports nothing and takes no lock.

    Raises OSError, and changes nothing, in a namespace that is in use.
    """
    if sys.platform != "linux":
        raise NotImplementedError
    _raise_loopback()
    _configure(
        _NEW_ADDRESS,
        struct.pack("BBBBI", socket.AF_INET, 32, 0, 0, _LOOPBACK_INDEX)
        + struct.pack("HH4s", 8, _ADDRESS_ATTRIBUTE, socket.inet_aton(OWN_ADDRESS)),
    )
    _make_all_local(socket.AF_INET)
    family = socket.AF_INET
    with suppress(OSError):  # a kernel may have no IPv6
        _make_all_local(socket.AF_INET6)
        family = socket.AF_INET6
    with ExitStack() as stack:
        packets = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_EVERY_PROTOCOL))
        opened = [stack.enter_context(packets), stack.enter_context(_bound(family, socket.SOCK_DGRAM, DNS_PORT))]
        for port in {DNS_PORT, *WEB_PORTS.values(), *sorted(ports)[:_MOST_PORTS]}:
            opened.append(stack.enter_context(_bound(family, socket.SOCK_STREAM, port)))
            opened[-1].listen(1024)
        return [each.detach() for each in opened]


def _raise_loopback() -> None:
    if sys.platform == "linux":
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            for _, name in socket.if_nameindex():
                reply = fcntl.ioctl(control, _GET_FLAGS, struct.pack(_INTERFACE, os.fsencode(name), 0))
                if name not in _BORN_WITH or struct.unpack(_INTERFACE, reply)[1] & _UP:
                    raise OSError(0, "the network namespace is not a new one")
            fcntl.ioctl(control, _SET_FLAGS, struct.pack(_INTERFACE, b"lo", _UP))


def _make_all_local(family: int) -> None:
    """As `ip route add local default dev lo` does."""
    route = struct.pack("8BI", family, 0, 0, 0, _LOCAL_TABLE, _BOOT_PROTOCOL, _HOST_SCOPE, _LOCAL_ROUTE, 0)
    _configure(_NEW_ROUTE, route + struct.pack("HHI", 8, _INTERFACE_ATTRIBUTE, _LOOPBACK_INDEX))


def _configure(kind: int, message: bytes) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(message), kind, _CREATE_AND_CONFIRM, 1, 0) + message)
        if error := -struct.unpack_from("i", kernel.recv(4096), 16)[0]:
            raise OSError(error, f"netlink: {os.strerror(error)}")


def _bound(family: int, kind: int, port: int) -> socket.socket:
    listener = socket.socket(family, kind)
    if family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    listener.bind(("::" if family == socket.AF_INET6 else "0.0.0.0", port))
    return listener
