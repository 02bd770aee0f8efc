"""The commands, options and rules of version 0.1.0 are all still there. More may be added."""

import json

import pytest
from released_kit import FIXTURE, options_of, rule_levels

SURFACE = json.loads((FIXTURE / "surface.json").read_text())


@pytest.mark.parametrize("command", SURFACE["options"])
def test_a_command_keeps_its_options(project, command):
    assert set(options_of(project, *command.split())) >= set(SURFACE["options"][command])


def test_each_rule_keeps_its_id_and_level(project):
    assert rule_levels(project).items() >= SURFACE["rules"].items()


@pytest.mark.parametrize("command", ["replay", "diff"])
def test_nothing_to_verify_exits_2(project, command):
    verdict = project.verdict(command, "--name", "shop", "--", "true")
    assert (verdict.exit_code, verdict.report["verdict"], verdict.report["format"]) == (2, "unknown", 1)


def test_a_server_that_does_not_start_exits_3(project):
    project.record()
    verdict = project.replay({"dies": 1})
    assert (verdict.exit_code, verdict.report["verdict"]) == (3, "unknown")
