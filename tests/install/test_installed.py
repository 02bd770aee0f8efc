import json

import pytest
from systems import IS_WINDOWS, needs_links

from upcanary.install.dated import RecordedPackage, old_releases
from upcanary.install.installed import date_limit, installed_package, npm_programs
from upcanary.model.servers import Target
from upcanary.support.errors import Problem

SITE = "venv/lib/python3.12/site-packages"
FILES = {
    "node_modules/@s/p/package.json": {"name": "@s/p", "version": "1.2.3", "bin": {"p": "./dist/index.js"}},
    "node_modules/@s/p/dist/package.json": {"type": "module"},
    "node_modules/@s/p/dist/index.js": "",
    "node_modules/fork/package.json": {"name": "fork", "version": "2.0.0", "bin": "a.js"},
    "node_modules/fork/a.js": "",
    "node_modules/npm/package.json": {"name": "npm", "version": "11.0.0", "bin": "a.js"},
    "node_modules/npm/a.js": "",
    "node_modules/broken/package.json": "{",
    "node_modules/broken/a.js": "",
    "node_modules/.package-lock.json": {"packages": {"node_modules/fork": {"resolved": "git+ssh://example.com/fork"}}},
    "package.json": {"name": "mine", "version": "0.1.0", "main": "index.js"},
    "index.js": "",
    "other.js": "",
    "venv/bin/python": "",
    "venv/bin/serve": "",
    f"{SITE}/a_b-1.0.dist-info/entry_points.txt": "[console_scripts]\nserve = shop:main\n",
    f"{SITE}/a_b-1.0.dist-info/RECORD": "shop/__main__.py,,\n",
    f"{SITE}/shop/__main__.py": "",
    f"{SITE}/draft-0.1.dist-info/direct_url.json": {"dir_info": {"editable": True}},
}


@pytest.fixture
def at_root(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (tmp_path / "links").mkdir()
    if not IS_WINDOWS:
        (tmp_path / "links/p").symlink_to(tmp_path / "node_modules/@s/p/dist/index.js")
        (tmp_path / "links/serve").symlink_to(tmp_path / "venv/bin/serve")
    return lambda command: Target(tuple(command.split()), env={"PATH": str(tmp_path / "links")}, cwd=str(tmp_path))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("node node_modules/@s/p/dist/index.js a", ("npm", "@s/p", "1.2.3", True)),
        ("env A=1 /opt/node --no-warnings -r x node_modules/@s/p/dist/index.js a", ("npm", "@s/p", "1.2.3", True)),
        pytest.param("p a", ("npm", "@s/p", "1.2.3", True), marks=needs_links),
        ("node node_modules/fork/a.js a", ("npm", "fork", "2.0.0", False)),
        ("node index.js a", ("npm", "mine", "0.1.0", False)),
        ("node . a", ("npm", "mine", "0.1.0", False)),
        pytest.param("serve a", ("pypi", "a-b", "1.0", True), marks=needs_links),
        ("venv/bin/python venv/bin/serve a", ("pypi", "a-b", "1.0", True)),
        ("venv/bin/python -u -m shop a", ("pypi", "a-b", "1.0", True)),
        ("venv/bin/python -m draft a", ("pypi", "draft", "0.1", False)),
    ],
)
def test_finds_the_package_behind_a_command(at_root, command, expected):
    found = installed_package(at_root(command))
    assert (found.ecosystem, found.name, found.version, found.is_published) == expected
    assert found.arguments == ("a",)


@pytest.mark.parametrize(
    "command",
    [
        *("", "node", "missing", "npx p", "node other.js", "node missing.js", "node \0", "p server.ts"),
        *("node node_modules/broken/a.js", "node node_modules/npm/a.js start"),
        *("serve run app.py:server", "venv/bin/python -m", "venv/bin/python -m absent"),
    ],
)
def test_other_commands_have_none(at_root, command):
    assert installed_package(at_root(command)) is None


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("node index.js", "not installed from a registry"),
        ("venv/bin/python -m draft", "not installed from a registry"),
        ("node --env-file=.env node_modules/@s/p/dist/index.js", "cannot start"),
    ],
)
def test_nothing_is_fetched_that_could_be_other_code(at_root, command, reason):
    found = installed_package(candidate := at_root(command))
    with pytest.raises(Problem, match=reason):
        next(old_releases(candidate, RecordedPackage(candidate.command, found.name, found.version, 0, "")))


@pytest.mark.parametrize(
    ("command", "environment", "expected"),
    [
        ("npx --before 2024-01-01 p", {"npm_config_before": "2025-01-01"}, "2024-01-01"),
        ("npx p --before 2024-01-01", {"UV_EXCLUDE_NEWER": "2025-01-01"}, ""),
        ("npx p", {"NPM_CONFIG_BEFORE": "2025-01-01"}, "2025-01-01"),
        ("npx --min-release-age=3 p", {}, "3 days"),
        ("uv tool run --exclude-newer=2024-01-01 p", {}, "2024-01-01"),
        ("env UV_EXCLUDE_NEWER=2024-01-01 uvx p", {"UV_EXCLUDE_NEWER": "2025-01-01"}, "2024-01-01"),
        ("node a.js", {"npm_config_before": "2025-01-01"}, ""),
    ],
)
def test_date_limits(command, environment, expected):
    assert date_limit(command.split(), environment) == expected


def test_a_single_program_is_named_after_its_package():
    assert npm_programs("@acme/shop", {"bin": "index.js"}) == {"shop": "index.js"}
