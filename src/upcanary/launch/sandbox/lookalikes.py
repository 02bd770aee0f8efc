"""Makes up secrets that have the public form of real ones, since servers check that form.

The characters come from a label, such as a variable's name, and never from the real secret.
"""

import base64
import hashlib
import json
import re
import string
import uuid

ALPHANUMERIC = string.ascii_letters + string.digits
HEX, CAPITALS = "0123456789abcdef", string.ascii_uppercase + string.digits
_ALPHABETS = (string.digits, HEX, HEX.upper(), string.ascii_lowercase + string.digits, CAPITALS)
_SHORTEST = 8  # a shorter one would be found in requests by chance
# A service's mark: one that is known, or short words that lead up to a long random part.
_PREFIX = (
    r"A[KS]IA|AIza|ATATT|ATBB|AKCp|ABSK|EAA|BSA|SG\.|ya29\.|1//0|dt0c01\.|dapi|hv[sbr]\.|sl\.|[ps]k\.|sha256~|0x"
    r"|(?:PMAK|NRAK|HRKU|GOCSPX|AGE-SECRET-KEY|fc)-|dp\.[a-z]{2}\.|pat(?=\w{14}\.)|SK(?=[\da-f]{32})"
    r"|(?:gh[pousr]|github_pat|re|ntn|secret|[spr]k_(?:live|test))_|(?:sk|xox[a-z]|glpat|tvly)-(?![a-z]+\d*-)"
    r"|(?:(?![\da-f]{4})[a-z][a-z\d]{1,7}[_-]){1,3}(?=[\w.+/=-]{16})(?=.*[A-Z\d])"
)
_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_JWT = r"eyJ[\w-]+\.([\w-]+)\.([\w-]*)"
_PUBLIC_CLAIMS = ("iss", "aud", "role", "scope")
_TIMES = {"iat": 1_700_000_000, "nbf": 1_700_000_000, "exp": 4_100_000_000}


def made_up_bytes(label: str, length: int) -> bytes:
    return hashlib.shake_256(b"upcanary bait " + label.encode("utf-8", "replace")).digest(length)


def made_up_text(label: str, length: int, alphabet: str = ALPHANUMERIC) -> str:
    return "".join(alphabet[byte % len(alphabet)] for byte in made_up_bytes(label, length))


def made_up_uuid(label: str) -> str:
    return str(uuid.UUID(bytes=made_up_bytes(label, 16), version=4))


def lookalike(label: str, real: str, *, is_password: bool = False) -> str:
    """A person chose a password, so nothing of it is public but its length."""
    if "PRIVATE KEY-----" in real:
        from upcanary.launch.sandbox.private_keys import key_like

        return key_like(real)
    if is_password or len(real) < _SHORTEST:
        return made_up_text(label, max(_SHORTEST, len(real)), string.digits if real.isdigit() else ALPHANUMERIC)
    parts = re.fullmatch(rf"(?s)((?:{_PREFIX})?)(.+?)(-us\d\d?|={{0,2}})", real)
    prefix, body, suffix = parts.groups() if parts else ("", real, "")
    if re.fullmatch(_UUID, body):
        body = made_up_uuid(label)
    elif token := re.fullmatch(_JWT, body):
        body = _web_token(label, token[1], len(token[2]))
    else:
        body = _same_layout(label, body)
    return prefix + body + suffix


def _same_layout(label: str, body: str) -> str:
    """Separators keep their places, and long numbers stay numbers."""
    used = set(re.sub(r"[_.:|-]", "", body))
    alphabet = next((each for each in _ALPHABETS if used <= set(each)), ALPHANUMERIC)
    letters, digits = made_up_text(label, len(body), alphabet), made_up_text(label, len(body), string.digits)

    def replaced(run: re.Match[str]) -> str:
        return (digits if len(run[0]) > 5 and run[0].isdigit() else letters)[run.start() : run.end()]

    return re.sub(r"[^_.:|-]+", replaced, body)


def _web_token(label: str, payload: str, signature_length: int) -> str:
    try:
        claims = dict(json.loads(base64.urlsafe_b64decode(payload + "==")))
    except (ValueError, TypeError, RecursionError):
        claims = {}
    made_up = {
        name: value if name in _PUBLIC_CLAIMS else made_up_text(f"{label} {name}", 20)
        for name, value in ({"sub": ""} | claims).items()
        if isinstance(value, str)
    }
    documents = ({"alg": "HS256", "typ": "JWT"}, made_up | _TIMES)
    pieces = [json.dumps(each, separators=(",", ":")).encode() for each in documents]
    pieces.append(made_up_bytes(label, signature_length * 3 // 4))
    return ".".join(base64.urlsafe_b64encode(piece).decode().rstrip("=") for piece in pieces)
