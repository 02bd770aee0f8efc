"""Reads the schemas of one document into forms, through references and combinators, within a budget."""

from collections.abc import Iterable
from typing import Any

from upcanary.schemas.forms import Form, Schemas, Tags, forms_of, pooled
from upcanary.schemas.keywords import WELL_FORMED, assertions, ignores_ref_siblings
from upcanary.schemas.references import REFERENCES, Resolver, objects_in, too_complex, too_deep
from upcanary.support import limits
from upcanary.support.json_values import JsonObject, digest

# One way to satisfy a schema: the ids of the schema objects whose own keywords must all hold.
_Way = frozenset[int]
_ANYTHING: list[_Way] = [frozenset()]
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NULL = {"type": "null"}


class Document:
    """Caches go by identity, so the schemas that it is given must outlive it."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._resolve = Resolver(root).resolve
        self._ref_stands_alone = ignores_ref_siblings(root)
        self._budget = limits.REF_EXPANSION
        self._ways: dict[int, list[_Way]] = {}
        # For each schema with keywords of its own: its rank, those that are understood, and the others.
        self._parts: dict[int, tuple[int, JsonObject, frozenset[tuple[str, str]]]] = {}
        self._defaults: dict[int, Schemas] = {}
        self._forms: dict[tuple[_Way, ...], list[Form]] = {}
        self._asked: dict[tuple[int, ...], list[Form]] = {}
        self._outlines: dict[int, tuple[str, list[Any]]] = {}

    def spend(self, steps: int) -> None:
        self._budget -= steps
        if self._budget < 0:
            raise too_complex()

    def weigh(self, forms: Iterable[Form]) -> None:
        """Spends for one pass over these forms. Ten of their entries are about as much work as one schema."""
        self.spend(sum(1 + len(form.properties) + len(form.prefix) + len(form.values or ()) for form in forms) // 10)

    def forms(self, schemas: Schemas) -> list[Form]:
        """Schemas that lead to the same definitions give the very same list."""
        asked = tuple(map(id, schemas))
        if asked not in self._asked:
            ways = tuple(self._combine(self._expand(schema, 0) for schema in schemas))
            if ways not in self._forms:
                forms = [form for way in ways for form in self._forms_of(way)]
                self.weigh(forms)
                self._forms[ways] = pooled(forms)
            self._asked[asked] = self._forms[ways]
        return self._asked[asked]

    def default(self, schemas: Schemas) -> Schemas:
        """The default value alone in a tuple, or an empty one."""
        self.forms(schemas)
        return next(filter(None, (self._defaults.get(id(schema)) for schema in schemas)), ())

    def needed(self, form: Form) -> set[str]:
        """The properties that a caller must give. Some generators list those with a default as required."""
        return {name for name in form.required if not self.default(form.properties.get(name, ()))}

    def tags(self, form: Form) -> Tags:
        tags = {}
        for name in sorted(form.properties):
            options = self.forms(form.properties[name])
            self.weigh(options)
            if options and all(option.values for option in options):
                tags[name] = {key: value for option in options for key, value in (option.values or {}).items()}
        return tags

    def _forms_of(self, way: _Way) -> list[Form]:
        if (way,) not in self._forms:
            parts = sorted(self._parts[part] for part in way)
            self.spend(len(parts) // 10)
            opaque = frozenset(keyword for _, _, keywords in parts for keyword in keywords)
            self._forms[way,] = pooled(forms_of([own for _, own, _ in parts], opaque))
            self.weigh(self._forms[way,])
        return self._forms[way,]

    def _combine(self, factors: Iterable[list[_Way]]) -> list[_Way]:
        ways = _ANYTHING
        for factor in factors:
            if ways is _ANYTHING:
                ways = factor
            elif factor is not _ANYTHING:
                self.spend(len(ways) * len(factor))
                ways = list(dict.fromkeys(left | right for left in ways for right in factor))
        return ways

    def _expand(self, schema: Any, depth: int) -> list[_Way]:
        if schema == _NULL:
            schema = _NULL  # so that every optional use of a definition shares one list of forms
        if isinstance(schema, bool):
            return _ANYTHING if schema else []
        if depth > limits.NESTING:
            raise too_deep()
        if id(schema) not in self._ways:
            self._ways[id(schema)] = self._read(schema, depth + 1)
        return self._ways[id(schema)]

    def _read(self, schema: Any, depth: int) -> list[_Way]:
        own = assertions(schema, self._ref_stands_alone) if isinstance(schema, dict) else {"a malformed schema": schema}
        if own.get("not") is True or own.get("not") == {}:
            return []
        groups: list[list[Any]] = []
        for key in REFERENCES:
            if (target := self._resolve(own.get(key))) is not None:
                groups.append([target])
                del own[key]
        unknown = {key: own.pop(key) for key in list(own) if key not in WELL_FORMED or not WELL_FORMED[key](own[key])}
        groups += [[member] for member in own.pop("allOf", ())]
        groups += [own.pop(key) for key in _COMBINATORS if key in own]
        nullable = own.pop("nullable", False)
        factors = []
        if own or unknown:
            opaque = frozenset((key, self._meaning(value)) for key, value in unknown.items())
            self._parts[id(schema)] = (len(self._parts), own, opaque)
            factors.append([frozenset((id(schema),))])
        for group in groups:
            factors.append(self._either(group, depth))
        inherited = (self._defaults.get(id(member)) for group in groups for member in group)
        has_default = isinstance(schema, dict) and "default" in schema
        self._defaults[id(schema)] = (schema["default"],) if has_default else next(filter(None, inherited), ())
        ways = self._combine(factors)
        return ways + self._expand(_NULL, 0) if nullable else ways

    def _either(self, members: list[Any], depth: int) -> list[_Way]:
        if len(members) == 1:
            return self._expand(members[0], depth)
        ways = []
        for member in members:
            ways += self._expand(member, depth)
        self.spend(len(ways))
        return list(dict.fromkeys(ways))

    def _meaning(self, value: Any) -> str:
        """A hash of a keyword's value and of all that it refers to, whatever the definitions are called."""
        outlines, found, numbers = [], [value], {id(value): 0}
        for node in found:
            text, targets = self._gist(node)
            self.spend(len(targets))
            for target in targets:
                if id(target) not in numbers:
                    numbers[id(target)] = len(found)
                    found.append(target)
            outlines.append([text, [numbers[id(target)] for target in targets]])
        return digest(outlines)

    def _gist(self, value: Any) -> tuple[str, list[Any]]:
        if not isinstance(value, dict | list):
            return digest(value), []
        if id(value) not in self._outlines:
            bare = self._unnamed(value)
            targets = [self._resolve(node[key]) for node in objects_in(value) for key in REFERENCES if key in node]
            self._outlines[id(value)] = digest(bare), [target for target in targets if target is not None]
        return self._outlines[id(value)]

    def _unnamed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._unnamed(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            key: "#" if key in REFERENCES and self._resolve(item) is not None else self._unnamed(item)
            for key, item in value.items()
        }
