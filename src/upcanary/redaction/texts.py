"""Finds the secrets in a text that nobody has told us about. Cheap checks come first: most text has none."""

from collections.abc import Iterator

from upcanary.redaction.layouts import aligned_cells, cells_under_secret_headings, kubernetes_data
from upcanary.redaction.named import STEMS, named_spans
from upcanary.redaction.patterns import ACCOUNT_KEY, ACCOUNT_KEY_NAME, Span, is_secret_name
from upcanary.redaction.tokens import token_spans
from upcanary.redaction.values import looks_secret
from upcanary.support.lazy_patterns import compiled

_ARGUMENT = r"""["']?([^\s"'\\]+)"""
_SAME_COMMAND = r"\b[^\n|;&]{0,200}? "
# Each setting has words that any match must contain. Most text has none, and then no pattern is even compiled.
_SETTINGS = (
    ("private key", r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z))"),
    (
        "hook",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
        r"|office\.com/webhookb2)/([\w/@-]{16,})",
    ),
    ("bearer ", r"(?i)\bbearer +(?=[a-z]{0,64}[\d_.~+/-]\w|[a-z]{20})([\w.~+/=-]{8,})"),
    ("://", r"://[^\s/:@\"'\\]{0,200}+:([^\s/\"\\]{1,500})@"),
    ("://", r"://([\w.~%-]{20,200})@"),
    ("@tcp(", r"(?<![\w.-])[\w.-]{1,64}+:([^\s@]{1,200}+)@tcp\("),
    ("@unix(", r"(?<![\w.-])[\w.-]{1,64}+:([^\s@]{1,200}+)@unix\("),
    ("jdbc:oracle", r"jdbc:oracle:\w{1,8}:\w{1,64}/([^\s@]{1,200})@"),
    (":5432:", r"(?m)^[\w.*-]+:5432:[\w*-]+:[\w-]+:(\S+)"),
    ("curl ", r"\s(?:-u|--user)[ =][\"']?[^\s:]{1,200}+:([^\s\"'\\]+)"),
    ("mysql", rf"\bmysql(?:dump|admin)?{_SAME_COMMAND}-p{_ARGUMENT}"),
    (" -p", rf"(?:sshpass |(?:docker|podman|az|oc) login{_SAME_COMMAND})-p ?{_ARGUMENT}"),
    ("redis-cli", rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}"),
    ("-asplaintext", r"""(?i)ConvertTo-SecureString (?:-String )?["']([^"'\n]{1,500})"""),
    ("chpasswd", r"""echo ["']?[\w-]{1,64}:([^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd"""),
    ("identified ", r"(?i)\bidentified (?:with \w{1,40} )?by '([^']{1,500})'"),
    ("sig", r"(?i)[?&](?:sig|[\w-]{0,20}signature)=([^\s&\"'\\#]{8,})"),
)
# These are looked for only in a text that has a part of a secret's name.
_NAMED_SETTINGS = (
    ("password '", r"(?i)\bpassword '([^']{1,500})'"),
    ("ary", rf"""{ACCOUNT_KEY_NAME}(?: is)?[\s"'`*\\:=|>]{{1,80}}+({ACCOUNT_KEY})"""),
    ("key=", r"(?i)[?&]key=([^\s&\"'\\#]{8,})"),
    ("auth", r"""[Aa]uth ?=? ?\(["'][^"'\n]{0,100}["'], ?["']([^"'\n]{1,500})"""),
)
_OPTION = rf"(?<![\w-])--([\w-]{{3,64}}+) (?:(?! )| ++(?![A-Z][a-z]+ ))(?!-){_ARGUMENT}"
_PLACEHOLDER = r"(?:\w+ )?\$\{[\w:-]+\}"


def secret_spans(text: str) -> list[Span]:
    """Where the text holds something that is a secret by its form. A variable's name in its place is not one."""
    spans = _candidates(text)
    return [span for span in spans if not compiled(_PLACEHOLDER).fullmatch(text, *span)] if "${" in text else [*spans]


def credentials_in(text: str) -> Iterator[str]:
    """Only the secrets that look real. A trace may as well lose `PASSWORD=changeme`, but no call is refused for it."""
    by_form = set(_candidates(text, by_name=False))
    for start, end in secret_spans(text):
        if ((start, end) in by_form and text[start] not in "$<") or looks_secret(text[start:end], is_password=True):
            yield text[start:end]


def _candidates(text: str, *, by_name: bool = True) -> Iterator[Span]:
    if text.isalpha() and len(text) < 20:
        return
    plain = text.encode("ascii", "replace")
    lowered = plain.lower().decode()  # unlike `text.lower()`, it keeps each character at its place
    if len(text) >= 15:
        yield from token_spans(text, plain)
    is_named = any(map(lowered.__contains__, STEMS))
    for word, pattern in (*_SETTINGS, *_NAMED_SETTINGS) if is_named else _SETTINGS:
        if word in lowered:
            yield from (match.span(1) for match in compiled(pattern).finditer(text))
    if not (is_named and by_name):
        return
    yield from named_spans(text, lowered)
    if "--" in text:
        yield from (match.span(2) for match in compiled(_OPTION).finditer(text) if is_secret_name(match[1]))
    if "\n" in text:
        yield from cells_under_secret_headings(text)
        yield from aligned_cells(text) if "  " in text else ()
    if "Secret" in text:
        yield from kubernetes_data(text)
