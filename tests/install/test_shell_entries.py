"""A server that a shell's script starts is checked and bumped like any other."""

import json

from harness import SHOP
from install.local_registry import needs


@needs("sh")
def test_diff_and_bump_see_the_package_in_a_script(project, shop_on_npm):
    shop_on_npm({"1.0.0": SHOP, "2.0.0": SHOP, "latest": SHOP})
    script = 'cd "$HOME" && exec npx -y shop@{} 2>/dev/null'
    project.configure(shop=["sh", "-c", script.format("1.0.0")])
    project.record()
    project.succeed("pin", "--name", "shop", "--yes")
    project.succeed("bump", "--name", "shop", "2.0.0", "--write", "--yes")
    entry = json.loads((project.root / ".mcp.json").read_text())["mcpServers"]["shop"]
    assert entry["args"] == ["-c", script.format("2.0.0")]
    project.configure(shop=["sh", "-c", script.format("latest")])
    findings = project.verdict("diff", "--name", "shop").report["findings"]
    assert [finding["rule"] for finding in findings] == ["floating-version"]
