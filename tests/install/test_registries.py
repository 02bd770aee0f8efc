"""The real npm and uv, against a registry on loopback."""

import pytest
from harness import SHOP, text
from install.local_registry import TIMES, needs

from upcanary.install.registries import published
from upcanary.install.specs import find_spec
from upcanary.support.errors import Incomplete, UsageError

pytestmark = pytest.mark.usefixtures("registry")


@pytest.mark.parametrize("launcher", [pytest.param("npx", marks=needs("npm")), pytest.param("uvx", marks=needs("uv"))])
def test_lists_by_time(launcher):
    pin = find_spec([launcher, "shop"])
    releases = published(pin.ecosystem, "shop")
    assert [release.version for release in releases] == list(TIMES)
    with pytest.raises(Incomplete, match="missing"):
        published(pin.ecosystem, "missing")


@pytest.mark.parametrize(("ecosystem", "package"), [("npm", "--global"), ("pypi", "a @ file:///b"), ("docker", "a")])
def test_only_package_names_are_asked_for(ecosystem, package):
    with pytest.raises(UsageError):
        published(ecosystem, package)


@needs("npm")
def test_history_names_the_first_break_and_the_newest_safe_release(project):
    project.record()
    scripts = [SHOP, SHOP | {"answers": {"get_order": text({})}}, SHOP | {"tools": []}]
    for version, script in zip(TIMES, scripts, strict=True):
        server = project.server(script, version + ".v")
    arguments = ["--", *server[:-1], project.root / "{v}.v.json"]
    shown = project.succeed("history", "npm:shop", "--name", "shop", *arguments)
    assert [line.split()[-1] for line in shown.splitlines() if line.startswith("2024")] == ["break", "BREAKS", "BREAKS"]
    assert shown.endswith("First release that breaks it: 2.0.0\nNewest release that passes: 9.0.0\n")
    contracts = project.succeed("history", "npm:shop", "--last", "2", *arguments)
    assert "9.0.0" not in contracts and "breaking tool-removed: get_order" in contracts


@needs("npm")
@needs("uv")
def test_history_does_not_guess_between_registries(project):
    done = project.run("history", "shop")
    assert (done.returncode, "npm:shop or pypi:shop" in done.stderr) == (2, True)
