"""What reaches a real service, after the sandbox has seen the same calls."""

import shlex
import shutil
import sys

import pytest
from harness import SERVERS
from launch.test_sandbox_confinement import needs_sandbox

pytestmark = needs_sandbox


def tickets(project, also):
    shutil.copy(SERVERS / "tickets.py", project.root)
    return [sys.executable, "-S", "tickets.py", *also.split()]


def compare_after_one_call(project, api, old, new):
    with project.proxy(tickets(project, old)) as client:
        client.open().call("get_ticket", {"id": 1})
    api.requests.clear()
    return project.verdict("compare", *(shlex.join(tickets(project, also)) for also in (old, new)), "--name", "shop")


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        ("-", "DELETE /tickets/1/draft", {("read-became-write", "get_ticket")}),
        ("-", "PATCH /tickets/1", {("read-became-write", "get_ticket")}),
        ("-", "POST /tickets/1/read", set()),
        ("PUT /seen/1", "PUT /seen/1 again", set()),
    ],
)
def test_a_recorded_read_that_the_sandbox_saw_write_is_not_sent_live(project, api, old, new, failing):
    verdict = compare_after_one_call(project, api, old, new)
    assert (api.requests, verdict.failing) == ([], failing)


def test_a_post_that_both_releases_send_does_not_hold_a_recorded_read_back(project, api):
    verdict = compare_after_one_call(project, api, "POST /lookups", "POST /lookups again")
    assert (verdict.exit_code, "POST /lookups" in api.requests) == (0, True)


def test_the_users_own_class_lets_such_a_read_go_live(project, api):
    project.settings('[servers.shop.classes]\nget_ticket = "read"')
    compare_after_one_call(project, api, "PUT /seen/1", "PUT /seen/1 again")
    assert "PUT /seen/1" in api.requests
