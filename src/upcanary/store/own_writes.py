"""Finds the recorded writes that may have made, moved or changed what a read is about."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

from upcanary.answers.created_ids import ids_created, values_answered, values_given
from upcanary.classify.calls import prepares_a_session
from upcanary.model.calls import Call, Outcome, Touch
from upcanary.model.runs import Corpus
from upcanary.schemas.vocabulary import vocabulary_of
from upcanary.shapes.concealment import concealed
from upcanary.store.sample import examined
from upcanary.support.json_values import JsonObject
from upcanary.support.lazy_patterns import lazy_pattern

_MOST_TOUCHES = 6  # of one kind, for one read


_WORD = lazy_pattern(r"\w{2,}")
_PATH_ENDS = 4


def _values(call: Call) -> set[str]:
    return {value for value in values_given(call) if 0 < len(value) < 500 and value != "."}


def _plain(value: str) -> str:
    return value.replace("\\", "/").removeprefix("./").rstrip("/")


def _ends(value: str) -> set[str]:
    """A path may be given in full to one tool and by its end to another."""
    steps = _plain(value).split("/")
    return {"/".join(steps[start:]) for start in (0, *range(max(len(steps) - _PATH_ENDS, 1), len(steps)))}


def _folders(value: str) -> set[str]:
    steps = _plain(value).split("/")
    return {"/".join(steps[:end]) for end in range(1, len(steps))} - {""}


def _words(values: Iterable[str]) -> set[str]:
    """Those of statements, such as the table in a query. The parts of a path are shared by far too many."""
    return {word.lower() for value in values if " " in value for word in _WORD.findall(value[:2000])}


def _free_keys(write: Call, tool: JsonObject) -> set[str]:
    """The keys of the objects that a write stores as they come, such as a note's properties."""
    objects_given = [value for value in write.arguments.values() if type(value) is dict]
    declared = vocabulary_of(tool.get("inputSchema")).names if objects_given else ()
    return {concealed(f".{key}") for given in objects_given for key in given if key not in declared}


def _longest(shared: Iterable[str]) -> list[str]:
    return sorted(shared, key=lambda text: (-len(text), text))[:_MOST_TOUCHES]


def _recorded_writes(corpus: Corpus, is_write: Callable[[Call], bool]) -> Iterator[Outcome]:
    """Repeats too. A tool whose examined calls all read is taken to have no write."""
    recordings = corpus.every_recording()
    writers = {stored.name for stored in examined(recordings) if is_write(stored.read().call)}
    outcomes = (stored.read() for stored in recordings if stored.name in writers)
    return (outcome for outcome in outcomes if is_write(outcome.call))


def touches_of(
    reads: Sequence[Call], corpus: Corpus, is_write: Callable[[Call], bool], is_unsent_write: Callable[[Call], bool]
) -> dict[bytes, list[Touch]]:
    """By the key of the read. A write counts whether it came before or after, since the data may have been reset."""
    writes = _recorded_writes(corpus, is_write) if reads else iter(())
    if not (first := next(writes, None)):
        return {read.key: [] for read in reads}
    values = {read.key: _values(read) for read in reads}
    every = set[str]().union(*values.values())
    whole, tools = set(map(_plain, every)), corpus.tools
    wanted = whole.union(*map(_ends, every), *map(_folders, every))
    wanted_words = _words(every) | {value.lower() for value in every if not value.isdecimal()}
    named: dict[str, str] = {}  # by a write's own value
    mentioned: dict[str, str] = {}  # by the end of such a value, or by a part of the write's answer
    by_word: dict[str, str] = {}
    free_keys: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by value, each with its write
    unlinked: dict[Literal["setup", "everything", "none"], str] = {}
    for observed in chain([first], writes):
        write = observed.call
        if write.method == "tools/call" and not observed.answer.failed and is_unsent_write(write):
            given = _values(write)
            mentioned |= dict.fromkeys(ids_created(observed) & whole, write.name)  # before one that merely used the id
            for value in values_answered(observed.answer).union(*map(_ends, given)) & whole:
                mentioned.setdefault(value, write.name)
            for value in set(map(_plain, given)) & wanted:
                named.setdefault(value, write.name)
                free_keys[value] |= dict.fromkeys(_free_keys(write, tools.get(write.name, {})), write.name)
            for word in (_words(values_given(write)) | {value.lower() for value in given}) & wanted_words:
                by_word.setdefault(word, write.name)
            is_setup = prepares_a_session(write.name)
            unlinked.setdefault("setup" if is_setup else "none" if write.arguments else "everything", write.name)

    def write_behind(value: str, own: set[str]) -> str | None:
        # A folder that the read names too is only where both of them work.
        places = sorted(_ends(value) | (_folders(value) - set(map(_plain, own))), key=lambda each: (-len(each), each))
        writes = (mentioned.get(_plain(value)), *map(named.get, places), by_word.get(value.lower()))
        return next(filter(None, writes), None)

    def touches(own: set[str]) -> Iterator[Touch]:
        linked = {value: write for value in own if (write := write_behind(value, own))}
        yield from (Touch(linked[value], "value", value) for value in _longest(linked))
        yield from (Touch(by_word[word], "word", word) for word in _longest(_words(own) & by_word.keys()))
        keys = {key: write for value in sorted(own) for key, write in free_keys[_plain(value)].items()}
        yield from (Touch(keys[key], "key", key) for key in _longest(keys))
        yield from (Touch(write, kind) for kind, write in unlinked.items())

    return {key: list(touches(own)) for key, own in values.items()}
