
from classify.shell_calls import DANGEROUS, HARMLESS
from harness import tool

from upcanary.classify.shell_arguments import shell_danger


def danger_of(row):
    name, arguments, *said = ("run_command", {"command": row}) if isinstance(row, str) else row
    return shell_danger(name, tool(name, {next(iter(arguments)): {"description": "".join(said)}}), arguments)


def test_dangerous_calls_are_found():
    assert len(DANGEROUS) >= 60
    assert [row for row in DANGEROUS if not danger_of(row)] == []


def test_harmless_calls_pass():
    assert len(HARMLESS) >= 100
    assert [row for row in HARMLESS if danger_of(row)] == []
