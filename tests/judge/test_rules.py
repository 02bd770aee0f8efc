from pathlib import Path

import pytest
from in_process import fingerprints, levels

from examples import EXAMPLES, SHOWN_ELSEWHERE
from upcanary.judge.effects import rules as effect_rules
from upcanary.judge.policy import FAILING
from upcanary.judge.rules import RULES
from upcanary.model.reports import Rule

ROOT = Path(__file__).parents[2]


each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.rule)


def assert_finds(verdict, rule, others, exit_code):
    level = RULES[rule].level
    assert verdict.rules == {rule, *others}
    assert {found["level"] for found in verdict.findings if found["rule"] == rule} == {level}
    assert verdict.exit_code == (exit_code or int(level in FAILING))


def replay_from_traces_and_from_a_suite(bench, example, baseline):
    old, _, new = example.scripts()
    bench.record(old, example.calls)
    traced = bench.replay(new, baseline=baseline, **example.options)
    if example.rule not in ("error-fixed", "unused-resource-removed"):  # a suite has no failed call or unread resource
        frozen = bench.replay_stored("suite", new, baseline=baseline, **example.options)
        assert (fingerprints(frozen), levels(frozen)) == (fingerprints(traced), levels(traced))
    return traced


@each_example
def test_an_example_finds_its_rule_against_the_recording(bench, example):
    verdict = replay_from_traces_and_from_a_suite(bench, example, None)
    if example.needs_baseline:
        assert example.rule not in verdict.rules
    else:
        assert_finds(verdict, example.rule, example.also, example.exit_code)


@each_example
def test_an_example_finds_its_rule_against_a_baseline(bench, example):
    verdict = replay_from_traces_and_from_a_suite(bench, example, example.scripts()[1])
    rule, exit_code = (example.with_baseline, None) if example.with_baseline else (example.rule, example.exit_code)
    assert_finds(verdict, rule, example.also, exit_code)


@each_example
def test_an_old_server_finds_nothing_against_itself(bench, example):
    old = example.scripts()[0]
    bench.record(old, example.calls)
    bench.freeze()
    for baseline, suite_only in ((None, False), (None, True), (old, False)):
        verdict = bench.replay(old, baseline=baseline, suite_only=suite_only, strict=True)
        assert (verdict.exit_code, verdict.rules - {"call-skipped"}) == (0, set())


def test_every_rule_has_an_example():
    of_effects = {rule.id for rule in vars(effect_rules).values() if isinstance(rule, Rule)}  # see test_effect_rules.py
    assert {example.rule for example in EXAMPLES} | SHOWN_ELSEWHERE.keys() == RULES.keys() - of_effects
    files = [path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py")]
    for rule, name in SHOWN_ELSEWHERE.items():
        assert any(f"def {name}(" in file and f'"{rule}"' in file for file in files), rule


def test_the_rule_reference_is_current(project):
    assert project.succeed("explain", "--markdown") == (ROOT / "docs/rules.md").read_text()


def test_explain_tells_of_one_rule_and_suggests_for_a_typo(project):
    assert "tool-removed (breaking). Fails the run." in project.succeed("explain", "Tool_Removed")
    assert "a check of the call policy" in project.succeed("explain", "dangerous-shell")
    typo = project.run("explain", "tool-remvoed")
    assert (typo.returncode, "Did you mean 'tool-removed'?" in typo.stderr) == (2, True)
