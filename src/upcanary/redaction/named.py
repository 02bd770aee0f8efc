"""Finds the value that a text gives to a secret's name: in prose, env files, configs, listings and source code."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from upcanary.redaction.patterns import Span, is_secret_name
from upcanary.redaction.values import is_code, looks_secret
from upcanary.support.lazy_patterns import lazy_pattern

STEMS = ("pass", "pw", "secret", "token", "key", "auth", "credential", "cookie", "jwt", "_pat", "_dsn", "psk")
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_STEM_ONWARDS = lazy_pattern(rf"(?:{'|'.join(STEMS)})[a-z\d_-]*")
# `PasswordForm` and `auth-service` are about a secret. Only a variable may go on after the word that matters.
_HOLDS_IT = lazy_pattern(r"(?i:pass(?:word|wd|phrase|code)?|pwd?|secret|token|keys?|masterauth)$|^[A-Z\d]+_[A-Z\d_]+$")
_WORDS_BEFORE = lazy_pattern(r"(?:[A-Za-z_]+[ .]){1,2}\Z")

_GAP = r"[ \t]{0,80}+"
_QUOTE = r"""(?:\\?["'])?"""
_CLOSED = r"""(?:\\?["'`]\]?|\*\*|\[\d*\])?"""
_MARGIN = r"[ \t]{0,12}+(?:\d{1,6}[\t:|→])?[+-]?[ \t]{0,80}+"  # indentation, after a line number or a diff's sign
_NEXT_KEY = rf"(?:,?\r?\n{_MARGIN}|[, ] {{0,8}}+){_QUOTE}"
_OTHER_VALUE = r"""(?:="[^"\n]{0,100}+"|[^\n{}<>]{1,100}+)"""
_TYPE = r"\??: ?(?:&'static )?[&A-Za-z.\[\]<>?]{1,30}(?: \| [A-Za-z]{1,20})?| string| N?VARCHAR\(\w+\)"

# What may stand between a name and its value.
_ASSIGNMENT = lazy_pattern(
    rf"{_CLOSED}(?:\.{{2,60}}|(?:{_TYPE})(?= =))?{_GAP}"
    rf"(?P<sign>=>|[:?]=|\|\|=|<-(?= )|:-(?=\S)|:(?!//|:)|=(?!=)|\uff1a|%3D)(?:\*\*)?{_GAP}"
)
_LABELLED = lazy_pattern(
    rf"{_QUOTE}(?:{_NEXT_KEY}(?:#|(?:type|sync|description|sensitive|id)\b){_OTHER_VALUE}"
    rf"| name=\"\w*\"| \{{){{0,4}}{_NEXT_KEY}"
    rf"(?:(?:Parameter)?[Vv]alue|default|content){_QUOTE}{_GAP}[:=]{_GAP}"
)
_VALUE_BEFORE = lazy_pattern(r"- value: [\"']?([^\r\n\"']+)[\"']?\r?\n +name: [\"']?\Z")
_ELEMENT = lazy_pattern(
    r"(?:(?P<tag>(?: [\w:]{1,40}=\"[^\"<>]{0,200}\"){0,4}>)|\">(?=[^<]{1,4000}</(?:string|entry|prop))"
    r"|(?:\">|</(?:key|name)>)\s{0,80}<(?:string|value)>)"
    r"(?:<!\[CDATA\[([^\]]{1,4000}+)\]\]>|([^<]{1,4000}+))</"
)
_WORDING = lazy_pattern(
    rf"{_CLOSED}(?: \([^()\n]{{1,40}}\)| for [\w@.-]{{1,60}}| provided| value)?"
    rf"(?: (?:is|was|has been)(?: now| (?:set|reset|changed) to)?|'s| to| -| --body| \\\r?\n|\) (?:or|\{{))?"
    rf"(?:{_GAP}(?:\|\|?|[:│,(]|->|\?\?|[=!]==?){_GAP}|[ \t]{{1,80}}+)"
)
# What may stand before a name whose value follows after white space alone.
_DIRECTIVE = lazy_pattern(
    r"(?:\bENV|\bsetx|\bsetenv|\bset -[a-zA-Z]+|#define) +\Z|\blogin \S+\s+\Z|"
    r"\b(?:define|put|set|setProperty|getenv|environ\.get)\(['\"]\Z"
)
_LINE_START = lazy_pattern(rf"(?:\A|\n){_MARGIN}(?:export |ENV |ARG )?\Z")

_QUOTED = lazy_pattern(
    r"""(?:[bfru@$]|[A-Za-z.]{1,30}\((?=.[^"'\n]{12}))?"""
    r"""(?:\\"([^"\\\n]*)|"{3}([^"]{1,4000})|"((?:[^"\\\n]|\\.)*+)|'([^'\n]*)|`([^`\n]*))"""
)
_SCHEME = lazy_pattern(r"(?i:bearer|basic|token|bot|apikey|api-key|key|ssws|oauth|ntlm|negotiate) +(?=\S)")
# An `&` or `;` ends a value only where another setting or command follows.
_BARE = lazy_pattern(
    r"""\{[^\s{}"':]+\}|[^\s"'\\&;{\[](?:[^\s"'\\&;]|[&;](?![\w .\[\]-]{1,40}=[^=\s]|amp;)(?=[^\s"'&]))*+"""
)
_IN_QUERY = lazy_pattern(r"""[^\s"'\\&;]+""")
_UNBROKEN = lazy_pattern(r"""(?![{\[]["'{\[\]}])\S+""")
_PHRASE = lazy_pattern(r"""[^\s"'\\{\[](?:[^\s"'\\]| (?![\s#]|\S{1,40}[:=]))*+""")
_REST_OF_LINE = lazy_pattern(r"""[^\r\n"'\\]+""")
_BLOCK = lazy_pattern(r"[|>][+-]?\r?\n(( +)\S.*(?:\n\2.*)*+)")
_BELOW = lazy_pattern(r"(?:[(\[]\s{0,80}+|\r?\n\s{0,80}+)")
_NEXT_ITEM = lazy_pattern(r"""["'](?:,| ->)\s{0,80}+(?=["'])""")
_LOOSE = lazy_pattern(r"""[^\s"'`\\|,;]++(?<![.:)])|[^\s"'`\\|,;]+(?=[.)])""")


@dataclass(slots=True)
class _Name:
    """A secret's name at its place in a text."""

    text: str
    word: str
    before: str  # the text that leads up to it
    end: int
    is_alone: bool  # it needs no word before it, as the "Key" of "API Key" does

    @property
    def is_password(self) -> bool:
        return "pass" in self.word.lower() or "pw" in self.word.lower()

    def values(self) -> list[Span]:
        text, end = self.text, self.end
        if element := _ELEMENT.match(text, end):
            return [element.span(element.lastindex or 0)] if not element["tag"] or self.before[-1:] in "<:" else []
        if assignment := _ASSIGNMENT.match(text, end):
            return self._assigned(assignment.end(), assignment["sign"])
        if not _HOLDS_IT.search(self.word):
            return []
        if label := _LABELLED.match(text, end):
            return self._value(label.end(), _PHRASE if label[0].endswith(": ") else _BARE)
        if self.before.endswith(("name: ", 'name: "')) and (
            earlier := _VALUE_BEFORE.search(text, max(0, end - 400), end - len(self.word))
        ):
            return [earlier.span(1)]
        wording = _WORDING.match(text, end)
        return self._worded(wording) if wording else []

    def _assigned(self, start: int, sign: str) -> list[Span]:
        text = self.text
        if (
            (below := _BELOW.match(text, start))
            and _HOLDS_IT.search(self.word)
            and (found := self._likely(below.end()))
        ):
            return found
        is_parameter = sign == "=>" and not _QUOTED.match(text, start)
        if is_parameter or (not self.is_alone and (sign == ":" or self.is_password)):
            return self._likely(start)
        if self._is_passed_on(start):
            return []
        if scheme := _SCHEME.match(text, start):
            start = scheme.end()
        return self._value(start, self._extent(sign, start))

    def _is_passed_on(self, start: int) -> bool:
        """As in `connect(password=password)` and `self.token = token`."""
        signs = (",", ")", " or ") + (("",) if self.before.endswith(("self.", "this.")) else ())
        return self.text.startswith(tuple(self.word.lstrip("_") + sign for sign in signs), start)

    def _extent(self, sign: str, start: int) -> re.Pattern[str]:
        """How far a value without quotes goes."""
        if self.word.lower().endswith("cookie"):
            return _REST_OF_LINE
        if self.before.endswith(("?", "&")):
            return _IN_QUERY
        if not _LINE_START.search(self.before):
            return _BARE
        if start == self.end + 1 and sign == "=" and self.word.isupper():
            return _UNBROKEN
        return _PHRASE if self.is_password and self.text[start - 1] == " " else _BARE

    def _worded(self, wording: re.Match[str]) -> list[Span]:
        text, start = self.text, wording.end()
        is_setter = wording[0] == "(" and self.word.startswith(("set", "with")) and _QUOTED.match(text, start)
        is_directive = self.word in ("requirepass", "masterauth") or _DIRECTIVE.search(self.before)
        is_variable = self.is_password and self.word.isupper() and "_" in self.word and _LINE_START.search(self.before)
        is_listed = is_variable and wording[0].isspace() and re.match(r"[a-z]+\r?(?:\n|$)", text[start : start + 40])
        if is_setter or is_listed or (is_directive and self.is_alone):
            return self._value(start, _BARE)
        return self._likely(start)

    def _value(self, start: int, bare: re.Pattern[str]) -> list[Span]:
        """Whatever stands here, unless it is code."""
        text = self.text
        if block := _BLOCK.match(text, start):
            return [block.span(1)]
        if quoted := _QUOTED.match(text, start):
            span = quoted.span(quoted.lastindex or 0)
            if "(" in text[start : span[0]]:
                return self._likely(start)
            if text.startswith(("{{", "${{"), span[0]):
                return []
        elif not is_code(text, start) and (value := bare.match(text, start)):
            span = value.span()
        else:
            return []
        found = text[span[0] : span[1]]
        return [span] if len(found) > 2 or found.isalnum() else []  # a parser's "Invalid token: '.'" quotes no secret

    def _likely(self, start: int) -> list[Span]:
        """What stands here, and in the rest of its list, if it looks like a secret."""
        text, spans = self.text, []
        while value := _QUOTED.match(text, start) or (
            not is_code(text, start) and _LOOSE.match(text, start, start + 4000)
        ):
            if not looks_secret(value[value.lastindex or 0], is_password=self.is_password):
                break
            spans.append(value.span(value.lastindex or 0))
            if not (separator := _NEXT_ITEM.match(text, value.end())):
                break
            start = separator.end()
        return spans


def _name_at(text: str, stem: int, end: int) -> _Name | None:
    before = text[max(0, stem - 160) : stem].rstrip(_NAME_CHARACTERS)
    word = text[max(0, stem - 160) + len(before) : end]
    is_alone, lowered = len(word) <= 66 and is_secret_name(word), word.lower()
    if lowered in ("key", "keys") and (lead := _WORDS_BEFORE.search(before[-40:])):
        is_secret = is_secret_name(lead[0] + word)
    elif lowered == "pw":
        # Also a country, and the prefix of debug scopes such as `pw:api`. There the value must look the part.
        is_secret, is_alone = True, is_alone and text.startswith((": ", "=", " =", '"'), end)
    elif lowered == "pass":
        is_secret = text.startswith((":", "="), end)
    else:
        is_paging = lowered == "token" and before.lower().endswith("page ")
        is_in_arn = word == "secret" and "arn:aws" in before and before.endswith(":")
        is_secret = is_alone and not (is_paging or is_in_arn)
    return _Name(text, word, before, end, is_alone) if is_secret else None


def named_spans(text: str, lowered: str) -> Iterator[Span]:
    """`lowered` is the text in lower case, with each character at its place."""
    resume = 0
    while stem := _STEM_ONWARDS.search(lowered, resume):
        name = _name_at(text, *stem.span())
        spans = name.values() if name else []
        yield from spans
        resume = max(stem.end(), spans[-1][1] if spans else 0)
