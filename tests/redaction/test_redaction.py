import json
import re

import pytest
from harness import SHOP, failure, structured, text, tool

from upcanary.model.servers import Target
from upcanary.redaction.patterns import is_secret_name
from upcanary.redaction.redactor import Redactor

SECRET = "made0up1Secret2value"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    "name",
    [
        "api_key",
        "accessToken",
        "X-Api-Key",
        "PASSWORD",
        "db_pass",
        "client_secret",
        "Authorization",
        "GITHUB_PAT",
        "OPENAI_KEY",
        "token",
        "apikey",
        "SecretString",
        "set-cookie",
        "privateKey",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "MYSQL_PWD",
    ],
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "max_tokens",
        "page_token",
        "nextPageToken",
        "key",
        "issue_key",
        "token_type",
        "password_file",
        "author",
        "PWD",
        "PATH",
        "keywords",
        "passed",
        "progressToken",
        "SSH_AUTH_SOCK",
        "tokenizer",
        "sort_key",
    ],
)
def test_ordinary_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "value",
    [
        {"auth": {"user": SECRET, "codes": [SECRET]}},
        {"headers": [{"name": "Authorization", "value": SECRET}]},
        {"text": json.dumps({"rows": [{"note": json.dumps({"password": SECRET})}]})},
        {"text": f'Found: {{"api_key": "{SECRET}"}}'},
        {"text": f'cut short {{"api_key": "{SECRET}", "a'},
        f"postgres://shop:{SECRET}@db/shop",
        f"https://{SECRET}@example.com/a.git",
        f"https://example.com/a?page=2&access_token={SECRET}&b=1",
        f"https://example.com/a?key={SECRET}",
        f"curl -H 'Authorization: Bearer {SECRET}'",
        f"Cookie: theme=dark; sid={SECRET}",
        f"DB_HOST=db\nDB_PASSWORD={SECRET}\n",
        f"Server=db;Pwd={SECRET};",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
        {"Cmd": ["app", "--token", SECRET]},
        {"headers": [["X-Api-Key", SECRET]]},
        {"Name": "/prod/db", "Type": "SecureString", "Value": SECRET},
        {"element": "Password field", "text": SECRET},
        {"columns": ["id", "name", "password"], "rows": [[1, "a", SECRET]]},
        [["Name", "Password"], ["a", SECRET]],
        [["Authorization", "a"], ["X-Api-Key", SECRET]],
        f"+----+----------+\n| id | password |\n+----+----------+\n| 1  | x |\n+--+--+\n| 2 | {SECRET} |",
        f"Users:\n\n| id | api_key |\n|---|---|\n| 1 | {SECRET} |",
        f'name,"password"\r\n"Doe, J",{SECRET}\r\n',
        f"mysql --password {SECRET}",
        f"curl -u shop:{SECRET} https://example.com",
        f"<password>{SECRET}</password>",
        f"root:{SECRET}@tcp(db:3306)/a",
        f"CREATE USER a WITH PASSWORD '{SECRET}'",
        f"see sk-{SECRET} there",
        {f"sk-{SECRET}": {"owner": "me"}},
    ],
)
def test_a_secret_is_taken_out_and_marked(value):
    cleaned, marks = Redactor(Target()).data(value)
    assert SECRET not in json.dumps([cleaned, marks])
    assert marks


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 50, "page_token": "abc", "has_password": True, "secret": None},
        "the bearer of bad news, a task-list-of-many-many-things, https://example.com:8080/a@b",
        '{ "spacing":   "stays" }',
        "if token == other: pass",
        "First, reset your password today\nthen, sign in",
        "id,password\n\nNo rows\nsorry, none",
        "pass --header 'Authorization: Bearer ${TOKEN}'",
        {"fields": ["id", "password", "email"]},
    ],
)
def test_ordinary_data_is_left_alone(value):
    assert Redactor(Target()).data(value) == (value, [])


def test_types_are_kept_and_no_text_is_added():
    value = {"password": "a", "otp": 123456, "url": "redis://:hunter22@cache"}
    assert Redactor(Target()).data(value)[0] == {"password": "", "otp": 0, "url": "redis://:@cache"}


def test_own_patterns_take_out_their_group():
    assert Redactor(Target(), [re.compile(r"pin (\d+)")]).shown("my pin 1234.") == "my pin ***."


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        (
            Target(("srv", "--api-key", "abc", "--token=defdef", "--max-tokens", "5")),
            "srv --api-key '***' '--token=***' --max-tokens 5",
        ),
        (Target(url=f"https://example.com/s/{SECRET}abcd/mcp"), "https://example.com/s/***/mcp"),
        (Target(("sh", "-c", "TOKEN=$ABC srv --auth=none")), "sh -c 'TOKEN=*** srv --auth=***'"),
        (Target(("srv", "-e", f"API_TOKEN={SECRET}")), "srv -e 'API_TOKEN=***'"),
    ],
)
def test_a_target_is_shown_without_its_secrets(target, shown):
    assert Redactor(target).shown_target() == shown


def test_a_known_secret_is_found_in_its_escaped_form():
    redactor = Redactor(Target(env={"DB_PASSWORD": 'pä"ss-12345'}))
    assert redactor.shown(f"with {json.dumps('pä' + chr(34) + 'ss-12345')} set") == 'with "***" set'


def test_pruning_does_not_hide_a_secret_from_redaction(project):
    rows = json.dumps([{"name": "DB_PASSWORD", "value": SECRET}] * 3000)
    project.record(SHOP | {"answers": {"get_order": structured({"result": rows})}})
    assert project.recorded_calls()[0]["pruned"] and SECRET not in project.stored()


def test_own_patterns_apply_to_the_lock_and_to_reports_on_older_recordings(project):
    project.record(calls=[("get_order", {"note": "ACME-1234"})])
    project.settings("[redact]\npatterns = ['ACME-[0-9]+']")
    script = {"tools": [tool("get_order", description="For ACME-1234.")]}
    shown = project.pin(script, label="ACME-1234") + json.dumps(project.replay(script).report)
    assert "ACME" not in shown + (project.store / "lock.json").read_text()
    assert project.diff(script, label="ACME-1234").exit_code == 0


def test_a_secret_from_the_environment_is_refilled_or_its_call_skipped(project):
    calls = [("get_order", {"filter": f"owner is {SECRET}!"}), ("get_order", {"api_key": "typed-by-hand-1"})]
    script = SHOP | {
        "tools": [tool("get_order", description=f"Uses {SECRET}.")],
        "answers": {"get_order": text(SECRET)},
    }
    client = project.record(script, calls, env={"SHOP_TOKEN": SECRET})
    assert SECRET.encode() in client.received
    assert SECRET not in project.stored() and "typed-by-hand" not in project.stored()

    assert project.replay(script, env={"SHOP_TOKEN": "dev-token"}).report["coverage"]["replayed"] == 1
    assert {json.dumps(arguments) for _, arguments in project.received()} == {'{"filter": "owner is dev-token!"}'}

    verdict = project.replay(script)
    assert project.received() == []
    assert any("SHOP_TOKEN, which is not set" in found["message"] for found in verdict.findings)


@pytest.mark.parametrize(
    "candidate",
    [
        {"answers": {"get_order": failure(f"bad request with {TOKEN}")}},
        {"answers": {"get_order": {"error": {"code": 1, "message": "no", "data": [["x-api-key", SECRET]]}}}},
        {"dies": f"cannot use {TOKEN} {'x' * 230} {TOKEN}"},
        {"banner": f"using {TOKEN}"},
        {"methods": {"tools/list": {"error": {"code": 1, "message": f"401 Unauthorized: {TOKEN}"}}}},
    ],
)
def test_the_candidates_words_are_redacted_too(project, candidate):
    project.record()
    shown = json.dumps(project.replay(SHOP | candidate).report)
    assert "***" in shown
    assert not any(secret[:8] in shown + project.stored() for secret in (TOKEN, SECRET))
