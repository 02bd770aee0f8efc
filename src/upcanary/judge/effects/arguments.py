"""Finds the arguments that a request has lost, and those that have changed places."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator

from upcanary.judge.effects.fields import Place
from upcanary.judge.effects.given import WORD, Argument, Given, words_in
from upcanary.judge.effects.sent import Sent
from upcanary.support.grouping import grouped
from upcanary.support.words import word_set, words_of

_NO_VALUE = word_set("undefined null none nan object")
_MOST_SEARCHES = 50  # each takes a pass over the request


def _is_blank(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Whether a place has gained nothing but a word for "no value"."""
    return _NO_VALUE.issuperset(set(words_in(" ".join(new))) - set(words_in(" ".join(old))))


def _items(sent: Sent, place: Place) -> set[str]:
    values = [value.lower() for value in sent.values.get(place, ())]
    return {item for value in values for item in value.split("/")} if place.part == "path" else set(values)


def _is_named_like(place: Place, argument: Argument) -> bool:
    return not place.keys or words_of(place.keys[-1]) == words_of(argument.name.rpartition(".")[2])


def dropped(
    old: Sent,
    new: Sent,
    given: Given,
    changed: Collection[Place],
    elsewhere: frozenset[str],
    is_fixed: Callable[[Place], bool],
) -> Iterator[str]:
    """`elsewhere` has the words that the call's other requests gained. `is_fixed` says that a place heeds no input."""
    # A number, a date or a choice may live on in other words, in any place that has a new value.
    may_be_reworded = any(
        not _is_blank(old.values.get(place, ()), new.values.get(place, ())) and not is_fixed(place) for place in changed
    )
    lost = grouped(
        ((place, value) for place in changed for value in _items(old, place) - _items(new, place)), lambda each: each[1]
    )
    lost_words, searches = frozenset(words_in(" ".join(lost))), 0
    present = new.words | elsewhere
    for each in given.arguments:
        if each.may_be_left_out:
            continue
        if each.is_traceable:
            if each.is_among(old.words) and not each.is_among(present) and (searches := searches + 1) < _MOST_SEARCHES:
                longest = max(each.own_words & old.words - present, key=lambda word: (len(word), word))
                is_glued = longest in new.host or any(longest in text.lower() for _, text in new.texts)
                if not is_glued:  # to another word
                    yield each.name
        elif not may_be_reworded:
            if each.is_among(lost_words) and not each.is_among(present):
                yield each.name
            elif any(_is_named_like(place, each) for place, _ in lost.get(each.text.lower(), ())[:20]):
                is_moved = (
                    each.is_among(present) or each.text in new.path.split("/") or elsewhere.issuperset(each.words)
                )
                yield from () if is_moved else (each.name,)


def still_carried(pairs: Iterable[tuple[Sent, Sent]], given: Given) -> set[str]:
    """The parameters that are plainly in both requests of a pair."""
    return {
        each.name
        for old, new in pairs
        for each in given.arguments
        if each.is_among(old.words) and each.is_among(new.words)
    }


def _positions(sent: Sent, given: Given, places: Collection[Place]) -> dict[Hashable, set[str]]:
    """The parameters at each position: a place, the last fixed word there, and the count of values since."""
    found: dict[Hashable, set[str]] = {}
    for place, text in sent.texts:
        if place not in places:
            continue
        text, literal, end, previous, rank = text.lower(), "", 0, None, 0
        for word in WORD.finditer(text):
            owner = given.owners.get(word[0])
            if owner and owner != previous:
                rank += bool(text[end : word.start()].strip(" ,\n"))  # the order in a plain list means nothing
                found.setdefault((place, literal, rank), set()).add(owner)
            if word[0] not in given.words:
                literal, previous, rank = word[0], None, 0
            previous, end = owner or previous, word.end()
    return found


def swapped(old: Sent, new: Sent, given: Given, changed: Collection[Place]) -> set[tuple[str, str]]:
    before, after = _positions(old, given, changed), _positions(new, given, changed)
    moves = set()
    for position in before.keys() & after.keys():
        left, came = before[position] - after[position], after[position] - before[position]
        if len(left) == len(came) == 1:
            moves.add((*left, *came))
    return {(one, other) for one, other in moves if one < other and (other, one) in moves}
