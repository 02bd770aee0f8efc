import pytest

from upcanary.model.effects import Route
from upcanary.store.route_settings import routes_from
from upcanary.store.settings_reader import SettingsReader
from upcanary.support.errors import UsageError


def routes(tmp_path, text, heading="[[servers.mail.stub]]"):
    (path := tmp_path / "config.toml").write_text(f"{heading}\n{text}\n")
    reader = SettingsReader(path)
    return routes_from(reader, reader.top["servers"]["mail"]["stub"], "[[servers.mail.stub]]")


@pytest.mark.parametrize(
    ("text", "route"),
    [
        ('url = "api.test/v1/*"', Route("*", "api.test/v1/*")),
        ('URL = " HTTPS://API.test:443/Items"\nMethod = "get"', Route("GET", "api.test/Items")),
        ('url = "http://localhost:8080"\nstatus = 404', Route("*", "localhost:8080/", 404)),
        ('url = "*"\nbody = "plain"', Route("*", "*", 200, b"plain")),
        ('url = "*/a"\nbody = [{on = 2026-01-02}]', Route("*", "*/a", 200, b'[{"on": "2026-01-02"}]')),
        ('url = "*/a"\n[servers.mail.stub.body]\nid = 1', Route("*", "*/a", 200, b'{"id": 1}')),
    ],
)
def test_a_table_becomes_a_route(tmp_path, text, route):
    assert routes(tmp_path, text) == (route,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("status = 200", "the url is missing"),
        ("url = 1", "must be a string"),
        ('url = "/v1/items"', "a host and a path"),
        ('url = "ftp://a.test/x"', "a host and a path"),
        ('url = "a.test/x?y=1"', "without its query"),
        ('url = "*"\nmethod = "gte"', "unknown method 'gte'"),
        ('url = "*"\nstatus = "200"', "from 200 to 599"),
        ('url = "*"\nstatus = 101', "from 200 to 599"),
        ('url = "*"\nbody = 1', "a table, a list or a string"),
        ('url = "*"\nbody = [nan]', "JSON cannot hold"),
        ('url = "*"\nbdy = ""', "unknown key 'bdy'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        routes(tmp_path, f'url = "*"\n[[servers.mail.stub]]\n{text}')
    assert "[[servers.mail.stub]] number 2" in str(raised.value)


def test_single_brackets_are_a_mistake(tmp_path):
    with pytest.raises(UsageError, match=r"written as \[\[servers.mail.stub\]\]"):
        routes(tmp_path, 'url = "*"', "[servers.mail.stub]")
