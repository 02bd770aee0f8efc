"""The numbers of Linux's system calls, and the filter that a sandbox puts on them."""

import errno
import os
import socket
import struct
import sys

from upcanary.launch.namespaces import NEW_USERS

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

MACHINES = ("x86_64", "aarch64")
_ARCHITECTURES = (0xC000003E, 0xC00000B7)
# For each of the machines. The later one has left out some old calls.
_NUMBERS = """
    execve 59 221, execveat 322 281, socket 41 198, clone 56 220, clone3 435 435, unshare 272 97, setns 308 268,
    add_key 248 217, request_key 249 218, keyctl 250 219, bpf 321 280, perf_event_open 298 241, userfaultfd 323 282,
    syslog 103 116, io_uring_setup 425 425, seccomp 317 277, pivot_root 155 41, openat2 437 437, read 0 63,
    readv 19 65, wait4 61 260, waitid 247 95, recvfrom 45 207, recvmsg 47 212, accept 43 202, accept4 288 242,
    rt_sigsuspend 130 133, pause 34 -1, poll 7 -1, epoll_wait 232 -1, epoll_pwait 281 22, epoll_pwait2 441 441,
    ppoll 271 73, pselect6 270 72, futex 202 98, nanosleep 35 101, clock_nanosleep 230 115
"""
# Keyrings and the kernel's log belong to no namespace. The others would get around this filter, or are ways to attack
# the kernel. Programs take "no such call" as the sign to do without.
_REFUSED = "add_key request_key keyctl syslog clone3 unshare setns io_uring_setup bpf perf_event_open userfaultfd"
# A network namespace does not hold all families: a VSOCK reaches the host of a virtual machine.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_X32_CALLS = 0x40000000


def call_numbers() -> dict[str, int]:
    column = MACHINES.index(os.uname().machine) + 1
    return {row[0]: int(row[column]) for row in map(str.split, _NUMBERS.split(","))}


def filter_program(tells_of_programs: bool) -> bytes:
    """Classic BPF. A test skips as many steps as its second number says if it holds, and as its third if not."""
    numbers = call_numbers()
    allow, absent = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    architecture = _ARCHITECTURES[MACHINES.index(os.uname().machine)]
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32_CALLS), absent]
    argument = (_LOAD, 0, 0, _FIRST_ARGUMENT)
    known_families = [step for family in _FAMILIES for step in ((_IF_EQUAL, 0, 1, int(family)), allow)]
    rules = {name: [absent] for name in _REFUSED.split()}
    if tells_of_programs:
        rules["execve"] = rules["execveat"] = [(_RETURN, 0, 0, _NOTIFY)]
    rules["clone"] = [argument, (_IF_ANY_BIT, 0, 1, NEW_USERS), (_RETURN, 0, 0, _FAIL | errno.EPERM), allow]
    rules["socket"] = [argument, *known_families, (_RETURN, 0, 0, _FAIL | errno.EAFNOSUPPORT)]
    for name, rule in rules.items():
        steps += [(_IF_EQUAL, 0, len(rule), numbers[name]), *rule]
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, allow))
