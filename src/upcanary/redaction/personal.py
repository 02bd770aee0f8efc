"""Masks what identifies a person or an account, in text that a report quotes. Traces keep it: replay needs it."""

import re

from upcanary.redaction.redactor import MASK
from upcanary.support.lazy_patterns import lazy_pattern

_KEYS = (
    r"e?mail(?:.?address)?|phone(?:.?number)?|mobile|ssn|iban|dob|date.?of.?birth|birth.?(?:date|day)|tax.?id|street"
    r"|(?:card|account|passport|routing).?(?:number|no)|(?:first|last|full|given|family|sur).?name"
    r"|(?:home|billing|shipping|postal|street).?address"
)
_PERSONAL = lazy_pattern(
    # A mail address, but neither a remote such as git@host.org nor logo@2x.png, nor a package's version.
    r"(?<![\w.+%-])(?!git@)[\w.+%-]{1,64}(?:'\w[\w.+%-]{0,63})?(?:@|%40|\\u0040|&#64;)"
    r"(?!\dx\.|\d+\.\d)(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}\b"
    r"|(?:(?<![\w.-])|(?<=\\n))(?:(?P<card>[2-6]\d{12,15}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})"
    r"|(?P<iban>[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?))"
    r"|\d{3}-\d\d-\d{4}"  # a social security number
    r"|\+1(?:[ ().-]{0,2}\d){10}|\+[1-9](?:[ ().-]{0,2}\d){8,14}"
    r"|(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4})(?!\w|[.-]\d)"
    rf"""|(?P<kept>(?<![a-zA-Z])(?i:{_KEYS})(?:\\?["']: ?|=)(?:\\?["'])?)"""
    r"""(?:(?<=["'])[^"'\\\n]{1,200}|\d{4,20})"""
    # Pydantic cuts the middle out of a long input, and what is left of an address or a number has no known form.
    r"|(?P<input>input_value=)[^\n]{20,30}\.\.\.[^\n]{20,30}(?=, input_type=)"
)
# Stricter than the above, since a match refuses a call: a card has an issuer's prefix and that issuer's length.
_NUMBER = lazy_pattern(
    r"(?<![\w.-])(?:(?P<card>(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6(?:011|[245]\d\d))([ -]?)\d{4}\2\d{4}\2\d{4}"
    r"|3[04678]\d\d([ -]?)\d{6}\3\d{4,5})"
    r"|(?P<iban>[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?))"
    r"|(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4})(?!\w|[.-]\d)",
    re.ASCII,
)


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(number: str) -> bool:
    return int("".join(str(int(sign, 36)) for sign in number[4:] + number[:4] if sign != " ")) % 97 == 1


def _masked(found: re.Match[str]) -> str:
    card, iban = found["card"], found["iban"]
    if (card and card.isdigit() and not _is_card(card)) or (iban and not _is_iban(iban)):
        return found[0]
    return (found["kept"] or found["input"] or "") + MASK


def has_personal_number(text: str) -> bool:
    """Whether it holds a card number or an IBAN, by checksum, or a US social security number."""
    numbers = _NUMBER.finditer(text)
    return any(_is_card(each[0]) if each["card"] else not each["iban"] or _is_iban(each[0]) for each in numbers)


def without_personal_data(text: str) -> str:
    return _PERSONAL.sub(_masked, text)
