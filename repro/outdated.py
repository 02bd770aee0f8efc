"""Runs `outdated` on a config that pins an old release of the filesystem server.

It needs Linux and npm. It fetches every package first, and runs the servers without a network.
"""

import json
import os
from contextlib import chdir
from xml.etree import ElementTree

from common import check, contents, described, kept_install, run_offline, upcanary
from upgrade import FILESYSTEM, use_scratch_home

from upcanary.check.baselines import earlier_entry
from upcanary.install.latest import latest
from upcanary.install.specs import spec_of
from upcanary.install.standing import own_day
from upcanary.model.runs import Corpus
from upcanary.model.servers import Target
from upcanary.wire.connection import OWN_OPENING


def install(scratch):
    use_scratch_home(scratch)
    project = scratch / "project"
    (project / ".upcanary").mkdir(parents=True)
    (project / "docs").mkdir()
    (project / "docs/guide.md").write_text("# Guide\n")
    old = Target(("npx", "-y", f"{FILESYSTEM}@2025.8.21", str(project / "docs")))
    servers = {"files": {"command": "npx", "args": old.command[1:]}}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    with chdir(project):
        spec = spec_of(old.command)
        new = Target(spec.with_version(latest(old, spec)))
        baselines = earlier_entry(old, lambda: own_day(old, spec, spec.version), Corpus.blank(OWN_OPENING), new)
        for target in (new, next(baselines)):
            kept_install(target)


def main(scratch, _):
    os.environ |= {"npm_config_offline": "true"}
    os.chdir(project := scratch / "project")
    before, saved, feed = contents(project), scratch / "report.json", scratch / "feed.atom"
    done = upcanary("outdated", "--output", saved, "--output", feed, show=True)
    [report] = json.loads(saved.read_text())["servers"]
    failing = [found for found in report["findings"] if found["failing"]]
    check(done.returncode == 1 and failing, f"{report['candidate']} fails on {', '.join(map(described, failing))}")
    changed = {path for path, _ in contents(project) ^ before}
    check(all(path.is_relative_to(project / ".upcanary/traces") for path in changed), "only private files changed")
    again = upcanary("outdated", "--format", "atom")
    check((again.returncode, again.stderr) == (1, ""), "a second run starts nothing, and fails too")
    check(again.stdout == feed.read_text(), "its feed is the same")
    check(len(ElementTree.fromstring(again.stdout).findall("{*}entry")) == 1, "the feed has one entry")
    check(str(scratch) not in again.stdout, "the feed has no path of this machine")
    accepted = upcanary("accept", "--name", "files", "--from", saved, "--reason", "Never empty.", "--yes")
    check((accepted.returncode, upcanary("outdated").returncode) == (0, 0), "once that is accepted, it passes")


if __name__ == "__main__":
    run_offline(install, main)
