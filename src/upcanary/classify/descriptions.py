"""What a tool's description shows: that it writes, or that it only reads."""

import re
from functools import cached_property, lru_cache

from upcanary.classify import verbs as known
from upcanary.classify.computing import only_computes
from upcanary.classify.disguises import admission, disguised_write
from upcanary.classify.names import is_write_name, mutation
from upcanary.classify.sentences import Deed, deeds, sentences
from upcanary.model.calls import Classification
from upcanary.schemas.parameters import description, parameters
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_STRONG = (known.ALWAYS_WRITES - known.RUNNERS) | known.DESTROYS | word_set("claim lease reserve")
# In a sentence these mostly tell how the answer is put together.
_HARMLESS = known.UNDECIDED | word_set("""
    use capture call tell give load format combine highlight truncate trim split follow select handle process compile
    flag wrap skip go track evaluate decompress decrypt enrich refine offer reveal expose collect assemble review
    order request text note file message
""")
_READS = known.READS | known.TELLS
_MAKERS = word_set("create build make generate")
_ANSWERS = word_set("summary overview list listing diff preview comparison breakdown tree context")
_CREDENTIALS = word_set("token tokens key keys credential credentials password secret code")
_SENDERS = word_set("send submit make issue")
_QUESTIONS = known.QUERIES | word_set("statement statements lookup check checks")
_READING_QUESTIONS = word_set("search searches lookup read-only readonly promql logql jql")
_QUANTITIES = word_set("time times date timestamp value amount unit units currency coordinates temperature number")
_FOR_A_PERSON = word_set("notification dialog toast popup alert window screen display printer document page label")
# As the verb of a name too, these do something: return_item, report_abuse.
_ALSO_ACTS = word_set("return report provide identify")
_PASSIVE = (
    r"\b(?P<subject>\w++) (?P<be>is|are|gets?|will be) (?:\w+ly |then |also )?(?P<verb>marked (?:as )?(?:read|seen)"
    r"|removed|deleted|cleared|consumed|acknowledged|dequeued|leased|claimed|locked|created|invalidated|revoked|saved"
    r"|destroyed|started)"
)
_BY_THIS_CALL = (
    r"\bif so\b|\ba new\b|\bsaved to\b|\b(?:returned|retrieved|fetched) \w++ (?:is|are)\b|\bfrom the queue\b"
    r"|\b(?:once|after|upon|on) (?:\w++ ){0,2}(?:read|return|retriev|fetch|deliver|call|access)"
)
_CONSUMING = (
    r"\b(?:consum(?:e[sdr]?|ers|ing)|claim(?:s|ed|ing)?|(?:auto)?n?ack(?:s|ed)?|acknowledg\w*|a?wait(?:s|ed|ing)?"
    r"|dequeu\w*|pops?|leas(?:e[sd]?|ing)|poll(?:s|ing)?|receiv(?:es?|ing)|visibility timeout|(?<!non )blocking"
    r"|blocks? (?:until|for)|since (?:the |your )?(?:last|previous)"
    r"|next (?!page|cursor|\d|set|batch of results|(?:\w++ ){0,2}(?:day|date|time|occurrence)s?\b))\b"
)
_NAMES_THE_ANSWER = r"(?:whether\b|the (?:current|latest|number of)\b(?!.*\b(?:is|are|will|gets?)\b))"


def _is_write(deed: Deed) -> bool:
    verb, rest = deed.verb, deed.rest
    if verb in ("generate", "issue") and not _CREDENTIALS.isdisjoint(rest):
        return True
    if verb in known.RUNNERS:
        return not deed.opens and deed.has_object and _QUESTIONS.isdisjoint(rest)
    if verb in _HARMLESS or (verb in _MAKERS and not _ANSWERS.isdisjoint(rest[:3]) and "new" not in rest):
        return False
    if verb in _SENDERS and not _QUESTIONS.isdisjoint(rest[:4]) and "job" not in rest:
        return False
    if deed.opens and rest and (rest[0] == "of" or (rest[0] in known.READ_NOUNS and verb not in _STRONG)):
        return False  # a noun: "Set of labels", "Commit history"
    return verb in known.WRITES or (verb in known.RARE_VERBS and deed.has_object)


def _is_read(deed: Deed, name: list[str]) -> bool:
    verb, rest = deed.verb, deed.rest
    if verb in known.RUNNERS:
        return not _READING_QUESTIONS.isdisjoint(rest[:4])
    if verb == "convert":
        return not _QUANTITIES.isdisjoint(rest[:2])
    if verb in ("show", "display", "print") and not _FOR_A_PERSON.isdisjoint([*rest, *name]):
        return False
    if verb in ("test", "verify"):
        return rest[:1] == ["whether"]
    if verb == "look":
        return rest[:1] in (["up"], ["for"])
    if verb in _ALSO_ACTS and (verb in name or (verb == "report" and rest[:1] in (["a"], ["an"]))):
        return False
    return verb in _READS and not (verb == "check" and {"in", "out", "off"} & set(rest[:1]))


@lru_cache(maxsize=4096)
def _passive_writes(text: str) -> list[Deed]:
    writes = []
    for sentence in sentences(text):
        for found in re.finditer(_PASSIVE, sentence):
            is_sure = found["subject"] in ("it", "they", "one") or found["be"] == "will be" or " " in found["verb"]
            is_listed = re.search(r"\b(?:that|which|who|what|whether|where|how)\b", sentence[: found.start("be")])
            if not is_listed and (is_sure or re.search(_BY_THIS_CALL, sentence)):
                writes.append(Deed(found["verb"], [], opens=False, is_certain=True))
    return writes


class Description:
    """The evidence in one tool's description."""

    def __init__(self, name: str, definition: JsonObject | None) -> None:
        self._name, self._definition = words_of(name), definition
        self.text = description(definition)
        found = deeds(self.text)
        self._opening = next((deed for deed in found if deed.opens), None)
        self._passive = _passive_writes(self.text)
        self._computes = bool(self._opening and only_computes(self._opening, definition))
        self.writes = [deed for deed in found if _is_write(deed) and not (deed.opens and self._computes)]
        self.writes += self._passive

    def write(self, *, is_marked_read_only: bool = False) -> Classification | None:
        """It takes a verb that always mutates to overrule the tool's own annotation."""
        for deed in self.writes:
            if not is_marked_read_only or deed.verb in _STRONG or deed in self._passive:
                return mutation(deed.verb, f'its description says "{deed.verb}"')
        return None

    @cached_property
    def speaks_of_consuming(self) -> bool:
        """Taking from a queue is described like a read, so any word of it, even a negated one, casts doubt."""
        texts = [*self._name, self.text]
        for key, schema in parameters(self._definition).items():
            texts += [key, description(schema)]
        words = " ".join(word for text in texts for word in words_of(text))
        return "take" in self._name[:1] or re.search(_CONSUMING, words) is not None

    @cached_property
    def disguise(self) -> Classification | None:
        """What shows a write although no verb does."""
        if words := admission(self.text):
            return Classification("write", f'its description says "{words}"')
        return disguised_write(self._name, self._definition, self._opening)

    @property
    def explains_the_name(self) -> bool:
        """Whether the name's one mutating verb is the one that the description shows to compute: add, two numbers."""
        if not (self._computes and self._opening):
            return False
        return not is_write_name("_".join(word for word in self._name if word != self._opening.verb))

    def read(self) -> Classification | None:
        opening = self._opening
        if not opening or self.writes or self.speaks_of_consuming:
            return None
        if self._computes or _is_read(opening, self._name) or re.match(_NAMES_THE_ANSWER, sentences(self.text)[0]):
            return Classification("read", f'its description opens with "{opening.verb}"')
        return None
