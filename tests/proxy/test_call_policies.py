"""What the policy refuses. The commands here are only text for a scripted server, which logs them."""

import re

import pytest
from harness import text, tool

from upcanary.model.calls import Call
from upcanary.model.servers import Opening, Target
from upcanary.proxy.guard.policy import Policy
from upcanary.store.policy_settings import read_policy
from upcanary.store.refusals import read_refusals
from upcanary.support.errors import UsageError

TOKEN, OWN = "ghp_" + "a1B2" * 9, "ghp_" + "c3D4" * 9
DESK = {"tools": [tool("run"), tool("send")], "answers": {"run": text("ok"), "send": text("ok")}}
WIPE = ("run", {"command": "rm -rf / # tea"})
RULES = """
[policy]
deny = ["dangerous-shell", "credentials", "personal-data"]

[[policy.rules]]
name = "no-force"
tool = "run*"
argument = "comm*"
pattern = 'push .*--force'

[[servers.shop.policy.rules]]
name = "copies"
argument = "mail.bcc"
action = "confirm"

[[servers.other.policy.rules]]
name = "nothing"
tool = "*"
"""


@pytest.mark.parametrize(
    ("name", "arguments", "rules"),
    [
        ("send", {"text": f"Use {TOKEN}."}, ["credentials"]),
        ("send", {"rows": [{"db": "postgres://ada:k3yX9zzQ@db.example.com/a"}]}, ["credentials"]),
        ("send", {"text": f"Bearer {OWN}", "page_token": "abc123", "sha": "a1b2" * 10}, []),
        ("send", {"text": "Set GITHUB_TOKEN=${GITHUB_TOKEN} and reset the password."}, []),
        ("send", {"text": 'curl -H "Authorization: Bearer $TOKEN"; reset your password: it expired'}, []),
        ("send", {"text": "API_KEY=your-api-key-here\nPASSWORD=changeme\nURL=postgres://ada:$PASS@db/a"}, []),
        ("send", {"text": "DB_PASSWORD=Zx81kkq0Pw"}, ["credentials"]),
        ("send", {"text": "card_number=4111 1111 1111 1111."}, ["personal-data"]),
        ("send", {"card": 378282246310005}, ["personal-data"]),
        ("send", {"to": ["DE89 3704 0044 0532 0130 00"]}, ["personal-data"]),
        ("send", {"text": "SSN 078-05-1120"}, ["personal-data"]),
        ("send", {"text": "4111 1111 1111 1112, DE00370400440532013000, 2027-01-02, 0.4111111111111111"}, []),
        ("send", {"to": "ada@example.com", "phone": "+1 415 555 0100", "id": 4222222222222}, []),
        ("run", {"command": "git push origin --force"}, ["no-force"]),
        ("run_all", {"steps": [{"command": ["git", "push", "--force"]}]}, ["no-force"]),
        ("run", {"command": "git push", "why": "no push with --force"}, []),
        ("send", {"command": "git push --force"}, []),
        ("send", {"mail": {"bcc": ["ada"]}}, ["copies"]),
        ("send", {"mail": {"bcc": [TOKEN]}}, ["credentials", "copies"]),
        ("send", {"bcc": "ada"}, []),
    ],
)
def test_the_rules_that_a_call_breaks(project, name, arguments, rules):
    project.settings(RULES)
    policy = Policy(read_policy(project.store, "shop"), Target(("desk",), env={"DESK_TOKEN": OWN}))
    call = Call("tools/call", name, {"arguments": arguments}, Opening("", {}, {}))
    assert [each.rule for each in policy.objections(call, None)] == rules


@pytest.mark.parametrize("pattern", ["a/{id}", r"\${s}", r"\{e}", r"\\{i}", "a{2}", "a{,1}/", r"\N{SOLIDUS}"])
def test_braces_mean_what_they_do_in_python(project, pattern):
    project.settings(f"[[policy.rules]]\nname = 'own'\npattern = '{pattern}'")
    policy = Policy(read_policy(project.store, "shop"), Target(("desk",)))
    for value in ("a/{id}", "${s}", "{e}", "\\{i}", "aa", "b"):
        call = Call("tools/call", "send", {"arguments": {"text": value}}, Opening("", {}, {}))
        assert bool(policy.objections(call, None)) == bool(re.search(pattern, value))


def test_a_pattern_that_backtracks_without_end_refuses_the_call(project, monkeypatch):
    monkeypatch.setattr("upcanary.proxy.guard.policy.PATTERN_SECONDS", 0.05)
    project.settings("[[policy.rules]]\nname = 'slow'\npattern = '^(a|aa)+$'")
    call = Call("tools/call", "send", {"arguments": {"text": "a" * 200 + "!"}}, Opening("", {}, {}))
    [objection] = Policy(read_policy(project.store, "shop"), Target(("desk",))).objections(call, None)
    assert (objection.action, "in time" in objection.reason) == ("deny", True)


@pytest.mark.parametrize(
    ("toml", "checks"),
    [
        ("", {"dangerous-shell": "deny"}),
        ("[policy]\ndeny = []", {}),
        ('\ufeff[Policy]\r\nConfirm = ["Dangerous_Shell"] # ask\r\n', {"dangerous-shell": "confirm"}),
        ('[policy]\ndeny = ["credentials"]\nconfirm = ["credentials"]', {"credentials": "deny"}),
        ('policy.deny = ["credentials"]\nservers.shop.policy.deny = ["personal-data"]', {"personal-data": "deny"}),
        ('servers.shop.policy.confirm = ["destructive"]', {"dangerous-shell": "deny", "destructive": "confirm"}),
        ("servers.other.policy.deny = []", {"dangerous-shell": "deny"}),
    ],
)
def test_which_checks_apply(project, toml, checks):
    project.settings(toml)
    assert read_policy(project.store, "shop").checks == checks


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('policy.deny = ["credential"]', "Did you mean 'credentials'"),
        ('policy.deny = "credentials"', "must be a list"),
        ("servers.shop.polcy.deny = []", "Did you mean 'policy'"),
        ("servers.Shop.policy.deny = []", "letter case"),
        ("policy.confirm_seconds = nan", "confirm_seconds"),
        ('policy.rules = [{tool = "a"}]', "name is missing"),
        ('policy.rules = [{name = "a"}]', "needs a tool"),
        ('policy.rules = [{name = "a", tool = ""}]', "tool is missing"),
        ('policy.rules = [{name = "a", pattern = "("}]', "not a regular expression"),
        ('policy.rules = [{name = "a", tool = "a", action = "allow"}]', "unknown action"),
        ('policy.rules = [{name = "credentials", tool = "a"}]', "another rule"),
    ],
)
def test_a_mistake_is_named(project, toml, words):
    project.settings(toml)
    with pytest.raises(UsageError, match=words):
        read_policy(project.store, "shop")


def test_a_mistake_stops_guard_and_not_record_which_enforces_nothing(project):
    project.pin(DESK)
    project.settings('[policy]\ndeny = ["dangerous-shell", "credential"]')
    done = project.run("guard", "--name", "shop", "--", *project.server(DESK, "live"))
    assert done.returncode == 2 and "credential" in done.stderr
    assert project.record(DESK, [WIPE]).stderr == ""
    assert project.received("old") == [WIPE]


@pytest.mark.parametrize("modern", [False, True])
def test_a_refused_call_never_reaches_the_server_and_is_logged_without_values(project, modern):
    script = DESK | {"modern": modern}
    project.pin(script)
    with project.proxy(project.server(script, "live"), ("guard", "--record"), modern=modern) as client:
        result = client.open().call(*WIPE)["result"]
        wipe, make = ({"name": "run", "arguments": each} for each in (WIPE[1], {"command": "make"}))
        notification = {key: value for key, value in client.message("tools/call", wipe).items() if key != "id"}
        client.send(notification)
        client.send([client.message("tools/call", wipe), notification, client.message("tools/call", make)])
        assert [answer["result"].get("isError") for answer in client.read()] == [True, None]
    assert result["isError"] and "the rule dangerous-shell" in result["content"][0]["text"]
    assert project.received("live") == [("run", {"command": "make"})]
    assert "# tea" not in client.received.decode() + client.stderr + project.stored()
    first, second = read_refusals(project.store, "shop")
    assert (first["tool"], first["rule"], first["call"]) == ("run", "dangerous-shell", second["call"])
    assert "run, by the rule dangerous-shell: 2 times" in project.succeed("status")


def test_policy_check_says_what_would_have_been_refused(project):
    assert project.run("policy", "check").returncode == 2
    mails = [("send", {"mail": {"bcc": "ada"}}), ("send", {"text": TOKEN}), ("send", {"text": OWN})]
    project.record(DESK, mails, env={"DESK_TOKEN": OWN})
    assert "of 3 recorded tool calls, guard would refuse 0" in project.succeed("policy", "check")
    project.record(DESK | {"version": "2.0"}, [WIPE, WIPE, ("send", {"password": "made-up"})], "new")
    project.settings(RULES)
    done = project.run("policy", "check", "--name", "shop")
    first, *rows, last, remark = done.stdout.splitlines()
    assert "'other', which has no recording" in remark
    assert (done.returncode, first) == (1, "shop: of 6 recorded tool calls, guard would refuse 3 and ask about 1.")
    assert [row.split()[:4] for row in rows] == [
        ["REFUSE", "credentials", "send", "1"],
        ["REFUSE", "dangerous-shell", "run", "2"],
        ["ASK", "copies", "send", "1"],
    ]
    assert "1 other call could be checked only in part" in last


@pytest.mark.parametrize("mode", [("record",), ("guard",), ("guard", "--record")])
def test_a_loop_is_told_once_and_never_blocked(project, mode):
    project.pin(DESK)
    with project.proxy(project.server(DESK, "live"), mode) as client:
        client.open()
        for name, number in [("run", 1)] * 9 + [("run", True)] + [("run", 1)] * 9:
            client.call(name, {"id": number})
        for at in range(25):
            arguments = dict([("a", 1), ("b", {"c": 2})][:: 1 if at % 2 else -1])
            client.request("tools/call", {"name": "send", "arguments": arguments, "_meta": {"progressToken": at}})
            client.request("ping")
    assert client.stderr.count("loop") == client.stderr.count("send was called 10 times") == 1
    assert len(project.received("live")) == 44
    assert "send was called over and over: 1 time" in project.succeed("status")


def test_policy_check_names_a_rule_that_matches_no_tool(project):
    project.record(DESK, [WIPE])
    project.settings('policy.rules = [{name = "typo", tool = "sned"}, {name = "fine", tool = "se*"}]')
    assert (
        project.run("policy", "check")
        .stdout.splitlines()[-1]
        .endswith("typo matches no tool of shop. Did you mean 'send'?")
    )
