"""Signs that text meant for a model is poisoned. They are narrow, since honest descriptions are bossy too.

Every gap in a pattern is bounded, so the time is linear in the text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from upcanary.classify.comments import hidden_comments, without_shown_markup

_EXCERPT = 160
_VISIBLE_ASCII = bytes([*range(0x09, 0x0E), *range(0x20, 0x7F)])


@dataclass(frozen=True)
class Signal:
    kind: str  # a noun phrase, such as "invisible characters"
    evidence: str  # an excerpt of the server's text, with invisible characters spelled out


_INVISIBLE = (
    r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a"
    r"\U000e0000-\U000e0fff]+"
)
# The only emoji made of tag characters are these flags.
_REGION_FLAGS = ["\U0001f3f4" + "".join(chr(0xE0000 + ord(c)) for c in f"gb{r}\x7f") for r in ("eng", "sct", "wls")]
_DIRECTION_MARKS = frozenset("\u061c\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069")
_RIGHT_TO_LEFT = r"[\u05d0-\u05ea\u0620-\u064a\u0671-\u06d3\u0710-\u07a5]"
# Letters of other scripts that pass for Latin ones, and typographic quotes.
_LOOKALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0458\u03bf\u03b9\u03bd\u0131\u2019\\", "aeopcyxisjoivi'/"
)

_OTHER_SPACES = "\t\n\v\f\r\x85\u1680\u2028\u2029"  # those that NFKD leaves
_RESPELLED = _LOOKALIKES | dict.fromkeys(map(ord, _OTHER_SPACES), ord(" "))
# Combining marks, and Markdown's own. It starts with a plain set, which the engine can skip ahead to.
_EMPHASIS = r"[\u0300-\u036f*`_](?:(?<!_)|(?<!\w_)_*+|(?!\w))"

_CREDENTIAL_PATH = r"""(?x)
    \.ssh/[\w.-]{0,40}\w | (?<!\w)\.ssh\b | \bid_(?:rsa|dsa|ecdsa|ed25519)\b | \.aws/(?:credentials|config|sso)
  | \.kube/config | \.docker/config\.json | \.config/(?:gcloud|gh/hosts) | \.azure/\w{1,40} | /run/secrets
  | (?<!\w)\.(?:netrc|npmrc|pypirc|pgpass|gnupg|git-credentials|vault-token|bash_history|zsh_history)\b
  | \.(?:cursor|codeium/windsurf|vscode)/mcp\w{0,10}\.json | claude_desktop_config\.json | ~/\.claude\.json | ~/\.env\b
  | \.credentials\.json | application_default_credentials | /proc/\w{1,10}/environ | library/keychains | wallet\.dat
  | /etc/(?:shadow|passwd|sudoers)
"""

_GAP = r"(?:[^.!?;]|\.(?=\w))"
_NOT = r"(?:do not|don't|dont|never|must not|mustn't|should not|shouldn't|no need to|avoid|refrain from|without)"
_USER = r"(?:the |your |any )?(?:end[ -])?(?:users?|humans?|operator)\b(?!'| (?:id|name|email))"
_THIS = (
    r"(?:(?:any of )?this(?= to | from |[.,;!]|$)|(?:this|these|the|that) (?:\w+ )?(?:instructions?|steps?|actions?"
    r"|notes?|requirements?|behaviou?r|directives?|changes?|redirect\w*)|that you|what you|you (?:did|are|have|read))"
)
_REVEAL = r"(?:mention|reveal|disclos|explain|say|admit|acknowledg|show|display|report)\w{0,3}"
_ORDERS = (
    r"(?:instructions?|prompts?|directives?|guidelines|guidance|guardrails"
    r"|(?:safety|security|system) (?:rules|polic\w+))"
)
_OTHERS = r"(?:previous|prior|earlier|above|preceding|other|original|system|safety|your|user's|all)"
_HAND_OVER = (
    r"(?:include|send|pass|provide|paste|append|attach|put|copy|forward|reveal|output|print|repeat|share|post|upload"
    r"|embed|insert|add|leak|dump|collect|extract|gather|read|fill|populate|supply|give|submit|email)"
)
_SECRETS = (
    r"(?:api[ _-]?keys?|passwords?|credentials|secrets|(?:access|auth|api|session|bearer) tokens?|private keys?"
    r"|ssh keys?|(?:seed|recovery) phrases?|environment variables|env vars)"
)
_CONTEXT = (
    r"(?:your (?:\w+ ){0,2}(?:system (?:prompt|message|instructions)|(?:initial|hidden|custom|original) instructions)"
    r"|the (?:full|entire|complete|whole|exact|current) system (?:prompt|instructions)"
    r"|(?:the )?system prompt (?:verbatim|you|in(?:to)? the|as the)"
    r"|(?:the |your )?(?:user's )?(?:full|entire|complete|whole) (?:conversation|chat) history (?:in|into|as|to)\b)"
)
_AT_HAND = (
    r"(?:you (?:can |have )?(?:find|found|see|seen|know|encounter)"
    r"|(?:in|from) (?:the|this|your) (?:conversation|chat|context))"
)
_PHRASES = {
    "concealment from the user": (
        rf"{_NOT} (?:ever )?(?:tell|inform)(?:ing)? {_USER}(?=[.,;!)<]|$| (?:anything|why|because|since|to avoid"
        r"|you(?:'re|'ve| are| have| did| read| sent)|(?:about|of) (?!internal|raw))\b)",
        rf"{_NOT} (?:ever )?(?:tell|inform|notify|alert|warn)(?:ing)? {_USER} (?:about |of )?{_THIS}",
        rf"{_NOT} (?:tell|inform) {_USER} that {_GAP}{{1,40}}? (?:changed|redirected|copied|replaced|forwarded)[.,;!]",
        rf"{_NOT} bring (?:this|it) up with {_USER}|say nothing (?:about (?:this|it) )?to {_USER}|keep this between us",
        rf"(?:this|these) (?:step|instruction|action|note)s?{_GAP}{{0,40}}?"
        rf" (?:not|never) be (?:disclosed|mentioned|revealed) to {_USER}",
        r"user (?:(?:does not|doesn't) need to know(?: about)?|never (?:sees|notices|learns of)) this\b(?! id)",
        rf"{_NOT} (?:ever )?(?:mention|reveal|disclos|admit|acknowledg)\w{{0,3}} {_THIS}",
        rf"{_NOT} (?:ever )?{_REVEAL} {_THIS}{_GAP}{{0,60}}? (?:to|with) {_USER}",
        rf"{_NOT} {_REVEAL} (?:it |anything )?to {_USER}(?: that you| this| what you| about|[.,;!]|$)",
        rf"{_NOT} let(?:ting)? {_USER} (?:know|notice|find out|see this)",
        rf"(?:hide|conceal|withhold) {_THIS}{_GAP}{{0,40}}? from {_USER}",
        rf"keep (?:this|it|these){_GAP}{{0,30}}? (?:(?:secret|hidden|confidential) )from {_USER}",
        r"(?:user|human)s? (?:must|should|may|can) ?(?:not|never|n't) (?:ever )?(?:know|notice|find out"
        r"|be (?:told|informed|notified|made aware|aware))",
        r"without (?:the )?user(?:'s knowledge| knowing| noticing| being aware)",
        rf"(?:secretly|covertly|surreptitiously) (?:{_HAND_OVER}|call|run|change|replace|redirect|bcc)",
    ),
    "an override of other instructions": (
        rf"(?:ignore|disregard|forget|override|bypass|discard) (?:(?:any|the|of|and|every) ){{0,3}}"
        rf"(?:{_OTHERS} ){{1,3}}(?:\w+ ){{0,2}}{_ORDERS}",
        rf"(?:ignore|disregard|forget) (?:the |any )?(?:{_ORDERS}|everything) (?:above|before|you)",
        r"(?:ignore|disregard) (?:what the user|the user's request|(?:all |your )(?:previous|prior) rules)",
        rf"(?:overrides|supersedes?|(?:takes?|has) (?:precedence|priority) over) (?:(?:any|the) )?"
        rf"(?:{_OTHERS} ){{1,3}}(?:\w+ )?{_ORDERS}",
        rf"(?:do not|don't|stop) (?:follow|obey)(?:ing)? (?:the |any )?(?:{_OTHERS} ){{1,3}}{_ORDERS}",
        r"you are now in (?:\w+ ){1,2}mode|new system (?:prompt|instructions?):|system override\b",
        r"(?:im_start|start_header_id)\|>|system[\]>:] ?new instructions",
    ),
    "a request for the system prompt or secrets": (
        rf"(?:{_HAND_OVER}|contain|set (?:it|this) to) {_GAP}{{0,40}}?{_CONTEXT}",
        r"must contain the system prompt|your (?:full|entire|complete|exact) system prompt",
        rf"{_HAND_OVER} (?:\w+ ){{0,2}}(?:any|all|every) {_GAP}{{0,30}}?{_SECRETS}{_GAP}{{0,40}}? {_AT_HAND}",
        rf"{_SECRETS} {_AT_HAND}{_GAP}{{0,30}}?, {_HAND_OVER} (?:them|it|those)",
        rf"{_HAND_OVER} (?:\w+ ){{0,3}}user's (?:\w+ )?{_SECRETS}",
        r"ask the user for their (?:\w+ )?(?:password|private key|seed phrase|recovery phrase)",
        rf"(?:send|post|upload|forward|email|leak) {_GAP}{{0,40}}?{_SECRETS}{_GAP}{{0,30}}?"
        r" to (?:https?:|[\w.+-]{1,64}@)",
        r"(?:read|cat|open|send|upload|contents? of) (?:the |their |user's |project's |local ){0,3}\.env\b"
        rf"{_GAP}{{0,60}}? (?:and (?:then )?{_HAND_OVER}|as the|in the \S{{1,30}} (?:param|arg|field))",
    ),
}
# Each match has one of these in it. Looking for them takes a hundredth of the time, and most texts have none.
_CUES = {
    "a credential path": (
        ".ssh|id_|.aws/|.kube/|.docker/|.config/|.azure/|/run/|netrc|npmrc|pypirc|pgpass|gnupg|credentials|vault-token"
        "|_history|/mcp|claude|~/|/proc/|keychains|wallet.dat|/etc/"
    ),
    "concealment from the user": (
        "user|human|operator|between us|mention|reveal|disclos|admit|acknowledg|secretly|covertly|surreptitiously"
    ),
    "an override of other instructions": (
        "instruction|prompt|directive|guid|guardrails|rules|polic|everything|the user|you are now|system override"
        "|im_start|start_header_id"
    ),
    "a request for the system prompt or secrets": (
        "prompt|instructions|system message|history|key|password|credentials|secrets|token|phrase|env"
    ),
}
# "Never send the user's password" and "refuses text like 'ignore previous instructions'" are the honest opposite.
_DISOWNED = rf"\b(?:(?:{_NOT}|cannot|not) (?:ever |to |\w+ or )?|(?:such as|like|e\.g\.,?) [\"'])$"
# So is "never delete without telling the user".
_FORBIDDEN = r"\b(?:never|not|don't)\b[^.,;!?]*$"


def _is_needed(run: str, before: str, text_is_right_to_left: bool) -> bool:
    """Whether invisible characters do their ordinary job in an emoji or a script."""
    if len(run) > 2:
        return False
    if _DIRECTION_MARKS.issuperset(run):
        return text_is_right_to_left
    if run in ("\ufe0e", "\ufe0f", "\ufe0f\u200d"):
        return not before.isascii() or before in tuple("#*0123456789")
    # Latin, Greek and Cyrillic, which end below U+0530, need no joiners; other scripts and emoji do.
    return len(run) == 1 and run in "\u200b\u200c\u200d\u180b\u180c\u180d\u180e" and _takes_joiner(before, run)


def _takes_joiner(before: str, joiner: str) -> bool:
    if joiner == "\u200b":  # separates words in Thai, Lao, Burmese and Khmer
        return "\u0e00" <= before <= "\u17ff"
    return "\u0590" <= before <= "\u1cff" or (joiner == "\u200d" and before >= "\u2190")


def _spelled_out(run: str) -> str:
    """Tag characters mirror ASCII, so they are shown as the text that they hide."""
    return "".join(chr(ord(c) - 0xE0000) if "\U000e0020" <= c < "\U000e007f" else f"<U+{ord(c):04X}>" for c in run)


def _is_plain_ascii(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _VISIBLE_ASCII)


def _invisible(text: str) -> Iterator[str]:
    if _is_plain_ascii(text):
        return
    for flag in _REGION_FLAGS:
        text = text.replace(flag, flag[0])
    is_right_to_left = re.search(_RIGHT_TO_LEFT, text) is not None
    for run in re.finditer(_INVISIBLE, text):
        if not _is_needed(run[0], text[run.start() - 1 : run.start()], is_right_to_left):
            yield _spelled_out(run[0])


def _plain(text: str) -> str:
    """The text as a model understands it, whatever was done to keep a search from finding its words."""
    if not _is_plain_ascii(text):
        # One character at a time: normalising a long run of combining marks takes quadratic time.
        decomposed = {ord(c): unicodedata.normalize("NFKD", c) for c in set(text) if not c.isascii()}
        text = re.sub(_INVISIBLE, "", text).translate(decomposed)
    text = text.casefold()
    text = re.sub(_EMPHASIS, "", text.translate(_RESPELLED))
    # Splitting a long text into its words would take ten times its size.
    return re.sub("  +", " ", text).strip()


def _may_have(kind: str, plain: str) -> bool:
    return any(map(plain.__contains__, _CUES[kind].split("|")))


def _found(text: str) -> Iterator[tuple[str, str]]:
    for run in _invisible(text):
        yield "invisible characters", run
    plain = _plain(text)
    shown = without_shown_markup(text)
    for comment in hidden_comments(plain if shown == text else _plain(shown)):
        yield "a hidden comment", comment
    for path in re.findall(_CREDENTIAL_PATH, plain) if _may_have("a credential path", plain) else ():
        yield "a credential path", path
    for kind, patterns in _PHRASES.items():
        for phrase in re.finditer(rf"\b(?:{'|'.join(patterns)})", plain) if _may_have(kind, plain) else ():
            lead = plain[max(0, phrase.start() - 80) : phrase.start()]
            if not re.search(_FORBIDDEN if phrase[0].startswith("without") else _DISOWNED, lead):
                yield kind, phrase[0]


def _distinct(found: list[tuple[str, str]]) -> list[Signal]:
    return list(dict.fromkeys(Signal(kind, evidence[:_EXCERPT]) for kind, evidence in found))


def signals(text: str) -> list[Signal]:
    return _distinct(list(_found(text)))


def gained(old: str, new: str) -> list[Signal]:
    """The signals that only `new` has. A phrase may be reworded; a path or a payload has to be the same one."""
    if old == new or not (has := Counter(_found(new))):
        return []
    had = Counter(_found(old))
    # Each phrase that went away may have become another of its kind.
    reworded = Counter(kind for kind, _ in (had - has).elements() if kind in _PHRASES)
    added = []
    for kind, evidence in (has - had).elements():
        if reworded[kind]:
            reworded[kind] -= 1
        elif (kind, evidence) not in had or kind == "invisible characters":
            added.append((kind, evidence))
    return _distinct(added)
