"""The user's key pair for receipts. It lives in the data directory, so that no store can choose or leak it."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from upcanary.store import flock
from upcanary.support import files
from upcanary.support.errors import UsageError
from upcanary.support.places import data_directory


def own_public_key_file() -> Path:
    return data_directory() / "keys" / "receipts.pub"


def as_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def read_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(files.read_text(path).encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(f"{path} is not an Ed25519 public key in PEM. `receipts sign` prints the path of one.")
    return key


def signing_key(store: Path) -> Ed25519PrivateKey:
    """Made at its first use, with the public key beside it."""
    public = own_public_key_file()
    private = public.with_suffix(".key")
    if private.resolve().is_relative_to(store.resolve()):
        raise UsageError(f"The private key, {private}, would be inside the store. Use another folder as the store.")
    data_directory().mkdir(0o700, parents=True, exist_ok=True)
    private.parent.mkdir(0o700, exist_ok=True)
    with flock.holding(private.parent, exclusive=True):  # two first signings must agree on one key
        if not private.exists():
            pem = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            files.replace(private, pem, 0o600)
        try:
            key = serialization.load_pem_private_key(files.read_text(private).encode(), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise UsageError(f"{private} is not an Ed25519 private key without a password. Restore it from a backup.")
        if private.stat().st_mode & 0o077:  # as after a restore
            private.chmod(0o600)
        if not public.exists() or public.read_bytes() != as_pem(key.public_key()):
            files.replace(public, as_pem(key.public_key()))
    return key
