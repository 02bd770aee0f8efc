"""SHA-256 without OpenSSL, which would be a sixth of an idle recorder's memory."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

_WORTH_OPENSSL = 64 << 10  # bytes; it is up to ten times quicker

try:  # CPython's own, which `random` prefers for the same reason
    _lean_sha256: Callable[[bytes], Any] = import_module("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    _lean_sha256 = import_module("hashlib").sha256


def sha256_of(data: bytes) -> str:
    sha256 = _lean_sha256 if len(data) < _WORTH_OPENSSL else import_module("hashlib").sha256
    return str(sha256(data).hexdigest())
