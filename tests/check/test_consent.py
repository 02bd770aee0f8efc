"""What an untried release is allowed live, with consent and without."""

import pytest
from check.coded import compared
from harness import SHOP, text, tool
from launch.test_sandbox_confinement import needs_sandbox

import upcanary

PAIR = ("npm:shop@1.0.0", "npm:shop@2.0.0")
DATABASE = "DATABASE_URL=postgres://ann:made-up@db.shop.test/shop\n"


@pytest.fixture
def shop(project, shop_on_npm):
    def publish(variables, new=SHOP):
        shop_on_npm({"1.0.0": SHOP, "2.0.0": new})
        (project.root / "dev.env").write_text(variables)
        return ("compare", *PAIR, "--name", "shop", "--env-file", "dev.env")

    return publish


@pytest.mark.parametrize("options", [pytest.param((), marks=needs_sandbox), ("--no-sandbox",), ("--mode", "live")])
def test_an_untried_release_reaches_no_database_without_consent(project, shop, options):
    verdict = project.verdict(*shop(DATABASE), *options)
    assert (verdict.exit_code, verdict.report["coverage"]["live_calls"]) == (3, 0)
    assert "db.shop.test" in verdict.report["problem"]
    assert "--yes" in verdict.report["problem"]
    assert "made-up" not in str(verdict.report)


@pytest.mark.parametrize(("options", "settings"), [(("--yes",), ""), ((), '[servers.shop]\nmode = "live"')])
def test_consent_lets_it_go_live_and_the_report_names_the_risk(project, shop, options, settings):
    project.settings(settings)
    verdict = project.verdict(*shop(DATABASE), "--no-sandbox", *options)
    assert (verdict.exit_code, verdict.report["coverage"]["live_calls"] > 0) == (0, True)
    assert "to let an untried release reach a database" in str(verdict.report["remarks"])


def test_the_api_takes_consent_as_yes(project, shop, monkeypatch):
    shop(DATABASE)
    monkeypatch.chdir(project.root)
    verdicts = [upcanary.compare(*PAIR, env_file="dev.env", sandbox=False, yes=yes) for yes in (False, True)]
    assert [verdict.exit_code for verdict in verdicts] == [3, 0]


def test_without_a_sandbox_a_secret_is_withheld_and_the_contracts_are_still_compared(project, shop):
    renamed = {"tools": [tool("fetch_order")], "answers": {"fetch_order": text({"id": 1})}}
    verdict = project.verdict(*shop("SHOP_API_KEY=sk_Zq81LmT0vXw4Ne7Rb2\n", renamed), "--no-sandbox")
    assert (verdict.failing, verdict.report["coverage"]["live_calls"]) == ({("tool-removed", "get_order")}, 0)


@needs_sandbox
def test_a_secret_goes_to_a_release_that_the_sandbox_judged(project, shop_on_pypi):
    shop_on_pypi({"2.0.0": SHOP, "2.1.0": SHOP})
    (project.root / "dev.env").write_text("SHOP_API_KEY=sk_Zq81LmT0vXw4Ne7Rb2\n")
    verdict = project.verdict("compare", "pypi:shop@2.0.0", "pypi:shop@2.1.0", "--env-file", "dev.env")
    assert (verdict.exit_code, verdict.report["coverage"]["live_calls"] > 0) == (0, True)


def test_history_says_what_it_lacks_consent_for(project, shop):
    shop(DATABASE)
    done = project.run("history", "npm:shop", "--env-file", "dev.env")
    assert (done.returncode, "A live run would" in done.stdout) == (3, True)


STOPS_SHORT = """
def get_message():
    if api("/inbox").get("title") != "Tea":
        raise RuntimeError("That is no inbox of ours.")
    return api("/inbox/read", {}, "PUT")
"""


@needs_sandbox
@pytest.mark.parametrize(
    ("more", "options", "goes_live"),
    [("", (), False), ("", ("--yes",), True), ("get_message.annotations = {'readOnlyHint': True}", (), True)],
)
def test_a_tool_that_stopped_short_in_the_sandbox_is_probed_only_if_marked_or_allowed(
    project, api, more, options, goes_live
):
    verdict = compared(project, STOPS_SHORT + more, *options)
    assert (verdict.exit_code, bool(api.requests)) == (0 if goes_live else 3, goes_live)
