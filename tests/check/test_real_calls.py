"""How often a real service is called, and what a check claims when calls give nothing."""

from collections import Counter

import pytest
from check.coded import compared, sides
from launch.test_sandbox_confinement import needs_sandbox

SEARCHES = """
def get_weather(city, units="", language="", day=""):
    return {"city": city, "weather": api(f"/weather?{city}&{units}&{language}&{day}".replace(" ", "+"))}

def list_stations():
    return {"stations": [api("/stations")]}
"""


@pytest.mark.parametrize("options", [pytest.param((), marks=needs_sandbox), ("--no-sandbox",)])
def test_a_tool_that_leaves_the_machine_gets_two_probes_and_each_is_sent_five_times_at_most(project, api, options):
    (project.root / "dev.env").write_text(f"API_URL={api.url}\n")
    options = (*options, "--env-file", "dev.env")
    bound = project.verdict("compare", *sides(project, SEARCHES), *options).report["coverage"]
    sent = Counter(api.requests)
    assert 1 <= sum("/weather" in request for request in sent) <= 2
    assert max(sent.values()) <= 5
    assert bound["network_calls"] == len(api.requests)


def test_a_dry_run_bounds_the_real_calls_and_sends_none(project, api):
    (project.root / "dev.env").write_text(f"API_URL={api.url}\n")
    command = ("compare", *sides(project, SEARCHES), "--no-sandbox", "--env-file", "dev.env")
    assert "at most 20 real calls" in project.succeed(*command, "--dry-run")
    assert api.requests == []
    project.succeed(*command)
    assert 0 < len(api.requests) <= 20


def test_a_rate_limit_gives_no_verdict(project, api):
    api.answer = lambda method, path: (429 if len(api.requests) > 1 else 200, {"id": 1})
    verdict = compared(project, SEARCHES, "--no-sandbox")
    assert (verdict.exit_code, "rate limit" in verdict.report["problem"]) == (3, True)


@pytest.mark.parametrize(
    ("code", "cause"), [("LISTING_ERROR = 'the catalogue is down'", "the catalogue is down"), ("", "Neither release")]
)
def test_two_releases_that_list_nothing_give_no_verdict(project, code, cause):
    verdict = compared(project, code)
    assert (verdict.exit_code, cause in verdict.report["problem"]) == (3, True)


def test_the_last_line_counts_only_tools_that_gave_data(project):
    code = """
    def get_total(): return {"total": 9}
    def get_balance(): raise RuntimeError("the ledger is closed")
    """
    assert (
        project.succeed("compare", *sides(project, code)).splitlines()[-1].startswith("NO BREAK FOUND in 1 of 2 tools")
    )


def test_the_commonest_error_is_shown_when_no_call_works(project):
    code = """
    def get_total(): raise RuntimeError("the ledger is closed")
    def get_balance(): raise RuntimeError("the ledger is closed")
    """
    verdict = compared(project, code)
    assert verdict.report["coverage"]["compared"] == 0
    assert "the ledger is closed" in str(verdict.report)


@needs_sandbox
def test_traffic_that_the_stub_cannot_read_is_not_compared(project):
    code = """
    import socket
    def send_invoice(to):
        with socket.create_connection(("api.shop.test", 443)) as link:
            link.sendall(b"\\x16\\x03\\x01\\x00\\x05hello")
            link.recv(1)
        return {"sent": True}
    """
    coverage = compared(project, code, "--offline").report["coverage"]
    assert (coverage["compared"], coverage["tools_replayed"]) == (0, 0)
    assert "cannot read its traffic" in str(coverage)
