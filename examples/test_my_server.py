"""Holds a server to its last release: `pytest examples/test_my_server.py`.

The two releases here are versions of the demo's shop. For your own, name the published package and your source, as in
`upcanary.compare("pypi:my-server@1.4.0", [sys.executable, "-m", "my_server"])`.
"""

import sys
from pathlib import Path

import upcanary

SHOP = [sys.executable, Path(upcanary.__file__).parent / "commands/demo/shop.py"]


def test_a_minor_release_breaks_no_client():
    report = upcanary.compare([*SHOP, "1.0.0"], [*SHOP, "1.1.0"], sandbox=False)
    assert report.exit_code == 0, str(report)
    assert report.semver == "minor"
    assert report.coverage.compared > 0


def test_a_major_release_breaks_only_what_it_announces():
    report = upcanary.compare([*SHOP, "1.1.0"], [*SHOP, "2.0.0"], sandbox=False)
    breaks = {(finding.rule, finding.subject) for finding in report.findings if finding.failing}
    assert breaks == {("response-field-lost", "get_order")}
