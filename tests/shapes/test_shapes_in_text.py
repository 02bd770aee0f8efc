import csv
import io
import json
import random

import pytest
import yaml
from harness import structured, text

from upcanary.judge.answers.shapes import compare_shapes, shown_path
from upcanary.shapes.builder import shape_of, with_text_as_value
from upcanary.shapes.concealment import without_data
from upcanary.shapes.text_formats import LONGEST_TEXT
from upcanary.store.call_lines import _compact, _full

LOST, RETYPED, VARIES, EMPTY = "response-field-lost", "response-field-retyped", "varies-with-data", "results-went-empty"
FORMAT, PROSE = "text-format-changed", "json-became-prose"


def markdown(rows, columns):
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def boxed(rows, columns):
    header, rule, *body = markdown(rows, columns).split("\n")
    rule = rule.replace("|", "+").replace(" ", "-")
    return "\n".join([rule, header, rule, *body, rule])


def delimited(rows, columns, delimiter=","):
    writer = csv.DictWriter(out := io.StringIO(), columns, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


PRINTERS = {
    "python": lambda rows, _: repr(rows),
    "yaml": lambda rows, _: yaml.safe_dump({"rows": rows}),
    "markdown": markdown,
    "ascii": boxed,
    "csv": delimited,
    "tsv": lambda rows, columns: delimited(rows, columns, "\t"),
}
COLUMNS = ["id", "type", "owner"]


def printed(style, columns=COLUMNS):
    return PRINTERS[style]([dict.fromkeys(columns, "a")], columns)


def shape(value, **arguments):
    return shape_of(text(value)["result"], {"name": "tool", "arguments": arguments})


def frozen(whole):
    return _full(json.loads(json.dumps(_compact(without_data(whole)))))


def found(old, new, **options):
    """The rules that fire, which must be the same when the old shape comes from a suite."""
    live, suite = (compare_shapes(each, new, **options).differences for each in (old, frozen(old)))
    assert {each.rule for each in live} == {each.rule for each in suite}
    return {each.rule.id for each in live if not each.rule.harmless}


@pytest.mark.parametrize("style", PRINTERS)
@pytest.mark.parametrize(
    "wrap", [text, lambda s: text({"status": 200, "body": s}), lambda s: structured({"result": s})]
)
def test_a_lost_column_and_another_format_break(style, wrap):
    old = shape_of(wrap(printed(style))["result"])
    assert found(old, shape_of(wrap(printed(style, COLUMNS[:2]))["result"])) == {LOST}
    for other in ['[{"id": 1}]', *(printed(name) for name in PRINTERS if name != style)]:
        assert found(old, shape_of(wrap(other)["result"])) == {FORMAT}


@pytest.mark.parametrize("style", PRINTERS)
def test_a_release_passes_against_itself_on_other_data(style):
    rng = random.Random(style)
    cells = [1, 2.5, "", "tea", "a, b", "a | b", "x: y", "-", "---", "[]", "{}", "it's", '"', "two\nlines", "é"]

    def answer(nothing):
        rows = [{name: str(rng.choice(cells)) for name in COLUMNS} for _ in range(rng.randrange(4))]
        return shape(PRINTERS[style](rows, COLUMNS) if rows or not nothing else nothing)

    for _ in range(150):
        nothing = rng.choice(["", "No rows", "Nothing, sorry: none | 0", "[]"])
        assert found(answer(nothing), answer(nothing)) <= {VARIES, EMPTY}


@pytest.mark.parametrize(
    ("old", "new", "on_any_data", "on_the_same_data"),
    [
        (printed("markdown"), "No rows", {VARIES}, {FORMAT}),
        (printed("markdown"), '{"message": "No rows"}', {VARIES}, {FORMAT}),
        (printed("markdown"), markdown([], COLUMNS), {EMPTY}, {EMPTY}),
        (printed("markdown"), "[]", {EMPTY}, {EMPTY}),
        (markdown([], COLUMNS), "No rows", set(), set()),
        ("['a']", "[]", {EMPTY}, {EMPTY}),
        ("[]", "['a']", set(), set()),
        ("[1, 2]", "[1, None]", set(), set()),
        ("[1, 2]\n[3, None]", "[1, 2]", set(), set()),
        ("['a', 1]\n['b', 2]", '{"cells": [{"value": 1}]}', {FORMAT}, {FORMAT}),
        ("{'a': 1}", '{"a": 1}', {FORMAT}, {FORMAT}),
        ('{"a": 1}', "{'a': 1}", {PROSE}, {PROSE}),
        ("{'a': 1}", "{'a': '1'}", {RETYPED}, {RETYPED}),
        ("{'a': 0, 'b': Decimal('1')}", "{'a': Decimal('1'), 'b': 0}", set(), set()),
        ("a:\n  b:\n  - c", "a:\n  b: none", {VARIES}, {VARIES}),
        ("a:\n  b: 1\nnextCursor: c", "a:\n  b: 1.0.1", set(), set()),
        ("ann:\n  age: 1\nbob:\n  age: 2", "ann:\n  age: 1", {VARIES}, {LOST}),
        ("ann,admin\nbob,guest", "cy,guest\nbob,guest", {VARIES}, {LOST}),
        ("Dear Ann,hello\nregards,Bob", "Dear Ann", {VARIES}, {VARIES}),
        ("['a']", repr(["a"] * LONGEST_TEXT), set(), set()),
        ({"body": '{"a": 1, "b": 1}'}, {"body": '{"a": 1}'}, {LOST}, {LOST}),
        ({"body": '{"a": 1}'}, {"body": "No rows"}, {VARIES}, {PROSE}),
        ({"id": 1, "body": '{"a": 1, "b": 1}'}, {"id": 1, "body": '{"a": 1}'}, {VARIES}, {LOST}),
        ({"value": '{"a": 1, "b": 1}'}, {"value": '{"a": 1}'}, {VARIES}, {LOST}),
        ({"id": 1, "body": printed("csv")}, {"id": 1, "body": printed("yaml")}, set(), set()),
        ([{"body": '{"a": 1}'}], [{"body": '{"b": 1}'}], set(), set()),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_data_can_explain(old, new, on_any_data, on_the_same_data):
    assert found(shape(old), shape(new)) == on_any_data
    assert found(shape(old), shape(new), same_data=True) == on_the_same_data


@pytest.mark.parametrize(
    ("arguments", "style", "expected"),
    [
        ({"source": "a.CSV"}, "csv", set()),
        ({"paths": ["a.yml"]}, "yaml", set()),
        ({"path": "a.py"}, "python", set()),
        ({"name": "notes.txt"}, "ascii", set()),
        ({"path": "README"}, "markdown", set()),
        ({"fileName": "a.conf"}, "yaml", set()),
        ({"url": "https://example.com/prices"}, "markdown", set()),
        ({"path": "a.csv"}, "markdown", {LOST}),
        ({"path": "db.sqlite"}, "csv", {LOST}),
        ({"repo_path": "/work"}, "markdown", {LOST}),
        ({"uri": "shop://orders"}, "csv", {LOST}),
    ],
)
def test_the_users_own_documents_are_values(arguments, style, expected):
    old, new = (shape(printed(style, columns), **arguments) for columns in (COLUMNS, COLUMNS[:2]))
    assert found(old, new) - {"text-labels-lost"} == expected
    assert found(shape({"a": 1}, **arguments), shape({}, **arguments)) == {LOST}


def test_a_resource_can_declare_its_format():
    def resource(body, media_type):
        return shape_of({"contents": [{"uri": "shop://a", "mimeType": media_type, "text": body}]})

    assert found(resource(printed("csv"), "text/csv"), resource("a,b\n1,2", "text/csv")) == set()
    assert found(resource('{"a": 1}', "application/json"), resource("{}", "application/json")) == {LOST}


def test_a_copy_of_the_text_in_structured_content_is_not_judged_twice():
    old, new = (shape_of(structured({"result": s})["result"] | text(s)["result"]) for s in ('{"a": 1}', "{}"))
    assert [shown_path(each.path) for each in compare_shapes(old, new).differences] == ["content[0].text.a"]


@pytest.mark.parametrize("value", [*map(printed, PRINTERS), {"body": '{"a": 1}'}, [{"PATH": "a", "SIZE": 1}]])
def test_shapes_that_know_only_json_and_texts_that_are_values_give_no_alarm(value):
    whole, only_json = shape(value), shape_of(text(value)["result"], only_json=True)
    assert whole != only_json
    assert found(only_json, whole) == set()
    assert with_text_as_value(whole) == with_text_as_value(shape("prose"))
    assert found(whole, with_text_as_value(whole)) == set()


@pytest.mark.parametrize(
    "value", [*(printed(name) for name in PRINTERS if name != "python"), {"value": '{"owner": 1}'}]
)
def test_a_committed_shape_holds_no_column_names(value):
    assert "owner" in json.dumps(shape(value))
    assert "owner" not in json.dumps(without_data(shape(value)))
