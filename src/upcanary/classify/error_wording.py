"""Tells text that reports a failure from text that only mentions one, such as a log or a ticket.

Nearly all text is data, so a few cue words are looked for first, and the patterns are compiled only when one is there.
"""

import re

from upcanary.classify.error_causes import argument_values, cause_of, without_frames
from upcanary.support.json_values import JsonObject

_LOWER_CASE_WORDS = bytes(byte | 32 if bytes([byte]).isalpha() else 32 for byte in range(256))
_CUES = frozenset(
    b"failed failure unable cannot t could not no invalid unknown unsupported missing denied refused unauthorized "
    b"forbidden exceeded timed timeout wrong fatal panic traceback only required many unavailable gateway expired "
    b"http bad err errno econnrefused econnreset enotfound etimedout".split()
)
# Emoji and Markdown, then a line that only introduces the outcome.
_LEAD_IN = (
    r"(?i)^(?:[^\w'\"+|/.•-]{0,12}(?:(?:results?|response)\W{0,3}|(?:query|sql): .*|success: false)\n)?"
    r"[^\w'\"+|/.•-]{0,12}"
)
_NOT_A_FIGURE = r"(?![\s*]*(?:(?:[-+±\d.,e%]+|none|null|false|no|n/a)[ \t]*(?:\n|$)|\d+\.\d+[ %]))"
# A word that says where an error arose, as in "Database error", and not one that talks about errors.
_SOURCE = (
    r"(?!(?:no|last|latest|recent|first|top|common|standard|mean|sample|example|fix|fixed|add|handle|on|of|and|the"
    r"|with|without|class|except|raise|throw|new)\b)[a-z]+(?:\d|[.-][a-z]+)?[a-z]* "
)
_TOPIC = (
    r"(?!(?:handling|logging|tracking|reporting|monitoring|rates?|levels?|budget|count|types?|codes?|logs?|summary"
    r"|stats|statistics|details|reports?|analysis|trends?)\b)"
)
# How an error announces itself, whatever follows.
_ANNOUNCED = (
    rf"(?:{_SOURCE}){{0,3}}(?:[\w.]*(?:error|exception)(?: ?[(\[][\w .-]{{1,30}}[)\]]| -?\d+(?: \(\w+\))?)?"
    rf"\**(?::(?!\w)|[\])>!]){_NOT_A_FIGURE}|error(?: - |\**[ \t]*(?:\n|$)))|[\w.]+exception\s+at "
    rf"|(?:unexpected |internal )?(?:error|exception) {_TOPIC}"
    r"(?:(?:\w+ing|in|while|during|from|when|with|occurred)\b"
    rf"|(?:[\w'-]+ ){{0,3}}[\w'-]+:{_NOT_A_FIGURE})|error (?:handling|logging) (?!in )[\w ]{{1,30}}: |error code: [45]"
    r"|(?:sorry, |oops\W+)?(?:an? (?:\w+ ){0,2}(?:error|exception) (?:has |was )?(?:occurred|encountered)"
    r"|there was an? (?:error|problem)|(?:i )?encountered an error|something went wrong|i (?:was|am) unable to)"
    r"|(?:failed|unable) to \w|traceback \(most recent call last\)|\d+ validation errors? for |status: error\n+message"
    rf"|(?:(?:{_SOURCE}){{0,3}}failed|failure|fatal|panic):{_NOT_A_FIGURE}"
    rf"|(?:{_SOURCE}){{1,3}}failed (?:with (?:status|code|exit|error)|due to|because)"
    r"|errno -?\d|(?:\w+ )?(?-i:E(?:NOENT|ACCES|PERM|ISDIR|NOTDIR|CONNRE[A-Z]+|NOTFOUND|TIMEDOUT)\b|ERR [a-z])"
)
# Sentences that are errors when they are all that is said.
_STATED = (
    r"(?!.*: (?:no|none|false|yes|true)$)(?:"
    r"(?:sorry, )?(?:i )?(?-i:(?:[Cc]ould not|[Cc]ouldn't|[Cc]annot|[Cc]an't) (?!find any)[a-z])"
    r"|(?:invalid|unsupported|missing required) (?![\w ]{0,30}s: \d+\s*$)[\w'\"]|bad request\b|timeout: [a-z]+ "
    r"|unknown (?:(?:\w+ ){0,2}\w+(?:: | ['\"`])|(?:error|tool|session)\b)"
    r"|missing (?:\w+ )?(?:param|arg|api|token|credential|env)|(?:\w+ ){1,3}could not be \w+"
    r"|(?:\w+ ){0,2}(?:query|request|search|call|operation|execution|command|connection|authentication|login|lookup"
    r"|validation|fetch|retrieval|\w+ing \w+) "
    r"(?:failed|timed out|refused|required)(?:$|[.:!,]| (?:to|for|after|on|at|by|-) )"
    r"|(?:permission|access) denied|(?:[45]\d\d\W+)?(?:unauthorized|forbidden)(?:\s*$|[.:] ?)|http\W+[45]\d\d\b"
    r"|not (?:authenticated|authorized|logged in|connected)\b|(?:\w+ )?(?:rate limit|quota) exceeded|you have exceeded"
    r"|(?:[45]\d\d\W+)?(?:too many requests|bad gateway|service unavailable)|only [\w ,/]{1,40} (?:allowed|supported)"
    r"|(?!(?:match|result)e?s? )(?:[^\s:]+ ){0,6}"
    r"(?:not found|(?:does not|doesn't) exist|is not a function|is not defined)"
    r"(?:\W*$|[.:] | (?:in|at|for|on|with|or) )|'\w+' object (?:has no attribute|is not )|no such \w"
    r"|no (?!match|result|data|content|output|information|history)(?:\w+ )?\w+(?<!s) found (?:for|with) "
    r"(?!(?:the |your )?(?:pattern|query|search|filter))"
    r"|(?:\w+ ){0,3}(?-i:[a-z_]*(?:key|token)|\w+_\w+|'\w+') (?:\w+ ){0,2}"
    r"(?:is (?:required|missing|not set)|has expired))"
)
_LOG_OR_RECORD_LINE = (
    r"(?m)^\W{0,3}(?:(?:INFO|DEBUG|LOG|WARN|WARNING|NOTICE|TRACE)\b|\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d"
    r"|(?i:state|assignee|author|reporter|labels|tags|priority|created|updated|from|first seen|last seen|events)\W*:"
    r"|(?i:status\W*: ?\W*(?:open|closed|resolved|unresolved|done|to do|in progress)))"
)
_DETAIL_LINE = r"(?m)^(?:\W|$|[\w ]{1,20}:)"
_ADVICE = r"(?i)\b(?:please|try|check|use|make sure|ensure|see|must|available)\b"
_LOG_NAME = r"(?i)(?:^|[\W_])(?:logs?(?!.level)|syslog|std(?:out|err)|tail|container|pod|pid)(?:$|[\W_])|\.(?:out|err)$"
_TEXT_FILE = r"(?i)\.(?:txt|md|rst|json|jsonl|ndjson|ya?ml|html?|eml|csv)$"
_FILE_KEY = r"(?i)path|file(?:_?(?:path|name))?"
_ABOUT_READING = r"(?i)\b(?:read|open|fetch|retriev|execut|get|file|path|log(?:s|\b)|tool|query)"


def has_cue(text: str) -> bool:
    words = text[:100].encode("ascii", "replace").translate(_LOWER_CASE_WORDS)
    return words.find(b"error") >= 0 or words.find(b"exception") >= 0 or not _CUES.isdisjoint(words.split())


def asked_documents(arguments: JsonObject) -> dict[str, str]:
    """The logs and files that a call names, which can hold anything. Each maps to "log", its ending or "file"."""
    documents = {}
    for key, value in arguments.items():
        name = str(value)[-200:] if isinstance(value, str | int) else ""
        if re.search(_LOG_NAME, key) or (" " not in name and re.search(_LOG_NAME, name)):
            documents[name] = "log"
        elif ending := re.search(_TEXT_FILE, name):
            documents[name] = ending[0].lower()
        elif re.fullmatch(_FILE_KEY, key):
            documents[name] = "file"
    return documents


def names_one(message: str, documents: dict[str, str]) -> bool:
    """Whether a message names a document, as a failure to read it does and its contents seldom do."""
    return any(len(name) > 3 and "." in name and name.rpartition("/")[2] in message for name in documents)


def _is_the_document(text: str, arguments: JsonObject) -> bool:
    documents = asked_documents(arguments)
    if not documents or names_one(text.partition("\n")[0], documents):
        return False
    if "log" not in documents.values():
        rest = without_frames(text).strip().partition("\n")[2]
        is_explained = re.match(_ADVICE, rest.strip()) or cause_of(text, {}) == "exception"
        return text.endswith("\n") or bool(rest and not is_explained)
    return "\n" in text or not (re.search(_ABOUT_READING, text) or cause_of(text, {}) in ("exception", "missing"))


def _goes_on_as_data(rest: str) -> bool:
    is_plain_list = "\n" in rest and not re.search(_DETAIL_LINE, rest) and not re.search(_ADVICE, rest)
    return is_plain_list or re.search(_LOG_OR_RECORD_LINE, rest) is not None


def _was_searched_for(opening: str, arguments: JsonObject) -> bool:
    values = (value.lower() for value in argument_values(arguments))
    return any(has_cue(value) and (opening.startswith(value) or opening in value) for value in values)


def reports_failure(text: str, arguments: JsonObject) -> bool:
    """Whether a tool's text says that the call failed."""
    if not has_cue(text):
        return False
    opening = re.sub(_LEAD_IN, "", text[:2000]).rstrip()
    line, _, rest = opening.partition("\n")
    stands_alone = len(line) <= 300 and (not rest or (rest[0] == "\n" and len(text) < 1500))
    if not (re.match(f"(?i){_ANNOUNCED}", opening) or (stands_alone and re.match(f"(?i){_STATED}", line))):
        return False
    is_ticket = re.search(r"\(#\d+\)$", line)
    return not (
        is_ticket
        or _goes_on_as_data(rest)
        or _was_searched_for(line.lower(), arguments)
        or _is_the_document(text, arguments)
    )
