import io
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from report_samples import alone, failing, finding, hostile, upgrade

from upcanary.model.reports import Coverage, Report, Summary
from upcanary.report import render, terminal

TYPICAL = """\
files  1.4.0 → 2.0.0

BREAKING    directory_tree, list_sizes                                            call-now-fails
            worked and now returns an error (2 calls in all)
            directory_tree {"path": "docs"}
            now: Output validation error: expected string, received array

BREAKING    get_info                                                         response-field-lost
            text.size is gone (3 calls)
            get_info {"path": "a.txt"}
            text.owner is gone (3 calls)
            hint: If the data may have changed, give --baseline.

WARNING     read_media                                                                tool-added
            is new
            now: Read an image or audio file.

ACCEPTED    move_file                                                               tool-removed
            is no longer listed
            accepted: We never move files.

COSMETIC    1 text changed, 12 schemas respelled                          (--verbose lists them)
SKIPPED     write_file: a write; its arguments still fit (4 calls)

Compared    9 of 14 tools; 17 calls, in 0.4 s
Not checked write_file, edit_file; 4 of 21 calls  (--verbose says why)

To see old and new side by side: upcanary show --name files directory_tree
DO NOT UPGRADE: 3 tools break. To allow one: upcanary accept --name files
"""


def text_of(report, **options):
    return render(alone(report), "terminal", **options)


def test_a_typical_upgrade():
    assert text_of(upgrade()) == TYPICAL


def test_verbose_lists_what_was_folded():
    text = text_of(upgrade(), verbose=True)
    assert "tool_11" in text
    assert "change: Read [-a-]{+any+} file." in text
    assert "--verbose" not in text


def test_drift_is_shown_for_each_subject_and_leads_to_pin():
    findings = tuple(failing("prose-changed", name, "reworded", was="Adds.", now=f"Adds {name}.") for name in "ab")
    text = text_of(Report("diff", "my shop", findings=findings, coverage=Coverage(tools_listed=2)))
    assert re.search(r"in a\n +change: Adds\{\+ a\+\}\.\n +in b\n +change: Adds\{\+ b\+\}\.", text)
    assert "Compared    2 tools with the lock" in text
    assert "Replayed" not in text
    assert text.endswith("2 cosmetic. Review the above, then approve it: upcanary pin --name 'my shop'\n")


@pytest.mark.parametrize(
    ("rule", "shown"),
    [("stale-data", True), ("call-inconclusive", True), ("call-skipped", True), ("flaky-call", False)],
)
def test_notes_on_what_was_not_checked_are_never_folded(rule, shown):
    assert ("the cause" in text_of(Report("replay", "s", findings=(finding(rule, "t", "the cause"),)))) == shown


@pytest.mark.parametrize(
    ("report", "ending"),
    [
        (Report("replay", "s"), "CONTRACT ONLY: the contract holds, but no call was replayed.\n"),
        (Report("replay", "s", coverage=Coverage(1, 1, 1, compared=1, live_calls=3)), "NO BREAK FOUND in 1 call.\n"),
        (Report("diff", "s"), "MATCHES THE LOCK: no drift.\n"),
        (
            Report("replay", "s", is_unverifiable=True, problem="No calls."),
            "No calls.\n\nNOTHING VERIFIED: there is no verdict.\n",
        ),
        (Report("replay", "s", problem="It died:\nboom"), "     boom\n\nINCOMPLETE: there is no verdict.\n"),
        (Report("replay", "s", coverage=Coverage(inconclusive=1)), "Fix the cause and run replay again.\n"),
    ],
)
def test_each_outcome_has_its_own_ending(report, ending):
    assert text_of(report).endswith(ending)


def test_every_server_ends_in_one_line():
    reports = (
        upgrade(),
        Report("replay", "idle", is_unverifiable=True, problem="No calls.\nDetails."),
        Report("replay", "fine"),
    )
    assert render(Summary(reports, every_server=True), "terminal").endswith(
        "UNVERIFIED  idle: No calls.\n\n"
        "DO NOT UPGRADE: of 3 servers, 1 failed (files), 1 passed on the contract only (fine), 1 not verified.\n"
    )


@pytest.mark.parametrize("message", ["is gone", "lost {n}"])
def test_a_thousand_tools_stay_short_and_are_all_counted(message):
    findings = tuple(failing("tool-removed", f"t{n}", message.format(n=n), now=f"{n}" * 999) for n in range(1000))
    report = Report("replay", "s", findings=findings, coverage=Coverage(tools_unchecked=("t",) * 1000))
    text = text_of(report)
    assert len(text.splitlines()) < 60
    assert len(text) < 8000
    assert "1,000 tools break" in text
    assert "t999" in text_of(report, verbose=True)


def test_a_finding_to_approve_is_not_clipped_and_forges_no_line():
    lines = terminal.finding_lines(finding("tool-added", "a\nb", "is new", now=f"{'x' * 5000}\nSAFE: the end"))
    assert lines[0].split() == ["WARNING", "a↵b", "tool-added"]
    assert lines[-2:] == [f"{'':12}now: {'x' * 5000}", f"{'':12}| SAFE: the end"]


@pytest.mark.parametrize(("message", "line"), [("id is gone", "id is gone"), ("is invalid", "id: is invalid")])
def test_the_path_is_named_once(message, line):
    assert terminal.finding_lines(finding("input-narrowed", "t", message, path="id"))[1].strip() == line


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("columns", [30, 47, 80, 200])
def test_a_terminal_gets_colour_and_no_other_escape(monkeypatch, columns):
    monkeypatch.setattr(os, "environ", {"TERM": "xterm", "COLUMNS": str(columns)})
    monkeypatch.setattr(sys, "stdout", screen := Screen())
    terminal.show(hostile(), verbose=True)
    plain, colours = re.subn(r"\x1b\[[\d;]*m", "", screen.getvalue())
    assert colours
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in plain.split("\n"))
    assert "##[" not in plain
    assert "[bold red]f[/]" in plain


def test_a_pipe_gets_plain_text_without_heavy_imports():
    script = (
        "import sys; from report_samples import *; from upcanary.report import terminal;"
        "terminal.show(alone(upgrade()), verbose=False); assert not {'rich', 'jinja2'} & set(sys.modules)"
    )
    command = [sys.executable, "-X", "utf8", "-c", script]
    assert subprocess.check_output(command, cwd=os.path.dirname(__file__), encoding="utf-8") == TYPICAL


def test_one_line_warnings_of_a_rule_share_a_block():
    flips = [("a", "readOnlyHint"), ("b", "readOnlyHint"), ("c", "openWorldHint")]
    findings = tuple(finding("annotations-changed", name, message) for name, message in flips)
    lines = render(alone(Report("replay", "shop", findings=findings)), "terminal").splitlines()
    assert [line.split() for line in lines[2:5]] == [
        ["WARNING", "3", "items", "annotations-changed"],
        ["a,", "b:", "readOnlyHint"],
        ["c:", "openWorldHint"],
    ]


def test_one_cause_is_one_block_with_what_the_user_names_first():
    removed = [failing("tool-removed", f"t{n}", "it is gone" + "; renamed to x?" * (n == 7)) for n in range(91)]
    removed[50] = removed[50].but(named_in=("AGENTS.md:4",))
    text = text_of(Report("replay", "shop", findings=tuple(removed)))
    assert text.count("BREAKING") == 1
    assert (
        "BREAKING    t50, t0," in text and "t50 is named in AGENTS.md:4" in text and "t7: it is gone; renamed" in text
    )


def test_a_changed_description_stands_beside_the_break():
    reworded = finding("prose-changed", "search", "reworded", was="Takes words.", now="Takes globs.")
    text = text_of(Report("replay", "shop", findings=(failing("answer-emptied", "search", "no data"), reworded)))
    assert "no data\n            its description: Takes [-words-]{+globs+}." in text


@pytest.mark.parametrize("format", ["terminal", "markdown", "html"])
def test_release_notes_are_linked_and_semver_is_for_authors(format):
    link = "https://github.com/shop/mcp/releases"
    for_a_user = render(alone(replace(upgrade(), release_notes=link)), format)
    assert link in for_a_user and "By semver" not in for_a_user
    assert "By semver" in render(alone(replace(upgrade(), is_own_code=True)), format)
