import random
import subprocess
import sys

import pytest
import yaml

from upcanary.shapes.builder import shape_of
from upcanary.shapes.text_formats import LONGEST_TEXT, data_in, printed_in

ROWS = [{"name": "web", "age": "2"}]
READ = [
    ("<python>", "[{'a': 1, 'b': None, 2: (True, -2.5e-07)}]", [{"a": 1, "b": None, "2": [True, -2.5e-07]}]),
    ("<python>", "{'a': Decimal('1)'), 'b': d.date(1, z=f(2))}", {"a": "Decimal('1)')", "b": "d.date(1, z=f(2))"}),
    ("<python>", "[<Color.RED: 1>, nan, b'\\x00', {'x'}]", ["<Color.RED: 1>", "nan", "\0", ["x"]]),
    ("<python>", "['a', 1]\n['b', 2]\n", [["a", 1], ["b", 2]]),
    ("<python>", "Found 1 table: [('users',)]", [["users"]]),
    ("<python>", "```python\n{'a': 1}\n```", {"a": 1}),
    ("<markdown>", "| name | age |\n|---|---|\n| web | 2 |", ROWS),
    ("<markdown>", "## Pods\r\n\r\nname | age\r\n:-- | --:\r\nweb | 2\r\n\r\n1 row", ROWS),
    ("<markdown>", "| name |\n| - |\n| a \\| b |\n| - |", [{"name": "a \\| b"}, {"name": "-"}]),
    ("<markdown>", "| name | age |\n|---|---|", []),
    ("<markdown>", "Pods\n----\n| name | age |\n|---|---|\n| web | 2 |", ROWS),
    ("<ascii>", "+------+-----+\n| name | age |\n+------+-----+\n| web  | 2   |\n+------+-----+", ROWS),
    ("<ascii>", "Result:\n+------+-----+\n| name | age |\n+======+=====+\n+------+-----+\nEmpty set", []),
    ("<ascii>", "┌──────┬─────┐\n│ name │ age │\n│ text │ int │\n├──────┼─────┤\n│ web  │ 2   │\n└──────┴─────┘", ROWS),
    ("<ascii>", " name | age\n------+-----\n web  |   2\n(1 row)", ROWS),
    ("<ascii>", "name    age\n------  -----\nweb     2", ROWS),
    ("<ascii>", "NAME   LAST SEEN\nweb    2d", [{"NAME": "web", "LAST SEEN": "2d"}]),
    ("<csv>", "name,age\r\nweb,2\r\n", ROWS),
    ("<csv>", 'Rows:\n"name","age"\n"a,\nb",\n\n1 row', [{"name": "a,\nb", "age": ""}]),
    ("<csv>", "name,age", []),
    ("<tsv>", 'name\tage\n"web\t2', [{"name": '"web', "age": "2"}]),
    ("<yaml>", "items:\n- name: web\n  age: 2\nmore: []", {"items": ROWS, "more": []}),
    ("<yaml>", "Found 1 pod\n- name: web\n  age: 2", ROWS),
    ("<yaml>", "a: &x\n  b: !!python/name:os.system c\nd: *x", {"a": {"b": "c"}, "d": None}),
]
PROSE = [
    "",
    "No rows",
    "Hello, world\nGoodbye, moon",
    "red,green,blue",
    "ann,30\nbob,40",
    "a,b\nc,d,e",
    "Use a | b to pipe\nor c | d",
    "Title\n-----\nSome words",
    "[INFO] started [ok]",
    "(none)",
    "(3)",
    "Sources: [1]",
    "[{'a': 1}, {'a'",
    "['\\d']",
    "[__import__('os').system('x')]",
    "name: web\nage: 2",
    "Name: web\nDetails:\n  Age: 2",
    "- list:\n  - item: one\n- link: two",
    "note: a: b\n  c: d",
    "| a | b |\n|---|---|\n| 1 | 2 |\n\n| c |\n|---|\n| 3 |",
    "A long page.\n" * 12 + "| a | b |\n|---|---|\n| 1 | 2 |",
    "| a | b |\n|---|---|\n| 1 | 2 |\n" + "A long page.\n" * 12,
]


@pytest.mark.parametrize(("form", "text", "value"), READ)
def test_what_is_read(form, text, value):
    assert (printed_in(text).form, data_in(text)) == (form, value)


@pytest.mark.parametrize("text", PROSE)
def test_prose_holds_no_data(text):
    assert data_in(text) is None


def test_json_is_read_too():
    assert [data_in(text) for text in ("[]", 'Found: {"a": 1}', '{"a": 1}\n{"a": 2}')] == [
        [],
        {"a": 1},
        [{"a": 1}, {"a": 2}],
    ]


def test_what_python_and_yaml_print_is_read_back():
    rng = random.Random(1)
    for _ in range(200):
        words = ["".join(rng.choices("ab '\"\\\n\t:,|[}#é😀\0", k=rng.randrange(1, 9))) for _ in range(3)]
        value = {"rows": [{"a": words[0], "b": words[1:]}]}
        assert data_in(repr(value)) == data_in(yaml.safe_dump(value)) == value


def test_damaged_texts_raise_and_print_nothing(recwarn):
    rng = random.Random(2)
    for _ in range(5000):
        letters = list(rng.choice(READ)[1])
        for _ in range(rng.randrange(1, 5)):
            place = rng.randrange(len(letters) + 1)
            letters[place : place + rng.randrange(4)] = rng.choice([*"\n\r\t |-+,:'\"\\[]{}()<&*?`\0\ud800", ""])
        text = "".join(letters)
        assert type(data_in(text)) in (list, dict, type(None))
        assert "string" in shape_of({"text": text})[".text"]
    assert not recwarn


@pytest.mark.parametrize(
    "text",
    ["[" * 100_000 + "'a']", "a:\n  b: " + "[" * 100_000, "a:\n  b:\n   " + "- " * 100_000, repr(["a"] * LONGEST_TEXT)],
    ids=len,
)
def test_depth_and_size_are_bounded(text):
    assert data_in(text) is None


def test_prose_and_json_load_no_parser():
    script = (
        "import sys; from upcanary.shapes.text_formats import data_in; before = set(sys.modules);"
        "data_in('Name: a, b\\n  Size: 2'); data_in('[1]'); print(set(sys.modules) - before, 'yaml' in before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set() False"
