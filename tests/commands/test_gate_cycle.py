"""A required check through the life of a repository: what a pull request is judged against."""

import shutil
import sys

import pytest
from harness import CALLS, ORDER, SERVERS, SHOP, failure, text, tool

STOCK = ("get_stock", {"id": 1})
ONE = {"tools": [*SHOP["tools"], tool("get_stock")], "answers": SHOP["answers"] | {"get_stock": text({"left": 3})}}
NO_STOCK = ONE | {"answers": ONE["answers"] | {"get_stock": failure("no such column: left")}}
NO_TOTAL = ONE | {"answers": NO_STOCK["answers"] | {"get_order": text({"id": 1, "lines": ORDER["lines"]})}}
BROKEN_STOCK = {("call-now-fails", "get_stock")}


class Repository:
    def __init__(self, project):
        self.project, self.suite = project, project.store / "suites/shop.jsonl"
        project.git("init", "-q")

    def pin(self, version, name="shop"):
        self.project.configure(**{name: ["npx", "-y", f"shop@{version}"]})

    def freeze(self, version, calls=(*CALLS, STOCK), name="shop"):
        with self.project.proxy(["npx", "-y", f"shop@{version}"], server=name) as client:
            client.open()
            for call in calls:
                client.call(*call)
        self.project.succeed("freeze", f"--name={name}", "--yes")
        shutil.rmtree(self.project.store / "traces")

    def merge(self):
        self.project.git("add", ".mcp.json", ".upcanary")
        self.project.git("commit", "-qm", "Merge")

    def check(self, *options):
        return self.project.verdict("replay", "--baseline-ref", "HEAD", *options)

    def delete_calls(self, name):
        lines = self.suite.read_text().splitlines(keepends=True)
        self.suite.write_text("".join(line for line in lines if not ('"call"' in line and name in line)))


@pytest.fixture
def repository(project, shop_on_npm):
    shop_on_npm({"1.0.0": ONE, "1.1.0": ONE, "2.0.0": NO_STOCK, "2.1.0": NO_STOCK, "3.0.0": NO_TOTAL})
    made = Repository(project)
    made.pin("1.0.0")
    made.freeze("1.0.0")
    made.merge()
    return made


def test_the_cycle_needs_no_new_freeze(repository, project):
    repository.pin("2.0.0")
    assert repository.check().failing == BROKEN_STOCK
    project.succeed("accept", "--name", "shop", "--reason", "Unused.", "--yes")
    assert repository.check().exit_code == 0
    repository.merge()
    assert (repository.check("--strict").exit_code, project.verdict("replay").exit_code) == (0, 0)
    project.settings("")
    assert repository.check().exit_code == 0
    repository.pin("2.1.0")
    assert repository.check().exit_code == 0
    repository.merge()
    repository.pin("3.0.0")
    assert repository.check().failing == {("response-field-lost", "get_order")}


def test_what_the_base_forbids_already_is_not_laid_at_the_next_bump(repository, shop_on_npm):
    writes = ONE | {"tools": [*SHOP["tools"], tool("get_stock", annotations={"readOnlyHint": False})]}
    shop_on_npm({"1.0.0": ONE, "2.0.0": writes, "2.1.0": writes})
    repository.pin("2.0.0")
    assert "replay-forbidden" in repository.check().rules
    repository.merge()
    repository.pin("2.1.0")
    assert repository.check("--strict").exit_code == 0


def frozen_afresh(repository, name="shop"):
    repository.suite.unlink()
    repository.pin("2.0.0", name)
    repository.freeze("2.0.0", CALLS, name)


@pytest.mark.parametrize(
    "edit",
    [
        lambda repository: repository.delete_calls("get_stock"),
        lambda repository: shutil.rmtree(repository.suite.parent),
        lambda repository: repository.freeze("2.0.0"),
        frozen_afresh,
        lambda repository: frozen_afresh(repository, "store"),
    ],
    ids=["calls deleted", "suite deleted", "frozen again", "frozen afresh", "renamed"],
)
def test_no_edit_to_the_suite_hides_a_break(repository, project, edit):
    repository.pin("2.0.0")
    edit(repository)
    verdict = repository.check()
    assert verdict.failing == BROKEN_STOCK
    project.succeed("accept", "--name", verdict.report["servers"][0]["name"], "--reason", "Unused.", "--yes")
    assert repository.check().exit_code == 0


def test_calls_that_a_pull_request_adds_count_too(repository):
    repository.delete_calls("get_stock")
    repository.merge()
    repository.freeze("1.0.0")
    repository.pin("2.0.0")
    assert repository.check().failing == BROKEN_STOCK


def test_a_new_freeze_mends_coverage_and_a_damaged_suite(repository):
    repository.pin("2.0.0")
    repository.merge()
    left_alone = repository.check("--min-coverage=80")
    assert (left_alone.exit_code, left_alone.only("coverage-too-low")["level"]) == (0, "warning")
    repository.pin("2.1.0")
    assert repository.check("--min-coverage=80").failing == {("coverage-too-low", "shop")}
    frozen_afresh(repository)
    assert repository.check("--min-coverage=80").exit_code == 0
    whole = repository.suite.read_text()
    repository.suite.write_text("<<<<<<< ours\n" + whole)
    repository.merge()
    repository.suite.write_text(whole)
    [server] = repository.check().report["servers"]
    assert (server["exit_code"], "base's suite was not replayed" in " ".join(server["remarks"])) == (0, True)


def test_line_ends_make_no_other_suite(repository):
    repository.suite.write_bytes(b"\xef\xbb\xbf" + repository.suite.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert not any("base's" in each for each in repository.check().report["servers"][0]["remarks"])


def test_a_server_that_is_added_passes(repository, project):
    project.configure(**{name: ["npx", "-y", "shop@1.0.0"] for name in ("shop", "frozen", "unrecorded")})
    repository.freeze("1.0.0", name="frozen")
    verdict = repository.check()
    codes = {each["name"]: each["exit_code"] for each in verdict.report["servers"]}
    assert (verdict.exit_code, codes) == (0, {"shop": 0, "frozen": 0, "unrecorded": 2})


def test_an_offline_entry_that_is_left_alone_is_not_started(repository, project):
    project.settings('min_coverage = 80\n[servers.shop]\nmode = "offline"')
    sent = project.received("1.0.0.v")
    for names in ((), ("shop",)):
        verdict = repository.check(*names)
        assert (verdict.exit_code, verdict.report["verdict"]) == (0, "unknown")
    assert project.received("1.0.0.v") == sent


def test_names_need_no_option(repository, project):
    broken = ["npx", "-y", "shop@2.0.0"]
    for words, failing in [
        (["replay", "shop"], set()),
        (["replay", "shop", "--", *broken], BROKEN_STOCK),
        (["replay", "--name", "shop", "--", *broken, "--", "shop"], BROKEN_STOCK),
        (
            ["replay", "--name", "shop", *(each for each in project.server(NO_STOCK, "new") if each != "-S")],
            BROKEN_STOCK,
        ),
        (["bump", "shop", "2.0.0", "--no-sandbox"], BROKEN_STOCK),
        (["bump", "--name", "shop", "1.1.0", "--no-sandbox"], set()),
    ]:
        verdict = project.verdict(*words)
        assert (verdict.exit_code, verdict.failing) == (len(failing), failing), words
    for words in (["bump", "--dry-run"], ["bump", "--name", "shop", "shop", "2.0.0"], ["replay", "shop", "nobody"]):
        assert project.run(*words).returncode == 2


def test_code_in_the_repository_that_is_left_alone_is_not_held_to_an_old_suite(project):
    command = [sys.executable, "-S", "scripted.py", project.server(ONE, "own")[-1]]
    shutil.copy(SERVERS / "scripted.py", project.root)
    with project.proxy(command) as client:
        client.open().call(*STOCK)
    project.succeed("freeze", "--name=shop", "--yes")
    project.server(ONE | {"answers": {"get_stock": text({"count": 3})}}, "own")
    project.configure(shop=command)
    for step in ("init -q", "add -A", "commit -qm Merge"):
        project.git(*step.split())
    assert project.verdict("replay").exit_code == 1
    assert project.verdict("replay", "--baseline-ref=HEAD").report["verdict"].startswith("safe")
    [server] = project.verdict("replay", "--baseline-ref=HEAD", "--mode=offline").report["servers"]
    assert (server["exit_code"], server["skipped"]) == (0, True)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ('[servers.shop.classes]\nget_stock = "write"', "classes"),
        ('[servers.shop]\nmode = "skip"', "mode"),
        ('[rules]\ncall-now-fails = "note"', "rules"),
    ],
)
def test_a_change_that_loosens_its_own_settings_is_remarked_on(repository, project, setting, named):
    def remarks():
        return " ".join(project.verdict("replay", "shop", "--baseline-ref", "HEAD").report["remarks"])

    repository.pin("2.0.0")
    project.settings(setting)
    assert f"the base does not have: {named}." in remarks()
    repository.merge()
    assert "the base does not have" not in remarks()
