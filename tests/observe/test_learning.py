"""The parts of the stub's learning that need no server."""

import json
import random

import pytest

from upcanary.launch.sandbox.stub.answers import MOST_REPEATS, Answers, Endpoint
from upcanary.launch.sandbox.stub.shapes import Document
from upcanary.launch.sandbox.unset_variables import MadeUpVariables
from upcanary.model.effects import Request
from upcanary.observe.learning.issues import issues_in
from upcanary.observe.learning.lessons import FAILS, Attempt, Place, grown

MISSING = {"code": "invalid_type", "expected": "number", "path": ["items", 0, "id"]}
ITEM_ID = ("items", "[]", "id")


def get(path):
    return Request("GET", "https", "api.test", path)


@pytest.mark.parametrize(
    "text",
    [
        f"Invalid input: {json.dumps([MISSING], indent=2)}",
        json.dumps({"error": {"message": json.dumps([MISSING])}}),
        json.dumps([{"code": "invalid_union", "path": ["items"], "unionErrors": [{"issues": [MISSING]}]}]),
        json.dumps([{"code": "invalid_union", "path": ["items"], "errors": [[MISSING | {"path": [0, "id"]}]]}]),
        "Invalid arguments: items.0.id: Expected number, received string",
        "✖ Invalid input: expected number, received undefined\n  → at items[0].id",
        "1 validation error for Page\nitems.0.id\n  Input should be an integer [type=int_parsing, input_value='a']",
    ],
)
def test_a_validators_complaint_gives_a_path_and_a_type(text):
    assert (ITEM_ID, "number") in [(issue.path, issue.field and issue.field.type) for issue in issues_in(text)]


def test_ids_and_arguments_in_a_path_make_no_new_route():
    answers = Answers()
    answers.learned = {Endpoint.of(get("/v1/users/ann/orders/17"), {"ann"}): b"[1]"}
    assert answers.to(get("/v1/users/bob/orders/upcabcdef?page=2")).body == b"[1]"
    assert answers.to(get("/v2/users/bob/orders/17")).body == b"{}"


def test_a_call_that_pages_on_gets_an_empty_page_and_then_an_error():
    answers = Answers()
    answers.learned = {Endpoint.of(get("/orders")): b"[1]"}
    routes = [answers.to(get("/orders")) for _ in range(2 * MOST_REPEATS + 1)]
    assert ([route.body for route in routes].count(b"[1]"), routes[-2].body, routes[-1].status) == (12, b"[]", 400)
    answers.begin_call()
    assert answers.to(get("/orders")).body == b"[1]"


@pytest.mark.parametrize("seed", range(10))
def test_whatever_a_server_claims_to_read_the_answer_stays_small_and_has_no_private_key(seed):
    chance, endpoint, shapes = random.Random(seed), Endpoint.of(get("/")), {}
    steps, uses = ["[]", "a", "b", "map", "private", "x" * 100], ["", "list", "list?", "object", "method", "nonsense"]
    for _ in range(3):
        paths = (tuple(chance.choices(steps, k=chance.randrange(14))) for _ in range(500))
        reads = [(Place(endpoint, path), chance.choice(uses)) for path in paths]
        shapes |= grown(shapes, Attempt(FAILS, json.dumps([MISSING]), [endpoint], reads), {"private"})
    text = json.dumps(Document("GET /", "https://api.test", shapes[endpoint]).value)
    assert 2 <= len(text) < 200_000
    assert "private" not in text


@pytest.mark.parametrize(
    ("text", "tries"),
    [
        ("A_URL and A_KEY are required", [["A_KEY", "A_URL"]]),
        ("Set A_KEY_FILE.\nOr set A_KEY.", [["A_KEY"], ["A_KEY_FILE"], ["A_KEY", "A_KEY_FILE"]]),
        (
            "Set A_URL, and A_KEY or A_PIN",
            [["A_KEY", "A_URL"], ["A_PIN", "A_URL"], ["A_KEY", "A_PIN", "A_URL"]],
        ),
        ("A_GIVEN is required", []),
    ],
)
def test_alternatives_are_tried_alone_before_they_are_tried_together(text, tries):
    variables = MadeUpVariables({"A_GIVEN"})
    assert [variables.names for _ in range(9) if variables.revise(text)] == tries
