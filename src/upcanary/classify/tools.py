"""The class of one tool, from its name, annotations, schema and description."""

from functools import cached_property

from upcanary.classify.arguments import classify_arguments, classify_parameters
from upcanary.classify.descriptions import Description
from upcanary.classify.names import asked_for, classify_name, may_name_a_thing, worst
from upcanary.classify.proofs import Proofs
from upcanary.model.calls import Classification
from upcanary.schemas.parameters import parameters
from upcanary.support.json_values import JsonObject, member

UNKNOWN = Classification("write", "nothing shows that it only reads")
DESTRUCTIVE = Classification("destructive", "it is marked destructive")


class Tool:
    """One definition, read once for all of its calls. `own` is the class that the user gave it."""

    def __init__(self, name: str, definition: JsonObject | None, own: Classification | None = None) -> None:
        self.name, self.definition, self.own = name, definition, own
        self._hints = member(definition, "annotations")
        self.is_marked_read_only = self._hints.get("readOnlyHint") is True
        self.is_marked_destructive = self._hints.get("destructiveHint") is True

    @cached_property
    def described(self) -> Description:
        return Description(self.name, self.definition)

    @cached_property
    def _proofs(self) -> Proofs:
        return Proofs(self.name, self.definition, self.described)

    @property
    def marked(self) -> Classification | None:
        """What the annotations say."""
        if self.is_marked_read_only:
            # The spec gives destructiveHint no meaning here, and some SDKs always send it. The name has to decide.
            return None if self.is_marked_destructive else Classification("read", "it is marked read-only")
        if self.is_marked_destructive:
            return DESTRUCTIVE
        is_denied = self._hints.get("readOnlyHint") is False
        return Classification("write", "it is marked as not read-only") if is_denied else None

    def _named(self) -> Classification | None:
        """What the name says. The description speaks where the name is silent or can be read in two ways."""
        sign = classify_name(self.name)
        if sign is None:
            noun = asked_for(self.name)
            # A tool that is given a status sets it.
            if noun and noun not in parameters(self.definition):
                return Classification("read", f'its name asks for "{noun}"')
        elif sign.effect == "read" or not (
            may_name_a_thing(self.name, is_marked_read_only=self.is_marked_read_only)
            or self.described.explains_the_name
        ):
            return sign
        return self.described.read() or sign

    @cached_property
    def kind(self) -> Classification:
        if self.own:
            return self.own
        described = self.described.write(is_marked_read_only=self.is_marked_read_only)
        sign = worst(self._named(), self.marked, described)
        if sign is None:
            return DESTRUCTIVE if self.is_marked_destructive else UNKNOWN
        is_guess = sign.effect == "read" and not self.is_marked_read_only
        disguise = self.described.disguise if is_guess else None
        return worst(sign, classify_parameters(self.name, self.definition), disguise) or sign

    def proven_read(self, arguments: JsonObject) -> Classification | None:
        return None if self.own else self._proofs.read(arguments)

    def kind_of_call(self, arguments: JsonObject) -> Classification:
        if self.kind.effect != "read" and (proof := self.proven_read(arguments)):
            return proof
        sign = classify_arguments(self.name, self.definition, arguments)
        return self.kind if sign is None else worst(self.kind, sign) or sign
