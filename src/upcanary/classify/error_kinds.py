"""An error's wording without what varies between calls and runs, so that an acceptance covers that error alone."""

import re

from upcanary.classify.error_causes import STATUS, argument_values, without_frames
from upcanary.support.json_values import JsonObject, member
from upcanary.support.words import word_set

_BLANK = "…"
# An argument may be such a word by chance, and the message does not repeat it then.
_COMMON = word_set("a an the is are was not no to of in on off for and or error failed found invalid true false none")
# Names in the server's code and status codes are the same on every call, and tell one error from another.
_STEADY = (
    rf"(?i:{STATUS})[45]\d\d\b"
    r"|(?:attribute|argument|parameter|reading|property|column|field|table|key|named|name|KeyError):? ['\"][\w.]+['\"]"
    r"|'\w+' (?:object|is a required)|^'\w+'$|[Uu]nrecognized key: \S+"
    r"|\"(?:message|error|detail)\": ?\"|\"(?:code|expected|path)\":[\s\[]*\"\w+\"|\"\w+\":"
)
_VARYING = (
    r"(?<!\w)(?:'[^'\n]{0,300}'|\"[^\"\n]{0,300}\"|`[^`\n]{0,300}`|“[^”\n]{0,300}”)"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b|\b[AP]M\b|\b[a-f]{6,}\b"
    r"|(?<![^\s'\"(),;=\[\]{}])[^\s'\"(),;=\[\]{}]*?[\d/\\@][^\s'\"(),;=\[\]{}]*(?<![.:])"
)


def error_kind(text: str, params: JsonObject) -> str:
    """Equal for the same error on any call of a tool and in any checkout, and different for another error."""
    values = {value.strip() for value in argument_values(member(params, "arguments"))} | {str(params.get("uri", ""))}
    wording = without_frames(text)
    repeated = (value for value in values if value and value.lower() not in _COMMON and value in wording)
    for value in sorted(repeated, key=lambda value: (-len(value), value)):
        if not value.isdigit():
            # Inside a path or a longer name, the whole of that is blanked below.
            wording = re.sub(rf"(?<![\w-])(?<!\b[Tt]he ){re.escape(value)}(?![\w-])", "0", wording)
    wording = re.sub(r"""(['"])0\1""", "0", wording)
    wording = re.sub(rf"({_STEADY})|{_VARYING}", lambda found: found[1] or _BLANK, wording)
    return " ".join(re.sub(rf"{_BLANK}(?:[\s,:]*{_BLANK})+", _BLANK, wording).split())
