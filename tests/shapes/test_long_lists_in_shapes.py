"""A long list has the shape that its items give one by one."""

import random

import pytest
from random_json import random_rows

from upcanary.shapes import builder, condensing


@pytest.mark.parametrize("seed", range(10))
def test_condensing_changes_no_shape(seed, monkeypatch):
    rng = random.Random(seed)
    for _ in range(40):
        rows = random_rows(rng, rng.randrange(400))
        monkeypatch.setattr(condensing, "_BATCH", rng.choice([50, 4096]))
        monkeypatch.setattr(condensing, "_FEW", rng.choice([1, 16]))
        monkeypatch.setattr(builder, "_LONG_LIST", 32)
        by_columns = builder.shape_of({"structuredContent": {"rows": rows}})
        monkeypatch.setattr(builder, "_LONG_LIST", 10**9)
        assert by_columns == builder.shape_of({"structuredContent": {"rows": rows}})
