"""Secrets are found in the text that people and programs write, and nothing else is."""

import random
import re
import string
from pathlib import Path

import pytest

from upcanary.model.servers import Target
from upcanary.redaction.redactor import Redactor

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "h": "0123456789abcdef",
    "d": "123456789",
    "u": string.ascii_uppercase + string.digits,
}


def written_out(line):
    rng = random.Random(line)
    line = line.replace("↵", "\n").replace("→", "\t").replace("§", "«⟨a24⟩»")
    return re.sub(r"⟨(\w)(\d+)⟩", lambda run: "".join(rng.choices(ALPHABETS[run[1]], k=int(run[2]))), line)


def texts(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [written_out(line) for line in lines if line and not line.startswith("# ")]


def leaks(redactor, marked):
    cleaned = redactor.data(re.sub("[«»]", "", marked))[0]
    secrets = re.findall("«(.*?)»", marked)
    return any(part in cleaned for secret in secrets for part in (secret[:5], secret[-5:]))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_secrets_are_taken_out(line_end):
    redactor = Redactor(Target())
    assert [text for text in texts("texts_with_secrets.txt") if leaks(redactor, text.replace("\n", line_end))] == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_other_text_is_left_alone(line_end):
    redactor = Redactor(Target())
    assert [text for text in texts("texts_without_secrets.txt") if redactor.data(text.replace("\n", line_end))[1]] == []


def test_the_pieces_of_any_text_make_it_up():
    rng, redactor = random.Random(3), Redactor(Target())
    words = [word for text in texts("texts_with_secrets.txt") for word in re.split(r"(\W)", text)] + [
        "İ",
        "\ud800",
    ] * 50
    for _ in range(2000):
        text = "".join(rng.choices(words, k=rng.randrange(30)))
        assert "".join(redactor.pieces(text)) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://a.test/?token=abc123&flag", "https://a.test/?token=***&flag"),
        ("Server=db;Password=abc123;User Id=sa", "Server=db;Password=***;User Id=sa"),
        ("PGPASSWORD=abc123 psql shop", "PGPASSWORD=*** psql shop"),
        (
            "- name: DB_PASSWORD\n  value: abc123\n- name: A\n  value: b",
            "- name: DB_PASSWORD\n  value: ***\n- name: A\n  value: b",
        ),
        ("İİİ password: abc123 # old", "İİİ password: *** # old"),
    ],
)
def test_only_the_secret_is_taken(text, shown):
    assert Redactor(Target()).shown(text) == shown
