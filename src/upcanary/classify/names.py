"""What a name says that it does. A word counts by its position: `commit` writes, `get_commit` reads."""

import re
from functools import lru_cache

from upcanary.classify import verbs as known
from upcanary.model.calls import Classification
from upcanary.support.words import words_of

_GLUED_READ = r"(get|list(?!en|ing)|search(?!ing|able)|fetch|find(?!ing)|describe|read(?!j|d[^aio]|i|m[ei]))(.{3,})"
_LONGEST_VERB = max(map(len, known.WRITES))
_INFLECTION = r"(?:e?[drs]|[eo]rs?|.?ings?|.?ed|ments?|a?t?ions?|.?able|als?|ons?|ress.*|point.*|box.*|down|set.*|e?n)$"
_OFTEN_ASKED_ABOUT = frozenset(("order", "issue", "file", "message"))


def mutation(word: str, reason: str) -> Classification:
    return Classification("destructive" if word in known.DESTROYS else "write", reason)


def worst(*signs: Classification | None) -> Classification | None:
    """The first of the worst."""
    order = ("destructive", "write", "read")
    return min(filter(None, signs), key=lambda sign: order.index(sign.effect), default=None)


@lru_cache(maxsize=4096)
def base_verb(word: str) -> str:
    """`delete` for deletes or deleting; any other word as it is."""
    if word.endswith("ing"):
        stems = [word[:-3], word[:-3] + "e", word[:-4]]
    else:
        stems = [word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)]
    return next((stem for stem in stems if stem in known.VERBS), word)


def _unglued(word: str) -> list[str]:
    """The verbs in a word such as `getorcreateuser` or `deleteall`."""
    if word in known.WRITES or word in known.READS:
        return [word]
    if read := re.fullmatch(_GLUED_READ, word):
        joints = [joint.end() for joint in re.finditer("^|and|or|then", read[2])]
        verbs = [verb for at in joints if (verb := _leading_verb(read[2][at : at + 40], at > 0))]
        return [read[1], *(part for verb in verbs for part in ("and", verb)), read[2]]
    return [_leading_verb(word, False) or word]


def _leading_verb(text: str, any_verb: bool) -> str | None:
    verbs = known.WRITES if any_verb else known.ALWAYS_WRITES
    for size in range(min(len(text), _LONGEST_VERB), 2, -1):
        verb, rest = text[:size], text[size:]
        # Short verbs open too many other words: payment, population, settings.
        if verb in verbs and (size > 4 or verb in ("add", "set", "send", "drop", "kill", "save", "move") or not rest):
            return None if re.match(_INFLECTION, rest) else verb
    return None


def _terms(name: str) -> list[str]:
    words = words_of(name)
    if known.READS.isdisjoint(words):
        words = [part for word in words for part in _unglued(word)]
    terms: list[str] = []
    for word in words:
        if terms and (terms[-1], word) in known.PHRASES:
            terms[-1] = known.PHRASES[terms[-1], word] or f"{terms[-1]} {word}"
        else:
            terms.append(word)
    if terms and terms[-1] in known.QUERIES and not known.RUNNERS.isdisjoint(terms):
        # run_query is as harmless as its query, so other words have to show that: run_select_query.
        dropped = known.RUNNERS if "select" in words else known.RUNNERS | {"query"}
        return [term for term in terms if term not in dropped]
    return terms


def _mutating_verb(terms: list[str], at: int, reader: str | None, has_read: bool) -> str | None:
    """The verb at this position, if it mutates. `reader` is the first read before it."""
    word = terms[at]
    if word in known.ALWAYS_WRITES:
        return word
    before, after = terms[at - 1], terms[at + 1] if at + 1 < len(terms) else None
    verb = base_verb(word)
    if reader is None:
        if word in known.THINGS and after == "get":
            return None
        if word in known.UNDECIDED and after and not has_read:
            return None
        if word in known.WRITES or (word.endswith("ize") and after in known.READS):
            return word
        if word in known.RARE_VERBS and after in ("on", "to", "as", "a", "an", "the"):
            return word
        return verb if not at and verb in known.ALWAYS_WRITES and word != "settings" else None
    if before in known.CONJUNCTIONS:
        return verb if word in known.WRITES or word in known.RARE_VERBS or verb in known.ALWAYS_WRITES else None
    # In list_push the list is a thing, and the verb comes last.
    acted_on = reader in known.READ_VERBS_OR_NOUNS and not after and before not in ("by", "for", "of", "in")
    return word if acted_on and word in known.WRITES and word not in ("type", "index", "record") else None


@lru_cache(maxsize=4096)
def classify_name(name: str) -> Classification | None:
    """What the verbs of a name say, or None if it has no known verb."""
    terms = _terms(name)
    reader = None
    has_read = not known.READS.isdisjoint(terms)
    writes = []
    for at, word in enumerate(terms):
        if verb := _mutating_verb(terms, at, reader, has_read):
            writes.append(mutation(verb, f'its name has "{verb}"'))
        elif not reader and word in known.READS and (word != "check" or at < len(terms) - 1):
            reader = word
    return worst(*writes) or (Classification("read", f'its name has "{reader}"') if reader else None)


def asked_for(name: str) -> str | None:
    """The noun that a name without a verb asks for, such as `status`."""
    terms = _terms(name)
    opens_with_verb = terms and (terms[0] in known.UNDECIDED or terms[0] in known.RARE_VERBS - _OFTEN_ASKED_ABOUT)
    if not terms or opens_with_verb or not known.CONJUNCTIONS.isdisjoint(terms):
        return None
    return terms[-1] if terms[-1] in known.READ_NOUNS else None


def is_write_name(name: str) -> bool:
    sign = classify_name(name[:200])
    return sign is not None and sign.effect != "read"


def is_read_name(name: str) -> bool:
    """Whether a value such as `list_all` or `status` asks for a read."""
    name = name[:200]
    return not is_write_name(name) and bool(classify_name(name) or asked_for(name) or name == "log")


def may_name_a_thing(name: str, *, is_marked_read_only: bool) -> bool:
    """Whether the mutating verbs of a name may be nouns, as in build_status. Only a description can settle that."""
    terms = _terms(name)
    verbs = known.WRITES.intersection(map(base_verb, terms))
    if not verbs or not (known.ALWAYS_WRITES | known.DESTROYS | known.CONJUNCTIONS).isdisjoint([*terms, *verbs]):
        return False
    asks = terms[-1] in known.READS | known.READ_NOUNS or terms[-1] == "log"
    return is_marked_read_only or verbs == {"extract"} or (asks and verbs <= known.THINGS)
