"""Makes a server's text safe to show: nothing in it is invisible, moves the cursor or commands a CI runner."""

import re
import time
import unicodedata

from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import count

_EMOJI = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    "\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_TAG_OFFSET = 0xE0000
_FLAGS = "|".join("".join(chr(_TAG_OFFSET + ord(c)) for c in code) for code in ("gbeng", "gbsct", "gbwls"))
_UNUSUAL = lazy_pattern(
    f"(?P<emoji>\U0001f3f4(?:{_FLAGS})\U000e007f|[0-9#*]\ufe0f\u20e3|{_EMOJI}[\ufe0e\ufe0f]?(?:\u200d(?={_EMOJI}))?)"
    "|(?P<tags>[\U000e0020-\U000e007e]+)"
    "|[^\t\n -~]"
)
_INVISIBLE_CATEGORIES = frozenset(("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"))
# Letters, marks and symbols that draw nothing: fillers, variation selectors and the empty Braille cell.
_BLANK = lazy_pattern(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_COMMAND = lazy_pattern(r"^[^\S\n]*+(?=::)|##(?:vso)?(?=\[)", re.MULTILINE)


def _spelled_out(match: re.Match[str]) -> str:
    found = match[0]
    if match["tags"]:
        return f"<hidden: {''.join(chr(ord(tag) - _TAG_OFFSET) for tag in found)}>"
    if match["emoji"] or not (unicodedata.category(found) in _INVISIBLE_CATEGORIES or _BLANK.match(found)):
        return found
    return f"<U+{ord(found):04X}>"


def visible(text: str) -> str:
    """Apply this last: joining, clipping or wrapping safe pieces can form a workflow command again."""
    return _COMMAND.sub(r"\g<0>\\", _UNUSUAL.sub(_spelled_out, text))


def one_line(text: str) -> str:
    """For names and the like, where a line break could forge a line of the report."""
    return visible(text.replace("\n", "↵"))


def clip(text: str, width: int | None) -> str:
    if width is None or len(text) <= width:
        return text
    return f"{text[:width]}… ({count(len(text) - width, 'more character')})"


def local_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(at, 0), 1e10)))


def size(number_of_bytes: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if number_of_bytes >= scale:
            return f"{number_of_bytes / scale:.1f} {unit}"
    return f"{number_of_bytes} B"
