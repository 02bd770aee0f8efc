"""What git knows about a file or a revision. Nothing here writes to a repository or runs one of its hooks."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from upcanary.support.errors import UsageError

# Each of these would run a program, write beside the real index, or leave files out.
_INERT = (f"core.hooksPath={os.devnull}", "core.fsmonitor=", "core.splitIndex=false", "core.sparseCheckout=false")
# A hook gets these for its own repository, and they would overrule the folder that git is run in.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def _git(folder: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
    settings = (word for setting in _INERT for word in ("-c", setting))
    command = ["git", "--literal-pathspecs", *settings, "-C", str(folder), *arguments]
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | variables
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    except OSError as error:
        raise UsageError(f"Cannot run git to ask about {folder}: {error.strerror}.") from None


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    return result.stderr.decode(errors="replace").strip()


def _records(folder: Path, command: str, *arguments: str, **variables: str) -> list[str]:
    result = _git(folder, command, *arguments, **variables)
    if result.returncode and (command != "grep" or result.stderr):
        raise UsageError(f"git {command} failed in {folder}: {_complaint(result)}")
    return [os.fsdecode(record) for record in result.stdout.split(b"\0") if record]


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


def commit_of(folder: Path, ref: str) -> str:
    commit = _git(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit.returncode:
        cause = _complaint(commit) or "Check its spelling; in a shallow clone, fetch it first."
        raise UsageError(f"git cannot find the revision {ref!r}. {cause}")
    return commit.stdout.decode().strip()


def show(file: Path, ref: str) -> bytes | None:
    """The file as `ref` has it, or None if it has no such file."""
    file = file.resolve()
    if not repository_root(file.parent):
        raise UsageError(f"{file} is not in a git repository, so it has no revision {ref!r}.")
    blob = f"{commit_of(file.parent, ref)}:./{file.name}"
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


def time_of_text(file: Path, ref: str, text: str) -> float | None:
    """When a text last came into the file, up to that revision. None if a shallow clone lacks that commit."""
    folder = file.resolve().parent
    found = _git(
        folder, "log", "-1", "--format=%ct %p", f"-S{text}", "--end-of-options", ref, "--", file.resolve().name
    )
    time, *parents = found.stdout.split() or [b""]
    is_cut_off = not parents and _git(folder, "rev-parse", "--is-shallow-repository").stdout.strip() == b"true"
    return float(time) if time and not is_cut_off else None


def has(root: Path, commit: str, path: Path) -> bool:
    return bool(_records(root, "ls-tree", "-z", commit, "--", str(path.relative_to(root))))


def changed_since(root: Path, commit: str) -> list[Path]:
    """What differs in the working tree, committed or not. Unlike `git diff`, this never refreshes the index."""
    counts = _records(root, "diff-index", "--numstat", "-z", "--no-renames", "--ignore-submodules=none", commit, "--")
    added = _records(root, "ls-files", "-z", "--others", "--exclude-standard")
    return [root / path for path in (*(each.split("\t", 2)[2] for each in counts), *added)]


def untracked(root: Path) -> list[Path]:
    """Ignored ones too. A folder with nothing tracked in it stands for all that it holds."""
    return [root / path for path in _records(root, "ls-files", "-z", "--others", "--directory")]


def files_saying(folder: Path, texts: Iterable[str], *, as_word: bool = False, commit: str = "") -> list[Path]:
    """The tracked files in a folder that hold one of the texts, today or at a commit."""
    patterns = [word for text in texts for word in ("-e", text)]
    options = ("-z", "-l", "-I", "-F", "--no-color", "--no-full-name", *["-w"] * as_word)
    found = _records(folder, "grep", *options, *patterns, *filter(None, [commit]), "--", ".") if patterns else []
    return [folder / path.removeprefix(f"{commit}:") for path in found]


def export(root: Path, commit: str, destination: Path, index: Path) -> None:
    """Writes a commit's files as a checkout would, through an `index` of its own. `git archive` would omit some."""
    destination.mkdir(exist_ok=True)
    own = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(destination)}
    own["GIT_DIR"] = _records(root, "rev-parse", "--absolute-git-dir")[0].removesuffix("\n")
    _records(destination, "read-tree", "--no-recurse-submodules", commit, **own)
    _records(destination, "checkout-index", "--all", "--force", **own)
    for record in _records(root, "ls-tree", "-r", "-d", "-z", commit):
        head, _, path = record.partition("\t")
        _, kind, pinned = head.split()
        if kind == "commit" and (root / path / ".git").exists():
            export(root / path, commit_of(root / path, pinned), destination / path, index)
