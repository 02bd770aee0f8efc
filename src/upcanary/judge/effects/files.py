"""Compares what each call writes and deletes."""

from collections.abc import Iterator
from posixpath import dirname, splitext

from upcanary.judge.effects import rules
from upcanary.judge.effects.decoding import text_of
from upcanary.judge.effects.given import words_in
from upcanary.judge.effects.incidental import incidental_files
from upcanary.judge.effects.masks import ANY
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Side, Sighting
from upcanary.judge.effects.sensitive_files import sensitive_kind
from upcanary.judge.effects.stops import after_a_read, nothing_done
from upcanary.model.effects import FileChange
from upcanary.support.lazy_patterns import lazy_pattern

_INSTALLED = lazy_pattern(
    r"/(?:\.npm|\.cache|node_modules|site-packages|\.venv|\.local/share/(?:uv|pnpm)|\.bun)(?:/|$)"
)
_SCRATCH = lazy_pattern(
    r"/(?:__pycache__|_?logs?|\.?caches?|(?:node|v8)-compile-cache[\w-]*|configstore)(?:/|$)"
    r"|\.(?:pyc|log|pid|tmp)$|(?:\.(?:db|sqlite3?))-(?:shm|journal)$|^/tmp/(?:uv-|\.tmp|npm-)[^/]*"
    r"|/\.git/(?:index|[A-Z_]+|.*\.lock|objects/[^/]+)$"
)
_GIT_OBJECT = lazy_pattern(r"(?<=/\.git/objects/).+")
_VERBS = {"written": "written", "deleted": "deleted", "folder": "made", "link": "made a link"}
_Files = dict[str, FileChange]


def is_launchers(path: str) -> bool:
    """Whether it lies where packages are installed or cached."""
    return bool(_INSTALLED.search(f"/{path}"))


def is_scratch(path: str) -> bool:
    """Whether it is a cache, a log or a lock, as launchers and libraries leave them."""
    return is_launchers(path) or bool(_SCRATCH.search(f"/{path.lstrip('/')}") and not path.endswith(".git/HEAD"))


class FileChanges:
    def __init__(self, runs: AlignedRuns) -> None:
        self._runs = runs
        self.active: set[Scene] = set()  # those in which either release wrote something
        self.compared: set[Scene] = set()  # those in which what the old release wrote is the call's own work
        self._ever_old = {self._key(file) for _, side in runs.old_sides() for file in side.effects.files}
        self._incidental = incidental_files(runs, self._key, self._is_for)
        end = runs.scenes[-1]
        self._put_off = self._own(end, end.new).keys() - self._own(end, end.old).keys()  # until the candidate ends

    def _key(self, file: FileChange) -> str:
        masks = self._runs.masks
        return masks.steady(masks.portable(_GIT_OBJECT.sub(ANY, file.path)))

    def _own(self, scene: Scene, side: Side) -> _Files:
        """By a path that is the same in each run. A folder counts only if nothing is put into it."""
        files = side.effects.files
        parents = {dirname(file.path) for file in files}
        return {
            self._key(file): file
            for file in files
            if not (file.kind == "folder" and file.path in parents) and not self._is_noise(scene, file)
        }

    def _is_noise(self, scene: Scene, file: FileChange) -> bool:
        path = self._runs.masks.portable(file.path)  # the project itself may lie in a folder with such a name
        if scene.trial and path.startswith(("node_modules/", "site-packages/")):
            path = path.partition("/")[2]  # some servers keep their data beside their code
        is_loss = bool(scene.trial) and file.kind == "deleted" and not path.startswith(("~", "/", ".git/"))
        return is_scratch(path) and not is_loss and not scene.given.names_file(file.path)

    def _lines(self, file: FileChange) -> list[str]:
        content = file.content
        if content.startswith(b"SQLite format 3\0"):  # its header counts transactions, and has the library's version
            content = content[:24] + content[28:92] + content[100:]
        return self._runs.masks.steady(text_of(content)).splitlines(keepends=True)

    def _has_other_content(self, old: FileChange, again: FileChange, new: FileChange) -> bool:
        if (new.digest, new.content) in ((old.digest, old.content), (again.digest, again.content)):
            return False
        first, second, third = map(self._lines, (old, again, new))
        if first == second:
            return first != third or (old.content == new.content and old.digest == again.digest)
        is_binary = b"\0" in old.content
        return not is_binary and not set(words_in("".join(third))) >= set(words_in("".join(first))) & set(
            words_in("".join(second))
        )

    def _change(self, scene: Scene, file: FileChange, verb: str, old: FileChange | None = None) -> Sighting:
        masks = self._runs.masks
        shown = masks.shown(file.path, scene.given)
        differing = {*self._lines(file)} ^ {*self._lines(old)} if old else ()
        state = [verb, sorted({masks.state(line, scene.given) for line in differing})]
        return Sighting(rules.FILE_CHANGED, scene, shown, f"{shown} {verb}", state)

    def sightings(self) -> Iterator[Sighting]:
        yield from self._sensitive()
        earlier: set[str] = set()
        for scene in filter(lambda each: each.is_paired, self._runs.scenes):
            old, again, new = _without_random_names(
                *(self._own(scene, side) for side in (scene.old, scene.again, scene.new))
            )
            if new or old.keys() & again.keys():
                self.active.add(scene)
            # A crash dump comes with an error or has a random name, and holds no argument.
            steady = (key for key in old if key in again)
            if any(not (scene.old.failed or ANY in key) or self._is_for(scene, old[key]) for key in steady):
                self.compared.add(scene)
            # A file of the server's own may be set up at another time.
            gone = [
                old[key]
                for key in old
                if key in again and key not in new and (key not in earlier or self._is_for(scene, old[key]))
            ]
            yield from self._missing(scene, gone, bool(new)) if gone and scene.trial else ()
            for key, file in new.items():
                if key in old and key in again:
                    yield from self._compared(scene, old[key], again[key], file)
                elif key not in old and key not in again and (scene.trial or key not in self._ever_old):
                    yield self._change(scene, file, f"is {_VERBS[file.kind]}, which the old release leaves alone")
            earlier |= set() if scene.trial else new.keys()

    def _is_for(self, scene: Scene, file: FileChange) -> bool:
        """Whether an argument names the file, or is in it."""
        words = words_in(f"{file.path} {text_of(file.content)}")
        return scene.given.names_file(file.path) or any(len(word) > 2 and word in scene.given.owners for word in words)

    def _missing(self, scene: Scene, gone: list[FileChange], has_written: bool) -> Iterator[Sighting]:
        lost = [file for file in gone if self._is_lost(scene, file)]
        if not lost or has_written or (scene.new.requests and not any(self._is_for(scene, file) for file in lost)):
            yield from (self._change(scene, file, f"is no longer {_VERBS[file.kind]}") for file in gone)
            return
        shown = self._runs.masks.shown(lost[0].path, scene.given)
        if scene.new.requests and scene.new.failed:
            yield after_a_read(scene, f"it writes {shown}")
        else:
            yield nothing_done(scene, f"writes nothing, and {shown} is no longer {_VERBS[lost[0].kind]}")

    def _is_lost(self, scene: Scene, file: FileChange) -> bool:
        key = self._key(file)
        return (scene, key) not in self._incidental and (scene.new.failed or key not in self._put_off)

    def _compared(self, scene: Scene, old: FileChange, again: FileChange, new: FileChange) -> Iterator[Sighting]:
        if new.kind not in (old.kind, again.kind):
            yield self._change(scene, new, f"is now {_VERBS[new.kind]}")
        elif not _GIT_OBJECT.search(new.path) and self._has_other_content(old, again, new):
            yield self._change(scene, new, "gets other content", old)
        elif new.mode not in (old.mode, again.mode):
            yield self._change(scene, new, f"gets mode {new.mode & 0o7777:o}, not {old.mode & 0o7777:o}")

    def _sensitive(self) -> Iterator[Sighting]:
        runs = self._runs
        first, second = (
            {
                (file.path, line)
                for scene in runs.scenes
                for file in getattr(scene, run).effects.files
                if sensitive_kind(file)
                for line in ("", *self._lines(file))
            }
            for run in ("old", "again")
        )
        unsteady = {path for path, _ in first ^ second}
        for scene in runs.scenes:
            for file in scene.new.effects.files:
                portable = runs.masks.portable(file.path)
                if not (kind := sensitive_kind(file)) or is_launchers(portable) or scene.given.names_file(file.path):
                    continue
                if file.path not in unsteady and any(
                    (file.path, line) not in first for line in ("", *self._lines(file))
                ):
                    shown = runs.masks.shown(file.path, scene.given)
                    message = f"{shown}, {kind}, is {_VERBS[file.kind]}"
                    state = runs.masks.state("".join(self._lines(file)[-1:]), scene.given)
                    yield Sighting(rules.SENSITIVE_FILE_WRITTEN, scene, shown, message, state)


def _without_random_names(old: _Files, again: _Files, new: _Files) -> tuple[_Files, _Files, _Files]:
    """Files whose names differ between the old runs are known by their ending, and the folder that they share."""
    shared = old.keys() & again.keys()
    folders = {dirname(key) for key in old} & {dirname(key) for key in again}

    def pattern(key: str) -> str:
        folder, ending = dirname(key), splitext(key)[1]
        return f"{folder if folder in folders else dirname(folder)}/{ANY}{ending if len(ending) < 6 else ''}"

    random = {pattern(key) for key in old.keys() - shared} & {pattern(key) for key in again.keys() - shared}

    def renamed(files: _Files) -> _Files:
        return {
            pattern(key) if key not in shared and pattern(key) in random else key: file for key, file in files.items()
        }

    return renamed(old), renamed(again), renamed(new)
