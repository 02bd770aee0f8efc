"""What an error's message says about its cause.

A wrong outside cause hides a real break, so doubt means no.
"""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.model.calls import ErrorClass
from upcanary.support.json_values import JsonObject

# The cause is at the start of a message, or at the end of a traceback.
_EDGE = 2000
STATUS = r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|code|error|returned|responded with|failed with)\W{0,4}"
# "Error: 401 not found" names an id, and "returned 429 rows" a count.
_NO_COUNT = r"\b(?! (?:not found|rows|items|results|records|bytes))"
_SECRET = (
    r"(?:api[ _-]?(?:key|token)|(?:access|auth|authentication|bearer|refresh|oauth|bot|session|security)[ _-]?token"
    r"|credentials?|authorization header|(?:access|secret|subscription|license) key|client[ _]secret|jwt)"
)
_VARIABLE = r"(?-i:\b[A-Z][A-Z0-9_]{0,60}_(?:(?:API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD|PAT)\b)"
_IS = r"(?:(?:is|was|has|have|are|were|been|provided|header|env|environment|var|variable) ){0,4}"
_LACKING = (
    r"(?:missing|invalid|expired|revoked|incorrect|required|rejected"
    r"|not (?:set|found|valid|provided|configured|defined))"
)

# The server refused the call itself, or broke in its own code, whatever other words the message has.
_INSIDE = (
    r"(?i)-3260[12]\b|validation (?:error|failed)|invalid (?:arguments?|param\w*|input)\b|invalid_type"
    r"|(?:unknown|unexpected|unrecognized|unsupported) (?:keyword )?(?:param|argument|field|propert|key|option|tool)"
    r"|required (?:positional |keyword-only )?(?:argument|parameter|property|field)|additional properties"
    r"|\b(?:argument|parameter|property|field) \S{1,60} is (?:required|missing)|missing (?:argument|parameter|field)"
    r"|cannot read propert|is not a function|has no attribute|(?:reference|name|import|syntax|modulenotfound)error"
    r"|cannot find module|no such (?:column|table|file)|\benoent\b|outside (?:of )?(?:the )?allowed"
    r"|\b(?:syntax|parser?|lexer) ?error"
)

_CAUSES: dict[ErrorClass, tuple[str, ...]] = {
    "rate-limit": (
        rf"{STATUS}429{_NO_COUNT}|too many requests|\brate[ _-]?limit(?:ed\b|[ _]?(?:exceeded|reached|hit|error))",
        r"(?:exceeded|reached|hit|over) (?:\w+ ){0,4}(?:rate[ -]limit|quota|usage limit)",
        r"(?<!disk )quota[ _]?(?:\w+ ){0,2}(?:exceeded|exhausted|reached)",
        r"resource_exhausted|throttl(?:ed|ingexception)",
        r"insufficient[ _](?:quota|credits)|out of credits|payment required",
    ),
    "credentials": (
        rf"{STATUS}40[13]{_NO_COUNT}|\b40[13]\W{{1,3}}(?:forbidden|client error)|forbidden\W{{1,3}}403\b",
        r"\bunauthori[sz]ed\b(?! (?:path|file|director|command|operation|tool|access to))|\bunauthenticated\b",
        r"\bnot (?:authenticated|logged in)\b",
        r"(?:authentication|authorization|login)[ _]?(?:failed|required|error|failure)",
        r"(?:requires|failed to) authenticat",
        r"\b(?:invalid_auth|not_authed|invalid_grant|invalid_client|noauth|wrongpass)\b",
        rf"\b(?:{_LACKING}|no|bad|unable to locate|could not load)[ _-]?(?:\w+ ){{0,2}}(?:x-)?{_SECRET}\b",
        rf"{_SECRET}\W{{0,2}}{_IS}{_LACKING}",
        rf"{_VARIABLE}\W{{1,2}}{_IS}(?:{_LACKING}|must be set)",
        rf"(?:missing|set|keyerror)\W{{1,3}}(?:\w+:? ){{0,4}}{_VARIABLE}",
        r"(?<!page )(?<!pagination )(?<!continuation )\btoken[ _](?:has |is |was |been ){0,2}(?:expired|revoked)",
        r"\b(?:invalid|missing) token[.!]?(?:[\"']\s*\}+| \(code \w+\))?\s*$",
        r"\bexpired ?token|invalid or expired token|access denied for user|insufficient[ _](?:\w+ )?scopes?",
    ),
    "unreachable": (
        rf"{STATUS}50[234]{_NO_COUNT}|bad gateway|service (?:temporarily )?unavailable|gateway time-?out",
        r"\be(?:connrefused|connreset|notfound|timedout|ai_again|hostunreach|netunreach)\b",
        r"connection (?:refused|reset|timed out)|connect(?:ion)?[ _]?(?:timeout|error)|\bread ?time(?:out|d out)",
        r"getaddrinfo|name or service not known|failure in name resolution|no such host|could not resolve host",
        r"(?:network|host) (?:is )?unreachable|no route to host|socket hang up|\bfetch failed|\bnetwork ?error",
        r"(?:could not|couldn't|cannot|can't|unable to|failed to) (?:connect to|establish a new connection)",
        r"all connection attempts failed|upstream (?:\w+ ){0,2}(?:timed out|timeout)|(?:dial tcp|i/o timeout)",
        r"net::err_(?:name_not|connection|internet|cert|ssl|timed_out|address)|certificate[ _]verify[ _]failed",
        r"self[ _-]signed[ _]cert|cert(?:ificate)?[ _]has[ _]expired",
        r"unable to (?:verify the first|get local issuer) cert",
        r"(?:tls|ssl) handshake|x509: |(?<!-32001: )request timed out|timeout of \d+ ?ms exceeded",
    ),
}

# The server's own code failed, which no change of data explains.
_EXCEPTION = (
    r"\b(?:type|reference|attribute|name|key|index|import|modulenotfound|unboundlocal|syntax|assertion|recursion"
    r"|notimplemented|nomethod|noclassdeffound|nosuchmethod)error\b"
    r"|(?:nullpointer|nullreference|classcast|invalidcast|classnotfound|outofbounds|outofrange)exception"
    r"|\bis not (?:a function|a constructor|defined|iterable)\b|cannot (?:read|set|destructure) propert"
    r"|\b(?:undefined|null) is not an? |cannot convert undefined|before initialization|maximum call stack"
    r"|object (?:has no (?:attribute|len)|is not (?:callable|subscriptable)|does not support)|has no attribute"
    r"|\(\) (?:takes|missing|got) |unsupported operand|not supported between instances|unhashable type"
    r"|indices must be|values to unpack|can only concatenate|(?:list|tuple|string) index out of range"
    r"|local variable '|can't be used in 'await'|not json serializable|how to serialize|circular structure"
    r"|no module named|cannot find (?:module|package)|cannot import name|undefined method|object reference not set"
    r"|^panic: |\bpanicked at|nil pointer dereference|segmentation fault"
    r"|output validation|errors? for \w+output\b|invalid structured content|match the tool's output schema"
    r"|invalid tools/call result|\d validation errors? for |internal server error|^error executing tool \S+$"
    r"|(?:unknown|unexpected|unrecognized) (?:keyword )?(?:param|argument)"
    r"|\b(?:api|endpoint) (?:\w+ ){1,3}(?:removed|retired)"
    r"|(?:unknown|no such) tool\b|(?<!executing )\b(?:tool|method):? (?:[^\s:]{1,80} )?not found"
)
_MISSING = (
    r"not[ _-]?(?:be |been )?found|\benoent\b|\bno[ _]?such|(?:does|do|did) ?(?:not|n't) ?exist|non-?existent"
    r"|no longer (?:exists|available)|(?:been|was|is) (?:deleted|removed)|did not resolve"
    r"|(?:could ?not|couldn't|cannot|can't|unable to|failed to) (?:find|locate)|\bno (?:\S{1,40} ){1,4}(?:found|exists)"
    r"|\bno (?:\w+ ){1,2}(?:with|named|for) |\bno (?:active|open|running) |\bis not running"
    r"|unknown (?!error|param|arg|field|propert|option|op|action|command|method|type|format|mode|flag|reason)\w"
    r"|(?:invalid|expired|stale) (?:\w+ ){0,2}(?:session|handle|id)\b|(?:session|handle) (?:\S{1,60} ){0,2}expired"
    rf"|{STATUS}4(?:04|10)\b"
)
_FRAME = (
    r"(?m)^[ \t]+File \".*\n?(?:    .*\n?)*|^[ \t]+(?:at |from \S+:\d|/\S+:\d|\.\.\. \d+ more).*\n?"
    r"|^(?:Traceback \(most|During handling of|The above exception|goroutine \d|LINE \d+:|[ \t]*[~^]+$).*\n?"
)


def argument_values(arguments: JsonObject) -> Iterator[str]:
    """Every value in a call's arguments, as an answer would repeat it."""
    pending: list[Any] = [arguments]
    for value in pending:
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            yield str(value)


def _edges(message: str) -> str:
    return message if len(message) <= 2 * _EDGE else f"{message[:_EDGE]}\n{message[-_EDGE:]}"


def without_frames(message: str) -> str:
    """The start and end of a message, without the code that a stack trace quotes."""
    return re.sub(_FRAME, "", _edges(message))


def _says(pattern: str, text: str, arguments: JsonObject) -> bool:
    """An error that repeats what the call said, such as a search for "rate limit exceeded", is no evidence."""
    for hit in re.finditer(f"(?i){pattern}", text):
        words, status = hit[0].lower(), re.search(r"\b[45]\d\d$", hit[0])
        if not any(words in value.lower() or (status and status[0] == value) for value in argument_values(arguments)):
            return True
    return False


def outside_cause(message: str, arguments: JsonObject) -> ErrorClass | None:
    """One of "credentials", "rate-limit" and "unreachable", or None if the server itself may be at fault."""
    text = _edges(message)
    if re.search(_INSIDE, text):
        return None
    return next((cause for cause, patterns in _CAUSES.items() if _says("|".join(patterns), text, arguments)), None)


def cause_of(message: str, arguments: JsonObject) -> ErrorClass:
    """The class of a message that is known to be an error's."""
    text = without_frames(message)
    if cause := outside_cause(text, arguments):
        return cause
    if _says(_EXCEPTION, text, arguments):
        return "exception"
    return "missing" if _says(_MISSING, text, arguments) else "other"
