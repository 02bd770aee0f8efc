"""Tells text that reports a failure from text that only mentions one, such as a log or a ticket.

Nearly all text is data, so a few cue words are looked for first, and the patterns are compiled only when one is there.
"""

import re

from upcanary.classify.error_causes import argument_values, cause_of, without_frames
from upcanary.support.json_values import JsonObject

_LOWER_CASE_WORDS = bytes(byte | 32 if bytes([byte]).isalpha() else 32 for byte in range(256))
_CUES = frozenset(
    b"failed failure unable cannot t could not no invalid unknown unsupported missing denied refused unauthorized "
    b"forbidden exceeded timed wrong fatal panic traceback only required many unavailable gateway expired http".split()
)
_DECORATION = r"(?:[^\w\s'\"+|/.•-]|\s){0,12}"
_NOT_A_FIGURE = r"(?![\s*]*(?:[-+±\d.,e%]+|none|null|false|no|n/a)[ \t]*(?:\n|$))"
_STATISTIC = r"(?!(?:no|last|latest|recent|first|top|common|standard|mean|sample|example|fix|fixed|add|on)\b)"
_DOING = r"(?!handling|logging|tracking|reporting|monitoring)\w+ing\b"
# How an error announces itself, whatever follows.
_ANNOUNCED = (
    rf"{_STATISTIC}(?:\w[\w.-]* ){{0,3}}[\w.]*(?:error|exception)(?: ?[(\[][\w .-]{{1,30}}[)\]]| -?\d+)?"
    rf"(?:\**(?::(?!\w)|[\]>!]| - ){_NOT_A_FIGURE}|\**[ \t]*(?:\n|$))"
    rf"|(?:error|exception) (?:{_DOING}|(?:in|while|during|from|when|with|occurred)\b|(?:[\w'-]+ ){{0,3}}[\w'-]+: \D)"
    r"(?<!rate: .)(?<!level: .)(?<!budget: .)|error (?:handling|logging) [\w ]{1,30}: "
    r"|(?:sorry, |oops\W+)?(?:an? (?:\w+ ){0,2}(?:error|exception) (?:has |was )?(?:occurred|encountered)"
    r"|there was an? (?:error|problem)|(?:i )?encountered an error|something went wrong)"
    r"|(?:failed|unable) to \w|(?:failed|failure|fatal|panic): \D|traceback \(most recent call last\)"
    r"|(?:[a-z_]+ ){1,3}failed(?:: \D| with (?:status|code|exit|error)| due to| because)"
)
# Sentences that are errors when they are all that is said.
_STATED = (
    r"(?:sorry, )?(?:i )?(?-i:(?:[Cc]ould not|[Cc]ouldn't|[Cc]annot|[Cc]an't) (?!find any)[a-z])"
    r"|(?:invalid|unsupported|unknown|missing required) (?![\w ]{0,30}s: \d+\s*$)[\w'\"]"
    r"|missing (?:\w+ )?(?:param|arg|api|token|credential|env)"
    r"|(?:\w+ ){0,2}(?:query|request|search|call|operation|execution|command|connection|authentication|login|lookup"
    r"|validation|fetch) (?:failed|timed out|refused|required)\b"
    r"|(?:permission|access) denied|(?:[45]\d\d\W+)?(?:unauthorized|forbidden)(?:\s*$|[.:] ?)|http\W+[45]\d\d\b"
    r"|not (?:authenticated|authorized|logged in|connected)\b|(?:\w+ )?(?:rate limit|quota) exceeded"
    r"|(?:[45]\d\d\W+)?(?:too many requests|bad gateway|service unavailable)|only [\w ,/]{1,40} (?:allowed|supported)"
    r"|(?:[^\s:]+ ){0,6}(?:not found|(?:does not|doesn't) exist|is not a function|is not defined)"
    r"(?:\W*$|[.:] | (?:in|at|for|on|with|or) )|'\w+' object (?:has no attribute|is not )|no such \w"
    r"|no (?!match|result|data|content|output|information|history)(?:\w+ )?\w+(?<!s) found (?:for|with) "
    r"|\S+ (?:\w+ ){0,2}(?:is required|is not set|has expired)\W*$"
)
_LOG_OR_RECORD_LINE = (
    r"(?m)^\W{0,3}(?:(?:INFO|DEBUG|LOG|WARN|WARNING|NOTICE|TRACE)\b|\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d"
    r"|(?i:state|assignee|author|reporter|labels|tags|priority|created|updated|from|first seen|last seen|events)\W*:"
    r"|(?i:status\W*: ?\W*(?:open|closed|resolved|unresolved|done|to do|in progress)))"
)
_EXPLAINING_LINE = r"(?im)^(?:\s|\W|$|[\w ]{1,20}:)|\b(?:please|try|check|use|make sure|ensure|see|must|available)\b"
_LOG_NAME = r"(?i)(?:^|[\W_])(?:logs?|syslog|std(?:out|err)|tail|container|pod|pid)(?:$|[\W_])|\.(?:out|err)$"
_TEXT_FILE = r"(?i)\.(?:txt|md|rst|json|jsonl|ndjson|ya?ml|html?|eml|csv)$"
_ABOUT_READING = r"(?i)\b(?:read|open|fetch|retriev|execut|get|file|path|log(?:s|\b)|tool|query)"


def has_cue(text: str) -> bool:
    words = text[:120].encode("ascii", "replace").partition(b"\n")[0].translate(_LOWER_CASE_WORDS)
    return words.find(b"error") >= 0 or words.find(b"exception") >= 0 or not _CUES.isdisjoint(words.split())


def asked_documents(arguments: JsonObject) -> dict[str, str]:
    """The logs and text files that a call names, each with "log" or its file ending. They can hold anything."""
    documents = {}
    for key, value in arguments.items():
        name = str(value)[-200:] if isinstance(value, str | int) else ""
        if re.search(_LOG_NAME, key) or (" " not in name and re.search(_LOG_NAME, name)):
            documents[name] = "log"
        elif ending := re.search(_TEXT_FILE, name):
            documents[name] = ending[0].lower()
    return documents


def names_one(message: str, documents: dict[str, str]) -> bool:
    """Whether a message names a document, as a failure to read it does and its contents seldom do."""
    return any(len(name) > 3 and "." in name and name.rpartition("/")[2] in message for name in documents)


def _is_the_document(text: str, arguments: JsonObject) -> bool:
    documents = asked_documents(arguments)
    if not documents or names_one(text.partition("\n")[0], documents):
        return False
    if "log" not in documents.values():
        return text.endswith("\n") or "\n" in without_frames(text).strip()
    return "\n" in text or not (re.search(_ABOUT_READING, text) or cause_of(text, {}) in ("exception", "missing"))


def _goes_on_as_data(rest: str) -> bool:
    return bool(re.search(_LOG_OR_RECORD_LINE, rest)) or ("\n" in rest and not re.search(_EXPLAINING_LINE, rest))


def _was_searched_for(opening: str, arguments: JsonObject) -> bool:
    values = (value.lower() for value in argument_values(arguments))
    return any(has_cue(value) and (opening.startswith(value) or opening in value) for value in values)


def reports_failure(text: str, arguments: JsonObject) -> bool:
    """Whether a tool's text says that the call failed."""
    if not has_cue(text):
        return False
    opening = re.sub(rf"^{_DECORATION}", "", text[:2000]).rstrip()
    line, _, rest = opening.partition("\n")
    stands_alone = len(line) <= 300 and (not rest or (rest[0] == "\n" and len(text) < 1500))
    if not (re.match(f"(?i){_ANNOUNCED}", opening) or (stands_alone and re.match(f"(?i){_STATED}", line))):
        return False
    return not (
        _goes_on_as_data(rest) or _was_searched_for(line.lower(), arguments) or _is_the_document(text, arguments)
    )
