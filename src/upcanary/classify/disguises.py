"""Writes that are named like reads: the verb has another sense, or the thing is made or used up by asking for it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from upcanary.classify import verbs as known
from upcanary.classify.sentences import Deed, sentences
from upcanary.model.calls import Classification
from upcanary.schemas.parameters import description, parameters
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_GETTERS = word_set("get fetch retrieve obtain grab find return give provide")
_ENDS_THE_OBJECT = word_set("by for from of in on to with at that which and so")
_ONE = r"(?:\w++ ){0,2}?\w*[^s\W] "  # a thing in the singular
_OTHER_SENSES = (
    rf"^lists? {_ONE}(?:for (?:sale|resale|rent|auction)|(?:on|at|in) (?:\w++ )?(?:market\w*|exchange|auction))\b"
    r"|^lists? (?:an?|this) (?:new |[^.']{1,60}? (?:for (?:sale|resale|rent|auction)|at an? (?:\w++ )?price)\b)"
    r"|^lists? (?:an?|this|your) [^.']{1,60}? (?:be|can) (?:traded|sold|bought|buy|bid)\b"
    r"|^checks? (?:(?:an?|the) )?(?:\w++(?<!ed) )?(?:(?:in|out)(?:$|[.,]| (?:for|to|at|an?)\b)|off\b)"
    r"|^checks? (?:(?:an?|the) )?(?:check ?box|radio(?: button|$)|box\b)"
    r"|^reads? (?:\w++ ){0,4}(?:aloud|out loud|receipt$)"
    r"|^(?:show|display)s? (?:(?:an?|the) )?(?:\w++ )?(?:banner|popup|modal|overlay|toast|in (?:finder|explorer))\b"
    r"|^pings? (?:(?:an?|the) )?(?:user|member|team|teammate|person|people|someone|everyone|on ?call|owner)s?\b"
    r"|^echo(?:es)? (?:\w++ ){0,2}(?:to|into) (?!the (?:caller|client))"
    r"|^(?:validate|verify|verifies|check)s? (?:\w++ ){0,2}(?:otp|totp|one.time|(?:verification|sms|login) code)\b"
    r"|^(?:ask|tell|prompt|remind)s? (?:an?|the) (?:user|human|person|sender|operator|owner|team)\b"
    r"|^takes? (?:an?|one) (?!(?:\w++ )?(?:screenshot|snapshot|look|peek|list|string|text|query|url|path)\b)"
)
# Asking for one of these makes one, or takes one, unless the call says which one it means.
_MADE_ON_DEMAND = (
    r"\b(?:invite|invitation|lease|mutex|semaphore|otp|voucher|coupon|seat|slot|ride|sandbox|grant|funds|refund|loan"
    r"|appointment|spot|trial|call ?back|(?:backup|recovery) codes"
    r"|airdrop|reward|credentials?|shipping label|(?:free|unused|available) (?:port|worker|ip)"
    r"|(?:access|auth|api|bearer|refresh|session|login|oauth|id|sas|upload|join|registration|installation)"
    r" (?:token|key)"
    r"|(?:verification|login|reset|pairing|invite|access|auth|device) code"
    r"|(?:invite|invitation|magic|share|sharing|payment|checkout|reset|login|sign ?in|upload|portal) (?:link|url)"
    r"|(?:new|fresh|temp|temporary|disposable|ephemeral|throwaway|unused|(?:one|single) (?:time|use)|short lived)"
    r" (?:\w++ ){0,2}?(?:address|email|mailbox|inbox|id|number|token|key|code|link|url|password|session|account|wallet)"
    r"|next (?:\w++ )?(?:job|task|message|item|ticket|work|id|number|value|sequence))$"
)
_IDENTIFIERS = word_set("id uuid code slug hash number sid")
_TERMS_OF_A_GRANT = (
    r"^(?:\w+ )?(?:ttl|expires in|valid for|max uses|lease (?:duration|time|seconds)|visibility timeout"
    r"|idempotency key)(?: seconds| minutes| hours| days)?$"
)
_ADMISSIONS = (
    r"\b(?:(?:get|find|fetch)-or-(?:create|add|insert)|auto(?:matically |-)?(?:creat|provision|generat)(?:es?|ing)\b"
    r"|(?:creat|generat|provision|allocat|mint|open|start|mak|spin+)(?:e?s|ing) (?:one|it|a new)\b"
    r"|(?:used|read|viewed|delivered|returned|retrieved|redeemed|fetched) (?:only|exactly|at most) once"
    r"|only be \w++ once|burn.after|self.destruct|(?<!non-)destructive read|stops? working"
    r"|becomes? invalid|(?:is|are) (?:drained|yours)\b|no longer (?:see|get) (?:it|them)"
    r"|(?:is|are|be|gets?) (?:then )?(?:\w+ed|sent|gone|empty|lost) (?:afterwards?|at once|as a result)"
    r"|(?:is|be|gets?) (?:notified|alerted|emailed)|(?:assigned|reserved|locked|held) (?:to|for) the caller"
    r"|(?:you|it|your \w++) (?:is|are|will be) (?:charged|billed|debited|placed|added|enrolled)|will see that you"
    r"|an? (?:\w++ ){1,2}from (?:an?|the) (?:\w++ )?pool|from the (?:\w++ )?faucet|exclusive (?:use|access)"
    r"|(?:is|are) (?:removed|deleted) from the (?:server|queue|inbox|mailbox)"
    r"|(?:read|call|fetch)ing (?:it |them |this )?(?:reset|clear|remove|delete|consume|advance|mark|invalidate)s"
    r"|(?:unknown|missing) \w++ (?:is|are) (?:added|created|registered)|and (?:hold|reserve|lock|claim)s? (?:it|them))"
)
_ASKED_ABOUT = r"(?<!,) (?:who|whether|which|that(?! you)|how)\b[^,(]*+"
_FURTHER_READS = word_set("""
    obtain grab access gather see verify scan poll walk traverse pick browse trace map rank score assess audit probe
    sample survey research investigate interpret visualize locate match lint consult introspect
""")
_KNOWN_OPENINGS = known.VERBS | _FURTHER_READS | known.PREPOSITIONS


def _object_of(words: list[str]) -> str:
    """What a getter asks for: `invite link` in get_invite_link_for_group."""
    start = next((at + 1 for at, word in enumerate(words) if word in _GETTERS), len(words))
    end = next((at for at in range(start, len(words)) if words[at] in _ENDS_THE_OBJECT), len(words))
    return " ".join(words[start:end])


def _says_which(thing: str, keys: list[list[str]], name: list[str]) -> bool:
    """As `invite_id`, `code` or `invite` do for an invite."""
    owners = [[], thing.split(), thing.split()[-1:]]
    return "by" in name or any(key in owners or (key[-1] in _IDENTIFIERS and key[:-1] in owners) for key in keys)


def _is_foreign(opening: Deed) -> bool:
    """A verb that no read is described with, as in "Unhide a column" or "Hands out one coupon"."""
    verbs = {opening.verb, opening.verb.removesuffix("s"), opening.verb.removesuffix("es")}
    is_verb = opening.verb.isalpha() and re.match(r"(?:an?|the|your|out) ", " ".join(opening.rest))
    is_known = not verbs.isdisjoint(_KNOWN_OPENINGS)
    return bool(is_verb) and not is_known and not opening.verb.endswith(("ed", "ing"))


@lru_cache(maxsize=4096)
def admission(text: str) -> str | None:
    """The words in which a description lets on that a call leaves something changed."""
    told = (re.sub(_ASKED_ABOUT, "", each) for each in sentences(text))
    return next((found[0] for each in told if (found := re.search(_ADMISSIONS, each))), None)


def _reasons(name: list[str], definition: JsonObject | None, opening: Deed | None) -> Iterator[str]:
    first = next(iter(sentences(description(definition))), "")[:200]
    keys = [words for key in parameters(definition) if (words := words_of(key[:100]))]
    from_verb = name[next((at for at, word in enumerate(name) if word in known.READS), 0) :]
    for part, text in (("name", " ".join(from_verb)), ("description", first)):
        if found := re.search(_OTHER_SENSES, text):
            yield f'its {part} says "{found[0].strip()}"'
    asked = _object_of(name)
    told = _object_of([opening.verb, *opening.rest]) if opening and opening.rest[:1] in (["a"], ["an"]) else ""
    for thing in (asked, " ".join(words_of(told))):
        if (found := re.search(_MADE_ON_DEMAND, thing)) and not _says_which(found[0], keys, name):
            yield f'it asks for "{found[0]}", which may make or take one'
    if opening and opening.verb == "obtain" and told and not any(key[-1] in _IDENTIFIERS for key in keys):
        yield 'its description says "obtain"'
    for key in map(" ".join, keys):
        is_priced = from_verb[:1] == ["list"] and not name[-1].endswith("s") and key in ("price", "asking price")
        if is_priced or (re.search(_TERMS_OF_A_GRANT, key) and "cache" not in key):
            yield f'it takes "{key}"'
    if opening and _is_foreign(opening):
        yield f'its description opens with "{opening.verb}"'


def disguised_write(name: list[str], definition: JsonObject | None, opening: Deed | None) -> Classification | None:
    """For a tool that would pass as a read. `opening` is the first verb of its description."""
    reason = next(_reasons(name[:40], definition, opening), None)
    return Classification("write", reason) if reason else None
