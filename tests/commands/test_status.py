"""`status`: the reads that it offers to turn on, and its JSON."""

import codecs
import json
import shutil

import pytest
from harness import SHOP, text, tool
from terminals import needs_terminal, on_terminal

from upcanary.store.loops import append_loop
from upcanary.store.refusals import append_refusal
from upcanary.store.settings import read_settings
from upcanary.store.settings_edits import add_read_classes

SQL = {"sql": {"type": "string"}}
OFFER = '[servers.shop.classes]\n    frobnicate = "read"'


def record(bench, *calls, tools=()):
    tools = tools or [tool(name) for name in dict(calls)]
    bench.record({"tools": tools, "answers": {each["name"]: text({"a": 1}) for each in tools}}, calls)


@pytest.mark.parametrize(
    ("definition", "calls", "is_offered"),
    [
        (tool("frobnicate"), [{"id": 1}], True),
        (tool("execute_sql", SQL), [{"sql": "SELECT my_function(1)"}], False),
        (tool("get_order"), [{"id": 1}], False),
        (tool("delete_order"), [{"id": 1}], False),
        (tool("frobnicate", annotations={"readOnlyHint": False}), [{"id": 1}], False),
        (tool("frobnicate", SQL), [{}, {"sql": "DELETE FROM orders"}], False),
        (tool("send_message", {"text": {"type": "string"}}), [{"text": "Select a plan, please"}], False),
        (tool("save_query", SQL), [{"sql": "SELECT my_function(1)"}], False),
    ],
)
def test_only_what_may_well_be_a_read_is_offered(bench, definition, calls, is_offered):
    record(bench, *((definition["name"], each) for each in calls), tools=[definition])
    assert (f'{definition["name"]} = "read"' in bench.project.succeed("status")) == is_offered


def test_the_printed_lines_turn_the_calls_on_and_a_class_of_ones_own_ends_the_offer(bench):
    record(bench, ("frobnicate", {"id": 1}))
    assert OFFER in bench.project.succeed("status")
    for effect, replayed in (("read", 1), ("write", 0)):
        bench.settings(OFFER.replace("read", effect))
        assert OFFER not in bench.project.succeed("status")
        assert bench.replay({"tools": [tool("frobnicate")]}).report["coverage"]["replayed"] == replayed


@needs_terminal
def test_a_terminal_is_asked_about_each(bench):
    record(bench, ("frobnicate", {"id": 1}), ("quux", {"id": 1}))
    assert on_terminal(bench.project, "status")[0] == 0
    assert not (bench.store / "config.toml").exists()
    assert on_terminal(bench.project, "status", typed="n\ny\n")[0] == 0
    assert read_settings(bench.store, "shop").classes == {"quux": "read"}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "settings",
    [
        "",
        "format = 1",
        '[servers."a.b"]\ntext_is_value = []\n\n[rules]\n',
        '[servers."a.b".classes]\nold = "write" # why\n\n# next\n[rules]\n',
        '[Servers."a.b".Classes]\nold = "write"',
        "[Servers.other]\n",
        '[servers."a.b"]\nclasses = { old = "write" }\n',
        '[servers."a.b"]\nclasses.old = "write"\ntext_is_value = []\n',
        '[servers]\n"a.b" = { text_is_value = [] }\n',
        "servers = { other = {} }\n",
        '[servers."a.b".classes]\nold = "write"\n[rules]\n[servers.other]\n[servers."a.b".probes.values]\nx = 1\n',
    ],
)
def test_the_settings_keep_all_that_they_had(tmp_path, settings, newline):
    path, before = tmp_path / "config.toml", f"# ours\n{settings}".replace("\n", newline)
    path.write_bytes(codecs.BOM_UTF8 + before.encode())
    add_read_classes(path, "a.b", ["x.y", "z"])
    after = path.read_bytes().decode()
    kept = {"old": "write"} if "old" in settings else {}
    assert read_settings(tmp_path, "a.b").classes == kept | {"x.y": "read", "z": "read"}
    assert after.startswith("\ufeff# ours")
    assert after.count("\r\n") == after.count("\n") * (newline == "\r\n")
    assert [line for line in before.splitlines() if "{" not in line and line not in after] == []


def test_the_json_has_the_names_in_a_fresh_clone_and_no_secret(bench):
    bench.record(SHOP)
    bench.freeze()
    shutil.rmtree(bench.store / "traces")
    servers = {
        "shop": {"command": "missing", "args": ["--token", "s3cret-value"], "env": {"KEY": "${NOT_SET}"}},
        "api": {"type": "http", "url": "https://api.test/s3cret-path", "headers": {"X-Key": "${NOT_SET}"}},
        "off": {"command": "missing", "disabled": True},
    }
    (config := bench.project.root / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    printed = bench.project.succeed("status", "--format", "json")
    facts = {each["name"]: (each["enabled"], each["suite_calls"]) for each in json.loads(printed)["servers"]}
    assert (json.loads(printed)["names"], "s3cret" in printed) == (["api", "shop"], False)
    assert facts == {"api": (True, 0), "off": (False, 0), "shop": (True, 2)}
    config.write_text("{")
    done = bench.project.run("status", "--format", "json")
    assert (done.returncode, done.stdout) == (3, "")


def test_the_json_has_refusals_and_loops_and_no_uri(bench):
    bench.record(SHOP)
    for subject in ("get_order", "file:///private/notes", "get_order"):
        append_loop(bench.store, "shop", subject)
        append_refusal(bench.store, "shop", "run", "shell", "0" * 64)
    [facts] = json.loads(bench.project.succeed("status", "--format", "json"))["servers"]
    assert [(each["tool"], each["rule"], each["times"]) for each in facts["refusals"]] == [("run", "shell", 3)]
    assert [(each["subject"], each["times"]) for each in facts["loops"]] == [("get_order", 2), (None, 1)]
