"""Splits a command that a person typed as one text."""

import re
import shlex
import sys

# In single quotes; in double quotes; an escaped quote; and a backslash or an apostrophe (O'Brien) that is only itself.
_WINDOWS_PIECE = r"""(?<!\w)'[^']*+'|"(?P<quoted>(?:\\"(?=\S)|[^"])*+)"|\\"|(?P<plain>\\|(?<=\w)')"""


def split_command(text: str, platform: str = sys.platform) -> list[str]:
    """As a POSIX shell would, except that on Windows a backslash is part of a path. Raises ValueError."""
    return shlex.split(re.sub(_WINDOWS_PIECE, _for_posix, text) if platform == "win32" else text)


def _for_posix(piece: re.Match[str]) -> str:
    literal = piece["quoted"] or piece["plain"]
    return shlex.quote(literal.replace('\\"', '"')) if literal else piece[0]
