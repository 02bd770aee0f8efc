"""Makes committed text independent of where the project and the home folder are, and of the system.

`${project}/docs/a.txt` is that path as the reading system spells it. Windows has many spellings of one path, and a
lock must read back letter for letter, so a placeholder says which it was. Elsewhere they all mean the same.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import quote

from upcanary.support import codec
from upcanary.support.places import project_root

# After `~` come the places of the letters that were in the other case.
_NAME = r"(?P<folder>project|home)(?P<form>|-path|-posix|-json|-uri|-escaped-uri)(?P<case>(?:~\d{1,4})*)"
_PLACEHOLDER = re.compile(rf"\$\{{(?:{_NAME}|(?P<literal>[$/]))\}}")
_SLASH = "${/}"  # one that Windows is not to turn into a backslash
_SEPARATORS = {"": "\\" * 2, "-path": "\\" * 2, "-json": "\\" * 4}  # of the forms with backslashes, as JSON has them


def _in_json(text: str) -> str:
    return codec.dumps(text)[1:-1].decode()


def _forms(folder: PurePath) -> dict[str, str]:
    native, posix = str(folder), folder.as_posix()
    uri = escaped = quote(posix)
    if folder.drive.endswith(":"):
        native, posix = (text[0].upper() + text[1:] for text in (native, posix))
        uri, escaped = "/" + quote(posix, safe="/:"), "/" + quote(posix)
    elif folder.drive:  # a share, whose server is the URI's host
        uri = escaped = uri.removeprefix("//")
    forms = {"": native, "-posix": posix, "-uri": uri, "-escaped-uri": escaped, "-json": _in_json(native)}
    return {form: _in_json(text) for form, text in (forms | {"-path": native}).items()}


def _replaced(pattern: re.Pattern[str], replace: Callable[[str, re.Match[str]], tuple[str, str]], text: str) -> str:
    """Like `re.sub`, but `replace` also returns the text after the match that it has taken in."""
    parts, end = [], 0
    while found := pattern.search(text, end):
        replacement, taken = replace(text, found)
        parts += [text[end : found.start()], replacement]
        end = found.end() + len(taken)
    return "".join(parts) + text[end:]


def unspelled(contracted: str) -> str:
    """Contracted text without what it notes of spellings, for a hash that is to be the same on every system."""
    return _PLACEHOLDER.sub(lambda found: found["literal"] or f"${{{found['folder']}}}", contracted)


class Anchors:
    """Works on serialised JSON, so that keys, URIs and paths inside longer texts are all covered."""

    def __init__(self, store: Path, *, has_project: bool = True) -> None:
        project = project_root(store) if has_project else Path(Path.home().anchor)  # a root is never contracted
        self._spellings = Spellings({"project": _aliases(project), "home": _aliases(Path.home())})

    def contracted(self, text: bytes) -> bytes:
        return self._spellings.contracted(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def expanded(self, text: bytes) -> bytes:
        return self._spellings.expanded(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _aliases(folder: Path) -> list[Path]:
    """On Windows, two paths are equal in any letter case, and the resolved one has the case that is on disk."""
    resolved = folder.resolve()
    return [resolved] if resolved == folder else [folder, resolved]


class Spellings:
    """The ways in which one system writes some folders. The first path of each is the one that is given back."""

    def __init__(self, folders: Mapping[str, Sequence[PurePath]]) -> None:
        self._is_windows = isinstance(folders["home"][0], PureWindowsPath)
        self._forms = {name: _forms(paths[0]) for name, paths in folders.items()}
        known = [
            (text, name, form)
            for name, paths in folders.items()
            for path in paths
            for form, text in _forms(path).items()
            if path.parent != path
        ]
        self._known = sorted(known, key=lambda each: -len(each[0]))
        self._lowered = {text.lower() for text, _, _ in known}
        texts = "|".join(f"({re.escape(text)})" for text, _, _ in self._known) or "(?!)"
        any_folder = f"(?i:{texts})" if self._is_windows else f"(?:{texts})"
        self._start = "(?i:" + ("|".join(map(re.escape, sorted(self._lowered))) or "(?!)") + ")"
        self._path = re.compile(rf"(?a:(?<![\w.~-])|(?<=\\[nt])){any_folder}(?a:(?![\w-]|\.\w))")

    def _below(self, text: str, found: re.Match[str], separator: str) -> str:
        """The rest of the path that starts with `found`. Only one that starts a string may have spaces."""
        space = r"| (?!-[-\w])" if text.endswith('"', 0, found.start()) else ""
        name = rf'(?:(?!\$\{{|{self._start})(?:[^\s"\\/<>|:]|\\u[0-9a-f]{{4}}{space}))*'
        rest = re.compile(rf"(?:(?:{separator}){name})*").match(text, found.end())
        return rest[0] if rest else ""

    def _placeholder(self, text: str, found: re.Match[str]) -> tuple[str, str]:
        """What stands for a folder, and the path below it that this covers too."""
        spelling, folder, form = self._known[(found.lastindex or 1) - 1]
        if not self._is_windows:
            is_like_windows = not form and text.startswith(_SEPARATORS[""], found.end())
            return f"${{{folder}{'-path' if is_like_windows else form}}}", ""
        form = "-path" if not form and text.endswith(("file://", "file:///"), 0, found.start()) else form
        case = "".join(f"~{place}" for place, letter in enumerate(found[0]) if letter != spelling[place])
        placeholder = f"${{{folder}{form}{case}}}"
        if not (separator := _SEPARATORS.get(form)):
            return placeholder, ""
        below = self._below(text, found, re.escape(separator) + "|/")
        return placeholder + below.replace("/", "\0").replace(separator, "/").replace("\0", _SLASH), below

    def contracted(self, text: str) -> str:
        text = _PLACEHOLDER.sub(lambda found: "${$}" + found[0][1:], text)
        lowered = text.lower()
        return _replaced(self._path, self._placeholder, text) if any(map(lowered.__contains__, self._lowered)) else text

    def _on_windows(self, text: str, found: re.Match[str]) -> tuple[str, str]:
        form = found["form"]
        if not form and text.endswith("file://", 0, found.start()):
            form = "-uri"
        elif form == "-uri" and text.endswith("file:///", 0, found.start()):  # as version 0.1 wrote it
            return self._forms[found["folder"]]["-escaped-uri"].removeprefix("/"), ""
        swapped = set(map(int, found["case"].split("~")[1:]))
        path = "".join(c.swapcase() if at in swapped else c for at, c in enumerate(self._forms[found["folder"]][form]))
        if not (separator := _SEPARATORS.get(form)):
            return path, ""
        below = self._below(text, found, "/|" + re.escape(_SLASH))
        return path + "/".join(part.replace("/", separator) for part in below.split(_SLASH)), below

    def _on_posix(self, text: str, found: re.Match[str]) -> tuple[str, str]:
        path = self._forms[found["folder"]][found["form"]]
        if found["form"] and text.endswith("file:///", 0, found.start()):  # the third slash came before a drive
            path = path.removeprefix("/")
        # Version 0.1 kept the backslashes of Windows.
        has_backslashes = not found["form"] and text.endswith('"', 0, found.start())
        below = self._below(text, found, r"\\\\(?!\\)") if has_backslashes else ""
        return path + below.replace(_SEPARATORS[""], "/"), below

    def expanded(self, text: str) -> str:
        def spelled(text: str, found: re.Match[str]) -> tuple[str, str]:
            if found["literal"]:
                return found["literal"], ""
            return self._on_windows(text, found) if self._is_windows else self._on_posix(text, found)

        return _replaced(_PLACEHOLDER, spelled, text)
