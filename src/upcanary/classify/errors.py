"""Whether an answer is an error, and whether its cause lies outside the server.

A wrong outside cause hides a real break, so doubt means no.
"""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.support.json_values import JsonObject
from upcanary.wire.protocol import texts

_ERROR_TEXT = re.compile(r"\s{0,8}Error:")
# The cause is at the start of a message, or at the end of a traceback.
_EDGE = 2000
_STATUS = r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|code|error|returned|responded with|failed with)\W{0,4}"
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
)

_CAUSES = {
    "rate-limit": (
        rf"{_STATUS}429{_NO_COUNT}|too many requests|\brate[ _-]?limit(?:ed\b|[ _]?(?:exceeded|reached|hit|error))",
        r"(?:exceeded|reached|hit|over) (?:\w+ ){0,4}(?:rate[ -]limit|quota|usage limit)",
        r"(?<!disk )quota[ _]?(?:\w+ ){0,2}(?:exceeded|exhausted|reached)",
        r"resource_exhausted|throttl(?:ed|ingexception)",
        r"insufficient[ _](?:quota|credits)|out of credits|payment required",
    ),
    "credentials": (
        rf"{_STATUS}40[13]{_NO_COUNT}|\b40[13]\W{{1,3}}(?:forbidden|client error)|forbidden\W{{1,3}}403\b",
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
        r"\b(?:invalid|missing) token\W*$",
        r"\bexpired ?token|invalid or expired token|access denied for user|insufficient[ _](?:\w+ )?scopes?",
    ),
    "unreachable": (
        rf"{_STATUS}50[234]{_NO_COUNT}|bad gateway|service (?:temporarily )?unavailable|gateway time-?out",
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


def _values(arguments: JsonObject) -> Iterator[str]:
    pending: list[Any] = [arguments]
    for value in pending:
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            yield str(value)


def outside_cause(message: str, arguments: JsonObject) -> str | None:
    """One of "credentials", "rate-limit" and "unreachable", or None if the server itself may be at fault."""
    text = message if len(message) <= 2 * _EDGE else f"{message[:_EDGE]}\n{message[-_EDGE:]}"
    if re.search(_INSIDE, text):
        return None
    values = set(_values(arguments))
    given = "\n".join(values).lower()
    for cause, patterns in _CAUSES.items():
        for hit in re.finditer(f"(?i){'|'.join(patterns)}", text):
            # An error that repeats what the call said, such as a search for "rate limit exceeded", is no evidence.
            status = re.search(r"\b[45]\d\d$", hit[0])
            if hit[0].lower() not in given and not (status and status[0] in values):
                return cause
    return None


def is_error(response: JsonObject) -> bool:
    result = response.get("result")
    if type(result) is not dict or result.get("isError") is True:
        return True
    for text in texts(result):
        return _ERROR_TEXT.match(text) is not None
    return False


def error_text(response: JsonObject) -> str:
    error = response.get("error")
    if isinstance(error, dict):
        return str(error.get("message", "")) + (f" ({error['data']})" if error.get("data") else "")
    if not isinstance(response.get("result"), dict):
        return "the answer has no result object"
    return "\n".join(texts(response["result"]))
