"""Which files count as a release's own code."""

from upcanary.install import own_code
from upcanary.install.own_code import words_in_code
from upcanary.model.releases import Release, Source
from upcanary.model.servers import Target

WORDS = ["shipped", "parcels", "größe", "kestrel", "osprey"]


def release(root, files, *command, **more):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8")
    target = Target(command, cwd=str(root))
    return Release(Source(target), target, **more)


def test_a_script_s_project_is_its_code_and_the_data_beside_it_is_not(tmp_path):
    files = {"package.json": "{}", "dist/main.js": "Shipped", "lib/units.js": "parcel GRÖSSE"}
    files |= {"orders.json": "kestrel", "node_modules/birds/index.js": "osprey"}
    own_words = words_in_code(release(tmp_path, files, "node", "dist/main.js"))
    assert own_words([word.casefold() for word in WORDS]) == {"shipped", "parcels", "grösse"}


def test_an_npm_package_is_read_without_its_readme_and_its_dependencies(tmp_path):
    own = {"index.js": "shipped", "en.json": "parcels", "README.md": "kestrel", "node_modules/a/a.js": "osprey"}
    files = {f"node_modules/shop/{name}": content for name, content in own.items()}
    shop = release(tmp_path, files, "npx", "shop@1.0.0", package=tmp_path / "node_modules/shop")
    assert words_in_code(shop)(WORDS) == {"shipped", "parcels"}


def test_a_python_package_is_the_files_that_it_installed(tmp_path):
    own = {"shop/__init__.py": "shipped", "birds.py": "osprey", "shop_mcp-1.0.dist-info/METADATA": "Name: shop-mcp"}
    own["shop_mcp-1.0.dist-info/RECORD"] = "shop/__init__.py,,\nshop_mcp-1.0.dist-info/METADATA,,\n"
    files = {f"lib/python3.12/site-packages/{name}": content for name, content in own.items()}
    assert words_in_code(release(tmp_path, files, "uvx", "shop-mcp==1.0", package=tmp_path))(WORDS) == {"shipped"}


def test_code_that_is_elsewhere_or_too_large_is_not_known(tmp_path, monkeypatch):
    remote = Target(url="http://127.0.0.1:1/mcp")
    assert words_in_code(Release(Source(remote), remote))(WORDS) is None
    assert words_in_code(release(tmp_path, {"main.py": "shipped"}, "docker", "run", "shop"))(WORDS) is None
    monkeypatch.setattr(own_code, "_MOST_BYTES", 5)
    assert words_in_code(release(tmp_path, {}, "python", "main.py"))(WORDS) is None
