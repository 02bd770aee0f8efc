"""Reading and replacing whole files."""

import os
from collections.abc import Iterable
from pathlib import Path

from upcanary.support import limits
from upcanary.support.errors import UsageError


def read_text(path: Path) -> str:
    """A file that a person may have edited."""
    try:
        if path.stat().st_size > limits.CONFIG_BYTES:
            raise UsageError(f"{path} is larger than {limits.CONFIG_BYTES // limits.MIB} MiB, the limit for this file.")
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def replace(path: Path, data: bytes | Iterable[bytes], mode: int = 0o644, *, durable: bool = True) -> None:
    """Writes all of `data` or nothing. An existing file keeps its mode, and a symlink stays a symlink."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.chmod(path.stat().st_mode & 0o777 if path.exists() else mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def resolved(path: str | Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except ValueError:  # it holds a NUL, which the start of the server will report
        return Path(os.devnull)
