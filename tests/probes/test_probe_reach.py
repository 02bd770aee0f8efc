"""Where a probe's arguments come from, and which calls are kept."""

import random
import sqlite3
from pathlib import Path

import jsonschema
import pytest
from probe_rig import BOOLEAN, INTEGER, STRING, lookup, probe, tool

from upcanary.check.options import Options
from upcanary.probes.search import MOST_CALLS

ORDER = {"id": "ord-77", "total": 9.5, "lines": [{"sku": "tea"}]}


@pytest.mark.parametrize(
    ("listing", "parameter"),
    [
        ([{"id": "ord-77"}], "order_id"),
        ({"orders": [{"id": "ord-77", "customer": {"id": "cus-1"}}]}, "orderId"),
        ({"data": {"items": [{"order_id": "ord-77"}]}}, "id"),
        ({"orders": ["ord-77", "ord-78"]}, "order"),
        ("- ord-77\n- ord-78", "order_name"),
        ("ord-77,ord-78", "order_id"),
        ("| id | state |\n|---|---|\n| ord-77 | paid |", "order_id"),
        ("Order ID: ord-77\nState: paid", "order_id"),
        ("[{'id': 'ord-77', 'paid': True}]", "order_id"),
    ],
)
def test_a_listing_feeds_a_lookup_at_the_first_try(listing, parameter):
    tools = [tool("get_order", lookup(parameter, {"ord-77": ORDER}), {parameter: STRING}), tool("list_orders", listing)]
    probed = probe(tools)
    assert probed.sent_to("get_order")[0] == probed.kept("get_order")[0] == {parameter: "ord-77"}


def test_a_row_of_each_kind_is_looked_up():
    rows = [{"id": n + 1, "status": "refunded" if n == 30 else "paid"} for n in range(50)]
    probed = probe([tool("list_orders", rows), tool("get_order", ORDER, {"order_id": INTEGER})])
    assert [each["order_id"] for each in probed.kept("get_order")] == [1, 31, 2, 3]


def test_values_that_came_together_stay_together_along_a_chain():
    sheets = {"north": [], "south": [{"id": 41}], "west": [{"id": 52}]}

    def cells(given):
        return {"rows": [[1]]} if {"id": given["sheet_id"]} in sheets[given["book_id"]] else {}["no such sheet"]

    tools = [
        tool("get_cells", cells, {"book_id": STRING, "sheet_id": INTEGER}),
        tool("list_sheets", lambda given: {"sheets": sheets[given["book_id"]]}, {"book_id": STRING}),
        tool("list_books", [{"id": name} for name in sheets]),
    ]
    assert probe(tools).sent_to("get_cells")[0] == {"book_id": "south", "sheet_id": 41}


@pytest.mark.parametrize(
    ("name", "schema", "right"),
    [
        ("unit", {"type": "string", "enum": ["kg", "lb"]}, "kg"),
        ("unit", {"type": "string", "default": "lb"}, "lb"),
        ("unit", {"type": "string", "examples": ["oz"]}, "oz"),
        ("unit", {"type": "string", "description": "The unit, e.g. 'stone' or 'ton'."}, "stone"),
        ("unit", {"anyOf": [{"type": "null"}, {"const": "g"}]}, "g"),
        ("timeZone", STRING, "UTC"),
        ("start_date", STRING, "2001-01-01"),
        ("when", {"type": "string", "format": "date-time"}, "2024-01-15T09:30:00Z"),
        ("limit", {"type": "integer", "minimum": 5}, 5),
        ("ratio", {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, 0.5),
        ("units", {"type": "array", "items": {"enum": ["kg"]}}, ["kg"]),
        ("where", {"type": "object", "properties": {"tz": STRING, "x": STRING}, "required": ["tz"]}, {"tz": "UTC"}),
    ],
)
def test_a_value_follows_from_the_schema_or_the_name(name, schema, right):
    probed = probe([tool("get_it", lambda given: ORDER if given[name] == right else {}["no"], {name: schema})])
    assert probed.kept("get_it") == [{name: right}]


def test_an_error_that_offers_values_or_asks_for_a_parameter_is_heeded():
    def sheet(given):
        if "tz" not in given:
            raise ValueError("tz is required here")
        if given["sheet"] != "Q1 sales":
            raise ValueError("Sheet not found. Available sheets: 'Q1 sales', 'Scratch'.")
        return ORDER

    assert probe([tool("get_sheet", sheet, {"sheet": STRING}, {"tz": STRING})]).kept("get_sheet")[0] == {
        "sheet": "Q1 sales",
        "tz": "UTC",
    }


@pytest.fixture
def data(tmp_path):
    for name in ("docs/guide.md", "sales.xlsx", "logo.png", "node_modules/a/index.js"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text("Green tea and black tea\n")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("name", "parameter", "description", "right"),
    [
        ("read_file", "path", "", "docs/guide.md"),
        ("read_media_file", "path", "", "logo.png"),
        ("get_rows", "filename", "Reads an Excel workbook.", "sales.xlsx"),
        ("list_directory", "path", "", "docs"),
        ("get_status", "repo_path", "", "."),
    ],
)
@pytest.mark.parametrize("is_named", [True, False])
def test_a_path_is_of_the_kind_that_the_tool_wants(data, name, parameter, description, right, is_named):
    where = {"arguments": [data]} if is_named else {"cwd": data}
    probed = probe([tool(name, ORDER, {parameter: STRING}, description=description)], **where)
    assert Path(probed.kept(name)[0][parameter]) == data / right
    assert "node_modules" not in probed.everything_sent


def test_a_tool_for_media_gets_no_text_file(data):
    (data / "logo.png").unlink()
    (data / "sales.xlsx").unlink()
    assert "guide" not in probe([tool("read_media_file", ORDER, {"path": STRING})], arguments=[data]).everything_sent


def test_a_general_sql_tool_gets_selects_on_a_table_that_it_named():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE teas (name); INSERT INTO teas VALUES ('green')")

    def query(given):
        try:
            rows = database.execute(given["sql"])
        except sqlite3.Error as error:
            raise ValueError(error) from None
        return [dict(zip([column[0] for column in rows.description], row, strict=True)) for row in rows]

    probed = probe([tool("execute_sql", query, {"sql": STRING})])
    assert {"sql": "SELECT * FROM teas LIMIT 3"} in probed.kept("execute_sql")
    assert all(each["sql"].startswith("SELECT ") for each in probed.sent_to("execute_sql"))


def test_each_optional_parameter_is_tried_alone_unless_only_a_guess_is_known():
    optional = {"limit": INTEGER, "include_closed": BOOLEAN, "sort": {"enum": ["age", "size"], "default": "age"}}
    optional |= {"cursor": STRING, "colour": STRING, "refresh": BOOLEAN}
    kept = probe([tool("list_orders", [ORDER], optional=optional)]).kept("list_orders")
    assert kept == [{}, {"limit": 2}, {"include_closed": True}, {"sort": "size"}]


@pytest.mark.parametrize(
    "miss",
    [
        lambda given: f"Hmm, {given['order_id']} rings a bell with nobody here.",
        lambda given: "Désolé, commande introuvable",
        lambda given: {"id": given["order_id"], "message": "wer ist das?"},
        lambda given: [],
        lambda given: "No orders found.",
    ],
)
def test_what_is_also_said_of_nonsense_is_no_data(miss):
    probed = probe([tool("get_order", miss, {"order_id": STRING})])
    assert (probed.kept("get_order"), probed.lacking) == ([], {"get_order": ("order_id",)})


@pytest.mark.parametrize(
    ("name", "required", "answer"),
    [
        ("get_order", {"order_id": INTEGER}, lambda given: ORDER),
        ("echo", {"message": STRING}, lambda given: f"You said: {given['message']}"),
        ("get_sum", {"a": INTEGER, "b": INTEGER}, lambda given: f"It is {given['a'] + given['b']}"),
    ],
)
def test_the_control_spares_data_that_any_argument_gives(name, required, answer):
    assert probe([tool(name, answer, required, readOnlyHint=True)]).kept(name)


def test_the_users_values_and_calls_go_first_and_feed_the_rest():
    tools = [
        tool("get_order", lookup("orderId", {9001: {"customer_id": "c-5"}}), {"orderId": INTEGER}),
        tool("get_customer", lookup("customer_id", {"c-5": ORDER}), {"customer_id": STRING}),
        tool("get_report", lookup("filter", {"a b": ORDER}), {"filter": STRING}),
        tool("delete_order", ORDER, {"orderId": INTEGER}),
    ]
    calls = [("get_report", {"filter": "a b"}), ("delete_order", {"orderId": 1})]
    probed = probe(tools, values={"order_id": [8, 9001]}, calls=calls)
    assert (probed.lacking, probed.sent_to("delete_order")) == ({}, [])
    assert probed.sent_to("get_report") == [{"filter": "a b"}]
    assert probed.kept("get_customer") == [{"customer_id": "c-5"}]


def test_prompts_resources_and_templates_are_probed():
    known = {"shop://about": {"orders": [{"id": "a/b"}]}, "shop://orders/a%2Fb": ORDER}
    probed = probe(
        [],
        read=known.__getitem__,
        prompts=[{"name": "review", "arguments": [{"name": "topic", "required": True}, {"name": "tone"}]}],
        resources=[{"uri": "shop://about"}, *({"uri": f"log://day/{n}"} for n in range(500))],
        resourceTemplates=[{"uriTemplate": "shop://orders/{order_id}{?fields}"}],
    )
    assert [list(each) for each in probed.kept("review")] == [["topic"]]
    assert probed.kept("shop://orders/{order_id}{?fields}") == [{"uri": "shop://orders/a%2Fb"}]
    assert len(probed.sent) < 10


def test_the_calls_are_bounded_and_a_rate_limit_ends_them():
    hopeless = [tool(f"get_{n}", lookup("a", {}), dict.fromkeys("abcd", STRING)) for n in range(250)]
    assert len(probe(hopeless).sent) == MOST_CALLS

    def limited(given):
        raise ValueError("429 Too Many Requests")

    assert len(probe([tool("get_a", limited), *hopeless[:3]]).sent) == 1


def test_an_excluded_tool_is_never_sent():
    probed = probe([tool("list_a", [ORDER]), tool("list_b", [ORDER])], options=Options(exclude=("*_a",)))
    assert probed.sent == [("list_b", {})]


def random_schema(rng, depth=0):
    kind = rng.choice(
        ["string", "integer", "number", "boolean", "enum", "union", "array", "object"][: 8 - 2 * (depth > 2)]
    )
    if kind == "object":
        names = rng.sample(["id", "limit", "path", "query", "date", "x", "", "名前"], rng.randrange(4))
        return {
            "type": kind,
            "properties": {name: random_schema(rng, depth + 1) for name in names},
            "required": names[:2],
        }
    low = rng.randrange(-5, 50)
    return {
        "string": {"type": kind, **rng.choice([{}, {"maxLength": 3}, {"pattern": "^[0-9]+$"}, {"format": "date"}])},
        "integer": {"type": kind, "minimum": low, "maximum": low + 9, "multipleOf": rng.choice([1, 4])},
        "number": {"type": kind, "exclusiveMinimum": low},
        "boolean": {"type": kind},
        "enum": {"enum": [1, "a", None, [2], {"b": 3}][rng.randrange(4) :]},
    }.get(kind) or (
        {"anyOf": [random_schema(rng, depth + 1), {"type": "null"}]}
        if kind == "union"
        else {"type": kind, "items": random_schema(rng, depth + 1), "minItems": rng.randrange(3)}
    )


@pytest.mark.parametrize("seed", range(4))
def test_probes_fit_their_schemas_and_do_not_depend_on_the_order_of_the_listing(seed, data):
    rng = random.Random(seed)
    tools = [
        tool(f"get_{n}", [ORDER], *({name: random_schema(rng) for name in names} for names in (["a", "id"], ["q", ""])))
        for n in range(25)
    ]
    probed = probe(tools, cwd=data)
    schemas = {each["name"]: each["inputSchema"] for each, _ in tools}
    assert len(probed.probing.probes) > 10
    for name, arguments in probed.sent:
        jsonschema.validate(arguments, schemas[name])
    assert probe(tools[::-1], cwd=data).sent == probed.sent


@pytest.mark.parametrize(
    "schema",
    [None, [], {"properties": 3}, {"required": ["a", 4]}, {"$ref": "#"},
     {"properties": {"a": False}, "required": ["a"]},
     {"properties": {"a": {"$ref": "#"}}, "required": ["a"]},
     {"properties": {"a": {"type": "array", "minItems": 10**9}}, "required": ["a"]},
     {"properties": {"a": {"type": "string", "pattern": "(("}}, "required": ["a"]},
     {"properties": {"a": {"type": "number", "minimum": 1e308, "multipleOf": 1e-300}}, "required": ["a"]}],
)  # fmt: skip
def test_an_odd_schema_does_not_keep_other_tools_from_being_probed(schema):
    assert probe([({"name": "get_odd", "inputSchema": schema}, ORDER), tool("list_orders", [ORDER])]).kept(
        "list_orders"
    )
