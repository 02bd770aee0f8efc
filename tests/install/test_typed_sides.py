import json
import shlex
import sys
from pathlib import Path

import pytest
from install.local_registry import FUSSY_TIMES, needs, npm_files, pypi_files
from install.releases import installed, start

from upcanary.install.dated import of_its_day
from upcanary.install.dependencies import dependencies_of
from upcanary.install.sides import default_name, takes_a_date, typed_side
from upcanary.model.servers import Target
from upcanary.support.errors import Problem, UsageError

KINDS = [pytest.param("npm", marks=needs("npx")), pytest.param("pypi", marks=needs("uvx"))]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def side(text, *arguments, is_old=False, **env):
    source = typed_side(text, arguments, Target(env=env))
    return of_its_day(source.target) if is_old and takes_a_date(source) else source


@pytest.mark.parametrize("kind", KINDS)
def test_the_old_side_has_the_dependencies_of_its_day_and_a_second_run_needs_no_registry(registry, kind):
    def both(**env):
        return [installed(side(f"{kind}:shop@2.0.0", is_old=is_old, **env)) for is_old in (True, False)]

    assert [(start(each), dependencies_of(each)["gear"]) for each in both()] == [("2.0.0", "1.0.0"), ("2.0.0", "2.0.0")]
    registry.asked.clear()
    again = both() if kind == "npm" else both(UV_OFFLINE="1")
    assert ([start(each) for each in again], registry.asked) == (["2.0.0", "2.0.0"], [])
    assert start(both(npm_config_offline="true", UV_OFFLINE="1")[0]) == "2.0.0"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("NPM:shop", "-y shop@2.1.0", marks=needs("npx")),
        pytest.param("npm:shop@~2.0", "-y shop@2.0.0", marks=needs("npx")),
        pytest.param(" npm:shop==2.0.0 ", "-y shop@2.0.0", marks=needs("npx")),
        pytest.param("PyPI:shop@latest", "--from shop==9.0.0 shop-server", marks=needs("uvx")),
        pytest.param("pypi:Shop[x]==2.0", "--from Shop[x]==2.0 shop-server", marks=needs("uvx")),
        pytest.param("pypi:shop@>=2,<3", "--from shop==2.1.0 shop-server", marks=needs("uvx")),
        pytest.param("pypi:shop@2.*", "--from shop==2.1.0 shop-server", marks=needs("uvx")),
        pytest.param("pypi:fussy@3.0.0", "--from fussy==3.0.0 fussy-server", marks=needs("uvx")),
    ],
)
def test_a_package_becomes_the_command_for_one_release(registry, text, words):
    assert side(text, "./data").target.command[1:] == (*words.split(), "./data")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("programs", "expected"),
    [({"tidy": "b", "run-mcp": "a"}, ""), ({"one": "a", "two": "b"}, "several programs"), ({}, "no command")],
)
def test_the_server_is_picked_among_the_programs(registry, kind, programs, expected):
    points = "\n".join(f"{name} = kit:{'main' if file == 'a' else 'other'}" for name, file in programs.items())
    registry.served |= pypi_files("kit", FUSSY_TIMES, [], points)
    registry.served |= npm_files(registry, "kit", FUSSY_TIMES, [], bin={k: f"{v}.js" for k, v in programs.items()})
    if not expected:
        assert start(installed(side(f"{kind}:kit@1.0.0"))) == "1.0.0"
    elif (kind, programs) == ("npm", {}):
        assert "no one program" in installed(side("npm:kit@1.0.0")).obstacle
    else:
        with pytest.raises(Problem, match=expected):
            side(f"{kind}:kit@1.0.0")


@pytest.mark.parametrize("kind", KINDS)
def test_a_date_limit_holds_for_the_new_side_and_caps_the_old(registry, kind):
    limit = "2024-06-01T06:00:00Z"
    env = {"npm_config_before": limit, "UV_EXCLUDE_NEWER": limit}
    old, new = (
        installed(side(f"{kind}:shop@^2" if kind == "npm" else "pypi:shop<3", is_old=old, **env)) for old in (1, 0)
    )
    assert old.source.as_of == limit
    assert (start(new), dependencies_of(new)["gear"]) == ("2.0.0", "1.0.0")
    with pytest.raises(UsageError, match="came out on 2024-09-01, past your date limit"):
        side(f"{kind}:shop@2.1.0", **env)


@needs("npx")
@pytest.mark.parametrize("is_old", [True, False])
def test_the_project_does_not_stand_in_for_its_published_release(registry, is_old):
    Path("package.json").write_text(json.dumps({"name": "shop", "version": "2.0.0", "bin": {"shop": "mine.js"}}))
    assert start(installed(side("npm:shop@2.0.0", is_old=is_old))) == "2.0.0"


@needs("npx")
def test_a_quoted_old_command_is_dated_unless_it_has_a_date(registry):
    dated = side("npx -y shop@2.0", "a", is_old=True)
    assert (dated.target.command, dated.as_of) == (("npx", "-y", "shop@2.0.0", "a"), "2024-06-02T00:00:00Z")
    assert dependencies_of(installed(side("npx --before=2024-08-01 -y shop@2.0.0", is_old=True)))["gear"] == "1.5.0"


@pytest.mark.parametrize("kind", KINDS)
def test_a_mirror_without_times_gives_the_reason_and_the_plain_command(registry, kind):
    mirror = f"{registry}/timeless"
    plain = side(f"{kind}:shop@2.0.0", npm_config_registry=mirror, UV_DEFAULT_INDEX=mirror)
    with pytest.raises(Problem, match="does not say when"):
        of_its_day(plain.target)
    assert start(installed(plain)) == "2.0.0"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("request_", ["shop@7.7.7", "shop@>=77", "absent@1.0.0"])
def test_a_release_that_does_not_exist_is_named(registry, kind, request_):
    with pytest.raises(UsageError, match=f"has no release {request_.split('@')[1]} of"):
        side(f"{kind}:{request_}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "is empty"),
        ("''", "is empty"),
        ("'open", "a shell could read"),
        ("shop@1.2", "write npm:shop@1.2 or pypi:shop@1.2"),
        ("@scope/shop@1", r"write npm:@scope/shop@1\."),
        ("shop==1.2", r"write pypi:shop==1.2\."),
        ("cargo:shop@1", "cargo: is no prefix"),
        ("npm:", "takes a package"),
        ("npm:--help", "takes a package"),
        ("npm:shop@1.0.0 --stdio", "arguments after --"),
        ("npm:someone/repo", "quoted command"),
        ("https://example.test/mcp", "takes no arguments"),
    ],
)
def test_says_what_is_wrong_with_a_side(text, message):
    with pytest.raises(UsageError, match=message):
        typed_side(text, ["a"], Target())


def test_a_missing_launcher_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(UsageError, match="needs uvx"):
        side("pypi:shop@1", PATH=str(tmp_path))


def test_headers_go_only_to_their_own_origin():
    base = Target(url="https://a.test/mcp", headers={"key": "k"})
    texts = ("https://A.test/v2", "https://b.test/mcp", "python server.py")
    assert [typed_side(text, (), base).target.headers for text in texts] == [{"key": "k"}, {}, {}]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @scope/shop@1.2.3 ./data", "@scope/shop"),
        ("uvx --from My_Shop[x]==1 serve", "my-shop"),
        ("uvx git+https://example.test/a/shop.git@v1", "shop"),
        ("docker run -i acme/shop:1.2", "acme/shop"),
        ("python3 -u -m my_server --port 1", "my_server"),
        ("env A=1 node --inspect old/shop-v1.2.js data.js", "shop"),
        ("npx tsx src/shop.ts", "shop"),
        ("uv --directory a run shop", "shop"),
        ("sh -c 'cd a && python shop_2.py'", "shop"),
        ("java -jar shop-1.0.3.jar", "shop"),
        ("./bin/s3 serve.py", "s3"),
        ("https://user:word@Shop.test:8443/mcp?key=k", "shop.test"),
    ],
)
def test_a_server_is_named_without_its_version(command, name):
    assert default_name(Target(url=command) if command[:6] == "https:" else Target(tuple(shlex.split(command)))) == name
