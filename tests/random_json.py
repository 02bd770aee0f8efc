"""Random JSON for the tests that hold a quick algorithm to a plain one."""

KEYS = ["a", "b", "id", "type", "kind", "role", "PATH", "HOME", "2024", "src/a.py", "", "é", "a.b"]
SCALARS = [
    None,
    True,
    False,
    0,
    1,
    1.0,
    -2.5,
    "",
    "gift",
    "tea",
    "1234567",
    "/usr/bin",
    '},{"a"',
    "},{",
    "\\",
    "😀\x7f",
]


def random_value(rng, depth=3, keys=KEYS, longest=4):
    roll = rng.random()
    if not depth or roll < 0.35:
        return rng.choice(SCALARS)
    if roll < 0.55:
        return [random_value(rng, depth - 1, keys, longest) for _ in range(rng.randrange(longest))]
    return random_object(rng, depth, keys, longest)


def random_object(rng, depth=3, keys=KEYS, longest=4):
    chosen = rng.sample(keys, rng.randrange(min(len(keys), 4) + 1))
    return {key: random_value(rng, depth - 1, keys, longest) for key in chosen}


def random_rows(rng, count):
    """Mostly repeats of a few rows, so that a rare one counts."""
    keys = rng.sample(KEYS, rng.randrange(1, 6))
    usual = [random_object(rng, 3, keys) for _ in range(rng.randrange(1, 6))]
    return [rng.choice(usual) if rng.random() < 0.97 else random_value(rng, 4, keys) for _ in range(count)]
