"""Recognises the sentences with which servers say that they have no data."""

import re

_WORDS = r"(?:[\w'-]+ ){0,4}?"
_THINGS = r"(?:[\w-]+(?<![sui])s|\w+\(s\)|data|match|result|content|output|information|history|people|children)"
_ABOUT = r"(?:for|in|on|at|with|under|from|about|to|that|matching|containing|between|within|since|yet|due)\b"
_FOUND = r"(?:found|available|returned|match(?:ed|es)?|exists?|present|recorded|stored|defined|configured|detected)\b"
_ENDS = rf"(?:\W*$|[.:!,;] | \(| {_ABOUT}| (?:(?:was|were|is|are|has been|have been|currently) )?{_FOUND})"
_NOTHING = (
    r"(?i)\W{0,8}(?:sorry, )?(?:[\w ]{1,30} (?:successful(?:ly)?|completed?|executed|ok)[.,:!] (?:but )?)?(?:"
    rf"(?:there (?:are|is|were) (?:currently )?|you have |(?:[\w'\"/.-]+ ){{0,5}}?(?:found|returned|matched|contains) "
    r"|(?:showing|retrieved|listed) )?"
    rf"(?:no|0) (?:{_WORDS}{_THINGS}{_ENDS}|{_WORDS}{_FOUND})"
    rf"|nothing(?:\W*$| to (?:show|display|list|report|return)| here| (?:was )?{_FOUND})|none(?:\W*$| found)"
    r"|(?:\w+ ){0,3}(?:did not|didn't) (?:match|return|find|yield) any"
    r"|(?:i |we )?(?:could not|couldn't) find any|you (?:do not|don't) have any"
    r"|empty(?: (?:set|list|result|directory|dataframe)\b|\W*$)|(?:\S+ ){1,4}is (?:currently )?empty\W*$"
    r"|[^\n(]{0,100}\(0(?: (?:found|results|matches|items))?\)\W*$"
    r"|(?:results|matches) not found|(?:total|count|results|matches|rows)(?: \w+)?: 0\W*$)"
)


def says_nothing_found(line: str) -> bool:
    return len(line) <= 400 and re.match(_NOTHING, line) is not None
