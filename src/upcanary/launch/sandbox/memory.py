"""Reads the arguments of another process's system call."""

import ctypes
import os
import struct
import sys

from upcanary.launch.namespaces import Kernel

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_PAGE = 4096
_LONGEST_TEXT = 2 * _PAGE


class Memory:
    """Each method raises OSError if the process is gone, or the address is none of its own."""

    def __init__(self, kernel: Kernel, pid: int) -> None:
        self._kernel, self._pid = kernel, pid

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        here, there = (struct.pack("QQ", start % 2**64, size) for start in (ctypes.addressof(buffer), address))
        self._kernel.call("process_vm_readv", self._pid, here, 1, there, 1, 0)
        return buffer.raw

    def text(self, address: int) -> str:
        data = b""
        while b"\0" not in data and len(data) < _LONGEST_TEXT:  # by the page, as the next one may not be there
            data += self.read(address + len(data), _PAGE - (address + len(data)) % _PAGE)
        return os.fsdecode(data.partition(b"\0")[0][:_LONGEST_TEXT])

    def texts(self, address: int, most: int) -> list[str]:
        found: list[str] = []
        while address and len(found) < most and (pointer := struct.unpack("Q", self.read(address, 8))[0]):
            found.append(self.text(pointer))
            address += 8
        return found
