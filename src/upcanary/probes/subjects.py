"""A tool, a prompt, a resource or a resource template, as something that takes arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from urllib.parse import quote

from upcanary.model.calls import Call
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.probes.slots import nouns_of
from upcanary.schemas.parameters import description
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject, member, objects

_RESOURCES_OF_A_KIND = 3
_MOST_RESOURCES = 30
_VARIABLE = r"\{([+#./;?&]?)([^{}]*)\}"


@dataclass(frozen=True, eq=False)
class Subject:
    method: str
    name: str
    definition: JsonObject
    schema: JsonObject
    opening: Opening

    @property
    def is_tool(self) -> bool:
        return self.method == "tools/call"

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(nouns_of(self.name))

    @cached_property
    def told(self) -> str:
        """Its name and the start of its description, in lower case."""
        return f"{' '.join(nouns_of(self.name))}. {description(self.definition)[:600].lower()}"

    def call(self, arguments: JsonObject, borrowed: tuple[tuple[str, str], ...] = ()) -> Call:
        """A resource goes by its template, since the address that is read may hold the user's data."""
        if self.method == "resources/read":
            params: JsonObject = {"uri": _expanded(self.name, arguments) if self.schema else self.name}
        else:
            params = {"arguments": arguments if self.is_tool else {key: str(each) for key, each in arguments.items()}}
        return Call(self.method, self.name, params, self.opening, is_probe=True, borrowed=borrowed)


def _expanded(template: str, values: JsonObject) -> str:
    """What a query or a fragment would hold is optional, and is left out."""

    def value(match: re.Match[str]) -> str:
        kind, name = match[1], match[2].rstrip("*")
        lead, safe = kind * (kind in "./"), "/" * (kind == "+" or match[2].endswith("*"))
        return lead + quote(str(values[name]), safe) if name in values else ""

    return re.sub(_VARIABLE, value, template)


def _strings(described: dict[str, str], required: list[str]) -> JsonObject:
    properties = {name: {"type": "string", "description": said} for name, said in described.items()}
    return {"type": "object", "properties": properties, "required": required}


def _kind_of(resource: JsonObject) -> tuple[str, str]:
    return str(resource.get("uri")).rpartition("/")[0].partition("://")[0], str(resource.get("mimeType"))


def subjects_of(offer: Offer) -> Iterator[Subject]:
    """Of the listed resources, which may be thousands, only a few of each kind."""
    contract, opening = offer.contract, offer.opening
    for name, tool in sorted(contract.named("tools").items()):
        yield Subject("tools/call", name, tool, member(tool, "inputSchema"), opening)
    for name, prompt in sorted(contract.named("prompts").items()):
        taken = objects(prompt.get("arguments"))
        required = [str(each.get("name")) for each in taken if each.get("required")]
        schema = _strings({str(each.get("name")): description(each) for each in taken}, required)
        yield Subject("prompts/get", name, prompt, schema, opening)
    kinds = grouped((item for _, item in sorted(contract.named("resources").items())), _kind_of)
    for item in islice((item for alike in kinds.values() for item in alike[:_RESOURCES_OF_A_KIND]), _MOST_RESOURCES):
        yield Subject("resources/read", str(item.get("uri")), item, {}, opening)
    for template, item in sorted(contract.named("resourceTemplates").items()):
        names = [name.rstrip("*") for kind, name in re.findall(_VARIABLE, template) if kind in "+./"]
        yield Subject("resources/read", template, item, _strings(dict.fromkeys(names, ""), names), opening)
