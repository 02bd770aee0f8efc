"""A password that is a common word costs no call, and is still never stored as a password."""

import json

import pytest
from harness import SHOP, failure, text

from upcanary.model.servers import Target
from upcanary.redaction.redactor import Redactor

URL = "postgres://postgres:postgres@db.test/postgres"


def cleaned(env, arguments):
    params, marks = Redactor(Target(env=env)).data({"name": "search_postgres", "arguments": arguments})
    assert params["name"] == "search_postgres"
    return params["arguments"], marks


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ({"DATABASE_URL": URL}, {"database": "postgres"}),
        ({"PGPASSWORD": "postgres"}, {"sql": "SELECT password FROM postgres.users"}),
        ({"PGPASSWORD": "postgres"}, {"filter": '{"image": "library/postgres:16"}'}),
        ({"DB_PASSWORD": "password"}, {"query": "password reset"}),
        ({"DB_PASSWORD": "search"}, {"query": "research"}),
        ({"DB_PASSWORD": "123456"}, {"order": "A-1234567"}),
        ({"DATABASE_URL": "mysql://root:shop_dev@db/shop_dev"}, {"schema": "shop_dev"}),
        ({"POSTGRES_USER": "app_user1", "POSTGRES_PASSWORD": "app_user1"}, {"owner": "app_user1"}),
    ],
)
def test_an_argument_keeps_the_word(env, arguments):
    assert cleaned(env, arguments) == (arguments, [])


@pytest.mark.parametrize("password", ["hunter2", "xkqjzvwp", "tIgErLiLy", "correcthorsebattery"])
def test_any_other_password_is_taken_from_any_argument(password):
    assert cleaned({"DB_PASSWORD": password}, {"note": f"try {password}"})[0] == {"note": "try "}


@pytest.mark.parametrize(
    "arguments",
    [
        {"password": "swordfish"},
        {"pass": "swordfish"},
        {"url": "mysql://ann:swordfish@db/shop"},
        {"dsn_text": "host=db password=swordfish"},
        {"note": "the password is swordfish"},
        {"command": "client -u ann -p swordfish"},
        {"login": "ann:swordfish@db"},
    ],
)
def test_the_word_is_taken_where_it_stands_as_a_password(arguments):
    assert "swordfish" not in json.dumps(cleaned({"DB_PASSWORD": "swordfish"}, arguments))


def test_the_call_is_replayed_and_no_echo_is_stored(project):
    env, calls = {"DATABASE_URL": URL}, [("get_order", {"database": "postgres"})]
    project.record(SHOP | {"answers": {"get_order": text(f"Connected to {URL}")}}, calls, env=env)
    assert ":postgres@" not in project.stored()
    found = project.replay(SHOP | {"answers": {"get_order": failure("boom")}}).only("call-now-fails")
    assert json.loads(found["example"]) == {"database": "postgres"}
