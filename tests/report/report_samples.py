"""Summaries for the tests of every format."""

from dataclasses import fields, replace

from upcanary.judge.rules import RULES
from upcanary.model.reports import Coverage, Finding, Remark, Report, Summary, ToolCoverage

HOSTILE = (
    "x\x1b[2J\x1b]0;title\x07\x00\x9b\r::error::a\n::stop-commands::b\n  ::add-mask::c ##[error]d ##vso[task.e]"
    "\u202e\u200b\U000e0041\ud800\uffff\u2028 [bold red]f[/] </pre></code><script>alert(1)</script><img src=x> ]]> "
    "\"'&amp; {{ 7*7 }} {0} [link](https://example.com) ![image](https://example.com/i.png) www.example.com @octocat "
    "#1 a|b\\|c `tick` \n```\n\n# heading\n| x | y |\n|---|---|\n%0A, **bold** `"
)


def finding(rule, *args, **details):
    return RULES[rule].finding(*args, **details)


def failing(*args, **details):
    return finding(*args, failing=True, **details)


def upgrade():
    error = "Output validation error: expected string, received array"
    findings = (
        *(
            failing("call-now-fails", tool, "worked and now returns an error", calls=1, example=example, now=error)
            for tool, example in (("directory_tree", '{"path": "docs"}'), ("list_sizes", '{"path": "."}'))
        ),
        *(
            failing(
                "response-field-lost",
                "get_info",
                f"{path} is gone",
                path=path,
                calls=3,
                example='{"path": "a.txt"}',
                hint="If the data may have changed, give --baseline.",
            )
            for path in ("text.size", "text.owner")
        ),
        finding("tool-added", "read_media", "is new", now="Read an image or audio file."),
        finding("prose-changed", "read_file", "reworded", path="description", was="Read a file.", now="Read any file."),
        *(finding("schema-respelled", f"tool_{n}", "is written differently") for n in range(12)),
        finding("call-skipped", "write_file", "a write; its arguments still fit", calls=4),
        finding("tool-removed", "move_file", "is no longer listed", level="note", accepted="We never move files."),
    )
    subjects = (
        ToolCoverage(
            "get_info",
            3,
            3,
            4.2,
            6.9,
            "text: object\n  name: string\n  owner: string\n  size: number",
            "text: object\n  bytes: number\n  name: string",
        ),
        ToolCoverage("read_file", 12, 12, 2.5, 1.8, "text: string", "text: string"),
        ToolCoverage("write_file", 4, 0),
    )
    return Report(
        "replay",
        "files",
        target="npx -y files-server@2.0.0 docs",
        config=".mcp.json",
        reference="1.4.0",
        candidate="2.0.0",
        release="suite .upcanary/suites/files.jsonl",
        findings=findings,
        coverage=Coverage(40, 21, 17, 4, 0, 0, 14, 9, ("write_file", "edit_file"), subjects, compared=17),
        seconds=0.42,
    )


def _filled(value):
    texts = {f.name: HOSTILE for f in fields(value) if isinstance(getattr(value, f.name), str)}
    return replace(value, **{key: text for key, text in texts.items() if key not in ("command", "level", "rule")})


def hostile():
    """Every string that a server or a config can choose is hostile."""
    base = _filled(Finding(RULES["call-now-fails"], "breaking", "", "", calls=2, failing=True))
    findings = (
        replace(base, accepted="", now=f"##{HOSTILE[::-1]}"),
        replace(base, accepted="", rule=RULES["tool-added"], level="warning", failing=False, was="", path="::p::"),
        replace(base, rule=RULES["call-skipped"], level="note", failing=False, accepted="", subject="::s::"),
        replace(base, level="note", failing=False),
    )
    subject = replace(_filled(ToolCoverage("", 1, 1, 1.0, 2.0)), shape_now=HOSTILE[::-1])
    coverage = Coverage(1, 1, 1, tools_unchecked=(HOSTILE,), subjects=(subject,))
    report = replace(_filled(Report("replay", "")), findings=findings, coverage=coverage, remarks=(Remark(HOSTILE),))
    others = (replace(report, is_unverifiable=each, findings=()) for each in (True, False))
    return Summary((report, *others), every_server=True)


def alone(report):
    return Summary((report,))
