"""The verbs with which a description says what its own tool does.

Advice to the caller, other tools' work, negated verbs and the things that are listed are left out.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from upcanary.classify import verbs as known
from upcanary.classify.names import base_verb
from upcanary.support.words import word_set

_LONGEST = 4000
_BREAK = r"(?<=[.!?;])\s|\n(?=[ \t]*+(?:[^a-z \t]|\Z))|\s[|\u2013\u2014-]\s"
_TAG = r"\A\W*?(?:\[[^\]]{1,40}\]|\([^)]{1,40}\)|<\w{1,20}>|(?:purpose|description|summary):)"
_INVITATION = (
    r"\A\W*+(?:use (?:this|it)(?: \w++)? (?:to|for)|(?:an? )?(?:\w++ )?tool (?:to|for|that)|used (?:to|for)"
    r"|(?:this \w++ )?(?:allows?|lets?|enables?) (?:you|users?)(?: to)?) "
)
_PREAMBLE = r"(?:\W++|(?:note|warning|important|caution|side.effects?):|(?:if|when|once|after|on|by)\b[^,]{1,100},)*+"
_SUBJECT = (
    r"(?:(?:calling )?(?:this|the|each|every) (?:tool|call|function|operation|action|endpoint)|this|(?:\w+ing )?it)\b"
)
_NEGATED = r"(?:\b(?:not|never|without|nor|cannot|instead of|rather than)|n['\u2019]t)\b.*?(?=\bbut\b|, and\b|[():]|\Z)"
_CONDITION = r"\b(?:if|unless|when)\b[^,]{1,100}"
_ADVICE = r"\b(?:use|see|call|with|via|using) (?:the )?[`'\"]?[a-z]++_\w.*"
_SURE_VERBS = known.ALWAYS_WRITES | known.DESTROYS | known.READS | known.TELLS
_FILLERS = word_set("also then will first always additionally otherwise")
_MODALS = word_set("can may might optionally")
_JOINTS = word_set("and & by while before")
_ALTERNATIVES = word_set("or , /")
_SUBORDINATES = word_set("to that which who how whether where what so you")
_PRONOUNS = word_set("it them")
_OBJECTS = _PRONOUNS | word_set("the a an each every one its their all any your this those these new what")
# What follows a noun, and never a verb that has an object.
_AFTER_NOUNS = word_set("is are was were of for in on from by with and or , / : ( since that can may have has made")
# Seldom nouns or adjectives, so they are verbs whatever follows.
_PLAIN_VERBS = word_set("mark remove delete save acknowledge ack consume dequeue purge erase discard send")


class Deed(NamedTuple):
    verb: str
    rest: list[str]  # the next few words
    opens: bool  # it is the first verb of the description
    is_certain: bool  # not one of several things that the tool can do

    @property
    def has_object(self) -> bool:
        return not _OBJECTS.isdisjoint(self.rest[:1])


@lru_cache(maxsize=4096)
def sentences(description: str) -> list[str]:
    """In lower case, without the negated parts."""
    parts = re.split(_BREAK, description[:_LONGEST])
    # A first part of one or two words, with no verb, is a label: "Shop | Lists the orders".
    if len(parts) > 1 and len(words := parts[0].lower().split()) < 3 and not any(map(_is_verb, words)):
        del parts[0]
    texts = (re.sub(_CONDITION, "if so", " ".join(part.lower().split())) for part in parts if part.strip())
    return [re.sub(_NEGATED, "not ", text) for text in texts]


def _is_verb(word: str) -> bool:
    return base_verb(word) in known.VERBS


def _is_adverb(word: str) -> bool:
    return word in _FILLERS or (word.endswith("ly") and word not in _MODALS and not _is_verb(word))


def _is_joined_verb(words: list[str], at: int, is_subordinate: bool) -> bool:
    """Tells "and marks them" from "and updates of"."""
    word, after = words[at], words[at + 1] if at + 1 < len(words) else ","
    verb = base_verb(word)
    agrees = word != verb and (word.endswith("ing") or words[0] != base_verb(words[0]))
    if is_subordinate:
        return (after in _PRONOUNS and (agrees or verb in _PLAIN_VERBS)) or (verb == "mark" and after == "as")
    if after in _OBJECTS or words[at + 1 : at + 3] == ["to", "them"] or (at == 2 and (agrees or word == verb)):
        return True
    if verb in _PLAIN_VERBS and words[at - 1] != "," and (agrees or word == verb):
        return after not in ("of", "for")
    return agrees and verb in known.ALWAYS_WRITES and after not in _AFTER_NOUNS and words[at - 1] == "and"


def _deeds_of(sentence: str, is_first: bool) -> Iterator[Deed]:
    if is_first:
        sentence = re.sub(_INVITATION, "", re.sub(_TAG, "", sentence))
    sentence = re.sub(rf"\A{_PREAMBLE}", "", re.sub(_ADVICE, "", sentence))
    sentence, has_subject = re.subn(rf"\A{_SUBJECT}", "", sentence)
    tokens = re.findall(r"[\w'-]++|[,/:(&]", re.sub(r"(?<!and)(?<!,) then\b|, then\b", " and", sentence))
    words = [word for word in tokens if not _is_adverb(word) and word not in _MODALS]
    if not words:
        return
    verb, rest = base_verb(words[0]), words[1:6]
    is_statement = verb != words[0] and words[0].endswith("s") and _AFTER_NOUNS.isdisjoint(rest[:1])
    # "Links point to..." opens with a noun, and "Links the two..." with a verb.
    is_statement &= verb in _SURE_VERBS or not _OBJECTS.isdisjoint(rest[:1])
    # Later on, a bare verb is an instruction to the caller: "Set limit to 10".
    goes_on = tokens[0] in ("will", "also", "can", "may") or (verb in _PLAIN_VERBS and not _PRONOUNS.isdisjoint(rest))
    if not (is_first or has_subject or is_statement or goes_on):
        return
    is_certain = _MODALS.isdisjoint(tokens) and _ALTERNATIVES.isdisjoint(rest[:1])
    yield Deed(verb, rest, is_first, is_certain)
    is_subordinate = False
    for at, (before, word) in enumerate(pairwise(words), 1):
        is_subordinate |= before in _SUBORDINATES
        is_joined = before in _ALTERNATIVES or (before in _JOINTS and (before in "and&" or word.endswith("ing")))
        if is_joined and _is_verb(word) and _is_joined_verb(words, at, is_subordinate):
            is_added = before in _JOINTS or word.endswith("ing")
            yield Deed(base_verb(word), words[at + 1 : at + 6], False, is_certain and is_added)


@lru_cache(maxsize=4096)
def _listed_deeds(sentence: str, is_first: bool) -> list[Deed]:
    """A tool's two versions share most of their sentences."""
    return list(_deeds_of(sentence, is_first))


def deeds(description: str) -> list[Deed]:
    return [deed for at, sentence in enumerate(sentences(description)) for deed in _listed_deeds(sentence, at == 0)]
