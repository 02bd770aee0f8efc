import json
from itertools import permutations

import pytest

from upcanary.wire.framing import without_id

PARTS = {"jsonrpc": "2.0", "id": 17, "result": {"text": ',"id":5}', "id": 6}}


@pytest.mark.parametrize("order", [*permutations(PARTS)])
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_the_id_is_found_in_any_order_of_a_response(order, separators):
    bare, number = without_id(json.dumps({key: PARTS[key] for key in order}, separators=separators).encode() + b"\r")
    assert (json.loads(b"".join(bare)), number) == (PARTS | {"id": 0}, 17)


@pytest.mark.parametrize("line", [b'{"id":"7","result":{"a":1,"id":6}}', b'{"id":7.5,"a":1}', b'log: {"a":1,"id":7}'])
def test_nothing_else_is_taken_for_the_id(line):
    assert without_id(line) is None
