"""Any single edit of a chain is found, at the right entry."""

import re
from hashlib import sha256
from io import BytesIO
from random import Random

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from upcanary.store.receipts import Broken, Chain, End, Torn, fingerprint, signed_line

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32) for seed in (1, 2))
SEEDS = range(150)


def signed(random, length=None, key=KEY, name="shop"):
    end, lines = End(), []
    for place in range(length or random.randint(3, 9)):
        digest = random.randbytes(32).hex() if place else fingerprint(key.public_key())
        entry = {"kind": "verdict", "at": random.uniform(0, 2e9), "digest": digest, "verdict": "do-not-upgrade"}
        lines.append(signed_line(key, name, end, entry))
        end = end.after(lines[-1])
    return lines


def joined(lines):
    return b"".join(line + b"\n" for line in lines)


def chain_of(data):
    return Chain(BytesIO(data), "shop", KEY.public_key())


def fault(data):
    with pytest.raises(Broken) as raised:
        chain_of(data).verify()
    return raised.value


def byte_changed(random, lines, at):
    line = bytearray(lines[at])
    place = random.randrange(len(line))
    other = bytes([random.choice([byte for byte in range(256) if byte not in (line[place], *b"\r\n")])])
    line[place : place + 1] = random.choice([other, b"", other + line[place : place + 1]])
    lines[at] = bytes(line)


def field_changed(random, lines, at):
    field = random.choice(["n", "kind", "at", "digest", "verdict", "prev", "sig"])
    value = {"n": at + 2, "at": 1.5, "kind": '"call"', "verdict": '"safe"'}.get(field)
    value = value or f'"{random.randbytes(64 if field == "sig" else 32).hex()}"'
    lines[at] = re.sub(rf'"{field}":[^,}}]+'.encode(), f'"{field}":{value}'.encode(), lines[at])


def changed_and_linked_again(_, lines, at):
    lines[at] = lines[at].replace(b"do-not-upgrade", b"safe")
    for later in range(at + 1, len(lines)):
        link = sha256(lines[later - 1]).hexdigest().encode()
        lines[later] = re.sub(rb'(?<="prev":")\w+', link, lines[later])


def removed(_, lines, at):
    del lines[at]


def made_up(random, lines, at):
    lines.insert(at, random.choice([b"{}", b"note", b"x" * 5000, signed(random, at + 1, OTHER_KEY)[at]]))


def from_another_chain(random, lines, at):
    lines.insert(at + 1, signed(random, at + 2)[at + 1])
    return at + 1


def doubled(random, lines, at):
    place = random.choice([each for each in range(len(lines) + 1) if each != at])
    lines.insert(place, lines[at])
    return place


def swapped(random, lines, at):
    other = random.randrange(at + 1, len(lines))
    lines[at], lines[other] = lines[other], lines[at]


def moved(random, lines, at):
    lines.insert(random.randrange(at + 1, len(lines)), lines.pop(at))


@pytest.mark.parametrize(
    ("edit", "word", "reaches_the_last"),
    [
        (byte_changed, "edited", True),
        (field_changed, "edited", True),
        (changed_and_linked_again, "edited", True),
        (removed, "removed", False),
        (made_up, "added", True),
        (from_another_chain, "added", True),
        (doubled, "added", True),
        (swapped, "moved", False),
        (moved, "moved", False),
    ],
)
def test_a_single_edit_is_named(edit, word, reaches_the_last):
    for seed in SEEDS:
        lines = signed(random := Random(seed))
        at = random.randrange(len(lines) - (not reaches_the_last))
        place = edit(random, lines, at)
        expected = (at if place is None else place) + 1
        assert str(fault(joined(lines))).startswith(f"entry {expected} was {word}"), seed


def test_every_byte_counts():
    data = joined(signed(Random(0), 3))
    for place in range(len(data)):
        for other in {data[place] ^ 1, data[place] ^ 32, ord("\n")} - {data[place]}:
            found = fault(data[:place] + bytes([other]) + data[place + 1 :])
            assert (found.entry, type(found)) == (data.count(b"\n", 0, place) + 1, Broken)


def test_a_cut_tail_needs_the_head():
    for seed in SEEDS:
        lines = signed(random := Random(seed))
        kept = random.randrange(len(lines))
        whole, cut = chain_of(joined(lines)), chain_of(joined(lines[:kept]))
        whole.check_reaches(sha256(lines[kept]).hexdigest(), whole.verify())
        with pytest.raises(Broken, match=f"entry {kept + 1} was removed"):
            cut.check_reaches(whole.verify().head, cut.verify())


def test_a_line_that_is_cut_anywhere_is_torn():
    *lines, last = signed(Random(0), 3)
    for length in range(1, len(last)):
        found = fault(joined(lines) + last[:length])
        assert (type(found), found.entry, found.fragment) == (Torn, 3, last[:length])


@pytest.mark.parametrize(
    ("signer", "why"), [({"key": OTHER_KEY}, "with another key"), ({"name": "bank"}, "for another name")]
)
def test_a_whole_chain_of_another_signer_or_server_fails(signer, why):
    found = fault(joined(signed(Random(0), **signer)))
    assert found.entry == 1
    assert str(found).endswith(why)


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data + b"\n \r\n",
        lambda data: data[:-1],
    ],
)
def test_a_chain_as_an_editor_saves_it_has_the_same_head(saved):
    data = joined(signed(Random(0)))
    assert chain_of(saved(data)).verify() == chain_of(data).verify()
