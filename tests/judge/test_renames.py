"""A rename is guessed only where it is nearly certain."""

import random
import re

import pytest
from harness import SHOP, text, tool

from examples import answering
from upcanary.schemas.renames import has_the_same_words, is_respelled, sure_renames

STRING = {"type": "string"}


def guesses(verdict):
    return sorted(name for found in verdict.findings for name in re.findall(r"renamed to (\w+)\?", found["message"]))


@pytest.mark.parametrize(
    ("old", "new", "renamed"),
    [
        ({"body": "Green tea"}, {"text": "Green tea"}, ["text"]),
        ({"unit_price": 3, "due": "May"}, {"unitPrice": 4, "until": "May"}, ["unitPrice", "until"]),
        ({"owner": "Ada"}, {"colour": "red"}, []),
        ({"is_paid": True}, {"is_gift": True}, []),
        ({"owner": "Ada", "author": "Ada"}, {"user": "Ada"}, []),
    ],
)
def test_a_field_is_renamed_if_it_keeps_its_values_or_its_words(bench, old, new, renamed):
    bench.record(SHOP | answering(text({"id": 1} | old)))
    verdict = bench.replay(SHOP | answering(text({"id": 1} | new)))
    assert (verdict.exit_code, guesses(verdict)) == (1, renamed)


@pytest.mark.parametrize(
    ("old", "new", "renamed"),
    [
        ("path", "file_path", ["file_path"]),
        ("min_price", "max_price", []),
        ("line1", "line2", []),
        ("colour", "sort", []),
        ("user_id group_id", "id", []),
    ],
)
def test_an_optional_parameter_is_renamed_only_if_it_keeps_its_words(bench, old, new, renamed):
    def shop(names):
        return SHOP | {"tools": [*SHOP["tools"], tool("find", dict.fromkeys(names.split(), STRING))]}

    bench.record(shop(old))
    assert guesses(bench.replay(shop(new))) == renamed


@pytest.mark.parametrize(
    ("old", "new", "renamed"),
    [
        ({"list_users": "A"}, {"shop_list_users": "B"}, ["shop_list_users"]),
        ({"list_users": "A"}, {"people": "A"}, ["people"]),
        ({"create_issue": "A"}, {"update_issue": "B"}, []),
        ({"get_a": "A", "get_b": "A"}, {"fetch": "A"}, []),
    ],
)
def test_a_tool_is_renamed_if_it_alone_keeps_its_description_or_its_words(bench, old, new, renamed):
    def shop(described):
        return SHOP | {"tools": [*SHOP["tools"], *(tool(name, description=said) for name, said in described.items())]}

    bench.record(shop(old))
    assert guesses(bench.replay(shop(new))) == renamed


@pytest.mark.parametrize("seed", range(20))
def test_no_two_things_get_one_new_name_whatever_their_order(seed):
    chance = random.Random(seed)
    names = sorted({"_".join(chance.sample(["id", "ids", "user", "file"], chance.randint(1, 3))) for _ in range(10)})
    renames = sure_renames(names[::2], names[1::2], is_respelled, has_the_same_words)
    assert len(set(renames.values())) == len(renames)
    assert renames == sure_renames(names[::2][::-1], names[1::2][::-1], is_respelled, has_the_same_words)


def test_a_field_with_digits_in_its_name_is_named_when_it_is_lost(bench):
    bench.record(SHOP | answering(text({"id": 1, "sha256sum": "a", "md5sum": "b"})))
    lost = bench.replay(SHOP | answering(text({"id": 1, "md5sum": "b"}))).only("response-field-lost")
    assert lost["path"] == "content[0].text.sha256sum"


@pytest.mark.parametrize(("names", "exit_code"), [(("sha1sum", "sha256sum"), 1), (("node1", "node2"), 0)])
def test_only_keys_that_are_numbered_may_be_data(bench, names, exit_code):
    bench.record(SHOP | answering(text(dict.fromkeys(names, "a"))))
    assert bench.replay(SHOP | answering(text({"other": "b"}))).exit_code == exit_code
