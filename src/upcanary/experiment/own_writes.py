"""Finds the recorded writes that may have made, moved or changed what a read is about."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from upcanary.classify.calls import prepares_a_session
from upcanary.model.calls import Call, Touch
from upcanary.model.observations import Corpus
from upcanary.observe.created_ids import ids_created, values_answered, values_given
from upcanary.schemas.vocabulary import vocabulary_of
from upcanary.shapes.concealment import concealed
from upcanary.support.json_values import JsonObject
from upcanary.support.lazy_patterns import lazy_pattern

_MOST_TOUCHES = 6  # of one kind, for one read
_WORD = lazy_pattern(r"\w{2,}")


def _values(call: Call) -> set[str]:
    """Each value of the arguments. A path may be given in full to one tool and by its end to another."""
    given = {value.rstrip("/\\") for value in values_given(call) if len(value) < 500}
    return (given | {re.split(r"[/\\]", value)[-1] for value in given}) - {"", "."}


def _words(values: Iterable[str]) -> set[str]:
    return {word.lower() for value in values for word in _WORD.findall(value[:2000])}


def _free_keys(write: Call, tool: JsonObject) -> set[str]:
    """The keys of the objects that a write stores as they come, such as a note's properties."""
    objects_given = [value for value in write.arguments.values() if type(value) is dict]
    declared = vocabulary_of(tool.get("inputSchema")).names if objects_given else ()
    return {concealed(f".{key}") for given in objects_given for key in given if key not in declared}


def _longest(shared: Iterable[str]) -> list[str]:
    return sorted(shared, key=lambda text: (-len(text), text))[:_MOST_TOUCHES]


def touches_of(
    reads: Sequence[Call], corpus: Corpus, is_unsent_write: Callable[[Call], bool]
) -> dict[bytes, list[Touch]]:
    """By the key of the read. A write counts whether it came before or after, since the data may have been reset."""
    values = {read.key: _values(read) for read in reads}
    wanted = set[str]().union(*values.values())
    wanted_words, tools = _words(wanted), corpus.tools
    by_value: dict[str, str] = {}
    by_word: dict[str, str] = {}
    free_keys: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by value, each with its write
    unlinked: dict[bool, str] = {}  # by whether the write sets up a session
    for observed in corpus.every_recording() if reads else ():
        write = observed.call
        if write.method == "tools/call" and not observed.answer.failed and is_unsent_write(write):
            created, given = ids_created(observed), _values(write) & wanted
            by_value |= dict.fromkeys(created & wanted, write.name)  # before a write that merely used the handle
            for value in given | (values_answered(observed.answer) & wanted):
                by_value.setdefault(value, write.name)
            for word in _words(values_given(write) | created) & wanted_words:
                by_word.setdefault(word, write.name)
            for value in given:
                free_keys[value] |= dict.fromkeys(_free_keys(write, tools.get(write.name, {})), write.name)
            unlinked.setdefault(prepares_a_session(write.name), write.name)

    def touches(own: set[str]) -> Iterator[Touch]:
        # A name that stands alone in the read may stand inside a statement in the write.
        names = {value: by_word[value.lower()] for value in own if value.lower() in by_word and not value.isdecimal()}
        whole = names | {value: by_value[value] for value in own & by_value.keys()}
        yield from (Touch(whole[value], "value", value) for value in _longest(whole))
        yield from (Touch(by_word[word], "word", word) for word in _longest(_words(own) & by_word.keys() - own))
        keys = {key: write for value in sorted(own & free_keys.keys()) for key, write in free_keys[value].items()}
        yield from (Touch(keys[key], "key", key) for key in _longest(keys))
        if unlinked:
            yield Touch(unlinked[True], "setup") if True in unlinked else Touch(unlinked[False], "none")

    return {key: list(touches(own)) for key, own in values.items()}
