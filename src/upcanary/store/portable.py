"""Makes committed text independent of where the project and the home folder are."""

import re
from pathlib import Path
from urllib.parse import quote

from upcanary.support import codec
from upcanary.support.places import project_root

_PLACEHOLDER = re.compile(rb"\$\{(project|project-uri|home|home-uri|\$)\}")


class Anchors:
    """Works on serialised JSON, so that keys, URIs and paths inside longer texts are all covered."""

    def __init__(self, store: Path) -> None:
        self._paths = {b"$": b"$"}
        self._names: dict[bytes, bytes] = {}
        for name, folder in ((b"project", project_root(store)), (b"home", Path.home())):
            self._paths[name] = codec.dumps(str(folder))[1:-1]
            self._paths[name + b"-uri"] = quote(folder.as_posix()).encode()
            for spelling in (folder, folder.resolve()) if folder.parent != folder else ():
                self._names.setdefault(codec.dumps(str(spelling))[1:-1], name)
                self._names.setdefault(quote(spelling.as_posix()).encode(), name + b"-uri")
        longest_first = b"|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or b"(?!)"
        self._path = re.compile(rb"(?:(?<![\w.~-])|(?<=\\[nt]))(?:%s)(?![\w-]|\.\w)" % longest_first)

    def contracted(self, text: bytes) -> bytes:
        text = _PLACEHOLDER.sub(rb"${$}{\1}", text)
        if not any(path in text for path in self._names):
            return text
        return self._path.sub(lambda match: b"${%s}" % self._names[match[0]], text)

    def expanded(self, text: bytes) -> bytes:
        return _PLACEHOLDER.sub(lambda match: self._paths[match[1]], text)
