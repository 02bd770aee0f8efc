"""Guesses which new parameter took the place of a removed one."""

from difflib import SequenceMatcher

from upcanary.schemas.constraints import type_names
from upcanary.schemas.document import Document
from upcanary.schemas.forms import Form

_MOST_CANDIDATES = 30
_CLOSE = 0.75
_RELATED = 0.4


def _likeness(old: str, new: str) -> float:
    old, new = (name[:64].lower().replace("_", "").replace("-", "") for name in (old, new))
    return SequenceMatcher(None, old, new).ratio()


def _role(name: str, document: Document, form: Form) -> tuple[str, bool]:
    forms = [option for option in document.forms(form.properties[name]) if option.type != "null"]
    return type_names(forms), name in form.required


def likely_rename(name: str, added: list[str], old: tuple[Document, Form], new: tuple[Document, Form]) -> str | None:
    """A name that is close; or one of the same type and requiredness that is related or has no rival."""
    if len(added) > _MOST_CANDIDATES:
        return None
    role = _role(name, *old)
    alike = [other for other in added if _role(other, *new) == role]
    scores = {other: _likeness(name, other) for other in added}
    likely = [other for other, score in scores.items() if score >= (_RELATED if other in alike else _CLOSE)]
    # Optional flags come and go, so one in and one out says nothing.
    only = alike[0] if len(alike) == 1 and role != ("a boolean", False) else None
    return max(likely, key=scores.__getitem__, default=only)
