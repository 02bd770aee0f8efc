from pathlib import Path

import pytest

from examples import EXAMPLES, SHOWN_ELSEWHERE
from upcanary.judge.policy import FAILING
from upcanary.judge.rules import RULES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.rule)
def test_an_example_finds_its_rule_from_traces_and_from_a_suite(project, example):
    old, new = example.scripts()
    project.record(old, example.calls)
    itself = project.replay(old, label="old")
    assert itself.exit_code == 0
    assert itself.rules <= {"call-skipped"}

    traced = project.replay(new, *example.options)
    level = RULES[example.rule].level
    assert traced.rules == {example.rule, *example.also}
    assert {found["level"] for found in traced.findings if found["rule"] == example.rule} == {level}
    assert traced.exit_code == (example.exit_code or int(level in FAILING))

    if example.rule != "error-fixed":  # a suite holds no failed call
        project.succeed("freeze", "--name", "shop", "--yes")
        frozen = project.replay(new, "--suite-only", *example.options)
        assert [f["fingerprint"] for f in frozen.findings] == [f["fingerprint"] for f in traced.findings]


def test_every_rule_has_an_example():
    assert {example.rule for example in EXAMPLES} | SHOWN_ELSEWHERE.keys() == RULES.keys()
    tests = [test for path in (ROOT / "tests").rglob("test_*.py") for test in path.read_text().split("\ndef ")]
    for rule, name in SHOWN_ELSEWHERE.items():
        assert any(test.startswith(f"{name}(") and f'"{rule}"' in test for test in tests), rule


def test_the_rule_reference_is_current(project):
    assert project.succeed("explain", "--markdown") == (ROOT / "docs/rules.md").read_text()


def test_explain_tells_of_one_rule_and_suggests_for_a_typo(project):
    assert "tool-removed (breaking). Fails the run." in project.succeed("explain", "Tool_Removed")
    typo = project.run("explain", "tool-remvoed")
    assert (typo.returncode, "Did you mean 'tool-removed'?" in typo.stderr) == (2, True)
