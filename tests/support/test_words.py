"""Patterns of names."""

import pytest

from upcanary.support.words import matches


@pytest.mark.parametrize(
    ("pattern", "name", "fits"),
    [
        ("get_*", "get_order", True),
        ("get_*", "Get_order", False),
        ("*", "two\nlines", True),
        ("items[*].id", "items[0].id", True),
        ("items[0]", "items0", False),
        ("a?b", "a?b", True),
        ("a?b", "axb", False),
        ("*a" * 12 + "b", "a" * 5000, False),  # it would never end if it backtracked
    ],
)
def test_only_the_star_is_special(pattern, name, fits):
    assert matches(pattern, name) is fits
