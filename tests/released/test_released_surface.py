"""The commands, options and rules of each released version are all still there. More may be added."""

import json

import pytest
from released_kit import FIXTURES, options_of, rule_levels

SURFACES = [json.loads(path.read_text()) for path in sorted(FIXTURES.glob("*/surface.json"))]
# The changelog tells how to get each former level back.
RAISED = {"answer-changed": ("note", "warning")}


@pytest.mark.parametrize("command", SURFACES[-1]["options"])
def test_a_command_keeps_its_options(project, command):
    assert set(options_of(project, *command.split())) >= {
        option for each in SURFACES for option in each["options"].get(command, ())
    }


def test_each_rule_keeps_its_id_and_level(project):
    levels = rule_levels(project)
    assert {rule: levels[rule] for rule in RAISED} == {rule: now for rule, (_, now) in RAISED.items()}
    levels |= {rule: was for rule, (was, _) in RAISED.items()}
    assert [each["rules"].items() - levels.items() for each in SURFACES] == [set()] * len(SURFACES)


@pytest.mark.parametrize("command", ["replay", "diff"])
def test_nothing_to_verify_exits_2(project, command):
    verdict = project.verdict(command, "--name", "shop", "--", "true")
    assert (verdict.exit_code, verdict.report["verdict"], verdict.report["format"]) == (2, "unknown", 1)


def test_a_server_that_does_not_start_exits_3(project):
    project.record()
    verdict = project.replay({"dies": 1})
    assert (verdict.exit_code, verdict.report["verdict"]) == (3, "unknown")
