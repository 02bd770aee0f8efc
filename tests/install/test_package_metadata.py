"""Where a package says that its release notes are, and what version its author gave it."""

import json

import pytest

from upcanary.install.package_metadata import project_version, release_notes_of
from upcanary.model.releases import Release, Source
from upcanary.model.servers import Target

RELEASES = "https://github.com/shop/mcp/releases"


def release(folder, *command):
    return Release(Source(Target(command)), Target(command), package=folder)


@pytest.mark.parametrize(
    ("manifest", "link"),
    [
        ({"repository": {"url": "git+https://github.com/shop/mcp.git"}}, RELEASES),
        ({"repository": "shop/mcp"}, RELEASES),
        ({"repository": "git@gitlab.com:shop/mcp.git"}, "https://gitlab.com/shop/mcp/-/releases"),
        ({"repository": 7, "bugs": "https://github.com/shop/mcp/issues"}, RELEASES),
        ({"homepage": "https://github.com.other.test/shop/mcp"}, ""),
        ([], ""),
    ],
)
def test_an_npm_package(tmp_path, manifest, link):
    (tmp_path / "package.json").write_text(json.dumps(manifest))
    assert release_notes_of(release(tmp_path, "npx", "shop@1.0.0")) == link


def test_a_python_packages_changelog_goes_before_its_repository(tmp_path, monkeypatch):
    monkeypatch.setattr("upcanary.install.package_metadata.site_packages", lambda folder: [folder])
    changes = "https://github.com/shop/mcp/blob/main/CHANGES.md"
    (info := tmp_path / "shop-1.0.dist-info").mkdir()
    links = f"Project-URL: Source, https://github.com/shop/mcp\nProject-URL: Changelog, {changes}\n"
    (info / "METADATA").write_text(f"Name: shop\nVersion: 1.0\n{links}")
    assert release_notes_of(release(tmp_path, "uvx", "shop@1.0")) == changes


@pytest.mark.parametrize("command", [("python", "src/server.py"), ("uv", "run", "shop")])
def test_an_authors_version_comes_from_the_manifest(tmp_path, command):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/server.py").touch()
    (tmp_path / "pyproject.toml").write_text('[project]\nversion = "3.1.0"\n')
    assert project_version(Source(Target(command, cwd=str(tmp_path)))) == "3.1.0"
