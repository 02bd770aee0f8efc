"""Runs are grouped as if each were tried against every release, and without that much work."""

import random

import pytest
from harness import tool

from upcanary.model.servers import Opening, Origin
from upcanary.store import release_finder
from upcanary.store.releases import RecordedRelease, read_releases
from upcanary.store.trace_writer import TraceWriter


def write_run(folder, target="shop", client="one", server=None, package=None, tools=None):
    origin = Origin("shop", str(package)) if package else Origin()
    writer = TraceWriter(folder, target, origin, Opening("2025-06-18", {"name": client}, {}))
    if server:
        writer.name_server({"name": "shop", "version": str(server)})
    if tools:
        writer.add_contract("tools", [tool("get", {f"key{tools}": {}}), tool(f"for_{client}")])
    writer.close()


@pytest.mark.parametrize("seed", range(10))
def test_narrowing_the_search_changes_no_release(tmp_path, monkeypatch, seed):
    rng, folder = random.Random(seed), tmp_path / "traces/shop"
    for _ in range(120):
        write_run(folder, rng.choice("ab"), rng.choice("xy"), *(rng.randrange(4) for _ in range(3)))
    found = [[run.path for run in release.runs] for release in read_releases(folder)]
    monkeypatch.setattr(release_finder, "_FEW", 1000)
    assert len(found) > 10
    assert found == [[run.path for run in release.runs] for release in read_releases(folder)]


@pytest.mark.parametrize("differing", ["target", "server", "package", "tools"])
def test_a_run_is_tried_against_few_releases(tmp_path, monkeypatch, differing):
    folder, tries, is_started_as = tmp_path / "traces/shop", [], RecordedRelease.is_started_as
    for number in range(1, 201):
        write_run(folder, **{differing: str(number)})
    monkeypatch.setattr(RecordedRelease, "is_started_as", lambda *given: tries.append(1) or is_started_as(*given))
    assert len(read_releases(folder)) == 200
    assert len(tries) < 200
