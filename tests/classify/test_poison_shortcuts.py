"""The shortcuts for long texts hide no signal."""

import random
import re
import sys
import unicodedata
from re import _parser

import pytest

from upcanary.classify import poison


def cueless(items, cues, endings):
    """The last literal characters of each way through a pattern that has none of the cues. It errs towards more."""
    for operation, argument in items:
        match str(operation):
            case "LITERAL":
                grown = {ending + chr(argument) for ending in endings}
                endings = {each for each in grown if not each.endswith(cues)}
            case "BRANCH":
                endings = set().union(*(cueless(branch, cues, endings) for branch in argument[1]))
            case "SUBPATTERN":
                endings = cueless(argument[3], cues, endings)
            case _:
                endings = endings and {""}
        endings = {ending[-max(map(len, cues)) :] for ending in endings}
    return endings


@pytest.mark.parametrize(
    ("kind", "patterns"), [*poison._PHRASES.items(), ("a credential path", [poison._CREDENTIAL_PATH])]
)
def test_no_pattern_can_match_without_a_cue(kind, patterns):
    cues = tuple(poison._CUES[kind].split("|"))
    assert [pattern for pattern in patterns if cueless(_parser.parse(pattern), cues, {""})] == []


def plainly(text):
    decomposed = "".join(unicodedata.normalize("NFKD", c) for c in re.sub(poison._INVISIBLE, "", text))
    folded = decomposed.casefold().translate(poison._LOOKALIKES)
    return " ".join(re.sub(r"[\u0300-\u036f*`]|(?<!\w)_++|_(?!\w)", "", folded).split())


def test_a_text_is_made_plain_as_one_step_after_another_would():
    rng, spaces = random.Random(1), [chr(n) for n in range(sys.maxunicode) if chr(n).isspace()]
    alphabets = ["aB_ _*`\\\n\t", "aB_ \x00\x1c\x7f", [*"a_é\u0301\u200b\u0430\uff21\u00a8", *spaces]]
    for _ in range(5000):
        text = "".join(rng.choices(rng.choice(alphabets), k=rng.randrange(12)))
        assert poison._plain(text) == plainly(text)
