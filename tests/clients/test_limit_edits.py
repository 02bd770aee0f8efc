"""A limit on dependencies goes into an entry, and comes out again, with no other change to the file."""

import pytest

from upcanary.clients.edits import apply_together
from upcanary.clients.entries import discover
from upcanary.clients.plans import Bump, plan_bumps
from upcanary.install.dependency_limits import version_limits
from upcanary.install.specs import spec_of
from upcanary.store.own_limits import LimitRecord

LIMIT = ("--with", "gear<2")
JSON = '{"mcpServers": {\n  // ours\n  "s": {"command": %s, "args": [%s]}\n}}\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".mcp.json", JSON % ('"uvx"', '"shop==1.0", "--fast"')),
        (".mcp.json", JSON % ('"uvx"', '\n    "--from",\n    "shop==1.0",\n    "shop-server"\n  ')),
        (".mcp.json", JSON % ('"upcanary"', '"record", "--name", "s", "--", "uvx", "shop==1.0"')),
        (".mcp.json", JSON % ('"sh"', '"-c", "cd /tmp && uvx shop==1.0"')),
        ("config.toml", '[mcp_servers.s]\ncommand = "uvx"\nargs = ["shop==1.0"] # ours\n'),
    ],
)
def test_a_limit_comes_and_goes(tmp_path, name, text):
    (config := tmp_path / name).write_text(text)
    apply_together(plan_bumps([Bump(discover(config).find("s"), "1.1", (), LIMIT)]))
    spec = spec_of(discover(config).find("s").declared.command)
    assert (spec.version, spec.values_of("--with")) == ("1.1", ["gear<2"])
    apply_together(plan_bumps([Bump(discover(config).find("s"), "1.0", LIMIT, ())]))
    assert config.read_text() == text


@pytest.mark.parametrize(
    ("command", "good", "bad", "limits"),
    [
        ("uvx shop", "1.6.0", "2.4.1", ["mcp<2", "mcp<1.7", "mcp==1.6.0"]),
        ("uvx shop", "0.3.1", "0.4.0", ["mcp<0.4", "mcp==0.3.1"]),
        ("uvx shop", "1.6.0", "1.6.1", ["mcp==1.6.0"]),
        ("cmd /c uvx shop", "1.6.0", "2.0.0", ["mcp==1.*", "mcp==1.6.*", "mcp==1.6.0"]),
        ("npx shop", "1.6.0", "2.0.0", []),
    ],
)
def test_the_loosest_limit_comes_first(command, good, bad, limits):
    assert [limit[1] for limit in version_limits(spec_of(tuple(command.split())), "mcp", good, bad)] == limits


def test_a_limit_is_recorded_for_one_entry_and_one_package(tmp_path):
    store = tmp_path / "store"
    LimitRecord(store, "s", "one/.mcp.json", "shop").write(LIMIT)
    LimitRecord(store, "s", "two/.mcp.json", "shop").write(())
    assert LimitRecord(store, "s", "one/.mcp.json", "shop").read() == LIMIT
    assert LimitRecord(store, "s", "one/.mcp.json", "mail").read() == ()
    assert LimitRecord(store, "s", "two/.mcp.json", "shop").read() == ()
