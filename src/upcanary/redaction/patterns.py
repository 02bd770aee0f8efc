"""The names that secrets go under: keys, options, labels and headings."""

import re
from functools import lru_cache
from typing import Any

from upcanary.support.words import word_set, words_of

Span = tuple[int, int]

_SECRET_WORDS = word_set(
    "password passwords passwd passphrase passcode secret secrets credential credentials authorization cookie cookies "
    "apikey apikeys accesskey secretkey privatekey jwt bearer otp totp cvv mnemonic "
    "requirepass masterauth storepass keypass"
)
_SECRET_ENDINGS = ("password", "secret", "accesstoken", "authtoken", "apitoken", "refreshtoken", "apikey")
_SECRET_AS_LAST_WORD = word_set("auth pw pwd psk")
_SECRET_AS_LAST_WORD_OF_VARIABLE = word_set("key pass pat dsn webhook")
_BEFORE_SECRET_KEY = word_set(
    "api access secret private auth client license licence encryption signing master app application account "
    "subscription service session admin consumer shared preshared ssh role"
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
# A cloud account has a primary key, and so has a table. Only the first is long, random and of one piece.
ACCOUNT_KEY_NAME = r"(?i:(?:primary|secondary)[ _-]?(?:read-?only[ _-]?)?(?:master[ _-]?)?key)"
ACCOUNT_KEY = r"(?=[A-Za-z+/]{0,80}+\d|[A-Za-z+/]{43}=)[A-Za-z\d+/]{32,200}+={0,2}+(?![\w-])"
VALUE_KEYS = word_set("value Value text")
_LABEL_KEYS = word_set("name key label element field selector placeholder type")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a key, an option or an environment variable holds a secret."""
    words = words_of(name[:100])
    if not words or words[-1] in _DESCRIPTIONS or name in ("PWD", "PW"):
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


def is_account_key(name: str, value: Any) -> bool:
    is_long = isinstance(value, str) and len(value) >= 32 and name[-3:].lower() == "key"
    return is_long and bool(re.search(f"{ACCOUNT_KEY_NAME}$", name[-40:]) and re.fullmatch(ACCOUNT_KEY, value))


def is_secret_option(word: str) -> bool:
    """Whether the next word of a command line is a secret."""
    return word.startswith("-") and "=" not in word and (word == "--key" or is_secret_name(word))


def secret_positions(items: list[Any]) -> set[int]:
    """In a command line, or in a pair of a name and its value."""
    if len(items) == 2 and isinstance(items[0], str) and " " not in items[0] and is_secret_name(items[0]):
        return set() if type(items[1]) is str and re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", items[1]) else {1}
    return {at for at, item in enumerate(items, 1) if type(item) is str and item[:1] == "-" and is_secret_option(item)}


def labelled_as_secret(entry: dict[str, Any]) -> bool:
    """Whether the value of an entry such as `{"name": "DB_PASSWORD", "value": ...}`, or of a form field, is one."""
    labels = (item for key, item in entry.items() if key.lower() in _LABEL_KEYS and isinstance(item, str))
    return any(label == "SecureString" or is_secret_name(label) for label in labels)


def secret_columns(headings: Any) -> set[int]:
    listed = headings if isinstance(headings, list) else []
    names = [each.get("name") if isinstance(each, dict) else each for each in listed]
    return {at for at, name in enumerate(names) if isinstance(name, str) and is_secret_name(name)}
