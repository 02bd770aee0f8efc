"""What a change needs by semver, and the release notes that tell of it."""

import pytest
from harness import POISON, SHOP, failure, text, tool

from upcanary.judge import rules
from upcanary.judge.semver import semver_of
from upcanary.model.reports import Coverage, Report, Summary
from upcanary.report import render

NUMBER, ORDER = {"type": "integer"}, {"id": 1, "total": 9.5, "lines": [{"sku": "tea"}]}
LOST = SHOP | {"answers": {"get_order": text({"id": 1, "lines": [{"sku": "tea"}]})}}


def writing(*fields):
    output = {"type": "object", "properties": dict.fromkeys(fields, NUMBER)}
    return SHOP | {"tools": [*SHOP["tools"], tool("delete_order", outputSchema=output)]}


@pytest.mark.parametrize(
    ("old", "new", "options", "needed"),
    [
        (SHOP, SHOP, [], "patch"),
        (SHOP, SHOP | {"tools": [tool("get_order", description="Reworded.")]}, ["--strict"], "patch"),
        (SHOP | {"banner": "hi"}, SHOP | {"banner": "hi"}, [], "patch"),
        (SHOP, writing("id"), [], "minor"),
        (SHOP, SHOP | {"tools": [tool("get_order", {"id": NUMBER, "page": NUMBER})]}, [], "minor"),
        (SHOP, SHOP | {"answers": {"get_order": text(ORDER | {"tax": 1})}}, [], "minor"),
        (writing("id"), writing("id", "count"), [], "minor"),
        (writing("id", "count"), writing("id"), [], "major"),
        (writing("id"), SHOP, ["--only-used"], "major"),
        (SHOP, LOST, [], "major"),
        (SHOP, SHOP, ["--mode", "skip"], None),
        (SHOP, SHOP, ["--min-coverage", "80", "--exclude", "get_order"], None),
        (SHOP, SHOP | {"tools": [tool("get_order", description=POISON)]}, [], None),
    ],
)
def test_the_report_says_what_the_change_needs(project, old, new, options, needed):
    project.record(old)
    assert project.replay(new, *options).report["semver"] == needed


@pytest.mark.parametrize(
    "settings", ['[[accept]]\nrule = "response-field-lost"\nreason = "meant"', '[rules]\nresponse-field-lost = "note"']
)
def test_a_break_that_the_settings_allow_still_needs_a_major_release(project, settings):
    project.record()
    project.settings(settings)
    verdict = project.replay(LOST)
    assert (verdict.exit_code, verdict.report["semver"]) == (0, "major")


def test_without_a_verdict_only_a_break_settles_it():
    added, gone = rules.TOOL_ADDED.finding("a", "a new tool"), rules.TOOL_REMOVED.finding("b", "gone", breaks=True)
    assert semver_of(Report("replay", "shop", findings=(added,), problem="It died.")) is None
    assert semver_of(Report("replay", "shop", coverage=Coverage(inconclusive=1))) is None
    assert semver_of(Report("replay", "shop", findings=(gone,), problem="It died.")) == "major"


def test_release_notes_tell_each_change_and_no_value(project):
    tools = [tool("get_order"), tool("get_user", {"name": {"type": "string"}}), tool("get_tax"), tool("delete_order")]
    answers = {"get_order": text(ORDER), "get_user": text({"id": 1}), "get_tax": failure("not yet")}
    calls = [("get_order", {"id": 1}), ("get_user", {"name": "Quillfeather"}), ("get_tax", {"id": 1})]
    project.record({"tools": tools, "answers": answers}, calls)
    answers = LOST["answers"] | {"get_user": failure("no Quillfeather"), "get_tax": text({"rate": 1})}
    tools = [tool("get_order", {"id": NUMBER, "page": NUMBER}, description="Reworded."), *tools[1:], tool("get_@all")]
    command = project.server({"tools": tools, "answers": answers}, "new")
    done = project.run("replay", "--name", "shop", "--format", "changelog", "--", *command)
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines()[1:] if line][:12] == [
        "This is a major release.",
        "### Breaking",
        "- ` get_user `: calls that worked now return an error",
        "- ` get_order `: the answer no longer has ` total `",
        "### Added",
        "- ` get_@all `: a new tool",
        "- ` get_order `: page is new and optional",
        "### Changed",
        "- ` get_order `: the description was reworded",
        "### Fixed",
        "- ` get_tax `: calls that returned an error now work",
        "### Not checked",
    ]
    assert "delete_order" in done.stdout
    assert "Quillfeather" not in done.stdout


@pytest.mark.parametrize("message", ["see [x](http://a.test)", "ask @all", "<img src=x>", "see www.a.test", "a `b` #1"])
def test_a_servers_words_are_code_unless_they_are_plain(message):
    report = Report("replay", "shop", findings=(rules.INPUT_WIDENED.finding("a", message),))
    assert f"- ` a `: ` {message.replace('`', '<U+0060>')} `\n" in render(Summary((report,)), "changelog")
