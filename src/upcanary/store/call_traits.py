"""Two hashes that say which recorded calls are alike. They depend on the tools' definitions, and on no setting."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, lru_cache
from hashlib import blake2b
from typing import Any

from upcanary.classify.arguments import classify_arguments
from upcanary.classify.calls import selects
from upcanary.classify.file_names import possible_files
from upcanary.classify.tools import Tool
from upcanary.model.calls import Call, Outcome
from upcanary.schemas.vocabulary import blanked, group_of, vocabulary_of
from upcanary.shapes.builder import shape_of_data
from upcanary.shapes.own_documents import forms_named_in
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

_MOST_REMEMBERED = 50_000
_WORDLESS = frozenset((int, float, bool, type(None)))
_TOLD_BY_TYPE = frozenset((str, int, bool, type(None)))  # a whole float is blanked as an integer is


def _hash(*parts: Any) -> int:
    """Never 0, which the index takes for a hash that is not known yet."""
    return int.from_bytes(blake2b(codec.dumps(parts, sort=True), digest_size=8).digest()) | 1


@lru_cache(maxsize=1024)
def _tool(name: str, definition: bytes) -> Tool:
    """Most releases keep most definitions, and reading one costs as much as fifty calls."""
    return Tool(name, codec.loads(definition, nesting_checked=False))


class _Memo(dict[Hashable, int]):
    def keep(self, key: Hashable, value: int) -> int:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = value
        return value


class Traits:
    def __init__(self, tools: Mapping[str, JsonObject]) -> None:
        self._tool: Callable[[str], Tool] = cache(lambda name: _tool(name, codec.dumps(tools.get(name))))
        self._vocabulary = cache(lambda name: vocabulary_of(tools.get(name, {}).get("inputSchema")))
        self._treatments, self._argument_forms, self._answer_forms = _Memo(), _Memo(), _Memo()

    def treatment(self, observed: Outcome) -> int:
        """The same for the calls of one `Group`. It has all that a class or a permission takes from a call."""
        call, signs = observed.call, None
        if call.method == "tools/call":
            tool, arguments = self._tool(call.name), call.arguments
            proof = tool.kind.effect != "read" and tool.proven_read(arguments)
            signs = proof, classify_arguments(tool.name, tool.definition, arguments), selects(arguments)
        marks = codec.dumps(call.marks, sort=True) if call.marks else None
        key = call.method, call.name, call.is_blanked, marks, observed.answer.failed, signs
        return self._treatments.get(key) or self._treatments.keep(key, _hash(repr(key)))

    def form(self, observed: Outcome) -> int:
        """The same for calls that differ only in values: in their arguments, blanked or not, and in their answers."""
        call = observed.call
        given = call.params.get("arguments") if len(call.params) == 1 else None
        types = tuple(map(type, given.values())) if type(given) is dict else (dict,)  # other params count as nested
        form, documents = self._of_arguments(call, types), None
        if not _WORDLESS.issuperset(types):
            documents = forms_named_in(call.params)
            form ^= any(possible_files(call.params)) << 1
        return (form ^ self._of_answer(observed, documents)) | 1

    def _of_arguments(self, call: Call, types: tuple[type, ...]) -> int:
        vocabulary, arguments = self._vocabulary(call.name), call.arguments
        is_flat = _TOLD_BY_TYPE.issuperset(types)
        choices = group_of(arguments, vocabulary) if vocabulary.choices or bool in types else None
        key = call.name, tuple(arguments), types, choices
        if is_flat and (known := self._argument_forms.get(key)):
            return known
        form = _hash(choices, shape_of_data(call.params), blanked(call, vocabulary).params)
        return self._argument_forms.keep(key, form) if is_flat else form

    def _of_answer(self, observed: Outcome, documents: frozenset[str] | None) -> int:
        """Finding a shape costs most, and is done once for answers that are equal."""
        answer = observed.answer
        if answer.failed or answer.is_abridged or answer.secret_paths:  # the shape does not come from this body
            return _hash(answer.facts.shape)
        key = observed.call.name, documents, hash(codec.dumps(answer.result))
        return self._answer_forms.get(key) or self._answer_forms.keep(key, _hash(answer.facts.shape))
