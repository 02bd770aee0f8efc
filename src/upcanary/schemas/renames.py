"""Guesses which new name took the place of a removed one. A wrong guess misleads more than none does."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from upcanary.schemas.constraints import type_names
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Form
from upcanary.support.words import words_of

Likeness = Callable[[str, str], bool]
_MOST_PAIRS = 20_000


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:128].lower())


def is_respelled(old: str, new: str) -> bool:
    """As with `per_page` and `perPage`."""
    return _plain(old) == _plain(new)


def has_the_same_words(old: str, new: str) -> bool:
    """In another order or number, or behind a prefix, as with `path` and `file_paths`."""
    if re.findall(r"\d+", old) != re.findall(r"\d+", new):
        return False
    short, long = sorted(([word.removesuffix("s") for word in words_of(name[:128])] for name in (old, new)), key=len)
    return bool(short) and sorted(short) == sorted(long[-len(short) :])


def sure_renames(removed: Iterable[str], added: Iterable[str], *likenesses: Likeness) -> dict[str, str]:
    """The new name for each old one, where only those two are alike. The surest likeness comes first."""
    old_names, new_names, renames = set(removed), set(added), dict[str, str]()
    for are_alike in likenesses if len(old_names) * len(new_names) <= _MOST_PAIRS else ():
        pairs = [(old, new) for old in old_names for new in new_names if are_alike(old, new)]
        olds, news = Counter(old for old, _ in pairs), Counter(new for _, new in pairs)
        renames |= {old: new for old, new in pairs if olds[old] == news[new] == 1}
        old_names, new_names = old_names - renames.keys(), new_names - set(renames.values())
    return renames


def _role(name: str, document: Document, form: Form) -> tuple[str, bool]:
    forms = [option for option in document.forms(form.properties[name]) if option.type != "null"]
    return type_names(forms), name in form.required


def renamed_parameters(
    removed: list[str], added: list[str], old: tuple[Document, Form], new: tuple[Document, Form]
) -> dict[str, str]:
    def have_one_role(was: str, now: str) -> bool:
        return _role(was, *old) == _role(now, *new)

    def is_reworded(was: str, now: str) -> bool:
        return has_the_same_words(was, now) and have_one_role(was, now)

    def is_the_only_swap(was: str, now: str) -> bool:
        """Optional parameters come and go, so for them one in and one out says nothing."""
        return len(removed) == len(added) == 1 and was in old[1].required and have_one_role(was, now)

    return sure_renames(removed, added, is_respelled, is_reworded, is_the_only_swap)
