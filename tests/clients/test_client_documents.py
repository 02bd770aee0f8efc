import json
import random
import tomllib

import pytest

from upcanary.clients.document import Document
from upcanary.support.errors import UsageError

STRINGS = ["", "a", "é😀", "C:\\x\\", "// no", "/* no */", '",]', ",}", "\n", "#", "'"]
GAPS = ["", "", " ", "\n  ", "\r\n\t", '/* ", */', " // ] \\\n"]


def random_value(rng, depth=0):
    kind = rng.randrange(4 if depth < 3 else 2) if depth else 3
    if kind < 2:
        return rng.choice([*STRINGS, 1, -2.5, True, None])
    if kind == 2:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {key: random_value(rng, depth + 1) for key in rng.sample(STRINGS, rng.randrange(4))}


def spell(rng, value):
    def gap():
        return rng.choice(GAPS)

    if isinstance(value, dict):
        brackets, items = "{}", [f"{json.dumps(key)}{gap()}:{spell(rng, item)}" for key, item in value.items()]
    elif isinstance(value, list):
        brackets, items = "[]", [spell(rng, item) for item in value]
    else:
        return gap() + json.dumps(value, ensure_ascii=rng.random() < 0.5) + gap()
    trailing = "," if items and rng.random() < 0.5 else ""
    return gap() + brackets[0] + gap() + f",{gap()}".join(items) + trailing + gap() + brackets[1] + gap()


def read(text):
    document = Document(text, "file")
    document.check()
    return {name: document.value((name,)) for name in document.members(())}


def test_comments_and_trailing_commas_never_change_the_value():
    rng = random.Random(1)
    for _ in range(500):
        value = random_value(rng)
        assert read(spell(rng, value)) == value


def test_damaged_json_is_read_as_the_standard_library_reads_it_or_refused():
    rng = random.Random(2)
    for _ in range(4000):
        text = json.dumps(random_value(rng))
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *'"\\/,:{}[] 1', "/*", "//"]) + text[at + rng.randrange(2) :]
        try:
            found = read(text)
        except UsageError as error:
            assert str(error).startswith("file, line 1: ")
            found = None
        try:
            expected = json.loads(text)
        except ValueError:
            assert found is None or "," in text or "/" in text
        else:
            assert found == expected


def test_removing_any_member_leaves_the_others_and_adding_one_can_be_undone():
    rng = random.Random(3)
    for _ in range(500):
        value = random_value(rng)
        document = Document(spell(rng, value), "file")
        added = document.add(("new", "inner"), "1")
        assert read(added.text) == {**value, "new": {"inner": 1}}
        assert added.remove(("new", "inner")).text == document.text
        for name in value:
            assert read(document.remove((name,)).text) == {key: value[key] for key in value if key != name}


def test_toml_positions_hold_their_values():
    text = """# [not.a.table]
when = 1979-05-27 07:32:00Z # x = 1
[[skills]]
long = \"\"\"a "" \\\"\"\" [b]
\"\"\"\"\"
[ a . "b.c" ]
raw = '''it's # ]'''
dotted . 'k' = [ 'C:\\', # ]
  -1_0.5e+3, { x = "}", y.z = [] }, ]
"""
    document = Document(text, "file", toml=True)
    for path in [("when",), ("a", "b.c", "raw"), ("a", "b.c", "dotted", "k"), ("a", "b.c", "dotted", "k", 2, "x")]:
        assert tomllib.loads(f"v = {document.source(path)}")["v"] == document.value(path)


@pytest.mark.parametrize("text", ['{"a": ' + "[" * 100_000, '{"a": "' + '\\"' * 100_000, "{" + "/*" * 100_000])
def test_runaway_input_is_refused(text):
    with pytest.raises(UsageError):
        read(text)
