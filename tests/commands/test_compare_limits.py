"""The stated limits hold in `compare` too, in both of its stages, under a cap on memory and processor time."""

import shlex

import pytest
from commands.test_limits import DEEP, ENDLESS, SLOW_PATTERN, capped, reference_bomb
from harness import SHOP, text, tool

ALIASES = "a:\n  b: &a0 [x, x]\n" + "".join(f"  c{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TEXTS = {
    "aliases": ALIASES,
    "yaml": "a:\n  b: " + "[" * 20_000,
    "csv": 'id,name\n1,"' + "a\n" * 100_000,
    "literal": "[" * 20_000 + "'a'" + "]" * 20_000,
    "json": "Found: " + '{"a":' * 20_000,
}
ANY_ORDER = {"tools": [tool("get_order", inputSchema={"type": "object"})]}


def compare(project, old, new):
    sides = project.server(SHOP | ANY_ORDER | old, "old"), project.server(SHOP | ANY_ORDER | new, "new")
    return project.verdict("compare", *map(shlex.join, sides), preexec_fn=capped)


@pytest.mark.parametrize(("candidate", "words"), [(ENDLESS, "1000 pages"), (DEEP, "200 levels")])
def test_a_candidate_past_a_limit_gets_no_verdict(project, candidate, words):
    verdict = compare(project, SHOP, SHOP | candidate)
    assert verdict.exit_code == 3
    assert words in verdict.report["problem"] + " ".join(found["message"] for found in verdict.findings)


@pytest.mark.parametrize("schema", [reference_bomb(), SLOW_PATTERN | {"required": ["id"]}], ids=["refs", "pattern"])
def test_a_tool_that_no_probe_fits_is_not_covered(project, schema):
    both = {"tools": [tool("get_order", inputSchema=schema)]}
    assert compare(project, both, both).report["coverage"]["tools_unchecked"] == ["get_order"]


def test_texts_that_would_swamp_a_parser_are_compared(project):
    tools = [tool(f"get_{name}", inputSchema={"type": "object"}) for name in TEXTS]
    both = {"tools": tools, "answers": {f"get_{name}": text(each) for name, each in TEXTS.items()}}
    verdict = compare(project, both, both)
    assert (verdict.exit_code, verdict.report["coverage"]["tools_unchecked"]) == (0, [])


def test_settings_over_the_limit_are_refused_unread(project):
    project.settings("")
    with (project.store / "config.toml").open("ab") as file:
        file.truncate(65 << 20)
    verdict = compare(project, {}, {})
    assert (verdict.exit_code, "64 MiB" in verdict.report["problem"]) == (2, True)
