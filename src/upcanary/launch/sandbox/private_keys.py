"""Private keys that programs accept, that open nothing, and that are the same in every run."""

import base64
import textwrap
from typing import Literal

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from upcanary.launch.sandbox.lookalikes import made_up_bytes

# How far it is from each made-up number to the next prime. The search would take a second.
_STEPS_TO_PRIMES = {"decoy": (1895, 951), "secret": (773, 1035)}
_EXPONENT = 65537
_LONGEST_CURVE_KEY = 600


def _number(label: str) -> int:
    return int.from_bytes(made_up_bytes(label, 128)) | 3 << 1022


def rsa_key(use: Literal["decoy", "secret"], layout: PrivateFormat = PrivateFormat.TraditionalOpenSSL) -> str:
    p, q = (_number(f"{use} {index}") + steps for index, steps in enumerate(_STEPS_TO_PRIMES[use]))
    d = pow(_EXPONENT, -1, (p - 1) * (q - 1))
    public = rsa.RSAPublicNumbers(_EXPONENT, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    key = numbers.private_key(unsafe_skip_rsa_key_validation=True)
    return key.private_bytes(Encoding.PEM, layout, NoEncryption()).decode()


def openssh_key(label: str) -> str:
    """Written out here, since the library puts random bytes into this format."""

    def fields(*values: bytes) -> bytes:
        return b"".join(len(value).to_bytes(4) + value for value in values)

    seed = made_up_bytes(label, 32)
    point = ed25519.Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw()
    public = fields(b"ssh-ed25519", point)
    private = seed[:4] * 2 + public + fields(seed + point, b"")
    private += bytes(range(1, 1 + -len(private) % 8))
    whole = b"openssh-key-v1\0" + fields(b"none", b"none", b"") + (1).to_bytes(4) + fields(public, private)
    lines = textwrap.fill(base64.b64encode(whole).decode(), 70)
    return f"-----BEGIN OPENSSH PRIVATE KEY-----\n{lines}\n-----END OPENSSH PRIVATE KEY-----\n"


def key_like(real: str) -> str:
    """A key of the same kind, with its line breaks written in the same way."""
    layout = PrivateFormat.PKCS8 if "BEGIN PRIVATE" in real else PrivateFormat.TraditionalOpenSSL
    if "BEGIN OPENSSH" in real:
        key = openssh_key("secret")
    elif len(real) < _LONGEST_CURVE_KEY and "BEGIN RSA" not in real:
        curve_key = ec.derive_private_key(int.from_bytes(made_up_bytes("curve", 31)), ec.SECP256R1())
        key = curve_key.private_bytes(Encoding.PEM, layout, NoEncryption()).decode()
    else:
        key = rsa_key("secret", layout)
    return key.strip().replace("\n", "\\n" if "\\n" in real else "\n")
