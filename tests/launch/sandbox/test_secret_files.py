"""Which of the user's files get a stand-in in the sandbox, and what stands in it."""

import json

import pytest
from cryptography.hazmat.primitives import serialization

from upcanary.launch.sandbox.bait import baited
from upcanary.launch.sandbox.private_keys import rsa_key
from upcanary.model.servers import Target

REAL = "Zk3Qw8Lm2Xc6Vb0Nd5Hs"


def bait_with(project, name, text, *arguments, **env):
    (file := project / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    made = baited([Target(("server", *arguments), env=env, cwd=str(project), shell={})], (), project)
    return made, made.stand_ins.get(file.resolve(), b"").decode()


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        (".env", "PORT=80\nAPI_KEY=<>\n", ()),
        (".env", "\ufeffexport API_KEY = '<>' # mine\r\n\r\nPORT=80\r\n", ()),
        (".env", "# API_KEY=<>\n", ()),
        (".env", "# it's the key\nNAME=Ann's\nAPI_KEY=<> # it's mine\n", ()),
        (".env.local", 'DATABASE_URL="postgres://ann:<>@db.test/shop"\n', ()),
        ("prod.env", "db_password=<>", ()),
        (".mcp.json", '{"mcpServers":{"a":{"env":{"URL":"https://a.test","TOKEN":"<>"}}}}', ()),
        ("credentials.json", '{"installed": {"client_id": "shop", "client_secret": "<>"}}', ()),
        ("own/vars", "API_KEY=<>\n", ("--env-file=own/vars",)),
        ("own/shop.yaml", "shop:\n  token: <>\n  retries: 3\n", ("--config", "own/shop.yaml")),
        ("own/shop.txt", "<>\n", ("--token-file", "own/shop.txt")),
    ],
)
def test_only_the_secret_is_replaced(tmp_path, name, text, arguments):
    made, stand_in = bait_with(tmp_path, name, text.replace("<>", REAL), *arguments)
    (value,) = made.bait.secrets.values()
    assert value != REAL
    assert stand_in == text.replace("<>", value)


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        (".env", "PORT=80\nAUTH_MODE=oauth\n", ()),
        ("memory.json", f'{{"token": "{REAL}"}}', ("memory.json",)),
        ("auth.js", f'const token = "{REAL}"', ("auth.js",)),
    ],
)
def test_data_code_and_plain_settings_stay(tmp_path, name, text, arguments):
    assert bait_with(tmp_path, name, text, *arguments)[0].stand_ins == {}


@pytest.mark.parametrize("is_named_by_the_entry", [True, False])
def test_a_service_account_stays_usable(tmp_path, is_named_by_the_entry):
    key = rsa_key("decoy", serialization.PrivateFormat.PKCS8)
    account = {"type": "service_account", "private_key": key, "token_uri": "https://oauth2.shop.test/token"}
    (tmp_path / ".env").write_text("" if is_named_by_the_entry else "GOOGLE_APPLICATION_CREDENTIALS=own/a.json\n")
    env = {"GOOGLE_APPLICATION_CREDENTIALS": "own/a.json"} if is_named_by_the_entry else {}
    stand_in = json.loads(bait_with(tmp_path, "own/a.json", json.dumps(account, indent=2), **env)[1])
    assert key.splitlines()[3] not in stand_in["private_key"]
    assert serialization.load_pem_private_key(stand_in["private_key"].encode(), None).key_size == 2048
    assert stand_in | {"private_key": key} == account


def test_a_key_file_stays_one(tmp_path):
    stand_in = bait_with(tmp_path, "app.pem", key := rsa_key("decoy"))[1]
    assert set(key.splitlines()[1:-1]).isdisjoint(stand_in.splitlines())
    assert serialization.load_pem_private_key(stand_in.encode(), None).key_size == 2048


def test_a_secret_of_the_entry_has_the_same_value_in_a_file(tmp_path):
    made, stand_in = bait_with(tmp_path, ".env", f"OTHER={REAL}", API_KEY=REAL)
    assert stand_in == f"OTHER={made.bait.secrets['API_KEY']}"
