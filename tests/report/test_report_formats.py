import json
import re
from base64 import b64encode
from dataclasses import replace
from hashlib import sha256
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report_samples import HOSTILE, alone, failing, finding, hostile, upgrade

from upcanary.judge.rules import RULES
from upcanary.model.reports import Report, Summary
from upcanary.report import FORMATS, render
from upcanary.report.github import annotations
from upcanary.report.locations import file_of

INTERNAL = ("former_fingerprint", "breaks", "is_inherited")
IDLE = Report("replay", "idle", is_unverifiable=True, problem="No calls.")
DEAD = Report("replay", "dead", problem="It died.")
CLEAN = Report("replay", "clean")


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_no_format_holds_an_escape_or_a_workflow_command(format, verbose):
    text = render(hostile(), format, verbose=verbose)
    assert "alert(1)" in text
    assert text.endswith("\n")
    assert not re.search(r"^\s*::|##(vso)?\[", text, re.MULTILINE)
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_says_why_there_is_no_verdict(format):
    assert "No calls." in render(alone(IDLE), format)
    assert "It died." in render(alone(replace(upgrade(), problem="It died.")), format)
    everything = render(Summary((CLEAN, DEAD, IDLE), every_server=True), format)
    assert "No calls." in everything
    assert "It died." in everything
    assert render(Summary((), every_server=True), format)


def test_json_has_the_promised_fields():
    report = json.loads(render(alone(upgrade()), "json"))
    assert list(report.items())[:4] == [
        ("format", 1),
        ("name", "files"),
        ("verdict", "do-not-upgrade"),
        ("exit_code", 1),
    ]
    assert report["findings"] == [
        {key: value for key, value in vars(found).items() if key not in INTERNAL}
        | {"rule": found.rule.id, "named_in": []}
        for found in upgrade().findings
    ]
    counts = {"recorded": 40, "distinct": 21, "replayed": 17, "skipped": 4, "inconclusive": 0}
    assert report["coverage"].items() >= counts.items()


def test_json_keeps_text_exact_for_every_server():
    summary = json.loads(render(hostile(), "json"))
    assert (summary["verdict"], summary["exit_code"]) == ("do-not-upgrade", 1)
    assert [server["exit_code"] for server in summary["servers"]] == [1, 2, 3]
    assert summary["servers"][0]["findings"][0]["subject"] == HOSTILE


@pytest.mark.parametrize("verbose", [False, True])
def test_markdown_has_server_text_only_in_code(verbose):
    tokens = MarkdownIt("commonmark").enable("table").parse(render(hostile(), "markdown", verbose=verbose))
    inline = [child for token in tokens for child in token.children or ()]
    kinds = {token.type.removesuffix("_open").removesuffix("_close") for token in (*tokens, *inline)}
    assert kinds == {"heading", "paragraph", "inline", "text", "strong", "code_inline", "code_block"}
    assert not re.search("octocat|example|alert|tick", "".join(t.content for t in inline if t.type == "text"))


def test_markdown_fits_a_comment_and_keeps_the_verdict():
    reports = tuple(replace(upgrade(), name=f"server{n}") for n in range(200))
    text = render(Summary(reports, every_server=True), "markdown")
    assert len(text) < 65_536
    assert "200 failed" in text
    assert "cut short" in text


def junit_outcomes(summary):
    root = ElementTree.fromstring(render(summary, "junit").encode())
    assert int(root.get("failures")) == len(root.findall(".//failure"))
    tags = ("failure", "error", "skipped")
    return [(case.get("name"), part.tag) for case in root.iter("testcase") for part in case if part.tag in tags]


def test_junit_fails_what_fails_and_skips_what_was_not_called():
    assert junit_outcomes(alone(upgrade())) == [
        ("directory_tree", "failure"),
        ("edit_file", "skipped"),
        ("get_info", "failure"),
        ("list_sizes", "failure"),
        ("write_file", "skipped"),
    ]
    assert [outcome for _, outcome in junit_outcomes(hostile())].count("failure") == 1


@pytest.mark.parametrize(
    ("reports", "outcomes"), [((CLEAN,), []), ((DEAD,), ["error"]), ((IDLE,), ["error"]), ((CLEAN, IDLE), ["skipped"])]
)
def test_ci_formats_are_red_exactly_when_the_run_is(reports, outcomes):
    summary = Summary(reports, every_server=True)
    assert [outcome for _, outcome in junit_outcomes(summary)] == outcomes
    assert ("::error" in annotations(summary)) == bool(summary.exit_code)
    [invocation] = json.loads(render(summary, "sarif"))["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] == (not summary.exit_code)


def test_sarif_has_a_distinct_located_result_for_each_finding_that_is_not_accepted():
    [run] = json.loads(render(Summary((upgrade(), replace(upgrade(), name="twin")), True), "sarif"))["runs"]
    results, still_open = run["results"], [finding for finding in upgrade().findings if not finding.accepted]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == list(RULES)
    assert len({r["partialFingerprints"]["primaryLocationLineHash"] for r in results}) == 2 * len(still_open)
    assert [r["level"] == "error" for r in results] == 2 * [finding.failing for finding in still_open]
    assert results[0]["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": ".mcp.json"}
    assert len(still_open) < len(upgrade().findings)


def test_sarif_messages_hold_no_link_or_placeholder():
    message = json.loads(render(hostile(), "sarif"))["runs"][0]["results"][0]["message"]["text"]
    assert "{{0}}" in message
    assert "](" not in message


def test_the_location_is_inside_the_checkout(tmp_path, monkeypatch):
    assert file_of(replace(CLEAN, config=str(tmp_path / "a" / "mcp.json"))) == "a/mcp.json"
    assert file_of(replace(CLEAN, config="../home.json")) == ".upcanary/suites/clean.jsonl"
    assert file_of(replace(CLEAN, command="diff")) == ".upcanary/lock.json"
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    assert file_of(replace(CLEAN, config=".mcp.json")) == f"{tmp_path.name}/.mcp.json"


def test_annotations_escape_properties_and_messages():
    findings = (failing("tool-removed", "t", "100%0A\ngone"), finding("item-added", "p", "is new"))
    assert annotations(alone(Report("diff", "a,b::c", findings=findings))) == (
        "::error file=.upcanary/lock.json,title=a%2Cb%3A%3Ac%3A tool-removed::t%0A100%250A%0Agone\n"
    )


def test_hostile_text_adds_no_annotation():
    lines = annotations(hostile()).splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::error", "::warning", "::warning", "::error"]
    assert all(re.match(r"::\w+ (file=[^:,]+,)?title=[^:,]+::", line) and line.isprintable() for line in lines)


class Page(HTMLParser):
    def __init__(self, summary):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(render(summary, "html"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)


def test_hostile_text_adds_nothing_to_the_page():
    page, ordinary = Page(hostile()), Page(alone(upgrade()))
    assert page.tags <= ordinary.tags
    assert page.attributes <= ordinary.attributes
    assert not {"script", "link", "img", "a", "src", "href", "style"} & (page.tags - {"style"} | page.attributes)


def test_the_page_shows_changes_and_allows_only_its_own_style():
    page = render(alone(upgrade()), "html")
    style = re.search("<style>(.*)</style>", page, re.DOTALL)[1]
    assert f"default-src 'none'; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'" in page
    assert "Read <del>a</del><ins>any</ins> file." in page
    assert '<td class="removed">  owner: string</td><td></td>' in page
    assert "6.9 ms" in page
