from dataclasses import replace
from xml.etree import ElementTree

import pytest

from upcanary.judge import rules
from upcanary.model.reports import Report, Standing, Summary
from upcanary.report import render

ROW = Standing("shop", "behind", "npm:shop", "1.0.0", latest="2.0.0", published="2024-06-01T00:00:00.120Z")


def entry_of(subject="get_order", row=ROW, **details):
    found = rules.TOOL_REMOVED.finding(subject, "it is gone", failing=True, example="private", now="private")
    feed = render(Summary((Report("outdated", row.name, findings=(found,), **details),), True, (row,)), "atom")
    assert "private" not in feed
    [entry] = ElementTree.fromstring(feed.encode()).findall("{http://www.w3.org/2005/Atom}entry")
    return {part.tag.partition("}")[2]: part.text for part in entry}


@pytest.mark.parametrize(
    ("subject", "shown"),
    [
        ("<b>&]]>", "<b>&]]>"),
        ("a\x00\x1b\r\uffff\ud800", "a<U+0000><U+001B><U+000D><U+FFFF><U+D800>"),
        ("/home/private/a", "<path>"),
        ("file:///home/private/a", "file:<path>"),
        ("C:\\Users\\private", "<path>"),
        ("https://shop.test/a and docs/{path}", "https://shop.test/a and docs/{path}"),
    ],
)
def test_a_servers_text_stays_text_and_shows_no_path(subject, shown):
    assert f"BREAKING {shown}" in entry_of(subject, target="private", problem="private")["content"]


def test_an_entry_is_the_same_until_there_is_another_version():
    entry = entry_of()
    assert entry == entry_of(seconds=3.0) and entry["updated"] == "2024-06-01T00:00:00.120000+00:00"
    assert entry["id"] == entry_of(row=replace(ROW, in_use="1.1.0"))["id"]
    assert entry["id"] not in [entry_of(row=replace(ROW, **other))["id"] for other in ({"latest": "3"}, {"name": "b"})]
    assert entry_of(row=replace(ROW, published=""))["updated"].startswith("1970-01-01")


def test_only_outdated_has_a_feed(project):
    assert project.run("diff", "--output", "a.atom").returncode == 2
    assert not (project.root / "a.atom").exists()
