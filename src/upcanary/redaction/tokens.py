"""Finds the tokens of common services by their own form. Ids that only name an account are not among them."""

import re
from collections.abc import Iterator

from upcanary.redaction.patterns import Span
from upcanary.support.lazy_patterns import lazy_pattern

_RANDOM = r"(?=[\w-]{0,64}[A-Z\d])"
_FORMS = (
    r"(?:gh[pousr]|github_pat)_\w{16,}",
    rf"(?:sk|tvly|pplx|pypi|gl(?:pat|rt|dt|ptt|cbt|ft|oas|soat|agent|imt))-{_RANDOM}[\w-]{{16,}}(?:\.\w\w\.?\w{{7,9}}\b)?",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",  # Slack
    r"(?:[sr]k_(?:live|test|prod)|whsec)_\w{10,}",  # Stripe
    r"(?:npm|hf|ntn|secret|lin_api|sntry[su]|shp(?:at|ca|pa|ss)|do[opr]_v1|sbp|gsk|glsa|glc|figd|rubygems|nfp|r8|phx"
    r"|sq[apu]|sgp|pnu|bkua|lsv2_(?:pt|sk))_[A-Za-z\d]{28,}[\w+/=-]*",
    rf"(?:dckr_[po]at_|pscale_(?:pw|tkn|oauth)_|sb_secret_|pcsk_|fo1_|GOCSPX-|sq0(?:atp|csp)-|tskey-|xkeysib-|PMAK-"
    rf"|NRAK-|HRKU-|AGE-SECRET-KEY-|sha256~|hv[sbr]\.){_RANDOM}[\w-]{{22,}}",
    r"(?:ops_eyJ|fm[12][ar]?_|ABSK|sl\.(?:u\.)?)[\w+/=-]{100,}",  # 1Password, Fly, Bedrock, Dropbox
    r"A[KS]IA[A-Z\d]{16}\b",
    r"(?:AIza|ya29\.|ATATT|ATBB|AKCp|SG\.|dt0c01\.|1//0|dp\.(?:pt|st|sa|ct)\.)[\w.=-]{30,}",
    r"(?:SK|key-|fc-|dapi)[\da-f]{32}\b|(?<=AC[\da-f]{32}:)[\da-f]{32}\b",  # Twilio, Mailgun, Firecrawl, Databricks
    r"[\da-f]{32}-us\d\d?\b|pul-[\da-f]{40}|xai-[A-Za-z\d]{60,}",  # Mailchimp, Pulumi, xAI
    r"pat\w{14}\.[\da-f]{64}|pat-(?:na|eu)\d-[\da-f-]{36}",  # Airtable, HubSpot
    r"re_[A-Za-z\d]{8}_(?=[a-z]*[A-Z\d])[A-Za-z\d]{24}\b",  # Resend
    r"(?<![+/-])EAA(?!AAA)[A-Za-z\d][\w-]{56,}+(?![+/=])",  # Meta and Square, but not a piece of base64
    r"(?:bot)?\d{6,16}(?::|%3A)A[\w-]{33,34}(?![\w-])",  # Telegram
    r"[MNO][\w-]{22,27}\.[\w-]{6}\.(?=[A-Za-z_-]{0,37}\d|(?:[a-z]*[A-Z]){9})[\w-]{27,38}(?![\w-])",  # Discord
    r"\w{14}\.atlasv1\.[\w=-]{60,}",  # Terraform
    r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",  # Microsoft Entra
    r"(?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JWT
)
_TOKEN = lazy_pattern(rf"(?:(?<!\w)|(?<=\\[nt]))(?=[\w~.-]{{2}}|1//)(?:{'|'.join(_FORMS)})", re.ASCII)
# Turns the characters of a name into "x", the others that a token may hold into ".", and the rest into " ".
_STENCIL = re.sub(rb"[^x.]", b" ", re.sub(rb"[:~+/=%]", b".", re.sub(rb"[\w-]", b"x", bytes(range(256)))))
_SHORTEST = b"x" * 15


def token_spans(text: str, plain: bytes) -> Iterator[Span]:
    """`plain` has one byte for each character. Only long words are searched, which is far quicker than all the text."""
    stencil, end = plain.translate(_STENCIL) + b" ", 0
    while (long := stencil.find(_SHORTEST, end)) >= 0:
        start, end = stencil.rfind(b" ", 0, long) + 1, stencil.find(b" ", long)
        for match in _TOKEN.finditer(text, start, end):
            yield match.span()
