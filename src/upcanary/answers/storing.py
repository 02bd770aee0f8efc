"""Facts as a file may hold them."""

from upcanary.model.calls import Facts, Violation
from upcanary.redaction.redactor import Redactor
from upcanary.shapes.builder import Shape
from upcanary.shapes.concealment import concealed
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import digest


def stored_signature(signature: str) -> str:
    """An undeclared key is data, so a violation that names one is kept as a hash."""
    return f"#{digest(signature)[:16]}" if '"additionalProperties"' in signature else signature


def _without_secrets(shape: Shape, redactor: Redactor) -> Shape:
    return {
        concealed(step) if redactor.pieces(step[1:])[1:] else step: _without_secrets(child, redactor)
        for step, child in shape.items()
    }


def storable(facts: Facts, redactor: Redactor, shape: Shape | None = None) -> Facts:
    """Every fact worked out, with whatever may be a secret hashed. `shape` is one to keep in place of its own."""
    try:
        violations, may_lack = dict.fromkeys(map(stored_signature, facts.violations), Violation()), False
    except LimitExceeded:  # replay will say so of this tool
        violations, may_lack = {}, True
    shape = _without_secrets(facts.shape, redactor) if shape is None else shape
    return Facts(
        shape, violations, facts.wording, facts.signals, may_lack or facts.may_lack_violations, facts.may_be_an_error
    )
