"""`outdated` and `bump` on entries that float, that broke, or that must go back, with the real npm and uv."""

import json
import shutil

import pytest
from harness import SERVERS, SHOP, failure, tool
from install.local_registry import TIMES, needs, npm_files
from launch.test_sandbox_confinement import needs_sandbox

pytestmark = [needs("uv"), needs_sandbox]
MORE = SHOP | {"tools": [*SHOP["tools"], tool("get_user")]}
BROKEN = MORE | {"answers": {"get_order": failure("TypeError: rows is undefined")}}
DEAD = SHOP | {"methods": {"initialize": "crash"}}
OLD_GEAR = ("1.0.0", "1.5.0")


def words(project, name="shop"):
    return json.loads((project.root / ".mcp.json").read_text())["mcpServers"][name]["args"]


def row(project, exit_code):
    verdict = project.verdict("outdated")
    assert verdict.exit_code == exit_code, verdict.report
    [only] = verdict.report["versions"]
    return only["state"], only["starts"], only["next_command"]


def test_a_floating_entry_is_only_started_and_then_compared_with_what_worked(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": MORE})
    project.configure(shop=["uvx", "shop"])
    assert row(project, 0) == ("current", "yes", "upcanary bump shop --write")
    shop_on_pypi({"2.0.0": MORE, "2.1.0": SHOP})
    shutil.rmtree(project.root.parent / "uv", ignore_errors=True)
    for _ in range(2):  # a release that fails never becomes the reference
        assert row(project, 1) == ("moved", "yes", "upcanary bump shop 2.0.0 --write")
    assert project.run("bump", "--write", "--yes").returncode == 1
    assert words(project) == ["shop"]
    project.succeed("bump", "shop", "2.0.0", "--write", "--yes")
    assert words(project) == ["shop@2.0.0"]


def test_a_dead_floating_entry_is_shown_the_way_back(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": SHOP, "2.1.0": DEAD})
    project.configure(shop=["uvx", "shop"])
    assert row(project, 1) == ("current", "no", "upcanary bump shop 2.0.0 --write")


def test_a_release_that_never_started_gives_no_verdict(project, shop_on_pypi):
    shop_on_pypi({"2.1.0": DEAD})
    project.configure(shop=["uvx", "shop"])
    assert row(project, 3)[1] == "unknown"
    assert project.run("bump", "shop", "--write", "--yes").returncode == 3
    assert words(project) == ["shop"]


def test_bump_with_no_name_moves_what_passes_and_pins_what_floats(project, shop_on_pypi):
    for name, old in (("shop", SHOP), ("mail", MORE), ("news", SHOP)):
        shop_on_pypi({"2.0.0": old, "2.1.0": SHOP}, name)
    project.configure(shop=["uvx", "shop@2.0.0"], mail=["uvx", "mail@2.0.0"], news=["uvx", "news"], own=["own.py"])
    unasked = project.run("bump", "--write", "--offline")
    assert "Move shop to 2.1.0, news to 2.1.0?" in unasked.stderr
    assert words(project) == ["shop@2.0.0"]
    done = project.run("bump", "--write", "--yes")
    assert (done.returncode, done.stdout.count("Backup:")) == (1, 1)
    assert [words(project, name) for name in ("shop", "mail", "news")] == [
        ["shop@2.1.0"],
        ["mail@2.0.0"],
        ["news@2.1.0"],
    ]


@pytest.mark.parametrize(
    ("older", "newer", "exit_code"), [(SHOP, BROKEN, 0), (SHOP, DEAD, 0), (BROKEN, MORE, 1), (DEAD, MORE, 1)]
)
def test_going_back_needs_only_that_the_older_release_works(project, shop_on_pypi, older, newer, exit_code):
    shop_on_pypi({"2.0.0": older, "2.1.0": newer})
    project.configure(shop=["uvx", "shop@2.1.0"])
    done = project.run("bump", "shop", "2.0.0", "--write", "--yes")
    assert (done.returncode, words(project)) == (exit_code, ["shop@2.1.0" if exit_code else "shop@2.0.0"]), done.stdout
    assert ("you give that up by going back" in done.stdout) == (newer is BROKEN)


def test_a_dependency_is_named_held_back_and_let_go(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": SHOP}, needs_gear={"2.0.0": OLD_GEAR})
    project.configure(shop=["uvx", "shop@2.0.0"])
    assert row(project, 1) == ("current", "no", "upcanary bump shop 2.0.0 --write")
    said = project.run("outdated").stdout
    assert "gear 1.0.0 → 2.0.0 breaks it" in said and "staying is no remedy" in said and "old release does" not in said
    assert "gear 1.0.0 → 2.0.0" in project.succeed("show", "shop", "--repro")
    project.succeed("bump", "shop", "--write", "--yes")
    assert words(project) == ["--with", "gear<2", "shop@2.0.0"]
    assert row(project, 0) == ("current", "yes", "")
    assert "already" in project.succeed("bump", "shop", "--write", "--yes")
    shop_on_pypi({"2.0.0": SHOP, "2.1.0": SHOP}, needs_gear={"2.0.0": OLD_GEAR})
    project.succeed("bump", "shop", "--write", "--yes")
    assert words(project) == ["shop@2.1.0"]
    assert not (project.store / "limits.json").exists()


def test_a_limit_of_the_users_own_stays(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": SHOP, "2.1.0": SHOP})
    project.configure(shop=["uvx", "--with", "gear<2", "shop@2.0.0"])
    project.succeed("bump", "shop", "--write", "--yes")
    assert words(project) == ["--with", "gear<2", "shop@2.1.0"]


def test_a_fault_that_both_releases_have_is_told_as_such(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": SHOP, "2.1.0": SHOP}, needs_gear=dict.fromkeys(("2.0.0", "2.1.0"), OLD_GEAR))
    broken = project.verdict("compare", "pypi:shop@2.0.0", "pypi:shop@2.1.0", "--offline").report["dependency"]
    assert broken == {
        "name": "gear",
        "was": "1.5.0",
        "now": "2.0.0",
        "limit": ["--with", "gear<2"],
        "hits_the_old": True,
    }


@needs("npm")
def test_npm_gets_a_date_limit_that_hides_no_later_release(project, registry):
    source = ["-c", (SERVERS / "scripted.py").read_text(), project.server(SHOP, "shop")[-1]]
    start = f'require("child_process").spawnSync("python3", {json.dumps(source)}, {{ stdio: "inherit" }});'
    fussy = 'if (require("gear/package.json").version >= "2") throw new Error("no such export");'
    programs = {"2.0.0": f"#!/usr/bin/env node\n{fussy}\n{start}", "2.1.0": f"#!/usr/bin/env node\n{start}"}

    def publish(*versions):
        registry.served |= npm_files(registry, "shop", {each: TIMES[each] for each in versions}, ["gear"], programs)

    publish("2.0.0")
    project.configure(shop=["npx", "-y", "shop"])
    assert "gear 1.0.0 → 2.0.0" in project.succeed("bump", "--write", "--yes")
    assert words(project) == ["-y", "--before=2024-06-02T00:00:00Z", "shop@2.0.0"]
    publish("2.0.0", "2.1.0")
    assert row(project, 0) == ("behind", "yes", "upcanary bump shop --write")
    project.succeed("bump", "shop", "--write", "--yes")
    assert words(project) == ["-y", "shop@2.1.0"]
