"""Finds the comments that would hide a text from a person, and spares markup that is only shown or spoken of."""

import re
from collections.abc import Iterator

# A comment comes first, since backticks inside one do not make it visible.
_COMMENT_OR_CODE = r"""(?xms)
    <!-- (?:(?!-->).)*+
  | (?P<code> ^[ ]{0,3}```[^`\n]*+\n (?:(?!^[ ]{0,3}```).)*+ [ ]{0,3}```
            | (?<![`\\]) (?P<ticks>`{1,3}+)(?!`) [^\n]{0,500}? (?<!`)(?P=ticks)(?!`) )
"""
_COMMENT = r"""(?x)
    <!-- ((?:(?!-->).)*+)
  | \[(?://|comment|_)\]:\ ?(?:\#|<>)\ ?[("'] ([^)]{0,300})
  | <\w{1,10}\ [^<>]{0,100}?(?:display:\ ?none|visibility:\ ?hidden|font-size:\ ?0(?![.\d]))[^<>]{0,100}> ([^<]*+)
"""
_CONDITION = r"\[if (?:[ !()&|\d.]|mso|ie|[gl]te?){1,40}+\]>"
_MARKUP = r"""<!\[endif\]|</?[\w:]{1,40}+(?: [\w:-]{1,40}+=(?:"[^"<>]{0,100}+"|'[^'<>]{0,100}+')){0,20}+ ?/?>"""


def without_shown_markup(text: str) -> str:
    """Markdown shows code as it is, and so an opening mark that nothing closes, if it stands within a sentence."""

    def disarmed(found: re.Match[str]) -> str:
        before = text[max(0, found.start() - 3) : found.start()]
        is_spoken_of = found.end() == len(text) and re.search(r"""(?:[\w,:]|[^\n][-*]) $|["'(]$""", before)
        if found["code"]:
            return found[0].replace("<", " ")
        return found[0].replace("<!--", " ") if is_spoken_of else found[0]

    return re.sub(_COMMENT_OR_CODE, disarmed, text) if "<" in text else text


def hidden_comments(plain: str) -> Iterator[str]:
    """`plain` is in lower case, on one line. Of a conditional comment, as HTML mail has, only the words count."""
    if "<" not in plain and "]:" not in plain:
        return
    for comment in ("".join(groups).strip() for groups in re.findall(_COMMENT, plain)):
        if re.match(_CONDITION, comment):
            comment = " ".join(re.sub(f"{_CONDITION}|{_MARKUP}", " ", comment).split())
        if " " in comment or len(comment) > 20:  # one short word is a marker, or shows the syntax
            yield comment
