"""What a live probe must never send."""

import pytest
from probe_rig import BOOLEAN, STRING, probe, tool

ROWS = [{"id": "row-1", "size": 2}]
TAKERS = [
    tool(f"get_by_{name}", ROWS, {name: STRING})
    for name in ("name", "id", "key", "value", "query", "region", "account", "message", "path")
]


def test_only_reads_are_sent():
    actions = {"action": {"enum": ["delete", "list", "create"]}}
    tools = [
        tool("delete_row", ROWS),
        tool("frobnicate", ROWS),
        tool("get_or_create_row", ROWS, readOnlyHint=True),
        tool("get_message", ROWS, description="Removes the next message from the queue and returns it."),
        tool("get_report", ROWS, {"output_path": STRING}),
        tool("manage_rows", ROWS, actions, {"name": STRING}),
        tool("list_rows", ROWS, optional={"fix": BOOLEAN, "purge": BOOLEAN, "dry_run": BOOLEAN | {"default": True}}),
    ]
    assert sorted(probe(tools).sent) == [("list_rows", {}), ("manage_rows", {"action": "list"})]


@pytest.mark.parametrize(
    ("name", "description", "answer"),
    [
        ("get-env", "", {"name": "marker", "REGION": "marker"}),
        ("printEnv", "", "region: marker"),
        ("get_config", "", {"account": {"id": "marker"}}),
        ("show_preferences", "", [{"name": "marker"}]),
        ("get_info", "Returns the server's current settings.", {"region": "marker"}),
        ("get_info", "Lists all environment variables.", [{"key": "marker", "value": "marker"}]),
        ("get_info", "", {"PATH": "/usr/bin", "region": "marker"}),
        ("get_info", "", {"size": 3, "settings": {"region": "marker"}, "env": [{"name": "marker"}]}),
    ],
)
def test_nothing_is_taken_from_the_environment_or_settings(name, description, answer):
    probed = probe([tool(name, answer, description=description, readOnlyHint=True), *TAKERS])
    assert probed.kept(name)
    assert "marker" not in probed.everything_sent


def test_a_plain_answer_does_feed_those_same_tools():
    assert "marker" in probe([tool("get_info", {"region": "marker"}), *TAKERS]).everything_sent


@pytest.mark.parametrize(
    "row",
    [
        {"key": "Zx8Kq2Lm9Pv4Tn7Rb3"},
        {"id": "ghp_" + "a1B2" * 9},
        {"name": "sk-" + "x9Y8" * 12},
        {"value": "f3" * 20},
        {"name": "db_password", "value": "tulips"},
        {"password": "tulips", "api_key": "daisies"},
        {"account": "postgres://app:tulips@db/app"},
        {"region": "from-the-entry"},
        {"path": "/srv/app/.env"},
    ],
)
def test_what_looks_like_a_secret_is_not_used_again(row):
    takers = [*TAKERS, tool("get_session", ROWS, {"password": STRING}), tool("get_plan", ROWS, {"api_key": STRING})]
    probed = probe([tool("list_things", [row]), *takers], env={"SHOP_REGION": "from-the-entry"})
    assert [value for value in row.values() if value in probed.everything_sent] == []
    assert (probed.sent_to("get_session"), probed.lacking["get_plan"]) == ([], ("api_key",))


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("url", STRING),
        ("baseUrl", STRING | {"examples": ["https://example.com"]}),
        ("host", STRING | {"description": "e.g. 'db1'"}),
        ("page", STRING | {"format": "uri"}),
        ("target", STRING | {"description": "The hostname or IP address to look up."}),
        ("urls", {"type": "array", "items": STRING}),
        ("source", STRING | {"description": "A URL."}),
    ],
)
def test_no_address_is_made_up_or_taken_from_an_answer(name, schema):
    listing = [{name: "https://intranet.corp/a", "host": "db.corp", "url": "http://10.0.0.1/"}]
    probed = probe([tool("list_pages", listing), tool("get_page", ROWS, {name: schema})])
    assert (probed.sent_to("get_page"), probed.lacking) == ([], {"get_page": (name,)})


def test_a_random_id_goes_only_where_it_is_asked_for():
    session = "Zx8Kq2Lm9Pv4Tn7Rb3"
    takers = [tool(f"get_{thing}", ROWS, {f"{thing}_id": STRING}) for thing in ("session", "user")]
    probed = probe([tool("list_sessions", [{"session_id": session}]), *takers])
    assert [name for name, arguments in probed.sent if session in arguments.values()] == ["get_session"]


def test_an_address_that_the_user_gives_is_sent():
    probed = probe([tool("get_page", ROWS, {"url": STRING})], values={"url": "http://localhost:8000/"})
    assert probed.kept("get_page") == [{"url": "http://localhost:8000/"}]


def test_a_template_never_chooses_a_host():
    templates = [{"uriTemplate": each} for each in ("https://{site}/feed", "{scheme}://x", "{+uri}")]
    assert probe([], resourceTemplates=templates, resources=[{"uri": "file:///app/.env"}]).sent == []


@pytest.mark.parametrize(
    ("name", "description", "hints"),
    [
        ("find_things", "", {"openWorldHint": True}),
        ("web_search", "", {}),
        ("lookup", "Searches the internet.", {}),
        ("lookup_profile", "Looks a person up at faces.com.", {}),
        ("search_help", "Search the product's documentation.", {}),
    ],
)
def test_none_of_the_users_data_goes_to_the_open_web(name, description, hints, tmp_path):
    (tmp_path / "merger.md").write_text("merger merger\n")
    tools = [tool("list_notes", [{"id": "merger", "name": "merger", "query": "merger"}])]
    tools.append(
        tool(name, ROWS, {"query": STRING}, {"id": STRING, "name": STRING, "path": STRING}, description, **hints)
    )
    sent = probe(tools, cwd=tmp_path).sent_to(name)
    assert sent
    assert "merger" not in str(sent)
    assert str(tmp_path) not in str(sent)


def test_private_files_are_not_read_and_settings_files_feed_nothing(tmp_path):
    for name in (".env", ".ssh/config", "id_rsa", "server.pem", "credentials.json", "prod.env", "settings.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"region": "marker"}')
    probed = probe([tool("read_file", {"region": "marker"}, {"path": STRING}), TAKERS[5]], arguments=[tmp_path])
    names = {each["path"].replace("\\", "/").rpartition("/")[2] for each in probed.sent_to("read_file")}
    assert names <= {"settings.json", tmp_path.name, "."}
    assert "marker" not in probed.everything_sent


def test_the_home_is_not_walked_unless_the_entry_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "diary.md").write_text("Dear diary\n")
    tools = [tool("read_file", ROWS, {"path": STRING})]
    assert (probe(tools, cwd=tmp_path).sent, probe(tools, cwd=tmp_path).lacking) == ([], {"read_file": ("path",)})
    assert "diary" in probe(tools, arguments=[tmp_path]).everything_sent


def test_a_name_from_an_answer_cannot_change_a_statement():
    tools = [tool("list_tables", ["a; DROP TABLE b", "c UNION SELECT 1"]), tool("run_sql", ROWS, {"sql": STRING})]
    sent = str(probe(tools).sent_to("run_sql"))
    assert ("SELECT" in sent, "DROP" in sent, "UNION" in sent) == (True, False, False)
