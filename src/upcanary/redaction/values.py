"""Tells a secret from the words, code and ids that also stand beside a secret's name."""

import re

from upcanary.support.lazy_patterns import lazy_pattern

_TYPE = r"(?i:str|string|secretstr|bytes|text|int|integer|number|bool|boolean|any|undefined|nil|null|none|true|false)"
_HOLDER = r"(?:self|this|var|local|data|module|process|os|env|config|settings|args|options|props|req|request|[a-z])"
# A lock holds its command as it is masked, so `--auth=none` and `TOKEN=$ABC` must stay masked.
_CODE = lazy_pattern(
    rf"(?:true|false|null|None|(?<= ){_TYPE}|{_HOLDER}(?:\.[A-Za-z_]+)+|(?<=[A-Z=] )\$[A-Z_]+|\$\d\d?|%s|:[a-z_]+)!?"
    r"(?![^\s,;)\"'`\\&\]}])"
    r"|(?:await|new|return|raise|!Ref|!Sub|!GetAtt) \w|Optional\[|\$?\{\{|\$\{[\w:-]+\}|<set to |<none>"
    r"|[a-z_]{1,60}\[-?\d\](?!\w)|(?:[a-z_]{1,60}(?:64)?\??\.(?:b64)?){0,8}[A-Za-z_]{1,60}(?:\.[A-Za-z_]{1,60}){0,8}"
    r"(?:\((?:[\"'\r\n]|[A-Za-z_.]{0,60}(?:\)(?!\w)|, |=))|\[[\"'])"
)
_NO_SECRET = lazy_pattern(
    r"\d{4}-\d\d-\d\d|\w+://|arn:|0x[\da-fA-F]{40}$|[.~]?/?[a-z]+/|.*\.[a-z]{2,4}$|[$<{%]|HEAD|\w+\(\d"
    r"|(?i:argon|sha|pbkdf|base|oauth|rfc|iso|cve|aes|utf|md|ed|v)-?\d"
)
_SWITCH = lazy_pattern(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})")
_WORD = lazy_pattern(r"[A-Za-z][a-z]{0,14}|[A-Z]{1,15}")
_UNSPOKEN = lazy_pattern(r"(?i)[^aeiouy]{5}|(?<![sm])q(?!u)")


def is_code(text: str, start: int) -> bool:
    """Whether a type, a call or a reference to a secret starts here."""
    return _CODE.match(text, start) is not None


def looks_secret(value: str, *, is_password: bool = False) -> bool:
    """For a value that only wording or layout ties to a secret's name. A password may be one that a person chose."""
    value = value[:200]
    if len(value) < 6 or " " in value or _NO_SECRET.match(value):
        return False
    if is_password and re.search(r"[A-Za-z]", value) and re.search(r"\d|[!@#$%^&*]\w", value):
        return True
    parts = re.split(r"[-_./]", value)
    switches = sum(len(_SWITCH.findall(part)) for part in parts if len(part) > 3)
    return len(value) >= 12 and switches >= 2


def is_common_word(secret: str) -> bool:
    """Whether a password such as "postgres" or "123456" could be in an argument by chance."""
    return secret in "1234567890" or bool(_WORD.fullmatch(secret) and not _UNSPOKEN.search(secret))
