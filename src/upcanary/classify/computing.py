"""Tools that only work on the values that they are given. The same verbs write when their object is a stored thing."""

import re

from upcanary.classify import verbs as known
from upcanary.classify.sentences import Deed, sentences
from upcanary.schemas.parameters import description, parameters
from upcanary.support.json_values import JsonObject
from upcanary.support.words import word_set, words_of

_VALUES = word_set("""
    number integer float decimal vector matrix matrice fraction a b x y n
    text string sentence word value expression equation formula polynomial json yaml toml xml csv html markdown hex
    base color colour date time timestamp duration unit url jwt cron regex pattern symbol temperature
""")
_CARRIERS = _VALUES | word_set("input data content source expr num amount first second left right")
_OPTIONS = word_set(
    "from to target format locale language encoding algorithm indent precision order flag zone variable"
)
_STORED = word_set("""
    file directory folder disk desktop pdf image audio video speech element object document page sheet cell table
    record database clipboard editor selection selected current active project account user session counter layer
    slide note message ticket issue browser stock inventory balance cart total
""")
# With any other object, these change it or run it.
_ARITHMETIC = {"add": r"(?:two|\w+ of) \w*(?:number|integer)s|numbers together", "evaluate": r"arithmetic|\bmath"}


def _singulars(text: str) -> list[str]:
    return [word.removesuffix("s") for word in words_of(text)]


def only_computes(opening: Deed, definition: JsonObject | None) -> bool:
    """Whether it opens as "Convert JSON to YAML" does, takes only values, and names nothing that is stored."""
    if opening.verb not in known.TRANSFORMS and opening.verb not in _ARITHMETIC:
        return False
    first = sentences(description(definition))[0]
    keys = {word for key in parameters(definition) for word in _singulars(key)[-1:]}
    if opening.verb in _ARITHMETIC:
        is_about_values = re.search(_ARITHMETIC[opening.verb], first) is not None
    else:
        is_about_values = not (_VALUES - {"a"}).isdisjoint(_singulars(" ".join(opening.rest)))
    takes_only_values = not _CARRIERS.isdisjoint(keys) and keys <= _CARRIERS | _OPTIONS
    return is_about_values and takes_only_values and _STORED.isdisjoint(_singulars(first))
