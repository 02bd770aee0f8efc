"""What a secret looks like: by the name that it goes under, or by its own form."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from upcanary.support.lazy_patterns import compiled
from upcanary.support.words import word_set, words_of

Span = tuple[int, int]


_SECRET_WORDS = word_set(
    "password passwords passwd passphrase passcode secret secrets credential credentials authorization cookie cookies "
    "apikey apikeys accesskey secretkey privatekey jwt bearer otp totp cvv mnemonic"
)
_SECRET_ENDINGS = ("password", "secret", "accesstoken", "authtoken", "apitoken", "refreshtoken", "apikey")
_SECRET_AS_LAST_WORD = word_set("auth pwd")
_SECRET_AS_LAST_WORD_OF_VARIABLE = word_set("key pass pat dsn webhook")
_BEFORE_SECRET_KEY = word_set(
    "api access secret private auth client license licence encryption signing master app application account "
    "subscription service session admin consumer shared ssh role"
)
_BEFORE_SECRET_PASS = word_set("db database user admin smtp mail ftp root")
_PLAIN_TOKENS = word_set(
    "page paging pagination next prev previous continuation continue cursor sync delta progress resume start end "
    "max min num per total input output"
)
# After one of these, the name describes a secret and does not hold one: `token_type`, `password_file`.
_DESCRIPTIONS = word_set(
    "type types name names id ids url uri endpoint file path dir count length len limit budget usage used size "
    "expires expiry expiration ttl at enabled required policy scope scopes method mode provider status symbol "
    "address arn env var hint sock"
)
VALUE_KEYS = word_set("value Value text")
_LABEL_KEYS = word_set("name key label element field selector placeholder type")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a key, an option or an environment variable holds a secret."""
    words = words_of(name[:100])
    if not words or words[-1] in _DESCRIPTIONS or name == "PWD":
        return False
    for before, word in zip(["", *words], words, strict=False):
        if word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS):
            return True
        if word == "token" and _PLAIN_TOKENS.isdisjoint(words):
            return True
        if (word in ("key", "keys") and before in _BEFORE_SECRET_KEY) or (
            word == "pass" and before in _BEFORE_SECRET_PASS
        ):
            return True
    is_variable = name.isupper() and len(words) > 1 and "public" not in words
    return words[-1] in _SECRET_AS_LAST_WORD or (is_variable and words[-1] in _SECRET_AS_LAST_WORD_OF_VARIABLE)


# Each form has words that any match must contain. Most text has none, and then no pattern is even compiled.
_FORMS = (
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"\b((?:gh[pousr]|github_pat)_\w{16,})"),
    (("sk-", "glpat-", "tvly-", "pplx-", "pypi-"), r"\b((?:sk|glpat|tvly|pplx|pypi)-(?=[\w-]{0,64}[A-Z\d])[\w-]{16,})"),
    (("xox", "xapp-"), r"\b((?:xox[a-z]|xapp)-[\w-]{10,})"),
    (("k_live_", "k_test_", "whsec_"), r"\b((?:[sr]k_(?:live|test)|whsec)_\w{10,})"),
    (
        ("npm_", "hf_", "ntn_", "secret_", "lin_api_", "sntry", "shpat_", "dop_v1_", "sbp_", "gsk_", "glsa_", "figd_"),
        r"\b((?:npm|hf|ntn|secret|lin_api|sntry[su]|shpat|dop_v1|sbp|gsk|glsa|figd)_[A-Za-z\d]{28,}[\w+/=-]*)",
    ),
    (("akia", "asia"), r"\b(A[KS]IA[A-Z\d]{16})\b"),
    (("aiza", "ya29.", "atatt", "sg."), r"\b((?:AIza|ya29\.|ATATT|SG\.)[\w.=-]{30,})"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    (("private key",), r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z))"),
    (("hooks",), r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})"),
    (("bearer ",), r"(?i)\bbearer +(?=[a-z]{0,64}[\d_.~+/-]\w|[a-z]{20})([\w.~+/=-]{8,})"),
    (("://",), r"://[^\s/:@\"'\\]{0,200}+:([^\s/\"\\]{1,500})@"),
    (("://",), r"://([\w.~%-]{20,200})@"),
    (("@tcp(", "@unix("), r"(?<![\w.-])[\w.-]{1,64}+:([^\s@]{1,200}+)@(?:tcp|unix)\("),
    (("curl ",), r"\s(?:-u|--user)[ =][\"']?[^\s:]{1,200}+:([^\s\"'\\]+)"),
    (("password '", "identified by"), r"(?i)\b(?:password|identified by) '([^']{1,500})'"),
    (("key=", "sig=", "signature="), r"(?i)[?&](?:key|sig|[\w-]{0,20}signature)=([^\s&\"'\\#]{8,})"),
)
_NAME_STEMS = ("pass", "pwd", "secret", "token", "key", "auth", "credential", "cookie", "jwt", "_pat", "_dsn")
_ASSIGNED_NAME = r"(?<![\w-])([\w-]{3,64}+)(?:\\?[\"']|\*\*)?[ \t]{0,4}(?::(?!//)|=(?!=))(?:\*\*)?[ \t]{0,4}"
_OPTION = r"""(?<![\w-])--([\w-]{3,64}+) ++(?!-)["']?([^\s"'\\]+)"""
_ELEMENT = r"<(?:\w{1,20}:)?([\w-]{3,64}+)>([^<]{1,4000}+)</"
_HEADING = r"[\w.-]*+(?: [\w.-]++)?"
_PLACEHOLDER = r"(?:\w+ )?\$\{[\w:-]+\}"
_ASSIGNED_VALUE = (
    r"""\\"([^"\\\n]*)|"((?:[^"\\\n]|\\.)*+)|'([^'\n]*)"""
    r"""|(?:(?i:bearer|basic|token) +)?((?!(?:true|false|null|None)\b)[^\s"'\\&;{\[][^\s"'\\&;]*)"""
)
_WHOLE_LINE_VALUE = r"""([^\r\n"'\\]+)"""


def _assigned_secrets(text: str) -> Iterator[Span]:
    """The values in `name=value` and `name: value`, as in URLs, env files, headers and connection strings."""
    resume = 0
    for name in compiled(_ASSIGNED_NAME).finditer(text):
        if name.start() >= resume and is_secret_name(name[1]):
            is_header = name[1].lower().endswith("cookie") and text[name.end() : name.end() + 1] not in "\"'\\"
            value = compiled(_WHOLE_LINE_VALUE if is_header else _ASSIGNED_VALUE).match(text, name.end())
            # A parser's "Invalid token: '.'" quotes no secret.
            if value and value.lastindex and (len(found := value[value.lastindex]) > 2 or found.isalnum()):
                resume = value.end()
                yield value.span(value.lastindex)


def _cells_under_secret_headings(text: str) -> Iterator[Span]:
    """In a table drawn with bars, or written with tabs or commas."""
    separator, columns, position = "", set[int](), 0
    for line in text.split("\n"):
        if columns and separator in line:
            cells = compiled(rf'(?:^|(?<=[{separator}]))(?:"[^"]*+"|[^{separator}]*+)').finditer(line)
            for at, cell in enumerate(cells):
                if at in columns and cell[0].strip(" -:+=\r"):
                    yield position + cell.start(), position + cell.end()
        elif line.strip(" -+=\r"):
            separator = next((sign for sign in "|\t," if sign in line), "")
            names = [cell.strip(' "\r') for cell in line.split(separator)] if separator and len(line) < 2000 else []
            is_heading = all(compiled(_HEADING).fullmatch(name) for name in names)
            columns = secret_columns(names) if is_heading else set()
        position += len(line) + 1


def secret_spans(text: str) -> Iterator[Span]:
    """Where the text holds something that is a secret by its form. A variable's name in its place is not one."""
    spans = _candidates(text)
    return (span for span in spans if not compiled(_PLACEHOLDER).fullmatch(text, *span)) if "${" in text else spans


def _candidates(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for words, pattern in _FORMS:
        for word in words:
            if word in lowered:
                yield from (match.span(1) for match in compiled(pattern).finditer(text))
                break
    if any(stem in lowered for stem in _NAME_STEMS):
        if "=" in text or ":" in text:
            yield from _assigned_secrets(text)
        if "\n" in text:
            yield from _cells_under_secret_headings(text)
        for sign, pattern in (("--", _OPTION), ("</", _ELEMENT)):
            named = compiled(pattern).finditer(text) if sign in text else ()
            yield from (match.span(2) for match in named if is_secret_name(match[1]))


def is_secret_option(word: str) -> bool:
    """Whether the next word of a command line is a secret."""
    return word.startswith("-") and "=" not in word and (word == "--key" or is_secret_name(word))


def secret_positions(items: list[Any]) -> set[int]:
    """In a command line, or in a pair of a name and its value."""
    if len(items) == 2 and isinstance(items[0], str) and " " not in items[0] and is_secret_name(items[0]):
        return {1}
    return {at for at, item in enumerate(items, 1) if type(item) is str and item[:1] == "-" and is_secret_option(item)}


def labelled_as_secret(entry: dict[str, Any]) -> bool:
    """Whether the value of an entry such as `{"name": "DB_PASSWORD", "value": ...}`, or of a form field, is one."""
    labels = (item for key, item in entry.items() if key.lower() in _LABEL_KEYS and isinstance(item, str))
    return any(label == "SecureString" or is_secret_name(label) for label in labels)


def secret_columns(headings: Any) -> set[int]:
    listed = headings if isinstance(headings, list) else []
    names = [each.get("name") if isinstance(each, dict) else each for each in listed]
    return {at for at, name in enumerate(names) if isinstance(name, str) and is_secret_name(name)}
