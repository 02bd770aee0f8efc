"""What git knows about a config file."""

import os
import subprocess
from pathlib import Path

from upcanary.support.errors import UsageError


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise UsageError(f"Cannot run git to ask about {folder}: {error.strerror}.") from None


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    return result.stderr.decode(errors="replace").strip()


def repository_root(folder: Path) -> Path | None:
    return next((root for root in (folder, *folder.parents) if (root / ".git").exists()), None)


def is_tracked(file: Path) -> bool:
    file = file.resolve()
    if not repository_root(file.parent):
        return False
    result = _git(file.parent, "ls-files", "--", file.name)
    if result.returncode:
        raise UsageError(f"Cannot tell whether git tracks {file}: {_complaint(result)}")
    return bool(result.stdout)


def is_ignored(file: Path) -> bool:
    if not repository_root(file.parent):
        return False
    try:
        return bool(
            _git(file.parent, "ls-files", "--others", "--ignored", "--exclude-standard", "--", file.name).stdout
        )
    except UsageError:  # where git cannot run, nothing is committed
        return False


def tracked_files_named(root: Path, name: str) -> list[Path]:
    listed = _git(root, "ls-files", "-z").stdout.split(b"\0")
    return [root / os.fsdecode(path) for path in listed if path.rpartition(b"/")[2] == name.encode()]


def show(file: Path, ref: str) -> bytes | None:
    """The file as `ref` has it, or None if it has no such file."""
    file = file.resolve()
    if not repository_root(file.parent):
        raise UsageError(f"{file} is not in a git repository, so it has no revision {ref!r}.")
    commit = _git(file.parent, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit.returncode:
        cause = _complaint(commit) or "Check its spelling; in a shallow clone, fetch it first."
        raise UsageError(f"git cannot find the revision {ref!r}. {cause}")
    blob = f"{commit.stdout.decode().strip()}:./{file.name}"
    if _git(file.parent, "rev-parse", "--quiet", "--verify", blob).returncode:
        return None
    content = _git(file.parent, "cat-file", "blob", blob)
    if content.returncode:
        raise UsageError(f"git cannot show {file} at {ref!r}: {_complaint(content)}")
    return content.stdout


def blob(folder: Path, path: Path, ref: str) -> bytes | None:
    """What `ref` has at a path below `folder`, or None. That path may since have become a link, or be gone."""
    if not repository_root(folder.resolve()):
        return None
    content = _git(folder, "cat-file", "blob", "--end-of-options", f"{ref}:./{path.as_posix()}")
    return None if content.returncode else content.stdout


def ignored_paths(folder: Path) -> set[Path]:
    """A folder stands for all that it holds."""
    listed = _git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").stdout
    return {folder / os.fsdecode(path) for path in listed.split(b"\0") if path}


def time_of(file: Path, ref: str) -> float:
    """When a revision that `show` has found was committed."""
    return float(_git(file.resolve().parent, "log", "-1", "--format=%ct", "--end-of-options", ref, "--").stdout)
