import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/upcanary"
LAYERS = [
    ["support"],
    ["model"],
    ["wire"],
    ["schemas", "redaction"],
    ["shapes", "classify"],
    ["answers"],
    ["judge"],
    ["install"],
    ["store", "clients"],
    ["launch"],
    ["observe", "probes"],
    ["proxy", "report"],
    ["servers"],
    ["suite", "lock"],
    ["check"],
    ["commands"],
    ["cli", "api"],
    ["__main__", "__init__"],
]
HEIGHTS = {folder: height for height, layer in enumerate(LAYERS, 1) for folder in layer}


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("upcanary"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_a_folder_imports_only_from_those_below_it():
    upward = []
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        higher = (folder for folder in imported_folders(path) if HEIGHTS.get(folder, 0) >= HEIGHTS.get(own, 1))
        upward += [(path.name, folder) for folder in higher if folder != own]
    assert upward == []


def test_the_docs_link_only_to_files_that_exist():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []
