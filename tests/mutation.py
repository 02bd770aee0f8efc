"""Seeded damage to good input."""

SIGNS = [*"\0\n\r\t \"'`\\()[]{}<>|&;:,.=@$*~%#/-+?^", "é", "²", "٣", "İ", "\u2028", "\ufeff", "\U0001f600"]
NUMBERS = [0, -1, 1, 0.5, 1e-320, 1e308, -1e308, 10**9, 2**63, 10**400, "9" * 5000, "nan", "inf", "1e999"]
VALUES = [None, True, False, "", "é", [], {}, [[]], [None], {"": {}}, "#", *NUMBERS[:9]]


def damaged(chance, sample, others):
    """Text or bytes after a few edits, which may bring in pieces of `others`."""
    for _ in range(chance.randint(1, 4)):
        start, other = chance.randint(0, len(sample)), chance.choice(others)
        end, place = start + chance.choice((0, 0, 1, 2, 5, 20)), chance.randint(0, len(other))
        word = str(chance.choice(chance.choice((SIGNS, SIGNS, NUMBERS))))
        if isinstance(sample, bytes):
            word = chance.choice((word.encode(), chance.randbytes(1)))
        repeated = sample[start:end] * chance.choice((2, 3, 300, 3000))
        pieces = (word, word, other[:0], other[place : place + chance.randint(1, 30)], repeated)
        sample = sample[:start] + chance.choice(pieces) + sample[end:]
    return sample[:100_000]


def altered(chance, value, keys, others):
    """A JSON value in which a few parts are others, and a few objects have more `keys`."""
    if chance.random() < 0.04:
        return chance.choice(VALUES)
    if isinstance(value, list):
        return [altered(chance, item, keys, others) for item in value]
    if isinstance(value, dict):
        more = {chance.choice(keys): chance.choice([*VALUES, *others])} if chance.random() < 0.3 else {}
        return {key: altered(chance, item, keys, others) for key, item in value.items()} | more
    return damaged(chance, value, [value]) if isinstance(value, str) and chance.random() < 0.05 else value
