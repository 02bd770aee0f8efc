"""However large or odd a schema or an answer is, probes stay few and small, or the report says why there is none."""

import json
from itertools import count

import pytest
from probes.probe_rig import STRING, lookup, offer_of, probe, tool

from upcanary.classify.calls import Classes
from upcanary.probes import search
from upcanary.probes.files import Files
from upcanary.probes.trials import Trials

BILLION = 10**9
LONG_TEXT = STRING | {"minLength": BILLION}


def strings(number):
    return {f"field{n}": STRING for n in range(number)}


@pytest.mark.parametrize(
    ("required", "reason"),
    [
        (strings(2000), "more than 100 values"),
        ({"a": {"properties": strings(2000), "required": list(strings(2000))}}, "more than 100 values"),
        ({name: {"$ref": "#"} for name in "abcdefghij"}, "fit its schema"),
        ({"a": LONG_TEXT}, "lacked a good value"),
        ({"a": {"minItems": BILLION, "items": {"minItems": BILLION, "items": LONG_TEXT}}}, "lacked a good value"),
        ({"a": {"type": "number", "minimum": 1.7e308, "multipleOf": 1e308}}, "lacked a good value"),
        ({"a": {"type": "integer", "minimum": 10**400, "maximum": 10**401}}, "lacked a good value"),
    ],
)
def test_a_tool_that_cannot_be_probed_is_named_and_its_trials_are_small(required, reason):
    tools = [tool("get_order", {"id": 1}, required)]
    probed = probe(tools)
    [unreached] = probed.probing.unreached
    assert (probed.sent, reason in unreached.reason) == ([], True), unreached
    trials = Trials(offer_of(tools), Files([], are_named=True), {}, Classes({}, {})).probes(())
    assert 0 < len(json.dumps([each.call.arguments for each in trials])) < 100_000


def test_only_a_few_of_many_choices_are_tried():
    tools = [tool("get_order", {"id": 1}, {"kind": {"enum": [f"kind{n}" for n in range(20_000)]}})]
    assert 0 < len(probe(tools).sent) < 10
    tools = [tool("manage", {}, {f"a{n}_action": {"enum": list(range(100))} for n in range(100)})]
    assert len([*Trials(offer_of(tools), Files([], are_named=True), {}, Classes({}, {})).probes(())]) < 150


def test_answers_that_always_offer_more_end_at_the_limit_on_calls(monkeypatch):
    monkeypatch.setattr(search, "MOST_CALLS", 50)
    numbers = count()

    def refuse(arguments):
        raise LookupError(f"Not found. Did you mean: o{next(numbers)}, o{next(numbers)}?")

    probed = probe([tool(f"get_order_{n}", refuse, {"order_id": STRING}) for n in range(10)])
    assert (len(probed.sent), {each.reason for each in probed.probing.unreached}) == (
        50,
        {"a limit on calls was reached"},
    )


def test_a_name_without_words_and_a_listing_full_of_spaces_are_harvested_like_any():
    listing = tool("list_orders", f"{' ' * 4000}!\n- tea\n")
    probed = probe([listing, tool("get_order", lookup("$", {"tea": {"id": 1}}), {"$": STRING})])
    assert probed.kept("get_order") == [{"$": "tea"}]
