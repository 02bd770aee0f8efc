"""From private traces to a suite that another checkout replays."""

import json
import shutil

import pytest
from harness import CALLS, ORDER, SHOP, UPCANARY, Client, Project, structured, text, tool

BROKEN = SHOP | {"answers": {"get_order": text({"id": 1, "lines": [{"sku": "a"}]})}}


def freeze(project, *options):
    return project.succeed("freeze", "--name", "shop", "--yes", *options)


def suite(project):
    return project.store / "suites/shop.jsonl"


def clone(project, folder):
    other = Project(folder)
    shutil.copytree(project.store / "suites", other.store / "suites")
    return other


def test_a_suite_holds_no_values_of_answers_or_writes(project):
    write = tool("create_order", {"note": {"type": "string"}, "speed": {"enum": ["express", "slow"]}, "tags": {}})
    answer = {"owner": "private-name", "private@example.com": 1, "rows": [{"type": "private-kind"}]}
    answers = {"get_order": text(answer), "create_order": text("private-receipt"), "read_file": text({"private": 1})}
    script = {"tools": [*SHOP["tools"], write, tool("read_file")], "answers": answers}
    arguments = {"note": "private-note", "speed": "express", "tags": {"private-tag": 1}}
    project.record(
        script, [("get_order", {"id": 4711}), ("create_order", arguments), ("read_file", {"path": "a.json"})]
    )
    assert '+ get_order {"id":4711}' in freeze(project)
    assert "private" not in suite(project).read_text()
    assert [project.replay(script).report["coverage"][key] for key in ("recorded", "distinct")] == [3, 3]

    narrowed = tool("create_order", write["inputSchema"]["properties"] | {"speed": {"enum": ["slow"]}})
    verdict = project.replay(script | {"tools": [*script["tools"][::2], narrowed]}, "--suite-only", "--all-calls")
    assert verdict.only("input-narrowed")["calls"] == 1
    assert "create_order" not in dict(project.received())


def test_paths_follow_the_checkout(project, tmp_path):
    arguments = {"path": str(project.root / "docs"), "near": f"{project.root}-other", "literal": "${project}"}
    project.record(calls=[("get_order", arguments)])
    freeze(project)
    assert '"path":"${project}/docs"' in suite(project).read_text()
    other = clone(project, tmp_path / "else where")
    assert other.replay().exit_code == 0
    assert other.received()[0] == ("get_order", arguments | {"path": str(other.root / "docs")})


def test_freezing_is_stable_and_keeps_a_teammates_calls(project, tmp_path):
    project.record()
    freeze(project)
    first = suite(project).read_bytes()
    project.record(calls=CALLS[::-1])
    assert "up to date" in freeze(project)
    assert suite(project).read_bytes() == first

    teammate = clone(project, tmp_path / "teammate")
    teammate.record(calls=[("get_order", {"id": 3})])
    freeze(teammate)
    assert set(first.splitlines()) < set(suite(teammate).read_bytes().splitlines())
    assert teammate.replay(BROKEN, "--suite-only").only("response-field-lost")["calls"] == 3


def test_the_corpus_is_the_suite_and_the_traces_of_its_release(project):
    project.record()
    freeze(project)
    project.record(calls=[("get_order", {"id": 3})])
    project.record(BROKEN | {"version": "2.0"}, [("get_order", {"id": 4})])
    coverage = project.replay().report["coverage"]
    assert (coverage["distinct"], coverage["other_releases"]) == (3, 1)
    assert project.replay(SHOP, "--suite-only").report["coverage"]["distinct"] == 2


def test_shapes_carried_over_from_an_earlier_release_only_warn(project):
    project.record()
    freeze(project)
    upgraded = BROKEN | {"version": "2.0"}
    project.record(upgraded, CALLS[:1])
    assert "not recorded on this release" in freeze(project)
    verdict = project.replay(upgraded, "--suite-only")
    assert (verdict.exit_code, verdict.only("response-field-lost")["level"]) == (0, "warning")


def test_a_prompts_text_and_a_looping_schema_stay_out_of_the_way(project):
    script = SHOP | {"prompts": [{"name": "page"}], "texts": {"page": "<!-- the private word is tea -->"}}
    script |= {"tools": [tool("get_order", outputSchema={"$ref": "#"})], "answers": {"get_order": structured({})}}
    project.record(script, [*CALLS, ("prompt:page",)])
    assert "3 calls" in freeze(project)
    assert "private" not in suite(project).read_text()


def test_a_pattern_added_after_recording_applies_to_the_suite(project):
    project.record(calls=[("get_order", {"customer": "ACME-12345678"})])
    project.settings("[redact]\npatterns = ['ACME-[0-9]+']")
    assert "ACME" not in freeze(project) + suite(project).read_text()
    assert project.replay(SHOP, "--suite-only").report["coverage"]["skipped"] == 1


def test_a_suite_as_windows_saves_it_and_one_with_a_conflict(project):
    project.record()
    freeze(project)
    lines = suite(project).read_text().splitlines()
    suite(project).write_text("\n\n".join(json.dumps(json.loads(line)) for line in lines), "utf-8-sig", newline="\r\n")
    assert project.replay(BROKEN, "--suite-only").only("response-field-lost")["calls"] == 2
    for line, cause in (("<<<<<<< HEAD", "a merge conflict"), ("# ours", "a comment")):
        suite(project).write_text("\n".join([*lines[:3], line, *lines[3:]]))
        verdict = project.replay()
        assert (verdict.exit_code, f"line 4: {cause}" in verdict.report["problem"]) == (2, True)


@pytest.fixture
def wrapped(project, shop_on_npm):
    """A project whose pinned server has been wrapped, used, frozen and pinned."""
    grown = {"tools": [*SHOP["tools"], tool("get_user")], "answers": {"get_order": text(ORDER | {"tax": 1})}}
    shop_on_npm({"1.0.0": SHOP, "1.1.0": grown, "1.2.0": grown | {"answers": SHOP["answers"]}, "2.0.0": BROKEN})
    project.configure(shop=["npx", "-y", "shop@1.0.0"])
    assert "shop 1.0.0" in project.succeed("init")
    project.succeed("wrap", "--yes")
    entry = json.loads((project.root / ".mcp.json").read_text())["mcpServers"]["shop"]
    with Client([entry["command"], *entry["args"]], cwd="/") as client:
        client.open().call(*CALLS[0])
    freeze(project)
    project.succeed("pin", "--yes")
    return project


def test_wrap_names_a_broken_config_and_guards_only_what_is_pinned(project):
    project.configure(shop=["some-server"])
    assert "Run upcanary pin first" in project.run("wrap", "--guard", "--yes").stderr
    (project.root / ".mcp.json").write_text('{"mcpServers": {\n"shop": {')
    done = project.run("wrap", "--yes")
    assert (done.returncode, ".mcp.json, line 2" in done.stdout) == (2, True)


def test_commands_follow_the_wrappers_store(project, tmp_path):
    project.configure(shop=[*UPCANARY, "record", "--name", "shop", "--store", str(tmp_path / "own"), "--", "true"])
    project.record(env={"UPCANARY_STORE": str(tmp_path / "own")})
    freeze(project)
    assert (tmp_path / "own/suites/shop.jsonl").exists()


def test_status_and_unwrap(wrapped):
    shown = wrapped.succeed("status")
    assert all(words in shown for words in ("wrapped (record)", "1 call, last used", "get_order  read   1 replayable"))
    wrapped.succeed("unwrap", "--yes")
    assert "upcanary" not in (wrapped.root / ".mcp.json").read_text()


def test_bump_writes_only_on_a_passing_verdict_and_renews_lock_and_suite(wrapped):
    config = wrapped.root / ".mcp.json"
    before = config.read_text()
    assert wrapped.run("bump", "--name", "shop", "2.0.0", "--write", "--yes").returncode == 1
    assert "add --write" in wrapped.succeed("bump", "--name", "shop", "1.1.0")
    assert config.read_text() == before

    wrapped.succeed("bump", "--name", "shop", "1.1.0", "--write", "--yes")
    assert config.read_text() == before.replace("shop@1.0.0", "shop@1.1.0")
    assert wrapped.verdict("diff").findings == wrapped.verdict("replay", "--strict").findings == []
    assert wrapped.verdict("bump", "--name", "shop", "1.2.0").only("response-field-lost")["path"].endswith(".tax")
    assert "up to date" in freeze(wrapped)  # the old release's traces do not take the suite back


def test_bump_keeps_the_tools_that_only_a_teammate_is_shown(project, shop_on_npm):
    script = SHOP | {"answers": SHOP["answers"] | {"save_draft": text("saved")}}
    script["for_client"] = {"theirs": {"tools": [*SHOP["tools"], tool("save_draft")]}}
    shop_on_npm({"1.0.0": script, "1.1.0": script})
    command = ["npx", "-y", "shop@1.0.0"]
    project.configure(shop=command)
    for name, call in (("theirs", ("save_draft", {"id": 1})), ("mine", CALLS[0])):
        with project.proxy(command, name=name) as client:
            client.open().call(*call)
    freeze(project)
    before = suite(project).read_text().count("save_draft")
    project.succeed("bump", "--name", "shop", "1.1.0", "--write", "--yes")
    assert "shop@1.1.0" in suite(project).read_text()
    assert suite(project).read_text().count("save_draft") == before > 0
